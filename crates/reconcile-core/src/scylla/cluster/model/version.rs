//! Which image the members are to run for now, on the way to the spec's.

use scylla_api::{labels, names};

use crate::scylla::cluster::World;
use crate::scylla::cluster::model::member::RackState;
use crate::scylla::cluster::model::upgrade_path;
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::upgrade::Upgrade;
use crate::scylla::{Image, Kind};

#[derive(Default)]
pub(crate) struct Version<'w> {
    pub image: Image,
    pub stage: Stage<'w>,
}

#[derive(Default)]
pub(crate) enum Stage<'w> {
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
    pub fn chart(world: &'w World, desired: Option<DesiredObjects>, racks: &[RackState]) -> Self {
        let context = world.objects.get(&Kind::ConfigMap.named(names::upgrade_context(&world.cluster.name)));
        if let Some(upgrade) = context.and_then(|context| context.upgrade()) {
            return Self { image: upgrade.image().clone(), stage: Stage::UnderWay(upgrade) };
        }
        let Some(wanted) = desired.map(|desired| Image::of(desired.spec)) else {
            return Self::default();
        };
        let change = running_image(world, racks)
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
/// nothing runs that would tell better. While a StatefulSet is made again, a ConfigMap remembers it.
fn running_image<'w>(world: &'w World, racks: &[RackState<'w>]) -> Option<&'w Image> {
    let joined = || racks.iter().flat_map(|rack| &rack.members).filter(|member| member.is_joined());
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
}
