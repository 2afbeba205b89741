//! The rules for a ScyllaDBMonitoring.

use super::strings::{DNS_NAME_FIX, name_within, optional_choice, optional_dns_name, unique};
use crate::crd::cel::{DNS_LABEL, Rule, get, has, is_dns_name, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

pub fn add(tree: &mut Tree) {
    name_within(tree, limits::MONITORING_NAME);
    tree.set("", "required", ["spec"]);
    tree.set("spec", "required", ["endpointsSelector"]);
    tree.set("spec.type", "default", "Platform");
    optional_choice(tree, "spec.type", &["Platform", "SaaS"]);
    tree.embed(&["spec.endpointsSelector", "spec.components.prometheus.storage.volumeClaimTemplate"]);
    for component in ["spec.components.prometheus", "spec.components.grafana"] {
        tree.set(&format!("{component}.mode"), "default", "Managed");
        for field in
            ["nodeAffinity", "podAffinity", "podAntiAffinity", "tolerations", "topologySpreadConstraints"]
        {
            tree.embed(&[&format!("{component}.placement.{field}")]);
        }
        tree.embed(&[&format!("{component}.resources")]);
        add_ingress(tree, &format!("{component}.exposeOptions.webInterface.ingress"));
    }

    let mode = |spec: &str, component: &str| get(&format!("{spec}.components.{component}.mode"), "'Managed'");
    let (prometheus, grafana) = (mode("self", "prometheus"), mode("self", "grafana"));
    let rule = Rule::new(
        format!("{prometheus} == {}", mode("oldSelf", "prometheus")),
        "can't change: restore it, or create another object",
    );
    tree.rule("spec", rule.blaming("components.prometheus.mode"));
    let sources = "self.components.grafana.datasources";
    let rule = Rule::new(
        format!(
            "({} && size({sources}) > 0) == ({prometheus} == 'External' && {grafana} == 'Managed')",
            has(sources)
        ),
        "write one entry if Prometheus is External and Grafana is Managed, and otherwise none",
    );
    tree.rule("spec", rule.blaming("components.grafana.datasources"));
    add_datasource(tree);
    add_dashboards(tree);
    optional_dns_name(tree, "spec.components.grafana.servingCertSecretName");
}

fn add_ingress(tree: &mut Tree, ingress: &str) {
    let domain = format!("{ingress}.dnsDomains[]");
    tree.set(&format!("{ingress}.dnsDomains"), "maxItems", limits::DASHBOARD_SOURCES);
    tree.set(&domain, "maxLength", limits::DNS_NAME);
    tree.rule(
        &domain,
        Rule::new(is_dns_name("(self.startsWith('*.') ? self.substring(2) : self)"), DNS_NAME_FIX),
    );
    let rule =
        format!("{} || (has(self.dnsDomains) && size(self.dnsDomains) > 0)", get("self.disabled", "false"));
    tree.rule(ingress, Rule::new(rule, "name a host, or set disabled to true").blaming("dnsDomains"));
}

fn add_datasource(tree: &mut Tree) {
    let at = |field: &str| format!("spec.components.grafana.datasources[]{field}");
    tree.set("spec.components.grafana.datasources", "maxItems", 1);
    tree.set(&at(""), "required", ["url"]);
    for (field, only) in [(".name", "prometheus"), (".type", "Prometheus")] {
        tree.set(&at(field), "default", only);
        optional_choice(tree, &at(field), &[only]);
    }
    // After a handback, the Go operator would crash without it.
    tree.set(&at(".prometheusOptions"), "default", serde_json::json!({}));
    tree.set(&at(".url"), "maxLength", limits::PATTERN);
    tree.rule(
        &at(".url"),
        Rule::new(
            matches("self", "https?://[!-~]+"),
            "write an address that starts with http:// or https://",
        ),
    );
    tree.set(&at(".prometheusOptions.tls.insecureSkipVerify"), "default", false);
    tree.set(&at(".prometheusOptions.tls.clientTLSKeyPairSecretRef"), "required", ["name"]);
    optional_dns_name(tree, &at(".prometheusOptions.tls.clientTLSKeyPairSecretRef.name"));
    for reference in
        [".prometheusOptions.tls.caCertConfigMapRef", ".prometheusOptions.auth.bearerTokenOptions.secretRef"]
    {
        tree.set(&at(reference), "required", ["name", "key"]);
        optional_dns_name(tree, &at(&format!("{reference}.name")));
    }
    let auth = at(".prometheusOptions.auth");
    tree.set(&format!("{auth}.type"), "default", "NoAuthentication");
    optional_choice(tree, &format!("{auth}.type"), &["NoAuthentication", "BearerToken"]);
    let rule = Rule::new(
        format!("({} == 'BearerToken') == {}", text("self.type"), has("self.bearerTokenOptions.secretRef")),
        "write type: BearerToken and bearerTokenOptions.secretRef together",
    );
    tree.rule(&auth, rule);
}

fn add_dashboards(tree: &mut Tree) {
    let list = "spec.components.grafana.dashboards";
    let at = |field: &str| format!("{list}[]{field}");
    tree.set(list, "maxItems", limits::DASHBOARD_SOURCES);
    tree.set(&at(""), "required", ["name"]);
    tree.set(&at(".name"), "maxLength", limits::MONITORING_NAME);
    tree.rule(&at(".name"), Rule::new(matches("self", DNS_LABEL), "write lower-case letters, digits or '-'"));
    unique(tree, list, "name");
    optional_dns_name(tree, &at(".configMap"));
    let [config_map, image, path] = ["self.configMap", "self.image", "self.path"].map(text);
    let rule =
        format!("({config_map} != '') != ({image} != '') && ({image} != '') == {path}.startsWith('/')");
    tree.rule(&at(""), Rule::new(rule, "write either configMap, or image and an absolute path"));
    let rule = format!(
        "{} == 'Managed' || !has(self.dashboards) || size(self.dashboards) == 0",
        get("self.mode", "'Managed'")
    );
    let rule = Rule::new(rule, "only a managed Grafana takes these: add them to your own instead");
    tree.rule("spec.components.grafana", rule.blaming("dashboards"));
}
