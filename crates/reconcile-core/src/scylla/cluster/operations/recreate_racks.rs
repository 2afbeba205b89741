//! Changes that a StatefulSet doesn't allow. It is deleted without its Pods, and `objects` makes it again from
//! the spec, as it does whenever one is missing. So a crash in between loses nothing.

use crate::scylla::cluster::model::Rack;
use crate::scylla::cluster::objects::{DesiredObjects, template_basis, user_config};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let has_other_volumes = |rack: &Rack| {
        rack.has_outgrown_template() || rack.awaits_claim_template() || rack.has_template_of_other_class()
    };
    let may_be_due = model.racks.iter().any(|rack| rack.is_migrating() || has_other_volumes(rack));
    let Some(desired) = DesiredObjects::of(&model.world.cluster).filter(|_| may_be_due) else { return };
    let configs = user_config::read(planner, desired);
    for (rack, meanings) in model.racks.iter().zip(configs.meanings).filter(|_| configs.are_usable) {
        let Some((spec, set)) = rack.spec.zip(rack.set) else { continue };
        let settings =
            || desired.pod_settings(spec, &model.version.image, meanings, rack.stage(planner.security));
        let asked_for = || template_basis(&settings(), Some(*set));
        let why = match rack.is_migrating() {
            true if set.basis != Some(asked_for()) => "to move them to this operator's template",
            false if has_other_volumes(rack) && !model.holds_edits(rack) => {
                "to give new members the new volume size or class"
            }
            _ => continue,
        };
        let answer = safety::recreate_set(model, rack, why);
        planner.take_or_hold(answer, format_args!("StatefulSet {} is not made again yet", rack.set_name));
    }
}
