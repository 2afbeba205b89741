//! People can see what the operator does, and run it in production.

mod plan;
mod plugin;
mod running;
