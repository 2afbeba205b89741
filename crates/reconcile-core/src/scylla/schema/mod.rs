//! The schema planner: a cluster's superuser, and its ScyllaRoles and ScyllaKeyspaces.
//!
//! ScyllaDB is the record. Each plan compares what its system tables say with what is declared, so a controller
//! that is killed between two statements goes on from there.

mod action;
mod binding;
mod connection;
mod cql;
mod database;
mod datacenter;
mod declared;
mod disputes;
mod grants;
mod keyspaces;
mod planner;
mod rack_lists;
mod replication;
mod roles;
mod status;
mod superuser;
mod system_keyspaces;
mod upkeep;
mod world;

pub use action::{Action, Upkeep, UpkeepTask};
pub(crate) use connection::endpoint_of;
pub use cql::Statement;
pub(crate) use cql::{identifier, literal};
pub use database::{Database, Table};
pub(crate) use datacenter::{REPLICATING, REPLICATION_FAILED};
pub(crate) use declared::REPLICATED;
pub use declared::{FIELD_MANAGER, KEYSPACE, Keyspace, Named, ROLE, Role, SchemaCluster};
pub use status::{DEGRADED, Status, report};
pub use world::{Endpoint, Failure, Question, Tls, UpkeepState, World};

use crate::{Outcome, Refusals};
use planner::Planner;

/// Plans the next steps for one cluster. Its problems are the cluster's own: those of a role or a keyspace go
/// into that object's status, which is a step.
pub fn plan(world: &World, refusals: &Refusals) -> Outcome<Question, Action> {
    let mut planner = Planner::new(world, refusals);
    let database = connection::database(&mut planner);
    if !planner.has_questions() {
        superuser::plan(&mut planner, &database);
        roles::plan(&mut planner, &database);
        let keyspaces = keyspaces::plan(&mut planner, &database);
        datacenter::plan(&mut planner, &database, keyspaces);
    }
    planner.finish()
}
