//! All that the move of a cluster is decided from.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use operator_runtime::Selector;
use reconcile_core::Resource;
use serde_json::Value;

use super::go;
use crate::connection::Connection;
use crate::kind;
use crate::object::Object;

pub struct World {
    pub now: Timestamp,
    pub cluster: Object,
    /// The objects with the cluster's label, and all of the Go operator's kinds in its namespace.
    pub local: Vec<Object>,
    /// What [`read_global`] gives.
    pub global: Arc<[Object]>,
    /// The other ScyllaClusters, for as long as none is this operator's.
    pub others: Vec<World>,
}

/// From any namespace: both operators' Deployments and Pods, the Go operator's Leases and member
/// ClusterRole, all webhook configurations, and the StatefulSets that a ScyllaCluster controls.
pub async fn read_global(kube: &Connection) -> Result<Arc<[Object]>> {
    let (all, mut global) = (Selector::default(), Vec::new());
    let is_operators =
        |it: &Object| go::is_operator(it) || go::is_webhook_server(it) || go::is_our_controller(it);
    for kind in [kind::DEPLOYMENT, kind::POD] {
        global.extend(kube.list_where(kind, "", &all, is_operators).await?);
    }
    global
        .extend(kube.list(kind::LEASE, "", &Selector::fields(format!("metadata.name={}", go::LEASE))).await?);
    for kind in [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS] {
        global.extend(kube.list(kind, "", &all).await?);
    }
    global.extend(kube.find(kind::CLUSTER_ROLE, "", go::MEMBER_ROLE).await?);
    let labelled = Selector::labels(scylla_api::labels::CLUSTER);
    global.extend(kube.list_where(kind::STATEFUL_SET, "", &labelled, is_ours).await?);
    Ok(global.into())
}

/// The Go operator's StatefulSets belong to a ScyllaDBDatacenter.
pub fn is_ours(set: &Object) -> bool {
    set.controller().is_some_and(|owner| owner["kind"] == kind::CLUSTER.kind)
}

impl World {
    pub async fn read(kube: &Connection, name: &str) -> Result<Self> {
        let cluster = kube.get(kind::CLUSTER, name).await?;
        let mut world = Self::around(kube, cluster, read_global(kube).await?, kube.now().await?).await?;
        if !world.is_any_cluster_ours() {
            world.others = Self::of_all_clusters(kube, &world.global).await?;
            world.others.retain(|other| other.cluster.uid() != world.cluster.uid());
        }
        Ok(world)
    }

    pub async fn of_all_clusters(kube: &Connection, global: &Arc<[Object]>) -> Result<Vec<Self>> {
        let (now, mut worlds) = (kube.now().await?, Vec::new());
        for cluster in kube.list(kind::CLUSTER, "", &Selector::default()).await? {
            worlds.push(Self::around(kube, cluster, Arc::clone(global), now).await?);
        }
        Ok(worlds)
    }

    async fn around(
        kube: &Connection,
        cluster: Object,
        global: Arc<[Object]>,
        now: Timestamp,
    ) -> Result<Self> {
        let mut local = Vec::new();
        for kind in kind::LABELLED {
            local.extend(kube.list_of(&cluster, kind).await?);
        }
        for kind in kind::GO {
            local.extend(kube.list_go(kind, cluster.namespace()).await?);
        }
        for kind in [kind::ROLE, kind::ROLE_BINDING] {
            local.extend(kube.find(kind, cluster.namespace(), &go::scc_access(cluster.name())).await?);
        }
        Ok(Self { now, cluster, local, global, others: Vec::new() })
    }

    pub fn is_any_cluster_ours(&self) -> bool {
        self.anywhere(kind::STATEFUL_SET).next().is_some()
    }

    pub fn all(&self, kind: Resource) -> impl Iterator<Item = &Object> {
        self.local.iter().filter(move |object| object.kind == kind)
    }

    pub fn find(&self, kind: Resource, name: &str) -> Option<&Object> {
        self.all(kind).find(|object| object.name() == name)
    }

    pub fn anywhere(&self, kind: Resource) -> impl Iterator<Item = &Object> {
        self.global.iter().filter(move |object| object.kind == kind)
    }

    pub fn member_services(&self) -> impl Iterator<Item = &Object> {
        self.all(kind::SERVICE)
            .filter(|service| service.label(scylla_api::labels::SERVICE_TYPE) == Some("member"))
    }

    /// Whether an owner reference, or a task's or registration's, names the cluster's ScyllaDBDatacenter.
    pub fn names_datacenter(&self, reference: &Value) -> bool {
        reference["kind"] == kind::GO_DATACENTER.kind && reference["name"] == self.cluster.name()
    }

    /// The cluster's tasks or registrations.
    pub fn for_manager(&self, kind: Resource) -> impl Iterator<Item = &Object> {
        self.all(kind).filter(|object| {
            object.is_controlled_by(&self.cluster)
                || self.names_datacenter(&object.spec()["scyllaDBClusterRef"])
        })
    }
}
