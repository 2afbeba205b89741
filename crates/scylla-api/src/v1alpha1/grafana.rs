//! The Grafana of a ScyllaDBMonitoring.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::v1::Placement;

/// What shows the dashboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Grafana {
    /// With `Managed`, the operator runs one. With `External`, it only writes the dashboard into a ConfigMap for
    /// yours to discover. With `Disabled`, it does neither.
    pub mode: GrafanaMode,
    /// With `External`, the labels that your Grafana discovers dashboards by. Unset means `grafana_dashboard: "1"`.
    pub dashboard_labels: BTreeMap<String, String>,
    /// More dashboards for a managed one, such as those that ScyllaDB publishes.
    pub dashboards: Vec<DashboardSource>,
    /// How a managed one reaches an external Prometheus. That takes exactly one entry, and a managed Prometheus none.
    pub datasources: Vec<Datasource>,
    /// Where it runs.
    pub placement: Placement,
    /// Its CPU and memory, written as in a Pod.
    pub resources: ResourceRequirements,
    /// A `kubernetes.io/tls` Secret to serve HTTPS with. Unset means that the operator issues a certificate.
    pub serving_cert_secret_name: String,
    /// Who may use it.
    pub authentication: GrafanaAuthentication,
    /// How it is reached from outside.
    pub expose_options: WebExposeOptions,
}

/// Who runs Grafana.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum GrafanaMode {
    #[default]
    Managed,
    External,
    Disabled,
}

/// Dashboards in a ConfigMap or in an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DashboardSource {
    /// Their folder in Grafana. Required.
    pub name: String,
    /// A ConfigMap with a key that ends in `.json` for each dashboard. Give this or `image`.
    pub config_map: String,
    /// An image that has the dashboards, and `cp`.
    pub image: String,
    /// Their folder in that image. Required with `image`.
    pub path: String,
}

/// Who may use Grafana.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GrafanaAuthentication {
    /// Let anyone who reaches it view the dashboards.
    pub insecure_enable_anonymous_access: bool,
}

/// An external Prometheus.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Datasource {
    /// Always `prometheus`, which ScyllaDB's dashboards ask for.
    pub name: String,
    /// Always `Prometheus`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its address. Required.
    pub url: String,
    /// How to connect.
    pub prometheus_options: DatasourceOptions,
}

/// How Grafana connects to Prometheus.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DatasourceOptions {
    /// For an `https://` address.
    pub tls: DatasourceTls,
    /// How it logs in.
    pub auth: DatasourceAuth,
}

/// The TLS of that connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DatasourceTls {
    /// The ConfigMap with the CAs to trust. Unset means those of Grafana's image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_cert_config_map_ref: Option<KeyReference>,
    /// A `kubernetes.io/tls` Secret with a client certificate.
    #[serde(rename = "clientTLSKeyPairSecretRef", skip_serializing_if = "Option::is_none")]
    pub client_tls_key_pair_secret_ref: Option<NameReference>,
    /// Trust any certificate.
    pub insecure_skip_verify: bool,
}

/// The login of that connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DatasourceAuth {
    /// `NoAuthentication` or `BearerToken`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Required with `BearerToken`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer_token_options: Option<BearerTokenOptions>,
}

/// Where a bearer token is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BearerTokenOptions {
    /// The Secret with the token. Required.
    pub secret_ref: KeyReference,
}

/// A key of a ConfigMap or Secret in this namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct KeyReference {
    /// The object's name. Required.
    pub name: String,
    /// The key. Required.
    pub key: String,
}

/// An object in this namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NameReference {
    /// Its name. Required.
    pub name: String,
}

/// How Grafana or Prometheus is reached from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebExposeOptions {
    /// Its web interface.
    pub web_interface: WebInterface,
}

/// A web interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct WebInterface {
    /// An Ingress to it. The backend speaks HTTPS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress: Option<WebIngress>,
}

/// An Ingress to a web interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebIngress {
    /// Make no Ingress.
    pub disabled: bool,
    /// Its class.
    pub ingress_class_name: String,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// Its hosts, which the serving certificate gets too.
    pub dns_domains: Vec<String>,
}
