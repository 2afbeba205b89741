//! What every test stands on.
//!
//! ```ignore
//! #[tokio::test]
//! async fn comes_up() {
//!     harness::shared(async |test| {
//!         test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
//!         test.wait_for_condition("db", "Available", "True").await?;
//!         Ok(())
//!     })
//!     .await;
//! }
//! ```

mod api;
mod audit;
mod commands;
mod controller;
mod cql;
mod discovery;
mod dump;
mod faults;
mod lifecycle;
mod manager;
mod manifest;
mod member;
mod pods;
mod relay;
mod settings;
mod wait;
mod watch;

pub use api::{Api, elements, name_of};
pub use audit::Writer;
pub use commands::run;
pub use controller::Controller;
pub use cql::{CQL_PORT, Cql, Login, Rows};
pub use faults::Exclusive;
pub use lifecycle::{Test, exclusive, shared};
pub use manager::{Manager, TASK, TASKS, path_of};
pub use manifest::{OPT_OUT, cluster_manifest, open_security, rack, scylla_args};
pub use member::{Log, Member, NodeState};
pub use relay::Relay;
pub use settings::settings;
pub use wait::{condition, eventually};
pub use watch::Change;
