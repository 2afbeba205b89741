//! What a Pod template means to a scheduler, a kubelet and ScyllaDB.

use scylla_protocol::security::Security;
use serde_json::{Value, json};

/// The major and minor numbers of a release.
pub(crate) type Series = (u32, u32);

pub(crate) const BAD_FLAG: &str = "--no-such-flag=1";
pub(crate) const GO_CONTAINER: &str = "scylladb-ignition";
const MISSING_PATCH: &str = "99";
const MISSING_AGENT: &str = "missing";

/// A mistake in a spec that the API accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    Unpullable,
    /// ScyllaDB exits at once, and the container goes into a crash loop.
    BadFlag,
    Unschedulable,
    /// ScyllaDB is up, and the Pod is never Ready.
    AgentNeverReady,
}

impl Flaw {
    pub const ALL: [Self; 4] = [Self::Unpullable, Self::BadFlag, Self::Unschedulable, Self::AgentNeverReady];

    pub fn put_into(self, spec: &mut Value) {
        match self {
            Self::Unpullable => set_patch(spec, MISSING_PATCH),
            Self::BadFlag => spec["scyllaArgs"] = BAD_FLAG.into(),
            Self::Unschedulable => {
                let term = json!({"topologyKey": "nowhere", "labelSelector": {}});
                let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
                racks_of(spec).for_each(|rack| rack["placement"] = json!({"podAffinity": required}));
            }
            Self::AgentNeverReady => spec["agentVersion"] = MISSING_AGENT.into(),
        }
    }

    pub fn take_all_out(spec: &mut Value) {
        if spec["version"].as_str().is_some_and(is_missing) {
            set_patch(spec, "3");
        }
        spec.as_object_mut().unwrap().retain(|field, _| field != "scyllaArgs" && field != "agentVersion");
        racks_of(spec).for_each(|rack| _ = rack.as_object_mut().unwrap().remove("placement"));
    }
}

pub(crate) fn racks_of(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    spec["datacenter"]["racks"].as_array_mut().into_iter().flatten()
}

fn set_patch(spec: &mut Value, patch: &str) {
    if let Some((major, minor)) = series_of(spec["version"].as_str().unwrap()) {
        spec["version"] = format!("{major}.{minor}.{patch}").into();
    }
}

fn is_missing(tag: &str) -> bool {
    tag.rsplit('.').next() == Some(MISSING_PATCH)
}

/// A tag that names no release is taken to hold the one that ran before it.
pub(crate) fn series_of(tag: &str) -> Option<Series> {
    let numbers: Option<Vec<u32>> = tag.split('@').next()?.split('.').map(|part| part.parse().ok()).collect();
    let [major, minor, _] = numbers?[..] else { return None };
    Some((major, minor))
}

#[derive(Clone, Copy, Hash)]
pub(crate) struct Template {
    pub series: Option<Series>,
    /// The first that a Pod meets.
    pub flaw: Option<Flaw>,
    /// It has no sidecar of ours.
    pub is_go: bool,
    pub security: Security,
    pub user_id: i64,
}

impl Template {
    pub fn of(set: &Value) -> Self {
        let spec = &set["spec"]["template"]["spec"];
        let containers = &spec["containers"];
        let tag = |index: usize| {
            let name = containers[index]["image"].as_str().and_then(|image| image.rsplit('/').next());
            name.and_then(|name| name.split_once(':')).map_or("", |(_, tag)| tag)
        };
        let command = || containers[0]["command"].as_array().into_iter().flatten();
        let has_bad_flag = command().any(|flag| flag == BAD_FLAG);
        let security = command().find_map(|flag| flag.as_str()?.strip_prefix("--security="));
        let flaws = [
            (Flaw::Unschedulable, !spec["affinity"]["podAffinity"].is_null()),
            (Flaw::Unpullable, is_missing(tag(0))),
            (Flaw::BadFlag, has_bad_flag),
            (Flaw::AgentNeverReady, tag(1) == MISSING_AGENT),
        ];
        Self {
            series: series_of(tag(0)),
            flaw: flaws.into_iter().find(|(_, is_there)| *is_there).map(|(flaw, _)| flaw),
            is_go: containers[2]["name"] == GO_CONTAINER,
            security: security.map(|json| serde_json::from_str(json).unwrap()).unwrap_or_default(),
            user_id: [&containers[0], spec]
                .iter()
                .find_map(|own| own["securityContext"]["runAsUser"].as_i64())
                .unwrap_or_default(),
        }
    }
}

/// Any difference between two templates gives another revision.
pub(crate) fn revision(set: &Value) -> String {
    crate::digest(&set["spec"]["template"]).to_string()
}
