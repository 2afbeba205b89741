//! Giving a ring a Raft majority again, once a person has asked for it. The lost members are then replaced as usual.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

/// It takes the place of all other operations, since none can end without a majority.
pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let answer = match model.recovery_request() {
        Some((asker, request)) => safety::answer_recovery_request(planner, asker, request),
        None => safety::continue_recovery(planner),
    };
    match answer {
        Ok(permit) => planner.take(permit),
        Err(denial) => planner.hold(denial, "Recovering", "The recovery from the lost majority waits"),
    }
    for (member, own) in model.recovering() {
        if let Some(why) = &own.failure {
            let message = format!("Member {} could not take its step of the recovery: {why}.", member.name);
            planner.problem("RecoveryFailed", message);
        }
    }
    if model.may_cancel_recovery() {
        let (namespace, name) = (&planner.world.cluster.namespace, &planner.world.cluster.name);
        let message = format!(
            "Nothing is given up yet. To call it off, run `kubectl scylla -n {namespace} recover {name} --cancel`."
        );
        planner.wait("Recovering", message);
    }
}
