//! News of changes to objects that aren't ours. It reads only metadata, keeps nothing, and lists one object.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};
use reconcile_core::Resource;
use tokio::time::timeout;

use crate::api::KubeApi;
use crate::object::{Key, RawObject};
use crate::watch::{LIST_DEADLINE, backoff, report_failure};

/// The server ends a watch after 290 seconds.
const SILENCE: Duration = Duration::from_secs(300);
const GONE: u16 = 410;

pub enum Change {
    /// This object was created, edited or deleted.
    Object(Key),
    /// Any may have been: the watch is new, or has a gap.
    Unknown,
}

/// Tells for ever of the objects that `labels` selects.
pub async fn follow_changes(
    api: &KubeApi,
    resource: Resource,
    namespace: &str,
    labels: &str,
    mut tell: impl FnMut(Change),
) {
    let (objects, mut backoff, mut version) = (api.objects(resource, namespace).raw, backoff(), None);
    loop {
        match follow_once(&objects, labels, &mut version, &mut tell).await {
            Ok(()) => backoff.reset(),
            Err(Break::Api(kube::Error::Api(status))) if status.code == GONE => version = None,
            Err(error) => report_failure(resource, &error),
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}

#[derive(Debug, thiserror::Error)]
enum Break {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("no answer")]
    Silence(#[from] tokio::time::error::Elapsed),
}

/// Watches from `version`, or else from now, and keeps `version` at the last event.
async fn follow_once(
    objects: &Api<RawObject>,
    labels: &str,
    version: &mut Option<String>,
    tell: &mut impl FnMut(Change),
) -> Result<(), Break> {
    if version.is_none() {
        // A watch without a version would begin by sending every object.
        let first = timeout(LIST_DEADLINE, objects.list_metadata(&ListParams::default().limit(1))).await??;
        *version = first.metadata.resource_version;
        tell(Change::Unknown);
    }
    let (wanted, from) = (WatchParams::default().labels(labels), version.clone().unwrap_or_default());
    let mut events = pin!(timeout(LIST_DEADLINE, objects.watch_metadata(&wanted, &from)).await??);
    while let Some(event) = timeout(SILENCE, events.try_next()).await?? {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) => {
                let (namespace, name) = (object.metadata.namespace, object.metadata.name);
                *version = object.metadata.resource_version;
                let key = Key { namespace: namespace.unwrap_or_default(), name: name.unwrap_or_default() };
                tell(Change::Object(key));
            }
            WatchEvent::Bookmark(mark) => *version = Some(mark.metadata.resource_version),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_broken_watch_resumes_and_a_gap_is_told() {
        let list =
            |version| json!({"metadata": {"resourceVersion": version, "continue": "more"}, "items": []});
        let edit = json!({"metadata": {"namespace": "ns", "name": "config", "resourceVersion": "7"}});
        let mut replies = [
            list("5"),
            json!({"type": "MODIFIED", "object": edit}),
            json!({"type": "ERROR", "object": {"status": "Failure", "code": 500}}),
            json!({"type": "ERROR", "object": {"status": "Failure", "code": 410}}),
            list("20"),
        ]
        .into_iter();
        let (asked, mut told) = (Arc::new(Mutex::new(Vec::new())), Vec::new());
        let log = Arc::clone(&asked);
        let api = KubeApi::served_by(move |request, _| {
            assert!(request.headers["accept"].to_str().unwrap().contains("as=PartialObjectMetadata"));
            let mut query = request.uri.query().unwrap().split('&');
            let start = query.find(|pair| pair.starts_with("limit") || pair.starts_with("resourceVersion"));
            log.lock().unwrap().push(start.unwrap().to_owned());
            replies.next().map(|reply| (200, reply))
        });
        let secrets = Resource::new("v1", "Secret", "secrets");
        let following = follow_changes(&api, secrets, "", "", |change| {
            told.push(if let Change::Object(key) = change { key.to_string() } else { "any".into() });
        });
        _ = timeout(Duration::from_secs(30), following).await;

        assert_eq!(told, ["any", "ns/config", "any"]);
        let asked = asked.lock().unwrap().join(" ").replace("resourceVersion", "from");
        assert_eq!(asked, "limit=1 from=5 from=7 from=7 limit=1 from=20");
    }
}
