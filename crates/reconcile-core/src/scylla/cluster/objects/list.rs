//! Every object that the cluster should have.

use std::collections::BTreeSet;
use std::rc::Rc;

use scylla_api::names;
use scylla_protocol::security::{Authentication, CqlAccess, PlainPorts};
use scylla_protocol::{Address, MemberList, MemberListEntry};
use serde_json::json;

use super::lazy::LazyManifest;
use super::manifests::{DesiredObjects, MemberServices, RackShape};
use super::user_config::UserConfigs;
use crate::scylla::cluster::model::groups::{self, POD_FILES};
use crate::scylla::cluster::model::{MemberState, Model, Rack};
use crate::scylla::cluster::planner::{Disposable, Planner, stays_users};
use crate::scylla::cluster::safety::{Replicas, rack_to_drain};
use crate::scylla::observed::{Choices, Service};
use crate::scylla::schema::REPLICATED;
use crate::scylla::{Hidden, Kind, Manifest, ObjectKey};

/// In the order in which to apply them: whatever a Pod needs comes before its StatefulSet.
pub fn list<'w>(
    planner: &mut Planner<'w>,
    desired: DesiredObjects<'w>,
    replicas: &Replicas,
    mut configs: UserConfigs<'w>,
    certificates: impl FnOnce(&mut Planner<'w>) -> Vec<LazyManifest<'w>>,
) -> Vec<LazyManifest<'w>> {
    let model = planner.model;
    // The budget counts Pods, and so would miss a dead host that has none.
    let has_dead_hosts = |planner: &mut Planner| !planner.dead_hosts().is_empty();
    let forbids_evictions = model.is_streaming() || model.has_irreplaceable_pods() || has_dead_hosts(planner);
    let open_rack = if forbids_evictions { None } else { rack_to_drain(planner).map(|rack| rack.name) };
    let token = (configs.token.clone(), cql_access(planner, &configs.choices));
    let mut all = shared(model, desired, token, role_binding(planner), (forbids_evictions, open_rack));
    all.append(&mut configs.copies);
    all.extend(ingresses(planner, desired));
    let mut last = vec![managed_config(model, desired)];
    let mut all_have_addresses = true;
    for (index, ((rack, replicas), ordinal)) in replicas.of(model).zip(rack_ordinals(model)).enumerate() {
        let services = Rc::new(MemberServices::new(desired, rack.name, rack.spec));
        for member in rack.members.iter().take(replicas as usize) {
            let (services, live) = (Rc::clone(&services), member.service.map(|own| *own));
            let group = if live.is_some() { groups::MEMBER_SERVICES } else { groups::NEW_MEMBERS };
            all.push(LazyManifest::new(group, Kind::Service.named(&member.name), (), move || {
                services.build(&member.name, live)
            }));
            all_have_addresses &= live.is_some();
        }
        let Some(spec) = rack.spec else {
            resize_removed_rack(planner, rack, replicas);
            continue;
        };
        let (group, snitch) = (groups::template(rack.name), names::snitch_config(desired.name(), rack.name));
        all.push(LazyManifest::new(group.clone(), Kind::ConfigMap.named(snitch), (), move || {
            desired.snitch_config(spec)
        }));
        // A member that started without the user's config might run without authentication.
        if !rack.is_template_held && (configs.are_usable || replicas <= rack.replicas()) {
            let shape = RackShape {
                ordinal,
                replicas,
                is_migrating: rack.is_migrating(),
                holds_edits: model.holds_edits(rack),
                image: &model.version.image,
                configs: configs.meanings.get(index).copied().unwrap_or_default(),
                security: rack.stage(planner.security),
                sidecar_image: &model.world.sidecar_image,
            };
            let build = move || desired.stateful_set(spec, &shape, rack.set.map(|set| *set));
            last.push(LazyManifest::new(group, Kind::StatefulSet.named(&rack.set_name), shape, build));
        }
    }
    // No member starts before every address is in the member list, for its seeds, and in its certificate.
    if all_have_addresses {
        all.extend(certificates(planner));
        all.extend(last);
    } else {
        last.iter().for_each(|later| _ = planner.look_up(&later.key));
    }
    all
}

/// Those that all racks share.
fn shared<'w>(
    model: &Model<'w>,
    desired: DesiredObjects<'w>,
    token: (Hidden, CqlAccess),
    binding: ObjectKey,
    (forbids_evictions, open_rack): (bool, Option<&'w str>),
) -> Vec<LazyManifest<'w>> {
    let cluster = desired.name();
    let mut members: Vec<_> = model.members().map(|member| member.name.clone()).collect();
    members.sort();
    let plain = |group, key, build: fn(&DesiredObjects<'w>) -> Manifest| {
        LazyManifest::new(group, key, (), move || build(&desired))
    };
    let (account, client) =
        (names::member_account(cluster), Kind::Service.named(names::client_service(cluster)));
    let live_client = model.world.objects.get(&client).and_then(|object| object.service());
    let is_closed = lacks_replicas(model, live_client);
    vec![
        plain(POD_FILES, Kind::ServiceAccount.named(&account), DesiredObjects::service_account),
        LazyManifest::new(POD_FILES, Kind::Role.named(&account), members.clone(), move || {
            desired.role(&members)
        }),
        LazyManifest::new(POD_FILES, binding.clone(), (), move || desired.role_binding(binding.name)),
        LazyManifest::new(
            POD_FILES,
            Kind::Secret.named(names::auth_token(cluster)),
            token.clone(),
            move || desired.auth_token(token.0.expose(), token.1),
        ),
        plain(
            POD_FILES,
            Kind::ConfigMap.named(names::managed_agent_config(cluster)),
            DesiredObjects::managed_agent_config,
        ),
        LazyManifest::new(groups::CLIENT_SERVICE, client, is_closed, move || {
            desired.client_service(live_client, is_closed)
        }),
        LazyManifest::new(
            groups::BUDGET,
            Kind::PodDisruptionBudget.named(cluster),
            (forbids_evictions, open_rack),
            move || desired.disruption_budget(forbids_evictions, open_rack),
        ),
    ]
}

/// A new datacenter serves long before it has its data, and a local read would miss rows without an error. Its
/// client Service is made closed and opens once, so that no lost status ever shuts clients out.
fn lacks_replicas(model: &Model, live_client: Option<&Service>) -> bool {
    let is_replicated = model.world.cluster.holding(REPLICATED).is_some();
    let has_data = || {
        model
            .world
            .of_kind(Kind::PersistentVolumeClaim, "")
            .any(|(_, object)| object.claim().is_some_and(|claim| claim.record.is_some()))
    };
    let was_closed =
        live_client.map_or_else(|| !model.has_ring() && !has_data(), |live| live.is_closed_to_clients);
    was_closed && !is_replicated && !model.external_seeds().is_empty()
}

/// While members differ, it is what the strictest of them takes.
fn cql_access(planner: &Planner, choices: &Choices) -> CqlAccess {
    let in_use = planner.model.security;
    let strictest = in_use.kept.map_or(planner.security, |_| planner.security.strongest(in_use.strongest));
    let is_named = planner.model.spec.is_some_and(|spec| spec.security.superuser_secret.is_some());
    CqlAccess {
        authentication: choices.authentication.unwrap_or(strictest.authentication),
        has_superuser: is_named || strictest.authentication > Authentication::None,
        lacks_tls: choices.has_own_tls,
        needs_tls: strictest.plain_ports == PlainPorts::Closed,
        needs_certificate: choices.client_certificates.unwrap_or(strictest.client_certificates),
    }
}

fn managed_config<'w>(model: &'w Model<'w>, desired: DesiredObjects<'w>) -> LazyManifest<'w> {
    let seeds = model.external_seeds().iter().flat_map(|seeds| seeds.split(','));
    let mut list = MemberList {
        nodes: desired.spec.nodes_broadcast_type(),
        clients: desired.spec.clients_broadcast_type(),
        is_ipv6: desired.is_ipv6(),
        external_seeds: seeds.filter_map(Address::parse).collect(),
        ..MemberList::default()
    };
    let mut members: Vec<_> = model.members().collect();
    members.sort_by_key(|member| (member.ordinal, &member.name));
    let entries = members.into_iter().filter_map(|member| {
        let address = list.service_address(&member.service?.addresses, list.nodes);
        Some(MemberListEntry {
            name: member.name.clone(),
            address,
            joined: member.state == MemberState::Joined,
        })
    });
    list.members = entries.collect();
    let (key, image) = (Kind::ConfigMap.named(names::managed_config(desired.name())), &model.version.image);
    LazyManifest::new(POD_FILES, key, (list.clone(), model.is_migrating, image), move || {
        desired.managed_config(&list, model.is_migrating, image)
    })
}

/// One for any member, and one for each by its host ID. Those that are no longer asked for are deleted.
fn ingresses<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>) -> Vec<LazyManifest<'w>> {
    let (model, mut all) = (planner.model, Vec::new());
    if let Some(options) = desired.ingress_options() {
        let members =
            model.members().filter(|member| member.service.is_some() && member.state == MemberState::Joined);
        let members =
            members.map(|member| (member.name.clone(), member.record().map(|own| own.host_id.as_str())));
        for (service, host) in members.chain([(names::client_service(desired.name()), None)]) {
            let key = Kind::Ingress.named(names::cql_ingress(&service));
            all.push(LazyManifest::new(groups::INGRESSES, key, host, move || {
                desired.cql_ingress(options, &service, host)
            }));
        }
    }
    let existing = model.world.of_kind(Kind::Ingress, "").map(|(key, _)| key);
    for key in existing.filter(|key| all.iter().all(|own| own.key != **key)) {
        let why = "which is no longer asked for";
        planner.in_group(groups::INGRESSES, |planner| {
            planner.delete(Disposable::Ingress, &key.name, "Deleted", why)
        });
    }
    all
}

/// There is no spec to build its StatefulSet from.
fn resize_removed_rack(planner: &mut Planner, rack: &Rack, replicas: u32) {
    if let Some(set) = rack.set.filter(|set| set.replicas != replicas) {
        let (key, patch) = (Kind::StatefulSet.named(&rack.set_name), json!({"spec": {"replicas": replicas}}));
        let message = format!("Scaled {key} from {} to {replicas} Pods.", set.replicas);
        planner.in_group(groups::template(rack.name), |planner| {
            planner.patch(key, set.object, patch, "RackScaled", message)
        });
    }
}

/// A rack keeps the ordinal that its Pods carry, so that reordering racks changes no Pod.
fn rack_ordinals(model: &Model) -> Vec<u32> {
    let of_pods = |rack: &Rack| rack.members.iter().find_map(|member| member.pod?.rack_ordinal);
    let live =
        || model.racks.iter().map(|rack| rack.set.and_then(|set| set.rack_ordinal).or_else(|| of_pods(rack)));
    let taken: BTreeSet<u32> = live().flatten().collect();
    let mut free = (0..).filter(|ordinal| !taken.contains(ordinal));
    live().map(|ordinal| ordinal.or_else(|| free.next()).unwrap_or_default()).collect()
}

/// A binding's role can't change, and its subjects are one field. So ours goes beside a user's of that name.
fn role_binding(planner: &mut Planner) -> ObjectKey {
    let usual = Kind::RoleBinding.named(names::member_account(&planner.world.cluster.name));
    let is_taken = planner.look_up(&usual).is_some_and(|found| stays_users(planner.world, &usual, found));
    if is_taken { Kind::RoleBinding.named(format!("{}-role", usual.name)) } else { usual }
}
