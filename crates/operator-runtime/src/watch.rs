//! A watch that never ends, and that no object can break.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube_runtime::watcher::{self, Event};
use reconcile_core::Resource;

use crate::api::{KubeApi, PAGE_SIZE};
use crate::metrics;
use crate::object::{RawObject, Selector};
use crate::retry::Backoff;

/// kube bounds a watch, but not the list before it.
pub(crate) const LIST_DEADLINE: Duration = Duration::from_secs(60);

pub(crate) fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(500), Duration::from_secs(10))
}

pub(crate) fn report_failure(resource: Resource, error: &dyn Display) {
    metrics::count_error(metrics::WATCH);
    tracing::warn!("Can't watch {}, and will try again: {error}", resource.plural);
}

pub(crate) async fn watch(
    api: &KubeApi,
    resource: Resource,
    namespace: &str,
    selector: &Selector,
    mut handle: impl FnMut(Event<RawObject>),
) {
    let objects = api.objects(resource, namespace).raw;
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
