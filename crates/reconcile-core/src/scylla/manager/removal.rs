//! Tasks that have left the spec.
//!
//! Manager purges the snapshots of a deleted backup once they are 30 days old, down to the last one, and
//! older releases those of a disabled one too. So a backup that may have any stays, enabled and with no
//! schedule, and its retention goes on applying.

use serde_json::{Map, json};

use super::declared::BACKUP;
use super::request::{Call, Subject};
use super::wire::{Task, label};
use super::write_log::DesiredWrite;
use crate::{Fingerprint, Note};

/// In place of the fingerprint and the start that were declared.
const REMOVED: &str = "removed";
/// The others could only give Manager a reason to refuse, such as a keyspace that is gone.
const KEPT_PROPERTIES: [&str; 3] = ["location", "retention", "retention_days"];

pub(super) fn write(cluster_id: &str, task: &Task, is_duplicate: bool) -> Option<DesiredWrite> {
    let (key, id) = (&task.key, &task.id);
    let why = if is_duplicate { "a second task of that name" } else { "no longer in the spec" };
    let path = task.path(cluster_id, None);
    // Deleting doesn't stop a run, and a deleted task can't be stopped.
    let stop = task.stop(cluster_id);
    let is_enabled = task.json["enabled"] == true;
    let removed = |calls, message| (calls, message, format!("The {key} can't be removed"));
    // A duplicate's runs fail because the other's are running, and its name would block the other's updates.
    let has_no_snapshot = task.status() == "NEW" || (is_duplicate && task.last_success.is_none());
    let (calls, message, failing) = if key.kind != BACKUP || has_no_snapshot {
        removed(
            vec![stop, Call::new("DELETE", &path, None)],
            format!("Stopped and removed the {key} ({id}), which is {why}."),
        )
    } else if task.last_success.is_none() {
        // Manager would refuse an update for the very reason that its runs failed for.
        is_enabled
            .then(|| removed(vec![stop], format!("Stopped and disabled the {key} ({id}), which is {why}.")))?
    } else if is_enabled && task.label(label::HASH) == Some(REMOVED) {
        return None;
    } else {
        (
            vec![stop, Call::new("PUT", &path, Some(without_schedule(task, is_duplicate)))],
            format!(
                "Stopped the {key} ({id}), which is {why}. It stays in Scylla Manager, to keep its snapshots."
            ),
            format!(
                "The {key} has left the spec, and Manager must keep it for its snapshots to stay. If they may go, \
                 delete it with `sctool stop --delete backup/{id}`"
            ),
        )
    };
    Some(DesiredWrite {
        subject: if is_duplicate { Subject::Duplicate(id.clone()) } else { Subject::Task(key.clone()) },
        intent: Fingerprint::of(&json!([id, message])),
        calls,
        note: Note::new("TaskRemoved", message),
        failing: Note::new("TaskRefused", failing),
        expected_failures: 0,
        ineffective: None,
    })
}

fn without_schedule(task: &Task, is_duplicate: bool) -> serde_json::Value {
    let mut labels = task.labels.clone();
    labels.extend([label::HASH, label::START].map(|name| (name.to_owned(), REMOVED.to_owned())));
    labels.remove(label::SINCE);
    let kept = |name: &str| Some((name.to_owned(), task.json["properties"].get(name)?.clone()));
    json!({
        "type": BACKUP,
        "name": if is_duplicate { format!("{}-{}", task.key.name, task.id) } else { task.key.name.clone() },
        "enabled": true,
        "labels": labels,
        "schedule": {},
        "properties": KEPT_PROPERTIES.into_iter().filter_map(kept).collect::<Map<_, _>>(),
    })
}
