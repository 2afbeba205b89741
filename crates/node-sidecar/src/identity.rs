//! The member's side of Kubernetes: its Service, its claim, the member list and its Node's daemons.

use std::sync::Arc;

use anyhow::Context;
use operator_runtime::api::KubeApi;
use operator_runtime::cache::Cache;
use operator_runtime::{Key, Selector};
use reconcile_core::ObjectKind;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::node_config::{DaemonPod, SELECTOR};
use reconcile_core::scylla::observed::Object;
use scylla_api::names;
use scylla_protocol::{AnnotationChanges, MEMBER_LIST_KEY, MemberList, node_report};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

pub struct Identity {
    api: KubeApi,
    cluster: String,
    pub member: Key,
    service: Cache<Object>,
    service_changed: Notify,
}

impl Identity {
    pub async fn connect(cluster: String, member: Key) -> anyhow::Result<Self> {
        let service = Cache::new(Kind::Service.resource(), |json| {
            Some((Key::of(json).name, Object::read(Kind::Service, json)))
        });
        Ok(Self {
            api: KubeApi::connect("node-sidecar").await?,
            cluster,
            member,
            service,
            service_changed: Notify::new(),
        })
    }

    /// Watches the member's Service for ever.
    pub async fn follow(&self) {
        let own = Selector::fields(format!("metadata.name={}", self.member.name));
        self.service
            .follow(&self.api, &self.member.namespace, &own, |_| self.service_changed.notify_waiters())
            .await;
    }

    /// Resolves once the Service has changed since this call, which should come before reading it.
    pub fn next_change(&self) -> Notified<'_> {
        self.service_changed.notified()
    }

    pub fn watched_service(&self) -> Option<Arc<Object>> {
        self.service.get(&self.member)
    }

    pub async fn read_service(&self) -> anyhow::Result<Object> {
        Ok(Object::read(Kind::Service, &self.read(Kind::Service, &self.member.name).await?))
    }

    /// A claim can't go while a Pod uses it, so the one with this name is the one that is mounted.
    pub async fn read_claim(&self) -> anyhow::Result<Object> {
        let kind = Kind::PersistentVolumeClaim;
        Ok(Object::read(kind, &self.read(kind, &names::claim(&self.member.name)).await?))
    }

    pub async fn read_member_list(&self) -> anyhow::Result<MemberList> {
        let config = self.read(Kind::ConfigMap, &names::managed_config(&self.cluster)).await?;
        let mut member_list: MemberList =
            serde_json::from_str(config["data"][MEMBER_LIST_KEY].as_str().unwrap_or_default())
                .context("the list of members can't be read")?;
        while let Some(name) = member_list.next_pod_to_read(&self.member.name) {
            let pod = self.api.objects(Kind::Pod, &self.member.namespace).get(&name).await;
            let pod = pod.with_context(|| format!("Pod {name} can't be read"))?;
            member_list.learn_pod(name, Object::read(Kind::Pod, &pod.unwrap_or_default()).pod_ips());
        }
        Ok(member_list)
    }

    /// Without node-controller, nobody grants the right to look, and there are none.
    pub async fn read_daemons(&self, node: &str) -> anyhow::Result<Vec<DaemonPod>> {
        let here = Selector { labels: SELECTOR.to_owned(), fields: format!("spec.nodeName={node}") };
        match self
            .api
            .objects(Kind::Pod, node_report::NAMESPACE)
            .list(&here, |pod| Some(DaemonPod::read(&pod)))
            .await
        {
            Err(error) if error.is_forbidden() => Ok(Vec::new()),
            daemons => daemons.context("its Node's daemons can't be read"),
        }
    }

    async fn read(&self, kind: Kind, name: &str) -> anyhow::Result<Value> {
        let found = self.api.objects(kind, &self.member.namespace).get(name).await;
        found
            .with_context(|| format!("{kind} {name} can't be read"))?
            .with_context(|| format!("{kind} {name} does not exist"))
    }

    /// Writes to the Service, unless it has changed since `seen` was read.
    pub async fn annotate(&self, seen: &Object, changes: AnnotationChanges) -> anyhow::Result<()> {
        let (services, patch) = (
            self.api.objects(Kind::Service, &self.member.namespace),
            json!({"metadata": {"annotations": changes}}),
        );
        let written = services.patch(&self.member.name, patch, &seen.version).await;
        self.service.remember(&written.context("its Service can't be written")?);
        Ok(())
    }
}
