//! The settings that ScyllaDB takes from its file as it runs, in every release since 2025.1.

use scylla_api::Flag;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::user_config::Reading;
use crate::Fingerprint;

const COUNTS: &[&str] = &[
    "alternator_timeout_in_ms",
    "batchlog_replay_cleanup_after_replays",
    "cas_contention_timeout_in_ms",
    "column_index_auto_scale_threshold_in_kb",
    "commitlog_max_data_lifetime_in_seconds",
    "compaction_collection_elements_count_warning_threshold",
    "compaction_large_cell_warning_threshold_mb",
    "compaction_large_partition_warning_threshold_mb",
    "compaction_large_row_warning_threshold_mb",
    "compaction_rows_count_warning_threshold",
    "compaction_throughput_mb_per_sec",
    "counter_write_request_timeout_in_ms",
    "failure_detector_timeout_in_ms",
    "maintenance_reader_concurrency_semaphore_count_limit",
    "max_clustering_key_restrictions_per_query",
    "max_concurrent_requests_per_shard",
    "max_hinted_handoff_concurrency",
    "max_memory_for_unlimited_query_hard_limit",
    "max_memory_for_unlimited_query_soft_limit",
    "max_partition_key_restrictions_per_query",
    "maximum_replication_factor_fail_threshold",
    "maximum_replication_factor_warn_threshold",
    "minimum_replication_factor_fail_threshold",
    "minimum_replication_factor_warn_threshold",
    "permissions_cache_max_entries",
    "permissions_update_interval_in_ms",
    "permissions_validity_in_ms",
    "query_page_size_in_bytes",
    "query_tombstone_page_limit",
    "range_request_timeout_in_ms",
    "read_request_timeout_in_ms",
    "reader_concurrency_semaphore_cpu_concurrency",
    "reader_concurrency_semaphore_kill_limit_multiplier",
    "reader_concurrency_semaphore_serialize_limit_multiplier",
    "repair_hints_batchlog_flush_cache_time_in_ms",
    "request_timeout_in_ms",
    "stream_io_throughput_mb_per_sec",
    "truncate_request_timeout_in_ms",
    "twcs_max_window_count",
    "view_flow_control_delay_limit_in_ms",
];
const NUMBERS: &[&str] = &[
    "compaction_static_shares",
    "components_memory_reclaim_threshold",
    "index_cache_fraction",
    "memtable_flush_static_shares",
    "stream_plan_ranges_fraction",
];
const SWITCHES: &[&str] = &[
    "cache_index_pages",
    "compaction_enforce_min_threshold",
    "enable_compacting_data_for_streaming_and_repair",
    "enable_create_table_with_compact_storage",
    "enable_file_stream",
    "enable_parallelized_aggregation",
    "enable_repair_based_node_ops",
    "enable_small_table_optimization_for_rbno",
    "enable_tombstone_gc_for_streaming_and_repair",
    "restrict_future_timestamp",
];

/// A live setting reaches all members at once. So a value that ScyllaDB might refuse takes a restart, which tries
/// it on one.
pub(crate) fn is_live(name: &str, value: &Value) -> bool {
    (COUNTS.contains(&name) && value.as_u64().is_some_and(|count| i32::try_from(count).is_ok()))
        || (NUMBERS.contains(&name) && value.as_f64().is_some_and(|number| (0.0..1e6).contains(&number)))
        || (SWITCHES.contains(&name) && value.is_boolean())
}

/// A config, as its live settings and the meaning of all else in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LiveSettings {
    pub values: Map<String, Value>,
    rest: Option<String>,
}

impl LiveSettings {
    pub fn of(reading: &Reading, flags: &[Flag]) -> Self {
        let mut left_out = reading.overridden(flags);
        let settings = reading.settings().into_iter().flatten();
        let live =
            settings.filter(|(name, value)| is_live(name, value) && !left_out.contains(&name.as_str()));
        let values: Map<_, _> = live.map(|(name, value)| (name.clone(), value.clone())).collect();
        left_out.extend(values.keys().map(String::as_str));
        Self { rest: reading.meaning_without(&left_out).map(|meaning| meaning.to_string()), values }
    }

    /// ScyllaDB keeps the value of a setting that has left the file, so that takes a restart.
    pub fn can_follow(&self, earlier: &Self) -> bool {
        self.rest == earlier.rest && earlier.values.keys().all(|name| self.values.contains_key(name))
    }

    pub fn fingerprint(values: &Map<String, Value>) -> String {
        Fingerprint::of(&values.clone().into()).to_string()
    }
}
