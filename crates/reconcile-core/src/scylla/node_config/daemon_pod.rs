//! A daemon's Pod, and whether a member on its Node may start.

use std::collections::BTreeMap;
use std::time::Duration;

use scylla_api::labels;
use scylla_protocol::decode;
use scylla_protocol::node_report::{DRY_RUN, NodeReport, Part};
use serde_json::Value;

use crate::object::{items, text};

/// After this, a member that has its data starts anyway. A slow member does less harm than a missing one.
pub const LONGEST_WAIT_WITH_DATA: Duration = Duration::from_secs(300);
/// After this, a daemon that has gone is taken to have no successor.
const LONGEST_WAIT_FOR_SUCCESSOR: Duration = Duration::from_secs(120);

/// As much of a daemon's Pod as is cached.
#[derive(Debug)]
pub struct DaemonPod {
    config: String,
    pub(super) node: String,
    /// The fingerprint of its template.
    pub(super) template: String,
    pub(super) is_running: bool,
    is_dry_run: bool,
    /// Why it can't run.
    pub(super) trouble: Option<String>,
    pub(super) reports: BTreeMap<Part, NodeReport>,
}

impl DaemonPod {
    /// Takes any JSON.
    pub fn read(pod: &Value) -> Self {
        let (metadata, spec, status) = (&pod["metadata"], &pod["spec"], &pod["status"]);
        let annotations = &metadata["annotations"];
        let report =
            |part: Part| Some((part, decode(annotations.get(part.annotation())?).unwrap_or_default()));
        // Until it is scheduled, only its affinity names its Node.
        let wanted = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
        let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        Self {
            config: text(&metadata["labels"][labels::NODE_CONFIG]),
            node: spec.get("nodeName").or(spec.pointer(wanted)).map(text).unwrap_or_default(),
            template: text(&annotations[labels::TEMPLATE_HASH]),
            is_running: items(&status["conditions"]).iter().any(is_ready),
            is_dry_run: annotations[DRY_RUN] == "true",
            trouble: trouble(status),
            reports: Part::ALL.into_iter().filter_map(report).collect(),
        }
    }
}

/// Has no Node's name in it, so that Nodes with the same trouble share a line of the status.
fn trouble(status: &Value) -> Option<String> {
    if items(&status["conditions"]).iter().any(|condition| condition["reason"] == "Unschedulable") {
        return Some("The daemon's Pod can't be scheduled. Make room for it on the Node.".to_owned());
    }
    let mut containers =
        items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    containers.find_map(|container| {
        let (name, image) = (text(&container["name"]), text(&container["image"]));
        match container["state"]["waiting"]["reason"].as_str()? {
            "ContainerCreating" | "PodInitializing" => None,
            reason if reason.contains("Image") => Some(format!("The image {image} can't be pulled.")),
            reason => Some(format!("The daemon's container {name} does not start: {reason}. Read its log.")),
        }
    })
}

/// Why a member's Node is not prepared. The words complete "can't start ScyllaDB yet: ...".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unprepared {
    /// A daemon is at work, or has yet to report.
    Pending(String),
    /// A person must see to the Node.
    Failed(String),
}

/// One member's wait for the daemons on its Node.
#[derive(Debug, Default)]
pub struct NodeWait {
    /// How far into the wait each NodeConfig last had a daemon here.
    last_seen: BTreeMap<String, Duration>,
}

impl NodeWait {
    /// What the member must still wait for, `waited` into the wait.
    pub fn awaited(
        &mut self,
        daemons: &[DaemonPod],
        boot_id: &str,
        member_id: &str,
        waited: Duration,
    ) -> Option<Unprepared> {
        self.last_seen.extend(daemons.iter().map(|daemon| (daemon.config.clone(), waited)));
        // An edit of the NodeConfig ends its daemon before the next one is on the Node.
        let is_away = |config: &str, seen: Duration| {
            waited < seen + LONGEST_WAIT_FOR_SUCCESSOR && daemons.iter().all(|daemon| daemon.config != config)
        };
        unprepared(daemons, boot_id, member_id).or_else(|| {
            let (config, _) = self.last_seen.iter().find(|(config, seen)| is_away(config, **seen))?;
            Some(Unprepared::Pending(format!("it waits for a new daemon of NodeConfig {config}")))
        })
    }
}

fn unprepared(daemons: &[DaemonPod], boot_id: &str, member_id: &str) -> Option<Unprepared> {
    let mut waiting = None;
    for daemon in daemons.iter().filter(|daemon| !daemon.is_dry_run) {
        for (part, report) in &daemon.reports {
            let is_current = report.boot_id == boot_id;
            let problem = report.problems.first().filter(|_| is_current);
            if is_current && problem.is_none() && report.doing.is_none() && report.members.contains(member_id)
            {
                continue;
            }
            let config = &daemon.config;
            if let Some(why) = problem.or(daemon.trouble.as_ref()) {
                return Some(Unprepared::Failed(format!(
                    "the set-up of its Node has failed, by NodeConfig {config}: {}",
                    why.trim_end_matches('.')
                )));
            }
            waiting.get_or_insert_with(|| format!("it waits for its Node's {part}, by NodeConfig {config}"));
        }
    }
    waiting.map(Unprepared::Pending)
}
