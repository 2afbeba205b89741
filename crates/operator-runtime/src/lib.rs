//! What the operator's binaries share. It holds no decision about ScyllaDB.

pub mod api;
pub mod cache;
pub mod events;
pub mod http;
pub mod process;
pub mod queue;
pub mod retry;
mod watch;
