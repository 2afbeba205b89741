//! The loop of each part: observe, plan, take one step, and again until none is left. Then report.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use operator_runtime::api::KubeApi;
use operator_runtime::process::shutdown_signal;
use reconcile_core::Plan;
use reconcile_core::scylla::node_config::POD;
use reconcile_core::scylla::node_config::host::Setup;
use scylla_api::v1alpha1::NodeConfigSpec;
use scylla_protocol::encode;
use scylla_protocol::node_report::{NAMESPACE, NodeReport, Part};
use serde_json::json;
use tokio::time::Instant;

use crate::processes::{self, Processes};

/// How soon a new member is seen.
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);
/// For what changes behind our back, such as a mount.
const RESYNC: Duration = Duration::from_secs(60);
const MAX_PROBLEMS: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// This Pod's name.
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// The NodeConfig's name.
    #[arg(long, env = "NODE_CONFIG_NAME")]
    name: String,
    /// Its spec, as JSON.
    #[arg(long, env = "NODE_CONFIG_SPEC", value_parser = |json: &str| serde_json::from_str::<NodeConfigSpec>(json))]
    spec: NodeConfigSpec,
}

/// The I/O around one part's planner.
pub trait Work: Default {
    const PART: Part;
    /// Whether a step may take long enough to tell of it beforehand.
    const IS_SLOW: bool = false;
    type Action: Clone + PartialEq;

    async fn observe(&mut self, setup: &Setup, processes: &Processes) -> Result<()>;
    async fn plan(&mut self, setup: &Setup) -> Result<Plan<Self::Action>>;
    async fn execute(action: &Self::Action) -> Result<()>;
    /// Takes it that the action was carried out. In a dry run, that is all that happens.
    fn note(&mut self, group: &str, action: &Self::Action);

    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }
}

pub struct Daemon {
    api: KubeApi,
    pod_name: String,
    setup: Setup,
    is_dry_run: bool,
    boot_id: String,
}

impl Daemon {
    pub async fn start(Settings { pod_name, name, spec }: Settings) -> Result<Self> {
        Ok(Self {
            api: KubeApi::connect("node-daemon").await?,
            pod_name,
            setup: Setup::parse(&name, &spec)?,
            is_dry_run: spec.dry_run,
            boot_id: procfs::sys::kernel::random::boot_id().context("Can't read the boot ID")?,
        })
    }

    /// Runs until SIGTERM, which never cuts a round short: a filesystem that is half made would look like data.
    pub async fn keep<W: Work>(&self) -> Result<()> {
        let mut shutdown = Box::pin(shutdown_signal()?);
        let (mut work, mut published) = (W::default(), None);
        let (mut report, mut seen, mut due) = (NodeReport::default(), None, Instant::now());
        while shutdown.as_mut().now_or_never().is_none() {
            let processes = processes::scan()?;
            if seen.as_ref() != Some(&processes) || due <= Instant::now() {
                if self.is_dry_run {
                    work = W::default();
                }
                let last_problems = std::mem::take(&mut report.problems);
                report = NodeReport { boot_id: self.boot_id.clone(), ..NodeReport::default() };
                // A step that keeps failing is no news.
                let published = (W::IS_SLOW && last_problems.is_empty()).then_some(&mut published);
                if let Err(error) = self.take_steps(&mut work, &processes, &mut report, published).await {
                    report.problems.push(format!("The Node can't be looked at: {error:#}."));
                }
                report.problems.truncate(MAX_PROBLEMS);
                report
                    .problems
                    .iter()
                    .filter(|own| !last_problems.contains(own))
                    .for_each(|problem| tracing::warn!("{problem}"));
                report.remarks = work.remarks();
                report.members = processes.members.iter().map(|member| member.id.clone()).collect();
                (seen, due) = (
                    Some(processes),
                    Instant::now() + if report.problems.is_empty() { RESYNC } else { RETRY },
                );
            }
            self.publish(W::PART, &report, &mut published).await;
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn take_steps<W: Work>(
        &self,
        work: &mut W,
        processes: &Processes,
        report: &mut NodeReport,
        mut published: Option<&mut Option<NodeReport>>,
    ) -> Result<()> {
        let (mut taken, mut failures) = (Vec::new(), BTreeMap::new());
        work.observe(&self.setup, processes).await?;
        loop {
            let plan = work.plan(&self.setup).await?;
            let Some(step) = plan.steps.into_iter().find(|step| !failures.contains_key(&step.group)) else {
                report.problems = failures
                    .into_values()
                    .chain(plan.problems.into_iter().map(|note| note.message))
                    .collect();
                return Ok(());
            };
            let words = step.note.message;
            let outcome = if taken.contains(&step.action) {
                Err(anyhow::anyhow!("it had no effect"))
            } else if self.is_dry_run {
                report.steps.push(words.clone());
                Ok(())
            } else {
                if let Some(published) = published.as_deref_mut() {
                    self.publish(
                        W::PART,
                        &NodeReport { doing: Some(words.clone()), ..report.clone() },
                        published,
                    )
                    .await;
                }
                W::execute(&step.action)
                    .await
                    .inspect(|()| tracing::info!(reason = step.note.reason, "Done: {words}"))
            };
            match outcome {
                Ok(()) => work.note(&step.group, &step.action),
                Err(error) => {
                    _ = failures
                        .insert(step.group, format!("{words} That has failed, and is tried again: {error:#}"))
                }
            }
            taken.push(step.action);
            if !self.is_dry_run {
                work.observe(&self.setup, &processes::scan()?).await?;
            }
        }
    }

    /// Writes only a change. The Node's set-up doesn't wait for the API server.
    async fn publish(&self, part: Part, report: &NodeReport, published: &mut Option<NodeReport>) {
        if published.as_ref() == Some(report) {
            return;
        }
        let patch = json!({"metadata": {"annotations": {part.annotation(): encode(report)}}});
        // An empty version makes the write unconditional. Nobody else writes this annotation.
        let written = self.api.objects(POD, NAMESPACE).patch(&self.pod_name, patch, "").await;
        *published = written
            .inspect_err(|error| tracing::warn!("Can't report on the {part}: {error}"))
            .ok()
            .map(|_| report.clone());
    }
}
