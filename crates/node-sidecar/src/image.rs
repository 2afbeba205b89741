//! The ScyllaDB image around us: its files and its processes.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use nix::unistd::Pid;
use reconcile_core::scylla::node::{merge_config, merge_snitch_config};
use scylla_protocol::files;
use serde_json::{Map, Value};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::setup::Pinned;

pub const ENTRYPOINT: &str = "/docker-entrypoint.py";
const CONFIG: &str = "/etc/scylla/scylla.yaml";
const SNITCH_CONFIG: &str = "/etc/scylla/cassandra-rackdc.properties";
const IO_PROPERTIES: &str = "/etc/scylla.d/io_properties.yaml";
const SUPERVISOR_PORT: u16 = 9001;
const TERMINATION_LOG: &str = "/dev/termination-log";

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

/// ScyllaDB's process. Its own children are younger, and may briefly look like it.
pub fn scylla_process() -> Option<Pid> {
    let is_scylla = |process: &fs::DirEntry| {
        let read = |file: &str| fs::read_to_string(process.path().join(file)).unwrap_or_default();
        is_database(&read("comm"), &read("cmdline"))
    };
    let processes = fs::read_dir("/proc").ok()?.flatten().filter(is_scylla);
    processes.filter_map(|process| process.file_name().to_str()?.parse().ok()).min().map(Pid::from_raw)
}

/// How much ScyllaDB has read from and written to disks, if the kernel tells.
pub fn scylla_disk_bytes() -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{}/io", scylla_process()?)).ok()?;
    let count = |name| counters.lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
    Some(count("read_bytes: ")?.wrapping_add(count("write_bytes: ")?))
}

/// Its tools are the same program with a word before the flags, as in `scylla nodetool status`.
fn is_database(name: &str, command_line: &str) -> bool {
    name.trim() == "scylla" && command_line.split('\0').nth(1).is_some_and(|first| first.starts_with('-'))
}

/// The kubelet puts this in the Pod's status, where the controller finds it.
pub fn write_termination_message(message: &str) {
    if let Err(error) = fs::write(TERMINATION_LOG, message) {
        tracing::warn!("Can't write {TERMINATION_LOG}: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_nodetool_is_not_the_database() {
        assert!(is_database("scylla\n", "/usr/bin/scylla\0--log-to-syslog\0"));
        assert!(!is_database("scylla\n", "/usr/bin/scylla\0nodetool\0status\0"));
        assert!(!is_database("bash\n", "bash\0-c\0scylla\0"));
    }
}
