//! A run's checks can fail: each passes on a sound cluster, and names the damage that is done to it.

use std::slice;

use anyhow::{Result, ensure};
use http::Method;
use scylla_api::labels;
use serde_json::{Value, json};

use super::database::Database;
use super::{leftovers, verdict};
use crate::harness::{self, Api, eventually, path_of};
use crate::ring::{some_rows, text};

const MEMBERS: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];

async fn notices(words: &[&str], check: impl AsyncFn() -> Result<()>) -> Result<()> {
    eventually(&format!("a check says {words:?}"), async || {
        let said = check().await.map_or_else(|error| format!("{error:#}"), |()| "nothing".to_owned());
        ensure!(words.iter().all(|word| said.contains(word)), "it says {said}");
        Ok(())
    })
    .await
}

async fn sound(api: &Api) -> Result<Database> {
    let db = Database::create(api, "db", &[("a", 2)]).await?;
    eventually("it has converged", async || verdict::converged(api, &db).await).await?;
    api.member(MEMBERS[0]).write_rows(&some_rows()).await?;
    db.rows.replace(some_rows());
    eventually("every check holds", async || {
        verdict::one_ring(api, &db).await?;
        verdict::no_row_lost(api, &db).await?;
        verdict::same_task_ids(api, &db).await?;
        leftovers::none(api, slice::from_ref(&db)).await
    })
    .await?;
    Ok(db)
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs files that can be edited by hand")]
async fn each_check_notices_its_damage() {
    harness::shared(async |test| {
        let db = sound(test).await?;
        wish_for_more(test, &db).await?;
        break_the_quiet(test, &db).await?;
        notices(&["backups of db has had 2 IDs"], async || verdict::same_task_ids(test, &db).await).await?;
        litter(test, &db).await?;

        let tamper = async |member, command: &str| {
            test.edit_files(member, &format!("cd data && {command}")).await?;
            eventually("it serves again", async || test.member(member).cql().await).await.map(drop)
        };
        for member in MEMBERS {
            tamper(member, "rm test/rows/rows.json").await?;
        }
        notices(&["has lost 60 of 60 rows"], async || verdict::no_row_lost(test, &db).await).await?;
        test.member(MEMBERS[0]).set_faults(json!({"see_down": [test.one_ring(&MEMBERS).await?[1]]})).await?;
        notices(&["is not the spec's members"], async || verdict::one_ring(test, &db).await).await?;
        test.exec(MEMBERS[1], &["nodetool", "drain"]).await?;
        notices(&["is not rolled out"], async || verdict::converged(test, &db).await).await?;
        tamper(MEMBERS[1], r#"sed -i 's/"id":"/"id":"other-/' system/topology-*/ring.json"#).await?;
        notices(&["has had 2 rings"], async || verdict::one_ring(test, &db).await).await
    })
    .await;
}

/// As if the operator had dropped an edit, and said that all is done.
async fn wish_for_more(api: &Api, db: &Database) -> Result<()> {
    let granted = db.wish();
    for (words, path, value) in [
        ("has the version", "/spec/version", json!("2031.1.0")),
        ("has the capacity", "/spec/datacenter/racks/0/storage/capacity", json!("2Gi")),
        ("has the retention", "/spec/backups/0/retention", json!(9)),
    ] {
        *db.wish.borrow_mut().manifest.pointer_mut(path).expect("the manifest has this field") = value;
        notices(&[words], async || verdict::converged(api, db).await).await?;
        db.wish.replace(granted.clone());
    }
    db.wish.borrow_mut().manifest["spec"]["forceRedeploymentReason"] = "again".into();
    notices(&["has the restart reason"], async || verdict::converged(api, db).await).await?;
    db.wish.borrow_mut().tuned_value += 1;
    notices(&["has the setting"], async || verdict::converged(api, db).await).await?;
    db.wish.replace(granted);
    Ok(())
}

/// Leaves the backup with a new ID.
async fn break_the_quiet(api: &Api, db: &Database) -> Result<()> {
    let (manager, all) = (api.manager(db.name), slice::from_ref(db));
    let said = |outcome: Result<()>| format!("{outcome:?}");
    let outcome = said(verdict::quiet(api, all, 1, api.delete("PodDisruptionBudget", "db")).await);
    ensure!(outcome.contains("new writes") && outcome.contains("poddisruptionbudgets"), "{outcome}");
    let outcome = said(verdict::quiet(api, all, 1, api.restart_pod(MEMBERS[1])).await);
    ensure!(outcome.contains("a member has restarted"), "{outcome}");

    let task = manager.task("backups").await?;
    let path = path_of(&task);
    let delete = async { manager.sctool(Method::DELETE, &path, None).await.map(drop) };
    let outcome = said(verdict::quiet(api, all, 1, delete).await);
    ensure!(outcome.contains("new writes to Manager"), "{outcome}");
    Ok(())
}

async fn litter(api: &Api, db: &Database) -> Result<()> {
    let object = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name, "labels": {labels::CLUSTER: "gone"}});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let claim = json!({"accessModes": modes, "resources": {"requests": size}});
    let volume = json!({
        "accessModes": modes, "capacity": size, "hostPath": {"path": "/mnt/none"},
        "claimRef": {"namespace": api.namespace, "name": "data-gone-1"},
    });
    api.apply(&object("PersistentVolumeClaim", "data-gone-0", claim)).await?;
    api.apply(&object("PersistentVolume", &api.namespace, volume)).await?;
    api.apply(&object("Service", "gone-0", json!({"ports": [{"port": 9042}]}))).await?;
    // One of two members is never replaced, so the label stays.
    api.patch("Service", MEMBERS[0], &json!({"metadata": {"labels": {labels::REPLACE: ""}}})).await?;
    api.member(MEMBERS[0]).take_snapshot("so_stray").await?;

    let (manager, ghost) = (api.manager(db.name), api.manager("gone"));
    let entry = manager.entry().await?;
    let schedule = json!({"cron": "@weekly", "start_date": "2099-01-01T00:00:00Z"});
    let task =
        json!({"type": "repair", "name": "stray", "enabled": true, "properties": {}, "schedule": schedule});
    manager.sctool(Method::POST, &format!("/cluster/{}/tasks", text(&entry["id"])), Some(&task)).await?;
    let registration = json!({"name": ghost.cluster, "host": entry["host"], "auth_token": entry["auth_token"], "without_repair": true});
    manager.sctool(Method::POST, "/clusters", Some(&registration)).await?;

    let strays = [
        "PersistentVolumeClaim data-gone-0",
        "of data-gone-1",
        "Service gone-0",
        "scylla/replace on Service db-dc-a-0",
        "snapshot so_stray on db-dc-a-0",
        "Manager's task stray",
        "Manager's entry gone",
    ];
    notices(&strays, async || leftovers::none(api, slice::from_ref(db)).await).await?;
    api.patch("Service", MEMBERS[0], &json!({"metadata": {"labels": {labels::REPLACE: null}}})).await?;
    api.delete("PersistentVolume", &api.namespace).await?;
    ghost.deregister().await
}
