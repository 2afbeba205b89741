//! Changes that a StatefulSet doesn't allow. It is deleted without its Pods, and `objects` makes it
//! again from the spec, as it does whenever one is missing. So a crash in between loses nothing.

use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Member, RackState, Racks};
use crate::scylla::cluster::objects::manifests::{ConfigMeanings, DesiredObjects, template_basis};
use crate::scylla::cluster::operations::expand;
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::planner::Planner;

/// `configs` has an entry for each rack of the spec.
pub(crate) fn delete_outdated_sets(
    planner: &mut Planner,
    desired: DesiredObjects,
    racks: &Racks,
    configs: &[ConfigMeanings],
) {
    for (rack, configs) in racks.all.iter().zip(configs) {
        let Some((spec, set)) = rack.spec.zip(rack.set.filter(|set| !set.object.deleting)) else { continue };
        let asked_for =
            || template_basis(&desired.pod_settings(spec, &racks.version.image, *configs), Some(*set));
        let why = if set.is_go && set.basis != Some(asked_for()) {
            "to move them to this operator's template"
        } else if !set.is_go && expand::has_outgrown_template(rack) {
            "to give new members the new volume size"
        } else {
            continue;
        };
        let key = Kind::StatefulSet.named(&rack.set_name);
        if orders::any_has_order(racks) || !(if set.is_go { has_its_pods(rack) } else { is_steady(rack) }) {
            planner
                .plan
                .wait("WaitingForStatefulSet", format!("{key} is made again once its members are at rest."));
            continue;
        }
        let message = format!("Deleted {key} and kept its Pods, {why}.");
        let (uid, version) = (set.object.uid.clone(), set.object.version.clone());
        planner.plan.act(Action::Orphan { key, uid, version }, "StatefulSetRecreated", message);
    }
}

/// A member without a Pod would get the new template at once, out of turn.
fn has_its_pods(rack: &RackState) -> bool {
    rack.members.iter().all(|member| !member.is_started() || member.current_pod().is_some())
}

/// Only the StatefulSet remembers a `kubectl rollout restart`, which members have a Pod, and a rack
/// that is about to leave the spec.
fn is_steady(rack: &RackState) -> bool {
    let is_busy =
        |member: &Member| !member.is_wanted || member.is_retiring() || member.replacement().is_some();
    rack.members
        .iter()
        .all(|member| !is_busy(member) && (!member.is_started() || member.is_updated() == Some(true)))
}
