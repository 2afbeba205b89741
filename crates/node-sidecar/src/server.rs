//! The probes and the ring view. No route changes anything, or needs Kubernetes' API.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use axum::{Json, Router};
use scylla_protocol::ring_view::{Outage, Replication};
use scylla_protocol::security::{self, Client, ForeignLinks};
use scylla_protocol::{RingView, files, ring_view};
use tokio::sync::Mutex;

use crate::node::Node;
use crate::{connections, disk, outage, quorums, replication};

type Names = Result<Json<Vec<String>>, (StatusCode, String)>;

pub fn routes(node: Arc<Node>) -> Router {
    Router::new()
        .route("/healthz", get(live))
        .route(ring_view::READY_PATH, get(ready))
        .route(ring_view::PATH, get(ring))
        .route(ring_view::SCHEMA_PATH, get(schema))
        .route(ring_view::LAST_REPLICAS_PATH, get(last_replicas))
        .route(ring_view::QUORUMS_PATH, get(lost_quorums))
        .route(ring_view::OUTAGE_PATH, get(outage))
        .route(ring_view::REPLICATION_PATH, get(replication))
        .route(security::CLIENTS_PATH, get(clients))
        .route(security::FOREIGN_LINKS_PATH, get(foreign_links))
        .with_state(node)
}

fn verdict(passes: bool) -> StatusCode {
    if passes { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

async fn live(State(node): State<Arc<Node>>) -> StatusCode {
    verdict(node.is_live().await)
}

async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, String) {
    if *node.in_maintenance.borrow() {
        return (verdict(false), "Maintenance\n".to_owned());
    }
    let view = node.view().await;
    let down = view.hosts().iter().filter(|host| !host.up).map(|host| format!("{} is down\n", host.host_id));
    let used = disk::used_percent(files::DATA_DIR);
    let passed = [ring_view::FILLING, ring_view::FULL].into_iter().filter(|level| used >= Some(*level));
    let lines = down.chain(passed.map(|level| format!("The disk is {level}% full\n")));
    (verdict(node.is_ready(&view).await), format!("{:?}\n{}", view.phase, String::from_iter(lines)))
}

async fn ring(State(node): State<Arc<Node>>) -> Json<RingView> {
    Json(node.full_view().await)
}

async fn schema(State(node): State<Arc<Node>>) -> Names {
    node.scylla.schema_versions().await.map(Json).map_err(|error| (verdict(false), error.to_string()))
}

fn hosts(uri: &Uri) -> Result<Vec<String>, (StatusCode, String)> {
    let hosts = uri.query().and_then(|query| query.strip_prefix("hosts="));
    let hosts = hosts.ok_or((StatusCode::BAD_REQUEST, "add ?hosts=ID,ID".to_owned()))?;
    Ok(hosts.split(',').map(str::to_owned).collect())
}

/// Both read every table's replicas, and anyone may ask.
static ONE_COUNT_AT_A_TIME: Mutex<()> = Mutex::const_new(());

async fn outage(State(node): State<Arc<Node>>, uri: Uri) -> Result<Json<Outage>, (StatusCode, String)> {
    let (hosts, _turn) = (hosts(&uri)?, ONE_COUNT_AT_A_TIME.lock().await);
    outage::of(&node, &hosts).await.map(Json).map_err(|why| (verdict(false), why))
}

async fn last_replicas(State(node): State<Arc<Node>>, uri: Uri) -> Names {
    let (hosts, _turn) = (hosts(&uri)?, ONE_COUNT_AT_A_TIME.lock().await);
    node.scylla.last_replicas(&hosts).await.map(Json).map_err(|error| (verdict(false), error.to_string()))
}

async fn lost_quorums(State(node): State<Arc<Node>>, uri: Uri) -> Names {
    quorums::lost(&node, hosts(&uri)?).await.map(Json).map_err(|why| (verdict(false), why))
}

/// These log in to CQL or connect to other members, and anyone may ask.
static ONE_PROBE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

async fn replication(State(node): State<Arc<Node>>) -> Result<Json<Replication>, (StatusCode, String)> {
    let _turn = ONE_PROBE_AT_A_TIME.lock().await;
    replication::read(&node).await.map(Json).map_err(|why| (verdict(false), why))
}

async fn clients(State(node): State<Arc<Node>>) -> Result<Json<BTreeSet<Client>>, (StatusCode, String)> {
    let _turn = ONE_PROBE_AT_A_TIME.lock().await;
    connections::clients(&node).await.map(Json).map_err(|why| (verdict(false), why))
}

async fn foreign_links(State(node): State<Arc<Node>>) -> Result<Json<ForeignLinks>, (StatusCode, String)> {
    let _turn = ONE_PROBE_AT_A_TIME.lock().await;
    connections::foreign_links(&node).await.map(Json).map_err(|why| (verdict(false), why))
}
