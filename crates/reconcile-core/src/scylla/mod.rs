//! The planners of the ScyllaDB operator.
//!
//! [`cluster`] decides for a whole ScyllaCluster, from what [`observed`] has read. [`node`] decides
//! for the sidecar of one member. They speak to each other through [`protocol`] and [`view`].
//! [`tasks`] decides what to write to Scylla Manager.

mod build;
pub mod cluster;
mod kind;
pub mod node;
pub mod observed;
pub mod protocol;
pub mod tasks;
pub mod view;

pub use kind::{Kind, Manifest, ObjectKey};
