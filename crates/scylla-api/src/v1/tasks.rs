use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A repair that Scylla Manager runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RepairTask {
    /// The task's name in Scylla Manager, unique in this list. It may have spaces. Required.
    pub name: String,
    /// The earliest run: an RFC 3339 time, `now`, or an offset such as `now+3d2h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub start_date: Option<String>,
    /// Deprecated: use `cron`. The time between runs, such as `7d` or `12h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// When to run: five cron fields (six with leading seconds), or a form such as `@daily` or `@every 6h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The IANA time zone that `cron` is read in, such as `Europe/Warsaw`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// How many times a failed run is tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_retries: Option<i64>,
    /// The wait before the first retry, such as `10m`. Later waits double.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub retry_wait: Option<String>,
    /// Glob patterns of the datacenters to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dc: Vec<String>,
    /// Glob patterns of the keyspaces or `keyspace.table`s to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspace: Vec<String>,
    /// Ends a run at its first error.
    #[serde(skip_serializing_if = "super::is_default")]
    pub fail_fast: bool,
    /// How many token ranges one job repairs, as a number in quotes. `0` is as many as a node can take.
    pub intensity: String,
    /// How many jobs run at once. 0 is as many as the cluster can take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<i64>,
    /// A table below this size, such as `1GiB`, is repaired in one job.
    pub small_table_threshold: String,
    /// Repairs only the ranges of the node with this address.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Goes ahead without the nodes that are down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_down_hosts: Option<bool>,
}

impl Default for RepairTask {
    fn default() -> Self {
        Self {
            name: String::new(),
            start_date: None,
            interval: None,
            cron: None,
            timezone: None,
            num_retries: Some(3),
            retry_wait: None,
            dc: Vec::new(),
            keyspace: Vec::new(),
            fail_fast: false,
            intensity: "1".into(),
            parallel: Some(0),
            small_table_threshold: "1GiB".into(),
            host: None,
            ignore_down_hosts: None,
        }
    }
}

/// A backup that Scylla Manager runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupTask {
    /// The task's name in Scylla Manager, unique in this list. It may have spaces. Required.
    pub name: String,
    /// The earliest run: an RFC 3339 time, `now`, or an offset such as `now+3d2h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub start_date: Option<String>,
    /// Deprecated: use `cron`. The time between runs, such as `7d` or `12h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// When to run: five cron fields (six with leading seconds), or a form such as `@daily` or `@every 6h`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The IANA time zone that `cron` is read in, such as `Europe/Warsaw`.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// How many times a failed run is tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_retries: Option<i64>,
    /// The wait before the first retry, such as `10m`. Later waits double.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub retry_wait: Option<String>,
    /// Glob patterns of the datacenters to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dc: Vec<String>,
    /// Glob patterns of the keyspaces or `keyspace.table`s to cover. A leading `!` excludes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyspace: Vec<String>,
    /// Where backups go, each as `[datacenter:]provider:bucket`, such as `s3:my-backups`. Unset means the bucket
    /// of `spec.backupStorage`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub location: Vec<String>,
    /// How many backups are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<i64>,
    /// Upload limits for one node in MiB/s, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rate_limit: Vec<String>,
    /// How many nodes take their snapshot at once, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshot_parallel: Vec<String>,
    /// How many nodes upload at once, each as `[datacenter:]number`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upload_parallel: Vec<String>,
    /// Proves from time to time that its latest snapshot restores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<super::Verify>,
}

impl Default for BackupTask {
    fn default() -> Self {
        Self {
            name: String::new(),
            start_date: None,
            interval: None,
            cron: None,
            timezone: None,
            num_retries: Some(3),
            retry_wait: None,
            dc: Vec::new(),
            keyspace: Vec::new(),
            location: Vec::new(),
            retention: Some(3),
            rate_limit: Vec::new(),
            snapshot_parallel: Vec::new(),
            upload_parallel: Vec::new(),
            verify: None,
        }
    }
}
