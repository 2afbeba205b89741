//! The Ingresses for CQL: one for any member, and one for each by its host ID.

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::objects::LazyManifest;
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::cluster::planner::Planner;

/// Plans to delete those that are no longer wanted, and gives the others.
pub(crate) fn desired<'a>(
    planner: &mut Planner,
    desired: DesiredObjects<'a>,
    racks: &'a Racks,
) -> Vec<LazyManifest<'a>> {
    let (world, mut wanted) = (planner.world, Vec::new());
    if let Some(options) = desired.ingress_options() {
        let members = racks.members().filter(|member| member.service.is_some() && member.is_joined());
        let members =
            members.map(|member| (member.name.clone(), member.record().map(|own| own.host_id.as_str())));
        for (service, host) in members.chain([(names::client_service(desired.name()), None)]) {
            let key = Kind::Ingress.named(names::cql_ingress(&service));
            wanted.push(LazyManifest::new(desired, key, host, move || {
                desired.cql_ingress(options, &service, host)
            }));
        }
    }
    for (key, object) in
        world.objects.range(Kind::Ingress.named("")..).take_while(|(key, _)| key.kind == Kind::Ingress)
    {
        if world.owns(object) && !wanted.iter().any(|wanted| wanted.key == *key) {
            planner.delete(key.clone(), object, "Deleted", "which is no longer asked for");
        }
    }
    wanted
}
