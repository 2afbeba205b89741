//! Runs the Manager agent. It reads its config only as it starts, so a new token would otherwise
//! take a restart of the whole Pod.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use reconcile_core::scylla::node::files;
use tokio::time::{sleep, timeout};

use crate::child::{Child, Signals};
use crate::scylla::Scylla;

const IMAGE_CONFIG: &str = "/etc/scylla-manager-agent/scylla-manager-agent.yaml";
const POLL: Duration = Duration::from_millis(500);
const STOP_DEADLINE: Duration = Duration::from_secs(20);

pub async fn run() -> anyhow::Result<u8> {
    let mut signals = Signals::listen()?;
    // The agent gives up on a ScyllaDB that takes long to come, as one that waits its turn does.
    let scylla = Scylla::default();
    let scylla_is_up = async {
        while !scylla.answers().await {
            sleep(POLL).await;
        }
    };
    tokio::select! {
        () = scylla_is_up => {}
        _ = signals.forward_until_shutdown(None) => return Ok(0),
    }
    loop {
        let config = read_config();
        let mut command = Command::new("scylla-manager-agent");
        config.iter().for_each(|(path, _)| _ = command.arg("-c").arg(path));
        let mut agent = Child::spawn(&mut command)?;
        let config_changed = async {
            while read_config() == config {
                sleep(POLL * 4).await;
            }
        };
        tokio::select! {
            signal = signals.forward_until_shutdown(Some(agent.pid)) => return Ok(stop(agent, signal).await),
            status = agent.wait() => return Ok(status),
            () = config_changed => tracing::info!("Restarting the agent, since its config has changed"),
        }
        stop(agent, Signal::SIGTERM).await;
    }
}

/// The files that exist, with their contents. Later ones win.
fn read_config() -> Vec<(PathBuf, Vec<u8>)> {
    let mounted = [files::AGENT_MANAGED_CONFIG, files::AGENT_USER_CONFIG, files::AGENT_TOKEN];
    let paths = std::iter::once(IMAGE_CONFIG.into())
        .chain(mounted.map(|name| Path::new(files::AGENT_DIR).join(name)));
    paths.filter_map(|path: PathBuf| std::fs::read(&path).ok().map(|content| (path, content))).collect()
}

async fn stop(mut agent: Child, signal: Signal) -> u8 {
    agent.signal(signal);
    if let Ok(status) = timeout(STOP_DEADLINE, agent.wait()).await {
        return status;
    }
    agent.signal(Signal::SIGKILL);
    agent.wait().await
}
