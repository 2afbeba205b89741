//! Which objects a cluster should have, and the steps that bring them in line.

pub(crate) mod ingress;
pub(crate) mod manifests;
pub(crate) mod user_config;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use scylla_api::{labels, names};
use serde_json::json;

use crate::scylla::cluster::Action;
use crate::scylla::cluster::certificates;
use crate::scylla::cluster::model::member::{RackState, Racks};
use crate::scylla::cluster::objects::manifests::{DesiredObjects, Form, MemberServices, RackShape};
use crate::scylla::cluster::objects::user_config::UserConfigs;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{Cluster, Object};
use crate::scylla::{Kind, Manifest, ObjectKey};
use scylla_protocol::Address;
use scylla_protocol::{MemberList, MemberListEntry};

/// An object that should exist. Its manifest is built only if the object isn't known to match it.
pub(crate) struct LazyManifest<'a> {
    pub key: ObjectKey,
    /// A hash of all that the manifest is built from.
    inputs: u64,
    build: Box<dyn FnOnce() -> Form + 'a>,
}

impl<'a> LazyManifest<'a> {
    /// `inputs` is whatever `build` reads, beyond the ScyllaCluster and the live object.
    pub fn new<F: Into<Form>>(
        desired: DesiredObjects,
        key: ObjectKey,
        inputs: impl Hash,
        build: impl FnOnce() -> F + 'a,
    ) -> Self {
        let mut hasher = DefaultHasher::new();
        (desired.cluster.inputs, inputs).hash(&mut hasher);
        Self { key, inputs: hasher.finish(), build: Box::new(|| build().into()) }
    }
}

/// In the order in which to apply them: whatever a Pod needs comes before its StatefulSet.
pub(crate) fn desired<'a, 'w: 'a>(
    planner: &mut Planner<'w>,
    desired: DesiredObjects<'a>,
    racks: &'a Racks<'w>,
    replicas: &[u32],
    configs: &mut UserConfigs<'a>,
) -> Vec<LazyManifest<'a>> {
    let (cluster, token, has_go_pods) = (desired.name(), configs.token.clone(), racks.has_go_pods);
    let mut members: Vec<_> = racks.members().map(|member| member.name.clone()).collect();
    members.sort();
    let plain = |key, build: fn(&DesiredObjects<'a>) -> Manifest| {
        LazyManifest::new(desired, key, (), move || build(&desired))
    };
    let account = names::member_account(cluster);
    let client = Kind::Service.named(names::client_service(cluster));
    let live_client = planner.world.objects.get(&client).and_then(|object| object.service());
    let mut wanted = vec![
        plain(Kind::ServiceAccount.named(&account), DesiredObjects::service_account),
        LazyManifest::new(desired, Kind::Role.named(&account), members.clone(), move || {
            desired.role(&members)
        }),
        plain(Kind::RoleBinding.named(&account), DesiredObjects::role_binding),
        LazyManifest::new(
            desired,
            Kind::Secret.named(names::auth_token(cluster)),
            token.clone(),
            move || desired.auth_token(token.expose()),
        ),
        plain(
            Kind::ConfigMap.named(names::managed_agent_config(cluster)),
            DesiredObjects::managed_agent_config,
        ),
        LazyManifest::new(desired, client, (), move || desired.client_service(live_client)),
        plain(Kind::PodDisruptionBudget.named(cluster), DesiredObjects::disruption_budget),
    ];
    wanted.append(&mut configs.copies);
    wanted.extend(ingress::desired(planner, desired, racks));

    let (member_list, image) = (member_list(desired, racks), &racks.version.image);
    let mut last = vec![LazyManifest::new(
        desired,
        Kind::ConfigMap.named(names::managed_config(cluster)),
        (member_list.clone(), has_go_pods, image),
        move || desired.managed_config(&member_list, has_go_pods, image),
    )];
    let mut all_have_addresses = true;
    for (index, ((rack, &replicas), ordinal)) in
        racks.all.iter().zip(replicas).zip(rack_ordinals(racks)).enumerate()
    {
        let services = Rc::new(MemberServices::new(desired, rack.name, rack.spec));
        for member in rack.members.iter().take(replicas as usize) {
            let services = Rc::clone(&services);
            wanted.push(LazyManifest::new(desired, Kind::Service.named(&member.name), (), move || {
                services.build(&member.name, member.service.map(|own| *own))
            }));
            all_have_addresses &= member.service.is_some();
        }
        let Some(spec) = rack.spec else {
            resize_removed_rack(planner, rack, replicas);
            continue;
        };
        wanted.push(LazyManifest::new(
            desired,
            Kind::ConfigMap.named(names::snitch_config(cluster, rack.name)),
            (),
            move || desired.snitch_config(spec),
        ));
        // A member that started without the user's config might run without authentication.
        if configs.are_usable || replicas <= rack.replicas() {
            let shape = RackShape {
                ordinal,
                replicas,
                image,
                configs: configs.meanings.get(index).copied().unwrap_or_default(),
                sidecar_image: &planner.world.sidecar_image,
            };
            last.push(LazyManifest::new(
                desired,
                Kind::StatefulSet.named(&rack.set_name),
                shape,
                move || desired.stateful_set(spec, &shape, rack.set.map(|set| *set)),
            ));
        }
    }
    // No member starts before all addresses are in the member list, for its seeds, and in its certificate.
    if all_have_addresses {
        wanted.extend(certificates::desired(planner, desired, racks));
        wanted.extend(last);
    } else {
        last.iter().for_each(|later| _ = planner.look_up(&later.key));
    }
    wanted
}

/// A StatefulSet that keeps another's template is never applied, and so gets no owner that way.
pub(crate) fn adopt_kept_sets(planner: &mut Planner, desired: DesiredObjects, racks: &Racks) {
    for rack in &racks.all {
        if let Some(set) = rack.set.filter(|set| set.object.controller.is_none() && !set.object.deleting) {
            let (key, version) = (Kind::StatefulSet.named(&rack.set_name), set.object.version.clone());
            let message = format!("Adopted {key}, which had no owner.");
            let patch = json!({"metadata": {"ownerReferences": [desired.owner_reference()]}});
            planner.plan.act(Action::Patch { key, version, patch }, "Adopted", message);
        }
    }
}

/// There is no spec to build its StatefulSet from.
fn resize_removed_rack(planner: &mut Planner, rack: &RackState, replicas: u32) {
    if let Some(set) = rack.set.filter(|set| set.replicas != replicas) {
        let (key, version) = (Kind::StatefulSet.named(&rack.set_name), set.object.version.clone());
        let message = format!("Scaled {key} from {} to {replicas} Pods.", set.replicas);
        planner.plan.act(
            Action::Patch { key, version, patch: json!({"spec": {"replicas": replicas}}) },
            "RackScaled",
            message,
        );
    }
}

/// A rack keeps the ordinal that its Pods carry, so that reordering racks changes no Pod.
fn rack_ordinals(racks: &Racks) -> Vec<u32> {
    let of_pods = |rack: &RackState| rack.members.iter().find_map(|member| member.pod?.rack_ordinal);
    let live =
        || racks.all.iter().map(|rack| rack.set.and_then(|set| set.rack_ordinal).or_else(|| of_pods(rack)));
    let taken: BTreeSet<u32> = live().flatten().collect();
    let mut free = (0..).filter(|ordinal| !taken.contains(ordinal));
    live().map(|ordinal| ordinal.or_else(|| free.next()).unwrap_or_default()).collect()
}

fn member_list(desired: DesiredObjects, racks: &Racks) -> MemberList {
    let seeds = racks.external_seeds.iter().flat_map(|seeds| seeds.split(','));
    let mut member_list = MemberList {
        nodes: desired.spec.nodes_broadcast_type(),
        clients: desired.spec.clients_broadcast_type(),
        is_ipv6: desired.is_ipv6(),
        external_seeds: seeds.filter_map(Address::parse).collect(),
        ..MemberList::default()
    };
    let mut members: Vec<_> = racks.members().collect();
    members.sort_by_key(|member| (member.ordinal, &member.name));
    let entries = members.into_iter().filter_map(|member| {
        let address = member_list.service_address(&member.service?.addresses, member_list.nodes);
        Some(MemberListEntry { name: member.name.clone(), address, joined: member.is_joined() })
    });
    member_list.members = entries.collect();
    member_list
}

/// Plans the applies. Breaks if there are any, or a name is not ours to use: what follows assumes
/// that the objects are in place.
pub(crate) fn sync(planner: &mut Planner, racks: &Racks, wanted: Vec<LazyManifest>) -> ControlFlow<()> {
    let world = planner.world;
    let found: Vec<_> = wanted.iter().map(|object| planner.look_up(&object.key)).collect();
    let mut all_ours = true;
    for (key, object) in &world.objects {
        all_ours &= match key.kind {
            Kind::Pod | Kind::PersistentVolumeClaim => true,
            _ if world.owns(object) => true,
            _ => check_harmless(
                planner,
                &world.cluster,
                key,
                object,
                wanted.iter().any(|wanted| wanted.key == *key),
            ),
        };
    }
    for (member, claim) in racks.members().filter_map(|member| Some((member, member.claim?))) {
        if let Some(other) = claim.object.cluster.as_ref().filter(|other| **other != world.cluster.name) {
            report_collision(planner, &member.claim_key(), &format!("belongs to ScyllaCluster {other}"));
            all_ours = false;
        }
    }
    if !all_ours {
        planner.plan.steps.clear();
        return ControlFlow::Break(());
    }
    let earlier_steps = planner.plan.steps.len();
    for (wanted, object) in wanted.into_iter().zip(found) {
        if planner.has_questions() {
            // This plan will be thrown away, so nothing is built for it.
            return ControlFlow::Break(());
        }
        if object.is_none_or(|object| object.matches_inputs.load(Ordering::Relaxed) != wanted.inputs) {
            match ((wanted.build)(), object) {
                (Form::Whole(manifest), _) => plan_apply(planner, manifest, object, wanted.inputs),
                (Form::Part(Some(patch)), Some(object)) if !object.deleting => {
                    let message = format!("Updated {}, which keeps its Pod template.", wanted.key);
                    let action = Action::Patch { key: wanted.key, version: object.version.clone(), patch };
                    planner.plan.act(action, "Updated", message);
                }
                (Form::Part(_), _) => {
                    object.iter().for_each(|own| own.matches_inputs.store(wanted.inputs, Ordering::Relaxed))
                }
            }
        }
    }
    if planner.plan.steps.len() > earlier_steps { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn plan_apply(planner: &mut Planner, manifest: Rc<Manifest>, object: Option<&Object>, inputs: u64) {
    let key = manifest.key.clone();
    let Some(object) = object else {
        let action = Action::Create(Rc::unwrap_or_clone(manifest));
        return planner.plan.act(action, "Created", format!("Created {key}."));
    };
    if object.deleting {
        return planner
            .plan
            .wait("WaitingForDeletion", format!("{key} is being deleted, and will then be made again."));
    }
    let fingerprint = manifest.body["metadata"]["annotations"][labels::MANAGED_HASH].as_str();
    let resized = object.stateful_set().zip(manifest.body["spec"]["replicas"].as_u64());
    let (reason, message) = match resized.filter(|(set, replicas)| u64::from(set.replicas) != *replicas) {
        _ if object.controller.is_none() => ("Adopted", format!("Adopted {key}, which had no owner.")),
        Some((set, replicas)) => {
            ("RackScaled", format!("Scaled {key} from {} to {replicas} Pods.", set.replicas))
        }
        None if object.applied != fingerprint.and_then(|text| text.parse().ok()) => {
            ("Updated", format!("Updated {key}."))
        }
        None if !object.owned.cover(&manifest.body) => {
            ("Restored", format!("Restored {key}, which someone had edited."))
        }
        None => return object.matches_inputs.store(inputs, Ordering::Relaxed),
    };
    let manifest = Rc::unwrap_or_clone(manifest);
    planner.plan.act(Action::Update { manifest, version: object.version.clone() }, reason, message);
}

/// Whether the cluster can go on beside an object that it doesn't own. Says why not, if not.
fn check_harmless(
    planner: &mut Planner,
    cluster: &Cluster,
    key: &ObjectKey,
    object: &Object,
    is_needed: bool,
) -> bool {
    let is_labelled = object.cluster.as_ref() == Some(&cluster.name);
    match &object.controller {
        Some(owner) if owner.kind == "ScyllaCluster" && owner.name == cluster.name => {
            let message = "Kubernetes is still removing the objects of an earlier cluster with this name.";
            planner.plan.wait("WaitingForDeletion", message);
        }
        // Copied labels, on something that we don't need.
        Some(_) if is_labelled && !is_needed => return true,
        Some(owner) => report_collision(planner, key, &format!("belongs to {} {}", owner.kind, owner.name)),
        None => report_collision(planner, key, "was not made for this cluster"),
    }
    false
}

fn report_collision(planner: &mut Planner, key: &ObjectKey, whose: &str) {
    let message =
        format!("{key} {whose}, so nothing is changed. Remove it, or use another cluster or rack name.");
    planner.plan.problem("NameCollision", message);
    // No watch of ours reports that it has gone.
    planner.plan.recheck_within(Duration::from_secs(15));
}
