//! What is recorded about a member on its Service and its claim.

use std::collections::BTreeMap;

use jiff::Timestamp;
use scylla_api::labels;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::annotation::AnnotationChanges;

/// How far a host has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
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
pub struct HostRecord {
    /// ScyllaDB's host ID.
    pub host_id: String,
    /// How far that host has come.
    pub membership: Membership,
    /// The UID of the claim that holds the host. The Go operator doesn't record it.
    pub volume: Option<String>,
}

impl HostRecord {
    pub fn read(annotations: &Value) -> Option<Self> {
        let host_id = annotations[labels::HOST_ID].as_str().filter(|id| !id.is_empty())?;
        let membership = if annotations[labels::LEFT_HOST_ID] == host_id {
            Membership::Left
        } else if annotations[labels::JOINED] == "false" {
            Membership::Joining
        } else {
            // Older Go operators record only the ID. It is safer to take that host for a member.
            Membership::Joined
        };
        let volume = annotations[labels::HOST_VOLUME].as_str().map(str::to_owned);
        Some(Self { host_id: host_id.to_owned(), membership, volume })
    }

    pub fn annotations(&self) -> AnnotationChanges {
        BTreeMap::from([
            (labels::HOST_ID, Some(self.host_id.clone())),
            (labels::HOST_VOLUME, self.volume.clone()),
            (labels::JOINED, Some((self.membership == Membership::Joined).to_string())),
            (labels::LEFT_HOST_ID, (self.membership == Membership::Left).then(|| self.host_id.clone())),
        ])
    }

    /// Whether it is about the host on this claim. A record that names no claim is about any.
    pub fn is_on(&self, claim_uid: &str) -> bool {
        self.volume.as_deref().is_none_or(|volume| volume == claim_uid)
    }

    /// The record to go by. The Service's is the newer, unless the Service was made again.
    pub fn current<'a>(on_service: Option<&'a Self>, on_claim: Option<&'a Self>) -> Option<&'a Self> {
        on_service.or(on_claim)
    }
}

/// The controller's intent to give a member a new volume. It lasts until the member has joined on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    /// The UID of the claim that is given up.
    pub volume: String,
    /// The host to replace. Without one, the new member simply joins.
    pub host: Option<String>,
    /// Another member's replacement or removal has named the host as dead, so it can never return.
    pub banned: bool,
    /// The host's own volume is gone already, and `volume` is that of a try at replacing it.
    pub is_retry: bool,
    /// The sidecar on the new volume has seen all tablets come to rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_tablets: bool,
}

impl Replacement {
    pub fn new(volume: &str, host: Option<&str>, banned: bool, is_retry: bool) -> Self {
        Self {
            volume: volume.to_owned(),
            host: host.map(str::to_owned),
            banned,
            is_retry,
            has_tablets: false,
        }
    }
}

/// When the controller first saw a volume lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub volume: String,
    pub since: Timestamp,
    /// The UID of the Pod that was deleted, so that a new one would mount the volume afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_pod: Option<String>,
    /// How it is lost, if a Pod has found that. It holds until a Pod finds otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}

/// What a member has done about an upgrade's snapshots. Its sidecar writes this as it ends an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshots {
    /// The UID of the claim that this tells of.
    pub volume: String,
    /// Whether each tag was last taken, or dropped.
    pub is_kept: BTreeMap<String, bool>,
    /// What a later release has added.
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}
