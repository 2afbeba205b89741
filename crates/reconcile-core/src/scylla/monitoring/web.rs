//! What Grafana and Prometheus both have: an account, a Service, an Ingress, and a place to run.

use std::collections::BTreeSet;

use scylla_api::v1::Placement;
use scylla_api::v1alpha1::{WebExposeOptions, WebIngress};
use serde_json::{Value, json};

use super::planner::Planner;
use super::world::{ACCOUNT, INGRESS, SERVICE, World};

pub(super) struct Web<'w> {
    /// `grafana` or `prometheus`.
    pub component: &'static str,
    pub port: (&'static str, u16),
    pub exposure: &'w WebExposeOptions,
}

impl Web<'_> {
    /// The name of its objects.
    pub fn name(&self, world: &World) -> String {
        format!("{}-{}", world.monitoring.name, self.component)
    }

    fn ingress(&self) -> Option<&WebIngress> {
        self.exposure
            .web_interface
            .ingress
            .as_ref()
            .filter(|own| !own.disabled && !own.dns_domains.is_empty())
    }

    /// For its certificate.
    pub fn hosts(&self, world: &World) -> BTreeSet<String> {
        let (name, namespace) = (self.name(world), &world.monitoring.namespace);
        let endings = [
            String::new(),
            format!(".{namespace}.svc"),
            format!(".{namespace}.svc.{}", world.operator_config.cluster_domain),
        ];
        let outside = self.ingress().into_iter().flat_map(|own| own.dns_domains.clone());
        endings.iter().map(|ending| format!("{name}{ending}")).chain(outside).collect()
    }

    pub fn keep(&self, planner: &mut Planner, pods: &Value) {
        let (world, suffix, (port_name, port)) = (planner.world, format!("-{}", self.component), self.port);
        planner.keep(world.key(ACCOUNT, &suffix), json!({}));
        let ports = json!([{"name": port_name, "port": port, "targetPort": port_name}]);
        planner.keep(world.key(SERVICE, &suffix), json!({"spec": {"selector": pods, "ports": ports}}));
        let Some(ingress) = self.ingress() else { return planner.remove(world.key(INGRESS, &suffix)) };
        let backend = json!({"service": {"name": self.name(world), "port": {"number": port}}});
        let rule = |host| json!({"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}});
        let spec = json!({
            "ingressClassName": Some(&ingress.ingress_class_name).filter(|class| !class.is_empty()),
            "rules": Vec::from_iter(ingress.dns_domains.iter().map(rule)),
        });
        planner.keep(
            world.key(INGRESS, &suffix),
            json!({"metadata": {"annotations": ingress.annotations}, "spec": spec}),
        );
    }
}

/// The fields that a Pod's spec and a Prometheus's have in common. They meet the restricted Pod Security Standard.
pub(super) fn pod_fields(world: &World, placement: &Placement, user_id: u32) -> Value {
    let user_id = (!world.assigns_user_ids).then_some(user_id);
    json!({
        "securityContext": {"runAsNonRoot": true, "runAsUser": user_id, "fsGroup": user_id, "seccompProfile": {"type": "RuntimeDefault"}},
        "affinity": {
            "nodeAffinity": placement.node_affinity,
            "podAffinity": placement.pod_affinity,
            "podAntiAffinity": placement.pod_anti_affinity,
        },
        "tolerations": Some(&placement.tolerations).filter(|own| !own.is_empty()),
        "topologySpreadConstraints": Some(&placement.topology_spread_constraints).filter(|own| !own.is_empty()),
    })
}
