//! `handback`: stops this operator, and leaves every cluster as the Go operator can adopt it.
//!
//! The Go operator takes all ScyllaClusters, so they all go back together.

mod authorities;
mod steps;

use anyhow::{Context, Result, ensure};
use scylla_api::json::merge;
use serde_json::json;

use self::authorities::KeyType;
use super::step::{Review, Stage, Step, Write, take_steps};
use super::world::{self, World};
use super::{go, standalone};
use crate::connection::Connection;
use crate::kind;
use crate::manager::{Manager, ManagerFlags, Task};
use crate::object::Object;
use crate::terminal::say;
use crate::wait::{Progress, follow};
use reconcile_core::Resource;

/// The Go operator adopts a task without this label, and refuses one that names a former owner.
const OWNER_UID: &str = "scylla-operator.scylladb.com/owner-uid";

#[derive(clap::Args)]
pub struct Args {
    /// The --crypto-key-type that the Go operator will run with. It replaces the CAs of the other type
    /// [default: that of all the CAs]
    #[arg(long, ignore_case = true)]
    go_key_type: Option<KeyType>,
    #[command(flatten)]
    review: Review,
    #[command(flatten)]
    manager: ManagerFlags,
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let worlds = World::of_all_clusters(kube, &world::read_global(kube).await?).await?;
    let key_type = args.go_key_type.map_or_else(|| authorities::common_key_type(&worlds), Ok)?;
    let (worlds, stop, release) = plan(kube, key_type).await?;
    let mut notes: Vec<_> = worlds.iter().flat_map(steps::notes).collect();
    notes.extend(authorities::notes(&worlds, key_type));
    let mut has_tasks = false;
    for world in &worlds {
        if let Some((_, tasks)) = owned_tasks(kube, &args.manager, world).await? {
            let names: Vec<_> = tasks.iter().map(|task| task.key.to_string()).collect();
            notes.push(format!(
                "In Manager, {} of {} lose the label {OWNER_UID}.",
                names.join(", "),
                world.cluster
            ));
            has_tasks = true;
        }
    }
    let stages: Vec<_> = stop.into_iter().chain(release).collect();
    if stages.is_empty() && !has_tasks {
        return Ok(say("Nothing to do: this operator is stopped, and holds no cluster.")?);
    }
    say("To hand every ScyllaCluster back to the Go operator:\n")?;
    if !args.review.approves(&stages, &notes, "Stop this operator, and hand them back?")? {
        return Ok(());
    }
    let outcome = hand_back(kube, &args, key_type).await;
    outcome.context("the handback is not finished. It is safe to run the same command again")?;
    let flag = if key_type == KeyType::Ecdsa { "ECDSA" } else { "RSA" };
    Ok(say(format!(
        "Every cluster is handed back, and no operator runs. Install or start the Go operator now, with its \
         CRDs: until then, a member's Pod that goes does not come back. To keep the CAs, it must run with \
         --crypto-key-type={flag}."
    ))?)
}

async fn hand_back(kube: &Connection, args: &Args, key_type: KeyType) -> Result<()> {
    take_steps(kube, async || Ok(plan(kube, key_type).await?.1)).await?;
    follow(async || {
        let global = world::read_global(kube).await?;
        Ok(match global.iter().find(|it| is_running_controller(it, kind::POD)) {
            Some(pod) => Progress::Going(format!("Waiting until {pod} has gone.")),
            None => Progress::Done(()),
        })
    })
    .await?;
    for world in plan(kube, key_type).await?.0 {
        let Some((manager, tasks)) = owned_tasks(kube, &args.manager, &world).await? else { continue };
        for task in &tasks {
            manager.update(task, |whole| merge(whole, &json!({"labels": {OWNER_UID: null}}))).await?;
        }
    }
    take_steps(kube, async || Ok(plan(kube, key_type).await?.2)).await
}

fn is_running_controller(workload: &Object, kind: Resource) -> bool {
    workload.kind == kind && go::is_our_controller(workload) && !go::is_idle(workload)
}

/// The clusters, the steps that stop this operator, and those that follow once it has stopped.
async fn plan(kube: &Connection, key_type: KeyType) -> Result<(Vec<World>, Vec<Stage>, Vec<Stage>)> {
    let global = world::read_global(kube).await?;
    let worlds = World::of_all_clusters(kube, &global).await?;
    let controllers = global.iter().filter(|it| is_running_controller(it, kind::DEPLOYMENT));
    let scale_down = |it| Step::new("scale to 0", it, Write::Patch(json!({"spec": {"replicas": 0}})));
    let stop = Stage::needed([("Stop this operator", controllers.map(scale_down).collect())]);
    let mut release = steps::remaining(&worlds, key_type)?;
    release.extend(standalone::release(kube).await?);
    if !stop.is_empty() || !release.is_empty() {
        let mut blockers = go::signs_of_life(&global, kube.now().await?);
        blockers.extend(worlds.iter().flat_map(steps::blockers));
        ensure!(blockers.is_empty(), "the clusters can't be handed back yet:\n- {}", blockers.join("\n- "));
    }
    Ok((worlds, stop, release))
}

/// The cluster's tasks that still name an owner of the Go operator's which the takeover deleted.
async fn owned_tasks(
    kube: &Connection,
    flags: &ManagerFlags,
    world: &World,
) -> Result<Option<(Manager, Vec<Task>)>> {
    let cluster = &world.cluster;
    if cluster.status()["managerId"].is_null() || world.find(kind::GO_DATACENTER, cluster.name()).is_some() {
        return Ok(None);
    }
    let manager = Manager::of(kube, flags, cluster).await?;
    let is_current = |uid: &str| world.all(kind::GO_TASK).any(|owner| owner.uid() == uid);
    let mut tasks = manager.tasks().await?;
    tasks.retain(|task| task.json["labels"][OWNER_UID].as_str().is_some_and(|uid| !is_current(uid)));
    Ok((!tasks.is_empty()).then_some((manager, tasks)))
}
