//! All that a takeover is decided from.

use anyhow::Result;
use jiff::Timestamp;
use operator_runtime::api::Selector;
use serde_json::Value;

use super::go;
use crate::connection::Connection;
use crate::kind::Kind;
use crate::object::Object;

pub struct World {
    pub now: Timestamp,
    pub cluster: Object,
    /// The objects with the cluster's label, and all of the Go operator's kinds in its namespace.
    pub local: Vec<Object>,
    /// From anywhere: the Go operator's Deployments, Pods, Leases and member ClusterRole, and all
    /// webhook configurations.
    pub global: Vec<Object>,
}

impl World {
    pub async fn read(kube: &Connection, name: &str) -> Result<Self> {
        let cluster = kube.get(Kind::CLUSTER, name).await?;
        let (all, now) = (Selector::default(), kube.now().await?);
        let mut global = Vec::new();
        for kind in [Kind::DEPLOYMENT, Kind::POD] {
            global.extend(kube.list_where(kind, "", &all, go::runs_operator).await?);
        }
        global.extend(
            kube.list(Kind::LEASE, "", &Selector::fields(format!("metadata.name={}", go::LEASE))).await?,
        );
        for kind in [Kind::MUTATING_WEBHOOKS, Kind::VALIDATING_WEBHOOKS] {
            global.extend(kube.list(kind, "", &all).await?);
        }
        global.extend(kube.find(Kind::CLUSTER_ROLE, "", go::MEMBER_ROLE).await?);

        let mut local = Vec::new();
        for kind in Kind::LABELLED {
            local.extend(kube.list_of(&cluster, kind).await?);
        }
        for kind in Kind::GO {
            local.extend(kube.list_go(kind).await?);
        }
        Ok(Self { now, cluster, local, global })
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.local.iter().filter(move |object| object.kind == kind)
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.all(kind).find(|object| object.name() == name)
    }

    pub fn anywhere(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.global.iter().filter(move |object| object.kind == kind)
    }

    pub fn member_services(&self) -> impl Iterator<Item = &Object> {
        self.all(Kind::SERVICE)
            .filter(|service| service.label(scylla_api::labels::SERVICE_TYPE) == Some("member"))
    }

    /// Whether an owner reference, or a task's or registration's, names the cluster's ScyllaDBDatacenter.
    pub fn names_datacenter(&self, reference: &Value) -> bool {
        reference["kind"] == Kind::GO_DATACENTER.name && reference["name"] == self.cluster.name()
    }

    /// The cluster's tasks or registrations.
    pub fn for_manager(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.all(kind).filter(|object| {
            object.is_controlled_by(&self.cluster)
                || self.names_datacenter(&object.spec()["scyllaDBClusterRef"])
        })
    }
}
