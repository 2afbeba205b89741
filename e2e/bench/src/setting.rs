//! What the benchmarks put into Kubernetes.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Namespace, Pod, Secret};
use operator_runtime::api::KubeApi;
use operator_runtime::{Key, resource};
use reconcile_core::scylla::CLUSTER;
use serde_json::{Value, json};

pub const NAMESPACE: &str = "fleet";
/// As many as cluster-controller works on by default.
pub const AT_ONCE: usize = 16;

pub async fn connect() -> Result<KubeApi> {
    let api = KubeApi::connect("bench").await?;
    create_namespace(&api, NAMESPACE).await?;
    Ok(api)
}

pub async fn create_namespace(api: &KubeApi, name: &str) -> Result<()> {
    api.objects(resource::<Namespace>(), "").create(json!({"metadata": {"name": name}})).await?;
    Ok(())
}

/// Three members in one rack. `more` has further fields of the spec.
pub async fn create_cluster(api: &KubeApi, key: &Key, more: &[(&str, Value)]) -> Result<Value> {
    let mut spec = simulator::spec(&[("a", 3)]);
    spec["agentVersion"] = "3.10.1".into();
    more.iter().for_each(|(field, value)| spec[field] = value.clone());
    let cluster = json!({"apiVersion": "scylla.scylladb.com/v1", "kind": "ScyllaCluster", "metadata": {"name": key.name}, "spec": spec});
    Ok(api.objects(CLUSTER, &key.namespace).create(cluster).await?)
}

/// Others' Pods, and as many Secrets of 4 KiB.
pub async fn add_unrelated_objects(api: &KubeApi, count: usize) -> Result<()> {
    let container = json!({"name": "web", "image": "localhost/web:1", "args": ["a".repeat(1024)]});
    let pod = json!({"spec": {"schedulerName": "nobody", "containers": [container]}});
    let secret = json!({"stringData": {"blob": "b".repeat(4096)}});
    let objects = (0..count).flat_map(|number| {
        [(resource::<Pod>(), number, pod.clone()), (resource::<Secret>(), number, secret.clone())]
    });
    let create = async |(kind, number, mut object): (_, usize, Value)| {
        object["metadata"] = json!({"name": format!("web-{number}")});
        api.objects(kind, "default").create(object).await.map(drop)
    };
    Ok(stream::iter(objects).map(create).buffer_unordered(AT_ONCE).try_collect().await?)
}
