//! Words for a cluster that joins another's ring, or leaves it.

use crate::Note;
use crate::scylla::cluster::model::Model;
use crate::scylla::schema::{REPLICATED, REPLICATING, REPLICATION_FAILED};

/// What keeps the cluster from being Ready before it has its replicas: a wait, or else one of the `problems`.
pub(super) fn replication(model: &Model, problems: &mut Vec<Note>) -> Option<Note> {
    let find = |kind: &str| model.world.cluster.conditions.iter().find(|condition| condition.kind == kind);
    let is_expected = !model.external_seeds().is_empty() && !model.is_retiring() && !model.is_stopping;
    match find(REPLICATED) {
        Some(told) if told.holds() || model.is_stopping => None,
        Some(told) if told.reason == REPLICATION_FAILED => {
            problems.push(Note::new(REPLICATION_FAILED, &told.message));
            None
        }
        Some(told) => Some(Note::new(REPLICATING, &told.message)).filter(|_| !model.is_growing()),
        None if !is_expected || model.is_growing() || find("Ready").is_some_and(|own| own.holds()) => None,
        None => Some(Note::new(
            "WaitingForSchemaController",
            "schema-controller has yet to look at the replicas.",
        )),
    }
}
