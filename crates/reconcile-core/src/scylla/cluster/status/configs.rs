//! What has become of the user's configs, and which settings have no effect.

use std::collections::BTreeMap;
use std::time::Duration;

use scylla_api::names;
use scylla_api::v1::{ConfigStatus, NodeServiceType, ScyllaClusterSpec};
use scylla_protocol::files::{SNITCH_CONFIG, USER_CONFIG};

use crate::Note;
use crate::scylla::Kind;
use crate::scylla::cluster::model::{World, some_of};
use crate::scylla::cluster::objects::{DesiredObjects, user_config};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{LiveSettings, config_sources, text};

/// `is_ready` is whether every member runs with its rack's copies.
pub(super) fn statuses(world: &World, is_ready: bool) -> Vec<ConfigStatus> {
    let Some(desired) = DesiredObjects::of(&world.cluster) else { return Vec::new() };
    let (flags, mut found) = (&desired.parsed.flags, BTreeMap::new());
    for rack in &desired.spec.datacenter.racks {
        for source in config_sources(rack) {
            let Some(Some(original)) = world.user_configs.get(&source) else { continue };
            let copy = world
                .objects
                .get(&source.kind.named(names::user_config_copy(&desired.stateful_set_name(rack))));
            let is_copied = copy
                .zip(original.usable(source.kind, flags).ok())
                .is_some_and(|(copy, reading)| user_config::is_copied(reading, flags, copy));
            let version = text(&original.object["metadata"]["resourceVersion"]);
            found.entry(source).or_insert((version, is_ready)).1 &= is_copied;
        }
    }
    let statuses = found.into_iter().map(|(source, (version, is_rolled_out))| {
        let mut status = ConfigStatus::default();
        status.rolled_out_version = is_rolled_out.then(|| version.clone());
        (status.kind, status.name, status.observed_version) = (source.kind.to_string(), source.name, version);
        status
    });
    statuses.collect()
}

/// For the settings that need no restart. The kubelet takes up to a minute or two to bring them into a Pod.
pub(super) fn explain_reload(planner: &mut Planner) {
    for rack in &planner.model.racks {
        let copy = planner.world.objects.get(&Kind::ConfigMap.named(names::user_config_copy(&rack.set_name)));
        let Some(live) = copy.and_then(|copy| copy.live_settings()).filter(|live| !live.values.is_empty())
        else {
            continue;
        };
        let wanted = LiveSettings::fingerprint(&live.values);
        for member in
            rack.members.iter().filter(|member| member.is_ready() && member.is_updated() == Some(true))
        {
            let shown =
                planner.once(|reader| reader.view(member)).ok().and_then(|view| view.live_config.as_ref());
            let Some(shown) = shown.filter(|shown| shown.fingerprint != wanted || !shown.refused.is_empty())
            else {
                continue;
            };
            planner.recheck_within(Duration::from_secs(2));
            if shown.fingerprint == wanted {
                let message = format!(
                    "Member {} has not taken the new {}. A value that was set through CQL wins until a restart: change \
                     spec.forceRedeploymentReason.",
                    member.name,
                    shown.refused.join(", ")
                );
                planner.problem("SettingNotApplied", message);
            } else {
                planner.wait(
                    "ReloadingConfig",
                    format!("Rack {} is taking up new settings, with no restart.", rack.name),
                );
            }
        }
    }
}

/// What is declared and has no effect.
pub(crate) fn ignored_settings(world: &World) -> Vec<Note> {
    let Ok(parsed) = &world.cluster.spec else { return Vec::new() };
    let mut found =
        Vec::from_iter(ignored_fields(&parsed.spec).map(|field| format!("spec.{field} has no effect.")));
    found.extend(ignored_counts(&parsed.spec));
    let has_host = |host: &String| {
        let records = world.objects.values().filter_map(|object| object.service()?.record.as_ref());
        records.into_iter().any(|record| record.host_id == *host)
    };
    let unknown =
        Vec::from_iter(parsed.spec.decommission_hosts.iter().filter(|host| !has_host(host)).cloned());
    found.extend((!unknown.is_empty()).then(|| {
        format!(
            "spec.decommissionHosts has hosts that are no members, and can be taken out: {}.",
            some_of(&unknown)
        )
    }));
    let first_secret = parsed.spec.datacenter.racks.first().map(|rack| config_sources(rack)[1].clone());
    let token_of = |key| world.user_configs.get(key)?.as_ref()?.reading.as_ref().ok()?.token.as_ref();
    for (source, config) in
        world.user_configs.iter().filter_map(|(key, config)| Some((key, config.as_ref()?)))
    {
        let overridden = config.reading.as_ref().map(|own| own.overridden(&parsed.flags)).unwrap_or_default();
        found.extend(overridden.into_iter().map(|name| {
            format!("{source}: {name} in {USER_CONFIG} has no effect, since the spec or the operator sets it by a flag.")
        }));
        found.extend(config.ignored_properties().into_iter().map(|name| {
            format!(
                "{source}: {name} in {SNITCH_CONFIG} has no effect. Only dc_suffix is taken from that file."
            )
        }));
        if source.kind == Kind::Secret
            && token_of(source).is_some()
            && token_of(source) != first_secret.as_ref().and_then(token_of)
        {
            found
                .push(format!("{source}: auth_token has no effect, since all agents have the first rack's."));
        }
    }
    found.into_iter().map(|message| Note::new("SettingIgnored", message)).collect()
}

fn ignored_counts(spec: &ScyllaClusterSpec) -> Option<String> {
    let count = spec.members_per_rack?;
    let racks = spec.datacenter.racks.iter().filter(|rack| spec.members_of(rack) != rack.members);
    let names = Vec::from_iter(racks.map(|rack| rack.name.clone()));
    (!names.is_empty()).then(|| {
        format!(
            "spec.membersPerRack is {count}, so members has no effect in these racks: {}.",
            some_of(&names)
        )
    })
}

fn ignored_fields(spec: &ScyllaClusterSpec) -> impl Iterator<Item = &'static str> {
    let options = spec.expose_options.as_ref();
    let ingress = options.and_then(|options| options.cql.as_ref()?.ingress.as_ref());
    let is_balanced = spec.node_service_type() == NodeServiceType::LoadBalancer;
    let unbalanced = options.and_then(|options| options.node_service.as_ref()).filter(|_| !is_balanced);
    let fields = [
        ("cpuset", spec.cpuset),
        ("genericUpgrade", spec.generic_upgrade.is_some()),
        ("exposeOptions.cql.ingress.disabled", ingress.is_some_and(|own| own.disabled == Some(true))),
        ("exposeOptions.cql.ingress.labels", ingress.is_some_and(|own| !own.labels.is_empty())),
        (
            "exposeOptions.nodeService.allocateLoadBalancerNodePorts",
            unbalanced.is_some_and(|own| own.allocate_load_balancer_node_ports.is_some()),
        ),
        (
            "exposeOptions.nodeService.externalTrafficPolicy",
            unbalanced.is_some_and(|own| own.external_traffic_policy.is_some()),
        ),
        (
            "exposeOptions.nodeService.loadBalancerClass",
            unbalanced.is_some_and(|own| own.load_balancer_class.is_some()),
        ),
    ];
    fields.into_iter().filter_map(|(field, is_set)| is_set.then_some(field))
}
