//! No snapshot goes but by the retention that the user set.

use reconcile_core::scylla::manager::{Registration, leftovers};
use serde_json::{Value, json};
use simulator::Model;

use crate::tasks::{backup, scheduled, with_tasks};

const DAY: i64 = 24 * 3600;

fn daily(name: &str) -> Value {
    backup(json!({"name": name, "cron": "@daily", "retention": 2}))
}

fn pass_days(model: &mut Model, days: usize) {
    for _ in 0..days {
        model.now.advance(DAY);
        model.settle();
    }
}

/// Of every cluster in the bucket.
fn tags(model: &mut Model) -> Vec<String> {
    let path =
        format!("/cluster/{}/backups?locations=s3:bucket", model.registrations()[0]["id"].as_str().unwrap());
    let groups = model.ask_manager("GET", &path, &Value::Null).unwrap();
    let infos =
        groups.as_array().unwrap().iter().flat_map(|group| group["snapshot_info"].as_array().unwrap());
    infos.map(|info| info["snapshot_tag"].to_string()).collect()
}

fn outlive(change: impl FnOnce(&mut Model)) -> Model {
    let mut model = scheduled(daily("daily"));
    pass_days(&mut model, 4);
    let old = tags(&mut model);
    assert_eq!(old.len(), 2);
    change(&mut model);
    model.settle();
    pass_days(&mut model, 35);
    let now = tags(&mut model);
    assert!(now.len() == 4 && old.iter().all(|tag| now.contains(tag)), "{old:?} are not among {now:?}");
    assert!(model.is_rolled_out());
    model
}

#[test]
fn snapshots_outlive_a_new_name_for_their_task() {
    outlive(|model| model.edit(daily("nightly")));
}

#[test]
fn snapshots_outlive_managers_store() {
    outlive(|model| {
        let path = format!("/cluster/{}", model.registrations()[0]["id"].as_str().unwrap());
        model.ask_manager("DELETE", &path, &Value::Null).unwrap();
    });
}

#[test]
fn snapshots_outlive_their_cluster_when_another_takes_its_name() {
    let mut model = outlive(|model| {
        let deleted = model.delete_cluster(false);
        model.apply_again(&deleted);
    });
    assert_eq!(model.registrations().len(), 1);
}

#[test]
fn a_backup_that_returns_to_the_spec_is_the_same_task() {
    let mut model = scheduled(daily("daily"));
    pass_days(&mut model, 2);
    let id = model.manager_tasks()[0]["id"].clone();
    model.edit(with_tasks(json!([]), json!([])));
    assert!(model.manager_tasks()[0]["next_activation"].is_null());
    model.edit(daily("daily"));
    let [task] = model.manager_tasks().try_into().unwrap();
    assert!(task["id"] == id && task["next_activation"].is_string(), "{task}");
}

#[test]
fn a_nameless_entry_and_the_earlier_of_our_twins_are_removed() {
    let ours = json!({"scylla-operator.scylladb.com/installation": "here"});
    let entries = [
        json!({"id": "1"}),
        json!({"id": "2", "host": "added-by-hand"}),
        json!({"id": "3", "name": "ns/db", "host": "db", "labels": ours}),
        json!({"id": "4", "name": "ns/db", "host": "db", "labels": ours}),
        json!({"id": "5", "name": "ns/db", "host": "db"}),
    ];
    let calls = leftovers(&entries.each_ref().map(Registration::read), "here");
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.path.join("/"))), ["cluster/1", "cluster/3"]);
}
