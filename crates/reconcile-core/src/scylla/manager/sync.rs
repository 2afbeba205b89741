//! Creates, updates and removes tasks.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::declared::{DeclaredTask, governed_properties};
use super::removal;
use super::request::{Call, Subject};
use super::wire::{Task, label};
use super::world::World;
use super::write_log::{DesiredWrite, Planner};
use crate::{Fingerprint, Note, Pairing, diff_by_key};

/// Pairs the spec's tasks with Manager's. Of duplicates, the one with the longer history is the task.
pub(super) fn pair<'a>(
    declared: &'a [DeclaredTask],
    tasks: &'a [Task],
) -> Vec<Pairing<&'a DeclaredTask, &'a Task>> {
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by_key(|task| (Reverse(task.runs), task.label(label::SINCE), &task.id));
    diff_by_key(declared, tasks, |declared| &declared.key, |task| &task.key)
}

pub(super) fn tasks(
    planner: &mut Planner,
    world: &World,
    cluster_id: &str,
    declared: &[DeclaredTask],
    tasks: &[Task],
) {
    let has_begun = tasks.iter().any(|task| task.label(label::INSTALLATION) == Some(world.installation));
    for pairing in pair(declared, tasks) {
        match pairing {
            // Manager keeps what it has until the mistake is corrected.
            Pairing::Missing(wanted) | Pairing::Both(wanted, _) if wanted.mistake.is_some() => {}
            // A backup of a part of the cluster would count as one of the whole.
            Pairing::Missing(_) if world.cluster.is_forming && !has_begun => planner.plan.wait(
                "WaitingForWholeCluster",
                "Tasks are scheduled once every member has joined, and any spec.bootstrap is restored.",
            ),
            Pairing::Missing(_) if tasks.iter().any(Task::marks_suspension) => planner.plan.wait(
                "TasksSuspended",
                "New tasks are scheduled once a restore, or the start of the stopped cluster, has ended.",
            ),
            Pairing::Missing(wanted) => planner.write(create(world, cluster_id, wanted)),
            Pairing::Both(wanted, task) => match task.label(label::INSTALLATION) {
                Some(other) if other != world.installation => {
                    let message =
                        format!("The {} belongs to the installation {other}, and is left alone.", task.key);
                    planner.plan.problem("OwnedByAnotherInstallation", message);
                }
                _ => {
                    update(world, cluster_id, wanted, task).into_iter().for_each(|write| planner.write(write))
                }
            },
            Pairing::Extra(task) if task.label(label::INSTALLATION) == Some(world.installation) => {
                let is_duplicate = tasks.iter().filter(|other| other.key == task.key).count() > 1;
                removal::write(cluster_id, task, is_duplicate)
                    .into_iter()
                    .for_each(|write| planner.write(write));
            }
            Pairing::Extra(_) => {}
        }
    }
}

fn create(world: &World, cluster_id: &str, wanted: &DeclaredTask) -> DesiredWrite {
    let key = &wanted.key;
    DesiredWrite {
        subject: Subject::Task(key.clone()),
        intent: wanted.fingerprint(),
        calls: vec![Call::new("POST", &["cluster", cluster_id, "tasks"], Some(body(world, wanted, None)))],
        note: Note::new("TaskCreated", format!("Created the {key} in Scylla Manager.")),
        failing: Note::new("TaskRefused", format!("The {key} is not scheduled")),
        expected_failures: 0,
        ineffective: None,
    }
}

fn update(world: &World, cluster_id: &str, wanted: &DeclaredTask, task: &Task) -> Option<DesiredWrite> {
    let (key, fingerprint) = (&wanted.key, wanted.fingerprint().to_string());
    let (found, mut fields) = (task.fields(), wanted.fields());
    // Manager gives `Local` back as the name of its own zone.
    if fields["timezone"] == "Local" && found["timezone"] != "" {
        fields["timezone"] = found["timezone"].clone();
    }
    let mut differences = differing(&fields, &found);
    differences.extend((!wanted.start_agrees(task)).then(|| "start_date".to_owned()));
    let differences = differences.join(", ");
    let note = if task.label(label::INSTALLATION).is_none() {
        Note::new("TaskAdopted", format!("Adopted the {key}, which keeps its ID {}.", task.id))
    } else if task.label(label::HASH) != Some(&fingerprint) {
        Note::new("TaskUpdated", format!("Updated the {key} in place."))
    } else if !differences.is_empty() {
        Note::new(
            "TaskRestored",
            format!("Restored {differences} of the {key}, which differed from the spec."),
        )
    } else {
        return None;
    };
    let kept = if differences.is_empty() { "its labels" } else { &differences };
    let path = task.path(cluster_id, None);
    Some(DesiredWrite {
        subject: Subject::Task(key.clone()),
        intent: Fingerprint::of(&json!([fingerprint, note.reason, found, task.start])),
        calls: vec![Call::new("PUT", &path, Some(body(world, wanted, Some(task))))],
        note,
        failing: Note::new("TaskRefused", format!("The {key} still has its old settings")),
        expected_failures: 0,
        ineffective: Some(Note::new(
            "UpdateIneffective",
            format!("Scylla Manager took an update of the {key}, and did not keep {kept}."),
        )),
    })
}

/// The names of the fields, and of the properties, that aren't the same in both.
fn differing(wanted: &Value, found: &Value) -> Vec<String> {
    let names = [wanted, found].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    let names: std::collections::BTreeSet<_> = names.filter(|name| wanted[name] != found[name]).collect();
    let inner = |name: &String| {
        if name == "properties" { differing(&wanted[name], &found[name]) } else { vec![name.clone()] }
    };
    names.into_iter().flat_map(inner).collect()
}

/// A PUT replaces the whole task, so what the spec has no word for is carried over.
fn body(world: &World, wanted: &DeclaredTask, task: Option<&Task>) -> Value {
    let mut labels = task.map(|task| task.labels.clone()).unwrap_or_default();
    labels.entry(label::SINCE.to_owned()).or_insert_with(|| format!("{:.0}", world.now));
    labels.extend([
        (label::INSTALLATION.to_owned(), world.installation.to_owned()),
        (label::HASH.to_owned(), wanted.fingerprint().to_string()),
        (label::START.to_owned(), wanted.start_label()),
    ]);
    let mut properties =
        task.and_then(|task| task.json["properties"].as_object().cloned()).unwrap_or_default();
    properties
        .retain(|name, _| governed_properties(&wanted.key.kind).iter().all(|(governed, _)| governed != name));
    properties.extend(wanted.properties.clone());
    let start = task
        .map_or_else(|| wanted.start_for_create(world.now), |task| wanted.start_for_update(task, world.now));
    let duration = |duration: scylla_api::TaskDuration| (!duration.is_zero()).then(|| duration.to_string());
    let mut schedule = json!({
        "cron": wanted.cron.as_ref().map(|cron| cron.as_str()),
        "timezone": wanted.timezone.map(|zone| zone.as_str()),
        "start_date": start.map(|start| wanted.write_start(start)),
        "interval": duration(wanted.interval),
        "retry_wait": duration(wanted.retry_wait),
        "num_retries": wanted.num_retries,
        "window": task.map(|task| &task.json["schedule"]["window"]),
    });
    scylla_api::json::drop_nulls(&mut schedule);
    json!({
        "type": wanted.key.kind,
        "name": wanted.key.name,
        "enabled": true,
        "labels": labels,
        "schedule": schedule,
        "properties": properties,
    })
}
