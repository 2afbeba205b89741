//! Five tasks for each cluster of a fleet, against the stand-in's store of Scylla Manager.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use operator_runtime::{Key, Selector};
use reconcile_core::scylla::{CLUSTER, Kind};
use scylla_api::{labels, names};
use serde_json::{Value, json};
use stand_ins::manager::Manager;
use tokio::net::TcpListener;

use crate::process::Launch;
use crate::setting::{NAMESPACE, connect, create_cluster};
use crate::show;

#[derive(Clone, Default)]
struct Server(Arc<Mutex<(Manager, usize)>>);

impl Server {
    fn writes(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1
    }
}

async fn serve(
    State(server): State<Server>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> (StatusCode, HeaderMap, String) {
    let (manager, writes) = &mut *server.0.lock().unwrap_or_else(PoisonError::into_inner);
    *writes += usize::from(method != Method::GET);
    let reply = manager.handle(method.as_str(), &uri.to_string(), &body, jiff::Timestamp::now());
    let location = reply.location.and_then(|text| Some((header::LOCATION, text.parse().ok()?)));
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, location.into_iter().collect(), reply.body.map(|body| body.to_string()).unwrap_or_default())
}

pub async fn measure(launch: &Launch, clusters: usize) -> Result<()> {
    let (api, server, listener) =
        (connect().await?, Server::default(), TcpListener::bind("127.0.0.1:0").await?);
    let flag = format!("--manager-url=http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(serve).with_state(server.clone())).into_future(),
    );
    let controller = launch.start(&[&flag]).await?;
    show("idle_rss_mib", controller.memory_mib("VmRSS")?);

    let backup = |name| json!({"name": name, "cron": "0 3 1 1 *", "location": ["s3:backups"]});
    let repair = |name| json!({"name": name, "cron": "0 4 1 1 *"});
    let tasks = [("backups", ["a", "b", "c"].map(backup).into()), ("repairs", ["d", "e"].map(repair).into())];
    for name in (0..clusters).map(|number| format!("db-{number}")) {
        api.objects(Kind::Secret, NAMESPACE).create(token_of(&name)).await?;
        create_cluster(&api, &Key::new(NAMESPACE, &name), &tasks).await?;
    }
    controller.settle().await?;

    let count_ids = |cluster: Value| {
        let lists = ["backups", "repairs"].map(|kind| cluster["status"][kind].as_array());
        Some(lists.into_iter().flatten().flatten().filter(|task| task["id"].is_string()).count())
    };
    let counts = api.objects(CLUSTER, NAMESPACE).list(&Selector::default(), count_ids).await?;
    let scheduled: usize = counts.into_iter().sum();
    ensure!(scheduled == clusters * 5, "only {scheduled} tasks were scheduled");
    let writes = server.writes();
    show("manager_writes_per_cluster", writes as f64 / clusters as f64);
    show("fleet_cpu_s", controller.cpu_seconds()?);
    controller.rest().await?;
    show("manager_writes_at_rest", (server.writes() - writes) as f64);
    Ok(())
}

/// The Secret that cluster-controller would have made.
fn token_of(cluster: &str) -> Value {
    let labels: Value = labels::COMMON.into_iter().chain([(labels::CLUSTER, cluster)]).collect();
    let file = BASE64_STANDARD.encode(format!("auth_token: {}", "t".repeat(128)));
    json!({"metadata": {"name": names::auth_token(cluster), "labels": labels}, "data": {"auth-token.yaml": file}})
}
