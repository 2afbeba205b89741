//! A cluster's data as Manager's stand-in sees it. It goes through the agents in place of SSTables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use crate::scylla::placement::{Cell, Rows};
pub use crate::scylla::ring::Keyspace;

/// The path on ScyllaDB's API that gives the [`Data`], and takes a [`Load`].
pub(crate) const PATH: &str = "/stand_in/data";

/// The users' keyspaces, each with its table's rows.
pub type Data = BTreeMap<String, (Keyspace, Rows)>;

/// What a restore does to one keyspace's table.
#[derive(Clone, Deserialize, Serialize)]
pub struct Load {
    pub keyspace: String,
    pub has_index: bool,
    pub keeps_tombstones: bool,
    pub rows: Rows,
}
