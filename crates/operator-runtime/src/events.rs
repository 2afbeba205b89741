//! Kubernetes events about an object, each logged too.
//!
//! kube-runtime's recorder merges events that have one reason, and keeps only the first one's words.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use reconcile_core::{Note, Resource};
use serde_json::json;

use crate::api::KubeApi;
use crate::object::{Key, resource};

const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

/// Publishes notes. Neighbours with one reason share an event, as far as they
/// fit. A failure is only logged: it must not fail the work that it tells of.
pub(crate) async fn publish(
    api: &KubeApi,
    subject: Resource,
    key: &Key,
    uid: &str,
    severity: Severity,
    notes: &[Note],
) {
    for (reason, message) in batch(notes) {
        match severity {
            Severity::Normal => tracing::info!(cluster = %key, reason, "{message}"),
            Severity::Warning => tracing::warn!(cluster = %key, reason, "{message}"),
        }
        let now = format!("{:.0}", Timestamp::now());
        let event = json!({
            "metadata": {"generateName": format!("{}-", key.name)},
            "involvedObject": {
                "apiVersion": subject.api_version,
                "kind": subject.kind,
                "namespace": key.namespace,
                "name": key.name,
                "uid": uid,
            },
            "type": format!("{severity:?}"),
            "reason": reason,
            "message": message,
            "source": {"component": api.field_manager},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        // Kubernetes keeps those about a cluster-wide object there.
        let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
        if let Err(error) = api.objects(resource::<Event>(), namespace).create(event).await {
            tracing::warn!(cluster = %key, "Can't publish an event: {error}");
        }
    }
}

fn batch(notes: &[Note]) -> Vec<(&'static str, String)> {
    let mut batches: Vec<(&str, String)> = Vec::new();
    for (reason, message) in notes.iter().map(|note| (note.reason, note.message.as_str())) {
        match batches.last_mut() {
            Some((last, text)) if *last == reason && text.len() + message.len() < MAX_MESSAGE_BYTES => {
                text.extend([" ", message]);
            }
            _ => batches.push((reason, message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned())),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batching_drops_no_action() {
        let long = "é".repeat(600);
        let batches = batch(
            &[("A", "one."), ("A", "two."), ("A", &long), ("B", "three.")]
                .map(|(reason, message)| Note::new(reason, message)),
        );
        assert_eq!(batches, [("A", "one. two.".into()), ("A", "é".repeat(512)), ("B", "three.".into())]);
    }
}
