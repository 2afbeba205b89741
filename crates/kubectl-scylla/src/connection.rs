//! Kubernetes' API with the user's own rights, and objects as JSON.

use std::time::Duration;

use anyhow::{Context, Result};
use http::header::DATE;
use jiff::Timestamp;
use kube::api::DeleteParams;
use operator_runtime::api::{KubeApi, Objects};
use operator_runtime::{CallError, Selector};
use reconcile_core::Resource;
use scylla_api::labels;
use serde_json::Value;

use crate::kind;
use crate::object::Object;

const DEADLINE: Duration = Duration::from_secs(30);

pub struct Connection {
    pub api: KubeApi,
    pub namespace: String,
    /// What the user asked for, if anything.
    pub request_timeout: Option<Duration>,
}

pub fn is_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(CallError::is_conflict)
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(CallError::is_not_found)
}

impl Connection {
    pub fn new(mut api: KubeApi, namespace: String, request_timeout: Option<Duration>) -> Self {
        api.deadline = request_timeout.unwrap_or(DEADLINE);
        Self { api, namespace, request_timeout }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { api: self.api.clone(), namespace: namespace.to_owned(), request_timeout: self.request_timeout }
    }

    /// Those of its kind and namespace.
    pub fn beside(&self, object: &Object) -> Objects<'_> {
        self.api.objects(object.kind, object.namespace())
    }

    /// The API server's time, since this machine's clock may be off.
    pub async fn now(&self) -> Result<Timestamp> {
        let response = self.api.version(self.api.deadline).await.context("can't reach Kubernetes")?;
        let date = response.headers().get(DATE).and_then(|date| date.to_str().ok());
        let date = date.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        Ok(date.unwrap_or_else(Timestamp::now))
    }

    pub async fn find(&self, kind: Resource, namespace: &str, name: &str) -> Result<Option<Object>> {
        match self.api.objects(kind, namespace).get(name).await {
            Ok(found) => Ok(found.map(|json| Object { kind, json })),
            // Its CRD is gone.
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error).with_context(|| format!("can't read {} {name}", kind.kind)),
        }
    }

    /// An object in the user's namespace.
    pub async fn get(&self, kind: Resource, name: &str) -> Result<Object> {
        let found = self.find(kind, &self.namespace, name).await?;
        found.with_context(|| format!("there is no {} {name} in the namespace {}", kind.kind, self.namespace))
    }

    /// The named ScyllaCluster, or else all in the user's namespace.
    pub async fn clusters(&self, name: Option<&str>) -> Result<Vec<Object>> {
        match name {
            Some(name) => Ok(vec![self.get(kind::CLUSTER, name).await?]),
            None => self.list(kind::CLUSTER, &self.namespace, &Selector::default()).await,
        }
    }

    /// The objects of one kind that carry a cluster's label.
    pub async fn list_of(&self, cluster: &Object, kind: Resource) -> Result<Vec<Object>> {
        let selector = Selector::labels(format!("{}={}", labels::CLUSTER, cluster.name()));
        self.list(kind, cluster.namespace(), &selector).await
    }

    /// The objects of one of the Go operator's own kinds: none, if its CRD is gone.
    pub async fn list_go(&self, kind: Resource, namespace: &str) -> Result<Vec<Object>> {
        let listed = self.list(kind, namespace, &Selector::default()).await;
        listed.or_else(|error| if is_not_found(&error) { Ok(Vec::new()) } else { Err(error) })
    }

    pub async fn list(&self, kind: Resource, namespace: &str, selector: &Selector) -> Result<Vec<Object>> {
        self.list_where(kind, namespace, selector, |_| true).await
    }

    /// Filters each page as it comes, so a long list takes little memory.
    pub async fn list_where(
        &self,
        kind: Resource,
        namespace: &str,
        selector: &Selector,
        keep: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>> {
        let listed = self
            .api
            .objects(kind, namespace)
            .list(selector, |json| Some(Object { kind, json }).filter(&keep))
            .await;
        listed.with_context(|| format!("can't list {}", kind.plural))
    }

    pub async fn create(&self, object: &Object) -> Result<()> {
        self.beside(object)
            .create(object.json.clone())
            .await
            .map(drop)
            .with_context(|| format!("can't create {object}"))
    }

    /// Sends a merge patch to the object or, with `part`, to its `/status`. It is a conflict if the
    /// object has changed since it was read.
    pub async fn patch(&self, object: &Object, part: &str, patch: Value) -> Result<Object> {
        let (objects, name, version) = (self.beside(object), object.name(), object.version());
        let patched = match part {
            "" => objects.patch(name, patch, version).await,
            _ => objects.patch_status(name, patch, version).await,
        };
        Ok(Object { kind: object.kind, json: patched.with_context(|| format!("can't change {object}"))? })
    }

    /// Patches an object that controllers write to as well. `decide` is asked again after a conflict.
    pub async fn edit(
        &self,
        kind: Resource,
        name: &str,
        decide: impl Fn(&Object) -> Result<Value>,
    ) -> Result<Object> {
        let mut tries_left = 10;
        loop {
            let object = self.get(kind, name).await?;
            match self.patch(&object, "", decide(&object)?).await {
                Err(error) if is_conflict(&error) && tries_left > 0 => tries_left -= 1,
                outcome => return outcome,
            }
        }
    }

    /// Deletes this very object, and with `orphan` leaves those that it owns.
    pub async fn delete(&self, object: &Object, orphan: bool) -> Result<()> {
        let params = if orphan { DeleteParams::orphan() } else { DeleteParams::background() };
        let deleted = self.beside(object).delete(object.name(), object.uid(), object.version(), params).await;
        deleted.with_context(|| format!("can't delete {object}"))
    }
}
