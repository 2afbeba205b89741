//! ScyllaBackups, the bucket, and the tasks of a stopped cluster.

use reconcile_core::Resource;
use reconcile_core::scylla::CLUSTER;
use reconcile_core::scylla::backup::{BACKUP, RESTORE};
use serde_json::{Value, json};
use simulator::{Backups, spec};
use stand_ins::data::{Cell, Keyspace, Rows};

pub const DB: &str = "ns/db";

pub fn rows(keys: &[&str], written_at: u64) -> Rows {
    keys.iter()
        .map(|key| ((*key).to_owned(), Cell { written_at, value: format!("{key} at {written_at}") }))
        .collect()
}

/// What the tests do to that model.
pub trait Steps {
    fn set(&mut self, kind: Resource, name: &str, spec: Value);
    fn add_cluster(&mut self, name: &str, more: Value);
    /// A ScyllaBackup or a ScyllaRestore. It has had time to end.
    fn run(&mut self, kind: Resource, name: &str, spec: Value) -> Value;
    fn status(&self, kind: Resource, name: &str) -> Value;
    /// As `status reason: message`.
    fn said(&self, kind: Resource, name: &str, condition: &str) -> String;
    fn assert_says(&self, kind: Resource, name: &str, words: &[&str]);
    fn fault(&mut self, cluster: &str, faults: Value);
    fn count(&self, start: &str) -> usize;
    fn task(&mut self, name: &str) -> Value;
}

impl Steps for Backups {
    fn set(&mut self, kind: Resource, name: &str, spec: Value) {
        self.objects.patch(kind, name, &json!({"spec": spec}), self.now.time());
    }

    fn add_cluster(&mut self, name: &str, more: Value) {
        let mut spec = spec(&[("a", 1)]);
        spec["backupStorage"] = json!({"provider": "S3", "bucket": "b"});
        scylla_api::json::merge(&mut spec, &more);
        self.set(CLUSTER, name, spec);
        self.pass(20);
    }

    fn run(&mut self, kind: Resource, name: &str, mut spec: Value) -> Value {
        if self.objects.get(kind, name).is_none() && spec["cluster"].is_null() {
            spec["cluster"] = "db".into();
        }
        self.set(kind, name, spec);
        self.pass(200);
        self.status(kind, name)
    }

    fn status(&self, kind: Resource, name: &str) -> Value {
        self.objects.get(kind, name).unwrap()["status"].clone()
    }

    fn said(&self, kind: Resource, name: &str, condition: &str) -> String {
        let status = self.status(kind, name);
        let found =
            status["conditions"].as_array().into_iter().flatten().find(|own| own["type"] == condition);
        found
            .map(|own| format!("{} {}: {}", own["status"], own["reason"], own["message"]).replace('"', ""))
            .unwrap_or_default()
    }

    fn assert_says(&self, kind: Resource, name: &str, words: &[&str]) {
        let said = self.said(kind, name, "Ready");
        assert!(words.iter().all(|word| said.contains(word)), "{said}");
    }

    fn fault(&mut self, cluster: &str, faults: Value) {
        self.manager.set_faults(cluster, serde_json::from_value(faults).unwrap()).unwrap();
    }

    fn count(&self, start: &str) -> usize {
        self.done.iter().filter(|own| own.starts_with(start)).count()
    }

    fn task(&mut self, name: &str) -> Value {
        self.tasks(DB)
            .into_iter()
            .find(|task| task["name"].as_str().unwrap().starts_with(name))
            .unwrap_or_default()
    }
}

/// A cluster with the keyspaces `logs` and `shop`, each of three replicas. The table of `shop` has an index.
pub fn shop(more: Value) -> Backups {
    let mut model = Backups::default();
    model.add_cluster(DB, more);
    model.data(DB).insert("logs".into(), (Keyspace::default(), rows(&["x"], 1)));
    model
        .data(DB)
        .insert("shop".into(), (Keyspace { has_index: true, ..Keyspace::default() }, rows(&["a", "b"], 1)));
    model
}

pub fn hourly() -> Value {
    json!({"backups": [{"name": "hourly", "cron": "0 * * * *", "retention": 1}]})
}

pub fn listed(model: &mut Backups, cluster: &str) -> Vec<Value> {
    let name = format!("{cluster}-listing");
    let status = model.run(RESTORE, &name, json!({"cluster": cluster.split('/').nth(1), "dryRun": true}));
    model.objects.delete(RESTORE, &name);
    assert_eq!(status["phase"], "Checked", "{status}");
    status["snapshots"].as_array().cloned().unwrap_or_default()
}

#[test]
fn backups_take_turns_run_once_and_outlive_every_retention_whatever_write_a_crash_follows() {
    for is_fragile in [false, true] {
        let mut model = shop(hourly());
        model.is_fragile = is_fragile;
        model.fault(DB, json!({"run_ms": 20_000}));
        model.set(BACKUP, "ns/one", json!({"cluster": "db"}));
        let two = model.run(BACKUP, "ns/two", json!({"keyspaces": ["shop"]}));
        let one = model.status(BACKUP, "ns/one");
        assert_eq!(
            json!([one["phase"], two["phase"], two["progressPercent"], two["location"]]),
            json!(["Completed", "Completed", 100, ["s3:b"]])
        );
        assert_eq!([model.count("POST one-"), model.count("POST two-"), model.count("PUT")], [1, 1, 0]);

        model.objects.delete(BACKUP, "ns/one");
        for _ in 0..3 {
            model.now.advance(20 * 86_400);
            model.pass(60);
        }
        let all = listed(&mut model, DB);
        assert_eq!(
            json!([all.len(), all[1]["snapshot"], all[1]["keyspaces"], all[2]["snapshot"]]),
            json!([3, two["snapshot"], ["shop"], one["snapshot"]])
        );
        assert_eq!(json!([all[0]["cluster"], all[0]["task"]]), json!([DB, "hourly"]));
    }
}

#[test]
fn a_backup_that_fails_says_why_and_goes_on_by_its_retries() {
    let mut model = shop(json!({}));
    model.fault(DB, json!({"fail_runs": "the bucket is full"}));
    let status = model.run(BACKUP, "ns/now", json!({"retries": 1}));
    assert_eq!(json!([status["phase"], status["failures"]]), json!(["Failed", 2]));
    model.assert_says(BACKUP, "ns/now", &["the bucket is full", "spec.retries to 2"]);
    assert_eq!(model.count("Failed now"), 1);
    model.fault(DB, json!({"fail_runs": ""}));
    assert_eq!(model.run(BACKUP, "ns/now", json!({"retries": 2}))["phase"], "Completed");

    model.run(BACKUP, "ns/lost", json!({"location": ["s3:missing"]}));
    model.assert_says(BACKUP, "ns/lost", &["RequestFailed", "bucket does not exist"]);
    assert_eq!(model.run(BACKUP, "ns/next", json!({}))["phase"], "Completed");
}

#[test]
fn only_its_policy_deletes_a_snapshot_and_nothing_holds_up_a_namespace() {
    let mut model = shop(hourly());
    model.is_fragile = true;
    for name in ["ns/first", "ns/second"] {
        model.run(BACKUP, name, json!({"deletionPolicy": "Delete"}));
    }
    let second = model.status(BACKUP, "ns/second")["snapshot"].clone();
    model.refuses = Some("backups");
    model.objects.delete(BACKUP, "ns/first");
    model.pass(200);
    model.assert_says(BACKUP, "ns/first", &["SnapshotNotDeleted", "Retain"]);
    assert_eq!(json!([model.count("PUT suspended"), model.task("suspended")]), json!([2, null]));
    model.refuses = None;
    model.set(BACKUP, "ns/first", json!({"retries": 1}));
    model.pass(100);
    assert_eq!(Vec::from_iter(listed(&mut model, DB).iter().map(|own| &own["snapshot"])), [&second]);
    assert!(model.task("first").is_null() && model.task("hourly")["next_activation"].is_string());

    model.objects.delete(CLUSTER, DB);
    model.objects.delete(BACKUP, "ns/second");
    model.pass(30);
    assert_eq!((model.objects.names(BACKUP).len(), model.count("DELETE backups")), (0, 1));
}

#[test]
fn a_stopped_clusters_tasks_wait_and_make_up_for_it_and_a_persons_suspension_stays() {
    let mut model = shop(hourly());
    model.is_fragile = true;
    model.set(CLUSTER, DB, json!({"stopped": true}));
    model.pass(2 * 3600);
    assert_eq!(model.task("hourly")["status"], "NEW");
    model.set(CLUSTER, DB, json!({"stopped": false}));
    model.pass(60);
    let task = model.task("hourly");
    assert_eq!(
        json!([task["success_count"], task["error_count"], model.task("suspended")]),
        json!([1, 0, null])
    );

    let path = format!("/cluster/{}/suspended", model.manager_id(DB).unwrap());
    model.ask_manager("PUT", &path, Some(&json!(true))).unwrap();
    for is_stopped in [true, false] {
        model.set(CLUSTER, DB, json!({"stopped": is_stopped}));
        model.pass(60);
    }
    model.run(BACKUP, "ns/now", json!({}));
    model.assert_says(BACKUP, "ns/now", &["TasksSuspended", "sctool"]);
}

#[test]
fn the_status_says_whether_the_bucket_can_be_reached_and_is_then_left_alone() {
    let mut model = shop(json!({"backupStorage": {"bucket": "missing"}}));
    let said = |model: &Backups| model.said(CLUSTER, DB, "BackupStorageReachable");
    assert!(said(&model).starts_with("False") && said(&model).contains("does not exist"), "{}", said(&model));
    model.set(CLUSTER, DB, json!({"backupStorage": {"bucket": "b"}}));
    model.pass(10);
    assert!(said(&model).starts_with("True"));
    let writes = model.objects.version;
    model.pass(1500);
    assert_eq!((model.objects.version, model.done.len()), (writes, 0));
    model.set(CLUSTER, DB, json!({"backupStorage": null}));
    model.pass(10);
    assert_eq!(said(&model), "");
}
