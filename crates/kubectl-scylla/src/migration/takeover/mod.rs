//! `takeover`: hands a cluster over from the Go operator.

mod checks;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};

pub(super) use self::steps::remove_webhooks;
use super::go;
use super::standalone::{Remains, go_daemons};
use super::step::{Review, Stage, Store, take_steps};
use super::world::{self, World};
use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::terminal::say;
use crate::wait::{Progress, follow};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster. Without one, only the NodeConfigs and ScyllaDBMonitorings are handed over
    #[arg(value_parser = object_name)]
    name: Option<String>,
    #[command(flatten)]
    review: Review,
}

pub async fn run(kube: &Connection, Args { name, review }: Args) -> Result<()> {
    if let Some(name) = &name {
        take_cluster(kube, name, &review).await?;
    }
    take_other_kinds(kube, &review, name.is_none()).await
}

async fn take_cluster(kube: &Connection, name: &str, review: &Review) -> Result<()> {
    let world = kube.observe(name).await?;
    let (stages, title) = (plan(&world)?, format!("{}/{name}", kube.namespace));
    if stages.is_empty() {
        return Ok(say(format!("Nothing to do: the Go operator holds no part of {title}."))?);
    }
    say(format!("The Go operator is stopped. To hand {title} over, with no restart:\n"))?;
    if !review.approves(&stages, &checks::notes(&world), &format!("Hand {title} over?"))? {
        return Ok(());
    }
    let outcome = hand_over(kube, name, world.cluster.uid()).await;
    outcome.context("the handover is not finished. It is safe to run the same command again")?;
    Ok(say(format!(
        "{title} is handed over. Do not start the Go operator again. The Pods keep its template until you move \
         them, one at a time:\n  kubectl scylla restart {name} --namespace {}",
        kube.namespace
    ))?)
}

/// They belong to no cluster, so the first handover brings them all along.
async fn take_other_kinds(kube: &Connection, review: &Review, is_asked_for: bool) -> Result<()> {
    let global = world::read_global(kube).await?;
    for left in Remains::read(kube, &global).await?.without_successor {
        say(format!(
            "Note: {left} is not handed over, since this operator's chart has left its controller out."
        ))?;
    }
    let plan = async || {
        let global = world::read_global(kube).await?;
        let mut stages = Remains::read(kube, &global).await?.stages();
        if !stages.is_empty() {
            let blockers = go::signs_of_life(&global, kube.now().await?);
            ensure!(blockers.is_empty(), "nothing can be handed over yet:\n- {}", blockers.join("\n- "));
            stages.splice(..0, Stage::needed([(steps::WEBHOOKS, remove_webhooks(&global))]));
        }
        Ok(stages)
    };
    let stages = plan().await?;
    if stages.is_empty() {
        if is_asked_for {
            say("Nothing to do: the Go operator holds no NodeConfig or ScyllaDBMonitoring.")?;
        }
        return Ok(());
    }
    say("To hand every NodeConfig and ScyllaDBMonitoring over:\n")?;
    let note = "Nothing is unmounted. Grafana and a managed Prometheus restart once, and a Prometheus without storage \
                loses its metrics.";
    if review.approves(&stages, &[note.to_owned()], "Hand them over?")? {
        let outcome = async {
            take_steps(kube, &plan).await?;
            // Until they have gone, they may write their conditions again.
            follow(async || await_daemons(kube).await).await?;
            take_steps(kube, &plan).await
        };
        let outcome = outcome.await;
        outcome.context("the handover is not finished. It is safe to run the same command again")?;
        say("The NodeConfigs and ScyllaDBMonitorings are handed over.")?;
    }
    Ok(())
}

async fn await_daemons(kube: &Connection) -> Result<Progress<()>> {
    let are_kept = !go_daemons(kube, kind::DAEMON_SET).await?.is_empty();
    Ok(match go_daemons(kube, kind::POD).await?.first() {
        Some(pod) if !are_kept => Progress::Going(format!("Waiting until {pod} has gone.")),
        _ => Progress::Done(()),
    })
}

/// The steps that are left, or an error with everything that stands in their way.
fn plan(world: &World) -> Result<Vec<Stage>> {
    let stages = steps::remaining(world);
    let blockers = if stages.is_empty() { Vec::new() } else { checks::blockers(world) };
    if !blockers.is_empty() {
        bail!("{} can't be handed over yet:\n- {}", world.cluster, blockers.join("\n- "));
    }
    Ok(stages)
}

async fn hand_over(store: &impl Store, name: &str, uid: &str) -> Result<()> {
    take_steps(store, async || {
        let world = store.observe(name).await?;
        ensure!(world.cluster.uid() == uid, "{} was deleted and made again", world.cluster);
        plan(&world)
    })
    .await
}
