//! Moving between the Go operator and this one: `takeover`, `handback` and `remove-go-operator`.
//!
//! Each step is decided from what exists, so a command can be run again after a failure anywhere.

mod go;
pub mod handback;
pub mod removal;
mod standalone;
mod step;
pub mod takeover;
mod world;
