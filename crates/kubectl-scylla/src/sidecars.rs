//! Asks the members' sidecars, through the API server's proxy.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::future::join_all;
use operator_runtime::http::parse_json;
use scylla_api::labels;
use scylla_protocol::RingView;
use scylla_protocol::ring_view::{PATH, PORT};
use serde::de::DeserializeOwned;

use crate::connection::Connection;
use crate::kind;
use crate::object::Object;

pub async fn get<T: DeserializeOwned>(kube: &Connection, member: &str, path: &str) -> Result<T> {
    let (pods, suffix) = (kube.api.objects(kind::POD, &kube.namespace), format!(":{PORT}/proxy{path}"));
    let body = pods.call("GET", member, &suffix, None, kube.api.deadline).await;
    body.and_then(|body| parse_json(&body)).with_context(|| format!("can't ask member {member}"))
}

/// Of each member whose Pod runs, by name.
pub async fn views(kube: &Connection, cluster: &Object) -> Result<BTreeMap<String, Result<RingView>>> {
    let mut pods = kube.list_of(cluster, kind::POD).await?;
    pods.retain(|pod| {
        pod.label(labels::POD_TYPE) == Some("scylladb-node") && pod.status()["phase"] == "Running"
    });
    let view = async |pod: &Object| {
        // Addresses are reused.
        let own = |view: RingView| (view.pod_uid == pod.uid()).then_some(view).context("another Pod answers");
        (pod.name().to_owned(), get(kube, pod.name(), PATH).await.and_then(own))
    };
    Ok(join_all(pods.iter().map(view)).await.into_iter().collect())
}
