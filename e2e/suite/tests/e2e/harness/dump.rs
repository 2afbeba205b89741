//! The evidence that a failed test leaves.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::api::{Api, elements, name_of};

const KINDS: [&str; 19] = [
    "ScyllaCluster",
    "ScyllaRole",
    "ScyllaBackup",
    "ScyllaRestore",
    "ScyllaDBManagerTask",
    "ScyllaKeyspace",
    "StatefulSet",
    "Deployment",
    "Pod",
    "Service",
    "PersistentVolumeClaim",
    "ConfigMap",
    "Secret",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "PodDisruptionBudget",
    "Ingress",
    "Node",
];

/// What can't be read is noted in its place, so that one gap doesn't cost the rest.
pub async fn write(api: &Api, folder: &Path, failure: &anyhow::Error) -> Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("failure.txt"), format!("{failure:#}\n"))?;
    for kind in KINDS {
        save(&folder.join(format!("{kind}.yaml")), objects(api, kind).await)?;
    }
    save(&folder.join("events.txt"), api.kubectl(&["events"]).await)?;
    let writes = api.writes().await.map(|writes| writes.iter().map(|write| format!("{write:?}\n")).collect());
    save(&folder.join("writes.txt"), writes)?;
    save(&folder.join("manager-calls.txt"), manager_calls(api).await)?;
    save_logs(api, &folder.join("logs")).await?;
    save_logs(&api.operator(), &folder.join("operator-logs")).await
}

fn save(file: &Path, contents: Result<String>) -> Result<()> {
    Ok(fs::write(file, contents.unwrap_or_else(|error| format!("unavailable: {error:#}\n")))?)
}

async fn manager_calls(api: &Api) -> Result<String> {
    let ours = api.manager("");
    let calls = ours.all_calls().await?.into_iter();
    let here = calls.filter(|call| call.cluster.as_ref().is_some_and(|name| name.starts_with(&ours.cluster)));
    Ok(here.map(|call| format!("{call:?}\n")).collect())
}

async fn objects(api: &Api, kind: &str) -> Result<String> {
    let mut objects = api.list(kind, "").await?;
    for object in &mut objects {
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        if kind == "Secret" {
            *object = without_secrets(object);
        }
    }
    Ok(serde_yaml::to_string(&objects)?)
}

/// Annotations go too: `kubectl apply` keeps a copy of the data in one.
fn without_secrets(secret: &Value) -> Value {
    let keys: Vec<_> = secret["data"].as_object().into_iter().flat_map(|data| data.keys()).collect();
    let mut metadata = secret["metadata"].clone();
    metadata["annotations"] = Value::Null;
    json!({"metadata": metadata, "type": secret["type"], "keys": keys})
}

async fn save_logs(api: &Api, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for pod in api.list("Pod", "").await? {
        let name = name_of(&pod)?;
        let lists = ["initContainerStatuses", "containerStatuses"];
        for status in lists.iter().flat_map(|list| elements(&pod["status"][list])) {
            let container = status["name"].as_str().unwrap_or_default();
            save(&folder.join(format!("{name}.{container}.log")), api.pod_log(name, container, false).await)?;
            if status["restartCount"] != 0 {
                let log = api.pod_log(name, container, true).await;
                save(&folder.join(format!("{name}.{container}.previous.log")), log)?;
            }
        }
    }
    Ok(())
}
