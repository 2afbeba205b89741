//! Fields that the API accepts and this release doesn't act on. None is ignored in silence.

use std::ops::ControlFlow;

use scylla_api::v1::{BroadcastType, NodeServiceType, ScyllaClusterSpec};

use super::pass::Pass;
use crate::scylla::build::Blueprint;

/// Breaks if going on without a field would build a ring that can't be corrected later.
pub(super) fn report(pass: &mut Pass, blueprint: Blueprint) -> ControlFlow<()> {
    if let Some(fields) = list(&ignored(blueprint.spec)) {
        let message = format!("This release does not act on {fields}. The rest of the spec is carried out.");
        pass.plan.problem("NotImplemented", message);
    }
    let Some(fields) = list(&blocking(blueprint.spec)) else { return ControlFlow::Continue(()) };
    let message = format!(
        "This release does not act on {fields}. Members would get the wrong addresses or peers, so nothing is changed."
    );
    pass.plan.problem("NotImplemented", message);
    ControlFlow::Break(())
}

fn list(fields: &[(&str, bool)]) -> Option<String> {
    let set: Vec<_> =
        fields.iter().filter(|(_, is_set)| *is_set).map(|(field, _)| format!("spec.{field}")).collect();
    (!set.is_empty()).then(|| set.join(", "))
}

fn blocking(spec: &ScyllaClusterSpec) -> [(&'static str, bool); 5] {
    let by_service = BroadcastType::ServiceClusterIP;
    [
        ("externalSeeds", !spec.external_seeds.is_empty()),
        ("network.ipFamilies", spec.network.ip_families.iter().any(|family| family != "IPv4")),
        ("exposeOptions.nodeService.type", spec.node_service_type() != NodeServiceType::ClusterIP),
        ("exposeOptions.broadcastOptions.nodes", spec.nodes_broadcast_type() != by_service),
        ("exposeOptions.broadcastOptions.clients", spec.clients_broadcast_type() != by_service),
    ]
}

fn ignored(spec: &ScyllaClusterSpec) -> Vec<(&'static str, bool)> {
    let expose = spec.expose_options.as_ref();
    let tunes_services = expose.and_then(|expose| expose.node_service.as_ref()).is_some_and(|service| {
        !service.labels.is_empty()
            || !service.annotations.is_empty()
            || service.external_traffic_policy.is_some()
            || service.internal_traffic_policy.is_some()
            || service.allocate_load_balancer_node_ports.is_some()
            || service.load_balancer_class.is_some()
    });
    let family_policy = spec.network.ip_family_policy.as_str();
    vec![
        ("alternator", spec.alternator.is_some()),
        (
            "datacenter.racks[].exposeOptions",
            spec.datacenter.racks.iter().any(|rack| rack.expose_options.is_some()),
        ),
        ("dnsDomains", !spec.dns_domains.is_empty()),
        ("enableParallelNodeOperations", spec.enable_parallel_node_operations == Some(true)),
        ("exposeOptions.cql", expose.is_some_and(|expose| expose.cql.is_some())),
        ("exposeOptions.nodeService", tunes_services),
        (
            "minTerminationGracePeriodSeconds",
            spec.min_termination_grace_period_seconds.is_some_and(|s| s > 0),
        ),
        ("network.hostNetworking", spec.network.host_networking),
        ("network.ipFamilyPolicy", !matches!(family_policy, "" | "SingleStack")),
        ("readinessGates", !spec.readiness_gates.is_empty()),
        ("sysctls", !spec.sysctls.is_empty()),
    ]
}
