//! Runs the Manager agent. It reads its config only as it starts, so a new token would otherwise
//! take a restart of the whole Pod.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use scylla_client::Scylla;
use scylla_protocol::files;
use tokio::time::{sleep, timeout};

use crate::child::{Child, Signals};
use crate::setup::Pinned;

const IMAGE_CONFIG: &str = "/etc/scylla-manager-agent/scylla-manager-agent.yaml";
const POLL: Duration = Duration::from_millis(500);
const STOP_DEADLINE: Duration = Duration::from_secs(20);

pub async fn run() -> anyhow::Result<u8> {
    let mut signals = Signals::listen()?;
    // The agent gives up on a ScyllaDB that takes long to come, as one that waits its turn does.
    let scylla = Scylla::on_loopback();
    let scylla_is_up = async {
        while scylla.ping().await.is_err() {
            sleep(POLL).await;
        }
    };
    tokio::select! {
        () = scylla_is_up => {}
        _ = signals.forward_until_shutdown(|| None) => return Ok(0),
    }
    loop {
        let token = fs::read(token_file()).ok();
        let mut command = Command::new("scylla-manager-agent");
        config_files().iter().for_each(|path| _ = command.arg("-c").arg(path));
        let mut agent = Child::spawn(&mut command)?;
        let pid = agent.pid;
        let token_changed = async {
            while fs::read(token_file()).ok() == token {
                sleep(POLL * 4).await;
            }
        };
        tokio::select! {
            signal = signals.forward_until_shutdown(|| Some(pid)) => return Ok(stop(agent, signal).await),
            status = agent.wait() => return Ok(status),
            () = token_changed => tracing::info!("Restarting the agent, since its token has changed"),
        }
        stop(agent, Signal::SIGTERM).await;
    }
}

/// Those that say something. Later ones win, and only the token's ever changes.
fn config_files() -> Vec<PathBuf> {
    let all = [
        IMAGE_CONFIG.into(),
        Pinned::ManagedAgentConfig.path(),
        Pinned::UserAgentConfig.path(),
        token_file(),
    ];
    let is_blank = |text: String| scylla_api::yaml::read_map(&text).is_ok_and(|settings| settings.is_empty());
    all.into_iter().filter(|path| !fs::read_to_string(path).map_or(true, is_blank)).collect()
}

fn token_file() -> PathBuf {
    Path::new(files::AGENT_DIR).join(files::AGENT_TOKEN)
}

async fn stop(mut agent: Child, signal: Signal) -> u8 {
    agent.signal(signal);
    if let Ok(status) = timeout(STOP_DEADLINE, agent.wait()).await {
        return status;
    }
    agent.signal(Signal::SIGKILL);
    agent.wait().await
}
