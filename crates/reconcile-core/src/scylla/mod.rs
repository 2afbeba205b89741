//! The planners of the ScyllaDB operator.
//!
//! [`cluster`] decides for a whole ScyllaCluster, from what [`observed`] has read. [`node`] decides
//! for the sidecar of one member. They speak to each other through [`protocol`] and [`view`].
//! [`tasks`] decides what to write to Scylla Manager. [`forecast`] runs both forward, for a dry run.

mod address;
mod build;
pub mod certificate;
pub mod cluster;
pub mod forecast;
mod hidden;
mod image;
mod kind;
pub mod node;
pub mod observed;
pub mod protocol;
mod roster;
pub mod tasks;
pub mod view;

pub use address::Address;
pub use hidden::Hidden;
pub(crate) use image::{Image, Series};
pub use kind::{Kind, Manifest, ObjectKey};
