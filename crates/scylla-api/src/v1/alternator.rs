use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the DynamoDB-compatible API, which serves HTTPS on port 8043.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Alternator {
    /// Deprecated: use `insecureEnableHTTP`. A port for plain HTTP.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    /// `always`, `forbid_rmw` or `only_rmw_uses_lwt`. When unset, every write uses a lightweight
    /// transaction.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub write_isolation: Option<String>,
    /// Also serves plain HTTP, on port 8000.
    #[serde(rename = "insecureEnableHTTP", skip_serializing_if = "Option::is_none")]
    pub insecure_enable_http: Option<bool>,
    /// Accepts requests without credentials. When unset, they are needed unless `port` is set. The Secret
    /// of a ScyllaRole has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insecure_disable_authorization: Option<bool>,
    /// Where the HTTPS certificate comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving_certificate: Option<ServingCertificate>,
}

/// The source of a TLS certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServingCertificate {
    /// `OperatorManaged` or `UserManaged`. Required.
    #[serde(rename = "type")]
    pub type_: String,
    /// Details for the type `OperatorManaged`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_managed_options: Option<OperatorManagedOptions>,
    /// Details for the type `UserManaged`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_managed_options: Option<UserManagedOptions>,
}

/// Additions to a certificate that the operator issues.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperatorManagedOptions {
    /// More host names that it is valid for.
    #[serde(rename = "additionalDNSNames", skip_serializing_if = "Vec::is_empty")]
    pub additional_dns_names: Vec<String>,
    /// More IP addresses that it is valid for.
    #[serde(rename = "additionalIPAddresses", skip_serializing_if = "Vec::is_empty")]
    pub additional_ip_addresses: Vec<String>,
}

/// A certificate that you provide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UserManagedOptions {
    /// The `kubernetes.io/tls` Secret that holds it. Required.
    pub secret_name: String,
}
