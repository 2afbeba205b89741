//! What a Node's daemon tells node-controller and the members there, in annotations of its own Pod.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Where the daemons run.
pub const NAMESPACE: &str = "scylla-operator-node-tuning";
/// The `app.kubernetes.io/name` of their Pods.
pub const APP: &str = "scylla-node-daemon";
/// Annotation on a daemon's Pod: it changes nothing, so no member waits for it.
pub const DRY_RUN: &str = "internal.scylla-operator.scylladb.com/dry-run";

/// The parts of a daemon's work, which don't wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Disks,
    Kernel,
    Tuning,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Disks, Self::Kernel, Self::Tuning];

    /// Holds its [`NodeReport`]. A Pod starts with an empty one for each part that it has.
    pub fn annotation(self) -> &'static str {
        match self {
            Self::Disks => "report.scylla-operator.scylladb.com/disks",
            Self::Kernel => "report.scylla-operator.scylladb.com/kernel",
            Self::Tuning => "report.scylla-operator.scylladb.com/tuning",
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disks => "disks",
            Self::Kernel => "sysctls and file limits",
            Self::Tuning => "tuning",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeReport {
    /// The annotation outlasts a reboot, and the tuning doesn't.
    pub boot_id: String,
    /// The [`member_id`] of each member that this part has seen to.
    pub members: BTreeSet<String>,
    /// The step that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doing: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// What can't be done on this Node, and is no fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What a dry run would do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
}

/// Names one run of a member's container, by when its first process started, in ticks since the boot.
pub fn member_id(pod_uid: &str, start_time: u64) -> String {
    format!("{pod_uid}/{start_time}")
}
