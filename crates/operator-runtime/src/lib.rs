//! What the operator's binaries share. It holds no decision about ScyllaDB.

pub mod api;
pub mod cache;
pub mod changes;
mod election;
mod endpoints;
pub mod events;
pub mod http;
pub mod lease;
pub mod metrics;
pub mod namespaces;
pub mod process;
pub mod queue;
pub mod raw;
pub mod retry;
pub mod runtime;
#[cfg(test)]
mod scripted;
pub mod settings;
mod watch;
