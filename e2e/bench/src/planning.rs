//! How long one plan and its status take, in worlds that the simulator has grown.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::cluster::{self, Outcome, World};
use serde_json::json;
use simulator::{Mishaps, Model};

use crate::show;

const RACKS: [&str; 3] = ["a", "b", "c"];
const RUNS: usize = 21;

/// Brings a settled cluster to where the planner has the most to look at.
type Scene = (&'static str, fn(&mut Model));

const SCENES: [Scene; 5] = [
    ("at rest", |_| {}),
    ("a member is down", |model| _ = model.power_off("db-dc-b-0")),
    ("a rack is down", |model| {
        let pods = model.store.names(Kind::Pod);
        pods.iter().filter(|pod| pod.starts_with("db-dc-b-")).for_each(|pod| _ = model.power_off(pod));
    }),
    ("choosing a restart", |model| {
        model.rollout_restart("db-dc-a");
        model.step_world();
    }),
    ("choosing a leaver", |model| {
        model.amend("shrinks a rack", |spec| spec["datacenter"]["racks"][0]["members"] = json!(1));
    }),
];

pub fn measure() -> Result<()> {
    let mut model = Model::with(simulator::spec(&RACKS.map(|rack| (rack, 1))));
    model.set("version", "2026.2.0");
    model.set("enableParallelNodeOperations", true);
    for members in [30, 100, 300] {
        grow(&mut model, members)?;
        for (scene, stage) in SCENES {
            let mut model = model.clone();
            stage(&mut model);
            model.step_world();
            let world = model.answered_world().context("the cluster is gone")?;
            show(&format!("plan_ms, {members} members, {scene}"), median_ms(|| time_plan(&world))?);
        }
        // An edit to the spec has every object built again, to compare.
        let world = model.answered_world().context("the cluster is gone")?;
        let after_edit = || {
            let mut world = world.clone();
            model.annotate("kubectl.kubernetes.io/edited", &model.store.version.to_string());
            world.learn_cluster(model.cache().cluster.context("the cluster is gone")?);
            time_plan(&world)
        };
        show(&format!("plan_ms, {members} members, after an edit"), median_ms(after_edit)?);
    }
    Ok(())
}

fn grow(model: &mut Model, members: usize) -> Result<()> {
    model.amend("grows", |spec| {
        for rack in 0..RACKS.len() {
            spec["datacenter"]["racks"][rack]["members"] = json!((members + rack) / RACKS.len());
        }
    });
    for _ in 0..members * 20 {
        model.reconcile(None, Mishaps::default());
        if model.last_plan().is_some() && model.is_rolled_out() && model.ring.size() == members {
            return Ok(());
        }
        (0..5).for_each(|_| model.step_world());
    }
    bail!("the model has {} of {members} members: {}", model.ring.size(), model.condition("Progressing"))
}

fn time_plan(world: &World) -> Result<Duration> {
    let started = Instant::now();
    let Outcome::Decided(plan) = cluster::plan(world).0 else { bail!("the planner still has questions") };
    black_box(cluster::report(world, &plan, Vec::new()));
    Ok(started.elapsed())
}

fn median_ms(mut run: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2].as_secs_f64() * 1000.0)
}
