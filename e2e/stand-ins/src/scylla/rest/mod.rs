//! ScyllaDB's REST API: which routes exist when, and the faults in front of them.

mod data;
mod membership;
mod storage;
mod tasks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::node::{Node, Routes};
use super::ring::is_uuid;
use super::{config, leave, log, tablets, topology};
use crate::http::ApiError;

/// `null` stands for an answer without a payload.
type Answer = Result<Value, ApiError>;

struct Parameters(BTreeMap<String, String>);

impl Parameters {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn list(&self, name: &str) -> Vec<String> {
        config::comma_list(self.text(name))
    }
}

pub fn router(node: Arc<Node>) -> Router {
    Router::new()
        .route(crate::data::PATH, axum::routing::get(data::dump).post(data::load))
        .fallback(handle)
        .with_state(node)
}

async fn handle(
    State(node): State<Arc<Node>>,
    method: Method,
    uri: Uri,
    Query(parameters): Query<BTreeMap<String, String>>,
) -> Result<Response, ApiError> {
    let path = uri.path().trim_end_matches('/').to_owned();
    log_call(&method, &path, &parameters);
    let faults = node.faults.current();
    let hits = |fragments: &[String]| fragments.iter().any(|fragment| uri.path().contains(fragment));
    if hits(&faults.rest_errors) {
        return Err(anyhow::anyhow!("the fault rest_errors is set").into());
    }
    if hits(&faults.rest_empty) {
        return Ok(Json(json!([])).into_response());
    }
    // In a task of its own, the work goes on when the client hangs up.
    let work =
        tokio::spawn(async move { route(&node, method.as_str(), &path, &Parameters(parameters)).await });
    Ok(match work.await.map_err(anyhow::Error::from)?? {
        Value::Null => ().into_response(),
        payload => Json(payload).into_response(),
    })
}

fn log_call(method: &Method, path: &str, parameters: &BTreeMap<String, String>) {
    let given =
        |name: &str, default: &'static str| parameters.get(name).map_or(default, String::as_str).to_owned();
    let text = match (method.as_str(), path.trim_start_matches("/storage_service/")) {
        ("POST", route @ ("decommission" | "drain")) => route.to_owned(),
        ("POST", "remove_node") => format!("remove_node: host_id={}", given("host_id", "")),
        ("POST", "exclude_node") => format!("exclude_node: hosts={}", given("hosts", "")),
        ("POST", "cleanup_all") => format!("cleanup_all global={}", given("global", "true")),
        ("POST", "snapshots") => format!("take_snapshot: {parameters:?}"),
        ("DELETE", "snapshots") => format!("del_snapshot: {parameters:?}"),
        _ => return,
    };
    log::info("api", text);
}

fn registers_with(segments: &[&str]) -> Routes {
    match segments {
        ["system" | "v2", ..] => Routes::System,
        ["gossiper" | "snitch", ..] | ["storage_service", "hostid" | "host_id" | "tokens" | "nodes", ..] => {
            Routes::Membership
        }
        ["storage_service", "native_transport"] => Routes::Transport,
        _ => Routes::Operations,
    }
}

async fn route(node: &Node, method: &str, path: &str, parameters: &Parameters) -> Answer {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    if node.state().routes < registers_with(&segments) {
        return Err(ApiError::not_found());
    }
    match (method, &segments[..]) {
        (_, ["storage_service", rest @ ..]) => storage_service(node, method, rest, parameters).await,
        ("GET", ["system", "uptime_ms"]) => Ok(json!(node.started.elapsed().as_millis() as u64)),
        ("GET", ["v2", "config", "force_gossip_topology_changes"]) => Ok(json!(node.config.forces_gossip)),
        ("GET", ["v2", "config", name]) => {
            let value = node.state().reloaded.get(*name).or(node.config.settings.get(*name)).cloned();
            let value = value.or((*name == super::recovery::SETTING).then(|| json!(super::recovery::UNSET)));
            value.ok_or_else(|| ApiError::bad_request(format!("No such config entry: {name}")))
        }
        ("GET", ["column_family"] | ["column_family", ""]) => Ok(storage::tables(node)),
        ("GET", ["gossiper", "endpoint", "live"]) => Ok(membership::endpoints(node, true)),
        ("GET", ["gossiper", "endpoint", "down"]) => Ok(membership::endpoints(node, false)),
        ("GET", ["snitch", "datacenter"]) => {
            Ok(json!(membership::location(node, parameters.text("host"))?.0))
        }
        ("GET", ["snitch", "rack"]) => Ok(json!(membership::location(node, parameters.text("host"))?.1)),
        ("GET", ["storage_proxy", "schema_versions"]) => Ok(storage::schema_versions(node).await),
        ("GET", ["raft", "leader_host"]) => Ok(membership::leader(node)),
        ("POST", ["raft", "read_barrier"]) => {
            let timeout = parameters.text("timeout").parse().ok().map(Duration::from_secs);
            nothing(topology::await_majority_for(node, timeout).await)
        }
        ("POST", ["compaction_manager", "stop_compaction"]) => Ok(Value::Null),
        ("GET", ["task_manager", "list_module_tasks", "node_ops"]) => Ok(tasks::list(node)),
        ("GET", ["task_manager", "task_status", id]) => tasks::status(node, id),
        ("GET", ["task_manager", "wait_task", id]) => tasks::wait(node, id).await,
        ("POST", ["task_manager", "abort_task", id]) => tasks::abort(node, id),
        ("POST", ["tasks", "compaction", "keyspace_cleanup", keyspace]) => {
            tasks::start_cleanup(node, keyspace)
        }
        _ => Err(ApiError::not_found()),
    }
}

async fn storage_service(node: &Node, method: &str, route: &[&str], parameters: &Parameters) -> Answer {
    match (method, route) {
        ("GET", ["operation_mode"]) => Ok(json!(node.mode())),
        ("GET", ["native_transport"]) => Ok(json!(node.state().cql.is_some())),
        ("GET", ["cluster_name"]) => Ok(json!(node.config.cluster_name)),
        ("GET", ["release_version"]) => Ok(json!("3.0.8")),
        ("GET", ["scylla_release_version"]) => {
            Ok(json!(format!("{}-0.20260101.000000000000", config::version())))
        }
        ("GET", ["raft_topology", "upgrade"]) => {
            Ok(json!(if node.ring().has_gossip_topology() { "not_upgraded" } else { "done" }))
        }
        ("POST", ["raft_topology", "upgrade"]) => membership::move_to_raft(node),
        ("POST", ["quiesce_topology"]) => {
            tablets::quiesce(node).await;
            Ok(Value::Null)
        }
        ("GET", ["load"]) => {
            let bytes: usize =
                node.state().stored.rows.iter().map(|(key, cell)| key.len() + cell.value.len()).sum();
            Ok(json!(bytes as f64))
        }
        ("GET", ["hostid", "local"]) => Ok(json!(node.id)),
        ("GET", ["host_id"]) => membership::host_ids(node),
        ("GET", ["tokens"]) => Ok(membership::tokens(node, None)),
        ("GET", ["tokens", address]) => Ok(membership::tokens(node, Some(address))),
        ("GET", ["nodes", which]) => membership::nodes(node, which),
        ("POST", ["exclude_node"]) => membership::exclude(node, &parameters.list("hosts")).await,
        ("POST", ["drain"]) => nothing(leave::drain(node).await),
        ("POST", ["decommission"]) => nothing(leave::decommission(node).await),
        ("POST", ["remove_node"]) => match parameters.text("host_id") {
            id if is_uuid(id) => {
                nothing(leave::remove(node, id.into(), &parameters.list("ignore_nodes")).await)
            }
            id => Err(ApiError::bad_request(format!("host_id: '{id}' is not a UUID"))),
        },
        ("GET", ["keyspaces"]) => storage::keyspaces(node, parameters),
        ("GET", ["describe_ring", keyspace]) => {
            storage::describe_ring(node, keyspace, parameters.text("table"))
        }
        ("POST", ["keyspace_flush", keyspace]) => storage::keyspace(node, keyspace).map(|_| Value::Null),
        ("POST", ["keyspace_cleanup", keyspace]) => storage::clean_keyspace(node, keyspace),
        // A change of replication has streamed the rows already.
        ("POST", ["repair_async", keyspace]) => storage::keyspace(node, keyspace).map(|_| json!(1)),
        ("GET", ["repair_status"]) => Ok(json!("SUCCESSFUL")),
        ("POST", ["tablets", "repair"]) => storage::keyspace(node, parameters.text("ks")).map(|_| json!({})),
        ("POST", ["cleanup_all"]) => storage::clean_all(node, parameters.text("global") != "false").await,
        ("GET", ["snapshots"]) => Ok(storage::snapshots(node)),
        ("POST", ["snapshots"]) => storage::take_snapshot(node, parameters),
        ("DELETE", ["snapshots"]) => Ok(storage::delete_snapshots(node, parameters)),
        _ => Err(ApiError::not_found()),
    }
}

fn nothing(outcome: anyhow::Result<()>) -> Answer {
    Ok(outcome.map(|()| Value::Null)?)
}
