//! What the operator's binaries share. It holds no decision about ScyllaDB.

pub mod api;
pub mod cache;
pub mod changes;
pub mod events;
pub mod http;
pub mod process;
pub mod queue;
pub mod raw;
pub mod retry;
#[cfg(test)]
mod scripted;
mod watch;
