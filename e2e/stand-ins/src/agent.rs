//! Scylla Manager's agent: a token check in front of ScyllaDB's REST API.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header::AUTHORIZATION};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::get, serve::Listener};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_rustls::rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::host;
use crate::http::{self, ApiError};

const DEFAULT_CONFIG_FILE: &str = "/etc/scylla-manager-agent/scylla-manager-agent.yaml";
/// Any user can write here, and it outlives a container but not its Pod.
const STARTS_FILE: &str = "/dev/shm/agent-starts.json";

struct Agent {
    token: String,
    scylla: (String, u16),
}

pub async fn run(args: &[String]) -> Result<()> {
    let termination = host::termination()?;
    let files = config_files(args)?;
    let config = load_config(&files)?;
    let agent = Agent {
        token: text(&config["auth_token"]),
        scylla: (
            text(&config["scylla"]["api_address"]),
            text(&config["scylla"]["api_port"]).parse().context("scylla.api_port")?,
        ),
    };
    let https = text(&config["https"]);
    let https = if https.starts_with(':') { format!("0.0.0.0{https}") } else { https };

    let starts = host::read_json::<u64>(Path::new(STARTS_FILE))? + 1;
    host::write_json(Path::new(STARTS_FILE), &starts)?;
    let serving = Arc::new(AtomicBool::new(false));
    let report = move |State(serving): State<Arc<AtomicBool>>| async move {
        let serving = serving.load(Ordering::Relaxed);
        Json(json!({
            "config": config, "config_files": files, "starts": starts, "serving": serving, "uid": host::uid(),
        }))
    };
    let control = Router::new().route("/state", get(report)).with_state(serving.clone());
    http::serve(TcpListener::bind("0.0.0.0:7778").await?, control);

    tokio::select! {
        result = serve(agent, &https, &serving) => result,
        () = termination => Ok(()),
    }
}

fn config_files(args: &[String]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let list = match arg.split_once('=') {
            Some(("-c" | "--config-file", list)) => list,
            None if arg == "-c" || arg == "--config-file" => {
                args.next().with_context(|| format!("flag needs an argument: {arg}"))?
            }
            _ => bail!("unknown flag or command: {arg}"),
        };
        files.extend(list.split(',').map(str::to_owned));
    }
    Ok(if files.is_empty() { vec![DEFAULT_CONFIG_FILE.into()] } else { files })
}

fn load_config(files: &[String]) -> Result<Value> {
    let mut config =
        json!({"auth_token": "", "https": ":10001", "scylla": {"api_address": "0.0.0.0", "api_port": 10000}});
    for file in files.iter().map(Path::new).filter(|file| file.is_file()) {
        merge(&mut config, host::read_yaml(file)?.into());
    }
    Ok(config)
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

async fn serve(agent: Agent, address: &str, serving: &AtomicBool) -> Result<()> {
    println!("Waiting for ScyllaDB's API at {}, port {}", agent.scylla.0, agent.scylla.1);
    while TcpStream::connect(&agent.scylla).await.is_err() {
        sleep(Duration::from_millis(200)).await;
    }
    let listener = TlsListener::bind(address).await.context("HTTPS server start")?;
    let router = Router::new()
        .route("/ping", get(async || StatusCode::NO_CONTENT))
        .route("/version", get(async || Json(json!({"version": "stand-in"}))))
        .fallback(proxy)
        .with_state(Arc::new(agent));
    serving.store(true, Ordering::Relaxed);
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
    if request.uri().path().starts_with("/agent/") {
        return ApiError::not_found().into_response();
    }
    let answer = async { http::forward(TcpStream::connect(&agent.scylla).await?, request).await };
    answer.await.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
}

/// Shakes hands off the accept loop, so that a silent client blocks nobody.
struct TlsListener {
    address: SocketAddr,
    established: mpsc::Receiver<(TlsStream<TcpStream>, SocketAddr)>,
}

impl TlsListener {
    async fn bind(address: &str) -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["scylla-manager-agent".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which tests don't need")]
        let provider = Arc::new(ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let mut tcp = TcpListener::bind(address).await?;
        let address = tcp.local_addr()?;
        let (sender, established) = mpsc::channel(16);
        tokio::spawn(async move {
            loop {
                let (stream, peer) = Listener::accept(&mut tcp).await;
                let (handshake, sender) = (acceptor.accept(stream), sender.clone());
                tokio::spawn(async move { sender.send((handshake.await.ok()?, peer)).await.ok() });
            }
        });
        Ok(Self { address, established })
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        match self.established.recv().await {
            Some(connection) => connection,
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        Ok(self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_files_win_key_by_key_and_missing_ones_are_skipped() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name| dir.path().join(name).display().to_string();
        std::fs::write(path("a"), "auth_token: old\nscylla: {api_address: 127.0.0.1}").unwrap();
        std::fs::write(path("b"), "auth_token: new\nscylla: {api_port: 1}").unwrap();
        let args =
            ["-c".into(), path("a"), "-c".into(), path("absent"), format!("--config-file={}", path("b"))];

        let config = load_config(&config_files(&args).unwrap()).unwrap();

        assert_eq!(config["auth_token"], "new");
        assert_eq!(config["scylla"], json!({"api_address": "127.0.0.1", "api_port": 1}));
    }
}
