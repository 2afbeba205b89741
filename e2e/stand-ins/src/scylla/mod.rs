//! The database process: its boot, and how it ends.

mod clients;
pub mod config;
pub mod control;
pub mod cql;
mod disk;
mod encryption;
pub mod faults;
mod flags;
mod gossip;
mod internode;
mod join;
mod leave;
mod log;
mod node;
pub(crate) mod placement;
mod recovery;
mod rest;
pub mod ring;
mod rows;
mod rules;
mod tablets;
mod topology;
mod wire;

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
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
    println!("command used: \"/usr/bin/scylla {}\"", args.join(" "));
    let node = match flags::parse(&args).map(|flags| open(&flags)) {
        Ok(Ok(node)) => Arc::new(node),
        Ok(Err(error)) => {
            log::write("ERROR", "init", format_args!("Startup failed: {error:#}"));
            return Ok(ExitCode::FAILURE);
        }
        Err(error) => {
            println!("error: {error}\n\nTry --help.");
            return Ok(ExitCode::from(2));
        }
    };
    let error = tokio::select! {
        Err(error) = live(&node) => error,
        () = termination => {
            log::info("init", "Scylla shutdown complete");
            return Ok(ExitCode::SUCCESS);
        }
    };
    match error.is::<Banned>() {
        true => log::info("raft_topology", format_args!("{error:#}")),
        false => log::write("ERROR", "init", format_args!("Startup failed: {error:#}")),
    }
    node.stop_serving();
    sleep(SLOWEST_QUICK_FAILURE.saturating_sub(node.started.elapsed())).await;
    Ok(if error.is::<Banned>() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn open(flags: &flags::Flags) -> Result<Node> {
    let config = Config::load(flags)?;
    let (faults, disk) = (FaultStore::new(&config.settings)?, Disk::new(config::workdir(&config.settings)));
    disk.check_owner()?;
    let stored = disk.load()?;
    Ok(Node::new(config, faults, disk, stored))
}

async fn live(node: &Arc<Node>) -> Result<Infallible> {
    if config::folder().is_some() {
        control::listen(FaultStore::new(&node.config.settings)?).await?;
    }
    let (mut hangups, this) = (signal(SignalKind::hangup())?, node.clone());
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            log::info("init", "re-reading configuration file");
            this.state().reloaded.extend(this.config.live_settings());
        }
    });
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
    log::info("init", format_args!("starting as {}", node.id));
    for routes in [Routes::Membership, Routes::Operations] {
        sleep(Duration::from_millis(node.faults.current().boot_ms / 3).min(Duration::from_secs(1))).await;
        node.state().routes = routes;
    }
    while !node.faults.current().boot_is_over(node.started) {
        sleep(Duration::from_millis(100)).await;
    }
    join::check_standing(node)?;
    join::check_topology(node, &node.ring())?;
    recovery::check_may_boot(node)?;
    if node.mode() != Mode::Starting {
        return Ok(());
    }

    join::note_restart(node);
    gossip::start(node).await?;
    node.enter(Mode::Joining);
    join::enter_ring(node).await?;
    recovery::enter_group(node).await?;
    node.disk.mark_booted();
    cql::make_superuser(node).await;
    node.enter(Mode::Normal);
    tokio::spawn(tablets::rebuild_the_rest(node.clone()));

    // The gap lets a client see NORMAL without CQL.
    sleep(Duration::from_millis(100)).await;
    let servers = clients::listen(node).await?;
    let mut state = node.state();
    state.routes = Routes::Transport;
    if state.gossip.is_some() {
        log::info("init", format_args!("serving"));
        state.cql = Some(tokio::spawn(servers.join_all()).abort_handle());
    }
    Ok(())
}
