//! What every reconcile shares, and the watches that keep it current.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::{OptionFuture, join_all};
use operator_runtime::cache::Cache;
use operator_runtime::changes::{Change, follow_changes};
use operator_runtime::owned::OwnedObjects;
use operator_runtime::pod_client::PodClient;
use operator_runtime::singleton::Singleton;
use operator_runtime::{Context, Key, Selector};
use reconcile_core::ObjectKind;
use reconcile_core::scylla::cluster::UpToDate;
use reconcile_core::scylla::observed::{Cluster, Node, NodeQuery, Object, Volume};
use reconcile_core::scylla::{Kind, OperatorConfig};
use scylla_api::labels;
use tokio::sync::OnceCell;

use crate::cached::CachedCluster;
use crate::recent::Recent;
use crate::settings::Settings;
use crate::user_configs::UserConfigs;
use crate::warnings::Warnings;

/// Our own objects have their own watches.
const NOT_OURS: &str = "app.kubernetes.io/managed-by!=scylla-operator";

pub struct Controller {
    pub settings: Settings,
    pub context: Arc<Context<CachedCluster>>,
    pub sidecars: PodClient,
    pub objects: OwnedObjects<Kind, Object>,
    pub user_configs: UserConfigs,
    pub warnings: Warnings,
    pub volumes: Recent<String, Volume>,
    pub nodes: Recent<NodeQuery, Node>,
    pub operator_config: Singleton,
    /// Grouped by the namespace of the claim that each had.
    pub released_volumes: Cache<Volume>,
    /// Whether this is OpenShift, once the API server has told.
    pub assigns_user_ids: OnceCell<bool>,
    up_to_date: Mutex<HashMap<Key, UpToDate>>,
}

impl Controller {
    pub fn new(settings: Settings, context: Arc<Context<CachedCluster>>) -> Self {
        Self {
            user_configs: UserConfigs::new(settings.resync()),
            settings,
            sidecars: PodClient::default(),
            objects: OwnedObjects::new(Kind::ALL, labels::MANAGED_SELECTOR, Object::read),
            operator_config: Singleton::new(OperatorConfig::KIND, OperatorConfig::NAME),
            warnings: Warnings::new(&context),
            volumes: Recent::new(),
            nodes: Recent::new(),
            released_volumes: Cache::new(Kind::PersistentVolume.resource(), |json| {
                let volume = Volume::read(json);
                Some((volume.abandoned_by()?.0.to_owned(), volume))
            }),
            assigns_user_ids: OnceCell::new(),
            up_to_date: Mutex::default(),
            context,
        }
    }

    /// From each cluster's last reconcile.
    pub fn up_to_date(&self) -> MutexGuard<'_, HashMap<Key, UpToDate>> {
        self.up_to_date.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Watches one namespace, or all, for ever, and queues each cluster that is touched.
    pub async fn follow(&self, scope: &str) {
        let (Context { api, cache, queue, .. }, all) = (&*self.context, Selector::default());
        let volumes = self.released_volumes.follow(api, "", &all, |group| {
            cache.keys_in(&group.name).into_iter().for_each(|key| queue.wake(key));
        });
        tokio::join!(
            self.objects.follow(api, scope, queue),
            // Volumes belong to no namespace.
            OptionFuture::from(scope.is_empty().then_some(volumes)),
            join_all([Kind::ConfigMap, Kind::Secret].map(|kind| self.follow_configs(scope, kind))),
            self.warnings.follow(scope),
        );
    }

    /// Queues the clusters whose user's config, CA or login has changed.
    async fn follow_configs(&self, scope: &str, kind: Kind) {
        let Context { api, cache, queue, .. } = &*self.context;
        let wake = |change| match change {
            Change::Unknown => {
                for key in cache.keys() {
                    self.user_configs.expire(&key);
                    queue.wake(key);
                }
            }
            Change::Object(Key { namespace, name }) => {
                let config = kind.named(name);
                let is_used = |cluster: &Cluster| {
                    cluster.uses_config(&config)
                        || cluster.is_authority(&config)
                        || cluster.reads_secret(&config)
                };
                // A spec may go back to a config that it has used.
                let is_user = |key: &Key| {
                    cache.get(key).is_some_and(|cached| is_used(&cached.cluster))
                        || self.user_configs.has_read(key, &config)
                };
                for key in cache.keys_in(&namespace).into_iter().filter(is_user) {
                    self.user_configs.expire(&key);
                    queue.wake_afresh(key);
                }
            }
        };
        follow_changes(api, kind.resource(), scope, NOT_OURS, wake).await;
    }
}
