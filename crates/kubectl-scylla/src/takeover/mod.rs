//! `takeover`: hands a cluster over from the Go operator.
//!
//! Each step is decided from what exists, so the command can be run again after a failure anywhere.

mod checks;
mod go;
mod steps;
#[cfg(test)]
mod tests;
mod world;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use self::steps::{Stage, Write};
use self::world::World;
use crate::connection::{Connection, is_conflict, is_not_found};
use crate::flags::object_name;
use crate::object::Object;
use crate::terminal::{Consent, say};

/// A round ends early when someone else has written to one of its objects.
const MAX_ROUNDS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
    /// Check, and print the steps, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

/// Kubernetes, or a model of it.
trait Store {
    async fn observe(&self, cluster: &str) -> Result<World>;
    /// Gives the object's new version, if it was patched.
    async fn write(&self, object: &Object, write: &Write) -> Result<Option<String>>;
}

impl Store for Connection {
    async fn observe(&self, cluster: &str) -> Result<World> {
        World::read(self, cluster).await
    }

    async fn write(&self, object: &Object, write: &Write) -> Result<Option<String>> {
        let (part, patch) = match write {
            Write::Create => return self.create(object).await.map(|()| None),
            Write::Delete { orphan } => return self.delete(object, *orphan).await.map(|()| None),
            Write::Patch(patch) => ("", patch),
            Write::PatchStatus(patch) => ("/status", patch),
        };
        Ok(Some(self.patch(object, part, patch.clone()).await?.version().to_owned()))
    }
}

pub async fn run(kube: &Connection, Args { name, dry_run, consent }: Args) -> Result<()> {
    let world = kube.observe(&name).await?;
    let (stages, title) = (plan(&world)?, format!("{}/{name}", kube.namespace));
    if stages.is_empty() {
        return Ok(say(format!("Nothing to do: the Go operator holds no part of {title}."))?);
    }
    say(format!("The Go operator is stopped. To hand {title} over, with no restart:\n"))?;
    for (number, stage) in (1..).zip(&stages) {
        say(format!("{number}. {}", stage.purpose))?;
        stage.steps.iter().try_for_each(|step| say(format!("     {step}")))?;
    }
    for note in checks::notes(&world) {
        say(format!("\nNote: {note}"))?;
    }
    if dry_run {
        return Ok(say("\nThis was a dry run, and nothing was changed.")?);
    }
    say("")?;
    consent.ask(&format!("Hand {title} over?"))?;
    let outcome = hand_over(kube, &name, world.cluster.uid()).await;
    outcome.context("the handover is not finished. It is safe to run the same command again")?;
    Ok(say(format!(
        "{title} is handed over. Its Pods keep the Go operator's template until you move them, one at a time:\n  \
         kubectl scylla restart {name} --namespace {}",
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

/// Plans and writes until a fresh look shows nothing left to do.
async fn hand_over(store: &impl Store, name: &str, uid: &str) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let world = store.observe(name).await?;
        anyhow::ensure!(world.cluster.uid() == uid, "{} was deleted and made again", world.cluster);
        let stages = plan(&world)?;
        if stages.is_empty() {
            return Ok(());
        }
        match take_steps(store, stages).await {
            Err(error) if !is_conflict(&error) && !is_not_found(&error) => return Err(error),
            _ => {}
        }
    }
    bail!("something keeps changing the cluster's objects. Is the Go operator still running somewhere?")
}

async fn take_steps(store: &impl Store, stages: Vec<Stage>) -> Result<()> {
    // A second write to an object is conditional on the version that our first one left.
    let mut versions = BTreeMap::new();
    for mut step in stages.into_iter().flat_map(|stage| stage.steps) {
        let path = step.object.path();
        if let Some(version) = versions.remove(&path) {
            step.object.json["metadata"]["resourceVersion"] = serde_json::Value::String(version);
        }
        versions.extend(store.write(&step.object, &step.write).await?.map(|version| (path, version)));
    }
    Ok(())
}
