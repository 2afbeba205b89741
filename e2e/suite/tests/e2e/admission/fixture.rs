//! A test's own copy of the CRD, and the clusters to try on it.
//!
//! The copy has the shipped schema under another group and kind. No controller watches it, so a
//! test can write any status, and swap the schema, while other tests run.

use std::fs;

use anyhow::{Result, bail};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use scylla_api::json::drop_nulls;
use serde_json::{Value, json};

use crate::harness::{Api, eventually, name_of, settings};

const KIND: &str = "AdmissionSample";
const PLURAL: &str = "admissionsamples";

pub fn shipped_crd() -> Result<Value> {
    let file = settings().root.join("config/crd/scylla.scylladb.com_scyllaclusters.yaml");
    Ok(serde_yaml::from_str(&fs::read_to_string(file)?)?)
}

pub fn rack(name: &str, members: i32) -> Value {
    json!({
        "name": name,
        "members": members,
        "storage": {"capacity": "1Gi"},
        "resources": {"limits": {"cpu": 1, "memory": "1Gi"}},
    })
}

pub fn valid_cluster() -> Value {
    json!({
        "metadata": {"name": "db"},
        "spec": {"version": "2026.2.4", "datacenter": {"name": "dc", "racks": [rack("a", 1)]}},
    })
}

/// Sets each dotted path of `edits`; a null removes the field. `racks` is short for the list of
/// racks, and `rack` for the first.
pub fn edited(mut cluster: Value, edits: &Value) -> Value {
    for (path, value) in edits.as_object().into_iter().flatten() {
        let place = path.split('.').fold(&mut cluster, |place, key| match key {
            "racks" => &mut place["spec"]["datacenter"]["racks"],
            "rack" => &mut place["spec"]["datacenter"]["racks"][0],
            key => &mut place[key],
        });
        *place = value.clone();
    }
    drop_nulls(&mut cluster);
    cluster
}

pub struct Crd<'a> {
    api: &'a Api,
    /// For dry runs and the status subresource, which [`Api`] does not offer.
    client: Client,
    group: String,
    pub name: String,
}

/// Installs a copy of `definition` for as long as `body` runs.
pub async fn with_crd(
    api: &Api,
    definition: Value,
    body: impl AsyncFnOnce(&Crd) -> Result<()>,
) -> Result<()> {
    let group = format!("{}.example.com", api.namespace);
    let kubeconfig = Kubeconfig::read_from(&settings().kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    let crd = Crd { api, client: config.try_into()?, name: format!("{PLURAL}.{group}"), group };
    crd.install(definition).await?;
    let outcome = body(&crd).await;
    outcome.and(api.delete("CustomResourceDefinition", &crd.name).await)
}

impl Crd<'_> {
    /// Creates or updates the copy, by client-side apply.
    pub async fn install(&self, mut definition: Value) -> Result<()> {
        definition["metadata"]["name"] = json!(self.name);
        definition["spec"]["group"] = json!(self.group);
        definition["spec"]["names"] = json!({"kind": KIND, "plural": PLURAL});
        self.api.kubectl_with_input(&["apply", "-f", "-"], &definition.to_string()).await?;
        eventually("the CRD is served", async || self.names().await).await.map(drop)
    }

    /// The stored clusters, one a line.
    pub async fn names(&self) -> Result<String> {
        self.api.kubectl(&["get", &self.name, "-o", "name"]).await
    }

    pub async fn create(&self, cluster: &Value) -> Result<Value> {
        self.send(Method::POST, "?fieldValidation=Strict", cluster).await
    }

    /// A dry run of [`Self::create`].
    pub async fn try_create(&self, cluster: &Value) -> Result<Value> {
        self.send(Method::POST, "?fieldValidation=Strict&dryRun=All", cluster).await
    }

    /// `part` is `/status`, or empty for the rest of the object.
    pub async fn replace(&self, cluster: &Value, part: &str) -> Result<Value> {
        self.send(Method::PUT, &format!("/{}{part}", name_of(cluster)?), cluster).await
    }

    /// Writes status as a controller does, by server-side apply.
    pub async fn apply_status(&self, cluster: &Value, manager: &str, status: Value) -> Result<Value> {
        let name = name_of(cluster)?;
        let patch = json!({"metadata": {"name": name}, "status": status});
        self.send(Method::PATCH, &format!("/{name}/status?fieldManager={manager}"), &patch).await
    }

    /// Returns the cluster, if a finalizer holds it.
    pub async fn delete(&self, cluster: &Value) -> Result<Value> {
        let url = self.url(&format!("/{}", name_of(cluster)?));
        self.exchange(Request::delete(url).body(Vec::new())?).await
    }

    fn url(&self, rest: &str) -> String {
        format!("/apis/{}/v1/namespaces/{}/{PLURAL}{rest}", self.group, self.api.namespace)
    }

    async fn send(&self, method: Method, rest: &str, cluster: &Value) -> Result<Value> {
        let cluster =
            edited(cluster.clone(), &json!({"apiVersion": format!("{}/v1", self.group), "kind": KIND}));
        let media = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let request = Request::builder().method(method).uri(self.url(rest)).header(CONTENT_TYPE, media);
        self.exchange(request.body(cluster.to_string().into_bytes())?).await
    }

    /// A refusal's error is the API server's message, as a user would read it.
    async fn exchange(&self, request: Request<Vec<u8>>) -> Result<Value> {
        match tokio::time::timeout(settings().patience, self.client.request(request)).await? {
            Err(kube::Error::Api(status)) => bail!("{}", status.message),
            answer => Ok(answer?),
        }
    }
}
