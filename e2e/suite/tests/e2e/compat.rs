//! Manifests and clusters of the Go operator work here.

mod alternator;
mod exposure;
mod handshake;
mod network;
mod starting;
mod takeover;
mod tls;

pub use handshake::{Credentials, Identity};
