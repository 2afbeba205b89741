//! The ScyllaCluster API: its types, its checks, and the names and labels of the objects under it.
//!
//! Input is checked twice. The API server refuses most mistakes, by the rules in the CRD. A
//! controller then reads a spec with [`decode_spec`] and [`validate`], which also catch what those
//! rules can't express, and whatever was stored before the rules were.
//!
//! ```
//! use scylla_api::{decode_spec, names, validate};
//!
//! let spec = decode_spec(&serde_json::json!({
//!     "version": "2026.1.3",
//!     "datacenter": {"name": "dc", "racks": [{
//!         "name": "a",
//!         "members": 3,
//!         "storage": {"capacity": "20GB"},
//!         "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
//!     }]},
//! }))?;
//! let mistakes = validate("db", &spec);
//! assert_eq!(mistakes[0].field, "spec.datacenter.racks[0].storage.capacity");
//! assert!(mistakes[0].message.ends_with("write 20G"));
//! assert_eq!(names::member(&names::stateful_set("db", "dc", "a"), 0), "db-dc-a-0");
//! # Ok::<(), scylla_api::FieldError>(())
//! ```
//!
//! # Features
//!
//! `k8s-openapi` needs exactly one Kubernetes version in a build. The default feature `crdgen`, for the
//! binary of that name, picks `earliest`. If your program picks its own, set `default-features = false`.
//!
//! All that is documented here keeps compiling under Cargo's rules for compatible versions. The crates
//! whose types it uses are re-exported. Hidden items serve the operator's own crates, and may change in
//! any release.

#![warn(missing_docs)]

mod crd;
mod decode;
mod error;
#[doc(hidden)]
pub mod json;
pub mod labels;
mod limits;
pub mod manifest;
pub mod names;
#[cfg(test)]
mod properties;
mod scylla_args;
pub mod v1;
pub mod v1alpha1;
mod validate;
mod values;
#[doc(hidden)]
pub mod yaml;

pub use decode::decode_spec;
pub use error::{FieldError, ParseError};
#[doc(hidden)]
pub use scylla_args::{Flag, parse_scylla_args};
pub use validate::{
    validate, validate_backup, validate_keyspace, validate_manager_task, validate_restore, validate_role,
};
pub use values::{ByteSize, Cron, Quantity, StartDate, Sysctl, TaskDuration, TimeZoneName, Version};
pub use {jiff, k8s_openapi, kube, serde_json};
