//! Kubernetes' API through `kube::Api`, with a deadline on each call, and writes only while this replica leads.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::Limited;
use kube::Api;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::client::{Body, ClientBuilder};
use reconcile_core::ObjectKind;
use serde::Deserialize;
use serde_json::{Value, json};
use tower::util::{MapRequestLayer, MapResponseLayer};

use crate::error::CallError;
use crate::http::{complete, encode, request};
use crate::lease::{LeaderLease, LeaseState};
use crate::metrics;
use crate::object::{RawObject, Selector};

const DEADLINE: Duration = Duration::from_secs(20);
/// How long past the end of our lease the server may work on a write. A standby waits longer.
const OVERTIME: Duration = Duration::from_secs(3);
/// Bounds every answer. A watch that gets this far is started again.
const MAX_ANSWER_BYTES: usize = 256 << 20;
/// Small pages keep a list's peak memory small.
pub(crate) const PAGE_SIZE: u32 = 50;

#[derive(Debug, thiserror::Error)]
#[error("can't set up access to Kubernetes; set KUBECONFIG, or run in a Pod")]
pub struct ConnectError(#[source] kube::Error);

#[derive(Clone)]
pub struct KubeApi {
    pub(crate) client: kube::Client,
    pub(crate) field_manager: &'static str,
    /// What its writes are bound to.
    pub lease: LeaderLease,
    /// How long one call may take.
    pub deadline: Duration,
}

impl KubeApi {
    /// Uses the kubeconfig if there is one, and else the Pod's account.
    pub async fn connect(field_manager: &'static str) -> Result<Self, ConnectError> {
        let config = kube::Config::infer().await.map_err(kube::Error::InferConfig);
        config.and_then(|config| Self::new(config, field_manager)).map_err(ConnectError)
    }

    pub fn new(mut config: kube::Config, field_manager: &'static str) -> Result<Self, kube::Error> {
        // A hidden retry would repeat a write that was planned for an older world.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let limit = MapResponseLayer::new(|response: Response<_>| {
            response.map(|body| Limited::new(body, MAX_ANSWER_BYTES))
        });
        let lease = LeaderLease::new(LeaseState::Unlimited);
        let client =
            ClientBuilder::try_from(config)?.with_layer(&limit).with_layer(&time_limit(&lease)).build();
        Ok(Self { client, field_manager, lease, deadline: DEADLINE })
    }

    /// The same connection for another part of the program, whose fields are its own.
    pub fn with_field_manager(&self, field_manager: &'static str) -> Self {
        Self { field_manager, ..self.clone() }
    }

    /// The Pod's namespace, or that of the kubeconfig's context.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// An empty namespace stands for all of them, or for a kind that has none.
    pub fn objects(&self, kind: impl ObjectKind, namespace: &str) -> Objects<'_> {
        let (client, resource) = (self.client.clone(), &kind.resource());
        let raw = match namespace {
            "" => Api::all_with(client, resource),
            _ => Api::namespaced_with(client, &encode(namespace), resource),
        };
        Objects { api: self, raw }
    }

    /// The answer to `GET /version`, with its headers.
    pub async fn version(&self, deadline: Duration) -> Result<Response<Bytes>, CallError> {
        self.send(request("GET", "/version", None)?, deadline).await
    }

    /// Whether the API server has this version of a group, such as `apps/v1`.
    pub async fn serves(&self, api_version: &str) -> Result<bool, CallError> {
        match self.send(request("GET", &format!("/apis/{api_version}"), None)?, self.deadline).await {
            Err(error) if error.is_not_found() => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    async fn send(&self, request: Request<Body>, deadline: Duration) -> Result<Response<Bytes>, CallError> {
        complete(deadline, async { Ok(self.client.send(request).await?) }).await
    }

    async fn read<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
        let answer =
            tokio::time::timeout(self.deadline, call).await.map_err(|_| CallError::Timeout(self.deadline));
        let answer = answer.and_then(|answer| Ok(answer?));
        if answer.as_ref().is_err_and(|error| !error.is_not_found() && !error.is_conflict()) {
            metrics::count_error(metrics::KUBERNETES);
        }
        answer
    }

    async fn write<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
        self.lease.guard(self.read(call)).await
    }
}

/// Tells the server when to give a write up. Behind a broken network it wouldn't learn that we have hung up.
pub(crate) fn time_limit(
    lease: &LeaderLease,
) -> MapRequestLayer<impl Fn(Request<Body>) -> Request<Body> + Clone + use<>> {
    let lease = lease.clone();
    MapRequestLayer::new(move |mut request: Request<Body>| {
        if let Some(left) = lease.remaining().filter(|_| request.method() != Method::GET) {
            let (uri, seconds) = (request.uri(), (left + OVERTIME).as_secs());
            let limited = format!("{}?{}&timeout={seconds}s", uri.path(), uri.query().unwrap_or_default());
            *request.uri_mut() = limited.parse().unwrap_or_else(|_| uri.clone());
        }
        request
    })
}

/// The objects of one kind, in one namespace or in all.
pub struct Objects<'a> {
    api: &'a KubeApi,
    pub(crate) raw: Api<RawObject>,
}

impl Objects<'_> {
    pub async fn get(&self, name: &str) -> Result<Option<Value>, CallError> {
        let get = async {
            match self.raw.get(name).await {
                // A 404 that doesn't name the object is about the route, as from a proxy or for a missing CRD.
                Err(kube::Error::Api(status))
                    if status.code == 404
                        && status.details.as_ref().is_some_and(|about| about.name == name) =>
                {
                    Ok(None)
                }
                answer => answer.map(|object| Some(object.json)),
            }
        };
        self.api.read(get).await
    }

    /// Hands each selected object to `read`, a page at a time, and keeps what that gives.
    pub async fn list<T>(
        &self,
        selector: &Selector,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, CallError> {
        let mut params =
            ListParams::default().labels(&selector.labels).fields(&selector.fields).limit(PAGE_SIZE);
        let mut found = Vec::new();
        loop {
            let page = self.api.read(self.raw.list(&params)).await?;
            found.extend(
                page.items.into_iter().map(|object| object.json).filter(Value::is_object).filter_map(&read),
            );
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }

    /// The resource version of each selected object, by its name. So little is sent that one page holds all.
    pub async fn versions(&self, selector: &Selector) -> Result<BTreeMap<String, String>, CallError> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Item>>,
        }
        #[derive(Deserialize)]
        struct Item {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            name: String,
            resource_version: String,
        }
        let params = ListParams::default().labels(&selector.labels).fields(&selector.fields);
        let list = async {
            let request = kube::core::Request::new(self.raw.resource_url()).list_metadata(&params);
            self.api.client.request::<List>(request.map_err(kube::Error::BuildRequest)?).await
        };
        let items = self.api.read(list).await?.items.into_iter().flatten();
        Ok(items.map(|Item { metadata }| (metadata.name, metadata.resource_version)).collect())
    }

    pub async fn create(&self, object: Value) -> Result<Value, CallError> {
        let params =
            PostParams { field_manager: Some(self.api.field_manager.into()), ..PostParams::default() };
        Ok(self.api.write(self.raw.create(&params, &object.into())).await?.json)
    }

    /// Server-side apply, taking over any field that another manager holds. With a `version`, it is a conflict
    /// if the object exists at another.
    pub async fn apply(
        &self,
        name: &str,
        mut object: Value,
        version: Option<&str>,
    ) -> Result<Value, CallError> {
        version.inspect(|version| object["metadata"]["resourceVersion"] = (**version).into());
        let params = PatchParams::apply(self.api.field_manager).force();
        Ok(self.api.write(self.raw.patch(name, &params, &Patch::Apply(object))).await?.json)
    }

    /// Applies unless the object exists, which is a conflict. A POST would do that too, but would
    /// not let a later apply remove the fields that it set.
    pub async fn apply_new(&self, name: &str, object: Value) -> Result<Value, CallError> {
        // No object has this version, and a version is ignored when the apply creates.
        self.apply(name, object, Some("1")).await
    }

    /// Server-side apply to its status.
    pub async fn apply_status(&self, name: &str, object: Value) -> Result<Value, CallError> {
        let params = PatchParams::apply(self.api.field_manager).force();
        Ok(self.api.write(self.raw.patch_status(name, &params, &Patch::Apply(object))).await?.json)
    }

    /// Sends a merge patch, if the object is still at `version`.
    pub async fn patch(&self, name: &str, patch: Value, version: &str) -> Result<Value, CallError> {
        Ok(self.api.write(self.raw.patch(name, &self.merge_params(), &merge(patch, version))).await?.json)
    }

    /// The same for its status.
    pub async fn patch_status(&self, name: &str, patch: Value, version: &str) -> Result<Value, CallError> {
        Ok(self
            .api
            .write(self.raw.patch_status(name, &self.merge_params(), &merge(patch, version)))
            .await?
            .json)
    }

    fn merge_params(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.api.field_manager.into()), ..PatchParams::default() }
    }

    pub async fn evict(&self, name: &str, uid: &str) -> Result<(), CallError> {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": {"preconditions": {"uid": uid}}});
        self.api
            .write(self.raw.create_subresource("eviction", name, &PostParams::default(), &eviction))
            .await
            .map(drop::<Value>)
    }

    /// Deletes this very object at this version. One that is gone already is no error.
    pub async fn delete(
        &self,
        name: &str,
        uid: &str,
        version: &str,
        params: DeleteParams,
    ) -> Result<(), CallError> {
        let params = params
            .preconditions(Preconditions { uid: Some(uid.into()), resource_version: Some(version.into()) });
        match self.api.write(self.raw.delete(name, &params)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Calls a subresource whose answer is no object. `suffix` is such as `/log` or `:80/proxy/path`.
    pub async fn call(
        &self,
        method: &str,
        name: &str,
        suffix: &str,
        json: Option<&Value>,
        deadline: Duration,
    ) -> Result<Bytes, CallError> {
        let url = format!("{}/{}{suffix}", self.raw.resource_url(), encode(name));
        Ok(self.api.send(request(method, &url, json)?, deadline).await?.into_body())
    }
}

fn merge(mut patch: Value, version: &str) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = version.into();
    Patch::Merge(patch)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use tokio::time::Instant;

    use super::*;
    use crate::object::resource;

    #[tokio::test(start_paused = true)]
    async fn writes_end_with_the_lease_and_reads_go_on() {
        let (sender, received) = std::sync::mpsc::channel();
        let api = KubeApi::served_by(move |request, _| {
            sender.send(format!("{} {}", request.method, request.uri.query().unwrap_or_default())).unwrap();
            (request.method == "GET").then(|| (200, json!({})))
        });
        let (pods, end) = (api.objects(resource::<Pod>(), "ns"), Instant::now() + Duration::from_secs(10));
        api.lease.set(LeaseState::Until(end));

        assert!(pods.patch("a", json!({}), "1").await.is_err());
        assert_eq!(Instant::now(), end);
        assert!(pods.delete("a", "uid", "1", DeleteParams::default()).await.is_err());
        assert!(pods.get("a").await.is_ok());
        assert_eq!(received.try_iter().collect::<Vec<_>>(), ["PATCH &fieldManager=test&timeout=13s", "GET "]);
    }

    #[tokio::test]
    async fn only_a_404_about_the_object_means_that_it_is_absent() {
        for (details, is_absent) in [(json!({"name": "a"}), true), (json!({}), false)] {
            let api = KubeApi::served_by(move |_, _| Some((404, json!({"code": 404, "details": details}))));
            assert_eq!(matches!(api.objects(resource::<Pod>(), "ns").get("a").await, Ok(None)), is_absent);
        }
    }
}
