//! A watch that never ends, and that no object can break.

use std::borrow::Cow;
use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube_runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::api::{KubeApi, PAGE_SIZE, Resource, Selector};
use crate::metrics::{self, Source};
use crate::retry::Backoff;

/// kube bounds a watch, but not the list before it.
pub(crate) const LIST_DEADLINE: Duration = Duration::from_secs(60);

/// Any JSON decodes as this. With a typed object, one that doesn't fit would fail the whole list.
#[derive(Clone, Debug)]
pub(crate) struct RawObject {
    /// Only what the watcher needs.
    metadata: ObjectMeta,
    pub json: Value,
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let resource_version = json["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        Ok(Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, json })
    }
}

impl kube::Resource for RawObject {
    type DynamicType = Resource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.api_version.split_once('/').map_or("", |(group, _)| group).into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.api_version.split_once('/').map_or(resource.api_version, |(_, version)| version).into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

pub(crate) fn objects(api: &KubeApi, resource: &Resource, namespace: Option<&str>) -> Api<RawObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(api.client.clone(), namespace, resource),
        None => Api::all_with(api.client.clone(), resource),
    }
}

pub(crate) fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(500), Duration::from_secs(10))
}

pub(crate) fn report_failure(resource: &Resource, error: &dyn Display) {
    metrics::count_error(Source::Watch);
    tracing::warn!("Can't watch {}, and will try again: {error}", resource.plural());
}

pub(crate) async fn watch(
    api: &KubeApi,
    resource: &Resource,
    namespace: Option<&str>,
    selector: &Selector,
    mut handle: impl FnMut(Event<RawObject>),
) {
    let objects = objects(api, resource, namespace);
    let config =
        watcher::Config::default().labels(&selector.labels).fields(&selector.fields).page_size(PAGE_SIZE);
    let mut backoff = backoff();
    loop {
        let mut events = pin!(watcher::watcher(objects.clone(), config.clone()));
        let mut deadline = LIST_DEADLINE;
        while let Ok(Some(event)) = tokio::time::timeout(deadline, events.next()).await {
            match event {
                Ok(event) => {
                    let is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    deadline = if is_listing { LIST_DEADLINE } else { Duration::MAX };
                    if !is_listing {
                        backoff.reset();
                    }
                    handle(event);
                }
                Err(error) => {
                    report_failure(resource, &error);
                    tokio::time::sleep(backoff.next_delay()).await;
                }
            }
        }
        report_failure(resource, &"the list got no answer");
    }
}
