//! Objects of any kind, as JSON, with an administrator's rights.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{Method, Request, StatusCode, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::Value;

use super::{discovery, settings};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const JSON: &str = "application/json";

/// The API server, seen from one namespace. Cluster-wide kinds work too.
#[derive(Clone)]
pub struct Api {
    pub(super) client: Client,
    pub namespace: String,
    /// For kubectl, in any cluster but the suite's own.
    pub kubeconfig: Option<String>,
}

/// An HTTP reply of any status.
#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub body: String,
}

impl Reply {
    /// The body of a successful reply.
    pub fn text(self) -> Result<String> {
        ensure!(self.status.is_success(), "{}: {}", self.status, self.body);
        Ok(self.body)
    }

    /// The body of a successful reply, parsed.
    pub fn json(self) -> Result<Value> {
        let text = self.text()?;
        serde_json::from_str(&text).with_context(|| format!("not JSON: {text}"))
    }
}

impl Api {
    pub(super) async fn connect(namespace: &str) -> Result<Self> {
        Self::connect_by(None, namespace).await
    }

    pub(super) async fn connect_by(file: Option<String>, namespace: &str) -> Result<Self> {
        let kubeconfig = match &file {
            Some(file) => Kubeconfig::read_from(file)?,
            None => Kubeconfig::read_from(&settings().kubeconfig)?,
        };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        // A probe's 503 is an answer, and tests do their own retrying.
        config.default_retry = false;
        config.proxy_url = None;
        Ok(Self { client: config.try_into()?, namespace: namespace.to_owned(), kubeconfig: file })
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// Those that lead kubectl and the plugin here.
    pub fn flags(&self) -> Vec<&str> {
        let file = self.kubeconfig.iter().flat_map(|file| ["--kubeconfig", file]);
        file.chain(["--namespace", &self.namespace]).collect()
    }

    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        self.find(kind, name).await?.with_context(|| format!("there is no {kind} {name}"))
    }

    /// Like [`Self::get`], for an object that may not exist.
    pub async fn find(&self, kind: &str, name: &str) -> Result<Option<Value>> {
        let reply = self.read(&self.path(kind, name).await?).await?;
        (reply.status != StatusCode::NOT_FOUND).then(|| reply.json()).transpose()
    }

    /// The objects that match a label selector, sorted by name. An empty selector matches all.
    pub async fn list(&self, kind: &str, selector: &str) -> Result<Vec<Value>> {
        let collection = self.collection(kind).await?;
        let selector = selector.replace(' ', "%20");
        let mut list = self.read(&format!("{collection}?labelSelector={selector}")).await?.json()?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    /// Creates or updates by server-side apply, and returns the stored object.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let kind = object["kind"].as_str().context("the manifest has no kind")?;
        let path = self.path(kind, name_of(object)?).await?;
        let path = format!("{path}?fieldManager=e2e&force=true&fieldValidation=Strict");
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await?.json()
    }

    /// Sends a JSON merge patch, and returns the stored object.
    pub async fn patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager=e2e-patch", self.path(kind, name).await?);
        self.send(Method::PATCH, &path, "application/merge-patch+json", Some(patch)).await?.json()
    }

    /// Asks for the deletion, and doesn't wait for it.
    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        self.send(Method::DELETE, &self.path(kind, name).await?, JSON, None).await?.text().map(drop)
    }

    pub(super) async fn collection(&self, kind: &str) -> Result<String> {
        discovery::collection(&self.client, &self.namespace, kind).await
    }

    pub(super) async fn path(&self, kind: &str, name: &str) -> Result<String> {
        Ok(format!("{}/{name}", self.collection(kind).await?))
    }

    pub(super) async fn read(&self, path: &str) -> Result<Reply> {
        self.send(Method::GET, path, JSON, None).await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder().method(&method).uri(path).header(header::CONTENT_TYPE, content_type);
        let exchange = async {
            let response = self.client.send(request.body(body.into())?).await?;
            let status = response.status();
            let body = response.into_body().collect_bytes().await?;
            anyhow::Ok(Reply { status, body: String::from_utf8_lossy(&body).into_owned() })
        };
        let outcome = tokio::time::timeout(REQUEST_TIMEOUT, exchange).await;
        outcome.unwrap_or_else(|late| Err(late.into())).with_context(|| format!("{method} {path}"))
    }
}

pub fn name_of(object: &Value) -> Result<&str> {
    object["metadata"]["name"].as_str().context("the object has no name")
}

/// The elements of a list that Kubernetes leaves out when it is empty.
pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
