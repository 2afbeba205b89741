//! Misbehaviour that a test asks for.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::config;
use crate::host::{self, Settings};

/// The README describes each field.
#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    pub boot_ms: u64,
    pub hold_boot: bool,
    pub stream_ms: u64,
    pub hold_streaming: bool,
    pub hold_tablets: bool,
    pub hold_founding: bool,
    pub fail_next_stream: bool,
    pub fail_first_join: bool,
    pub rest_errors: Vec<String>,
    pub rest_empty: Vec<String>,
    pub see_down: Vec<String>,
    pub schema_lags: bool,
    pub quorum_timeout_ms: u64,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            boot_ms: 400,
            hold_boot: false,
            stream_ms: 400,
            hold_streaming: false,
            hold_tablets: false,
            hold_founding: false,
            fail_next_stream: false,
            fail_first_join: false,
            rest_errors: Vec::new(),
            rest_empty: Vec::new(),
            see_down: Vec::new(),
            schema_lags: false,
            quorum_timeout_ms: 60_000,
        }
    }
}

impl Faults {
    pub fn boot_is_over(&self, began: Instant) -> bool {
        !self.hold_boot && began.elapsed() >= Duration::from_millis(self.boot_ms)
    }

    pub fn streaming_is_over(&self, began: Instant) -> bool {
        !self.hold_streaming && began.elapsed() >= Duration::from_millis(self.stream_ms)
    }
}

/// The faults in scylla.yaml, under those set since. The latter are in a file, which the entrypoint and
/// each database that it spawns share.
pub struct FaultStore {
    configured: Settings,
    changes: PathBuf,
}

impl FaultStore {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut configured: Settings = settings
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("stand_in_")?.to_owned(), value.clone())))
            .collect();
        let hosts = configured.remove("only_on").map(serde_json::from_value::<Vec<String>>).transpose();
        let hosts = hosts.context("stand_in_only_on")?;
        serde_json::from_value::<Faults>(configured.clone().into()).context("a stand_in_ key")?;
        if hosts.is_some_and(|hosts| !hosts.iter().any(|ending| host::name().ends_with(ending))) {
            configured.clear();
        }
        Ok(Self { configured, changes: config::run_dir().join("stand-in-faults.json") })
    }

    pub fn current(&self) -> Faults {
        // Both layers were checked on their way in.
        self.with(host::read_json(&self.changes).unwrap_or_default()).unwrap_or_default()
    }

    pub fn set(&self, update: Settings) -> Result<Faults> {
        let mut changes: Settings = host::read_json(&self.changes)?;
        changes.extend(update);
        let faults = self.with(changes.clone())?;
        host::write_json(&self.changes, &changes)?;
        Ok(faults)
    }

    pub fn reset(&self) {
        std::fs::remove_file(&self.changes).ok();
    }

    fn with(&self, changes: Settings) -> Result<Faults> {
        Ok(serde_json::from_value(self.configured.clone().into_iter().chain(changes).collect())?)
    }
}
