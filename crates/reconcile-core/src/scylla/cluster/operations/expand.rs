//! Growing the members' volumes, and what to say of one that isn't as the spec has it.

use std::time::Duration;

use scylla_api::Quantity;
use serde_json::json;

use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Found, Member, RackState, Racks};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Claim;
use scylla_protocol::Membership;

fn bound<'r, 'w>(rack: &'r RackState<'w>) -> impl Iterator<Item = (&'r Member<'w>, Found<'w, Claim>)> {
    let claims =
        rack.members.iter().filter(|m| !m.is_retiring()).filter_map(|member| Some((member, member.claim?)));
    claims.filter(|(_, claim)| claim.volume.is_some() && !claim.object.deleting)
}

fn wanted_size(rack: &RackState) -> Option<Quantity> {
    rack.spec?.storage.capacity.parse().ok()
}

/// What a claim only asks for doesn't count, since its driver may refuse that.
pub(crate) fn smallest(rack: &RackState) -> Option<Quantity> {
    bound(rack).flat_map(|(_, claim)| [claim.capacity, claim.actual_capacity]).flatten().min()
}

fn template_size(rack: &RackState) -> Option<Quantity> {
    rack.set?.claim_template.capacity.parse().ok()
}

fn asks_to_shrink(rack: &RackState) -> bool {
    wanted_size(rack).is_some_and(|wanted| Some(wanted) < template_size(rack).min(smallest(rack)))
}

/// Whether only the StatefulSet still has the old size. Until then a revert has nothing to undo.
pub(crate) fn has_outgrown_template(rack: &RackState) -> bool {
    let Some(wanted) = wanted_size(rack) else { return false };
    template_size(rack).is_some_and(|size| size != wanted)
        && smallest(rack).is_none_or(|size| size >= wanted)
        && !asks_to_shrink(rack)
}

pub(crate) fn grow(planner: &mut Planner, racks: &Racks) {
    for (rack, wanted) in racks.all.iter().filter_map(|rack| Some((rack, wanted_size(rack)?))) {
        // A request that is not met yet may be lowered, though not to what the volume has.
        let is_off = |claim: &Claim| {
            claim.capacity < Some(wanted)
                || (claim.capacity > Some(wanted) && claim.actual_capacity.is_some_and(|has| has < wanted))
        };
        for (member, claim) in bound(rack).filter(|(_, claim)| is_off(claim)) {
            let class = claim.storage_class.as_deref();
            if !class.is_some_and(|class| planner.class_can_expand(class)) {
                let why = class.map_or("they have no StorageClass".to_owned(), |class| {
                    format!("the StorageClass {class} does not have allowVolumeExpansion")
                });
                let message = format!(
                    "The volumes of rack {} can't grow to {wanted}: {why}. Revert storage.capacity, or add a rack with \
                     larger volumes and scale this one to 0.",
                    rack.name
                );
                planner.plan.problem("VolumeCannotGrow", message);
                continue;
            }
            let (key, version) = (member.claim_key(), claim.object.version.clone());
            let message = format!("Asked for claim {} to grow to {wanted}.", key.name);
            let patch = json!({"spec": {"resources": {"requests": {"storage": wanted.to_string()}}}});
            planner.plan.act(Action::Patch { key, version, patch }, "VolumeGrowing", message);
        }
    }
}

pub(crate) fn explain(planner: &mut Planner, racks: &Racks) {
    for rack in &racks.all {
        if let Some(size) = smallest(rack).filter(|_| asks_to_shrink(rack)) {
            let message = format!(
                "The volumes of rack {} have {size}, and can't shrink. Restore storage.capacity.",
                rack.name
            );
            planner.plan.problem("VolumeMismatch", message);
        }
        rack.members.iter().for_each(|member| _ = explain_claim(planner, rack, member));
    }
    for (name, claim) in racks.stray_claims(planner.world) {
        let what = match &claim.record {
            Some(record) if record.membership == Membership::Left => continue,
            Some(record) => format!("holds host {}", record.host_id),
            // The Go operator left no records, and a join can finish before it has one.
            None if claim.volume.is_some() => "may hold a host".to_owned(),
            None => continue,
        };
        let message = format!(
            "Claim {name} {what} of this cluster, but the spec has no such member. Add it to the spec, or delete \
             the claim to give up its data."
        );
        planner.plan.problem("UnusedVolume", message);
    }
}

/// Claims outlive their cluster, and so may not be what the next spec says.
fn explain_claim(planner: &mut Planner, rack: &RackState, member: &Member) -> Option<()> {
    let (claim, name) = (member.claim.filter(|claim| !claim.object.deleting)?, member.claim_key().name);
    let class = rack.spec?.storage.storage_class_name.as_ref().filter(|class| !class.is_empty());
    let is_of_other_class = class.is_some_and(|class| claim.storage_class.as_ref() != Some(class));
    if claim.volume.is_none() && (is_of_other_class || claim.capacity != wanted_size(rack)) {
        let message = format!(
            "Claim {name} has another class or size than the spec says. It holds no data: delete it and the Pod."
        );
        planner.plan.problem("VolumeMismatch", message);
    } else if is_of_other_class {
        let message =
            format!("Claim {name} has another storage class than the spec says. It is used as it is.");
        planner.plan.problem("VolumeMismatch", message);
    }
    let (has, asks) = claim.actual_capacity.zip(claim.capacity).filter(|(has, asks)| has < asks)?;
    let news = claim.resize_news.as_deref().or_else(|| planner.warning(claim.object)).unwrap_or_default();
    let advice = if wanted_size(rack).is_some_and(|wanted| wanted <= has) {
        format!(
            " Kubernetes can't take a request back to {has}: to end this, set storage.capacity a little above that."
        )
    } else {
        String::new()
    };
    planner.plan.wait(
        "VolumeGrowing",
        format!("Claim {name} has yet to grow from {has} to {asks}.{advice} {news}").trim_end(),
    );
    planner.plan.recheck_within(Duration::from_secs(15));
    Some(())
}
