//! Kubernetes' API, with objects as JSON. Planners parse the few fields that they need.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response};
use http_body_util::Limited;
use kube::client::ClientBuilder;
use serde_json::{Value, json};
use tower::util::MapResponseLayer;

use crate::cache::Key;
use crate::http::{CallError, complete, encode, parse_json};
use crate::lease::{LeaderLease, LeaseState};
use crate::metrics::{self, Source};

const DEADLINE: Duration = Duration::from_secs(20);
/// How long past the end of our term the server may work on a write. A standby waits longer.
const OVERTIME: Duration = Duration::from_secs(3);
/// Bounds the watches, which are read as streams. One that gets this far is started again.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// Small pages keep a list's peak memory small.
pub(crate) const PAGE_SIZE: u32 = 50;

/// A kind whose plural is regular. For one that has no namespace, give an empty one.
#[derive(Clone, Debug)]
pub struct Resource {
    pub(crate) api_version: &'static str,
    pub(crate) kind: String,
}

impl Resource {
    pub fn new(api_version: &'static str, kind: impl ToString) -> Self {
        Self { api_version, kind: kind.to_string() }
    }

    pub fn scylla_cluster() -> Self {
        Self::new("scylla.scylladb.com/v1", "ScyllaCluster")
    }

    pub(crate) fn plural(&self) -> String {
        let ending = if self.kind.ends_with('s') { "es" } else { "s" };
        self.kind.to_lowercase() + ending
    }

    fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope =
            if namespace.is_empty() { String::new() } else { format!("namespaces/{}/", encode(namespace)) };
        format!("/{root}/{}/{scope}{}", self.api_version, self.plural())
    }

    /// The address of one object.
    pub fn at(&self, namespace: &str, name: &str) -> ObjectPath {
        ObjectPath(format!("{}/{}", self.collection(namespace), encode(name)))
    }
}

#[derive(Clone, Debug)]
pub struct ObjectPath(String);

#[derive(Debug, thiserror::Error)]
#[error("can't set up access to Kubernetes; set KUBECONFIG, or run in a Pod")]
pub struct ConnectError(#[source] Box<dyn std::error::Error + Send + Sync>);

#[derive(Clone)]
pub struct KubeApi {
    pub(crate) client: kube::Client,
    pub(crate) field_manager: &'static str,
    pub(crate) lease: LeaderLease,
}

impl KubeApi {
    /// Uses the kubeconfig if there is one, and else the Pod's account.
    pub async fn connect(field_manager: &'static str) -> Result<Self, ConnectError> {
        let mut config = kube::Config::infer().await.map_err(|error| ConnectError(error.into()))?;
        // A hidden retry would repeat a write that was planned for an older world.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let limit = MapResponseLayer::new(|response: Response<_>| {
            response.map(|body| Limited::new(body, MAX_STREAM_BYTES))
        });
        let builder = ClientBuilder::try_from(config).map_err(|error| ConnectError(error.into()))?;
        Ok(Self::with_client(builder.with_layer(&limit).build(), field_manager))
    }

    pub(crate) fn with_client(client: kube::Client, field_manager: &'static str) -> Self {
        Self { client, field_manager, lease: LeaderLease::new(LeaseState::Unlimited) }
    }

    /// The Pod's namespace, or that of the kubeconfig's context.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// What its writes are bound to.
    pub fn lease(&self) -> &LeaderLease {
        &self.lease
    }

    async fn send(
        &self,
        method: Method,
        uri: &str,
        body: Option<(&str, &Value)>,
        deadline: Duration,
    ) -> Result<Bytes, CallError> {
        let mut request = Request::builder().method(method).uri(uri);
        if let Some((content_type, _)) = body {
            request = request.header(CONTENT_TYPE, content_type);
        }
        let body = body.map(|(_, body)| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(body.into()).map_err(|error| CallError::transport(&error))?;
        let response =
            async { self.client.send(request).await.map_err(|error| CallError::transport(&error)) };
        Ok(complete(deadline, response).await?.into_body())
    }

    async fn call(
        &self,
        method: Method,
        uri: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, CallError> {
        let answer = if method == Method::GET {
            self.send(method, uri, body, DEADLINE).await
        } else {
            // Behind a broken network, the server wouldn't learn that we have hung up.
            let limit = self.lease.remaining().map(|left| {
                format!(
                    "{}timeout={}s",
                    if uri.contains('?') { '&' } else { '?' },
                    (left + OVERTIME).as_secs()
                )
            });
            let uri = format!("{uri}{}", limit.unwrap_or_default());
            self.lease.guard(self.send(method, &uri, body, DEADLINE)).await
        };
        if answer.as_ref().is_err_and(|error| !error.is_not_found() && !error.is_conflict()) {
            metrics::count_error(Source::Kubernetes);
        }
        parse_json(&answer?)
    }

    pub async fn get(&self, path: &ObjectPath) -> Result<Option<Value>, CallError> {
        match self.call(Method::GET, &path.0, None).await {
            // A 404 for the route, from a proxy or for a missing CRD, says nothing about the object.
            Err(error) if error.is_not_found() && error.to_string().contains("\" not found") => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// The API server's major and minor version.
    pub(crate) async fn version(&self) -> Option<(u32, u32)> {
        let answer = self.send(Method::GET, "/version", None, Duration::from_secs(3)).await.ok()?;
        let answer: Value = parse_json(&answer).ok()?;
        // Some providers write `33+`.
        let number = |part: &str| answer[part].as_str()?.trim_end_matches('+').parse().ok();
        number("major").zip(number("minor"))
    }

    /// Hands each selected object to `read`, a page at a time.
    pub async fn list<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        selector: &Selector,
        read: impl Fn(&Value) -> T,
    ) -> Result<Vec<T>, CallError> {
        let (mut found, mut next_page) = (Vec::new(), String::new());
        let (labels, fields) = (encode(&selector.labels), encode(&selector.fields));
        loop {
            let query = format!(
                "labelSelector={labels}&fieldSelector={fields}&limit={PAGE_SIZE}&continue={next_page}"
            );
            let page =
                self.call(Method::GET, &format!("{}?{query}", resource.collection(namespace)), None).await?;
            found.extend(page["items"].as_array().into_iter().flatten().map(&read));
            next_page = encode(page["metadata"]["continue"].as_str().unwrap_or_default());
            if next_page.is_empty() {
                return Ok(found);
            }
        }
    }

    pub async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        object: &Value,
    ) -> Result<Value, CallError> {
        self.call(Method::POST, &resource.collection(namespace), Some(("application/json", object))).await
    }

    /// Server-side apply, taking over any field that another manager holds.
    pub async fn apply(&self, path: &ObjectPath, object: &Value) -> Result<Value, CallError> {
        let uri = format!("{}?fieldManager={}&force=true", path.0, self.field_manager);
        self.call(Method::PATCH, &uri, Some(("application/apply-patch+yaml", object))).await
    }

    /// Applies unless the object exists at another version than `version`, which is a conflict.
    pub async fn apply_at(
        &self,
        path: &ObjectPath,
        mut object: Value,
        version: &str,
    ) -> Result<Value, CallError> {
        object["metadata"]["resourceVersion"] = version.into();
        self.apply(path, &object).await
    }

    /// Applies unless the object exists, which is a conflict. A POST would do that too, but would
    /// not let a later apply remove the fields that it set.
    pub async fn apply_new(&self, path: &ObjectPath, object: Value) -> Result<Value, CallError> {
        // No object has this version, and a version is ignored when the apply creates.
        self.apply_at(path, object, "1").await
    }

    /// Applies our part of a ScyllaCluster's status. The UID keeps it off a successor of the same name.
    pub async fn apply_status(&self, cluster: &Key, uid: &str, status: Value) -> Result<Value, CallError> {
        let resource = Resource::scylla_cluster();
        let metadata = json!({"name": cluster.name, "uid": uid});
        let object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
        self.apply(&ObjectPath(resource.at(&cluster.namespace, &cluster.name).0 + "/status"), &object).await
    }

    /// Sends a merge patch, if the object is still at `version`.
    pub async fn patch_at(
        &self,
        path: &ObjectPath,
        mut patch: Value,
        version: &str,
    ) -> Result<Value, CallError> {
        patch["metadata"]["resourceVersion"] = version.into();
        let uri = format!("{}?fieldManager={}", path.0, self.field_manager);
        self.call(Method::PATCH, &uri, Some(("application/merge-patch+json", &patch))).await
    }

    pub async fn evict(&self, namespace: &str, pod: &str, uid: &str) -> Result<(), CallError> {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}, "deleteOptions": {"preconditions": {"uid": uid}}});
        let path = Resource::new("v1", "Pod").at(namespace, pod).0 + "/eviction";
        self.call(Method::POST, &path, Some(("application/json", &eviction))).await.map(drop)
    }

    /// Deletes an object, and leaves those that it owns.
    pub async fn orphan(&self, path: &ObjectPath, uid: &str, version: &str) -> Result<(), CallError> {
        let options =
            json!({"preconditions": {"uid": uid, "resourceVersion": version}, "propagationPolicy": "Orphan"});
        self.call(Method::DELETE, &path.0, Some(("application/json", &options))).await.map(drop)
    }

    /// `force` gives a Pod no grace period, so that it goes without its kubelet's word.
    pub async fn delete(
        &self,
        path: &ObjectPath,
        uid: &str,
        version: &str,
        force: bool,
    ) -> Result<(), CallError> {
        let options = json!({"preconditions": {"uid": uid, "resourceVersion": version}, "gracePeriodSeconds": force.then_some(0)});
        match self.call(Method::DELETE, &path.0, Some(("application/json", &options))).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// A GET to a Pod's port, by way of the API server.
    pub async fn get_from_pod(
        &self,
        namespace: &str,
        pod: &str,
        port: u16,
        path: &str,
        deadline: Duration,
    ) -> Result<Bytes, CallError> {
        let pod = Resource::new("v1", "Pod").at(namespace, pod);
        self.send(Method::GET, &format!("{}:{port}/proxy{path}", pod.0), None, deadline).await
    }
}

/// Which objects to list or watch. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub labels: String,
    pub fields: String,
}

impl Selector {
    pub fn labels(labels: impl Into<String>) -> Self {
        Self { labels: labels.into(), ..Self::default() }
    }

    pub fn fields(fields: impl Into<String>) -> Self {
        Self { fields: fields.into(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn writes_end_with_the_term_and_reads_go_on() {
        let (sender, received) = std::sync::mpsc::channel();
        let api = KubeApi::served_by(move |request, _| {
            sender.send(format!("{} {}", request.method, request.uri.query().unwrap_or_default())).unwrap();
            (request.method == "GET").then(|| (200, json!({})))
        });
        let (path, end) =
            (Resource::new("v1", "Pod").at("ns", "a"), Instant::now() + Duration::from_secs(10));
        api.lease.set(LeaseState::Until(end));

        assert!(api.patch_at(&path, json!({}), "1").await.is_err());
        assert_eq!(Instant::now(), end);
        assert!(api.delete(&path, "uid", "1", false).await.is_err());
        assert!(api.get(&path).await.is_ok());
        assert_eq!(received.try_iter().collect::<Vec<_>>(), ["PATCH fieldManager=test&timeout=13s", "GET "]);
    }
}
