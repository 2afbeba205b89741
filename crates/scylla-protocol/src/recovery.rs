//! A member's part in the recovery of a ring that has lost its Raft majority.

use scylla_api::labels;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::annotation::{AnnotationChanges, encode};

/// Kept on the member's Service, beside any order: without a majority, a sidecar may never get through its order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    pub step: RecoveryStep,
    /// The member's host ID. A later member of the same name must ignore all of this.
    pub host: String,
    /// The hosts that a person has given up, with whatever data only they have.
    pub lost: Vec<String>,
    /// The group that has lost its majority, as this member has it after its restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Group0>,
    /// The host that founds the new group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
    /// Why the sidecar's last try at the step has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// What a later release has added.
    #[serde(flatten)]
    pub other_fields: Map<String, Value>,
}

/// What a person asks for, on the Service of any member. The controller removes it, whatever it decides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecoveryRequest {
    /// Go on without exactly these hosts, which are ordered by ID.
    Without(Vec<String>),
    /// Call it off, if nothing is given up yet.
    Cancel,
}

/// A lost member goes through `StayDown` and `GivenUp`, and a surviving one from `Wait` to `End`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecoveryStep {
    /// ScyllaDB must not run, since the lost members could keep the old group going.
    StayDown,
    /// The same for good. The member is replaced.
    GivenUp,
    Wait,
    /// ScyllaDB's procedure begins with a restart.
    Restart,
    /// The sidecar has noted `group`.
    Restarted,
    /// Forget `group`, and restart in that of `leader`.
    Recover,
    /// The sidecar has seen ScyllaDB in a new group.
    Recovered,
    /// No lost host is left in the ring. The sidecar deletes the rows of `group`, and then this annotation.
    End,
    /// One of a later release.
    #[serde(other)]
    Unknown,
}

/// A node's copy of the Raft group that holds the schema and the topology.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group0 {
    /// A time UUID.
    pub id: String,
    pub commit_index: i64,
}

impl Recovery {
    pub fn new(step: RecoveryStep, host: &str, lost: &[String]) -> Self {
        let (group, leader, failure, other_fields) = Default::default();
        Self { step, host: host.to_owned(), lost: lost.to_vec(), group, leader, failure, other_fields }
    }

    pub fn at(&self, step: RecoveryStep) -> Self {
        Self { step, failure: None, ..self.clone() }
    }

    pub fn stays_down(&self) -> bool {
        matches!(self.step, RecoveryStep::StayDown | RecoveryStep::GivenUp)
    }

    /// Whether it is a surviving member's, which has yet to be in the new group.
    pub fn is_under_way(&self) -> bool {
        use RecoveryStep::*;
        matches!(self.step, Wait | Restart | Restarted | Recover | Unknown)
    }

    pub fn annotations(recovery: Option<&Self>) -> AnnotationChanges {
        [(labels::RECOVERY, recovery.and_then(encode))].into()
    }
}
