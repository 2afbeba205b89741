//! The clients of ScyllaDB's REST API and CQL, and of Scylla Manager's API.

mod cql;
mod manager;
mod scylla;
mod session;

pub use cql::{Cql, CqlError, connect_tls};
pub use manager::{Manager, ManagerUrl};
pub use scylla::Scylla;
pub use session::Session;
