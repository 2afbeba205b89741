//! Backups and repairs: made once, changed in place, and never ignored in silence.

use std::rc::Rc;

use reconcile_core::scylla::manager::Registration;
use serde_json::{Value, json};
use simulator::{Delivery, Model, path_of, spec};

pub const HOUR: i64 = 3600;
pub const NO_WRITES: [&str; 0] = [];

pub fn with_tasks(backups: Value, repairs: Value) -> Value {
    let mut spec = spec(&[("a", 1)]);
    (spec["backups"], spec["repairs"]) = (backups, repairs);
    spec
}

pub fn backup(fields: Value) -> Value {
    let mut task = json!({"name": "daily", "location": ["s3:bucket"]});
    task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    with_tasks(json!([task]), json!([]))
}

/// A running cluster that is registered, and has no tasks yet.
pub fn registered() -> Model {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.tasks.is_installed = true;
    model.settle();
    assert_eq!(writes(&mut model), ["POST ns/db"]);
    model
}

pub fn scheduled(spec: Value) -> Model {
    let mut model = registered();
    model.edit(spec);
    writes(&mut model);
    model
}

pub fn writes(model: &mut Model) -> Vec<String> {
    std::mem::take(&mut model.tasks.writes)
}

fn status(model: &Model) -> &Value {
    &model.store.cluster.as_ref().unwrap()["status"]
}

fn only_task(model: &mut Model) -> Value {
    let [task] = model.manager_tasks().try_into().unwrap();
    task
}

fn edit_with_sctool(model: &mut Model, change: impl FnOnce(&mut Value)) {
    let path = path_of(&only_task(model));
    let mut task = model.ask_manager("GET", &path, &Value::Null).unwrap();
    change(&mut task);
    model.ask_manager("PUT", &path, &task).unwrap();
}

#[test]
fn every_field_reaches_manager_and_comes_back_in_the_status() {
    let repair = json!({
        "name": "cluster repair", "startDate": "2026-03-01T00:00:00Z", "interval": "168h", "numRetries": 5, "retryWait": "90s",
        "dc": ["dc1"], "keyspace": ["shop", "\\!shop.tmp"], "failFast": true, "intensity": "0.5", "parallel": 2,
        "smallTableThreshold": "2MiB", "host": "10.0.0.1", "ignoreDownHosts": true,
    });
    let backup = json!({
        "name": "daily", "cron": "0 3 * * *", "timezone": "Asia/Tokyo", "location": ["s3:b"], "retention": 0,
        "rateLimit": ["50"], "snapshotParallel": ["dc1:1"], "uploadParallel": ["2"],
    });
    let mut model = scheduled(with_tasks(json!([backup]), json!([repair])));
    assert!(model.is_rolled_out());
    let [repair, backup] = model.manager_tasks().try_into().unwrap();
    assert_eq!(
        repair["properties"],
        json!({"dc": ["dc1"], "keyspace": ["shop", "!shop.tmp"], "fail_fast": true, "intensity": 0.5, "parallel": 2,
               "small_table_threshold": 2_097_152, "host": "10.0.0.1", "ignore_down_hosts": true})
    );
    let schedule = ["start_date", "interval", "retry_wait", "num_retries"]
        .map(|field| repair["schedule"][field].clone());
    assert_eq!(json!(schedule), json!(["2026-03-01T00:00:00Z", "7d", "1m30s", 5]));
    assert_eq!(
        backup["properties"],
        json!({"location": ["s3:b"], "retention": 0, "rate_limit": ["50"], "snapshot_parallel": ["dc1:1"], "upload_parallel": ["2"]})
    );

    let typed: scylla_api::v1::ScyllaClusterStatus = serde_json::from_value(status(&model).clone()).unwrap();
    assert_eq!(
        (json!(typed.backups[0].id), json!(typed.manager_id)),
        (backup["id"].clone(), backup["cluster_id"].clone())
    );
    assert_eq!(typed.backups[0].runs.next_run.as_deref(), Some("2026-01-02T18:00:00Z"));
    assert_eq!(
        (typed.repairs[0].task.intensity.as_str(), typed.last_backup.as_deref()),
        ("0.5", Some("Never"))
    );
}

#[test]
fn another_spelling_is_no_edit_and_a_real_one_is_one_update() {
    let repair = |threshold, interval, intensity| {
        with_tasks(
            json!([]),
            json!([{"name": "r", "smallTableThreshold": threshold, "interval": interval, "intensity": intensity}]),
        )
    };
    let mut model = scheduled(repair("1GiB", "7d", "2"));
    let id = only_task(&mut model)["id"].take();
    model.edit(repair("1024MiB", "168h", "2.0"));
    assert_eq!(writes(&mut model), NO_WRITES);
    model.edit(repair("2GiB", "7d", "2"));
    assert_eq!((writes(&mut model), &only_task(&mut model)["id"]), (vec!["PUT r".to_owned()], &id));
    assert!(model.condition("ManagerControllerProgressing").starts_with("False"));
}

#[test]
fn a_create_that_lands_after_our_next_list_is_not_repeated() {
    let mut model = registered();
    model.store.set_spec(backup(json!({"cron": "@daily"})));
    model.reconcile_tasks(&model.store.clone(), |_| Delivery::Late);
    model.now.advance(60);
    model.settle();
    model.assert_says("Degraded", &["not scheduled", "no answer"]);
    model.land_late_writes();
    model.settle();
    assert_eq!(writes(&mut model), ["POST daily"]);
    assert!(model.is_rolled_out() && model.log.iter().any(|line| line.contains("Created the backup")));
}

#[test]
fn a_relative_start_moves_only_when_it_is_edited() {
    let mut model = scheduled(backup(json!({"startDate": "now+2h", "interval": "1d"})));
    model.now.advance(HOUR);
    model.restart_task_controller();
    model.edit(backup(json!({"startDate": "now+2h", "interval": "1d", "retention": 9})));
    assert_eq!(only_task(&mut model)["schedule"]["start_date"], "2026-01-02T02:00:00Z");
    model.edit(backup(json!({"startDate": "now+3h", "interval": "1d", "retention": 9})));
    assert_eq!(only_task(&mut model)["schedule"]["start_date"], "2026-01-02T04:00:00Z");
}

#[test]
fn a_start_that_has_passed_keeps_its_phase_through_an_edit_and_a_lost_store() {
    let daily = |retention| {
        backup(json!({"startDate": "2026-01-02T05:00:00Z", "interval": "1d", "retention": retention}))
    };
    let mut model = scheduled(daily(3));
    model.now.advance(54 * HOUR);
    model.edit(daily(4));
    model.now.advance(HOUR);
    model.settle();
    assert_eq!(status(&model)["backups"][0]["nextRun"], "2026-01-05T05:00:00Z");
    model.tasks.manager = Default::default();
    model.settle();
    assert_eq!(status(&model)["backups"][0]["nextRun"], "2026-01-05T05:00:00Z");
    assert_eq!(writes(&mut model), ["PUT daily", "POST ns/db", "POST daily"]);
}

#[test]
fn a_future_start_does_not_shift_a_cron_out_of_its_zone() {
    let model = scheduled(backup(
        json!({"startDate": "2026-02-01T00:00:00Z", "cron": "0 3 * * *", "timezone": "Asia/Tokyo"}),
    ));
    assert_eq!(status(&model)["backups"][0]["nextRun"], "2026-02-01T18:00:00Z");
}

#[test]
fn a_task_that_can_never_run_is_reported() {
    scheduled(backup(json!({"startDate": "2020-01-01T00:00:00Z"})))
        .assert_says("Degraded", &["TaskNotScheduled", "never run"]);
}

#[test]
fn a_day_that_never_comes_is_reported_too() {
    scheduled(backup(json!({"cron": "0 0 30 2 *"}))).assert_says("Degraded", &["TaskNotScheduled"]);
}

#[test]
fn a_one_off_that_is_moved_to_now_runs() {
    let mut model = scheduled(backup(json!({"startDate": "now+2h"})));
    model.edit(backup(json!({"startDate": "now"})));
    model.now.advance(120);
    model.settle();
    assert_eq!(only_task(&mut model)["success_count"], 1);
    assert!(model.is_rolled_out());
}

#[test]
fn a_local_time_zone_is_written_once() {
    let mut model = scheduled(backup(json!({"cron": "@daily", "timezone": "Local"})));
    model.wait(HOUR);
    assert!(model.is_rolled_out());
    assert_eq!(writes(&mut model), NO_WRITES);
}

#[test]
fn a_write_without_an_answer_is_a_timeout_and_no_refusal() {
    let mut model = registered();
    model.store.set_spec(backup(json!({"cron": "@daily"})));
    for _ in 0..2 {
        model.reconcile_tasks(&model.store.clone(), |_| Delivery::Late);
    }
    let said = status(&model)["conditions"].to_string();
    assert!(said.contains("ManagerTimeout") && !said.contains("TaskRefused"), "{said}");
}

#[test]
fn a_refused_task_backs_off_and_holds_up_no_other() {
    let mut model = registered();
    let tasks = |bucket: &str| {
        let task = |name, bucket: &str| json!({"name": name, "cron": "@daily", "location": [format!("s3:{bucket}")]});
        with_tasks(json!([task("bad", bucket), task("good", "b")]), json!([]))
    };
    model.edit(tasks("missing"));
    let status_writes = model.writes;
    for _ in 0..60 {
        model.now.advance(1);
        model.settle();
    }
    model.assert_says("Stalled", &["TaskRefused"]);
    assert_eq!(model.writes, status_writes + 1, "a retry changes no status");
    assert_eq!(writes(&mut model), ["POST bad", "POST good", "POST bad", "POST bad", "POST bad", "POST bad"]);
    model.assert_says(
        "Degraded",
        &["TaskRefused", "\"bad\"", status(&model)["backups"][0]["error"].as_str().unwrap()],
    );
    model.edit(tasks("present"));
    assert!(model.is_rolled_out() && status(&model)["backups"][0]["error"].is_null());
}

#[test]
fn many_tasks_are_written_a_few_at_a_time() {
    let tasks = |bucket: &str| {
        let task = |index| json!({"name": format!("t{index}"), "cron": "@daily", "location": [format!("s3:{bucket}")]});
        with_tasks((0..20).map(task).collect(), json!([]))
    };
    let mut model = registered();
    model.store.set_spec(tasks("missing"));
    let mut tried = Vec::new();
    for _ in 0..12 {
        model.settle();
        let now = writes(&mut model);
        assert!(now.len() <= 8, "{now:?}");
        tried.extend(now);
        model.now.advance(1);
    }
    assert!(tried.contains(&"POST t19".to_owned()), "{tried:?}");

    model.now.advance(2);
    model.edit(tasks("present"));
    assert!(model.is_rolled_out());
    assert_eq!(writes(&mut model).len(), 20);
}

#[test]
fn edits_with_sctool_are_undone_and_what_the_spec_has_no_word_for_stays() {
    let mut model = scheduled(backup(json!({"cron": "@daily"})));
    for _ in 0..2 {
        edit_with_sctool(&mut model, |task| {
            task["enabled"] = false.into();
            task["labels"]["team"] = "shop".into();
            task["properties"] =
                json!({"location": ["s3:bucket"], "retention": 1, "rate_limit": ["1"], "retention_days": 30});
        });
        model.settle();
        let task = only_task(&mut model);
        assert_eq!(
            task["properties"],
            json!({"location": ["s3:bucket"], "retention": 3, "retention_days": 30})
        );
        assert_eq!((&task["enabled"], &task["labels"]["team"]), (&json!(true), &json!("shop")));
        assert_eq!(writes(&mut model), ["PUT daily"]);
    }
    assert!(model.log.iter().any(|line| line.starts_with("Restored enabled, rate_limit, retention of")));
}

#[test]
fn an_update_that_does_not_take_is_reported_and_not_repeated() {
    let mut model = registered();
    model.tasks.mangle = |task| task["properties"]["retention"] = 1.into();
    model.edit(backup(json!({"cron": "@daily"})));
    model.now.advance(HOUR);
    model.settle();
    assert_eq!(writes(&mut model), ["POST daily", "PUT daily"]);
    model.assert_says("Degraded", &["UpdateIneffective", "retention"]);
}

#[test]
fn what_any_go_release_left_is_adopted_in_place_and_the_rest_is_untouched() {
    let go = json!({"scylla-operator.scylladb.com/owner-uid": "go-uid", "scylla-operator.scylladb.com/managed-hash": "aGFzaA=="});
    for labels in [Value::Null, go] {
        let mut model = Model::settled(backup(json!({"startDate": "now", "interval": "1d"})));
        let cluster = json!({"name": "ns/db", "host": "db-client.ns.svc", "auth_token": "old", "labels": labels, "username": "u", "password": "p"});
        let location = model.ask_manager("POST", "/clusters", &cluster).unwrap();
        let tasks = format!("{}/tasks", location.as_str().unwrap().trim_start_matches("/api/v1"));
        for name in ["daily", "made by hand"] {
            let schedule = json!({"interval": "1d", "start_date": "2026-01-02T07:00:00Z"});
            let task = json!({"type": "backup", "name": name, "enabled": true, "labels": labels, "schedule": schedule, "properties": {"location": ["s3:bucket"]}});
            model.ask_manager("POST", &tasks, &task).unwrap();
        }
        let before = model.manager_tasks();
        model.tasks.is_installed = true;
        model.settle();
        let after = model.manager_tasks();
        assert_eq!(writes(&mut model), ["PUT ns/db", "PUT daily"]);
        assert_eq!([&after[0], &after[2]], [&before[0], &before[2]]);
        assert_eq!(
            [&after[1]["id"], &after[1]["schedule"]["start_date"]],
            [&before[1]["id"], &before[1]["schedule"]["start_date"]]
        );
        assert_eq!(model.registrations()[0]["username"], "set");

        model.edit(spec(&[("a", 1)]));
        assert_eq!(
            (writes(&mut model), model.manager_tasks().len()),
            (vec!["PUT stop".to_owned(), "DELETE task".to_owned()], 2)
        );
    }
}

#[test]
fn tasks_that_are_not_scheduled_make_the_cluster_degraded_and_no_tasks_do_not() {
    let opt_out = |model: &mut Model| {
        Rc::make_mut(model.store.cluster.as_mut().unwrap())["metadata"]["annotations"] =
            json!({scylla_api::labels::MANAGER_OPT_OUT: "true"});
    };
    let causes: [(fn(&mut Model), _); 4] = [
        (opt_out, "ManagerOptOut"),
        (|model| model.tasks.is_reachable = false, "ManagerUnreachable"),
        (|model| model.tasks.mangle = |body| _ = body["labels"].take(), "ManagerTooOld"),
        (|model| model.tasks.is_installed = false, "ManagerControllerMissing"),
    ];
    for (cause, reason) in causes {
        let mut model = Model::with(spec(&[("a", 1)]));
        model.tasks.is_installed = true;
        cause(&mut model);
        model.settle();
        assert!(model.is_rolled_out(), "{reason}");
        model.edit(backup(json!({"cron": "@daily"})));
        model.now.advance(20);
        model.settle();
        model.assert_says("Degraded", &[reason]);
        assert_eq!(
            (model.manager_tasks().len(), &model.condition("Progressing")[..5]),
            (0, "False"),
            "{reason}"
        );
    }
}

#[test]
fn ids_stay_in_the_status_while_manager_is_away() {
    let mut model = scheduled(backup(json!({"cron": "@daily"})));
    let before = status(&model).clone();
    model.tasks.is_reachable = false;
    model.settle();
    assert_eq!(
        ["backups", "managerId"].map(|field| &status(&model)[field]),
        ["backups", "managerId"].map(|field| &before[field])
    );
}

#[test]
fn a_backup_that_stops_succeeding_is_overdue_after_two_missed_times() {
    let mut model = scheduled(backup(json!({"cron": "0 1 * * *"})));
    for _ in 0..2 {
        model.now.advance(HOUR);
        model.settle();
    }
    assert!(status(&model)["lastBackup"].as_str().unwrap().starts_with("2026-01-02T01:00:0"));
    let cluster = format!("/cluster/{}/suspended", status(&model)["managerId"].as_str().unwrap());
    model.ask_manager("PUT", &cluster, &json!(true)).unwrap();
    model.now.advance(46 * HOUR);
    model.settle();
    model.assert_says("Degraded", &["TaskNotScheduled", "suspended"]);
    assert!(status(&model)["lastBackup"].as_str().unwrap().starts_with("2026"));
    model.now.advance(2 * HOUR);
    model.ask_manager("PUT", &cluster, &json!(false)).unwrap();
    model.settle();
    model.assert_says("Degraded", &["BackupOverdue", "2026-01-02T01:00:0"]);
    assert!(status(&model)["lastBackup"].as_str().unwrap().starts_with("Overdue"));
}

#[test]
fn of_two_creates_that_both_landed_the_one_with_a_history_stays() {
    use reconcile_core::scylla::manager::{self, ManagedCluster, Task, World, WriteLog};

    let mut model = scheduled(backup(json!({"cron": "@daily"})));
    let cluster = ManagedCluster::read(model.store.cluster.as_ref().unwrap());
    let (mut fresh, mut seasoned) = (only_task(&mut model), only_task(&mut model));
    (fresh["id"], seasoned["id"], seasoned["success_count"]) = ("a".into(), "b".into(), 1.into());
    let mut world = World::new(&cluster, "here", model.now.time());
    world.manager = Ok(Some((
        Registration::read(&model.registrations()[0]),
        vec![Task::read(fresh), Task::read(seasoned)],
    )));
    let steps = manager::plan(&world, &WriteLog::default()).plan.steps;
    let calls: Vec<_> = steps
        .iter()
        .flat_map(|step| &step.action.calls)
        .map(|call| (call.method, call.path[4].as_str()))
        .collect();
    assert_eq!(calls, [("PUT", "a"), ("DELETE", "a")]);
}

#[test]
fn another_installations_task_under_our_entry_is_not_taken_over() {
    let mut model = scheduled(backup(json!({"cron": "@daily"})));
    edit_with_sctool(&mut model, |task| {
        let labels = task["labels"].as_object_mut().unwrap();
        *labels.values_mut().find(|value| *value == "here").unwrap() = "elsewhere".into();
    });
    model.edit(backup(json!({"cron": "@weekly"})));
    assert_eq!(writes(&mut model), NO_WRITES);
    model.assert_says("Degraded", &["OwnedByAnotherInstallation", "elsewhere"]);
}
