//! A provisioner of local volumes.

use anyhow::{Result, bail};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};
use operator_runtime::api::KubeApi;
use operator_runtime::cache::Cache;
use operator_runtime::{Key, Selector};
use reconcile_core::ObjectKind;
use reconcile_core::scylla::Kind;
use serde_json::json;

use super::kubelet::{HOSTNAME, NODE};
use crate::setting::AT_ONCE;

pub async fn provision(api: &KubeApi) -> Result<()> {
    let unbound = Cache::new(Kind::PersistentVolumeClaim.resource(), |claim| {
        let uid = claim["metadata"]["uid"].as_str()?.to_owned();
        claim["spec"]["volumeName"].is_null().then(|| (Key::of(claim).name, uid))
    });
    let ((sender, claims), all) = (mpsc::unbounded(), Selector::default());
    let watch = unbound.follow(api, "", &all, |key| {
        unbound.get(&key).inspect(|uid| _ = sender.unbounded_send((key.clone(), String::clone(uid))));
    });
    let bind = async |(Key { namespace, name }, uid): (Key, String)| {
        let on_node = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [NODE]}]});
        let spec = json!({
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": format!("/mnt/{name}")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
            "claimRef": {"namespace": namespace, "name": name, "uid": uid},
        });
        let volume =
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
        api.objects(Kind::PersistentVolume, "").apply(&name, volume, None).await.map(drop)
    };
    tokio::select! {
        () = watch => bail!("the watch of claims has ended"),
        ended = claims.map(Ok).try_for_each_concurrent(AT_ONCE, bind) => Ok(ended?),
    }
}
