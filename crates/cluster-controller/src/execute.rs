//! Carries out one action.

use anyhow::Context;
use operator_runtime::cache::Key;
use reconcile_core::scylla::cluster::Action;
use serde_json::json;

use crate::Controller;
use crate::caches::resource;

impl Controller {
    pub async fn execute(&self, cluster: &Key, action: &Action) -> anyhow::Result<()> {
        let key = action.key();
        let path = resource(key.kind).at(&cluster.namespace, &key.name);
        let written = match action {
            Action::Create(manifest) => self.api.apply_new(&path, manifest.body.clone()).await,
            Action::Update { manifest, version } => {
                self.api.apply_at(&path, manifest.body.clone(), version).await
            }
            Action::Annotate { version, changes, .. } => {
                self.api.annotate(&path, version, json!(changes)).await
            }
            Action::Delete { uid, version, .. } => {
                return self
                    .api
                    .delete(&path, uid, version)
                    .await
                    .with_context(|| format!("Can't delete {key}"));
            }
            other => anyhow::bail!("the planner asked for {other:?}, which this controller can't do"),
        };
        self.caches.remember(key.kind, &written.with_context(|| format!("Can't write {key}"))?);
        Ok(())
    }
}
