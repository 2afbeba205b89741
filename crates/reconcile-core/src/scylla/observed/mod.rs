//! What planners know of Kubernetes objects: the few facts that they read, parsed once.
//!
//! Reading never fails. A field that is absent or of the wrong type reads as unset.

mod cluster;
mod config;
mod object;
mod storage;
mod workload;

use std::collections::BTreeMap;

use serde_json::Value;

pub use cluster::Cluster;
pub(crate) use cluster::{USUAL_CONFIG_NAMES, ValidSpec, applied_status, config_sources, status_fingerprint};
pub(crate) use config::{CURRENT_KEYS, NEXT_KEYS, TlsSecret, read_agent_config, secret_text};
pub use object::Object;
pub(crate) use object::{Claim, Service};
pub use storage::{Node, NodeQuery, Volume};
pub(crate) use workload::{ClaimTemplate, Pod, StatefulSet};

/// The field manager under which the cluster plan is applied.
pub const FIELD_MANAGER: &str = "cluster-controller";

pub(crate) type Strings = BTreeMap<String, String>;

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn optional_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn strings(value: &Value) -> Strings {
    let entries = value.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

fn time(value: &Value) -> Option<jiff::Timestamp> {
    value.as_str()?.parse().ok()
}
