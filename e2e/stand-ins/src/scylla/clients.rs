//! The ports that clients use. Alternator speaks just enough to show who gets in.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::get;
use axum::serve::Listener;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::config::Protocol;
use super::cql;
use super::node::Node;
use crate::tls::TlsListener;

/// Opens every port. Dropping the result closes them.
pub async fn listen(node: &Arc<Node>) -> Result<JoinSet<()>> {
    let mut servers = JoinSet::new();
    for port in &node.config.client_ports {
        let tcp = TcpListener::bind(&port.address).await;
        let tcp = tcp.with_context(|| format!("binding port {}", port.address.1))?;
        match &port.encryption {
            None => servers.spawn(serve(node.clone(), port.protocol, false, tcp)),
            Some(files) => servers.spawn(serve(
                node.clone(),
                port.protocol,
                true,
                TlsListener::over(tcp, files.watch()?)?,
            )),
        };
    }
    Ok(servers)
}

async fn serve(
    node: Arc<Node>,
    protocol: Protocol,
    has_tls: bool,
    mut listener: impl Listener<Addr = SocketAddr>,
) {
    match protocol {
        Protocol::Cql => {
            // They are dropped with the port, as a drain does it.
            let mut clients = JoinSet::new();
            loop {
                let (stream, peer) = listener.accept().await;
                clients.spawn(cql::serve(node.clone(), stream, peer, has_tls));
                while clients.try_join_next().is_some() {}
            }
        }
        Protocol::Alternator => {
            let router = Router::new().route("/", get(health).post(list_tables)).with_state(node);
            axum::serve(listener, router).await.ok();
        }
    }
}

async fn health(headers: HeaderMap) -> String {
    format!("healthy: {}", headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default())
}

async fn list_tables(State(node): State<Arc<Node>>, headers: HeaderMap) -> (StatusCode, Json<Value>) {
    if node.config.alternator_enforces_authorization && !headers.contains_key(header::AUTHORIZATION) {
        let refusal = json!({
            "__type": "com.amazonaws.dynamodb.v20120810#MissingAuthenticationTokenException",
            "message": "Authorization header is mandatory for signature verification",
        });
        return (StatusCode::BAD_REQUEST, Json(refusal));
    }
    (StatusCode::OK, Json(json!({"TableNames": []})))
}
