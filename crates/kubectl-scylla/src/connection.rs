//! Kubernetes' API with the user's own rights, and objects as JSON.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, DATE};
use http::{Method, Request, Response};
use jiff::Timestamp;
use operator_runtime::api::Selector;
use operator_runtime::http::{CallError, encode, parse_json};
use operator_runtime::raw::RawApi;
use scylla_api::labels;
use serde_json::Value;

use crate::kind::Kind;
use crate::object::{Object, text};

const DEADLINE: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 200;
const AS_US: &str = "fieldManager=kubectl-scylla";

pub struct Connection {
    api: RawApi,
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
    pub fn new(api: RawApi, namespace: String, request_timeout: Option<Duration>) -> Self {
        Self { api, namespace, request_timeout }
    }

    /// The body of a PATCH is a merge patch. `--request-timeout` overrides `deadline`.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, CallError> {
        let format =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, format);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        let request = request.map_err(|error| CallError::Transport(error.to_string()))?;
        self.api.send(request, self.request_timeout.unwrap_or(deadline)).await
    }

    pub async fn read(&self, path: &str) -> Result<Bytes, CallError> {
        Ok(self.send(Method::GET, path, None, DEADLINE).await?.into_body())
    }

    async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value, CallError> {
        parse_json(self.send(method, path, Some(body), DEADLINE).await?.body())
    }

    /// The API server's time, since this machine's clock may be off.
    pub async fn now(&self) -> Result<Timestamp> {
        let response = self.send(Method::GET, "/version", None, DEADLINE).await;
        let response = response.context("can't reach Kubernetes")?;
        let date = response.headers().get(DATE).and_then(|date| date.to_str().ok());
        let date = date.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        Ok(date.unwrap_or_else(Timestamp::now))
    }

    pub async fn find(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>> {
        match self.read(&kind.path(namespace, name)).await.and_then(|body| parse_json(&body)) {
            Ok(json) => Ok(Some(Object { kind, json })),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error).with_context(|| format!("can't read {} {name}", kind.name)),
        }
    }

    /// An object in the user's namespace.
    pub async fn get(&self, kind: Kind, name: &str) -> Result<Object> {
        let found = self.find(kind, &self.namespace, name).await?;
        found.with_context(|| format!("there is no {} {name} in the namespace {}", kind.name, self.namespace))
    }

    /// The named ScyllaCluster, or else all in the user's namespace.
    pub async fn clusters(&self, name: Option<&str>) -> Result<Vec<Object>> {
        match name {
            Some(name) => Ok(vec![self.get(Kind::CLUSTER, name).await?]),
            None => self.list(Kind::CLUSTER, &self.namespace, &Selector::default()).await,
        }
    }

    /// The objects of one kind that carry a cluster's label.
    pub async fn list_of(&self, cluster: &Object, kind: Kind) -> Result<Vec<Object>> {
        let selector = Selector::labels(format!("{}={}", labels::CLUSTER, cluster.name()));
        self.list(kind, cluster.namespace(), &selector).await
    }

    /// The objects of one of the Go operator's own kinds: none, if its CRD is gone.
    pub async fn list_go(&self, kind: Kind, namespace: &str) -> Result<Vec<Object>> {
        let listed = self.list(kind, namespace, &Selector::default()).await;
        listed.or_else(|error| if is_not_found(&error) { Ok(Vec::new()) } else { Err(error) })
    }

    pub async fn list(&self, kind: Kind, namespace: &str, selector: &Selector) -> Result<Vec<Object>> {
        self.list_where(kind, namespace, selector, |_| true).await
    }

    /// Filters each page as it comes, so a long list takes little memory.
    pub async fn list_where(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &Selector,
        keep: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>> {
        let [labels, fields] = [&selector.labels, &selector.fields].map(|selector| encode(selector));
        let first = format!(
            "{}?limit={PAGE_SIZE}&labelSelector={labels}&fieldSelector={fields}",
            kind.collection(namespace)
        );
        let (mut found, mut path) = (Vec::new(), first.clone());
        loop {
            let page = self.read(&path).await.and_then(|body| parse_json(&body));
            let mut page: Value = page.with_context(|| format!("can't list {}", kind.plural()))?;
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                let items = items.into_iter().filter(Value::is_object);
                found.extend(items.map(|json| Object { kind, json }).filter(&keep));
            }
            match text(&page["metadata"]["continue"]) {
                "" => return Ok(found),
                next => path = format!("{first}&continue={}", encode(next)),
            }
        }
    }

    pub async fn create(&self, object: &Object) -> Result<()> {
        let path = format!("{}?{AS_US}", object.kind.collection(object.namespace()));
        let created = self.write(Method::POST, &path, &object.json).await;
        created.map(drop).with_context(|| format!("can't create {object}"))
    }

    /// Sends a merge patch to the object or, with `part`, to its `/status`. It is a conflict if the
    /// object has changed since it was read.
    pub async fn patch(&self, object: &Object, part: &str, mut patch: Value) -> Result<Object> {
        patch["metadata"]["resourceVersion"] = object.version().into();
        let patched = self.write(Method::PATCH, &format!("{}{part}?{AS_US}", object.path()), &patch).await;
        Ok(Object { kind: object.kind, json: patched.with_context(|| format!("can't change {object}"))? })
    }

    /// Patches an object that controllers write to as well. `decide` is asked again after a conflict.
    pub async fn edit(
        &self,
        kind: Kind,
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
        let options = serde_json::json!({
            "preconditions": {"uid": object.uid(), "resourceVersion": object.version()},
            "propagationPolicy": if orphan { "Orphan" } else { "Background" },
        });
        match self.write(Method::DELETE, &object.path(), &options).await {
            Err(error) if !error.is_not_found() => {
                Err(error).with_context(|| format!("can't delete {object}"))
            }
            _ => Ok(()),
        }
    }
}
