//! The database process: its boot, and how it ends.

mod clients;
pub mod config;
pub mod control;
pub mod disk;
mod encryption;
pub mod faults;
mod flags;
mod gossip;
mod internode;
mod join;
mod leave;
mod node;
mod placement;
mod rest;
pub mod ring;
mod rows;
mod rules;
mod topology;
mod wire;

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::{host, http};
use config::Config;
use disk::Disk;
use faults::FaultStore;
use join::Banned;
use node::{Mode, Node, Routes};
use ring::Status;

/// The real database takes seconds to reach a refusal, so its supervisor respawns it without end. Only a
/// bad flag or file fails quickly enough to be given up on.
const SLOWEST_QUICK_FAILURE: Duration = Duration::from_millis(1500);

pub async fn run(args: Vec<String>) -> Result<ExitCode> {
    let termination = host::termination()?;
    let node = match open(&args) {
        Ok(node) => Arc::new(node),
        Err(error) if flags::parse(&args).is_err() => {
            println!("error: {error}\n\nTry --help.");
            return Ok(ExitCode::from(2));
        }
        Err(error) => {
            eprintln!("ERROR init - Startup failed: {error:#}");
            return Ok(ExitCode::FAILURE);
        }
    };
    let error = tokio::select! {
        Err(error) = live(&node) => error,
        () = termination => {
            println!("INFO init - Scylla shutdown complete");
            return Ok(ExitCode::SUCCESS);
        }
    };
    eprintln!("ERROR init - Startup failed: {error:#}");
    node.stop_serving();
    {
        let journal = &mut node.state().stored.journal;
        journal.last_error = Some(format!("{error:#}"));
        node.disk.save_journal(journal);
    }
    sleep(SLOWEST_QUICK_FAILURE.saturating_sub(node.started.elapsed())).await;
    Ok(if error.is::<Banned>() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Reads the configuration and the volume, and notes this start in the journal even if it fails.
fn open(args: &[String]) -> Result<Node> {
    let configured = flags::parse(args).and_then(|flags| {
        let config = Config::load(&flags)?;
        Ok((FaultStore::new(&config.settings)?, config, flags))
    });
    let settings = configured.as_ref().map(|(_, config, _)| config.settings.clone());
    let disk = Disk::new(config::workdir(&settings.unwrap_or_default()));
    let mut stored = disk.load()?;

    let journal = &mut stored.journal;
    journal.starts += 1;
    journal.versions.push(config::version());
    journal.previous_stop_drained = std::mem::take(&mut journal.drained);
    journal.started_with = serde_json::from_value(match &configured {
        Ok((_, config, flags)) => json!({
            "args": args, "flags": flags, "config": config.settings, "seeds": config.seeds,
            "cluster_name": config.cluster_name, "dc": config.dc, "rack": config.rack,
        }),
        Err(error) => {
            journal.last_error = Some(format!("{error:#}"));
            json!({"args": args})
        }
    })?;
    if disk.exists() {
        disk.save_journal(journal);
    }
    let (faults, config, _) = configured?;
    Ok(Node::new(config, faults, disk, stored))
}

async fn live(node: &Arc<Node>) -> Result<Infallible> {
    control::start(node)?;
    let api = TcpListener::bind(&node.config.api).await.context("binding the API port")?;
    http::serve(api, rest::router(node.clone()));
    boot(node).await?;

    let mut changes = node.ring_changes.subscribe();
    while !matches!(node.ring().status(&node.id), Some(Status::Excluded | Status::Banned)) {
        changes.changed().await?;
    }
    bail!(Banned)
}

async fn boot(node: &Arc<Node>) -> Result<()> {
    println!("INFO init - starting as {}", node.id);
    for routes in [Routes::Membership, Routes::Operations] {
        sleep(Duration::from_millis(node.faults.current().boot_ms / 3).min(Duration::from_secs(1))).await;
        node.state().routes = routes;
    }
    while !node.faults.current().boot_is_over(node.started) {
        sleep(Duration::from_millis(100)).await;
    }
    join::check_standing(node)?;
    if node.mode() != Mode::Starting {
        return Ok(());
    }

    join::note_restart(node);
    gossip::start(node).await?;
    node.enter(Mode::Joining);
    join::enter_ring(node).await?;
    node.enter(Mode::Normal);

    // The gap lets a client see NORMAL without CQL.
    sleep(Duration::from_millis(100)).await;
    let servers = clients::listen(node).await?;
    let mut state = node.state();
    state.routes = Routes::Transport;
    if state.gossip.is_some() {
        println!("INFO init - serving");
        state.cql = Some(tokio::spawn(servers.join_all()).abort_handle());
    }
    Ok(())
}
