//! The rules by which the API server refuses a ScyllaCluster.
//!
//! An object that was stored under a laxer CRD must still take status writes, metadata edits and
//! deletion. The API server forgives a broken rule whose node has not changed, with three exceptions
//! that shape every rule here:
//!
//! - An error is never forgiven, so a rule tests for each field before it reads it.
//! - A rule that reads `oldSelf` is never forgiven, so it holds when nothing has changed.
//! - The root changes with every write, so its rules look at `oldSelf` themselves.
//!
//! A stored value of the wrong JSON type is beyond this: the API server can't apply to such an
//! object at all, until the value is corrected.

mod alternator;
pub(super) mod backups;
mod cluster;
pub(super) mod monitoring;
mod network;
pub(super) mod node_config;
mod racks;
pub(super) mod schema;
mod security;
mod strings;
pub(super) mod tasks;
mod updates;

use super::tree::Tree;

pub(super) fn add(tree: &mut Tree) {
    cluster::add(tree);
    racks::add(tree);
    network::add(tree);
    alternator::add(tree);
    security::add(tree);
    tasks::add(tree);
    backups::add(tree);
    updates::add(tree);
}
