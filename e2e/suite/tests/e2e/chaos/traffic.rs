//! What goes on all through a run: a client writes rows, and an onlooker notes what it sees.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::{join, join_all};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::database::{Database, REPLICATION_FACTOR};
use super::run::Run;
use crate::harness::{CQL_PORT, Cql, Login, Relay, Rows, condition, elements, name_of};
use crate::ring::{is_up, text};

const PAUSE: Duration = Duration::from_secs(1);
/// A node without power swallows packets.
const REQUEST_TIME: Duration = Duration::from_secs(if cfg!(feature = "real") { 20 } else { 6 });

pub async fn flow(run: &Run<'_>) -> Infallible {
    let writers = join_all(run.databases.iter().map(|db| keep_writing(run, db)));
    let onlookers =
        join_all(run.databases.iter().map(|db| join(follow_status(run, db), follow_ids(run, db))));
    join(writers, onlookers).await;
    std::future::pending().await
}

fn in_turn(pods: &[Value], turn: usize) -> Option<&Value> {
    pods.get(turn % pods.len().max(1))
}

async fn keep_writing(run: &Run<'_>, db: &Database) {
    let mut login = Login::default();
    for turn in 0.. {
        sleep(PAUSE).await;
        let up: Vec<_> = db.pods().into_iter().filter(is_up).collect();
        let has_formed = db.hosts.borrow().len() >= REPLICATION_FACTOR;
        let Some(pod) = in_turn(&up, turn).filter(|_| has_formed) else { continue };
        let row = Rows::from([(format!("{}-{turn}", db.name), turn.to_string())]);
        let without_api = run.api_is_down.get();
        if login[0].is_empty() && !without_api {
            login = run.test.superuser_of(db.name).await.unwrap_or_default();
        }
        if let Ok(Ok(())) = timeout(REQUEST_TIME, write(run, db, pod, &row, &login)).await {
            db.rows.borrow_mut().extend(row);
            run.journal.add("Seen", "rows acknowledged while the API server was down", without_api.into());
        } else {
            run.journal.add("Seen", "writes not acknowledged", 1);
        }
    }
}

async fn write(run: &Run<'_>, db: &Database, pod: &Value, row: &Rows, login: &Login) -> Result<()> {
    let relay = if run.api_is_down.get() {
        let address = pod["status"]["podIP"].as_str().context("the Pod has no address")?;
        Relay::through_node(&run.haven, address, CQL_PORT).await?
    } else {
        run.test.relay(name_of(pod)?, CQL_PORT).await?
    };
    let cql = Cql::open(relay, login).await?;
    ensure!(cql.cluster_name().await? == db.name, "another cluster's Pod has this address now");
    if db.rows.borrow().is_empty() {
        cql.create_keyspaces(REPLICATION_FACTOR).await?;
    }
    cql.write(row).await
}

async fn follow_status(run: &Run<'_>, db: &Database) {
    let (mut shown, selector) = (String::new(), db.selector());
    loop {
        sleep(PAUSE).await;
        let read = tokio::try_join!(run.test.get("ScyllaCluster", db.name), run.test.list("Pod", &selector));
        let Ok(latest) = read else { continue };
        let summary = summarise(db, &latest.0);
        if summary != shown {
            run.journal.note(&format!("       {}: {summary}", db.name));
            shown = summary;
        }
        db.latest.replace(latest);
    }
}

/// Such as `a-0 a-1(Unready) b-0(Leaving Decommission) RolloutRun WaitingForRing`.
fn summarise(db: &Database, cluster: &Value) -> String {
    let status = &cluster["status"];
    let members = elements(&status["memberStatuses"]).iter().map(|member| {
        let name = text(&member["name"]).trim_start_matches(&format!("{}-dc-", db.name));
        match format!("{} {}", text(&member["state"]), text(&member["order"])).trim() {
            "Ready" => name.to_owned(),
            state => format!("{name}({state})"),
        }
    });
    let reasons = ["Progressing", "Degraded"].map(|kind| &condition(cluster, kind)["reason"]);
    let words = [&status["upgrade"]["state"]].into_iter().chain(reasons).filter_map(Value::as_str);
    members.chain(words.filter(|word| *word != "AsExpected").map(str::to_owned)).collect::<Vec<_>>().join(" ")
}

/// A second ring, or a task that was made again, may be gone by the end.
async fn follow_ids(run: &Run<'_>, db: &Database) {
    for turn in 0.. {
        sleep(PAUSE * 2).await;
        if let Some(pod) = in_turn(&db.pods(), turn) {
            _ = timeout(REQUEST_TIME, db.ask(run.test, text(&pod["metadata"]["name"]))).await;
        }
        _ = timeout(REQUEST_TIME, db.note_manager_ids(run.test)).await;
    }
}
