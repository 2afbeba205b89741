//! One server that answers for every member's sidecar, by the address that was called.

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use scylla_protocol::{Phase, RingView, ring_view};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::members::Members;

/// On a thread of its own, or the probes would time out while a long audit log is read.
pub async fn serve(members: Members) -> Result<()> {
    let (sender, ended) = oneshot::channel();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || sender.send(runtime.block_on(listen(members))));
    ended.await?
}

async fn listen(members: Members) -> Result<()> {
    let routes = Router::new()
        .route(ring_view::PATH, get(ring))
        .route(ring_view::READY_PATH, get(ready))
        // Every keyspace can spare one member.
        .route(ring_view::QUORUMS_PATH, get(async || Json([""; 0])));
    let listener = TcpListener::bind(("0.0.0.0", ring_view::PORT)).await?;
    Ok(axum::serve(listener, routes.with_state(members)).await?)
}

async fn ring(State(members): State<Members>, headers: HeaderMap) -> Result<Json<RingView>, StatusCode> {
    let view =
        || members.lock().view(headers.get(header::HOST)?.to_str().ok()?.split(':').next()?.parse().ok()?);
    view().map(Json).ok_or(StatusCode::BAD_GATEWAY)
}

async fn ready(members: State<Members>, headers: HeaderMap) -> Result<(StatusCode, String), StatusCode> {
    let Json(view) = ring(members, headers).await?;
    let down = view.hosts().iter().filter(|host| !host.up).map(|host| format!("{} is down\n", host.host_id));
    let status = if view.phase == Phase::Normal { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Ok((status, format!("{:?}\n{}", view.phase, String::from_iter(down))))
}
