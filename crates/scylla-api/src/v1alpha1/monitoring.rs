use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolumeClaimTemplate, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grafana::{Grafana, WebExposeOptions};
use crate::v1::Placement;

/// The members to monitor, and what to monitor them with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaDBMonitoring",
    status = "ScyllaDBMonitoringStatus",
    doc = "Scraping, alerts and a dashboard for ScyllaClusters.",
    namespaced,
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    category = "scylladb",
    printcolumn(
        name = "AVAILABLE",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Available')].status"
    ),
    printcolumn(
        name = "PROGRESSING",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Progressing')].status"
    ),
    printcolumn(
        name = "DEGRADED",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Degraded')].status"
    ),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaDBMonitoringSpec {
    /// Picks the Services to scrape, in this namespace, by their labels. Required.
    pub endpoints_selector: LabelSelector,
    /// `Platform` or `SaaS`. Both get the same dashboard.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// Prometheus and Grafana. Unset means that the operator runs both.
    pub components: Components,
}

/// Prometheus and Grafana.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Components {
    /// What scrapes the members, and evaluates the alerts.
    pub prometheus: Prometheus,
    /// What shows the dashboard.
    pub grafana: Grafana,
}

/// What scrapes the members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prometheus {
    /// With `Managed`, the operator has the Prometheus operator run one. With `External`, yours picks up the
    /// ServiceMonitor and the PrometheusRule. It can't change.
    pub mode: PrometheusMode,
    /// More labels for the ServiceMonitor and the PrometheusRule, for your Prometheus to select them by.
    pub labels: BTreeMap<String, String>,
    /// Where a managed one runs.
    pub placement: Placement,
    /// Its CPU and memory, written as in a Pod.
    pub resources: ResourceRequirements,
    /// Its volume. Without one, the metrics last only as long as its Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<PrometheusStorage>,
    /// How it is reached from outside.
    pub expose_options: WebExposeOptions,
}

/// Who runs Prometheus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum PrometheusMode {
    #[default]
    Managed,
    External,
}

/// The volume of a managed Prometheus.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrometheusStorage {
    /// Labels for its claim.
    pub labels: BTreeMap<String, String>,
    /// Annotations for its claim.
    pub annotations: BTreeMap<String, String>,
    /// Its claim, written as in a StatefulSet.
    pub volume_claim_template: PersistentVolumeClaimTemplate,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaDBMonitoringStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Available`, `Progressing` and `Degraded`, and for GitOps tools `Ready`, `Reconciling` and `Stalled`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
