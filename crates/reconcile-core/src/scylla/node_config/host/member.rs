//! A member, as its Node sees it.

use std::collections::BTreeSet;

/// The first process of a member's `scylla` container.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// What it looks for in a report.
    pub id: String,
    /// Its Pod's name.
    pub pod: String,
    /// Whether its Pod is in the Guaranteed QoS class.
    pub is_guaranteed: bool,
    /// Its CPU limit, rounded up.
    pub cpu_count: usize,
    /// The CPUs that it may run on.
    pub cpus: BTreeSet<u32>,
    /// Its data volume.
    pub volume: Volume,
}

/// A mounted folder of a filesystem.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// The device's number, such as `9:127`.
    pub device: String,
    /// The folder, from the filesystem's top.
    pub root: String,
}
