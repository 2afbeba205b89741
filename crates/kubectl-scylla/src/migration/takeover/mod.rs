//! `takeover`: hands a cluster over from the Go operator.

mod checks;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};

pub(super) use self::steps::remove_webhooks;
use super::step::{Review, Stage, Store, take_steps};
use super::world::World;
use crate::connection::Connection;
use crate::flags::object_name;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
    #[command(flatten)]
    review: Review,
}

pub async fn run(kube: &Connection, Args { name, review }: Args) -> Result<()> {
    let world = kube.observe(&name).await?;
    let (stages, title) = (plan(&world)?, format!("{}/{name}", kube.namespace));
    if stages.is_empty() {
        return Ok(say(format!("Nothing to do: the Go operator holds no part of {title}."))?);
    }
    say(format!("The Go operator is stopped. To hand {title} over, with no restart:\n"))?;
    if !review.approves(&stages, &checks::notes(&world), &format!("Hand {title} over?"))? {
        return Ok(());
    }
    let outcome = hand_over(kube, &name, world.cluster.uid()).await;
    outcome.context("the handover is not finished. It is safe to run the same command again")?;
    Ok(say(format!(
        "{title} is handed over. Do not start the Go operator again. The Pods keep its template until you move \
         them, one at a time:\n  kubectl scylla restart {name} --namespace {}",
        kube.namespace
    ))?)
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
