//! Giving a ring a Raft majority again, once a person has asked for it. The lost members are then replaced as usual.

use scylla_api::labels;
use scylla_protocol::RecoveryStep;

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

/// It takes the place of all other operations, since none can end without a majority.
pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let answer = match model.recovering().find(|(_, own)| own.step == RecoveryStep::Asked) {
        Some((asker, asked)) => safety::begin_recovery(planner, asker, asked),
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
    if model.recovering().all(|(_, own)| own.leader.is_none() && own.step != RecoveryStep::GivenUp) {
        let cluster = &planner.world.cluster;
        let message = format!(
            "Nothing is given up yet. To call it off, run `kubectl -n {} annotate service -l {}={} {}-`.",
            cluster.namespace,
            labels::CLUSTER,
            cluster.name,
            labels::RECOVERY
        );
        planner.wait("Recovering", message);
    }
}
