//! Released local volumes whose machine is gone. No provisioner is left to reclaim them.

use std::collections::BTreeSet;
use std::time::Duration;

use scylla_api::names;

use super::Action;
use super::members::Racks;
use super::pass::Pass;

/// Gives the StatefulSets with a volume that may yet need deleting. Only they tell that it was ours.
pub(super) fn sweep<'w>(pass: &mut Pass<'w>, racks: &Racks) -> BTreeSet<&'w str> {
    let (world, mut unfinished) = (pass.world, BTreeSet::new());
    for volume in &world.released_volumes {
        let (Some((namespace, claim)), Some(home)) = (volume.abandoned_by(), &volume.home) else { continue };
        let Some((set, ordinal)) = names::member_of_claim(claim).and_then(|member| member.rsplit_once('-'))
        else {
            continue;
        };
        let is_ours = *namespace == world.cluster.namespace
            && ordinal.parse::<u32>().is_ok()
            && racks.all.iter().any(|rack| rack.set_name == set && rack.set.is_some());
        if !is_ours {
            continue;
        }
        let node = pass.node(home);
        if node.is_none_or(|node| !node.is_ready || node.created > volume.created) {
            unfinished.insert(set);
        }
        let why = match node {
            None => "is gone",
            Some(node) if node.created <= volume.created => continue,
            // The same disk may have come back, so its provisioner gets time to reclaim it.
            Some(node) => match volume.released.max(node.created) {
                Some(since)
                    if pass.time_left(since, racks.loss_grace.max(Duration::from_secs(10))).is_none() =>
                {
                    "is another machine now"
                }
                _ => continue,
            },
        };
        if let Some(finalizers) = volume.other_finalizers.clone() {
            let message = format!(
                "Removed the finalizer of volume {}, whose provisioner went with its Node.",
                volume.name
            );
            let action = Action::ReleaseVolume {
                name: volume.name.clone(),
                version: volume.version.clone(),
                finalizers,
            };
            pass.plan.act(action, "DeadVolumeDeleted", message);
            continue;
        }
        let message = format!(
            "Deleted the released volume {} of claim {claim}: its Node {} {why}.",
            volume.name, home.value
        );
        let action = Action::DeleteVolume {
            name: volume.name.clone(),
            uid: volume.uid.clone(),
            version: volume.version.clone(),
        };
        pass.plan.act(action, "DeadVolumeDeleted", message);
    }
    unfinished
}
