//! Pure planning for Kubernetes operators.
//!
//! A reconcile observes the world, plans, executes the plan and reports. This crate is the
//! second step. It has no I/O, clock or randomness, so a planner built on it runs unchanged in a
//! controller, a test or a dry run.
//!
//! ```
//! use reconcile_core::{Fingerprint, Pairing, Plan, diff_by_key};
//! use serde_json::json;
//!
//! let declared = [("daily", json!({"keep": 7}))];
//! let existing = [("daily", Fingerprint::of(&json!({"keep": 3})))];
//!
//! let mut plan = Plan::default();
//! for pairing in diff_by_key(&declared, &existing, |d| d.0, |e| e.0) {
//!     match pairing {
//!         Pairing::Missing(d) => plan.act(("create", d.0), "Created", "It is new"),
//!         Pairing::Both(d, e) if Fingerprint::of(&d.1) != e.1 => {
//!             plan.act(("update", d.0), "Updated", "Its settings changed");
//!         }
//!         Pairing::Both(..) => {}
//!         Pairing::Extra(e) => plan.act(("delete", e.0), "Deleted", "It is no longer declared"),
//!     }
//! }
//! assert_eq!(plan.steps[0].action, ("update", "daily"));
//! ```
//!
//! The `scylla` feature adds the planners of the ScyllaDB operator.
#![warn(missing_docs)]

mod condition;
mod diff;
mod fingerprint;
mod ownership;
mod plan;
#[cfg(feature = "scylla")]
pub mod scylla;

pub use condition::{Condition, ConditionStatus};
pub use diff::{Pairing, diff_by_key};
pub use fingerprint::{Fingerprint, InvalidFingerprint};
pub use ownership::{OwnedFields, extract_owned, managed_fields};
pub use plan::{Note, Plan, Step};
