//! StatefulSets and Pods.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use scylla_api::{Flag, Quantity, labels};
use scylla_protocol::decode;
use scylla_protocol::security::{Security, User};
use serde_json::Value;

use super::choices::{Choices, Protection};
use super::json::{Strings, items, optional_text, strings, text, time};
use crate::Fingerprint;
use crate::scylla::Image;

pub(crate) const SCYLLA_CONTAINER: &str = "scylla";
pub(crate) const INJECTION_CONTAINER: &str = "sidecar-injection";
pub(crate) const NODE_GUARD: &str = "node-guard";
/// The user `scylla` of the official images.
pub(crate) const SCYLLA_USER_ID: i64 = 999;
/// Annotations that keep an autoscaler from removing a member's Node, and a local volume with it.
pub(crate) const AUTOSCALER_GUARDS: [(&str, &str); 2] =
    [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")];

#[derive(Clone, Debug)]
pub(crate) struct StatefulSet {
    pub rack: String,
    pub rack_ordinal: Option<u32>,
    pub replicas: u32,
    /// The revision of up-to-date Pods. Absent until Kubernetes has seen the latest template.
    pub revision: Option<String>,
    pub image: Image,
    pub template_hash: Option<Fingerprint>,
    pub basis: Option<Fingerprint>,
    pub restarted_at: Option<String>,
    annotations: AnnotationHashes,
    /// Whether its template is the Go operator's.
    pub is_go: bool,
    pub rolls_by_itself: bool,
    pub sidecar_image: Option<String>,
    pub claim_template: ClaimTemplate,
    pub runs_with: RunsWith,
}

/// How a Pod, or a template, has ScyllaDB run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunsWith {
    pub security: Security,
    /// Whether its sidecar starts ScyllaDB itself. An earlier one can't reload a config, or list clients.
    pub starts_directly: bool,
    pub user_id: i64,
    /// By the user's flags.
    pub protection: Protection,
}

impl RunsWith {
    /// What the claim of a new member gets.
    pub fn annotations(self) -> scylla_protocol::AnnotationChanges {
        let security = scylla_protocol::encode(&self.security);
        [(labels::SECURITY, security), (labels::FILE_OWNER, Some(self.user_id.to_string()))].into()
    }

    fn read(pod: &Value) -> Self {
        let security: Option<Security> = decode(&pod["metadata"]["annotations"][labels::SECURITY]);
        let container = named(&pod["spec"]["containers"], SCYLLA_CONTAINER).unwrap_or(&Value::Null);
        let user_id =
            [container, &pod["spec"]].iter().find_map(|own| own["securityContext"]["runAsUser"].as_i64());
        let is_root = security.is_none_or(|security| security.user == User::Root);
        let words = items(&container["command"]).iter().filter_map(|word| word.as_str()?.split_once('='));
        let flags =
            words.filter(|(name, _)| name.starts_with("--authenticator") || name.starts_with("--server"));
        let flags: Vec<_> =
            flags.map(|(name, value)| Flag { name: name.into(), value: Some(value.into()) }).collect();
        Self {
            security: security.unwrap_or_default(),
            starts_directly: security.is_some(),
            user_id: user_id.unwrap_or(if is_root { 0 } else { SCYLLA_USER_ID }),
            protection: Choices::default().with_flags(&flags).protection(),
        }
    }
}

/// Of a rack's config and its agent config. One that says nothing has none.
pub(crate) type ConfigMeanings = [Option<Fingerprint>; 2];

/// A hash of each annotation of a Pod, or of a template.
type AnnotationHashes = Box<[u64]>;

/// Immutable in a StatefulSet, so whatever exists is what must be applied again.
#[derive(Clone, Debug)]
pub(crate) struct ClaimTemplate {
    pub labels: Strings,
    pub annotations: Strings,
    pub storage_class: Option<String>,
    pub capacity: String,
}

impl StatefulSet {
    pub fn read(object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let is_observed = status["observedGeneration"].as_i64() >= metadata["generation"].as_i64();
        let template = &spec["template"];
        let injection = named(&template["spec"]["initContainers"], INJECTION_CONTAINER);
        let claim = &spec["volumeClaimTemplates"][0];
        Self {
            rack: text(&metadata["labels"][labels::RACK]),
            rack_ordinal: text(&metadata["labels"][labels::RACK_ORDINAL]).parse().ok(),
            replicas: spec["replicas"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default(),
            revision: optional_text(&status["updateRevision"]).filter(|_| is_observed),
            image: image(&template["spec"]),
            basis: text(&metadata["annotations"][labels::TEMPLATE_BASIS]).parse().ok(),
            restarted_at: optional_text(&template["metadata"]["annotations"][labels::RESTARTED_AT]),
            annotations: annotation_hashes(template),
            is_go: is_go(&template["spec"]),
            rolls_by_itself: spec["updateStrategy"]["type"] != "OnDelete",
            template_hash: text(&metadata["annotations"][labels::TEMPLATE_HASH]).parse().ok(),
            sidecar_image: injection.and_then(|container| optional_text(&container["image"])),
            runs_with: RunsWith::read(template),
            claim_template: ClaimTemplate {
                labels: strings(&claim["metadata"]["labels"]),
                annotations: strings(&claim["metadata"]["annotations"]),
                storage_class: claim["spec"]["storageClassName"].as_str().map(str::to_owned),
                capacity: text(&claim["spec"]["resources"]["requests"]["storage"]),
            },
        }
    }

    /// Whether the Pod has all that was asked of this template. Its revision may differ all the same,
    /// as when the StatefulSet was made again around it by a later release.
    pub fn is_matched_by(&self, pod: &Pod) -> Option<bool> {
        let has_annotations = || self.annotations.iter().all(|hash| pod.annotations.contains(hash));
        Some(
            *self.revision.as_ref()? == pod.revision
                || (self.image.version() == pod.image.version() && has_annotations()),
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    /// The primary one comes first.
    pub ips: Vec<IpAddr>,
    revision: String,
    annotations: AnnotationHashes,
    pub image: Image,
    pub shards: Option<u32>,
    /// Of the settings that it was made from.
    pub settings: Option<Fingerprint>,
    pub runs_with: RunsWith,
    pub rack_ordinal: Option<u32>,
    /// Whether the Go operator's template made it, so that it has no sidecar of ours.
    pub is_go: bool,
    pub ready_since: Option<Timestamp>,
    pub node: Option<String>,
    /// Whether the container with the sidecar and ScyllaDB is running.
    pub running: bool,
    pub running_since: Option<Timestamp>,
    /// Whether that container has ever run in this Pod.
    pub has_run: bool,
    /// Whether it was Ready, and no longer is.
    pub was_ready: bool,
    pub is_crash_looping: bool,
    /// Whether the kubelet can't start a container, or one has failed again and again and was never ready.
    pub is_failing: bool,
    /// How an unready container last failed, although it may be running again.
    pub last_failure: Option<String>,
    /// What the scheduler or the kubelet says is wrong.
    pub trouble: Option<String>,
    /// Why it isn't Ready, in the kubelet's words.
    pub unready: Option<String>,
    pub last_change: Option<Timestamp>,
    /// The meanings of the user's config and agent config that it started with, if it has told.
    pub configs: Option<ConfigMeanings>,
    /// Whether its containers will never run again, as after the kubelet has evicted it.
    pub has_failed: bool,
    /// Whether it stands in for a stopped member, and is no member's Pod itself.
    pub is_node_guard: bool,
    /// Whether it has each of [`AUTOSCALER_GUARDS`], with whatever value.
    pub has_guards: [bool; 2],
}

impl Pod {
    pub(super) fn read(object: &Value) -> Self {
        let status = &object["status"];
        let conditions = items(&status["conditions"]);
        let condition = |kind: &str| conditions.iter().find(|c| c["type"] == kind).unwrap_or(&Value::Null);
        let (ready, scheduling) = (condition("Ready"), condition("PodScheduled"));
        let scylla = named(&status["containerStatuses"], SCYLLA_CONTAINER).unwrap_or(&Value::Null);
        let running = !scylla["state"]["running"].is_null();
        let containers = || {
            let all =
                items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
            all.filter(|container| container["ready"] != true)
        };
        let ips =
            [&status["podIP"]].into_iter().chain(items(&status["podIPs"]).iter().skip(1).map(|ip| &ip["ip"]));
        // The kubelet's first report has both times.
        let unready_after = time(&ready["lastTransitionTime"]).zip(time(&status["startTime"]));
        let was_ready = ready["status"] != "True"
            && unready_after
                .is_some_and(|(at, start)| at.duration_since(start) > SignedDuration::from_secs(2));
        let is_failing = |container: &Value| match container["state"]["waiting"]["reason"].as_str() {
            Some("ContainerCreating" | "PodInitializing") => false,
            Some(_) => true,
            None => !was_ready && container["restartCount"].as_u64() >= Some(3),
        };
        Self {
            runs_with: RunsWith::read(object),
            is_failing: containers().any(is_failing),
            settings: text(&object["metadata"]["annotations"][labels::POD_SETTINGS]).parse().ok(),
            ips: ips.filter_map(|ip| ip.as_str()?.parse().ok()).collect(),
            annotations: annotation_hashes(object),
            rack_ordinal: text(&object["metadata"]["labels"][labels::RACK_ORDINAL]).parse().ok(),
            is_go: is_go(&object["spec"]),
            was_ready,
            is_crash_looping: containers()
                .any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff"),
            last_failure: containers().find_map(|container| {
                let ended =
                    Some(&container["lastState"]["terminated"]).filter(|ended| ended["exitCode"] != 0)?;
                Some(format!("container {}: {}", container["name"].as_str()?, exit(ended)?))
            }),
            revision: text(&object["metadata"]["labels"]["controller-revision-hash"]),
            image: image(&object["spec"]),
            shards: named(&object["spec"]["containers"], SCYLLA_CONTAINER).and_then(|container| {
                let mut words = items(&container["command"]).iter().rev().filter_map(Value::as_str);
                let smp = words.find_map(|word| word.strip_prefix("--smp="));
                shards(smp, container["resources"]["limits"]["cpu"].as_str())
            }),
            ready_since: (ready["status"] == "True")
                .then(|| time(&ready["lastTransitionTime"]).unwrap_or_default()),
            node: optional_text(&object["spec"]["nodeName"]),
            running,
            running_since: time(&scylla["state"]["running"]["startedAt"]),
            has_run: running
                || !scylla["state"]["terminated"].is_null()
                || !scylla["lastState"]["terminated"].is_null(),
            trouble: optional_text(&scheduling["message"])
                .or_else(|| optional_text(&status["message"]))
                .or_else(|| containers().find_map(container_trouble)),
            unready: optional_text(&ready["message"]),
            last_change: conditions.iter().filter_map(|c| time(&c["lastTransitionTime"])).max(),
            configs: named(&status["initContainerStatuses"], INJECTION_CONTAINER).and_then(reported_configs),
            has_failed: status["phase"] == "Failed" || status["phase"] == "Succeeded",
            is_node_guard: object["metadata"]["labels"][labels::POD_TYPE] == NODE_GUARD,
            has_guards: AUTOSCALER_GUARDS.map(|(key, _)| object["metadata"]["annotations"][key].is_string()),
        }
    }
}

fn reported_configs(injection: &Value) -> Option<ConfigMeanings> {
    let ended = Some(&injection["state"]["terminated"]).filter(|ended| ended["exitCode"] == 0)?;
    let (config, agent_config) = ended["message"].as_str()?.split_once(',')?;
    Some([config.parse().ok(), agent_config.parse().ok()])
}

/// A warning event about a Pod, a claim or a StatefulSet.
#[derive(Clone, Debug)]
pub(crate) struct Warning {
    pub message: String,
    /// The kubelet has no reason of its own for a volume whose directory is gone, only these words.
    is_about_missing_path: bool,
}

impl Warning {
    pub fn read(message: String) -> Self {
        Self { is_about_missing_path: message.contains("does not exist"), message }
    }

    /// Whether a StatefulSet says that admission refuses this member's Pod or claim.
    pub fn says_is_refused(&self, member: &str) -> bool {
        let is_about_member = self.message.contains(&format!("{member} "));
        let is_refusal = ["forbidden", "denied", "is invalid"].iter().any(|word| self.message.contains(word));
        is_about_member && is_refusal
    }

    pub fn says_is_missing(&self, volume: &str) -> bool {
        self.is_about_missing_path && self.message.contains(volume)
    }
}

/// A log's last line is often about the shutdown, and its last error says why.
fn exit(ended: &Value) -> Option<String> {
    let log = ended["message"].as_str().unwrap_or_default().trim();
    let last_error = log.lines().rfind(|line| line.to_ascii_lowercase().contains("error"));
    let words = last_error.or(log.lines().last()).or(ended["reason"].as_str())?;
    Some(format!("exited with status {} ({words})", ended["exitCode"].as_i64()?))
}

fn container_trouble(container: &Value) -> Option<String> {
    let name = container["name"].as_str()?;
    let waiting = &container["state"]["waiting"];
    let words = match (waiting["reason"].as_str(), waiting["message"].as_str()) {
        (Some("CrashLoopBackOff"), _) => {
            format!("CrashLoopBackOff: {}", exit(&container["lastState"]["terminated"])?)
        }
        (Some(reason), Some(message)) => format!("{reason}: {message}"),
        _ => exit(&container["state"]["terminated"])?,
    };
    Some(format!("container {name}: {words}"))
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    items(list).iter().find(|item| item["name"] == name)
}

fn image(pod_spec: &Value) -> Image {
    Image(
        named(&pod_spec["containers"], SCYLLA_CONTAINER)
            .map(|found| text(&found["image"]))
            .unwrap_or_default(),
    )
}

/// ScyllaDB has a shard for each CPU of its limit, rounded up, unless `--smp` says otherwise.
pub(super) fn shards(smp: Option<&str>, cpu_limit: Option<&str>) -> Option<u32> {
    match smp {
        Some(count) => count.parse().ok(),
        None => cpu_limit?.parse::<Quantity>().ok()?.ceil().try_into().ok(),
    }
}

fn is_go(pod_spec: &Value) -> bool {
    ["scylladb-api-status-probe", "scylladb-ignition"]
        .iter()
        .any(|name| named(&pod_spec["containers"], name).is_some())
}

/// Service meshes rewrite Prometheus' annotations on a Pod, and the guards alone are not worth a restart.
/// The Pod's settings cover its security, which an earlier release's Pod doesn't state.
fn annotation_hashes(object: &Value) -> AnnotationHashes {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    annotations
        .filter(|(key, _)| {
            !key.starts_with("prometheus.io/")
                && *key != labels::SECURITY
                && AUTOSCALER_GUARDS.iter().all(|(guard, _)| guard != key)
        })
        .map(|entry| hasher.hash_one(entry))
        .collect()
}
