//! The database's half of the control API, on a socket that the entrypoint forwards to.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::UnixListener;

use super::disk::{Disk, Stored};
use super::node::Node;
use super::ring::HostId;
use super::{config, rows};
use crate::http::{self, ApiError};

type Shared = State<Arc<Node>>;
type Answer = Result<Json<Value>, ApiError>;

pub fn socket() -> PathBuf {
    config::run_dir().join("stand-in.sock")
}

pub(super) fn start(node: &Arc<Node>) -> Result<()> {
    std::fs::remove_file(socket()).ok();
    let router = Router::new()
        .route("/state", get(state))
        .route("/calls", get(async |State(node): Shared| Json(node.state().stored.journal.calls.clone())))
        .route("/rows", get(read_rows).post(write_rows))
        .route("/keyspaces/{name}", post(alter_keyspace))
        .fallback(async || ApiError::not_found());
    let listener = UnixListener::bind(socket()).context("binding the control socket")?;
    http::serve(listener, router.with_state(node.clone()));
    Ok(())
}

pub fn describe_stopped(disk: &Disk) -> Result<Value> {
    Ok(describe(&disk.load()?, &BTreeSet::new()))
}

fn describe(stored: &Stored, live: &BTreeSet<HostId>) -> Value {
    let Stored { ring, journal, .. } = stored;
    let members = ring.present().map(|(id, member)| {
        json!({
            "host_id": id, "address": member.address, "dc": member.dc, "rack": member.rack,
            "status": if ring.is_leaving(id) { json!("leaving") } else { json!(member.status) },
            "live": live.contains(id),
        })
    });
    let mut state = json!({
        "host_id": stored.host_id, "ring_id": ring.id, "members": members.collect::<Vec<_>>(),
        "mode": "DOWN", "cql": false, "streaming": false, "local_rows": stored.rows.len(),
        "starts": journal.starts, "previous_stop_drained": journal.previous_stop_drained,
        "last_error": journal.last_error, "versions": journal.versions,
        "snapshots": stored.snapshots, "snapshots_taken": journal.snapshots_taken,
        "args": [], "flags": {}, "config": {}, "seeds": [], "cluster_name": "", "dc": "", "rack": "",
    });
    for (key, value) in &journal.started_with {
        state[key] = value.clone();
    }
    state
}

async fn state(State(node): Shared) -> Json<Value> {
    let live = node.live();
    let state = node.state();
    let mut description = describe(&state.stored, &live);
    description["mode"] = json!(state.mode);
    description["cql"] = json!(state.cql.is_some());
    description["streaming"] = json!(state.streaming);
    Json(description)
}

fn require_cql(node: &Node) -> Result<(), ApiError> {
    node.state().cql.as_ref().map(drop).ok_or_else(|| ApiError::unavailable("CQL is not up"))
}

/// A real client loses its connection to a node that drains, and never hears that node's verdict.
fn unless_drained<T>(node: &Node, outcome: Result<T>) -> Result<T, ApiError> {
    require_cql(node)?;
    outcome.map_err(ApiError::unavailable)
}

async fn read_rows(State(node): Shared) -> Answer {
    require_cql(&node)?;
    Ok(Json(json!(unless_drained(&node, rows::read(&node).await)?)))
}

async fn write_rows(State(node): Shared, body: Bytes) -> Answer {
    require_cql(&node)?;
    let values: BTreeMap<String, String> = http::parse_body(&body)?;
    let written = values.len();
    unless_drained(&node, rows::write(&node, values).await)?;
    Ok(Json(json!({"written": written, "cluster_name": node.config.cluster_name})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyspaceChange {
    replication_factor: Option<NonZeroUsize>,
    tablets: Option<bool>,
}

async fn alter_keyspace(State(node): Shared, Path(name): Path<String>, body: Bytes) -> Answer {
    require_cql(&node)?;
    let KeyspaceChange { replication_factor, tablets } = http::parse_body(&body)?;
    let altered = rows::alter_keyspace(&node, &name, replication_factor.map(usize::from), tablets).await;
    altered.map_err(ApiError::unavailable)?;
    Ok(Json(json!(node.ring().keyspaces.get(&name))))
}
