//! Noting on a member's Service since when its volume is lost. The grace period counts from then.

use scylla_api::labels;
use scylla_protocol::{Loss, encode};

use crate::scylla::cluster::model::{Consent, ReplacementState};
use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    for member in model.active() {
        let (name, volume) = (&member.name, member.volume().unwrap_or_default().to_owned());
        match planner.consent(member) {
            Consent::JustLost(evidence) => {
                let message = format!("Member {name} is lost: {}.", evidence.how);
                let finding = evidence.is_from_pod.then_some(evidence.how);
                let loss = Loss { volume, since: model.world.now, deleted_pod: None, finding };
                planner.annotate(member, [(labels::LOST, encode(&loss))].into(), "MemberLost", message);
            }
            Consent::Needed(how) => {
                let command = model.replace_command(member);
                let message = format!(
                    "Member {name} is lost: {how}. Bring that back and delete its Pod, or give up its data with \
                     {command}."
                );
                planner.problem("MemberLost", message);
            }
            Consent::Due(how, since) => {
                let end = since.saturating_add(model.loss_grace()).unwrap_or(since);
                let message = format!(
                    "Member {name} is lost: {how}. It is given up at {end:.0}, unless that is back by then."
                );
                planner.wait("WaitingForLostMember", message);
            }
            Consent::Confirming => {
                let message =
                    format!("Member {name} is given up only if its Pod finds the volume lost again.");
                planner.wait("WaitingForLostMember", message);
            }
            Consent::NotNeeded if member.is_noted_as_lost() => {
                let (reason, message) = match member.replacing {
                    ReplacementState::ClaimDeleted | ReplacementState::NewVolume => {
                        ("MemberReplacing", format!("The lost volume of member {name} is given up."))
                    }
                    ReplacementState::None | ReplacementState::Planned => {
                        ("MemberFound", format!("Member {name} no longer counts as lost."))
                    }
                };
                planner.annotate(member, [(labels::LOST, None)].into(), reason, message);
            }
            Consent::NotNeeded | Consent::Unconfirmed(_) | Consent::Given => {}
        }
    }
}
