//! What is open, and what holds a rack back from being opened.

use scylla_protocol::security::{Authentication, Internode};

use crate::Note;
use crate::scylla::cluster::model::{Model, Rack};
use crate::scylla::cluster::objects::DesiredObjects;
use crate::scylla::cluster::planner::Planner;

pub(super) fn explain_conflicts(planner: &mut Planner) {
    for rack in &planner.model.racks {
        if let Some(why) = &rack.security_conflict {
            planner.problem("SecurityConflict", format!("Rack {} is not changed: {why}.", rack.name));
        }
    }
}

/// Goes by the weakest member. `None` before there is any.
pub(super) fn openings(model: &Model) -> Option<Vec<Note>> {
    let weakest = model.security.kept.and(Some(model.security.weakest))?;
    let any_rack = |test: &dyn Fn(&Rack) -> bool| model.racks.iter().any(test);
    let alternator = DesiredObjects::of(&model.world.cluster).and_then(|desired| desired.alternator());
    let all = [
        (
            any_rack(&|rack| {
                rack.choices.authentication.unwrap_or(weakest.authentication) < Authentication::Password
            }),
            "NoPasswords",
            "Anyone who can reach CQL may read or drop all data. Set spec.security.authentication to Password.",
        ),
        (
            alternator.is_some_and(|own| !own.needs_credentials),
            "NoPasswords",
            "Alternator takes requests without keys. Set spec.alternator.insecureDisableAuthorization to false.",
        ),
        (
            any_rack(&|rack| rack.choices.internode.unwrap_or(weakest.internode) < Internode::All),
            "NoInternodeEncryption",
            "Members take plain text from any peer. Set spec.security.internodeEncryption to All.",
        ),
        (
            model.members().filter_map(|member| member.runs_with()).any(|own| own.user_id == 0),
            "RunsAsRoot",
            "Members run as root. Set spec.security.runAsNonRoot to true.",
        ),
    ];
    Some(
        all.into_iter()
            .filter(|(is_open, ..)| *is_open)
            .map(|(_, reason, words)| Note::new(reason, words))
            .collect(),
    )
}
