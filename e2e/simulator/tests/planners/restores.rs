//! ScyllaRestores and `spec.bootstrap`, judged by the rows.

use reconcile_core::ObjectKind;
use reconcile_core::scylla::backup::{BACKUP, RESTORE};
use reconcile_core::scylla::{CLUSTER, Kind};
use scylla_api::labels;
use serde_json::{Value, json};
use simulator::Backups;

use crate::backups::{DB, Steps, hourly, listed, rows, shop};

const BACK: &str = "ns/back";

/// Since the ScyllaBackup `now`, the row `b` of `shop` has changed, and `c` is new.
fn backed_up(more: Value) -> Backups {
    let mut model = shop(more);
    model.run(BACKUP, "ns/now", json!({}));
    model.data(DB).get_mut("shop").unwrap().1.extend(rows(&["b", "c"], 2));
    model.done.clear();
    model
}

fn from_backup(mut more: Value) -> Value {
    more["from"] = json!({"backup": "now"});
    more
}

#[test]
fn a_table_that_exists_is_changed_only_as_asked_and_once_whatever_write_a_crash_follows() {
    let merged = rows(&["a"], 1).into_iter().chain(rows(&["b", "c"], 2)).collect();
    let untouched = rows(&["b", "c"], 2);
    for (policy, expected) in
        [("Skip", untouched.clone()), ("Merge", merged), ("Truncate", rows(&["a", "b"], 1))]
    {
        for is_fragile in [false, true] {
            let mut model = backed_up(hourly());
            model.data(DB).remove("logs");
            model.data(DB).get_mut("shop").unwrap().1.remove("a");
            model.is_fragile = is_fragile;
            model.run(RESTORE, BACK, from_backup(json!({})));
            model.assert_says(RESTORE, BACK, &["TablesExist", "has shop.rows already"]);
            let checked =
                model.run(RESTORE, "ns/dry", from_backup(json!({"existingTables": policy, "dryRun": true})));
            assert!(
                checked["steps"].to_string().contains("Create the keyspace logs, with the replicas 1 in dc"),
                "{checked}"
            );
            assert_eq!(
                (model.count("P"), model.data(DB).len(), &model.data(DB)["shop"].1),
                (0, 1, &untouched)
            );

            assert_eq!(model.run(RESTORE, BACK, json!({"existingTables": policy}))["phase"], "Completed");
            let (keyspace, found) = model.data(DB)["shop"].clone();
            assert_eq!(
                (found, keyspace.has_index, keyspace.keeps_tombstones),
                (expected.clone(), true, false),
                "{policy}"
            );
            assert_eq!(model.data(DB)["logs"].1, rows(&["x"], 1));
            assert_eq!(
                json!([
                    model.count("POST back"),
                    model.task("back")["success_count"],
                    model.task("suspended")
                ]),
                json!([1, 1, null])
            );
            let last = |start: &str| model.done.iter().rposition(|own| own.starts_with(start));
            assert!(
                last("TRUNCATE") < last("POST back") && last("TRUNCATE").is_some() == (policy == "Truncate")
            );
        }
    }
}

#[test]
fn a_dropped_table_returns_with_its_index_while_scheduled_tasks_wait() {
    let mut model = backed_up(hourly());
    let shop = model.data(DB).get_mut("shop").unwrap();
    (shop.0.has_table, shop.0.has_index, shop.1) = (false, false, rows(&[], 0));
    model.data(DB).get_mut("logs").unwrap().1.clear();
    model.fault(DB, json!({"hold_runs": true, "only_task": ""}));
    let status =
        model.run(RESTORE, BACK, from_backup(json!({"keyspaces": ["shop.rows"], "countRows": true})));
    assert_eq!(json!([status["phase"], status["progressPercent"]]), json!(["Running", 0]));
    model.pass(3600);
    model.run(BACKUP, "ns/later", json!({}));
    assert_eq!(
        json!([model.task("hourly")["status"], model.status(BACKUP, "ns/later")["phase"]]),
        json!(["NEW", "Pending"])
    );

    model.fault(DB, json!({"hold_runs": false}));
    model.pass(100);
    assert_eq!(model.status(RESTORE, BACK)["rows"], 2);
    let data = model.data(DB).clone();
    assert_eq!(
        (&data["shop"].1, data["shop"].0.has_index, data["logs"].1.len()),
        (&rows(&["a", "b"], 1), true, 0)
    );
    let task = model.task("hourly");
    assert_eq!(
        json!([task["success_count"], task["error_count"], model.status(BACKUP, "ns/later")["phase"]]),
        json!([1, 0, "Completed"])
    );
}

#[test]
fn a_restore_that_has_failed_holds_up_others_and_is_continued_or_abandoned_with_its_tables_settings() {
    for is_abandoned in [false, true] {
        let mut model = backed_up(hourly());
        model.is_fragile = true;
        model.fault(DB, json!({"missing_file": true}));
        let spec = from_backup(json!({"existingTables": "Merge", "retries": 1}));
        assert_eq!(model.run(RESTORE, BACK, spec.clone())["phase"], "Failed");
        model.assert_says(RESTORE, BACK, &["object not found", "no backup or repair"]);
        let settings = |model: &mut Backups| {
            (model.data(DB)["shop"].0.has_index, model.data(DB)["shop"].0.keeps_tombstones)
        };
        assert_eq!(settings(&mut model), (false, true));
        model.run(RESTORE, "ns/other", spec);
        model.assert_says(RESTORE, "ns/other", &["RestoreUnfinished", "ScyllaRestore back"]);
        model.objects.delete(RESTORE, "ns/other");

        if is_abandoned {
            model.objects.delete(RESTORE, BACK);
            model.pass(100);
            assert_eq!(json!([model.objects.names(RESTORE), model.task("back")]), json!([[], null]));
        } else {
            model.fault(DB, json!({"missing_file": false}));
            assert_eq!(model.run(RESTORE, BACK, json!({"retries": 2}))["phase"], "Completed");
        }
        assert_eq!(settings(&mut model), (true, false));
        assert!(model.task("hourly")["next_activation"].is_string());
    }
}

#[test]
fn a_restore_whose_task_is_lost_or_that_is_a_copy_does_not_run_again() {
    let mut model = backed_up(json!({}));
    model.fault(DB, json!({"hold_runs": true}));
    let spec = from_backup(json!({"cluster": "db", "existingTables": "Truncate"}));
    model.run(RESTORE, BACK, spec.clone());
    let path = simulator::path_of(&model.task("back"));
    model.ask_manager("DELETE", &path, None).unwrap();
    model.pass(60);
    model.assert_says(RESTORE, BACK, &["Failed", "lost its task"]);

    let annotations = model.objects.get(RESTORE, BACK).unwrap()["metadata"]["annotations"].clone();
    model.objects.delete(RESTORE, BACK);
    model.pass(60);
    model.objects.patch(RESTORE, BACK, &json!({"metadata": {"annotations": annotations}}), model.now.time());
    model.run(RESTORE, BACK, spec);
    model.assert_says(RESTORE, BACK, &["Copied"]);
    assert_eq!([model.count("POST back"), model.count("TRUNCATE TABLE \"shop")], [1, 1]);
}

#[test]
fn what_is_in_the_way_is_named() {
    let mut model = backed_up(json!({}));
    model.run(BACKUP, "ns/part", json!({"keyspaces": ["logs"]}));
    model.add_cluster("ns/new", json!({}));
    for (index, (spec, words)) in [
        (json!({"from": {"backup": "other"}}), ["WaitingForBackup", "does not exist"]),
        (json!({"from": {"snapshot": "sm_20200101000000UTC"}}), ["SnapshotNotFound", "is not in s3:b"]),
        (json!({"from": {"cluster": "other"}}), ["SnapshotNotFound", "ns/other"]),
        (json!({"from": {"cluster": "db"}}), ["SnapshotPartial", "no rows of shop.rows"]),
        (from_backup(json!({"keyspaces": ["shop", "lgos"]})), ["TablesNotFound", "no lgos"]),
        (from_backup(json!({"keyspaces": ["a,b"]})), ["InvalidSpec", "spec.keyspaces[0]"]),
        (
            json!({"from": {"cluster": "db", "location": ["s3:missing"]}}),
            ["RequestFailed", "can't list s3:missing"],
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("ns/case-{index}");
        model.set(RESTORE, &name, json!({"cluster": "new"}));
        model.run(RESTORE, &name, spec);
        model.assert_says(RESTORE, &name, &words);
    }
    assert!(model.data("ns/new").is_empty());
}

#[test]
fn another_namespace_sees_and_restores_a_snapshot_only_once_it_is_shared() {
    let mut model = backed_up(json!({}));
    let tag = model.status(BACKUP, "ns/now")["snapshot"].clone();
    model.add_cluster("mall/db", json!({}));
    let mut gone = model.clone();
    gone.objects.delete(CLUSTER, DB);
    let path = format!("/cluster/{}", gone.manager_id(DB).unwrap());
    gone.ask_manager("DELETE", &path, None).unwrap();
    for model in [&mut model, &mut gone] {
        assert_eq!(listed(model, "mall/db"), [Value::Null; 0]);
        for (name, from) in
            [("mall/by-tag", json!({"snapshot": tag})), ("mall/by-name", json!({"cluster": DB}))]
        {
            model.run(RESTORE, name, json!({"from": from}));
            model.assert_says(RESTORE, name, &["SnapshotNotShared"]);
        }
        assert!(model.data("mall/db").is_empty());
    }
    let shared = json!({"metadata": {"annotations": {labels::SHARE_BACKUPS_WITH: "other, mall"}}});
    model.objects.patch(CLUSTER, DB, &shared, model.now.time());
    model.pass(200);
    assert_eq!(model.data("mall/db")["shop"].1, rows(&["a", "b"], 1));
}

#[test]
fn a_cluster_starts_from_its_predecessors_latest_snapshot_and_never_restores_twice() {
    let mut model = backed_up(json!({}));
    model.objects.delete(CLUSTER, DB);
    model.objects.delete(BACKUP, "ns/now");
    model.pass(5);
    model.is_fragile = true;
    model.fault(DB, json!({"hold_runs": true}));
    let mut spec = hourly();
    spec["bootstrap"] = json!({"from": {"cluster": "typo"}});
    model.add_cluster(DB, spec.clone());
    let said = |model: &mut Backups| {
        model.pass(300);
        model.said(CLUSTER, DB, "Bootstrapped")
    };
    assert!(said(&mut model).starts_with("False BootstrapFailed"));
    spec["bootstrap"]["from"]["cluster"] = "db".into();
    model.set(CLUSTER, DB, spec.clone());
    assert!(said(&mut model).starts_with("False Restoring") && model.task("hourly").is_null());
    model.fault(DB, json!({"hold_runs": false}));
    assert!(said(&mut model).starts_with("True Restored") && model.task("hourly").is_object());
    assert_eq!(model.data(DB)["shop"].1, rows(&["a", "b"], 1));

    model.data(DB).clear();
    model.objects.delete(RESTORE, "ns/db-bootstrap");
    assert!(said(&mut model).starts_with("True Restored"));
    let marked = json!({"metadata": {"annotations": {labels::BOOTSTRAPPED: "true"}}});
    for (claim, is_going, counts) in [("a", false, true), ("a", true, false), ("earlier", false, false)] {
        let (mut model, mut marked) = (model.clone(), marked.clone());
        marked["metadata"]["finalizers"] = json!(["in-use"]);
        marked["metadata"]["deletionTimestamp"] = json!(is_going.then(|| model.now.time()));
        let claim = format!("ns/data-db-dc-{claim}-0");
        model.objects.patch(Kind::PersistentVolumeClaim.resource(), &claim, &marked, model.now.time());
        model.objects.delete(CLUSTER, DB);
        model.add_cluster(DB, spec.clone());
        assert!(
            said(&mut model).starts_with(if counts { "True RestoredBefore" } else { "True Restored:" }),
            "{claim}"
        );
        assert_eq!(model.data(DB).is_empty(), counts);
    }
}

#[test]
fn a_bootstrap_that_is_removed_before_it_begins_never_runs() {
    let mut model = backed_up(json!({}));
    model.add_cluster("ns/new", json!({"bootstrap": {"from": {"backup": "later"}}}));
    model.pass(30);
    assert_eq!(model.objects.names(RESTORE), ["ns/new-bootstrap"]);
    model.set(CLUSTER, "ns/new", json!({"bootstrap": null}));
    model.run(BACKUP, "ns/later", json!({}));
    assert!(model.objects.names(RESTORE).is_empty() && model.data("ns/new").is_empty());
}

#[test]
fn no_table_is_emptied_before_an_earlier_backup_has_it_and_no_snapshot_goes_while_it_is_read() {
    let mut model = backed_up(json!({}));
    model.refuses = Some("tasks");
    model.set(BACKUP, "ns/before", json!({"cluster": "db"}));
    model.run(RESTORE, BACK, from_backup(json!({"existingTables": "Truncate"})));
    model.assert_says(RESTORE, BACK, &["BackupUnfinished", "ScyllaBackup before"]);
    model.refuses = None;
    model.pass(200);
    model.add_cluster("ns/new", json!({}));
    model.fault("ns/new", json!({"hold_runs": true}));
    model.run(RESTORE, "ns/clone", json!({"cluster": "new", "from": {"backup": "before"}}));
    model.run(BACKUP, "ns/before", json!({"deletionPolicy": "Delete"}));
    model.objects.delete(BACKUP, "ns/before");
    model.pass(100);
    model.assert_says(BACKUP, "ns/before", &["ScyllaRestore clone comes first"]);
    model.fault("ns/new", json!({"hold_runs": false}));
    model.pass(100);
    assert_eq!([model.data(DB)["shop"].1.len(), model.data("ns/new")["shop"].1.len()], [2, 3]);
    assert_eq!(model.objects.names(BACKUP), ["ns/now"]);
}
