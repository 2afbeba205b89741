//! What the Manager controller has said about `spec.bootstrap`, the bucket and verifications.

use crate::scylla::backup::{BOOTSTRAP_FAILED, STORAGE_REACHABLE, VERIFIED};
use crate::scylla::observed::{BOOTSTRAPPED, Cluster};
use crate::{Condition, ConditionStatus, Note};

fn find<'a>(cluster: &'a Cluster, kind: &str) -> Option<&'a Condition> {
    cluster.conditions.iter().find(|condition| condition.kind == kind)
}

/// What keeps the cluster from being Ready before it has its rows: a wait, or else one of the `problems`.
pub(super) fn bootstrap(cluster: &Cluster, problems: &mut Vec<Note>) -> Option<Note> {
    cluster.spec.as_ref().ok()?.spec.bootstrap.as_ref()?;
    match find(cluster, BOOTSTRAPPED) {
        Some(told) if told.holds() => None,
        Some(told) if told.reason == BOOTSTRAP_FAILED => {
            problems.push(Note::new(BOOTSTRAP_FAILED, &told.message));
            None
        }
        Some(told) => Some(Note::new("Restoring", &told.message)),
        None => Some(Note::new(
            "WaitingForManagerController",
            "manager-controller has yet to take up spec.bootstrap.",
        )),
    }
}

/// These need a person, but are not in the way of the spec.
pub(super) fn problems(cluster: &Cluster) -> impl Iterator<Item = Note> {
    [(STORAGE_REACHABLE, "BackupStorageUnreachable"), (VERIFIED, "VerificationFailed")]
        .into_iter()
        .filter_map(|(kind, reason)| {
            let told = find(cluster, kind).filter(|told| told.status == ConditionStatus::False)?;
            Some(Note::new(reason, &told.message))
        })
}
