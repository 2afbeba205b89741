//! Carries out one action.

use anyhow::Context;
use operator_runtime::api::Resource;
use operator_runtime::cache::Key;
use reconcile_core::scylla::ObjectKey;
use reconcile_core::scylla::cluster::{Action, World};
use reconcile_core::scylla::observed::Object;

use crate::Controller;
use crate::caches::resource;

impl Controller {
    pub async fn execute(&self, cluster: &Key, action: &Action, world: &mut World) -> anyhow::Result<()> {
        let (api, namespace) = (&self.api, &cluster.namespace);
        let path = |key: &ObjectKey| resource(key.kind).at(namespace, &key.name);
        let (key, written) = match action {
            Action::Create(manifest) => {
                (&manifest.key, api.apply_new(&path(&manifest.key), manifest.body.clone()).await)
            }
            Action::Update { manifest, version } => {
                (&manifest.key, api.apply_at(&path(&manifest.key), manifest.body.clone(), version).await)
            }
            Action::Patch { key, version, patch } => {
                (key, api.patch_at(&path(key), patch.clone(), version).await)
            }
            Action::Evict { pod, uid } => {
                return api
                    .evict(namespace, pod, uid)
                    .await
                    .with_context(|| format!("Can't evict Pod {pod}"));
            }
            Action::Delete { key, uid, version, force } => {
                return api
                    .delete(&path(key), uid, version, *force)
                    .await
                    .with_context(|| format!("Can't delete {key}"));
            }
            Action::Orphan { key, uid, version } => {
                return api
                    .orphan(&path(key), uid, version)
                    .await
                    .with_context(|| format!("Can't delete {key}"));
            }
            Action::DeleteVolume { name, uid, version } => {
                let path = Resource::new("v1", "PersistentVolume").at("", name);
                api.delete(&path, uid, version, false)
                    .await
                    .with_context(|| format!("Can't delete the volume {name}"))?;
                self.caches.released_volumes.forget("", name, version);
                return Ok(());
            }
            Action::ReleaseVolume { name, version, finalizers } => {
                let path = Resource::new("v1", "PersistentVolume").at("", name);
                let patch = serde_json::json!({"metadata": {"finalizers": finalizers}});
                api.patch_at(&path, patch, version)
                    .await
                    .with_context(|| format!("Can't release the volume {name}"))?;
                self.caches.released_volumes.forget("", name, version);
                return Ok(());
            }
        };
        let written = written.with_context(|| format!("Can't write {key}"))?;
        self.caches.remember(key.kind, &written);
        if world.is_new() {
            world.learn_created(key.clone(), Object::read(key.kind, &written));
        }
        Ok(())
    }
}
