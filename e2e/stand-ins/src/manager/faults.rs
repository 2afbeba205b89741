//! Faults of the store and its runs, each cluster name with its own over the defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::host::Settings;

#[derive(Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    pub run_ms: u32,
    pub hold_runs: bool,
    pub fail_runs: String,
    only_task: String,
    pub missing_file: bool,
    pub drop_properties: Vec<String>,
    pub drop_labels: bool,
    pub come_back_nameless: bool,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            run_ms: 500,
            hold_runs: false,
            fail_runs: String::new(),
            only_task: String::new(),
            missing_file: false,
            drop_properties: Vec::new(),
            drop_labels: false,
            come_back_nameless: false,
        }
    }
}

impl Faults {
    pub fn aim_at(&self, task_name: &str) -> bool {
        self.only_task.is_empty() || self.only_task == task_name
    }
}

/// The key `None` holds the defaults.
#[derive(Clone, Default)]
pub struct FaultBook(BTreeMap<Option<String>, Settings>);

impl FaultBook {
    pub fn of(&self, cluster: Option<&str>) -> Faults {
        let layers = [None, cluster.map(str::to_owned)].map(|key| self.0.get(&key).cloned());
        serde_json::from_value(layers.into_iter().flatten().flatten().collect()).unwrap_or_default()
    }

    pub fn set(&mut self, cluster: Option<&str>, changes: Settings) -> serde_json::Result<()> {
        serde_json::from_value::<Faults>(changes.clone().into())?;
        self.0.entry(cluster.map(str::to_owned)).or_default().extend(changes);
        Ok(())
    }
}
