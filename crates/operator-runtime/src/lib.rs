//! Runs a controller for any kind: implement [`Reconciler`], and give it to a [`Runtime`].
//!
//! It holds no decision. `examples/aliases.rs` is a whole operator on it.

pub mod api;
pub mod cache;
pub mod changes;
mod context;
mod converge;
mod election;
mod endpoints;
mod error;
mod events;
pub mod http;
pub mod lease;
pub mod metrics;
pub mod namespaces;
pub mod object;
pub mod owned;
pub mod pod_client;
pub mod process;
pub mod queue;
mod reconciler;
pub mod retry;
mod runtime;
#[cfg(test)]
mod scripted;
pub mod settings;
pub mod singleton;
pub mod tls;
mod watch;

pub use context::Context;
pub use converge::{Planner, converge};
pub use error::{CallError, Error};
pub use events::Severity;
pub use object::{Key, Selector, resource};
pub use reconciler::Reconciler;
pub use runtime::Runtime;
