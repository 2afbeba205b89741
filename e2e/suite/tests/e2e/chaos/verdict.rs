//! What must hold once the faults have stopped. But for `quiet`, each check looks once.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use scylla_api::labels::FORCE_REDEPLOYMENT_REASON;
use serde_json::json;

use super::database::{Database, TASK_LISTS, TUNED_SETTING};
use crate::harness::{Api, condition, elements, eventually};
use crate::ring::{is_up, text};

/// The status says so, and the members, their volumes and Manager bear it out.
pub async fn converged(api: &Api, db: &Database) -> Result<()> {
    let (cluster, wish) = (api.get("ScyllaCluster", db.name).await?, db.wish());
    let (spec, status) = (&wish.manifest["spec"], &cluster["status"]);
    let states =
        ["Available", "Progressing", "Degraded"].map(|kind| text(&condition(&cluster, kind)["status"]));
    let is_current = status["observedGeneration"] == cluster["metadata"]["generation"];
    ensure!(is_current && states == ["True", "False", "False"], "{} is not rolled out: {status:#}", db.name);

    for rack in wish.racks() {
        for member in wish.members_of(rack) {
            let (pod, node) = (api.get("Pod", &member).await?, api.member(&member));
            let claim = api.get("PersistentVolumeClaim", &format!("data-{member}")).await?;
            ensure!(is_up(&pod), "{member} is down");
            let restarted_for = &pod["metadata"]["annotations"][FORCE_REDEPLOYMENT_REASON];
            for (what, found, wanted) in [
                ("version", &json!(node.version().await?), &spec["version"]),
                ("setting", &node.setting(TUNED_SETTING).await?, &json!(wish.tuned_value)),
                ("restart reason", restarted_for, &spec["forceRedeploymentReason"]),
                ("capacity", &claim["status"]["capacity"]["storage"], &rack["storage"]["capacity"]),
            ] {
                ensure!(found == wanted, "{member} has the {what} {found}, not {wanted}");
            }
        }
    }
    for (list, field) in TASK_LISTS {
        for task in wish.tasks(list) {
            let (name, wanted) = (text(&task["name"]), &task[field]);
            let found = api.manager(db.name).task(name).await?["properties"][field].take();
            ensure!(found == *wanted, "task {name} of {} has the {field} {found}, not {wanted}", db.name);
        }
    }
    Ok(())
}

/// There has only ever been one, and it holds the spec's members and nobody else.
pub async fn one_ring(api: &Api, db: &Database) -> Result<()> {
    let mut states = Vec::new();
    for member in db.wish().members() {
        states.push((db.ask(api, &member).await?, member));
    }
    let rings = db.ring_ids.borrow();
    ensure!(rings.len() == 1, "{} has had {} rings: {rings:?}", db.name, rings.len());
    let hosts: BTreeSet<_> = states.iter().map(|(state, _)| &state.host_id).collect();
    for (state, member) in &states {
        let up = state.members.iter().filter(|host| host.live && host.status == "normal");
        let up: BTreeSet<_> = up.map(|host| &host.host_id).collect();
        let is_whole = up == hosts && up.len() == states.len() && up.len() == state.members.len();
        ensure!(is_whole, "the ring of {member} is not the spec's members, all up: {:?}", state.members);
    }
    Ok(())
}

pub async fn no_row_lost(api: &Api, db: &Database) -> Result<()> {
    let rows = db.rows.borrow().clone();
    ensure!(!rows.is_empty(), "{} never acknowledged a row", db.name);
    for member in db.wish().members() {
        let read = api.member(&member).read_rows().await?;
        let lost: Vec<_> = rows.keys().filter(|key| read.get(*key) != rows.get(*key)).collect();
        ensure!(lost.is_empty(), "{member} has lost {} of {} rows: {lost:?}", lost.len(), rows.len());
    }
    Ok(())
}

/// Each name has had one ID in Manager, and the status shows that one.
pub async fn same_task_ids(api: &Api, db: &Database) -> Result<()> {
    db.note_manager_ids(api).await?;
    let (status, wish) = (api.get("ScyllaCluster", db.name).await?["status"].take(), db.wish());
    let seen = db.manager_ids.borrow();
    for (name, ids) in &*seen {
        ensure!(ids.len() == 1, "{name} of {} has had {} IDs: {ids:?}", db.name, ids.len());
    }
    for (list, _) in TASK_LISTS {
        for name in wish.tasks(list).iter().map(|task| text(&task["name"])) {
            let shown = elements(&status[list]).iter().find(|task| task["name"] == name);
            let id = text(&shown.with_context(|| format!("the status lacks the task {name}"))?["id"]);
            ensure!(seen.get(name).is_some_and(|ids| ids.contains(id)), "the status has {id:?} for {name}");
        }
    }
    Ok(())
}

/// Nothing is written and nothing restarts from before `meanwhile`, until each controller has looked at
/// every cluster again.
pub async fn quiet(
    api: &Api,
    databases: &[Database],
    resyncs: usize,
    meanwhile: impl Future<Output = Result<()>>,
) -> Result<()> {
    let let_time_pass = async |resyncs| {
        futures::future::try_join_all(
            databases.iter().map(async |db| api.manager(db.name).resyncs(resyncs).await),
        )
        .await
    };
    let manager_writes = async || {
        let mut writes = Vec::new();
        for db in databases {
            writes.push(api.manager(db.name).writes().await?);
        }
        anyhow::Ok(writes)
    };
    // The last step's event and status come just after it.
    let before = eventually("the writes come to an end", async || {
        let before = api.writes().await?.len();
        let_time_pass(3).await?;
        let writes = api.writes().await?;
        ensure!(writes.len() == before, "new writes: {:#?}", writes.get(before..));
        Ok(before)
    })
    .await?;
    let (lives, written) = (api.pod_lives().await?, manager_writes().await?);

    meanwhile.await?;
    let_time_pass(resyncs).await?;
    for (before, now) in written.iter().zip(manager_writes().await?) {
        ensure!(now == *before, "new writes to Manager: {:?}", now.get(before.len()..));
    }
    ensure!(api.pod_lives().await? == lives, "a member has restarted");
    for db in databases {
        api.stays_quiet(db.name, before).await?;
    }
    Ok(())
}
