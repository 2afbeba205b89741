//! Whatever exists, and no spec accounts for.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use http::Method;
use scylla_api::{labels, names};
use serde_json::Value;

use super::database::{Database, TASK_LISTS};
use crate::harness::{Api, elements, name_of};
use crate::ring::text;

const KINDS: [&str; 11] = [
    "StatefulSet",
    "Pod",
    "Service",
    "Ingress",
    "PersistentVolumeClaim",
    "ConfigMap",
    "Secret",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "PodDisruptionBudget",
];
/// What a member's Service has only while there is work to do.
const MARKS: [&str; 7] = [
    labels::ORDER,
    labels::REFUSAL,
    labels::REBUILD,
    labels::LOST,
    labels::CLEANUP_DUE,
    labels::SNAPSHOTS,
    labels::REPLACE,
];

/// `databases` are all that the namespace is to have.
pub async fn none(api: &Api, databases: &[Database]) -> Result<()> {
    let mut found = in_kubernetes(api, databases).await?;
    found.extend(in_manager(api, databases).await?);
    for db in databases {
        for member in db.wish().members() {
            let tags = api.member(&member).snapshots().await?.into_iter();
            found.extend(tags.map(|tag| format!("snapshot {tag} on {member}")));
        }
    }
    ensure!(found.is_empty(), "left over: {}", found.join(", "));
    Ok(())
}

fn rightful_names(db: &Database) -> Vec<String> {
    let wish = db.wish();
    let of_cluster = [
        str::to_owned,
        names::client_service,
        names::member_account,
        names::auth_token,
        names::managed_config,
        names::managed_agent_config,
        names::client_ca,
        names::serving_ca,
        names::serving_certificate,
        names::admin_certificate,
        names::connection_configs,
        names::internode_ca,
        names::internode_certificate,
        names::superuser,
        names::applied_superuser,
        names::manager_login,
    ];
    let mut all = Vec::from(of_cluster.map(|name| name(db.name)));
    for rack in wish.racks() {
        let set = wish.set_of(rack);
        all.extend([names::snitch_config(db.name, text(&rack["name"])), names::user_config_copy(&set), set]);
    }
    all.extend(wish.members().into_iter().flat_map(|member| [names::claim(&member), member]));
    all
}

async fn in_kubernetes(api: &Api, databases: &[Database]) -> Result<Vec<String>> {
    let rightful: BTreeSet<_> = databases.iter().flat_map(rightful_names).collect();
    let (mut found, mut bound) = (Vec::new(), BTreeSet::new());
    for kind in KINDS {
        for object in api.list(kind, labels::CLUSTER).await? {
            let (name, metadata) = (name_of(&object)?, &object["metadata"]);
            if !rightful.contains(name) || metadata["deletionTimestamp"].is_string() {
                found.push(format!("{kind} {name}"));
            }
            let is_marked =
                |mark: &&str| ["labels", "annotations"].iter().any(|map| metadata[map][mark].is_string());
            found.extend(MARKS.into_iter().filter(is_marked).map(|mark| format!("{mark} on {kind} {name}")));
            bound.extend(object["spec"]["volumeName"].as_str().map(str::to_owned));
        }
    }
    for volume in api.list("PersistentVolume", "").await? {
        let (name, claim) = (name_of(&volume)?, &volume["spec"]["claimRef"]);
        if claim["namespace"] == *api.namespace && !bound.contains(name) {
            found.push(format!("PersistentVolume {name} of {}", text(&claim["name"])));
        }
    }
    Ok(found)
}

async fn in_manager(api: &Api, databases: &[Database]) -> Result<Vec<String>> {
    let (manager, mut found) = (api.manager(""), Vec::new());
    for entry in elements(&manager.sctool(Method::GET, "/clusters", None).await?) {
        let name = text(&entry["name"]).strip_prefix(&manager.cluster);
        let stray = name.filter(|name| databases.iter().all(|db| db.name != *name));
        found.extend(stray.map(|name| format!("Manager's entry {name}")));
    }
    for db in databases {
        let (entry, wish) = (api.manager(db.name).entry().await?, db.wish());
        let is_declared = |task: &Value| {
            TASK_LISTS.iter().flat_map(|(list, _)| wish.tasks(list)).any(|own| own["name"] == task["name"])
        };
        let tasks = elements(&entry["tasks"]).iter();
        let strays = tasks.filter(|task| task["type"] != "healthcheck" && !is_declared(task));
        found.extend(strays.map(|task| format!("Manager's task {} of {}", text(&task["name"]), db.name)));
    }
    Ok(found)
}
