//! Sums up the daemons' reports. Nodes that say the same share a line, so the status doesn't grow with the pool.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::labels;
use scylla_protocol::node_report::{NAMESPACE, Part};
use serde_json::{Value, json};

use super::daemon_pod::DaemonPod;
use super::daemon_set::template;
use super::world::World;
use crate::scylla::standalone::{Summary, is_go_operators};
use crate::{Action, Note, Plan, Report};

const MAX_ENTRIES: usize = 20;
const MAX_LINES: usize = 8;
const NAMES_IN_A_LINE: usize = 3;

/// The Nodes that each reason and text is about.
#[derive(Default)]
struct Lines<'w>(BTreeMap<(&'static str, String), BTreeSet<&'w str>>);

impl<'w> Lines<'w> {
    fn add(&mut self, reason: &'static str, text: &str, pod: &'w DaemonPod) {
        self.0.entry((reason, text.to_owned())).or_default().insert(&pod.node);
    }

    fn notes(&self) -> Vec<Note> {
        let line = |((reason, text), nodes): (&(&'static str, String), &BTreeSet<&str>)| {
            let names = Vec::from_iter(nodes.iter().copied().take(NAMES_IN_A_LINE)).join(", ");
            let more = nodes.len().saturating_sub(NAMES_IN_A_LINE);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            Note::new(reason, format!("On {names}{more}: {text}"))
        };
        self.0.iter().take(MAX_LINES).map(line).collect()
    }
}

#[derive(Default)]
struct Findings<'w> {
    remarks: Lines<'w>,
    waits: Lines<'w>,
    problems: Lines<'w>,
}

impl<'w> Findings<'w> {
    /// Gives whether the daemon has been through every part.
    fn add(&mut self, pod: &'w DaemonPod) -> bool {
        if let Some(trouble) = &pod.trouble {
            self.problems.add("DaemonFailing", trouble, pod);
        } else if !pod.is_running {
            self.waits.add("WaitingForDaemon", "The daemon is starting, or the Node is not ready.", pod);
            return false;
        }
        let mut has_finished = pod.is_running;
        for (part, report) in &pod.reports {
            let reason = match part {
                Part::Disks => "DiskSetupFailed",
                Part::Kernel => "KernelSettingsFailed",
                Part::Tuning => "TuningFailed",
            };
            report.problems.iter().for_each(|problem| self.problems.add(reason, problem, pod));
            report.remarks.iter().for_each(|remark| self.remarks.add("PartlyTuned", remark, pod));
            let is_silent = report.boot_id.is_empty();
            if let Some(step) = &report.doing {
                self.waits.add("SettingUp", &format!("This step is under way: {step}"), pod);
            } else if is_silent && pod.is_running {
                self.waits.add(
                    "WaitingForDaemon",
                    &format!("The daemon has yet to report on the {part}."),
                    pod,
                );
            }
            has_finished &= !is_silent && report.doing.is_none();
        }
        has_finished
    }
}

/// From the last plan of a reconcile, and the requests that failed.
pub fn report(world: &World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Value> {
    let (is_dry_run, template) = (world.config.spec.dry_run, template(world));
    let is_current =
        |pod: &DaemonPod| template["metadata"]["annotations"][labels::TEMPLATE_HASH] == *pod.template;
    let (mut findings, mut states) = (Findings::default(), BTreeMap::new());
    let mut outcomes: BTreeMap<Vec<&String>, BTreeSet<&str>> = BTreeMap::new();
    for pod in world.pods.iter().filter(|pod| is_current(pod)) {
        let has_finished = findings.add(pod);
        let is_well = pod.reports.values().all(|report| report.problems.is_empty());
        states.insert(pod.node.as_str(), has_finished && is_well && !is_dry_run);
        if is_dry_run && has_finished {
            let steps = pod.reports.values().flat_map(|own| own.steps.iter().chain(&own.problems));
            outcomes.entry(steps.collect()).or_default().insert(&pod.node);
        }
    }
    let nodes = world.daemon_set.as_ref().and_then(|found| found.nodes);
    let mut summary = Summary {
        is_available: false,
        remarks: findings.remarks.notes(),
        waits: [plan.waits.clone(), findings.waits.notes()].concat(),
        problems: [failures, plan.problems.clone(), findings.problems.notes()].concat(),
    };
    match nodes {
        _ if !plan.problems.is_empty() => {}
        None => {
            summary.waits.push(Note::new("WaitingForDaemon", "Kubernetes has yet to take up the DaemonSet."))
        }
        // A mistyped selector must not pass `kubectl wait`.
        Some(0) => summary.waits.push(Note::new(
            "NoNodes",
            "No Node has the labels of spec.placement, or its taints aren't tolerated.",
        )),
        Some(count) if count > states.len() => {
            let message = format!(
                "{} of {count} Nodes have no daemon with this spec yet. If that lasts, see `kubectl -n {NAMESPACE} events`.",
                count - states.len()
            );
            summary.waits.push(Note::new("WaitingForDaemon", message));
        }
        Some(_) => {}
    }
    if is_dry_run {
        summary.waits.push(Note::new(
            "DryRun",
            "Nothing is changed. Read status.dryRun, and then remove spec.dryRun.",
        ));
    }
    summary.is_available = summary.waits.is_empty() && summary.problems.is_empty();
    // The Go operator's members wait on its own nodeStatuses.
    let status = if is_go_operators(&world.config) {
        json!({})
    } else {
        fields(nodes.unwrap_or(states.len()), states, outcomes)
    };
    summary.report(&world.config, status, &["Ready", "Reconciled"], world.now)
}

fn fields(
    nodes: usize,
    states: BTreeMap<&str, bool>,
    outcomes: BTreeMap<Vec<&String>, BTreeSet<&str>>,
) -> Value {
    let mut status =
        json!({"nodes": nodes, "readyNodes": states.values().filter(|is_ready| **is_ready).count()});
    let (mut states, mut outcomes) = (Vec::from_iter(states), Vec::from_iter(outcomes));
    states.sort_by_key(|(_, is_ready)| *is_ready);
    // A Node that differs from the others is the one to look at.
    outcomes.sort_by_key(|(_, nodes)| nodes.len());
    let states = states.iter().map(|(name, is_ready)| json!({"name": name, "tunedNode": is_ready}));
    let outcomes = outcomes.iter().map(|(steps, nodes)| {
        json!({"count": nodes.len(), "nodes": Vec::from_iter(nodes.iter().take(MAX_ENTRIES)), "steps": steps})
    });
    // Always there, so that the Go operator's list is replaced.
    status["nodeStatuses"] = states.take(MAX_ENTRIES).collect();
    if outcomes.len() > 0 {
        status["dryRun"] = outcomes.take(MAX_ENTRIES).collect();
    }
    status
}
