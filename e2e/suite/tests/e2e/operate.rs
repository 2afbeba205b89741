//! People can see what the operator does, and run it in production.

mod plan;
mod plugin;
pub mod running;
