//! What the controller and the sidecars leave for each other in Kubernetes objects.
//!
//! A sidecar may be older than its controller, so these formats only ever gain optional parts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use scylla_api::labels;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Changes to annotations. `None` removes one.
pub type AnnotationChanges = BTreeMap<&'static str, Option<String>>;

/// How far a host has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It has a host ID, and is not yet known to be a full member.
    Joining,
    /// It owns data.
    Joined,
    /// It was a member, and has left the ring.
    Left,
}

/// Which host a member is. Its sidecar writes this on the Service. The controller copies it to the
/// claim, which outlives the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostRecord {
    /// ScyllaDB's host ID.
    pub host_id: String,
    /// How far that host has come.
    pub standing: Standing,
    /// The UID of the claim that holds the host. The Go operator doesn't record it.
    pub volume: Option<String>,
}

impl HostRecord {
    pub(crate) fn read(annotations: &Value) -> Option<Self> {
        let host_id = annotations[labels::HOST_ID].as_str().filter(|id| !id.is_empty())?;
        let standing = if annotations[labels::LEFT_HOST_ID] == host_id {
            Standing::Left
        } else if annotations[labels::JOINED] == "false" {
            Standing::Joining
        } else {
            // Older Go operators record only the ID. Taking it for a member is the safe mistake.
            Standing::Joined
        };
        let volume = annotations[labels::HOST_VOLUME].as_str().map(str::to_owned);
        Some(Self { host_id: host_id.to_owned(), standing, volume })
    }

    pub(crate) fn annotations(&self) -> AnnotationChanges {
        BTreeMap::from([
            (labels::HOST_ID, Some(self.host_id.clone())),
            (labels::HOST_VOLUME, self.volume.clone()),
            (labels::JOINED, Some((self.standing == Standing::Joined).to_string())),
            (labels::LEFT_HOST_ID, (self.standing == Standing::Left).then(|| self.host_id.clone())),
        ])
    }

    /// The record to go by. The Service's is the newer, unless the Service was made again.
    pub(crate) fn current<'a>(on_service: Option<&'a Self>, on_claim: Option<&'a Self>) -> Option<&'a Self> {
        on_service.or(on_claim)
    }
}

/// What an order asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Task {
    /// Start a new ring, as its own seed.
    Found,
    /// Join the ring that the other members form.
    Join,
    /// A task of a later release.
    #[serde(other)]
    Unknown,
}

/// An order to a member's sidecar, kept on its Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Order {
    /// What to do.
    pub task: Task,
    /// The UID of the claim that it is meant for. A successor of the same name must ignore it.
    pub volume: String,
    /// Set by the sidecar, in a conditional write, before it acts.
    #[serde(default)]
    pub claimed: bool,
}

impl Order {
    pub(crate) fn new(task: Task, volume: &str) -> Self {
        Self { task, volume: volume.to_owned(), claimed: false }
    }

    pub(crate) fn read(annotations: &Value) -> Option<Self> {
        serde_json::from_str(annotations[labels::ORDER].as_str()?).ok()
    }

    pub(crate) fn annotations(order: Option<&Self>) -> AnnotationChanges {
        BTreeMap::from([(labels::ORDER, order.and_then(|order| serde_json::to_string(order).ok()))])
    }
}

/// The key of the [`Roster`] in the cluster's managed ConfigMap.
pub const ROSTER_KEY: &str = "members.json";

/// The cluster's members, for sidecars to pick seeds from. Their account may not list Services.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Roster {
    /// Ordered by ordinal and then by name, so that neighbours are in different racks.
    pub members: Vec<RosterEntry>,
}

/// One member in a [`Roster`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RosterEntry {
    /// The name of its Pod.
    pub name: String,
    /// The address that it broadcasts to other nodes.
    pub address: IpAddr,
    /// Whether it is recorded as owning data.
    #[serde(default)]
    pub joined: bool,
}
