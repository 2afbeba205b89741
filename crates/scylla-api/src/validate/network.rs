//! IP families, Services and the addresses that members broadcast.

use super::findings::Findings;
use super::syntax::{DNS_NAME, DOMAIN, QUALIFIED_NAME, SEED};
use crate::v1::{
    Broadcast, BroadcastType, CqlIngress, Network, NodeService, NodeServiceType, ScyllaClusterSpec,
};
use crate::{labels, limits};

pub(super) fn check(findings: &mut Findings, spec: &ScyllaClusterSpec) {
    check_pod_network(findings, &spec.network);
    findings.at_most("spec.dnsDomains", &spec.dns_domains, limits::HOSTS);
    findings.each("spec.dnsDomains", &spec.dns_domains, &DOMAIN);
    findings.each("spec.externalSeeds", &spec.external_seeds, &SEED);

    let Some(options) = &spec.expose_options else { return };
    if let Some(service) = &options.node_service {
        check_node_service(findings, service);
    }
    let broadcasts = options.broadcast_options.as_ref();
    check_broadcast(findings, "nodes", broadcasts.and_then(|options| options.nodes.as_ref()), spec);
    check_broadcast(findings, "clients", broadcasts.and_then(|options| options.clients.as_ref()), spec);
    if let Some(ingress) = options.cql.as_ref().and_then(|cql| cql.ingress.as_ref()) {
        check_ingress(findings, ingress, spec);
    }
}

fn check_pod_network(findings: &mut Findings, network: &Network) {
    if let Some(policy) = &network.dns_policy {
        // `None` needs a dnsConfig, which a ScyllaCluster has no field for.
        findings.one_of(
            "spec.network.dnsPolicy",
            policy,
            &["ClusterFirstWithHostNet", "ClusterFirst", "Default"],
        );
    }
    let families = &network.ip_families;
    if families.is_empty() {
        return;
    }
    for (index, family) in families.iter().enumerate() {
        let field = format!("spec.network.ipFamilies[{index}]");
        findings.one_of(&field, family, &["IPv4", "IPv6"]);
        findings.require(!families[..index].contains(family), field, "list each family once");
    }
    let policies = ["SingleStack", "PreferDualStack", "RequireDualStack"];
    let allowed = if families.len() == 1 { &policies[..] } else { &policies[1..] };
    findings.one_of("spec.network.ipFamilyPolicy", &network.ip_family_policy, allowed);
}

fn check_node_service(findings: &mut Findings, service: &NodeService) {
    let path = "spec.exposeOptions.nodeService";
    findings.labels(path, &service.labels);
    findings.annotations(path, &service.annotations);
    check_no_orders(findings, path, service.labels.keys().chain(service.annotations.keys()));
    if let Some(class) = &service.load_balancer_class {
        findings.syntax(format_args!("{path}.loadBalancerClass"), class, &QUALIFIED_NAME);
    }
    for (key, policy) in [
        ("externalTrafficPolicy", &service.external_traffic_policy),
        ("internalTrafficPolicy", &service.internal_traffic_policy),
    ] {
        if let Some(policy) = policy {
            findings.one_of(format_args!("{path}.{key}"), policy, &["Cluster", "Local"]);
        }
    }
}

/// On every member's Service for good, these would replace it without end, or overwrite its record.
pub(super) fn check_no_orders<'a>(
    findings: &mut Findings,
    path: &str,
    keys: impl Iterator<Item = &'a String>,
) {
    use labels::{
        ACCEPT_DATA_LOSS, CLEANUP_DUE, HOST_ID, HOST_VOLUME, JOINED, LEFT_HOST_ID, LOST, ORDER, REBUILD,
        RECOVERY, RECOVERY_REQUEST, REFUSAL, REPLACE, SNAPSHOTS,
    };
    let own = [
        ACCEPT_DATA_LOSS,
        CLEANUP_DUE,
        HOST_ID,
        HOST_VOLUME,
        JOINED,
        LEFT_HOST_ID,
        LOST,
        ORDER,
        REBUILD,
        RECOVERY,
        RECOVERY_REQUEST,
        REFUSAL,
        REPLACE,
        SNAPSHOTS,
    ];
    for key in keys.filter(|key| own.contains(&key.as_str())) {
        findings.add(path, format_args!("{key} is about one member at one time: remove it"));
    }
}

fn check_broadcast(
    findings: &mut Findings,
    key: &str,
    broadcast: Option<&Broadcast>,
    spec: &ScyllaClusterSpec,
) {
    let path = format!("spec.exposeOptions.broadcastOptions.{key}");
    let service = spec.node_service_type();
    match broadcast.map(|broadcast| broadcast.type_).unwrap_or_default() {
        BroadcastType::ServiceClusterIP => findings.require(
            service != NodeServiceType::Headless,
            format_args!("{path}.type"),
            "a Headless nodeService has no cluster IP to broadcast: write PodIP",
        ),
        BroadcastType::ServiceLoadBalancerIngress => findings.require(
            service == NodeServiceType::LoadBalancer,
            format_args!("{path}.type"),
            "ServiceLoadBalancerIngress needs a load balancer: set nodeService.type to LoadBalancer",
        ),
        BroadcastType::PodIP => {
            if let Some(options) = broadcast.and_then(|broadcast| broadcast.pod_ip.as_ref()) {
                findings.one_of(format_args!("{path}.podIP.source"), &options.source, &["Status"]);
            }
        }
    }
}

fn check_ingress(findings: &mut Findings, ingress: &CqlIngress, spec: &ScyllaClusterSpec) {
    let path = "spec.exposeOptions.cql.ingress";
    findings.require(
        !spec.dns_domains.is_empty(),
        "spec.dnsDomains",
        format_args!("add a domain for {path}"),
    );
    findings.annotations(path, &ingress.annotations);
    if let Some(class) = &ingress.ingress_class_name {
        findings.syntax(format_args!("{path}.ingressClassName"), class, &DNS_NAME);
    }
}
