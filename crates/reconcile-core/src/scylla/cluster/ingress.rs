//! The Ingresses for CQL: one for any member, and one for each by its host ID.

use scylla_api::names;

use super::members::Racks;
use super::objects::Wanted;
use super::pass::Pass;
use crate::scylla::Kind;
use crate::scylla::build::Blueprint;

/// Plans to delete those that are no longer wanted, and gives the others.
pub(super) fn desired<'a>(pass: &mut Pass, blueprint: Blueprint<'a>, racks: &'a Racks) -> Vec<Wanted<'a>> {
    let (world, mut wanted) = (pass.world, Vec::new());
    if let Some(options) = blueprint.ingress_options() {
        let members = racks.members().filter(|member| member.service.is_some() && member.is_joined());
        let members =
            members.map(|member| (member.name.clone(), member.record().map(|own| own.host_id.as_str())));
        for (service, host) in members.chain([(names::client_service(blueprint.name()), None)]) {
            let key = Kind::Ingress.named(names::cql_ingress(&service));
            wanted.push(Wanted::new(blueprint, key, host, move || {
                blueprint.cql_ingress(options, &service, host)
            }));
        }
    }
    for (key, object) in
        world.objects.range(Kind::Ingress.named("")..).take_while(|(key, _)| key.kind == Kind::Ingress)
    {
        if world.owns(object) && !wanted.iter().any(|wanted| wanted.key == *key) {
            pass.delete(key.clone(), object, "Deleted", "which is no longer asked for");
        }
    }
    wanted
}
