//! What every reconcile shares, and the watches that keep it current.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use operator_runtime::cache::Cache;
use operator_runtime::changes::{Change, follow_changes};
use operator_runtime::{Context, Key, Selector};
use reconcile_core::ObjectKind;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::schema::{KEYSPACE, Keyspace, ROLE, Role, SchemaCluster};
use tokio::time::Instant;

use crate::upkeep::Upkeeps;

pub struct Controller {
    pub resync: Duration,
    pub context: Arc<Context<SchemaCluster>>,
    /// Both are grouped by their cluster.
    pub roles: Cache<Role>,
    pub keyspaces: Cache<Keyspace>,
    pub upkeeps: Arc<Upkeeps>,
    memory: Mutex<HashMap<Key, Remembered>>,
    hasher: RandomState,
}

/// Losing it is safe.
#[derive(Default)]
pub struct Remembered {
    /// The names of the Secrets and ConfigMaps that its plans have asked for. None of them is cached.
    pub read: BTreeSet<String>,
    /// Counts the changes to those.
    pub changes: u64,
    /// The [`Controller::inputs`] of a reconcile that had nothing left to do, and when the next one is due.
    pub at_rest: Option<(u64, Instant)>,
}

impl Controller {
    pub fn new(resync: Duration, context: Arc<Context<SchemaCluster>>) -> Self {
        let roles =
            Cache::new(ROLE, |object| Some(Role::read(object)).map(|role| (role.cluster.clone(), role)));
        let keyspaces =
            Cache::new(KEYSPACE, |object| Some(Keyspace::read(object)).map(|own| (own.cluster.clone(), own)));
        let (upkeeps, memory, hasher) = Default::default();
        Self { resync, context, roles, keyspaces, upkeeps, memory, hasher }
    }

    pub fn memory(&self) -> MutexGuard<'_, HashMap<Key, Remembered>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A hash of all that the watches know of a cluster's plan. Its status changes far more often than this.
    pub fn inputs(&self, key: &Key) -> u64 {
        let (cluster, roles, keyspaces) =
            (self.context.cache.get(key), self.roles.group(key), self.keyspaces.group(key));
        let cluster = cluster.as_ref().map(|own| (&own.uid, own.deleting, &own.facts));
        let versions =
            roles.values().map(|own| &own.version).chain(keyspaces.values().map(|own| &own.version));
        let changes = self.memory().get(key).map_or(0, |memory| memory.changes);
        self.hasher.hash_one((cluster, Vec::from_iter(versions), changes))
    }

    /// Watches one namespace, or all, for ever, and queues each cluster that is touched.
    pub async fn follow(&self, scope: &str) {
        let (Context { api, queue, .. }, all) = (&*self.context, Selector::default());
        let wake = |change| {
            let mut memory = self.memory();
            let readers = memory.iter_mut().filter(|(cluster, memory)| match &change {
                Change::Object(object) => {
                    cluster.namespace == object.namespace && memory.read.contains(&object.name)
                }
                Change::Unknown => true,
            });
            for (cluster, memory) in readers {
                memory.changes += 1;
                queue.wake_afresh(cluster.clone());
            }
        };
        tokio::join!(
            self.roles.follow(api, scope, &all, |key| queue.wake_afresh(key)),
            self.keyspaces.follow(api, scope, &all, |key| queue.wake_afresh(key)),
            follow_changes(api, Kind::Secret.resource(), scope, "", wake),
            follow_changes(
                api,
                Kind::ConfigMap.resource(),
                scope,
                scylla_api::labels::MANAGED_SELECTOR,
                wake
            ),
        );
    }
}
