//! What `kubectl apply` would make of the stored objects.

use std::collections::BTreeMap;

use scylla_api::json::{drop_nulls, merge};
use scylla_api::manifest::{ClusterManifest, Manifests};
use serde_json::{Value, json};

use super::present::Present;
use crate::extract_owned;
use crate::scylla::observed::{items, strings, text};
use crate::scylla::{Kind, ObjectKey, secret_data};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Those that edit in place. What they set outlasts the next `helm upgrade` or server-side apply.
const EDITORS: [&str; 5] =
    ["kubectl-annotate", "kubectl-edit", "kubectl-label", "kubectl-patch", "kubectl-scylla"];

/// A manifest as a new object.
pub(super) fn stored(manifest: &Value) -> Value {
    let given = &manifest["metadata"];
    let metadata = json!({
        "name": given["name"],
        "namespace": given["namespace"],
        "labels": given["labels"],
        "annotations": given["annotations"],
        "uid": "cluster",
    });
    json!({"metadata": metadata, "spec": manifest["spec"]})
}

/// A field that no manifest has set, such as the `paused` of `kubectl scylla pause`, stays. Those of the
/// spec are named beside the result.
pub(super) fn apply(manifest: &ClusterManifest, present: &Present) -> (Value, Vec<String>) {
    let mut given = stored(manifest.object());
    let Some(live) = present.cluster.as_ref().filter(|_| present.is_live) else { return (given, Vec::new()) };
    let mut edited = json!({});
    match serde_json::from_str::<Value>(&text(&live["metadata"]["annotations"][LAST_APPLIED])) {
        Ok(last) => {
            edited = stored(live);
            remove_leaves(&mut edited, &last);
        }
        Err(_) => {
            let edits = items(&live["metadata"]["managedFields"]).iter();
            edits
                .filter(|entry| {
                    EDITORS.iter().any(|editor| entry["manager"] == *editor) && entry["subresource"].is_null()
                })
                .for_each(|entry| merge(&mut edited, &extract_owned(live, &entry["fieldsV1"])));
        }
    }
    let carried = edited["spec"].as_object().into_iter().flatten();
    let kept =
        carried.filter(|(name, value)| !manifest.has_spec_field(name) && given["spec"][name] != **value);
    let kept: Vec<_> = kept.map(|(name, _)| name.clone()).collect();
    // The CRD's default would overwrite it.
    kept.iter().for_each(|name| given["spec"][name] = Value::Null);
    drop_nulls(&mut given);
    merge(&mut edited, &given);
    for field in ["uid", "namespace", "deletionTimestamp"] {
        edited["metadata"][field] = live["metadata"][field].clone();
    }
    (edited, kept)
}

/// A whole object goes if the last manifest had it, with whatever defaults were put in it.
fn remove_leaves(object: &mut Value, last: &Value) {
    let Value::Object(fields) = object else { return };
    fields.retain(|name, field| match last.get(name) {
        Some(earlier) if matches!(name.as_str(), "spec" | "metadata" | "labels" | "annotations") => {
            remove_leaves(field, earlier);
            true
        }
        earlier => earlier.is_none(),
    });
}

/// The ConfigMaps and Secrets of `files` that land in the cluster's namespace.
pub(super) fn configs(cluster: &Value, files: &Manifests) -> BTreeMap<ObjectKey, Value> {
    let namespace = &cluster["metadata"]["namespace"];
    let is_beside = |config: &&Value| {
        let own = &config["metadata"]["namespace"];
        own == namespace || own.is_null() || namespace.is_null()
    };
    let read = |config: &Value| {
        let kind = if config["kind"] == "Secret" { Kind::Secret } else { Kind::ConfigMap };
        let (mut data, plain) = (json!(strings(&config["data"])), strings(&config["stringData"]));
        merge(
            &mut data,
            &secret_data(plain.iter().map(|(name, file)| (name.as_str(), file.as_str()))).into(),
        );
        let data = Some(data).filter(|data| *data != json!({}));
        (
            kind.named(text(&config["metadata"]["name"])),
            json!({"data": data, "binaryData": config["binaryData"]}),
        )
    };
    files.configs().iter().filter(is_beside).map(read).collect()
}
