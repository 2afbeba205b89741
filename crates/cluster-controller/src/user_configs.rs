//! Users' configs. Each is read again once it has changed, and parsed on another thread, so that a large one holds up
//! no other cluster.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use operator_runtime::{Error, Key};
use reconcile_core::scylla::ObjectKey;
use reconcile_core::scylla::observed::UserConfig;
use serde_json::Value;

pub struct UserConfigs {
    /// No watch tells of a config that has our own labels.
    lifetime: Duration,
    clusters: Mutex<HashMap<Key, Configs>>,
}

#[derive(Default)]
struct Configs {
    /// Each with the time at which it was asked for.
    read: HashMap<ObjectKey, (Instant, Option<UserConfig>)>,
    expired_at: Option<Instant>,
}

impl UserConfigs {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, clusters: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Configs>> {
        self.clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `get` is awaited only if the last answer has expired.
    pub async fn read(
        &self,
        cluster: &Key,
        key: &ObjectKey,
        get: impl Future<Output = Result<Option<Value>, Error>>,
    ) -> Result<Option<UserConfig>, Error> {
        let (last, expired_at) = {
            let mut clusters = self.lock();
            let configs = clusters.entry(cluster.clone()).or_default();
            (configs.read.get(key).cloned(), configs.expired_at)
        };
        let known = match last {
            Some((at, config)) if Some(at) > expired_at && at.elapsed() < self.lifetime => return Ok(config),
            last => last.and_then(|(_, config)| config),
        };
        let (asked_at, kind) = (Instant::now(), key.kind);
        let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
        let config = match get.await? {
            None => None,
            Some(object) if known.as_ref().is_some_and(|own| version(&own.object) == version(&object)) => {
                known
            }
            Some(object) => {
                let parsed = tokio::task::spawn_blocking(move || UserConfig::read(kind, object)).await;
                Some(parsed.map_err(|error| Error::Other(format!("Can't read {key}: {error}")))?)
            }
        };
        self.lock().entry(cluster.clone()).or_default().read.insert(key.clone(), (asked_at, config.clone()));
        Ok(config)
    }

    /// That goes for an answer that is on its way too.
    pub fn expire(&self, cluster: &Key) {
        self.lock()
            .get_mut(cluster)
            .into_iter()
            .for_each(|configs| configs.expired_at = Some(Instant::now()));
    }

    pub fn has_read(&self, cluster: &Key, key: &ObjectKey) -> bool {
        self.lock().get(cluster).is_some_and(|configs| configs.read.contains_key(key))
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }
}

#[cfg(test)]
mod tests {
    use reconcile_core::scylla::Kind;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_config_is_read_again_only_once_it_may_have_changed() {
        let (configs, cluster) = (UserConfigs::new(Duration::MAX), Key::new("ns", "db"));
        let read = async |version: &str, changes_meanwhile: bool| {
            let get = async {
                changes_meanwhile.then(|| configs.expire(&cluster));
                Ok(Some(json!({"metadata": {"resourceVersion": version}})))
            };
            let config = configs.read(&cluster, &Kind::ConfigMap.named("own"), get).await.unwrap().unwrap();
            config.object["metadata"]["resourceVersion"].clone()
        };
        assert_eq!(read("1", true).await, "1");
        assert_eq!(read("2", false).await, "2");
        assert_eq!(read("3", false).await, "2");
        configs.expire(&cluster);
        assert_eq!(read("3", false).await, "3");
    }
}
