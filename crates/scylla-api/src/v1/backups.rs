use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A bucket, and how the members get into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStorage {
    /// `S3`, `GCS` or `Azure`. Required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<StorageProvider>,
    /// The bucket, or Azure's container, which must exist. Backups and restores that name no location use it.
    /// Required.
    pub bucket: String,
    /// The URL of a server other than the provider's own, such as `https://minio.example.com:9000`.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The region of an S3 bucket.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The storage account. Required for Azure.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY` for S3, `credentials.json` for GCS, or
    /// `AZURE_STORAGE_KEY` for Azure. Unset means the identity of the Pod or its Node.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub credentials_secret: Option<String>,
    /// Annotations for the members' ServiceAccount, such as `eks.amazonaws.com/role-arn`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub service_account_annotations: BTreeMap<String, String>,
}

impl BackupStorage {
    /// The bucket as Scylla Manager names it, such as `s3:my-backups`.
    pub fn location(&self) -> Option<String> {
        Some(format!("{}:{}", self.provider?.prefix(), self.bucket))
    }
}

/// Whose API a bucket has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum StorageProvider {
    S3,
    #[serde(rename = "GCS")]
    Gcs,
    Azure,
}

impl StorageProvider {
    /// Its name in a location, and in the agent's config.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Gcs => "gcs",
            Self::Azure => "azure",
        }
    }
}

/// What a new cluster starts with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bootstrap {
    /// The snapshot. Required.
    pub from: RestoreSource,
    /// Glob patterns of the keyspaces or `keyspace.table`s to restore. A leading `!` excludes. Unset means all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspaces: Vec<String>,
}

/// A snapshot: by `backup`, by `snapshot` or by `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RestoreSource {
    /// A ScyllaBackup in this namespace.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// A snapshot's tag, such as `sm_20260131030000UTC`.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// The cluster whose latest snapshot to take, as `name` or `namespace/name`. It need not exist any more.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Where to look, each as `provider:bucket`. Unset means the bucket of the cluster that is restored into, and the
    /// locations of its backups.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub location: Vec<String>,
}

/// When to prove that a backup restores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Verify {
    /// When to restore its latest snapshot into a scratch cluster, in the form and time zone of the backup's own
    /// `cron`. Required.
    pub cron: String,
    /// The rack whose placement, resources and storage the scratch cluster gets. Unset means the first.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    /// How many members the scratch cluster has. Unset means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub members: Option<i32>,
    /// The size of each one's volume. Unset means the rack's.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub capacity: Option<String>,
    /// After how long it counts as failed. Unset means `12h`.
    #[serde(deserialize_with = "crate::v1::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// How the verifications of a backup have gone. Times are RFC 3339, in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct VerificationStatus {
    /// The backup's name in the spec.
    pub backup: String,
    /// When a restore last worked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<String>,
    /// The snapshot that it restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// How long it took, with making the scratch cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
    /// How many rows it read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    /// When the latest verification failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<String>,
    /// Why it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure_cause: Option<String>,
    /// When the next one is due. It is absent while one runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_run: Option<String>,
}
