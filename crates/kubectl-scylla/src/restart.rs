//! `restart`: what `kubectl rollout restart` does, for a cluster's racks.
//!
//! It leaves the ScyllaCluster alone. Helm or a GitOps tool would undo an edit there, and so
//! restart everything a second time.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use scylla_api::labels;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::object::{Object, count};
use crate::status;
use crate::terminal::{Consent, say};
use crate::wait::{Progress, follow};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
    /// Restart only this rack; may be repeated
    #[arg(long)]
    rack: Vec<String>,
    /// Follow the restart until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &args.name).await?;
    let mut sets = kube.list_of(&cluster, kind::STATEFUL_SET).await?;
    let racks: Vec<_> = sets.iter().filter_map(|set| set.label(labels::RACK)).collect();
    if let Some(unknown) = args.rack.iter().find(|rack| !racks.contains(&rack.as_str())) {
        bail!("--rack: {cluster} has no rack {unknown:?}. It has: {}", racks.join(", "));
    }
    let is_chosen = |object: &Object| {
        object
            .label(labels::RACK)
            .is_some_and(|rack| args.rack.is_empty() || args.rack.iter().any(|it| it == rack))
    };
    sets.retain(is_chosen);
    for set in &sets {
        await_operator(kube, &cluster, set.name()).await?;
    }
    let members = sets.iter().map(|set| count(&set.spec()["replicas"])).fold(0, u64::saturating_add);
    ensure!(members > 0, "there is no member to restart");
    args.consent.ask(&format!("Restart {members} of {cluster}'s members, one at a time?"))?;

    let old_pods = kube.list_of(&cluster, kind::POD).await?;
    let annotations = json!({labels::RESTARTED_AT: jiff::Timestamp::now().to_string()});
    for set in &sets {
        let mark = |set: &Object| {
            check_operator_drives(&cluster, set)?;
            Ok(json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
        };
        kube.edit(kind::STATEFUL_SET, set.name(), mark).await?;
        say(format!("Rack {} will be restarted.", set.label(labels::RACK).unwrap_or_default()))?;
    }
    if cluster.spec()["paused"] == true {
        say("The cluster is paused, so nothing happens until it is resumed.")?;
    }
    if !args.wait {
        return Ok(());
    }
    follow(async || {
        let cluster = kube.get(kind::CLUSTER, &args.name).await?;
        let pods = kube.list_of(&cluster, kind::POD).await?;
        let pods: Vec<_> = pods.into_iter().filter(is_chosen).collect();
        let is_back = |pod: &&Object| pod.is_ready() && old_pods.iter().all(|old| old.uid() != pod.uid());
        let back = pods.iter().filter(is_back).count();
        let is_done = back == pods.len() && status::is_ready(&cluster);
        let news = status::news(&cluster)
            .into_iter()
            .filter(|(heading, _)| !["Migration", "Ignored"].contains(heading));
        let news: String = news.map(|(_, words)| format!(" {words}")).collect();
        Ok(if is_done {
            Progress::Done(())
        } else {
            Progress::Going(format!("{back} of {members} restarted.{news}"))
        })
    })
    .await?;
    Ok(say("The restart is done.")?)
}

/// Straight after a takeover, the operator needs a moment to take charge.
async fn await_operator(kube: &Connection, cluster: &Object, name: &str) -> Result<()> {
    let started = Instant::now();
    follow(async || {
        let set = kube.get(kind::STATEFUL_SET, name).await?;
        match check_operator_drives(cluster, &set) {
            Err(_) if set.is_controlled_by(cluster) && started.elapsed() < PATIENCE => {
                Ok(Progress::Going(format!("Waiting for the operator to take charge of {set}.")))
            }
            outcome => outcome.map(Progress::Done),
        }
    })
    .await
}

/// Under any other strategy Kubernetes would restart the Pods itself, in all racks at once.
fn check_operator_drives(cluster: &Object, set: &Object) -> Result<()> {
    let name = cluster.name();
    ensure!(
        set.is_controlled_by(cluster),
        "{set} is not controlled by {cluster}. If the Go operator built it, run: kubectl scylla takeover {name}"
    );
    ensure!(
        set.spec()["updateStrategy"]["type"] == "OnDelete",
        "the operator has not taken charge of {set} yet. See why with: kubectl scylla status {name}"
    );
    Ok(())
}
