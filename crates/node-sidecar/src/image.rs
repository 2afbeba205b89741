//! The ScyllaDB image around us: its files and its processes.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Context;
use reconcile_core::scylla::node::{files, merge_config, merge_snitch_config};
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::setup::Pinned;

pub const ENTRYPOINT: &str = "/docker-entrypoint.py";
const CONFIG: &str = "/etc/scylla/scylla.yaml";
const SNITCH_CONFIG: &str = "/etc/scylla/cassandra-rackdc.properties";
const IO_PROPERTIES: &str = "/etc/scylla.d/io_properties.yaml";
const SUPERVISOR_PORT: u16 = 9001;
const SHORT_LIFE: Duration = Duration::from_secs(120);
const MAX_SHORT_LIVES: u32 = 3;

/// Writes ScyllaDB's config files, and gives the settings. Each container starts from the image's.
pub fn write_config() -> anyhow::Result<Map<String, Value>> {
    let own = if Path::new(CONFIG).try_exists()? {
        fs::read_to_string(CONFIG).with_context(|| format!("Can't read {CONFIG}"))?
    } else {
        String::new()
    };
    let layers = [own, Pinned::ManagedConfig.read()?, Pinned::UserConfig.read()?];
    let settings = merge_config(&layers.each_ref().map(String::as_str)).context("Can't merge scylla.yaml")?;
    write(CONFIG, &scylla_api::yaml::write(&settings)?)?;
    write(SNITCH_CONFIG, &merge_snitch_config(&Pinned::ManagedSnitch.read()?, &Pinned::UserSnitch.read()?))?;
    Ok(settings)
}

fn write(path: &str, content: &str) -> anyhow::Result<()> {
    fs::write(path, content).with_context(|| format!("Can't write {path}"))
}

/// The disk's measurements, if it has been measured. They take minutes, so a link keeps them on
/// the volume, and the image's set-up makes them only once.
pub fn io_properties() -> anyhow::Result<Option<String>> {
    match std::os::unix::fs::symlink(Path::new(files::DATA_DIR).join("io_properties.yaml"), IO_PROPERTIES) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("Can't link {IO_PROPERTIES}"))
        }
        // A measurement that was cut short leaves an empty file.
        _ => {
            Ok(fs::metadata(IO_PROPERTIES).is_ok_and(|file| file.len() > 0).then(|| IO_PROPERTIES.to_owned()))
        }
    }
}

pub fn allowed_cpus() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix("Cpus_allowed_list:")?.trim().to_owned()))
}

pub async fn supervisor_runs() -> bool {
    let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, SUPERVISOR_PORT));
    matches!(timeout(Duration::from_secs(1), connection).await, Ok(Ok(_)))
}

/// Ends only if ScyllaDB doesn't stay up. The supervisor gives up on one that exits at once, as for a
/// bad flag, and respawns without end one that gets a little further.
pub async fn await_giving_up() {
    let (mut last, mut short_lives) = (None::<(u32, Instant)>, 0);
    while short_lives < MAX_SHORT_LIVES {
        sleep(Duration::from_secs(2)).await;
        match (scylla_process(), last) {
            (Some(process), Some((known, _))) if process == known => {}
            _ if !supervisor_runs().await => {}
            (None, _) if supervisor_says("FATAL").await => return,
            (None, _) => {}
            (Some(process), _) => {
                let was_short = last.is_some_and(|(_, since)| since.elapsed() < SHORT_LIFE);
                short_lives = if was_short { short_lives + 1 } else { 0 };
                last = Some((process, Instant::now()));
            }
        }
    }
}

/// Goes by the output alone: `Child::wait` reaps this process too, and so takes its status.
async fn supervisor_says(state: &str) -> bool {
    let ask = async {
        let mut command = Command::new("supervisorctl");
        command.args(["status", "scylla"]).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let (mut child, mut output) = (command.spawn().ok()?, String::new());
        child.stdout.take()?.take(4096).read_to_string(&mut output).await.ok()?;
        Some(output)
    };
    timeout(Duration::from_secs(20), ask).await.ok().flatten().is_some_and(|output| output.contains(state))
}

/// The ID of ScyllaDB's process. Its own children are younger, and may briefly share its name.
pub fn scylla_process() -> Option<u32> {
    let is_scylla = |process: &fs::DirEntry| {
        fs::read_to_string(process.path().join("comm")).is_ok_and(|name| name.trim() == "scylla")
    };
    let processes = fs::read_dir("/proc").ok()?.flatten().filter(is_scylla);
    processes.filter_map(|process| process.file_name().to_str()?.parse().ok()).min()
}
