//! Objects as JSON, and how they are named and selected. Planners parse the few fields that they need.

use std::borrow::Cow;
use std::fmt;

use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use reconcile_core::Resource;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// One of Kubernetes' own kinds.
pub const fn resource<K: k8s_openapi::Resource>() -> Resource {
    Resource::new(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT)
}

/// A custom kind. Call it once: the names stay for as long as the process.
pub(crate) fn custom_resource<K: kube::Resource<DynamicType = ()>>() -> Resource {
    let keep = |name: Cow<str>| &*name.into_owned().leak();
    Resource::new(keep(K::api_version(&())), keep(K::kind(&())), keep(K::plural(&())))
}

/// A name in a namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self { namespace: text("namespace"), name: text("name") }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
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

/// Any JSON decodes as this. With a typed object, one that doesn't fit would fail the whole list.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct RawObject {
    /// Only what the watcher needs.
    #[serde(skip)]
    metadata: ObjectMeta,
    pub json: Value,
}

impl From<Value> for RawObject {
    fn from(json: Value) -> Self {
        let resource_version = json["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, json }
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

impl kube::Resource for RawObject {
    type DynamicType = Resource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.kind.into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.api_version.split_once('/').map_or("", |(group, _)| group).into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.api_version.split_once('/').map_or(resource.api_version, |(_, version)| version).into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
