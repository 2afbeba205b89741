//! The planners of the ScyllaDB operator.
//!
//! [`forecast`] runs them forward, for a dry run. It and the types here are stable.
//!
//! The feature `unstable` opens the planners themselves, which may change in any release. `cluster`
//! decides for a whole ScyllaCluster, from what `observed` has read. `node` decides for the sidecar of
//! one member. They speak to each other through `scylla-protocol`. `manager` decides what to write to
//! Scylla Manager.
#![cfg_attr(not(feature = "unstable"), allow(dead_code, unused_imports, reason = "only the binaries use it"))]

pub mod forecast;
mod hidden;
mod image;
mod kind;
#[cfg(test)]
mod properties;
mod upgrade;

#[cfg(feature = "unstable")]
pub mod certificate;
#[cfg(feature = "unstable")]
pub mod cluster;
#[cfg(feature = "unstable")]
pub mod manager;
#[cfg(feature = "unstable")]
pub mod node;
#[cfg(feature = "unstable")]
pub mod observed;
#[cfg(feature = "unstable")]
pub use {hidden::Hidden, kind::Manifest};

#[cfg(not(feature = "unstable"))]
mod certificate;
// cargo-mutants would count a module twice.
#[cfg_attr(false, mutants::skip)]
#[cfg(not(feature = "unstable"))]
mod cluster;
#[cfg_attr(false, mutants::skip)]
#[cfg(not(feature = "unstable"))]
mod manager;
#[cfg(not(feature = "unstable"))]
mod node;
#[cfg(not(feature = "unstable"))]
mod observed;
#[cfg(not(feature = "unstable"))]
use {hidden::Hidden, kind::Manifest};

pub(crate) use image::{Image, Series};
pub use kind::{Kind, ObjectKey};
