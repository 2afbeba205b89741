//! Finds the members among the Node's processes, which takes no access to the kubelet or the container runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use procfs::process::{LimitValue, MountInfo, Process};
use reconcile_core::scylla::node_config::host::{Member, Volume};
use scylla_protocol::files::DATA_DIR;
use scylla_protocol::node_report::member_id;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Processes {
    pub members: Vec<Member>,
    /// The soft limit on open files of each member's sidecar and ScyllaDB.
    pub limits: BTreeMap<i32, u64>,
    pub has_irqbalance: bool,
}

/// A process that ends meanwhile is left out.
pub fn scan() -> Result<Processes> {
    let mut found = Processes::default();
    for process in procfs::process::all_processes()?.flatten() {
        // Unlike its arguments, its name can be read while a process is stuck on a disk.
        let Ok(stat) = process.stat() else { continue };
        found.has_irqbalance |= stat.comm == "irqbalance";
        let member = match stat.comm.as_str() {
            "node-sidecar" | "scylla-operator" => member(&process, stat.starttime),
            _ => None,
        };
        // An older sidecar starts ScyllaDB without waiting for its limit.
        if member.is_some() || stat.comm == "scylla" {
            found.limits.extend(open_files(&process).map(|limit| (process.pid, limit)));
        }
        found.members.extend(member);
    }
    Ok(found)
}

fn open_files(process: &Process) -> Option<u64> {
    match process.limits().ok()?.max_open_files.soft_limit {
        LimitValue::Value(limit) => Some(limit),
        LimitValue::Unlimited => None,
    }
}

/// Our sidecar is started with `run`, and the Go operator's with `sidecar`.
fn member(process: &Process, start_time: u64) -> Option<Member> {
    let arguments = process.cmdline().ok()?;
    let is_go = match arguments.get(1)?.as_str() {
        "run" => false,
        "sidecar" => true,
        _ => return None,
    };
    let variables = process.environ().ok()?;
    let variable =
        |name: &str| variables.get(OsStr::new(name)).and_then(|value| value.to_str()).unwrap_or_default();
    let mounts = process.mountinfo().ok()?.0;
    Some(Member {
        id: member_id(variable("POD_UID"), start_time),
        pod: variable(if is_go { "HOSTNAME" } else { "POD_NAME" }).chars().take(253).collect(),
        is_guaranteed: is_go || arguments.iter().any(|flag| flag == "--dedicated-cpus"),
        cpu_count: variable("CPU_COUNT").parse().unwrap_or_default(),
        cpus: allowed_cpus(process)?,
        volume: volume(mounts.iter().rfind(|mount| mount.mount_point == Path::new(DATA_DIR))?),
    })
}

pub fn allowed_cpus(process: &Process) -> Option<BTreeSet<u32>> {
    Some(
        process
            .status()
            .ok()?
            .cpus_allowed_list?
            .into_iter()
            .flat_map(|(first, last)| first..=last)
            .collect(),
    )
}

pub fn volume(mount: &MountInfo) -> Volume {
    Volume { device: mount.majmin.clone(), root: mount.root.clone() }
}
