//! Puts the model together from a world.

use scylla_api::{names, v1};

use super::member::{Member, MemberState};
use super::moves;
use super::racks::{Model, Rack};
use super::security::SecurityInUse;
use super::version::Version;
use super::world::World;
use crate::{Pairing, diff_by_key};

impl<'w> Model<'w> {
    pub fn of(world: &'w World) -> Self {
        let spec = world.cluster.spec.as_ref().ok().map(|valid| &valid.spec);
        let declared = spec.iter().flat_map(|spec| {
            let set_name =
                |rack: &v1::Rack| names::stateful_set(&world.cluster.name, &spec.datacenter.name, &rack.name);
            spec.datacenter.racks.iter().map(move |rack| (set_name(rack), rack))
        });
        let sets = world.objects.iter().filter_map(|(key, object)| {
            Some((key.name.clone(), object.stateful_set().filter(|_| world.owns(object))?))
        });
        let mut racks: Vec<_> = diff_by_key(declared, sets, |rack| rack.0.clone(), |set| set.0.clone())
            .into_iter()
            .map(|pairing| match pairing {
                Pairing::Missing((name, rack)) | Pairing::Both((name, rack), _) => {
                    Rack::read(world, &rack.name, name, Some(rack))
                }
                Pairing::Extra((name, set)) => Rack::read(world, &set.rack, name, None),
            })
            .collect();
        let sets = racks.iter().filter(|rack| rack.spec.is_some() || !rack.members.is_empty());
        let sets = sets.filter_map(|rack| rack.set.map(|set| *set));
        let security = SecurityInUse::of(world, sets, racks.iter().flat_map(|rack| &rack.members));
        if let Some(spec) = spec {
            racks.iter_mut().for_each(|rack| rack.check_security(&spec.security, &security));
        }
        let version = Version::of(world, spec, racks.iter().flat_map(|rack| &rack.members));
        // A retired member's Pod is never renewed, and may wait for those above it to leave.
        let has_go_pods = |rack: &Rack| {
            rack.members.iter().any(|m| m.state != MemberState::Retired && m.pod.is_some_and(|pod| pod.is_go))
        };
        let is_migrating =
            racks.iter().any(|rack| rack.set.is_some_and(|set| set.is_go) || has_go_pods(rack));
        if let Some(spec) = spec.filter(|_| !is_migrating && version.upgrade().is_none()) {
            moves::arrange(world, spec, &mut racks);
        }
        racks.iter_mut().filter(|rack| rack.lost_shards(world).is_some()).for_each(Rack::hold_template);
        let must_run = |member: &Member| member.has_terminating_claim() || member.has_irreplaceable_pod();
        let is_stopping = spec.is_some_and(|spec| spec.stopped)
            && version.upgrade().is_none()
            && !racks.iter().flat_map(|rack| &rack.members).any(must_run);
        Self { is_migrating, world, spec, racks, version, security, is_stopping }
    }
}
