//! Moves the kinds that belong to no ScyllaCluster: NodeConfig and ScyllaDBMonitoring.

use anyhow::{Result, bail};
use operator_runtime::Selector;
use reconcile_core::Resource;
use reconcile_core::scylla::monitoring::{FIELD_MANAGER, KUBERNETES_KINDS, PROMETHEUS_KINDS};
use reconcile_core::scylla::node_config;
use scylla_api::labels;
use scylla_protocol::node_report::NAMESPACE;
use serde_json::json;

use super::go;
use super::step::{Stage, Step};
use crate::connection::{Connection, is_not_found};
use crate::kind;
use crate::object::{Object, items};

/// What the Go operator still holds.
pub struct Remains {
    daemon_sets: Vec<Object>,
    /// The objects of the ScyllaDBMonitorings that are still its own.
    children: Vec<Object>,
    /// Those of both kinds that have its conditions.
    owners: Vec<Object>,
    /// Those that stay its own, since the chart has left their controller out.
    pub without_successor: Vec<Object>,
}

/// It has these for each of its controllers, and for each Node.
fn is_go_condition(kind: &str) -> bool {
    ["Available", "Progressing", "Degraded"]
        .iter()
        .any(|ending| kind.strip_suffix(ending).is_some_and(|part| !part.is_empty()))
}

async fn list_owners(kube: &Connection) -> Result<Vec<Object>> {
    Ok([kube.list_go(kind::NODE_CONFIG, "").await?, kube.list_go(kind::MONITORING, "").await?].concat())
}

/// The Go operator's DaemonSets, or their Pods.
pub async fn go_daemons(kube: &Connection, kind: Resource) -> Result<Vec<Object>> {
    kube.list(kind, NAMESPACE, &Selector::labels(format!("app.kubernetes.io/name={}", go::NODE_CONFIG_APP)))
        .await
}

impl Remains {
    /// `global` is what `read_global` gives.
    pub async fn read(kube: &Connection, global: &[Object]) -> Result<Self> {
        let is_installed = |controller: &str| {
            global.iter().any(|it| {
                it.kind == kind::DEPLOYMENT && it.label("app.kubernetes.io/component") == Some(controller)
            })
        };
        let has_successor = |kind| {
            is_installed(if kind == kind::NODE_CONFIG {
                node_config::FIELD_MANAGER.name
            } else {
                FIELD_MANAGER.name
            })
        };
        let gos = list_owners(kube)
            .await?
            .into_iter()
            .filter(|owner| Step::drop_conditions(owner, is_go_condition).is_some());
        let (owners, without_successor): (Vec<_>, _) = gos.partition(|owner| has_successor(owner.kind));
        let mut children = Vec::new();
        for monitoring in owners.iter().filter(|owner| owner.kind == kind::MONITORING) {
            let own = Selector::labels(format!("{}={}", labels::MONITORING, monitoring.name()));
            for kind in KUBERNETES_KINDS.into_iter().chain(PROMETHEUS_KINDS) {
                match kube
                    .list_where(kind, monitoring.namespace(), &own, |it| it.is_controlled_by(monitoring))
                    .await
                {
                    Err(error) if is_not_found(&error) => {}
                    found => children.extend(found?),
                }
            }
        }
        let mut daemon_sets = go_daemons(kube, kind::DAEMON_SET).await?;
        daemon_sets.retain(|_| has_successor(kind::NODE_CONFIG));
        Ok(Self { daemon_sets, children, owners, without_successor })
    }

    pub fn stages(&self) -> Vec<Stage> {
        Stage::needed([
            ("Stop the Go operator's daemons. Their arrays and mounts stay", delete(&self.daemon_sets)),
            (
                "Give its fields to monitoring-controller, so that those go which are no longer needed",
                self.children.iter().filter_map(give_fields).collect(),
            ),
            (
                "Drop the conditions that only it writes, which lets this operator start",
                drop_conditions(&self.owners, is_go_condition),
            ),
        ])
    }
}

fn delete(objects: &[Object]) -> Vec<Step> {
    objects.iter().filter(|it| !it.is_deleting()).map(Step::delete).collect()
}

fn drop_conditions(owners: &[Object], is_dropped: fn(&str) -> bool) -> Vec<Step> {
    owners.iter().filter_map(|owner| Step::drop_conditions(owner, is_dropped)).collect()
}

fn give_fields(child: &Object) -> Option<Step> {
    let mut entries = items(&child.json["metadata"]["managedFields"]).to_vec();
    let makers = entries.iter().position(go::is_makers_entry)?;
    let mut entry = entries.remove(makers);
    (entry["manager"], entry["operation"]) = (FIELD_MANAGER.name.into(), "Apply".into());
    // One is left if the object has been ours before.
    entries.retain(|other| other["manager"] != FIELD_MANAGER.name);
    entries.push(entry);
    Some(Step::set_metadata("move", child, json!({"managedFields": entries})))
}

/// The steps of a handback. The Go operator writes over a ScyllaDBMonitoring's objects by itself.
pub async fn release(kube: &Connection) -> Result<Vec<Stage>> {
    let daemon_sets =
        kube.list(kind::DAEMON_SET, NAMESPACE, &Selector::labels(node_config::SELECTOR)).await?;
    let is_ours = |kind: &str| ["Ready", "Reconciling", "Stalled"].contains(&kind);
    let owners = list_owners(kube).await?;
    if let Some(dry) = owners.iter().find(|owner| owner.spec()["dryRun"] == true) {
        bail!("{dry} is a dry run, which the Go operator would carry out. Delete it first");
    }
    Ok(Stage::needed([
        ("Stop this operator's daemons. Their arrays and mounts stay", delete(&daemon_sets)),
        (
            "Drop the conditions of NodeConfigs and ScyllaDBMonitorings that it would not keep true",
            drop_conditions(&owners, is_ours),
        ),
    ]))
}
