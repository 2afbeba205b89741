//! Domains, Services and the addresses that members broadcast.

use super::strings::{optional_choice, optional_dns_name};
use crate::crd::cel::{DNS_LABEL, Rule, get, has, matches};
use crate::crd::tree::Tree;
use crate::limits;

pub(super) fn add(tree: &mut Tree) {
    tree.set("spec.dnsDomains", "maxItems", limits::HOSTS);
    tree.set("spec.dnsDomains[]", "maxLength", limits::DNS_NAME + 1);
    let label = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
    let fix = "write a fully qualified domain in lower case, such as db.example.com";
    tree.rule("spec.dnsDomains[]", Rule::new(matches("self", &format!("{label}([.]{label})+[.]?")), fix));

    let rule =
        format!("!{} || size({}) > 0", has("self.exposeOptions.cql.ingress"), get("self.dnsDomains", "[]"));
    tree.rule(
        "spec",
        Rule::new(rule, "add a domain for spec.exposeOptions.cql.ingress").blaming("dnsDomains"),
    );
    optional_dns_name(tree, "spec.exposeOptions.cql.ingress.ingressClassName");

    add_node_service(tree);
    add_broadcast(tree, "nodes");
    add_broadcast(tree, "clients");
}

fn add_node_service(tree: &mut Tree) {
    let class = "spec.exposeOptions.nodeService.loadBalancerClass";
    let pattern = format!("|({DNS_LABEL}([.]{DNS_LABEL})*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{{0,61}}[A-Za-z0-9])?");
    tree.set(class, "maxLength", limits::DNS_NAME + 1 + limits::DNS_LABEL);
    tree.rule(class, Rule::new(matches("self", &pattern), "write a name such as example.com/internal"));
    for policy in ["externalTrafficPolicy", "internalTrafficPolicy"] {
        optional_choice(tree, &format!("spec.exposeOptions.nodeService.{policy}"), &["Cluster", "Local"]);
    }
}

fn add_broadcast(tree: &mut Tree, audience: &str) {
    let field = format!("broadcastOptions.{audience}.type");
    let broadcast = get(&format!("self.{field}"), "'ServiceClusterIP'");
    let service = get("self.nodeService.type", "'ClusterIP'");
    for (rule, fix) in [
        (
            format!("{broadcast} != 'ServiceClusterIP' || {service} != 'Headless'"),
            "a Headless nodeService has no cluster IP to broadcast: write PodIP",
        ),
        (
            format!("{broadcast} != 'ServiceLoadBalancerIngress' || {service} == 'LoadBalancer'"),
            "ServiceLoadBalancerIngress needs a load balancer: set nodeService.type to LoadBalancer",
        ),
    ] {
        tree.rule("spec.exposeOptions", Rule::new(rule, fix).blaming(&field));
    }
}
