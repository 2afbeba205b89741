//! A controller, seen from outside.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::{Child, Command};
use tokio::time::sleep;

/// The kernel reports CPU time in these to every program.
const TICKS_PER_SECOND: f64 = 100.0;
const QUIET: Duration = Duration::from_secs(15);
/// Longer than the controllers' resync.
const REST: Duration = Duration::from_secs(65);
pub const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Launch {
    #[arg(long)]
    binary: PathBuf,
    /// That of a service account, so that the audit log has its requests.
    #[arg(long)]
    kubeconfig: PathBuf,
    #[arg(long)]
    audit_log: PathBuf,
    /// For the controller's output.
    #[arg(long)]
    log: PathBuf,
}

pub struct Controller<'a> {
    launch: &'a Launch,
    process: Child,
}

impl Launch {
    /// Returns when the controller has had time to list all that it watches.
    pub async fn start(&self, flags: &[&str]) -> Result<Controller<'_>> {
        let log = fs::File::create(&self.log)?;
        // The soft limit on open files that containerd 2 gives a container.
        let mut command = Command::new("prlimit");
        command.arg("--nofile=1024:").arg(&self.binary);
        command.args(["--leader-election=on", "--lease-holder=bench"]).args(flags);
        command.env("KUBECONFIG", &self.kubeconfig).stdout(log.try_clone()?).stderr(log);
        let mut process = command.kill_on_drop(true).spawn()?;
        sleep(QUIET).await;
        ensure!(process.try_wait()?.is_none(), "the controller exited: see {}", self.log.display());
        Ok(Controller { launch: self, process })
    }
}

impl Controller<'_> {
    fn read(&self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{file}", self.process.id().context("it has exited")?))?)
    }

    /// `field` is that of `/proc/PID/status`, such as `VmRSS`, or `VmHWM` for the peak.
    pub fn memory_mib(&self, field: &str) -> Result<f64> {
        let status = self.read("status")?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        Ok(size.context("the controller has died")?.parse::<f64>()? / 1024.0)
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.read("stat")?;
        let after_name = stat.rsplit(')').next().unwrap_or_default();
        let user_and_system = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
        Ok(user_and_system.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
    }

    /// To Kubernetes so far, by verb and resource. Refused ones count, and watches and the Lease don't.
    pub fn requests(&self) -> Result<BTreeMap<(String, String), usize>> {
        let (log, mut counts) = (BufReader::new(fs::File::open(&self.launch.audit_log)?), BTreeMap::new());
        for entry in
            log.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str::<Value>(&line).ok())
        {
            let parts =
                ["resource", "subresource"].iter().filter_map(|part| entry["objectRef"][part].as_str());
            let (verb, resource) =
                (entry["verb"].as_str().unwrap_or_default(), Vec::from_iter(parts).join("/"));
            *counts.entry((verb.to_owned(), resource)).or_default() += 1;
        }
        counts.retain(|(_, resource), _| resource != "leases");
        Ok(counts)
    }

    pub fn writes(&self) -> Result<usize> {
        let is_read = |verb: &str| ["get", "list"].contains(&verb);
        Ok(self.requests()?.iter().filter(|((verb, _), _)| !is_read(verb)).map(|(_, count)| count).sum())
    }

    /// Waits until it has stopped writing, and gives the count.
    pub async fn settle(&self) -> Result<usize> {
        let (started, mut earlier) = (Instant::now(), None);
        loop {
            let writes = self.writes()?;
            if earlier.replace(writes) == Some(writes) {
                return Ok(writes);
            }
            ensure!(started.elapsed() < PATIENCE, "the controller never stops writing");
            sleep(QUIET).await;
        }
    }

    /// Leaves it alone for a resync, and shows what that cost.
    pub async fn rest(&self) -> Result<()> {
        let (writes, cpu) = (self.writes()?, self.cpu_seconds()?);
        sleep(REST).await;
        crate::show("writes_at_rest", (self.writes()? - writes) as f64);
        crate::show("cpu_at_rest_s", self.cpu_seconds()? - cpu);
        crate::show("rss_mib", self.memory_mib("VmRSS")?);
        crate::show("  of the binary's own pages", self.memory_mib("RssFile")?);
        crate::show("peak_rss_mib", self.memory_mib("VmHWM")?);
        Ok(())
    }

    pub async fn stop(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}
