//! Random edits and faults, all at once, on real Pods. docs/contributing/chaos.md describes the method.

mod damage;
mod database;
mod edits;
mod journal;
mod leftovers;
mod machines;
mod outages;
mod processes;
mod run;
mod traffic;
mod verdict;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use scylla_api::names;

use crate::harness::{self, Exclusive, eventually};
use run::Run;

/// With a read of Manager every two seconds, a minute.
const QUIET_RESYNCS: usize = 30;

#[tokio::test]
#[ignore = "`make chaos` runs it"]
async fn edits_and_faults_at_random() {
    harness::exclusive(async |test| {
        let seed = number("SEED")?.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let minutes = number("MINUTES")?.context("MINUTES is not set: run this with `make chaos`")?;
        let run = Run::prepare(test, minutes).await?;
        run.journal.note(&format!("SEED={seed} MINUTES={minutes}"));
        let outcome = async {
            wreak(&run, Rng::with_seed(seed)).await?;
            judge(&run).await
        }
        .await;
        let counted = run.print_counts().await;
        outcome.and(counted).with_context(|| format!("SEED={seed} MINUTES={minutes}"))?;
        leave_nothing(&run).await
    })
    .await;
}

fn number(setting: &str) -> Result<Option<u64>> {
    let text = std::env::var(setting).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().with_context(|| format!("{setting}={text}: give a whole number")))
        .transpose()
}

/// No actor waits for another, or for a cluster to recover. Each undoes its own fault before it ends.
async fn wreak(run: &Run<'_>, mut rng: Rng) -> Result<()> {
    let editors: Vec<_> = run.databases.iter().map(|db| edits::keep_editing(run, db, rng.fork())).collect();
    let actors = async {
        tokio::try_join!(
            try_join_all(editors),
            processes::keep_killing(run, rng.fork()),
            machines::keep_failing(run, rng.fork()),
            outages::keep_stopping_the_api_server(run, rng.fork()),
            outages::keep_stopping_manager(run, rng.fork()),
        )?;
        run.journal.note("The edits and faults have ended.");
        eventually("every cluster has converged", async || {
            try_join_all(run.databases.iter().map(|db| verdict::converged(run.test, db))).await
        })
        .await?;
        run.journal.note("Every cluster has converged.");
        Ok(())
    };
    tokio::select! {
        outcome = actors => outcome,
        never = traffic::flow(run) => match never {},
    }
}

async fn judge(run: &Run<'_>) -> Result<()> {
    let (test, databases) = (run.test, &run.databases);
    eventually("every check holds", async || {
        for db in databases {
            verdict::one_ring(test, db).await?;
            verdict::no_row_lost(test, db).await?;
            verdict::same_task_ids(test, db).await?;
        }
        leftovers::none(test, databases).await
    })
    .await?;
    run.journal.note("One ring each, every row, the same task IDs, and nothing left over.");
    verdict::quiet(test, databases, QUIET_RESYNCS, restart_controllers(test)).await?;
    run.journal.note("Quiet, across a restart of both controllers.");
    Ok(())
}

async fn restart_controllers(test: &Exclusive) -> Result<()> {
    test.operator().kubectl(&["delete", "pods", "--all"]).await.map(drop)
}

/// Claims and CAs outlive their cluster by design. Nothing else may.
async fn leave_nothing(run: &Run<'_>) -> Result<()> {
    run.test.kubectl(&["delete", "scyllaclusters,persistentvolumeclaims", "--all", "--wait=false"]).await?;
    for db in &run.databases {
        eventually("the cluster is gone", async || {
            ensure!(run.test.list("StatefulSet", &format!("scylla/cluster={}", db.name)).await?.is_empty());
            Ok(())
        })
        .await?;
        let authorities = [names::client_ca(db.name), names::serving_ca(db.name)];
        run.test.kubectl(&["delete", "secret,configmap", &authorities[0], &authorities[1]]).await?;
    }
    eventually("the deleted clusters have left nothing", async || leftovers::none(run.test, &[]).await)
        .await?;
    ensure!(run.journal.faults() > 0, "no fault landed, so the run shows nothing: raise MINUTES");
    run.journal.note("Deleted the clusters and their claims, and nothing is left. Passed.");
    Ok(())
}
