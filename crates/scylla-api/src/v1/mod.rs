//! The `scylla.scylladb.com/v1` ScyllaCluster.
//!
//! Decoding is lenient: an absent field takes its default or an empty value, so that
//! [`validate`](crate::validate) can say what is missing. The docs of the fields are also what
//! `kubectl explain` prints, so they use the JSON names.
//!
//! The types will gain fields, so start from their defaults:
//!
//! ```
//! use scylla_api::v1::{Rack, ScyllaCluster, ScyllaClusterSpec};
//!
//! let mut rack = Rack::default();
//! rack.members = 3;
//! let mut spec = ScyllaClusterSpec::default();
//! spec.datacenter.racks.push(rack);
//! let object = serde_json::json!(ScyllaCluster::new("db", spec));
//! assert_eq!(object["apiVersion"], "scylla.scylladb.com/v1");
//! assert_eq!(object["spec"]["datacenter"]["racks"][0]["members"], 3);
//! ```

mod alternator;
mod backups;
mod cluster;
mod datacenter;
mod meta;
mod network;
mod rollout;
mod security;
mod status;
mod tasks;

pub use alternator::{Alternator, OperatorManagedOptions, ServingCertificate, UserManagedOptions};
pub use backups::{BackupStorage, Bootstrap, RestoreSource, StorageProvider, VerificationStatus, Verify};
pub use cluster::{DisruptionBudget, GenericUpgrade, ScyllaCluster, ScyllaClusterSpec};
pub use datacenter::{Datacenter, Placement, Rack, RackExposeOptions, Storage};
pub use meta::Meta;
pub use network::{
    Broadcast, BroadcastOptions, BroadcastType, CqlExposeOptions, CqlIngress, ExposeOptions, Network,
    NodeService, NodeServiceType, PodIpOptions,
};
pub use rollout::{RestartBy, Rollout};
pub use security::{Authentication, ClientEncryption, InternodeEncryption, Security};
pub use status::{
    BackupTaskStatus, CertificateExpiry, ConfigStatus, MemberStatus, RackCondition, RackStatus,
    RepairTaskStatus, ScyllaClusterStatus, TaskRuns, UpgradeStatus,
};
pub use tasks::{BackupTask, RepairTask};

use serde::{Deserialize, Deserializer};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go clients write `""` or `0` for a field that they leave unset.
pub(crate) fn zero_as_none<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    Ok(Option::deserialize(deserializer)?.filter(|value| !is_default(value)))
}
