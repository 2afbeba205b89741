//! The object that a planner plans for, and what is reported on it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::condition::Condition;
use crate::fingerprint::Fingerprint;
use crate::object::{items, text};
use crate::ownership::{extract_owned, managed_fields};
use crate::plan::Note;

/// What every custom resource has, whatever its kind.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Owner {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub version: String,
    /// The generation of its spec.
    pub generation: i64,
    /// Whether it is being deleted.
    pub deleting: bool,
    /// Its finalizers, whoever added them.
    pub finalizers: Vec<String>,
    /// Its status conditions, whoever wrote them.
    pub conditions: Vec<Condition>,
    /// Of our part of the status.
    reported: Fingerprint,
}

impl Owner {
    /// Reads an object as the API server returns it. `manager` is the name that we apply its status under.
    pub fn read(object: &Value, manager: &str) -> Self {
        let metadata = &object["metadata"];
        let conditions = items(&object["status"]["conditions"]).iter();
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            finalizers: items(&metadata["finalizers"]).iter().map(text).collect(),
            conditions: conditions.filter_map(|condition| Condition::deserialize(condition).ok()).collect(),
            reported: status_fingerprint(applied_status(object, manager)),
        }
    }

    /// The stored condition of this type, if it is true.
    pub fn holding(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|own| own.kind == kind && own.holds())
    }
}

/// The part of the status that `manager` has written.
pub(crate) fn applied_status(object: &Value, manager: &str) -> Value {
    let fields = managed_fields(object, manager, Some("status")).map(|fields| &fields["f:status"]);
    // With no field below it, the entry is for an empty status, not for the whole of it.
    let has_fields = |fields: &&Value| fields.as_object().into_iter().flatten().any(|(key, _)| key != ".");
    fields.filter(has_fields).map_or_else(|| json!({}), |fields| extract_owned(&object["status"], fields))
}

/// The server may keep conditions in another order than ours.
fn status_fingerprint(mut status: Value) -> Fingerprint {
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        conditions.sort_by(|a, b| a["type"].as_str().cmp(&b["type"].as_str()));
    }
    Fingerprint::of(&status)
}

/// What to tell the user after a reconcile, and when to look again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report<S> {
    /// The UID of the object that it is about. A successor of the same name must not get it.
    pub uid: String,
    /// The status to apply, unless it is there already.
    pub status: Option<S>,
    /// Problems that the status did not show before, for warning events.
    pub new_problems: Vec<Note>,
    /// What has come right with this status, for normal events.
    pub good_news: Vec<Note>,
    /// When to reconcile again even if no watch fires.
    pub recheck_after: Option<Duration>,
    /// Whether to try again after a growing delay, which no watch cuts short.
    pub backs_off: bool,
}

impl<S> Default for Report<S> {
    fn default() -> Self {
        let uid = String::new();
        Self {
            uid,
            status: None,
            new_problems: Vec::new(),
            good_news: Vec::new(),
            recheck_after: None,
            backs_off: false,
        }
    }
}

impl<S: Serialize> Report<S> {
    /// A report that writes `status`, if `owner` doesn't have it yet.
    pub fn new(owner: &Owner, status: S) -> Self {
        let is_new = status_fingerprint(json!(status)) != owner.reported;
        Self { uid: owner.uid.clone(), status: is_new.then_some(status), ..Self::default() }
    }
}
