//! The probes and the ring view. No route changes anything, or needs Kubernetes' API.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use scylla_protocol::{Phase, RingView, ring_view};

use crate::node::Node;

pub fn routes(node: Arc<Node>) -> Router {
    Router::new()
        .route("/healthz", get(live))
        .route("/readyz", get(ready))
        .route(ring_view::PATH, get(ring))
        .route(ring_view::SCHEMA_PATH, get(schema))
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
    let phase = node.view().await.phase;
    (verdict(phase == Phase::Normal), format!("{phase:?}\n"))
}

async fn ring(State(node): State<Arc<Node>>) -> Json<RingView> {
    Json(node.full_view().await)
}

async fn schema(State(node): State<Arc<Node>>) -> Result<Json<Vec<String>>, (StatusCode, String)> {
    node.scylla.schema_versions().await.map(Json).map_err(|error| (verdict(false), error.to_string()))
}
