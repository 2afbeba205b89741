//! The clients of ScyllaDB's REST API, and of Scylla Manager's.

mod manager;
mod scylla;

pub use manager::{Manager, ManagerUrl};
pub use scylla::Scylla;
