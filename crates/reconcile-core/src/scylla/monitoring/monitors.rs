//! The ServiceMonitor and the alerts, which any Prometheus can take.

use scylla_api::v1alpha1::PrometheusMode;
use serde_json::{Value, json};

use super::planner::Planner;
use super::world::{RULE, SERVICE_MONITOR};

/// `make generate` gives the chart `scylla` a copy.
const ENDPOINTS: &str = include_str!("files/endpoints.yaml");
const ALERTS: &str = include_str!("files/alerts.yaml");
/// With an external Prometheus, the operator's chart has finer alerts on the same metrics.
const OPERATOR_GROUP: &str = "scylladb-operator";

fn read(file: &str) -> Value {
    scylla_api::yaml::read_map(file).unwrap_or_default().into()
}

pub(super) fn plan(planner: &mut Planner) {
    let (world, prometheus) = (planner.world, &planner.spec.components.prometheus);
    let metadata = json!({"labels": prometheus.labels});

    let mut spec = read(ENDPOINTS);
    spec["selector"] = json!(planner.spec.endpoints_selector);
    planner.keep(world.key(SERVICE_MONITOR, "-scylladb"), json!({"metadata": metadata, "spec": spec}));

    let mut spec = read(&ALERTS.replace("$namespace", &world.monitoring.namespace));
    if let Value::Array(groups) = &mut spec["groups"] {
        groups.retain(|group| prometheus.mode == PrometheusMode::Managed || group["name"] != OPERATOR_GROUP);
    }
    // The Go operator's rules have other names, and stay until a person deletes them.
    planner.keep(world.key(RULE, "-scylladb-alerts"), json!({"metadata": metadata, "spec": spec}));
}
