//! What every reconcile shares, and the watches that wake one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use operator_runtime::Context;
use operator_runtime::changes::{Change, follow_changes};
use operator_runtime::singleton::Singleton;
use reconcile_core::Resource;
use reconcile_core::scylla::OperatorConfig;
use reconcile_core::scylla::monitoring::{KUBERNETES_KINDS, Monitoring, PROMETHEUS_KINDS};
use scylla_api::labels;
use tokio::sync::OnceCell;

use crate::settings::Settings;

const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub struct Controller {
    pub settings: Settings,
    pub context: Arc<Context<Monitoring>>,
    pub operator_config: Singleton,
    /// Whether this is OpenShift, once the API server has told.
    pub assigns_user_ids: OnceCell<bool>,
}

impl Controller {
    pub fn new(settings: Settings, context: Arc<Context<Monitoring>>) -> Self {
        let operator_config = Singleton::new(OperatorConfig::KIND, OperatorConfig::NAME);
        Self { settings, context, operator_config, assigns_user_ids: OnceCell::new() }
    }

    /// Watches one namespace, or all, for ever, and queues each ScyllaDBMonitoring whose objects are touched.
    pub async fn follow(&self, scope: &str) {
        join_all(
            KUBERNETES_KINDS.into_iter().chain(PROMETHEUS_KINDS).map(|kind| self.follow_kind(scope, kind)),
        )
        .await;
    }

    async fn follow_kind(&self, scope: &str, kind: Resource) {
        let Context { api, cache, queue, .. } = &*self.context;
        while !self.is_worth_watching(kind).await {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        let wake = |change| match change {
            Change::Unknown => cache.keys().into_iter().for_each(|key| queue.wake_afresh(key)),
            Change::Object(object) => {
                let owners = cache.keys_in(&object.namespace).into_iter();
                owners.filter(|key| object.name.starts_with(&key.name)).for_each(|key| queue.wake(key));
            }
        };
        follow_changes(api, kind, scope, labels::MONITORING, wake).await;
    }

    /// Most installations have no ScyllaDBMonitoring, and a kind's CRD may come at any time.
    async fn is_worth_watching(&self, kind: Resource) -> bool {
        let Some(any) = self.context.cache.keys().pop() else { return false };
        self.context.api.objects(kind, &any.namespace).get(&any.name).await.is_ok()
    }
}
