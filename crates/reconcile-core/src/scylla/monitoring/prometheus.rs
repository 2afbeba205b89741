//! A managed Prometheus, which the Prometheus operator runs.

use scylla_api::json::merge;
use scylla_api::labels;
use scylla_api::v1alpha1::{PrometheusMode, PrometheusStorage};
use serde_json::{Value, json};

use super::certificates;
use super::planner::Planner;
use super::web::{Web, pod_fields};
use super::world::{PROMETHEUS, ROLE, ROLE_BINDING, SECRET, World};
use crate::scylla::secret_data;

pub(super) const COMPONENT: &str = "prometheus";
pub(super) const PORT: u16 = 9090;
/// The user of its image.
const NOBODY: u32 = 65534;
const SCRAPE_CONFIGS: &str = "scrape-configs.yaml";

pub(super) fn plan(planner: &mut Planner) {
    let (world, own) = (planner.world, &planner.spec.components.prometheus);
    if own.mode != PrometheusMode::Managed {
        return;
    }
    let web = Web { component: COMPONENT, port: ("web", PORT), exposure: &own.expose_options };
    web.keep(
        planner,
        &json!({"app.kubernetes.io/name": COMPONENT, "app.kubernetes.io/instance": world.monitoring.name}),
    );
    certificates::keep(planner, COMPONENT, web.hosts(world));
    keep_access(planner, &web.name(world));
    let scrapes = world.key(SECRET, "-prometheus-scrape-configs");
    planner.keep(
        scrapes.clone(),
        json!({"data": secret_data([(SCRAPE_CONFIGS, &*operator_scrape(world).to_string())])}),
    );

    let (ours, [_, serving]) = (
        json!({"matchLabels": {labels::MONITORING: world.monitoring.name}}),
        certificates::suffixes(COMPONENT),
    );
    let file = |key| json!({"name": world.key(SECRET, &serving).name, "key": key});
    let mut spec = json!({
        "version": world.operator_config.prometheus_version,
        "serviceAccountName": web.name(world),
        "web": {"tlsConfig": {"cert": {"secret": file("tls.crt")}, "keySecret": file("tls.key")}},
        "serviceMonitorSelector": ours,
        "ruleSelector": ours,
        "additionalScrapeConfigs": {"name": scrapes.name, "key": SCRAPE_CONFIGS},
        "alerting": {"alertmanagers": [{"namespace": world.monitoring.namespace, "name": world.monitoring.name, "port": "web"}]},
        "resources": own.resources,
        "storage": own.storage.as_ref().map(|storage| claim_template(storage, &web.name(world))),
    });
    merge(&mut spec, &pod_fields(world, &own.placement, NOBODY));
    planner.keep(world.key(PROMETHEUS, ""), json!({"spec": spec}));
}

/// The Go operator's binding has the account's own name, and a binding's role can't change.
fn keep_access(planner: &mut Planner, account: &str) {
    let (world, verbs) = (planner.world, ["get", "list", "watch"]);
    let [role, binding] = [ROLE, ROLE_BINDING].map(|kind| world.key(kind, "-prometheus-discovery"));
    let body = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": ROLE.kind, "name": role.name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": world.monitoring.namespace}],
    });
    let rules = json!([
        {"apiGroups": [""], "resources": ["services", "endpoints", "pods"], "verbs": verbs},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": verbs},
    ]);
    planner.keep(role, json!({"rules": rules}));
    planner.keep(binding, body);
}

/// The controllers are found by DNS, which takes no rights in their namespace. Only this namespace's series are kept.
fn operator_scrape(world: &World) -> Value {
    if world.operator_service.is_empty() {
        return json!([]);
    }
    let name = format!("{}.svc.{}", world.operator_service, world.operator_config.cluster_domain);
    let lookups = ["A", "AAAA"].map(|record| json!({"names": [name], "type": record, "port": 8080}));
    json!([{
        "job_name": "scylla-operator",
        "dns_sd_configs": lookups,
        "metric_relabel_configs": [{"source_labels": ["namespace"], "regex": world.monitoring.namespace, "action": "keep"}],
    }])
}

/// The claim's name is the Go operator's, so that a takeover keeps the metrics.
fn claim_template(storage: &PrometheusStorage, name: &str) -> Value {
    let given = storage.volume_claim_template.metadata.clone().unwrap_or_default();
    let mut metadata = json!({"name": name, "labels": given.labels, "annotations": given.annotations});
    merge(&mut metadata, &json!({"labels": storage.labels, "annotations": storage.annotations}));
    json!({"volumeClaimTemplate": {"metadata": metadata, "spec": storage.volume_claim_template.spec}})
}
