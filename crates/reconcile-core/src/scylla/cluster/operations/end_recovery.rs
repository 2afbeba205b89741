//! Ending a recovery from a lost majority, once no lost host is left in the ring.

use scylla_protocol::{Recovery, RecoveryStep};

use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.members() {
        let (name, Some(noted)) = (&member.name, member.service.and_then(|own| own.recovery.as_ref())) else {
            continue;
        };
        let peers = planner.peers();
        let is_over = peers.check_quiet().is_ok() && !noted.lost.iter().any(|host| peers.lists(host));
        match member.recovery().map(|own| own.step) {
            None if is_over && !member.is_new() => {
                let message = format!("Member {name} has another host than the recovery was about.");
                planner.annotate(member, Recovery::annotations(None), "RecoveryEnded", message);
            }
            Some(RecoveryStep::Recovered) if is_over => {
                let message = format!("No lost host is left, so member {name} drops the old Raft group.");
                let changes = Recovery::annotations(Some(&noted.at(RecoveryStep::End)));
                planner.annotate(member, changes, "RecoveryEnded", message);
            }
            Some(RecoveryStep::End) => {
                let why = noted.failure.as_ref().map(|why| format!(" Its last try failed: {why}."));
                let message =
                    format!("Member {name} has yet to drop the old Raft group.{}", why.unwrap_or_default());
                planner.wait("Recovering", message);
            }
            Some(RecoveryStep::Recovered) => {
                let message =
                    "The ring has a majority again. The lost hosts have yet to be replaced or removed.";
                planner.later.push(crate::Note::new("Recovering", message));
            }
            _ => {}
        }
    }
    planner.later.dedup();
}
