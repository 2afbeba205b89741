//! The ScyllaDB image around us: its programs, and the process that it runs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::unistd::Pid;

/// A script that sets the library paths, and then becomes ScyllaDB.
pub const SCYLLA: &str = "/usr/bin/scylla";
const NODE_EXPORTER: &str = "/opt/scylladb/supervisor/scylla-node-exporter.sh";
const TERMINATION_LOG: &str = "/dev/termination-log";

/// For the port 9100 that ScyllaDB's dashboards read. It ends with the container.
pub fn start_node_exporter() {
    if Path::new(NODE_EXPORTER).exists()
        && let Err(error) = Command::new(NODE_EXPORTER).stdin(Stdio::null()).spawn()
    {
        tracing::warn!("Can't start {NODE_EXPORTER}: {error}");
    }
}

pub fn allowed_cpus() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix("Cpus_allowed_list:")?.trim().to_owned()))
}

/// How much a process has read from and written to disks, if the kernel tells.
pub fn disk_bytes(process: Pid) -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{process}/io")).ok()?;
    let count = |name| counters.lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
    Some(count("read_bytes: ")?.wrapping_add(count("write_bytes: ")?))
}

/// The kubelet puts this in the Pod's status, where the controller finds it.
pub fn write_termination_message(message: &str) {
    if let Err(error) = fs::write(TERMINATION_LOG, message) {
        tracing::warn!("Can't write {TERMINATION_LOG}: {error}");
    }
}
