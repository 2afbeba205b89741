//! Words for an upgrade, a rollout or a change of volumes that is under way or stuck.

use std::time::Duration;

use scylla_api::labels;
use scylla_protocol::Membership;

use crate::scylla::cluster::model::{Member, Rack, Stage};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::upgrade::UpgradeState;

pub(super) fn explain_upgrade(planner: &mut Planner) {
    let upgrade = match &planner.model.version.stage {
        Stage::Refused(why) => return planner.problem("UnsupportedUpgrade", why),
        Stage::UnderWay(upgrade) => upgrade,
        Stage::Direct | Stage::Pending => return,
    };
    let (from, to) = (upgrade.from_image.version(), upgrade.to_image.version());
    let doing = match upgrade.state {
        UpgradeState::PreHooks => "is taking snapshots of the schema",
        UpgradeState::RolloutRun => "is restarting the members",
        UpgradeState::RollingBack => "is being backed out",
        UpgradeState::PostHooks => "is dropping its snapshots",
    };
    let message =
        format!("The upgrade from {from} to {to} {doing}. Other versions, and scaling, wait for its end.");
    planner.wait("Upgrading", message);
}

pub(super) fn explain_shards(planner: &mut Planner) {
    for rack in &planner.model.racks {
        let Some((member, has, wanted)) = rack.lost_shards(planner.world) else { continue };
        let other_way = match rack.may_move {
            true => "so that it runs: it moves only from the Pod that it had",
            false => "or set the rack's allowMove to move its members to new volumes",
        };
        let message = format!(
            "Rack {} is not changed: member {} has {has} shards, and with tablets it would not boot with {wanted}. Give \
             it {has} again, by its CPU limit or --smp, {other_way}. If no keyspace \
             has tablets, annotate the ScyllaCluster {}=true.{}",
            rack.name,
            member.name,
            labels::ALLOW_FEWER_SHARDS,
            planner.model.why_it_cannot_move(rack)
        );
        planner.problem("FewerShards", message);
    }
}

pub(super) fn explain_rollout(planner: &mut Planner) {
    let left = planner.model.outdated().count();
    if let Some(id) = planner.model.paused_rollout() {
        let cluster = &planner.world.cluster;
        let message = format!(
            "The rollout is paused by spec.rollout.pauseAfter. Members still to be restarted: {left}. To back out, take \
             the edit back. To go on, run `kubectl -n {} annotate --overwrite scyllacluster {} {}={id}`.",
            cluster.namespace,
            cluster.name,
            labels::CONTINUE_ROLLOUT
        );
        planner.wait("RolloutPaused", message);
    } else if left > 0 {
        planner.wait("RollingOut", format!("Members still to be restarted for the latest spec: {left}."));
    }
}

pub(super) fn explain_volumes(planner: &mut Planner) {
    for rack in &planner.model.racks {
        if let Some(size) = rack.smallest_size().filter(|_| rack.asks_to_shrink()) {
            let message = format!(
                "The volumes of rack {} have {size}, and can't shrink. Restore storage.capacity, or set the rack's \
                 allowMove to move its members to smaller ones.",
                rack.name
            );
            planner.problem("VolumeMismatch", message);
        }
        rack.members.iter().for_each(|member| _ = explain_claim(planner, rack, member));
    }
    for member in planner.model.members().filter(|member| member.has_terminating_claim()) {
        let message = format!(
            "Claim {} is deleted, and its volume goes as soon as Pod {} does, so that Pod is not restarted. Save the \
             volume now with `kubectl patch pv {} -p '{{\"spec\":{{\"persistentVolumeReclaimPolicy\":\"Retain\"}}}}'`. \
             Then move the member to a new volume with {}.",
            member.claim_key().name,
            member.name,
            member.claim.and_then(|claim| claim.volume.as_deref()).unwrap_or_default(),
            planner.model.replace_command(member)
        );
        planner.problem("ClaimDeleted", message);
    }
    for (name, claim) in planner.model.unused_claims() {
        let (advice, holds) = (
            "Add it to the spec. Or delete the claim to give up its data, and then remove its host as DeadHost says",
            "of this cluster, but the spec has no such member",
        );
        let message = match &claim.record {
            Some(record) if record.membership == Membership::Left => {
                format!("Claim {name} holds only a host that has left the ring. Delete the claim.")
            }
            Some(record) => format!("Claim {name} holds host {} {holds}. {advice}.", record.host_id),
            // The Go operator left no records, and a join can finish before it has one.
            None if claim.volume.is_some() => format!("Claim {name} may hold a host {holds}. {advice}."),
            None => format!("Claim {name} has no volume, and the spec has no such member. Delete the claim."),
        };
        planner.problem("UnusedVolume", message);
    }
}

/// Claims outlive their cluster, and so may not be what the next spec says.
fn explain_claim(planner: &mut Planner, rack: &Rack, member: &Member) -> Option<()> {
    let (claim, name) = (member.claim.filter(|claim| !claim.object.deleting)?, member.claim_key().name);
    rack.spec.filter(|_| member.move_reason.is_none())?;
    let is_of_other_class = rack.is_other_class(claim.storage_class.as_deref());
    if claim.volume.is_none() && (is_of_other_class || claim.capacity != rack.wanted_size()) {
        let message = format!(
            "Claim {name} has another class or size than the spec says. It holds no data: delete it and the Pod."
        );
        planner.problem("VolumeMismatch", message);
    } else if is_of_other_class {
        planner.problem(
            "VolumeMismatch",
            format!("Claim {name} has another storage class than the spec says. It is used as it is. To move its data to that class, set the rack's allowMove."),
        );
    }
    let (has, asks) = claim.actual_capacity.zip(claim.capacity).filter(|(has, asks)| has < asks)?;
    let news = claim.resize_news.as_ref().or_else(|| Some(&planner.warning(claim.object)?.message));
    let mut message = format!("Claim {name} has yet to grow from {has} to {asks}.");
    if !planner.model.is_stopping {
        message += " If its driver expands volumes only offline, set spec.stopped until it has.";
    }
    if rack.wanted_size().is_some_and(|wanted| wanted <= has) {
        message += &format!(
            " Kubernetes can't take a request back to {has}: to end this, set storage.capacity a little above that."
        );
    }
    planner.wait("VolumeGrowing", format!("{message} {}", news.map_or("", String::as_str)).trim_end());
    planner.recheck_within(Duration::from_secs(15));
    Some(())
}
