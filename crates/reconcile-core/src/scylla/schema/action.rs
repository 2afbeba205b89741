//! What the schema planner does.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cql::Statement;
use crate::scylla::Hidden;
use crate::{Fingerprint, Resource};

/// One step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Write a Secret. Give the answer to [`World::learn_object`](super::World::learn_object).
    Secret(crate::scylla::Action),
    /// Execute a statement on the connection that the database was read over, and then read that again.
    Execute(Statement),
    /// Send a merge patch to a role or a keyspace, if it is still at this version.
    #[allow(missing_docs, reason = "they are Kubernetes' own words")]
    Patch { resource: Resource, name: String, version: String, patch: Value },
    /// Apply its status.
    #[allow(missing_docs, reason = "they are Kubernetes' own words")]
    Status { resource: Resource, name: String, uid: String, status: Value },
    /// Begin this in the background, since it may take hours.
    Begin(Upkeep),
    /// Take this keyspace's upkeep, which has ended, out of [`World::upkeep`](super::World::upkeep).
    Forget(String),
}

/// A repair or a cleanup of one keyspace, through the members' agents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upkeep {
    /// It tells this one from an earlier one of the keyspace.
    pub id: Fingerprint,
    /// Which of the two it is.
    pub task: UpkeepTask,
    /// The keyspace's name in ScyllaDB.
    pub keyspace: String,
    /// Its tables, if it has tablets. Any one member repairs those for all.
    pub tablet_tables: Option<Vec<String>>,
    /// This datacenter's members.
    pub members: Vec<IpAddr>,
    /// Their agents' token.
    pub token: Hidden,
}

/// What a change of replication needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UpkeepTask {
    /// Gives every replica all of the data.
    Repair,
    /// Deletes the data of a replica that is no longer one. It would come back with a later raise.
    Cleanup,
}
