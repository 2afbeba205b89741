//! Which objects a cluster should have, and the steps that keep them so.

mod lazy;
mod list;
mod manifests;
mod sync;
pub(super) mod user_config;

pub(super) use lazy::LazyManifest;
pub(super) use list::list;
pub(super) use manifests::outlives_cluster;
pub(crate) use manifests::{DesiredObjects, cql_config};
pub(super) use manifests::{cql_host, template_basis};
pub(super) use sync::sync;
