//! Reads and sets sysctls and file limits.

use anyhow::{Context, Result};
use reconcile_core::Plan;
use reconcile_core::scylla::node_config::host::Setup;
use reconcile_core::scylla::node_config::host::kernel::{self, Action, Kernel};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use scylla_protocol::node_report::Part;

use crate::host::attribute;
use crate::processes::Processes;
use crate::run::Work;

#[derive(Default)]
pub struct KernelWork(Kernel);

fn file(path: &str) -> String {
    format!("/proc/sys/{path}")
}

impl Work for KernelWork {
    const PART: Part = Part::Kernel;
    type Action = Action;

    async fn observe(&mut self, setup: &Setup, processes: &Processes) -> Result<()> {
        let existing = kernel::sysctl_paths(setup).filter(|path| std::path::Path::new(&file(path)).is_file());
        self.0.sysctls =
            existing.map(|path| (path.to_owned(), attribute(file(path)).unwrap_or_default())).collect();
        self.0.most_open_files = attribute(file("fs/nr_open")).context("fs.nr_open is missing")?.parse()?;
        self.0.limits.clone_from(&processes.limits);
        Ok(())
    }

    async fn plan(&mut self, setup: &Setup) -> Result<Plan<Action>> {
        Ok(kernel::plan(setup, &self.0))
    }

    async fn execute(action: &Action) -> Result<()> {
        match *action {
            Action::SetSysctl { ref path, ref value } => Ok(std::fs::write(file(path), value)?),
            Action::RaiseFileLimit { pid, limit } => {
                let both = Rlimit { current: Some(limit), maximum: Some(limit) };
                match prlimit(Pid::from_raw(pid), Resource::Nofile, both) {
                    Ok(_) | Err(Errno::SRCH) => Ok(()),
                    Err(error) => Err(error.into()),
                }
            }
        }
    }

    fn note(&mut self, _: &str, action: &Action) {
        self.0.note(action);
    }
}
