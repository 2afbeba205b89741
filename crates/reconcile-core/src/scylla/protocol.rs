//! What the controller and the sidecars leave for each other in Kubernetes objects.
//!
//! A sidecar may be older than its controller, so these formats only ever gain optional parts.

use std::collections::BTreeMap;

use jiff::Timestamp;
use scylla_api::labels;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Image;
pub use super::roster::{ROSTER_KEY, Roster};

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

    /// Whether it tells of the host on this claim. One that names no claim is taken to.
    pub(crate) fn is_on(&self, claim_uid: &str) -> bool {
        self.volume.as_deref().is_none_or(|volume| volume == claim_uid)
    }

    /// The record to go by. The Service's is the newer, unless the Service was made again.
    pub(crate) fn current<'a>(on_service: Option<&'a Self>, on_claim: Option<&'a Self>) -> Option<&'a Self> {
        on_service.or(on_claim)
    }
}

/// What an order asks for. Matches on it name every variant, so that a new one is decided on in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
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
    /// A task of a later release.
    #[serde(other)]
    Unknown,
}

impl Task {
    /// One of a later release is taken to, which is the safe mistake.
    pub(crate) fn changes_the_ring(self) -> bool {
        match self {
            Self::Found
            | Self::Join
            | Self::Replace
            | Self::Decommission
            | Self::RemoveNode
            | Self::Unknown => true,
            Self::Cleanup | Self::Retire | Self::SnapshotSystem | Self::SnapshotData | Self::DropSnapshot => {
                false
            }
        }
    }

    pub(crate) fn is_about_snapshots(self) -> bool {
        matches!(self, Self::SnapshotSystem | Self::SnapshotData | Self::DropSnapshot)
    }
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
    pub(crate) is_empty: bool,
}

impl Order {
    pub(crate) fn new(task: Task, volume: &str) -> Self {
        Self {
            task,
            volume: volume.to_owned(),
            claimed: false,
            host: None,
            tag: None,
            ignore: Vec::new(),
            force: false,
            is_empty: false,
        }
    }

    pub(crate) fn about(task: Task, volume: &str, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..Self::new(task, volume) }
    }

    pub(crate) fn is_about(&self, host: &str) -> bool {
        self.host.as_deref() == Some(host)
    }

    pub(crate) fn starts_scylla(&self) -> bool {
        matches!(self.task, Task::Found | Task::Join | Task::Replace)
    }

    pub(crate) fn annotations(order: Option<&Self>) -> AnnotationChanges {
        BTreeMap::from([(labels::ORDER, order.and_then(encode))])
    }
}

/// An order that a sidecar has handed back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// As it was given.
    pub order: Order,
    pub message: String,
    /// How many times in a row.
    pub count: u32,
    pub at: Timestamp,
}

/// The controller's intent to give a member a new volume. It lasts until the member has joined on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rebuild {
    /// The UID of the claim that is given up.
    pub volume: String,
    /// The host to replace. Without one, the new member simply joins.
    pub host: Option<String>,
    /// Another member's repair has named the host as dead, so it can never return.
    pub banned: bool,
    /// The host's own volume is gone already, and `volume` is that of a failed successor.
    pub is_retry: bool,
}

/// When the controller first saw a volume lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub volume: String,
    pub since: Timestamp,
}

/// What a member has done about an upgrade's snapshots. Its sidecar writes this as it ends an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Snapshots {
    /// The UID of the claim that this tells of.
    pub volume: String,
    /// Whether each tag was last taken, or dropped.
    pub is_kept: BTreeMap<String, bool>,
}

/// The start of each of our snapshots' tags. A sidecar touches no other.
pub const SNAPSHOT_PREFIX: &str = "so_";
/// The key of the [`Upgrade`] in its ConfigMap.
pub(crate) const UPGRADE_KEY: &str = "upgrade-context.json";

/// A change of ScyllaDB's major or minor version that is under way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upgrade {
    pub state: UpgradeState,
    pub from_image: Image,
    pub to_image: Image,
    /// The members are going back to `from_image`, or are there.
    pub is_backed_out: bool,
    /// Every member was seen to run `to_image`'s series, and the spec has since asked for another.
    #[serde(default)]
    pub is_past_return: bool,
    pub system_snapshot_tag: String,
    pub data_snapshot_tag: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UpgradeState {
    PreHooks,
    RolloutRun,
    RollingBack,
    PostHooks,
}

impl Upgrade {
    /// The image that Pods are to have for now.
    pub fn image(&self) -> &Image {
        if self.is_backed_out || self.state == UpgradeState::PreHooks {
            &self.from_image
        } else {
            &self.to_image
        }
    }

    pub fn tags(&self) -> [&str; 2] {
        [&self.data_snapshot_tag, &self.system_snapshot_tag]
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Option<String> {
    serde_json::to_string(value).ok()
}

pub(crate) fn decode<T: DeserializeOwned>(annotation: &Value) -> Option<T> {
    serde_json::from_str(annotation.as_str()?).ok()
}
