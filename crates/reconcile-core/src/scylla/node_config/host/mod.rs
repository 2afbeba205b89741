//! What a daemon does to its Node. Each part has a planner, whose steps say what they do as an order.

pub mod disks;
pub mod kernel;
mod member;
mod setup;
pub mod tuning;

pub use member::{Member, Volume};
pub use setup::Setup;
