//! Parses users' configs once for each version, on another thread, so that a large one holds up no other cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use operator_runtime::{Error, Key};
use reconcile_core::scylla::ObjectKey;
use reconcile_core::scylla::observed::{Reading, UserConfig};
use serde_json::Value;

/// The version of each object that was last read, and what it said.
type Readings = BTreeMap<ObjectKey, (Value, Result<Reading, String>)>;

/// By cluster.
#[derive(Default)]
pub struct UserConfigs(Mutex<HashMap<Key, Readings>>);

impl UserConfigs {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Readings>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn read(&self, cluster: &Key, key: &ObjectKey, object: Value) -> Result<UserConfig, Error> {
        let (kind, version) = (key.kind, object["metadata"]["resourceVersion"].clone());
        let known = self.lock().get(cluster).and_then(|readings| readings.get(key)).cloned();
        if let Some((_, reading)) = known.filter(|(known, _)| *known == version) {
            return Ok(UserConfig { object, reading });
        }
        let config = tokio::task::spawn_blocking(move || UserConfig::read(kind, object)).await;
        let config = config.map_err(|error| Error::Other(format!("Can't read {key}: {error}")))?;
        self.lock()
            .entry(cluster.clone())
            .or_default()
            .insert(key.clone(), (version, config.reading.clone()));
        Ok(config)
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }
}
