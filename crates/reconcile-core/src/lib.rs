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
//! | To | Use |
//! |---|---|
//! | Match what is declared with what exists | [`diff_by_key`] |
//! | Tell whether you would now write something else | [`Fingerprint`] |
//! | Tell whether somebody has edited what you applied | [`OwnedFields`], [`extract_owned`] |
//! | Say what to do, what to wait for and what is wrong | [`Plan`] |
//! | Report it, with no write while nothing changes | [`Condition`] |
//!
//! `examples/uptime.rs` builds a small operator from these.
//!
//! # Features
//!
//! With `default-features = false` the crate knows nothing of ScyllaDB, and needs no Kubernetes crate.
//!
//! | Feature | Adds |
//! |---|---|
//! | `scylla` (default) | The module `scylla`, with the dry run of the ScyllaDB operator. Your program picks `k8s-openapi`'s Kubernetes version |
//! | `scylla-plan` (default) | The binary of that name. It picks `k8s-openapi/earliest`, so leave it out to pick another |
//! | `unstable` | That operator's planners, which may change in any release |
//!
//! All else that is documented here keeps compiling under Cargo's rules for compatible versions. The
//! crates whose types it uses are re-exported.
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
#[cfg(feature = "scylla")]
pub use scylla_api;
pub use {jiff, serde_json};
