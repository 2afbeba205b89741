//! The decisions of a member's sidecar: whether and how to start ScyllaDB, and what to make of
//! its answers.

mod config;
mod launch;
mod log;
mod orders;
mod progress;
mod reading;
mod recovery;
mod start;
mod storage;
mod tablets;

pub(crate) use config::lay_over;
pub use config::{ConfigFiles, is_same_value, merge_snitch_config};
pub use launch::Launch;
pub use log::LogReader;
pub use orders::{
    Attempt, Conclusion, OrderStep, check_cleanup, check_replication, cleans_up_at_once, conclude,
    conclude_failed_join, is_stuck_leaving, is_system_keyspace, plan_order,
};
pub use progress::{Meter, RANGE_GAUGES, TABLET_GAUGE, tablets_held};
pub use reading::{Answers, may_become_ready, record_changes};
pub use recovery::{GROUP_ID_QUERY, RecoveryTask, commit_index_query, plan_recovery, plan_recovery_at_once};
pub use start::{Start, StartConfig, plan_start};
pub use storage::storage_config;
pub use tablets::has_place;
