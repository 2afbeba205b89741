//! Scylla Manager's agent: a token check in front of ScyllaDB's REST API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header::AUTHORIZATION};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::get};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::http::{self, ApiError};
use crate::tls::TlsListener;
use crate::{config_files, host};

const DEFAULT_CONFIG_FILE: &str = "/etc/scylla-manager-agent/scylla-manager-agent.yaml";

/// Manager's stand-in has the buckets, and so checks the agent's key itself.
pub const S3_KEY_PATH: &str = "/stand_in/s3_key";

struct Agent {
    token: String,
    scylla: (String, u16),
    s3_key: String,
}

pub async fn run(args: &[String]) -> Result<()> {
    let termination = host::termination()?;
    let files = config_files::named_in(args, DEFAULT_CONFIG_FILE)?;
    let defaults = json!({"auth_token": "", "https": ":10001", "prometheus": ":5090", "scylla": {"api_address": "0.0.0.0", "api_port": 10000}});
    let config = config_files::load(defaults, &files)?;
    let agent = Agent {
        token: text(&config["auth_token"]),
        s3_key: text(&config["s3"]["secret_access_key"]),
        scylla: (
            text(&config["scylla"]["api_address"]),
            text(&config["scylla"]["api_port"]).parse().context("scylla.api_port")?,
        ),
    };
    let https = config_files::listen_address(&text(&config["https"]));
    let metrics = TcpListener::bind(config_files::listen_address(&text(&config["prometheus"]))).await?;
    http::serve(metrics, Router::new().route("/metrics", get(async || "")));

    tokio::select! {
        result = serve(agent, &https) => result,
        () = termination => Ok(()),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

async fn serve(agent: Agent, address: &str) -> Result<()> {
    println!("Waiting for ScyllaDB's API at {}, port {}", agent.scylla.0, agent.scylla.1);
    while TcpStream::connect(&agent.scylla).await.is_err() {
        sleep(Duration::from_millis(200)).await;
    }
    let listener = TlsListener::self_signed(address).await.context("HTTPS server start")?;
    let router = Router::new()
        .route("/ping", get(async || StatusCode::NO_CONTENT))
        .route("/version", get(async || Json(json!({"version": "stand-in"}))))
        .fallback(proxy)
        .with_state(Arc::new(agent));
    println!("Service started");
    Ok(axum::serve(listener, router).await?)
}

async fn proxy(State(agent): State<Arc<Agent>>, request: Request) -> Response {
    let offered = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    // An agent without a token lets everyone in.
    if !agent.token.is_empty()
        && offered.and_then(|value| value.strip_prefix("Bearer ")) != Some(&agent.token)
    {
        sleep(Duration::from_secs(1)).await;
        return ApiError(StatusCode::UNAUTHORIZED, "unauthorized".into()).into_response();
    }
    if request.uri().path() == S3_KEY_PATH {
        return Json(agent.s3_key.clone()).into_response();
    } else if request.uri().path().starts_with("/agent/") {
        return ApiError::not_found().into_response();
    }
    let answer = async { http::forward(TcpStream::connect(&agent.scylla).await?, request).await };
    answer.await.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
}
