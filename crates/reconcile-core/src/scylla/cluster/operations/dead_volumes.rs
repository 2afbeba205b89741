//! Released local volumes whose machine is gone. No provisioner is left to reclaim them.

use std::time::Duration;

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Volume;

/// The StatefulSet whose member had this claim, if it is in the cluster's namespace.
fn set_of<'a>(planner: &Planner, (namespace, claim): (&str, &'a str)) -> Option<&'a str> {
    let (set, ordinal) = names::member_of_claim(claim)?.rsplit_once('-')?;
    (namespace == planner.world.cluster.namespace && ordinal.parse::<u32>().is_ok()).then_some(set)
}

/// Whether a local volume of this StatefulSet has outlived its claim. Only the StatefulSet tells that
/// it was ours, and the cache may not show it as Released yet.
pub(crate) fn any_is_left(planner: &mut Planner, set: &str) -> bool {
    let claims = planner
        .all_volumes()
        .iter()
        .filter(|volume| volume.home.is_some())
        .filter_map(Volume::disposable_for);
    let is_gone = |name: &str| !planner.world.objects.contains_key(&Kind::PersistentVolumeClaim.named(name));
    claims.into_iter().any(|claim| set_of(planner, claim) == Some(set) && is_gone(claim.1))
}

pub(crate) fn sweep(planner: &mut Planner, racks: &Racks) {
    let world = planner.world;
    for volume in &world.released_volumes {
        let (Some(claim), Some(home)) = (volume.abandoned_by(), &volume.home) else { continue };
        let (set, claim) = (set_of(planner, claim), claim.1);
        if !racks.all.iter().any(|rack| Some(rack.set_name.as_str()) == set && rack.set.is_some()) {
            continue;
        }
        let why = match planner.node(home) {
            None => "is gone",
            Some(node) if node.created <= volume.created => continue,
            // The same disk may have come back, so its provisioner gets time to reclaim it.
            Some(node) => match volume.released.max(node.created) {
                Some(since)
                    if planner.time_left(since, racks.loss_grace.max(Duration::from_secs(10))).is_none() =>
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
            planner.plan.act(action, "DeadVolumeDeleted", message);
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
        planner.plan.act(action, "DeadVolumeDeleted", message);
    }
}
