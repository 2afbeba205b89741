//! The ScyllaClusters, the objects that carry their labels, their warnings, and abandoned volumes.
//! Nothing else costs memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::{OptionFuture, join_all};
use operator_runtime::api::{KubeApi, Resource, Selector};
use operator_runtime::cache::{Cache, Key};
use operator_runtime::changes::{Change, follow_changes};
use operator_runtime::queue::Queue;
use reconcile_core::scylla::observed::{Cluster, Object, Volume};
use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_api::labels;
use serde_json::Value;

use crate::metrics::MemberCounts;
use crate::warnings::Warnings;

/// Our own objects have their own watches.
const NOT_OURS: &str = "app.kubernetes.io/managed-by!=scylla-operator";

pub struct Caches {
    pub clusters: Arc<Cache<Cluster>>,
    pub warnings: Warnings,
    pub member_counts: Arc<MemberCounts>,
    objects: BTreeMap<Kind, Cache<Object>>,
    /// Grouped by the namespace of the claim that each had.
    pub released_volumes: Cache<Volume>,
}

pub fn resource(kind: Kind) -> Resource {
    Resource::new(kind.api_version(), kind)
}

impl Caches {
    pub fn new() -> Self {
        let cache_of = |kind| {
            Cache::new(resource(kind), move |json| {
                Some((Object::cluster_of(json)?.to_owned(), Object::read(kind, json)))
            })
        };
        let counts = Arc::<MemberCounts>::default();
        let member_counts = Arc::clone(&counts);
        let clusters = Arc::new(Cache::new(Resource::scylla_cluster(), move |json| {
            counts.note(json);
            Some((Key::of(json).name, Cluster::read(json)))
        }));
        Self {
            member_counts,
            warnings: Warnings::new(&clusters),
            clusters,
            released_volumes: Cache::new(Resource::new("v1", "PersistentVolume"), |json| {
                let volume = Volume::read(json);
                Some((volume.abandoned_by()?.0.to_owned(), volume))
            }),
            objects: Kind::ALL.iter().map(|&kind| (kind, cache_of(kind))).collect(),
        }
    }

    pub fn objects_of(&self, cluster: &Key) -> BTreeMap<ObjectKey, Arc<Object>> {
        let groups = self.objects.iter().map(|(kind, cache)| (kind, cache.group(cluster)));
        groups
            .flat_map(|(kind, group)| group.into_iter().map(|(name, object)| (kind.named(name), object)))
            .collect()
    }

    pub fn remember(&self, kind: Kind, written: &Value) {
        if let Some(cache) = self.objects.get(&kind) {
            cache.remember(written);
        }
    }

    pub async fn ready(&self) {
        self.clusters.ready().await;
        join_all(self.objects.values().map(Cache::ready)).await;
    }

    pub fn has_listed(&self, namespace: &str) -> bool {
        self.objects.values().all(|cache| cache.has_listed(namespace))
    }

    /// Watches one namespace, or all, for ever, and queues each cluster that is touched.
    pub async fn follow(&self, api: &KubeApi, scope: Option<&str>, queue: &Queue) {
        let (everything, ours) = (Selector::default(), Selector::labels(labels::MANAGED_SELECTOR));
        let mut generations = HashMap::new();
        let clusters = self.clusters.follow(api, scope, &everything, |key| {
            let is_edit = match self.clusters.get(&key) {
                Some(cluster) => {
                    generations.insert(key.clone(), cluster.generation) != Some(cluster.generation)
                }
                None => {
                    self.member_counts.forget(&key);
                    generations.remove(&key).is_some()
                }
            };
            if is_edit { queue.wake_afresh(key) } else { queue.wake(key) }
        });
        let objects =
            self.objects.values().map(|cache| cache.follow(api, scope, &ours, |key| queue.wake(key)));
        let volumes = self.released_volumes.follow(api, None, &everything, |group| {
            self.clusters.keys_in(&group.name).into_iter().for_each(|key| queue.wake(key));
        });
        // Volumes belong to no namespace.
        let volumes = OptionFuture::from(scope.is_none().then_some(volumes));
        let configs =
            [Kind::ConfigMap, Kind::Secret].map(|kind| self.follow_configs(api, scope, kind, queue));
        tokio::join!(
            clusters,
            join_all(objects),
            volumes,
            join_all(configs),
            self.warnings.follow(api, scope, queue)
        );
    }

    /// Queues the clusters whose users' config has changed.
    async fn follow_configs(&self, api: &KubeApi, scope: Option<&str>, kind: Kind, queue: &Queue) {
        follow_changes(api, &resource(kind), scope, NOT_OURS, |change| match change {
            Change::Unknown => self.clusters.keys().into_iter().for_each(|key| queue.wake(key)),
            Change::Object(Key { namespace, name }) => {
                let config = kind.named(name);
                for key in self.clusters.keys_in(&namespace) {
                    if self.clusters.get(&key).is_some_and(|cluster| cluster.uses_config(&config)) {
                        queue.wake_afresh(key);
                    }
                }
            }
        })
        .await;
    }
}
