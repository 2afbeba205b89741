//! Every check of a spec that needs no earlier version of it.

mod alternator;
mod backups;
mod cluster;
mod findings;
mod network;
mod racks;
mod schema;
mod security;
mod syntax;
mod tasks;
#[cfg(test)]
mod tests;

use crate::FieldError;
use crate::v1::ScyllaClusterSpec;
pub use backups::{validate_backup, validate_restore};
use findings::Findings;
pub use schema::{validate_keyspace, validate_role};
pub use tasks::validate_manager_task;

/// Lists the mistakes in the ScyllaCluster called `name`. A spec with none can be built from.
///
/// It repeats the CRD's rules for a new object, since one may have been stored under a laxer CRD,
/// and adds the checks that CEL can't make. Running the CEL itself would add a third to a controller's memory.
pub fn validate(name: &str, spec: &ScyllaClusterSpec) -> Vec<FieldError> {
    let mut findings = Findings::default();
    cluster::check(&mut findings, name, spec);
    racks::check(&mut findings, name, &spec.datacenter);
    network::check(&mut findings, spec);
    if let Some(alternator) = &spec.alternator {
        alternator::check(&mut findings, alternator);
    }
    security::check(&mut findings, spec);
    tasks::check(&mut findings, spec);
    backups::check(&mut findings, name, spec);
    findings.0
}
