//! The control port, for faults. The entrypoint has it, or else a database that was started without one.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::faults::{FaultStore, Faults};
use crate::host;
use crate::http::{self, ApiError};

type Shared = State<Arc<FaultStore>>;

pub async fn listen(faults: FaultStore) -> anyhow::Result<()> {
    faults.reset();
    let show = async |State(faults): Shared| Json(faults.current());
    let router = Router::new().route("/faults", get(show).post(set)).with_state(Arc::new(faults));
    http::serve(TcpListener::bind(format!("{}:7777", host::every_interface())).await?, router);
    Ok(())
}

async fn set(State(faults): Shared, body: Bytes) -> Result<Json<Faults>, ApiError> {
    Ok(Json(faults.set(http::parse_body(&body)?).map_err(ApiError::bad_request)?))
}
