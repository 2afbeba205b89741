//! The Manager process: the store behind HTTP, with a clock, real agents and the control port.

mod agents;
mod api;
mod control;
mod rules;
mod upstream;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;
use tokio::net::TcpListener;

use super::Manager;
use crate::{config_files, host, http};

const DEFAULT_CONFIG_FILE: &str = "/etc/scylla-manager/scylla-manager.yaml";
const CONTROL_PORT: u16 = 7779;
const TICK: Duration = Duration::from_millis(100);

struct Server {
    manager: Manager,
    calls: Vec<api::Call>,
    rules: rules::Rules,
    /// The real Manager that takes the calls instead of `manager`.
    upstream: Option<upstream::Upstream>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Server>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Server> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn run(args: &[String]) -> Result<()> {
    let termination = host::termination()?;
    let files = config_files::named_in(args, DEFAULT_CONFIG_FILE)?;
    let config = config_files::load(json!({"http": "127.0.0.1:5080"}), &files)?;
    let address = config_files::listen_address(config["http"].as_str().context("http is not an address")?);
    let api = TcpListener::bind(&address).await.with_context(|| format!("listening on {address:?}"))?;
    let control = TcpListener::bind((api.local_addr()?.ip(), CONTROL_PORT)).await.context("control port")?;

    let manager = Manager { ids: fastrand::Rng::new(), asks_agents: true, ..Manager::default() };
    let upstream = config["stand_in_upstream"].as_str().map(upstream::Upstream::at);
    let shared = Shared(Arc::new(Mutex::new(Server {
        manager,
        calls: Vec::new(),
        rules: Default::default(),
        upstream,
    })));
    http::serve(control, control::router(shared.clone()));
    http::serve(api, api::router(shared.clone()));
    tokio::spawn(schedule(shared));
    println!("Service started on {address}");
    termination.await;
    Ok(())
}

async fn schedule(shared: Shared) {
    loop {
        tokio::time::sleep(TICK).await;
        let manager = &mut shared.lock().manager;
        manager.advance(Timestamp::now());
        for survey in manager.take_surveys() {
            let shared = shared.clone();
            tokio::spawn(async move {
                let nodes = agents::survey(&survey.contact).await;
                shared.lock().manager.complete_survey(&survey, &nodes);
            });
        }
        for (survey, loads) in manager.take_loads() {
            let shared = shared.clone();
            tokio::spawn(async move {
                let outcome = agents::load(&survey.contact, &loads).await;
                shared.lock().manager.complete_loads(&survey, outcome.map_err(|error| format!("{error:#}")));
            });
        }
    }
}
