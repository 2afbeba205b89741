//! Once a rollout has ended, or is backed out, the next one chooses its own first members.

use scylla_api::labels;

use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    if !model.active().all(|member| member.is_updated() == Some(true) && member.is_ready()) {
        return;
    }
    for member in model.active().filter(|member| member.is_canary()) {
        let message = format!("The rollout that began with member {} has ended.", member.name);
        planner.annotate(member, [(labels::CANARY, None)].into(), "RolloutEnded", message);
    }
}
