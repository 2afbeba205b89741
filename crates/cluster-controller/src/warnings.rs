//! Warning events about members' Pods, claims and StatefulSets.
//!
//! They are watched, since the API server reads all of a namespace's events to answer any list.
//! Each names a UID and tells of the past, so a watch that lags only delays what follows from one.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::cache::Cache;
use operator_runtime::{CallError, Context, Key, Selector, resource};
use reconcile_core::Resource;
use scylla_api::k8s_openapi::api::core::v1::Event;
use scylla_api::names;
use serde_json::Value;

use crate::cached::CachedCluster;

const EVENT: Resource = resource::<Event>();
/// A Pod's status says why it isn't scheduled.
const QUOTED: &str = "type=Warning,reason!=FailedScheduling";

pub struct Warnings {
    context: Arc<Context<CachedCluster>>,
    /// Grouped by the UID of what they are about.
    events: Cache<Warning>,
}

/// Of two about one object, the greater is quoted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Warning {
    /// A volume that won't mount stops all else, and may mean that its disk is lost.
    is_about_mounting: bool,
    time: Option<String>,
    message: Option<String>,
    subject: String,
}

impl Warning {
    fn read(event: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Self {
            is_about_mounting: event["reason"] == "FailedMount",
            time: text(&event["lastTimestamp"]).or_else(|| text(&event["eventTime"])),
            message: text(&event["message"]),
            subject: text(&event["involvedObject"]["name"]).unwrap_or_default(),
        }
    }
}

/// The clusters that a Pod, claim or StatefulSet of this name could belong to.
fn owners(find: impl Fn(&Key) -> Option<Arc<CachedCluster>>, namespace: &str, subject: &str) -> Vec<Key> {
    let forms = [subject].into_iter().chain(names::member_of_claim(subject));
    let guesses = forms.flat_map(|name| name.match_indices('-').map(move |(end, _)| (name, &name[..end])));
    let owned = guesses.filter_map(|(name, cluster)| {
        let key = Key::new(namespace, cluster);
        find(&key)?.cluster.may_own(name).then_some(key)
    });
    owned.collect()
}

impl Warnings {
    pub fn new(context: &Arc<Context<CachedCluster>>) -> Self {
        let known = Arc::clone(context);
        let events = Cache::new(EVENT, move |event| {
            let (subject, warning) = (&event["involvedObject"], Warning::read(event));
            let is_ours =
                matches!(subject["kind"].as_str()?, "Pod" | "PersistentVolumeClaim" | "StatefulSet")
                    && !owners(|key| known.cache.get(key), &Key::of(event).namespace, &warning.subject)
                        .is_empty();
            is_ours.then_some((subject["uid"].as_str()?.to_owned(), warning))
        });
        Self { context: Arc::clone(context), events }
    }

    /// Asks the API server while the watch has yet to list, so that a restart changes no status.
    pub async fn latest(&self, namespace: &str, uid: &str) -> Result<Option<String>, CallError> {
        if self.events.has_listed(namespace) {
            let about = self.events.group(&Key::new(namespace, uid));
            return Ok(about.into_values().max().and_then(|warning| warning.message.clone()));
        }
        let selector = Selector::fields(format!("{QUOTED},involvedObject.uid={uid}"));
        let about = self
            .context
            .api
            .objects(EVENT, namespace)
            .list(&selector, |json| Some(Warning::read(&json)))
            .await?;
        Ok(about.into_iter().max().and_then(|warning| warning.message))
    }

    /// Watches one namespace, or all, for ever, and queues each cluster that is warned about.
    pub async fn follow(&self, scope: &str) {
        let Context { api, cache, queue, .. } = &*self.context;
        // An event is kept only if its cluster is known.
        while !cache.has_listed(scope) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let wake = |subject: Key| {
            if let Some(warning) = self.events.group(&subject).values().next() {
                let owners = owners(|key| cache.get(key), &subject.namespace, &warning.subject);
                owners.into_iter().for_each(|key| queue.wake(key));
            }
        };
        self.events.follow(api, scope, &Selector::fields(QUOTED), wake).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_is_found_by_the_name_of_its_pod_claim_or_set_and_by_no_other() {
        for name in ["db", "data", "data-db", "my-db-1"] {
            let spec = json!({"version": "2026.1.3", "datacenter": {"name": "us-east"}});
            let cluster = Arc::new(CachedCluster::read(&json!({"metadata": {"name": name}, "spec": spec})));
            let find = |key: &Key| (key.name == name).then(|| Arc::clone(&cluster));
            let set = names::stateful_set(name, "us-east", "a");
            let pod = names::member(&set, 10);
            for subject in [&set, &pod, &names::claim(&pod)] {
                assert_eq!(owners(find, "ns", subject).len(), 1, "{subject}");
            }
            assert_eq!(owners(find, "ns", &format!("{name}-api-7f9")), []);
        }
    }
}
