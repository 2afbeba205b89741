//! Services, Ingresses and the disruption budget.

use std::cell::RefCell;
use std::rc::Rc;

use scylla_api::v1::{CqlIngress, NodeServiceType, Rack};
use scylla_api::{labels, names};
use serde_json::{Value, json};

use super::desired::{DesiredObjects, Form, moving_in, with};
use super::pod::MEMBER_POD;
use super::tls::cql_host;
use crate::scylla::observed::{CLOSED_PORT, FIELD_MANAGER, Service};
use crate::scylla::{Kind, Manifest};

const PORTS: [(&str, i32); 12] = [
    ("inter-node-communication", 7000),
    ("ssl-inter-node-communication", 7001),
    ("cql", 9042),
    ("cql-ssl", 9142),
    ("cql-shard-aware", 19042),
    ("cql-ssl-shard-aware", 19142),
    ("jmx-monitoring", 7199),
    ("agent-api", 10001),
    ("prometheus", 9180),
    ("agent-prometheus", 5090),
    ("node-exporter", 9100),
    ("thrift", 9160),
];

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// Builds the Services of a rack's members. They differ only in name, so each is the last one renamed:
/// building hundreds anew would take most of the time of a plan.
pub(crate) struct MemberServices<'a> {
    desired: DesiredObjects<'a>,
    rack_name: &'a str,
    rack: Option<&'a Rack>,
    /// For a live Service with one address family, and with two.
    last: RefCell<[Option<Rc<Manifest>>; 2]>,
}

impl<'a> MemberServices<'a> {
    /// A rack that has left the spec has only its name.
    pub fn new(desired: DesiredObjects<'a>, rack_name: &'a str, rack: Option<&'a Rack>) -> Self {
        Self { desired, rack_name, rack, last: RefCell::default() }
    }

    pub fn build(&self, member: &str, live: Option<&Service>) -> Form {
        let is_dual_stack = live.is_some_and(|live| live.is_dual_stack);
        let last = &mut self.last.borrow_mut()[usize::from(is_dual_stack)];
        let nameless = || self.desired.nameless_member_service(self.rack_name, self.rack, is_dual_stack);
        let mut body = last.take().map_or_else(nameless, Rc::unwrap_or_clone).body;
        body["spec"]["selector"][POD_NAME] = member.into();
        let mut manifest =
            Rc::clone(last.insert(Manifest::new(Kind::Service.named(member), body, FIELD_MANAGER).into()));
        // Its fingerprint stays, so that letting go of it takes no further write.
        if live.is_some_and(Service::has_unfinished_change) {
            Rc::make_mut(&mut manifest).body["metadata"]
                .as_object_mut()
                .map(|own| own.remove("ownerReferences"));
        }
        Form::Whole(manifest)
    }
}

impl<'a> DesiredObjects<'a> {
    fn service_spec(&self, selector: Value, is_dual_stack: bool) -> Value {
        let ports =
            PORTS.into_iter().chain(self.alternator().into_iter().flat_map(|alternator| alternator.ports()));
        let network = &self.spec.network;
        let has_families = !network.ip_families.is_empty();
        // Under a dual-stack policy Kubernetes adds the second family, and refuses a write that lacks it.
        let keeps_both = network.ip_family_policy != "SingleStack" && is_dual_stack;
        let families = if self.is_ipv6() { ["IPv6", "IPv4"] } else { ["IPv4", "IPv6"] };
        let count = if has_families && keeps_both { 2 } else { network.ip_families.len().clamp(1, 2) };
        let spec = json!({
            "type": "ClusterIP",
            "ipFamilies": families[..count],
            "ipFamilyPolicy": has_families.then_some(&network.ip_family_policy),
        });
        let ports = ports.map(|(name, port)| json!({"name": name, "port": port})).collect();
        moving_in(spec, [("selector", selector), ("ports", ports)])
    }

    pub fn client_service(&self, live: Option<&Service>, is_closed: bool) -> Manifest {
        let selector = json!(with(self.cluster_labels(), [MEMBER_POD]));
        let mut spec = self.service_spec(selector, live.is_some_and(|live| live.is_dual_stack));
        let is_for_clients = |name: &str| name.starts_with("cql") || name.starts_with("alternator");
        for port in spec["ports"].as_array_mut().into_iter().flatten() {
            if is_closed && port["name"].as_str().is_some_and(is_for_clients) {
                port["targetPort"] = CLOSED_PORT.into();
            }
        }
        let labels = with(self.cluster_labels(), [(labels::SERVICE_TYPE, "identity")]);
        self.object(Kind::Service, names::client_service(self.name()), labels, json!({"spec": spec}))
    }

    fn nameless_member_service(&self, rack_name: &str, rack: Option<&Rack>, is_dual_stack: bool) -> Manifest {
        let options = self.spec.expose_options.as_ref().and_then(|options| options.node_service.clone());
        let mut options = options.unwrap_or_default();
        if let Some(own) = rack.and_then(|rack| rack.expose_options.as_ref()?.node_service.clone()) {
            options.labels.extend(own.labels);
            options.annotations.extend(own.annotations);
        }
        let mut spec = self.service_spec(json!({}), is_dual_stack);
        // Peers must reach a node for it to become ready.
        spec["publishNotReadyAddresses"] = true.into();
        spec["internalTrafficPolicy"] = options.internal_traffic_policy.into();
        #[warn(clippy::wildcard_enum_match_arm, reason = "a new type needs an arm of its own")]
        match options.type_ {
            NodeServiceType::ClusterIP => {}
            NodeServiceType::Headless => spec["clusterIP"] = "None".into(),
            NodeServiceType::LoadBalancer => {
                spec["type"] = "LoadBalancer".into();
                spec["externalTrafficPolicy"] = options.external_traffic_policy.into();
                spec["allocateLoadBalancerNodePorts"] = options.allocate_load_balancer_node_ports.into();
                spec["loadBalancerClass"] = options.load_balancer_class.into();
            }
            _ => {}
        }
        options.labels.extend(with(self.rack_labels(rack_name), [(labels::SERVICE_TYPE, "member")]));
        self.object_with(
            Kind::Service,
            String::new(),
            options.labels,
            options.annotations,
            Value::from_iter([("spec", spec)]),
        )
    }

    pub fn ingress_options(&self) -> Option<&'a CqlIngress> {
        self.spec.expose_options.as_ref()?.cql.as_ref()?.ingress.as_ref()
    }

    /// For the member with this host ID, or else for any.
    pub fn cql_ingress(&self, options: &CqlIngress, service: &str, host_id: Option<&str>) -> Manifest {
        let rule = |domain: &String| {
            let host = host_id.map_or_else(|| cql_host(domain), |id| format!("{id}.{}", cql_host(domain)));
            let backend = json!({"service": {"name": service, "port": {"name": "cql-ssl"}}});
            json!({"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}})
        };
        let rules: Value = self.spec.dns_domains.iter().map(rule).collect();
        let spec = json!({"spec": {"ingressClassName": options.ingress_class_name, "rules": rules}});
        let reach = if host_id.is_some() { "Node" } else { "AnyNode" };
        let labels = with(self.cluster_labels(), [(labels::INGRESS_TYPE, reach)]);
        self.object_with(
            Kind::Ingress,
            names::cql_ingress(service),
            labels,
            options.annotations.clone(),
            spec,
        )
    }

    /// A restart of any member fails a join or a decommission, and a replacement may never boot again after one.
    /// The Pods of `open_rack` are left out, and all others must stay.
    pub fn disruption_budget(&self, forbids_evictions: bool, open_rack: Option<&str>) -> Manifest {
        let size =
            self.spec.pod_disruption_budget.as_ref().and_then(|budget| budget.max_unavailable.as_ref());
        let mut rules = vec![json!({"key": "batch.kubernetes.io/job-name", "operator": "DoesNotExist"})];
        rules.extend(
            open_rack.map(|rack| json!({"key": labels::RACK, "operator": "NotIn", "values": [rack]})),
        );
        let spec = json!({
            "maxUnavailable": if forbids_evictions || open_rack.is_some() { json!(0) } else { size.map_or(json!(1), |size| json!(size)) },
            "selector": {
                "matchLabels": self.cluster_labels(),
                "matchExpressions": rules,
            },
        });
        self.object(
            Kind::PodDisruptionBudget,
            self.name().to_owned(),
            self.cluster_labels(),
            json!({"spec": spec}),
        )
    }
}
