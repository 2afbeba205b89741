//! Orders from the controller to a member's sidecar.

use std::collections::BTreeMap;

use jiff::Timestamp;
use scylla_api::labels;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::annotation::{AnnotationChanges, encode};

/// What an order asks for. Matches on it name every variant, so that a new one is decided on in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderKind {
    /// Start a new ring, as its own seed.
    Found,
    /// Join the ring that the other members form.
    Join,
    /// Join in the place of the dead `host`.
    Replace,
    /// Hand the data over, and leave the ring.
    Decommission,
    /// Put the dead `host` out of the ring.
    RemoveNode,
    /// Drop the data that newer members have taken over.
    Cleanup,
    /// Stay down. The member is out of the ring, and the controller is removing its objects.
    Retire,
    /// Snapshot `system` and `system_schema` under `tag`.
    SnapshotSystem,
    /// Snapshot the other keyspaces under `tag`.
    SnapshotData,
    /// Delete the snapshot `tag`, if there is one.
    DropSnapshot,
    /// Ban the dead hosts in `ignore`, so that tablets move without them.
    Exclude,
    /// Wait until no tablet moves. ScyllaDB itself waits only for those of the host that it has replaced.
    AwaitTablets,
    /// Move the ring from gossip to Raft topology.
    EnableRaftTopology,
    /// One of a later release.
    #[serde(other)]
    Unknown,
}

impl OrderKind {
    /// An unknown kind counts, to be safe.
    pub fn changes_the_ring(self) -> bool {
        match self {
            Self::Found
            | Self::Join
            | Self::Replace
            | Self::Decommission
            | Self::RemoveNode
            | Self::Exclude
            | Self::Unknown => true,
            Self::Cleanup
            | Self::Retire
            | Self::SnapshotSystem
            | Self::SnapshotData
            | Self::DropSnapshot
            | Self::AwaitTablets
            | Self::EnableRaftTopology => false,
        }
    }

    pub fn is_about_snapshots(self) -> bool {
        matches!(self, Self::SnapshotSystem | Self::SnapshotData | Self::DropSnapshot)
    }
}

/// An order to a member's sidecar, kept on its Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// What to do.
    #[serde(rename = "task")]
    pub kind: OrderKind,
    /// The UID of the claim that it is meant for. A later member of the same name must ignore it.
    pub volume: String,
    /// Set by the sidecar, in a conditional write, before it acts.
    #[serde(default)]
    pub claimed: bool,
    /// The host that is to leave, or to be removed or replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The snapshot that is to be taken or dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Other dead hosts, which ScyllaDB will ban for good.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// Go ahead even if a keyspace would have more replicas than there are members.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// The volume was shown to be empty, so deleting it takes no evidence from the ring.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
    /// What a later release has added. A sidecar writes the order back as it claims it, and must not drop these.
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}

impl Order {
    pub fn new(kind: OrderKind, volume: &str) -> Self {
        Self {
            kind,
            volume: volume.to_owned(),
            claimed: false,
            host: None,
            tag: None,
            ignore: Vec::new(),
            force: false,
            is_empty: false,
            other_fields: Map::new(),
        }
    }

    pub fn about(kind: OrderKind, volume: &str, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..Self::new(kind, volume) }
    }

    pub fn is_about(&self, host: &str) -> bool {
        self.host.as_deref() == Some(host)
    }

    pub fn starts_scylla(&self) -> bool {
        matches!(self.kind, OrderKind::Found | OrderKind::Join | OrderKind::Replace)
    }

    pub fn annotations(order: Option<&Self>) -> AnnotationChanges {
        BTreeMap::from([(labels::ORDER, order.and_then(encode))])
    }
}

/// An order that a sidecar has handed back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// As it was given.
    pub order: Order,
    pub message: String,
    /// How many times in a row.
    pub count: u32,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The ring's schema version, which the controller notes if only another schema can help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
}

/// What makes the same try fail again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// ScyllaDB was stopped between entering the ring and the end of its first boot. It never boots on that disk.
    FirstBootCutShort,
    /// A keyspace has to have a replica in each rack, and the change would add or empty one.
    RackRule,
    /// One of a later release.
    #[serde(other)]
    Unknown,
}

/// The start of each of our snapshots' tags. A sidecar touches no other.
pub const SNAPSHOT_PREFIX: &str = "so_";
