//! Runs the Manager agent. It reads its config only as it starts, so a new token, or new keys for
//! the bucket, would otherwise take a restart of the whole Pod.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::Signal;
use reconcile_core::scylla::node::storage_config;
use scylla_api::v1::BackupStorage;
use scylla_client::Scylla;
use scylla_protocol::files;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::child::{Child, Signals};
use crate::setup::Pinned;

const IMAGE_CONFIG: &str = "/etc/scylla-manager-agent/scylla-manager-agent.yaml";
const POLL: Duration = Duration::from_millis(500);
const STOP_DEADLINE: Duration = Duration::from_secs(20);

pub async fn run(storage: Option<BackupStorage>) -> anyhow::Result<u8> {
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
    let secrets = || (fs::read(token_file()).ok(), storage.as_ref().map(storage_settings));
    loop {
        let known = secrets();
        if let Some(settings) = &known.1 {
            write_storage_file(settings)?;
        }
        let mut command = Command::new("scylla-manager-agent");
        config_files().iter().for_each(|path| _ = command.arg("-c").arg(path));
        let mut agent = Child::spawn(&mut command)?;
        let pid = agent.pid;
        let secrets_changed = async {
            while secrets() == known {
                sleep(POLL * 4).await;
            }
        };
        tokio::select! {
            signal = signals.forward_until_shutdown(|| Some(pid)) => return Ok(stop(agent, signal).await),
            status = agent.wait() => return Ok(status),
            () = secrets_changed => tracing::info!("Restarting the agent, since its token or its keys have changed"),
        }
        stop(agent, Signal::SIGTERM).await;
    }
}

/// Those that say something. Later ones win.
fn config_files() -> Vec<PathBuf> {
    let all = [
        IMAGE_CONFIG.into(),
        Pinned::ManagedAgentConfig.path(),
        storage_file(),
        Pinned::UserAgentConfig.path(),
        token_file(),
    ];
    let is_blank = |text: String| scylla_api::yaml::read_map(&text).is_ok_and(|settings| settings.is_empty());
    all.into_iter().filter(|path| !fs::read_to_string(path).map_or(true, is_blank)).collect()
}

fn storage_settings(storage: &BackupStorage) -> Result<Value, String> {
    storage_config(storage, |key| {
        fs::read_to_string(Path::new(files::STORAGE_CREDENTIALS_DIR).join(key)).ok()
    })
}

/// The agent must run even without its keys, or the member would not be ready.
fn write_storage_file(settings: &Result<Value, String>) -> anyhow::Result<()> {
    let text = match settings {
        Ok(settings) => scylla_api::yaml::write(settings)?,
        Err(why) => {
            tracing::warn!("The Secret of spec.backupStorage.credentialsSecret {why}");
            String::new()
        }
    };
    fs::write(storage_file(), text).context("Can't write the agent's settings for the bucket")
}

fn storage_file() -> PathBuf {
    Path::new(files::STORAGE_DIR).join("storage.yaml")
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
