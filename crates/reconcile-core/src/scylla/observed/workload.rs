use std::net::IpAddr;

use jiff::Timestamp;
use scylla_api::labels;
use serde_json::Value;

use super::{Strings, items, optional_text, strings, text, time};
use crate::Fingerprint;
use crate::scylla::build::{INJECTION_CONTAINER, SCYLLA_CONTAINER};

#[derive(Clone, Debug)]
pub(crate) struct StatefulSet {
    pub rack: String,
    pub rack_ordinal: Option<u32>,
    pub replicas: u32,
    /// The revision of up-to-date Pods. Absent until Kubernetes has seen the latest template.
    pub revision: Option<String>,
    pub version: String,
    pub template_hash: Option<Fingerprint>,
    pub sidecar_image: Option<String>,
    pub claim_template: ClaimTemplate,
}

/// Immutable in a StatefulSet, so whatever exists is what must be applied again.
#[derive(Clone, Debug)]
pub(crate) struct ClaimTemplate {
    pub labels: Strings,
    pub annotations: Strings,
    pub storage_class: Option<String>,
    pub capacity: String,
}

impl StatefulSet {
    pub(super) fn read(object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let is_observed = status["observedGeneration"].as_i64() >= metadata["generation"].as_i64();
        let injection = named(&spec["template"]["spec"]["initContainers"], INJECTION_CONTAINER);
        let claim = &spec["volumeClaimTemplates"][0];
        Self {
            rack: text(&metadata["labels"][labels::RACK]),
            rack_ordinal: text(&metadata["labels"][labels::RACK_ORDINAL]).parse().ok(),
            replicas: spec["replicas"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default(),
            revision: optional_text(&status["updateRevision"]).filter(|_| is_observed),
            version: image_tag(&spec["template"]["spec"]),
            template_hash: text(&metadata["annotations"][labels::TEMPLATE_HASH]).parse().ok(),
            sidecar_image: injection.and_then(|container| optional_text(&container["image"])),
            claim_template: ClaimTemplate {
                labels: strings(&claim["metadata"]["labels"]),
                annotations: strings(&claim["metadata"]["annotations"]),
                storage_class: claim["spec"]["storageClassName"].as_str().map(str::to_owned),
                capacity: text(&claim["spec"]["resources"]["requests"]["storage"]),
            },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub ip: Option<IpAddr>,
    pub revision: String,
    pub version: String,
    pub ready_since: Option<Timestamp>,
    pub node: Option<String>,
    /// Whether the container with the sidecar and ScyllaDB is running.
    pub running: bool,
    /// Whether that container has ever run in this Pod.
    pub has_run: bool,
    /// What the scheduler or the kubelet says is wrong.
    pub trouble: Option<String>,
    /// Why it isn't Ready, in the kubelet's words.
    pub unready: Option<String>,
    pub last_change: Option<Timestamp>,
}

impl Pod {
    pub(super) fn read(object: &Value) -> Self {
        let status = &object["status"];
        let conditions = items(&status["conditions"]);
        let condition = |kind: &str| conditions.iter().find(|c| c["type"] == kind).unwrap_or(&Value::Null);
        let (ready, scheduling) = (condition("Ready"), condition("PodScheduled"));
        let scylla = named(&status["containerStatuses"], SCYLLA_CONTAINER).unwrap_or(&Value::Null);
        let running = !scylla["state"]["running"].is_null();
        let mut containers =
            items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
        Self {
            ip: status["podIP"].as_str().and_then(|ip| ip.parse().ok()),
            revision: text(&object["metadata"]["labels"]["controller-revision-hash"]),
            version: image_tag(&object["spec"]),
            ready_since: (ready["status"] == "True")
                .then(|| time(&ready["lastTransitionTime"]).unwrap_or_default()),
            node: optional_text(&object["spec"]["nodeName"]),
            running,
            has_run: running
                || !scylla["state"]["terminated"].is_null()
                || !scylla["lastState"]["terminated"].is_null(),
            trouble: optional_text(&scheduling["message"])
                .or_else(|| optional_text(&status["message"]))
                .or_else(|| containers.find_map(container_trouble)),
            unready: optional_text(&ready["message"]),
            last_change: conditions.iter().filter_map(|c| time(&c["lastTransitionTime"])).max(),
        }
    }
}

fn container_trouble(container: &Value) -> Option<String> {
    let name = container["name"].as_str()?;
    let exit = |ended: &Value| {
        let last_words = ended["message"].as_str().and_then(|log| log.trim().lines().last());
        let code = ended["exitCode"].as_i64()?;
        Some(format!("exited with status {code} ({})", last_words.or(ended["reason"].as_str())?))
    };
    if container["ready"] == true {
        return None;
    }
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

/// The spec's `version` again: the tag of ScyllaDB's image, with its digest if it has one.
fn image_tag(pod_spec: &Value) -> String {
    let image =
        named(&pod_spec["containers"], SCYLLA_CONTAINER).and_then(|container| container["image"].as_str());
    let last_part = image.and_then(|image| image.rsplit('/').next()).unwrap_or_default();
    last_part.split_once(':').map_or("", |(_, tag)| tag).to_owned()
}
