//! The control port, for faults. It lives in the entrypoint, so that it answers while the database is down.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};

use crate::http::{self, ApiError};
use crate::scylla::faults::{FaultStore, Faults};

type Shared = State<Arc<FaultStore>>;

pub fn router(faults: FaultStore) -> Router {
    let show = async |State(faults): Shared| Json(faults.current());
    Router::new().route("/faults", get(show).post(set)).with_state(Arc::new(faults))
}

async fn set(State(faults): Shared, body: Bytes) -> Result<Json<Faults>, ApiError> {
    Ok(Json(faults.set(http::parse_body(&body)?).map_err(ApiError::bad_request)?))
}
