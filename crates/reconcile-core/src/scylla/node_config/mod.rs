//! The planners of a NodeConfig.
//!
//! [`plan`] keeps a DaemonSet, and [`report`] sums up what its Pods say. Each of those Pods runs the planners in
//! [`host`] for its Node. A member's sidecar asks [`NodeWait`] whether it may start ScyllaDB.

mod daemon_pod;
mod daemon_set;
pub mod host;
mod status;
mod world;

pub use daemon_pod::{DaemonPod, LONGEST_WAIT_WITH_DATA, NodeWait, Unprepared};
pub use daemon_set::plan;
pub use status::report;
pub use world::{DAEMON_SET, DaemonSet, FIELD_MANAGER, NODE_CONFIG, NodeConfig, POD, SELECTOR, World};
