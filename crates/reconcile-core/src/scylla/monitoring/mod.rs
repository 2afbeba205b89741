//! The planner of a ScyllaDBMonitoring.

mod certificates;
mod grafana;
mod grafana_pod;
mod monitors;
mod planner;
mod prometheus;
mod status;
mod web;
mod world;

pub use status::report;
pub use world::{FIELD_MANAGER, KUBERNETES_KINDS, MONITORING, Monitoring, PROMETHEUS_KINDS, Question, World};

use super::standalone::is_held;
use crate::{Action, Outcome, Plan};
use planner::Planner;

/// Keeps the monitors, and whichever of Prometheus and Grafana are ours, as the spec has them.
pub fn plan(world: &World) -> Outcome<Question, Action> {
    let mut held = Plan::default();
    if is_held(&world.monitoring, &mut held) {
        return Outcome::Decided(held);
    }
    let mut planner = Planner::new(world);
    monitors::plan(&mut planner);
    prometheus::plan(&mut planner);
    grafana::plan(&mut planner);
    planner.finish()
}
