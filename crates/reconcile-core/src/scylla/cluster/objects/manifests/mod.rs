//! Builds the objects of a cluster. Nothing here decides whether or when they are applied.

mod access;
mod alternator;
mod config;
mod desired;
mod node_guard;
mod pod;
mod service;
mod settings;
mod stateful_set;
mod tls;
mod user;

pub(crate) use desired::{DesiredObjects, Form, outlives_cluster};
pub(crate) use service::MemberServices;
pub(crate) use stateful_set::{RackShape, template_basis};
pub(crate) use tls::{cql_config, cql_host};
