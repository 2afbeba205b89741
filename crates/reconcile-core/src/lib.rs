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
//! | Keep a custom resource's objects as its spec has them | [`Owner`], [`Manifest`], [`sync_owned`] |
//! | Say what to do, what to wait for and what is wrong | [`Plan`], [`Action`] |
//! | Ask for what no cache holds | [`Outcome`], [`decide`] |
//! | Go on beside a write that is refused | [`Group`], [`Refusals`] |
//! | Report it, with no write while nothing changes | [`Condition`], [`Report`] |
//!
//! `examples/uptime.rs` builds a small operator for an outside service from these.
//!
//! # Features
//!
//! With `default-features = false` the crate knows nothing of ScyllaDB, and needs no Kubernetes crate.
//!
//! | Feature | Adds |
//! |---|---|
//! | `scylla` (default) | The module `scylla`, with the dry run of the ScyllaDB operator. Your program picks `k8s-openapi`'s Kubernetes version |
//! | `scylla-plan` (default) | The binary of that name. It picks `k8s-openapi/earliest`, so leave it out to pick another |
//! | `unstable` | The reference of that operator's planners, which may change in any release |
//!
//! All else that is documented here keeps compiling under Cargo's rules for compatible versions. The
//! crates whose types it uses are re-exported.
#![warn(missing_docs)]

mod action;
mod condition;
mod diff;
mod fingerprint;
mod object;
mod owner;
mod ownership;
mod plan;
mod question;
#[cfg(feature = "scylla")]
pub mod scylla;
mod sync;

pub use action::{Action, Manifest};
pub use condition::{Condition, ConditionStatus};
pub use diff::{Pairing, diff_by_key};
pub use fingerprint::{Fingerprint, InvalidFingerprint};
pub use object::{FieldManager, Metadata, ObjectKey, ObjectKind, OwnerReference, Resource};
pub use owner::{Owner, Report};
pub use ownership::{OwnedFields, extract_owned, managed_fields};
pub use plan::{Group, Note, Plan, Refusals, Step};
pub use question::{EndlessQuestions, Outcome, decide, decide_now};
#[cfg(feature = "scylla")]
pub use scylla_api;
pub use sync::{Drift, sync_owned};
pub use {jiff, serde_json};
