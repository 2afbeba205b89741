//! Which image the members are to run for now, on the way to the spec's.

use scylla_api::v1::ScyllaClusterSpec;
use scylla_api::{labels, names};
use scylla_protocol::Membership;

use super::member::{Member, MemberState};
use super::upgrade_path;
use super::world::World;
use crate::scylla::upgrade::Upgrade;
use crate::scylla::{Image, Kind};

#[derive(Default)]
pub struct Version<'w> {
    pub image: Image,
    pub stage: Stage<'w>,
}

#[derive(Default)]
pub enum Stage<'w> {
    /// The image is the spec's, and Pods simply roll to it.
    #[default]
    Direct,
    /// The spec asks for a path that is not supported, for this reason.
    Refused(String),
    /// The spec asks for an upgrade that has yet to begin.
    Pending,
    UnderWay(&'w Upgrade),
}

impl<'w> Version<'w> {
    pub fn of<'m>(
        world: &'w World,
        spec: Option<&ScyllaClusterSpec>,
        members: impl Iterator<Item = &'m Member<'w>> + Clone,
    ) -> Self
    where
        'w: 'm,
    {
        let context = world.objects.get(&Kind::ConfigMap.named(names::upgrade_context(&world.cluster.name)));
        if let Some(upgrade) =
            context.and_then(|context| context.upgrade()).filter(|_| world.has_had_members())
        {
            return Self { image: upgrade.image().clone(), stage: Stage::UnderWay(upgrade) };
        }
        let Some(wanted) = spec.map(Image::of) else {
            return Self::default();
        };
        let change = running_image(world, members)
            .and_then(|running| Some((running, running.series()?, wanted.series()?)));
        let Some((running, from, to)) = change.filter(|(_, from, to)| from != to) else {
            return Self { image: wanted, stage: Stage::Direct };
        };
        let version = wanted.version();
        let stage = match upgrade_path::check(from, to) {
            Err(advice) if world.cluster.forced_version != version => Stage::Refused(format!(
                "Members stay on {}, since going from there to {version} is not supported. {advice}. To go ahead all \
                 the same, annotate the ScyllaCluster {}={version}.",
                running.version(),
                labels::ALLOW_UNSUPPORTED_UPGRADE
            )),
            _ => Stage::Pending,
        };
        Self { image: running.spelled_like(&wanted), stage }
    }

    pub fn upgrade(&self) -> Option<&'w Upgrade> {
        if let Stage::UnderWay(upgrade) = self.stage { Some(upgrade) } else { None }
    }
}

/// The image that the data was written by. A template's counts once it has been seen to work, or if
/// nothing runs that would tell better. While a StatefulSet is made again, a ConfigMap remembers it, and
/// after the cluster was deleted, the claims do.
fn running_image<'m, 'w: 'm>(
    world: &'w World,
    members: impl Iterator<Item = &'m Member<'w>> + Clone,
) -> Option<&'w Image> {
    let joined = || members.clone().filter(|member| member.state == MemberState::Joined);
    let ready = || joined().filter(|member| member.is_ready());
    let proven = ready().filter(|member| member.is_updated() == Some(true)).find_map(|member| member.set);
    proven
        .map(|set| &set.image)
        .or_else(|| ready().find_map(|member| member.pod).map(|pod| &pod.image))
        .or_else(|| joined().find_map(|member| member.set).map(|set| &set.image))
        .or_else(|| joined().find_map(|member| member.pod).map(|pod| &pod.image))
        .or_else(|| {
            let config = Kind::ConfigMap.named(names::managed_config(&world.cluster.name));
            joined().next().and(world.objects.get(&config))?.image()
        })
        .or_else(|| {
            // One that was told to start has nothing to keep, and another version may be what gets it going.
            let is_unstarted =
                |member: &Member| member.is_new() && (member.order().is_some() || member.refusal().is_some());
            let written = members.clone().filter(|member| !is_unstarted(member));
            // A member that the spec has left out may be put back.
            let claims = world.of_kind(Kind::PersistentVolumeClaim, "").filter_map(|(_, own)| own.claim());
            let in_ring = claims.filter(|claim| {
                claim.record.as_ref().is_some_and(|record| record.membership == Membership::Joined)
            });
            let claims = written.filter_map(|member| member.claim.map(|claim| *claim)).chain(in_ring);
            claims.filter_map(|claim| claim.image.as_ref()).max_by_key(|image| image.series())
        })
}
