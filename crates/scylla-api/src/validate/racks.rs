//! The datacenter and its racks.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ResourceRequirements, VolumeMount};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;

use super::findings::Findings;
use super::syntax::{DNS_LABEL, DNS_NAME};
use crate::error::excerpt;
use crate::v1::{Datacenter, Rack, Storage};
use crate::{Quantity, limits, names};

const DATA_VOLUME: &str = "data";

pub(super) fn check(findings: &mut Findings, cluster: &str, datacenter: &Datacenter) {
    let Datacenter { name, racks } = datacenter;
    if !name.is_empty() || !racks.is_empty() {
        findings.syntax("spec.datacenter.name", name, &DNS_LABEL);
    }
    findings.at_most("spec.datacenter.racks", racks, limits::RACKS);
    let counts = racks.iter().map(|rack| rack.members).filter(|members| *members <= limits::MEMBERS);
    let (members, limit) = (counts.map(i64::from).sum::<i64>(), limits::MEMBERS);
    findings.require(
        members <= limit.into(),
        "spec.datacenter.racks",
        format_args!("have {members} members in all: keep at most {limit}, or use a second ScyllaCluster"),
    );
    findings.unique("spec.datacenter.racks", "name", racks.iter().map(|rack| rack.name.as_str()));
    for (index, rack) in racks.iter().enumerate() {
        let path = format!("spec.datacenter.racks[{index}]");
        let stateful_set = names::stateful_set(cluster, name, &rack.name);
        findings.require(
            stateful_set.len() <= limits::STATEFUL_SET_NAME,
            format_args!("{path}.name"),
            format_args!(
                "<cluster>-<datacenter>-<rack> is {:?}, of {} characters: shorten these names to {} in all",
                excerpt(&stateful_set),
                stateful_set.len(),
                limits::STATEFUL_SET_NAME
            ),
        );
        check_rack(findings, &path, rack);
    }
}

fn check_rack(findings: &mut Findings, path: &str, rack: &Rack) {
    findings.syntax(format_args!("{path}.name"), &rack.name, &DNS_LABEL);
    findings.require(
        (0..=limits::MEMBERS).contains(&rack.members),
        format_args!("{path}.members"),
        format_args!("is {}: write a number from 0 to {}", rack.members, limits::MEMBERS),
    );
    check_storage(findings, &format!("{path}.storage"), &rack.storage);
    check_scylla_limits(findings, path, &rack.resources);
    check_resources(findings, &format!("{path}.resources"), &rack.resources);
    check_resources(findings, &format!("{path}.agentResources"), &rack.agent_resources);
    if let Some(resources) = &rack.sidecar_resources {
        check_resources(findings, &format!("{path}.sidecarResources"), resources);
    }
    check_volumes(findings, &format!("{path}.volumes"), rack);
    check_mounts(findings, &format!("{path}.volumeMounts"), &rack.volume_mounts, rack);
    check_mounts(findings, &format!("{path}.agentVolumeMounts"), &rack.agent_volume_mounts, rack);
    for (key, name) in [
        ("scyllaConfig", &rack.scylla_config),
        ("scyllaAgentConfig", &rack.scylla_agent_config),
        ("priorityClassName", &rack.priority_class_name),
    ] {
        if let Some(name) = name {
            findings.syntax(format_args!("{path}.{key}"), name, &DNS_NAME);
        }
    }
    let service = rack.expose_options.as_ref().and_then(|options| options.node_service.as_ref());
    let path = format!("{path}.exposeOptions.nodeService");
    findings.meta(&path, service);
    let keys = service.iter().flat_map(|service| service.labels.keys().chain(service.annotations.keys()));
    super::network::check_no_orders(findings, &path, keys);
}

fn check_storage(findings: &mut Findings, path: &str, storage: &Storage) {
    let field = format!("{path}.capacity");
    if let Some(capacity) = findings.parse::<Quantity>(&field, &storage.capacity) {
        findings.require(capacity.is_positive(), field, "write a size above zero, such as 100Gi");
    }
    // An empty name asks for a volume of no class.
    if let Some(class) = storage.storage_class_name.as_deref().filter(|class| !class.is_empty()) {
        findings.syntax(format_args!("{path}.storageClassName"), class, &DNS_NAME);
    }
    findings.meta(format_args!("{path}.metadata"), storage.metadata.as_ref());
}

fn check_scylla_limits(findings: &mut Findings, path: &str, resources: &ResourceRequirements) {
    for (name, example) in [("cpu", "2"), ("memory", "8Gi")] {
        let limit = resources.limits.as_ref().and_then(|limits| limits.get(name));
        findings.require(
            limit.is_some_and(|limit| limit.0.parse() != Ok(Quantity::default())),
            format_args!("{path}.resources.limits.{name}"),
            format_args!("ScyllaDB sizes itself by this limit: set it above zero, such as {example}"),
        );
    }
}

fn check_resources(findings: &mut Findings, path: &str, resources: &ResourceRequirements) {
    let limits = parse_amounts(findings, &format!("{path}.limits"), resources.limits.as_ref());
    for (name, request) in parse_amounts(findings, &format!("{path}.requests"), resources.requests.as_ref()) {
        if let Some(limit) = limits.get(name).filter(|limit| request > **limit) {
            let message = format!("{request} is above the limit of {limit}: lower it, or raise the limit");
            findings.add(format_args!("{path}.requests.{name}"), message);
        }
    }
}

/// The amounts that are valid. The others are reported.
fn parse_amounts<'a>(
    findings: &mut Findings,
    path: &str,
    amounts: Option<&'a BTreeMap<String, QuantityText>>,
) -> BTreeMap<&'a str, Quantity> {
    let mut valid = BTreeMap::new();
    for (name, text) in amounts.into_iter().flatten() {
        let field = format!("{path}.{name}");
        match findings.parse::<Quantity>(&field, &text.0) {
            Some(amount) if amount.is_negative() => {
                findings.add(field, "write an amount that is not negative")
            }
            amount => valid.extend(amount.map(|amount| (name.as_str(), amount))),
        }
    }
    valid
}

fn check_volumes(findings: &mut Findings, path: &str, rack: &Rack) {
    let names = || rack.volumes.iter().map(|volume| volume.name.as_str());
    findings.unique(path, "name", names());
    for (index, name) in names().enumerate() {
        let field = format!("{path}[{index}].name");
        findings.syntax(&field, name, &DNS_LABEL);
        findings.require(
            name != DATA_VOLUME && name != "shared" && !name.starts_with("operator-"),
            field,
            "data, shared and names that start with operator- are the operator's: rename the volume",
        );
    }
}

fn check_mounts(findings: &mut Findings, path: &str, mounts: &[VolumeMount], rack: &Rack) {
    findings.unique(path, "mountPath", mounts.iter().map(|mount| mount.mount_path.trim_end_matches('/')));
    for (index, mount) in mounts.iter().enumerate() {
        findings.require(
            mount.name == DATA_VOLUME || rack.volumes.iter().any(|volume| volume.name == mount.name),
            format_args!("{path}[{index}].name"),
            format_args!("no volume is called {:?}: add it to the rack's volumes", excerpt(&mount.name)),
        );
        findings.require(
            !mount.mount_path.is_empty(),
            format_args!("{path}[{index}].mountPath"),
            "write the path to mount the volume at",
        );
    }
}
