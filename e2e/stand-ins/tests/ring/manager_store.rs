//! Manager's store and scheduler, in process and on a made-up clock.

use serde_json::{Value, json};
use stand_ins::manager::{Manager, Reply};

struct Store {
    manager: Manager,
    now: &'static str,
    cluster: String,
}

impl Store {
    fn at(now: &'static str) -> Self {
        let mut store = Self { manager: Manager::default(), now, cluster: String::new() };
        let cluster = json!({"name": "ns/db", "host": "db", "without_repair": true});
        store.cluster = store.call("POST", "/api/v1/clusters", cluster).location.unwrap();
        store
    }

    fn call(&mut self, method: &str, path: &str, body: Value) -> Reply {
        self.manager.handle(method, path, body.to_string().as_bytes(), self.now.parse().unwrap())
    }

    fn get(&mut self, path: &str) -> Value {
        self.call("GET", path, Value::Null).body.unwrap()
    }

    fn add_backup(&mut self, schedule: Value) -> String {
        let properties = json!({"location": ["s3:b"], "retention": 2});
        let task = json!({"type": "backup", "enabled": true, "schedule": schedule, "properties": properties});
        self.call("POST", &format!("{}/tasks", self.cluster), task).location.unwrap()
    }

    fn listed(&mut self, task: &str) -> Value {
        let id = task.rsplit('/').next().unwrap();
        self.get(&format!("{}/tasks?task_id={id}", self.cluster))[0].take()
    }
}

#[test]
fn the_next_activation_follows_the_schedule() {
    let cases = [
        (json!({"cron": "0 23 * * SAT"}), json!("2026-03-28T23:00:00Z")),
        (json!({"cron": "*/20 * * * * *"}), json!("2026-03-28T12:00:20Z")),
        (json!({"cron": "0 0 15 * MON"}), json!("2026-03-30T00:00:00Z")),
        (json!({"cron": "0 0 30 FEB *"}), json!(null)),
        (json!({"cron": "@every 1h30m"}), json!("2026-03-28T13:30:00Z")),
        (json!({"cron": "@daily", "interval": "1h"}), json!("2026-03-29T00:00:00Z")),
        // Warsaw's clocks skip this hour on the 29th.
        (json!({"cron": "30 2 * * *", "timezone": "Europe/Warsaw"}), json!("2026-03-30T02:30:00+02:00")),
        (
            json!({"cron": "0 3 * * *", "timezone": "Asia/Tokyo", "start_date": "2027-01-01T00:00:00Z"}),
            json!("2027-01-01T12:00:00+09:00"),
        ),
        (json!({"start_date": "2027-01-01T02:00:00+02:00", "interval": "7d"}), json!("2027-01-01T00:00:00Z")),
        (json!({"start_date": "2020-01-01T00:00:00Z"}), json!(null)),
    ];
    for (schedule, expected) in cases {
        let mut store = Store::at("2026-03-28T12:00:00Z");
        let task = store.add_backup(schedule.clone());
        assert_eq!(store.listed(&task)["next_activation"], expected, "{schedule}");
    }
}

#[test]
fn an_update_without_a_start_date_shifts_an_intervals_phase() {
    let mut store = Store::at("2026-01-01T10:00:00Z");
    let task = store.add_backup(json!({"start_date": "2026-01-01T15:30:00Z", "interval": "24h"}));
    let mut read = store.get(&task);
    assert_eq!(store.call("PUT", &task, read.clone()).status, 200);
    assert_eq!(store.listed(&task)["next_activation"], "2026-01-01T15:30:00Z");

    read["schedule"] = json!({"interval": "24h"});
    let echo = store.call("PUT", &task, read).body.unwrap();

    assert_eq!(store.listed(&task)["next_activation"], "2026-01-02T00:00:00Z");
    assert_eq!(store.call("PUT", &task, echo).status, 400);
}

#[test]
fn scheduled_backups_leave_as_many_snapshots_as_retention_allows() {
    let mut store = Store::at("2026-01-01T10:00:00Z");
    let task = store.add_backup(json!({"cron": "@daily"}));
    for (runs, now) in (1..).zip(["2026-01-02T10:00:00Z", "2026-01-03T10:00:00Z", "2026-01-04T10:00:00Z"]) {
        store.now = now;
        assert_eq!(store.get(&task)["success_count"], runs);
    }

    let listed = store.get(&format!("{}/backups", store.cluster));

    let tags: Vec<_> =
        listed[0]["snapshot_info"].as_array().unwrap().iter().map(|it| &it["snapshot_tag"]).collect();
    assert_eq!(tags, ["sm_20260104000000UTC", "sm_20260103000000UTC"]);
}

#[test]
fn a_run_that_overlaps_another_fails_and_is_retried() {
    let mut store = Store::at("2026-01-01T10:00:00Z");
    store.add_backup(json!({}));
    let second = store.add_backup(json!({"num_retries": 1}));

    assert_eq!(store.get(&format!("{second}/history"))[0]["cause"], "another task is running");
    assert_eq!(store.listed(&second)["next_activation"], "2026-01-01T10:10:00Z");
    store.now = "2026-01-01T10:11:00Z";
    assert_eq!(store.get(&second)["status"], "DONE");
}

#[test]
fn some_errors_are_not_one_json_value() {
    let mut store = Store::at("2026-01-01T10:00:00Z");
    let cluster = store.cluster.clone();

    let panicked = store.call("POST", &format!("{cluster}/tasks"), json!({"type": "backup"}));
    let doubled = store.call("GET", &format!("{cluster}/task/backup/daily"), Value::Null);

    assert_eq!((panicked.status, panicked.text().as_str()), (500, ""));
    assert_eq!((doubled.status, doubled.text().lines().count()), (400, 2));
}
