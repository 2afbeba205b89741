//! The control port. It lives in the entrypoint, so that it answers while the database is down.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::UnixStream;

use super::setup::Setup;
use super::supervisor::{Handle, Order};
use crate::host;
use crate::http::{self, ApiError};
use crate::scylla::{control, faults::Faults};

struct Control {
    args: Vec<String>,
    setup: Setup,
    supervisor: Handle,
}

type Shared = State<Arc<Control>>;

pub fn router(args: Vec<String>, setup: Setup, supervisor: Handle) -> Router {
    Router::new()
        .route("/state", get(state))
        .route("/calls", get(calls))
        .route("/faults", get(faults).post(set_faults))
        .route("/crash", post(crash))
        .fallback(forward)
        .with_state(Arc::new(Control { args, setup, supervisor }))
}

async fn ask_database(path: &str) -> anyhow::Result<Value> {
    http::call(UnixStream::connect(control::socket()).await?, Method::GET, path).await
}

async fn state(State(this): Shared) -> Result<Json<Value>, ApiError> {
    let mut state = ask_database("/state").await.or_else(|_| control::describe_stopped(&this.setup.disk))?;
    state["entrypoint_args"] = json!(this.args);
    state["uid"] = json!(host::uid());
    state["supervisor"] = json!(this.supervisor.phase());
    state["iotune_ran"] = json!(this.setup.iotune_ran);
    Ok(Json(state))
}

async fn calls(State(this): Shared) -> Result<Json<Value>, ApiError> {
    let saved = |_| this.setup.disk.load().map(|stored| json!(stored.journal.calls));
    Ok(Json(ask_database("/calls").await.or_else(saved)?))
}

async fn faults(State(this): Shared) -> Json<Faults> {
    Json(this.setup.faults.current())
}

async fn set_faults(State(this): Shared, body: Bytes) -> Result<Json<Faults>, ApiError> {
    Ok(Json(this.setup.faults.set(http::parse_body(&body)?).map_err(ApiError::bad_request)?))
}

async fn crash(State(this): Shared) -> Result<Json<Value>, ApiError> {
    this.supervisor.order(Order::Crash).await?;
    Ok(Json(json!({})))
}

async fn forward(request: Request) -> Result<Response, ApiError> {
    let answer = async { http::forward(UnixStream::connect(control::socket()).await?, request).await };
    answer.await.map_err(|error| ApiError::unavailable(format!("the database is down: {error}")))
}
