//! Killing controllers, sidecars, databases and Pods.

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::Value;

use super::run::Run;
use crate::harness::{Api, Controller, elements, name_of};
use crate::ring::text;

/// The images have no `pkill` in common.
const KILL_SCYLLA: &str = r#"for p in /proc/[0-9]*; do [ "$(<$p/comm)" = scylla ] && kill -KILL "${p#/proc/}" && exit; done; exit 1"#;

#[derive(Clone, Copy)]
enum Victim {
    Leader(Controller),
    Sidecar,
    Database,
    Pod,
}

const VICTIMS: [(&str, Victim); 7] = [
    ("kill cluster-controller", Victim::Leader(Controller::Cluster)),
    ("kill cluster-controller", Victim::Leader(Controller::Cluster)),
    ("kill manager-controller", Victim::Leader(Controller::Manager)),
    ("kill a sidecar", Victim::Sidecar),
    ("kill a sidecar", Victim::Sidecar),
    ("kill ScyllaDB", Victim::Database),
    ("delete a Pod", Victim::Pod),
];

pub async fn keep_killing(run: &Run<'_>, mut rng: Rng) -> Result<()> {
    while run.rest(&mut rng, 3..25).await {
        let ((kind, victim), mut choices) = (VICTIMS[rng.usize(..VICTIMS.len())], rng.fork());
        if choices.bool() {
            run.await_an_order().await;
        }
        run.strike(kind, kill(run, victim, &mut choices)).await;
    }
    Ok(())
}

async fn kill(run: &Run<'_>, victim: Victim, rng: &mut Rng) -> Result<String> {
    let test = run.test;
    let (api, name) = match victim {
        Victim::Leader(which) => (test.operator(), leader(&test.operator(), which).await?),
        _ => (Api::clone(test), some_member(run, rng)?),
    };
    let pod = api.get("Pod", &name).await?;
    match victim {
        Victim::Leader(which) => kill_container(run, &api, &pod, which.name()).await?,
        Victim::Sidecar => kill_container(run, &api, &pod, "scylla").await?,
        Victim::Database => drop(api.exec(&name, &["bash", "-c", KILL_SCYLLA]).await?),
        Victim::Pod => api.delete("Pod", &name).await?,
    }
    Ok(name)
}

async fn leader(operator: &Api, which: Controller) -> Result<String> {
    let leases = operator.list("Lease", "").await?;
    let mut holders = leases.iter().map(|lease| text(&lease["spec"]["holderIdentity"]));
    holders.find(|pod| pod.contains(which.name())).map(str::to_owned).context("nobody leads")
}

/// More often than not, one that has an order.
fn some_member(run: &Run<'_>, rng: &mut Rng) -> Result<String> {
    let mut members: Vec<_> = run.databases.iter().flat_map(|db| db.busy_members()).collect();
    if members.is_empty() || rng.u8(..3) == 0 {
        let pods = run.databases.iter().flat_map(|db| db.pods());
        members = pods.map(|pod| text(&pod["metadata"]["name"]).to_owned()).collect();
    }
    rng.choice(members).context("no member has a Pod")
}

async fn kill_container(run: &Run<'_>, api: &Api, pod: &Value, container: &str) -> Result<()> {
    let mut statuses = elements(&pod["status"]["containerStatuses"]).iter();
    let status = statuses.find(|status| status["name"] == container).context("it has not started")?;
    run.test.kill_container(pod, status).await?;
    // The kubelet's back-off would grow to five minutes, in which nothing happens.
    if status["restartCount"].as_u64() >= Some(2) {
        _ = api.delete("Pod", name_of(pod)?).await;
    }
    Ok(())
}
