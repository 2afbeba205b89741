//! Manager's control port.

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Shared, api};
use crate::http::{ApiError, parse_body};

type Answer = Result<Json<Value>, ApiError>;

/// A mistyped parameter must not widen a fault to every cluster.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scope {
    cluster: Option<String>,
}

pub fn router(shared: Shared) -> Router {
    let router = Router::new()
        .route("/calls", get(calls))
        .route("/api/v1/{*rest}", get(api::read_unlogged))
        .route("/rules", post(add_rule))
        .route("/rules/{id}", get(show_rule).delete(delete_rule));
    if shared.lock().upstream.is_some() {
        return router.with_state(shared);
    }
    router
        .route("/state", get(state))
        .route("/faults", get(show_faults).post(set_faults))
        .route("/backdate", post(backdate))
        .route("/lose-store", post(lose_store))
        .with_state(shared)
}

async fn calls(State(shared): State<Shared>, Query(scope): Query<Scope>) -> Json<Value> {
    let server = shared.lock();
    let calls =
        server.calls.iter().filter(|call| scope.cluster.is_none() || call.subject.cluster == scope.cluster);
    Json(json!(calls.collect::<Vec<_>>()))
}

async fn state(State(shared): State<Shared>, Query(scope): Query<Scope>) -> Json<Value> {
    Json(shared.lock().manager.state(scope.cluster.as_deref()))
}

async fn add_rule(State(shared): State<Shared>, body: Bytes) -> Answer {
    let id = shared.lock().rules.add(parse_body(&body)?).map_err(ApiError::bad_request)?;
    Ok(Json(json!({"id": id})))
}

async fn show_rule(State(shared): State<Shared>, Path(id): Path<u64>) -> Answer {
    shared.lock().rules.show(id).map(Json).ok_or_else(ApiError::not_found)
}

async fn delete_rule(State(shared): State<Shared>, Path(id): Path<u64>) -> Answer {
    let rule = shared.lock().rules.remove(id).ok_or_else(ApiError::not_found)?;
    rule.release().await;
    Ok(Json(json!({})))
}

async fn show_faults(State(shared): State<Shared>, Query(scope): Query<Scope>) -> Json<Value> {
    Json(json!(shared.lock().manager.faults.of(scope.cluster.as_deref())))
}

async fn set_faults(State(shared): State<Shared>, Query(scope): Query<Scope>, body: Bytes) -> Answer {
    let faults = &mut shared.lock().manager.faults;
    faults.set(scope.cluster.as_deref(), parse_body(&body)?).map_err(ApiError::bad_request)?;
    Ok(Json(json!(faults.of(scope.cluster.as_deref()))))
}

async fn backdate(State(shared): State<Shared>, body: Bytes) -> Answer {
    let found = shared.lock().manager.backdate(&parse_body(&body)?, Timestamp::now());
    found.then(|| Json(json!({}))).ok_or_else(ApiError::not_found)
}

async fn lose_store(State(shared): State<Shared>, Query(scope): Query<Scope>) -> Json<Value> {
    shared.lock().manager.lose_store(scope.cluster.as_deref());
    Json(json!({}))
}
