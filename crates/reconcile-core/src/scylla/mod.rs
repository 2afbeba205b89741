//! The planners of the ScyllaDB operator.
//!
//! [`forecast`] runs them forward, for a dry run. It and the types here are stable.
//!
//! The feature `unstable` shows the planners themselves, which may change in any release. `cluster`
//! decides for a whole ScyllaCluster, from what `observed` has read. `node` decides for the sidecar of
//! one member. They speak to each other through `scylla-protocol`. `manager` decides what to write to
//! Scylla Manager, `backup` how to back up and restore with it, and `schema` which roles and keyspaces to make.
//! `node_config` prepares Nodes, and `monitoring` keeps Prometheus and Grafana.

#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod backup;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod certificate;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod cluster;
mod declared;
pub mod forecast;
mod hidden;
mod image;
mod kind;
mod login;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod manager;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod monitoring;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod node;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod node_config;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod observed;
mod operator_config;
#[cfg(test)]
mod properties;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod recovery;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub mod schema;
mod secret;
mod standalone;
mod upgrade;

#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub use declared::Declared;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub use hidden::Hidden;
pub(crate) use image::{Image, Series};
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub use kind::{Action, CLUSTER, Manifest};
pub use kind::{Kind, ObjectKey};
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub use login::Login;
#[cfg_attr(not(feature = "unstable"), doc(hidden))]
pub use operator_config::OperatorConfig;
pub(crate) use secret::{secret_data, secret_text};
