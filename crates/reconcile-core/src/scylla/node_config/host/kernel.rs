//! Sysctls, and the members' limit on open files.

use std::collections::{BTreeMap, BTreeSet};

use super::setup::Setup;
use crate::{Note, Plan};

/// What is observed.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The value of each file under `/proc/sys` that [`sysctl_paths`] names, if it exists.
    pub sysctls: BTreeMap<String, String>,
    /// Those that this daemon has written. The kernel may spell a value differently, or another program may insist on
    /// its own, so each is written once.
    pub written: BTreeSet<String>,
    /// `fs.nr_open`, above which no limit can be.
    pub most_open_files: u64,
    /// The soft limit of each member's sidecar and ScyllaDB, by process ID.
    pub limits: BTreeMap<i32, u64>,
}

/// A change to the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each step has its words")]
pub enum Action {
    SetSysctl { path: String, value: String },
    RaiseFileLimit { pid: i32, limit: u64 },
}

/// The files to read, under `/proc/sys`.
pub fn sysctl_paths(setup: &Setup) -> impl Iterator<Item = &str> {
    setup.sysctls.iter().map(|sysctl| sysctl.path())
}

/// The sysctls come first, since one of them is the limit's own limit.
pub fn plan(setup: &Setup, kernel: &Kernel) -> Plan<Action> {
    let mut plan = Plan::default();
    for sysctl in setup.sysctls.iter().filter(|sysctl| !kernel.written.contains(sysctl.path())) {
        let (path, value, name) = (sysctl.path(), sysctl.value(), sysctl.path().replace('/', "."));
        match kernel.sysctls.get(path) {
            None => plan
                .problem("UnknownSysctl", format!("The kernel has no setting {name}. Correct spec.sysctls.")),
            Some(current) if current.split_whitespace().eq(value.split_whitespace()) => {}
            Some(_) => {
                let action = Action::SetSysctl { path: path.to_owned(), value: value.to_owned() };
                plan.act_in(name.clone(), action, Note::new("SysctlSet", format!("Set {name} to {value}.")));
            }
        }
    }
    let limit = kernel.most_open_files;
    for (&pid, _) in kernel.limits.iter().filter(|(_, soft)| **soft < limit) {
        let note = Note::new("FileLimitRaised", "Raise a member's limit on open files to fs.nr_open.");
        plan.act_in(pid.to_string(), Action::RaiseFileLimit { pid, limit }, note);
    }
    plan
}

impl Kernel {
    /// Notes that an action was taken.
    pub fn note(&mut self, action: &Action) {
        match action {
            Action::SetSysctl { path, .. } => _ = self.written.insert(path.clone()),
            Action::RaiseFileLimit { pid, limit } => _ = self.limits.insert(*pid, *limit),
        }
    }
}
