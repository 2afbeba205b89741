use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The role that you want.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scylla.scylladb.com",
    version = "v1alpha1",
    kind = "ScyllaRole",
    status = "ScyllaRoleStatus",
    doc = "A role in a ScyllaCluster, and the Secret that an application logs in with.",
    label("servicebinding.io/provisioned-service", "true"),
    namespaced,
    schema = "manual",
    annotation("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    annotation("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    derive = "Default",
    derive = "PartialEq",
    category = "scylladb",
    selectable = ".spec.cluster",
    printcolumn(name = "CLUSTER", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(
        name = "READY",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "REASON",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "SECRET", type_ = "string", json_path = ".status.binding.name"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaRoleSpec {
    /// The ScyllaCluster, in this namespace. Required, and it can't change.
    pub cluster: String,
    /// The role's name in ScyllaDB. Unset means this object's name. It can't change.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether the role can log in. One that can't has no Secret, and serves as a group for `memberOf`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<bool>,
    /// Whether the role may do everything.
    #[serde(skip_serializing_if = "crate::v1::is_default")]
    pub superuser: bool,
    /// The Secret to write for the application. Unset means this object's name.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// A Secret of yours with the key `password`. Unset means that a password is generated.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub password_secret: Option<String>,
    /// Change this text to have a new password generated.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub password_rotation: Option<String>,
    /// Roles whose rights this one has too, by their names in ScyllaDB.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub member_of: Vec<String>,
    /// What the role may do. A grant that leaves this list is revoked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    /// The role's own timeout, and its share of the cluster. ScyllaDB has room for eight service levels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_level: Option<ServiceLevel>,
}

/// Permissions on all keyspaces, on one, or on a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Grant {
    /// A keyspace's name in ScyllaDB, or `*` for all of them. Required.
    pub keyspace: String,
    /// A table of that keyspace. Unset means the whole keyspace.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Any of `Select`, `Modify`, `Create`, `Alter`, `Drop` and `Authorize`, or `All`. Required.
    pub permissions: Vec<Permission>,
}

/// What a role may do with a keyspace or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum Permission {
    All,
    Select,
    Modify,
    Create,
    Alter,
    Drop,
    Authorize,
}

/// How ScyllaDB treats a role's requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceLevel {
    /// How long a request may take, such as `500ms`, `5s` or `2m`.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    /// `Interactive` or `Batch`. Under overload, interactive requests are shed and batch ones are slowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_type: Option<WorkloadType>,
    /// Its weight against other service levels, from 1 to 1000. Unset means 1000.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub shares: Option<i32>,
}

impl ServiceLevel {
    /// The timeout in milliseconds, if there is a valid one.
    pub fn timeout_ms(&self) -> Option<u64> {
        let text = self.timeout.as_deref()?;
        let (number, unit) = [("ms", 1), ("s", 1000), ("m", 60_000)]
            .into_iter()
            .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
        number
            .parse::<u64>()
            .ok()
            .filter(|number| (1..1_000_000).contains(number))
            .map(|number| number * unit)
    }
}

/// What kind of requests a role makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum WorkloadType {
    Interactive,
    Batch,
}

/// What the controller last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScyllaRoleStatus {
    /// The generation of the spec that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The application's Secret, where the Service Binding specification looks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<Binding>,
}

/// A Secret in the role's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Binding {
    /// Its name.
    pub name: String,
}
