//! Keeps an owner's objects as its spec has them.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::action::{Action, Manifest};
use crate::diff::{Pairing, diff_by_key};
use crate::object::{Metadata, ObjectKey, ObjectKind, Resource};
use crate::owner::Owner;
use crate::plan::{Note, Plan};

impl Owner {
    /// The `metadata` of an object that it controls, to add labels and annotations to. `kind` is its own.
    pub fn metadata_of_owned(&self, kind: Resource) -> Value {
        let reference = json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "name": self.name,
            "uid": self.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        });
        json!({"namespace": self.namespace, "labels": {}, "annotations": {}, "ownerReferences": [reference]})
    }
}

/// How an object differs from its manifest. Defaults, and fields that others add, are no difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drift {
    /// It doesn't exist.
    Missing,
    /// It is being deleted, so it can't be applied yet.
    Deleting,
    /// It has no owner, and its manifest names one.
    Orphaned,
    /// It was applied from another manifest.
    Outdated,
    /// Someone has changed or removed a field that we applied.
    Edited,
}

impl Drift {
    /// `None` if the object is as its manifest has it.
    pub fn of<K>(manifest: &Manifest<K>, existing: Option<&Metadata>) -> Option<Self> {
        let is_to_be_owned = !manifest.body["metadata"]["ownerReferences"].is_null();
        match existing {
            None => Some(Self::Missing),
            Some(existing) if existing.deleting => Some(Self::Deleting),
            Some(existing) if existing.controller.is_none() && is_to_be_owned => Some(Self::Orphaned),
            Some(existing) if existing.applied != Some(manifest.fingerprint) => Some(Self::Outdated),
            Some(existing) => (!existing.owned.cover(&manifest.body)).then_some(Self::Edited),
        }
    }

    /// The words for the step that ends it. For [`Drift::Deleting`], those for the wait.
    pub fn note<K: ObjectKind>(self, key: &ObjectKey<K>) -> Note {
        match self {
            Self::Missing => Note::new("Created", format!("Created {key}.")),
            Self::Deleting => Note::new(
                "WaitingForDeletion",
                format!("{key} is being deleted, and will then be made again."),
            ),
            Self::Orphaned => Note::new("Adopted", format!("Adopted {key}, which had no owner.")),
            Self::Outdated => Note::new("Updated", format!("Updated {key}.")),
            Self::Edited => Note::new("Restored", format!("Restored {key}, which someone had edited.")),
        }
    }
}

/// Plans to apply what is `desired`, and to delete the rest of what `owner` controls. An object that it
/// doesn't control is left alone, and is a problem if its name is needed. Each object is a group of its own.
pub fn sync_owned<K: ObjectKind>(
    owner: &Owner,
    desired: Vec<Manifest<K>>,
    existing: &BTreeMap<ObjectKey<K>, impl Borrow<Metadata>>,
) -> Plan<Action<K>> {
    let mut plan = Plan::default();
    let existing = existing.iter().map(|(key, object)| (key, object.borrow()));
    for pairing in diff_by_key(desired, existing, |manifest| manifest.key.clone(), |found| found.0.clone()) {
        let (manifest, found) = match pairing {
            Pairing::Missing(manifest) => (manifest, None),
            Pairing::Both(manifest, (_, found)) if found.is_controlled_by(&owner.uid) => {
                (manifest, Some(found))
            }
            Pairing::Both(_, (key, _)) => {
                plan.problem("NameCollision", format!("{key} is not ours. Remove it, or use another name."));
                continue;
            }
            Pairing::Extra((key, found)) => {
                if found.is_controlled_by(&owner.uid) && !found.deleting {
                    let message = format!("Deleted {key}, which is no longer asked for.");
                    plan.act_in(
                        key.to_string(),
                        Action::delete(key.clone(), found),
                        Note::new("Deleted", message),
                    );
                }
                continue;
            }
        };
        match Drift::of(&manifest, found).map(|drift| (drift, drift.note(&manifest.key))) {
            Some((Drift::Deleting, note)) => plan.wait(note.reason, note.message),
            Some((_, note)) => plan.act_in(manifest.key.to_string(), Action::apply(manifest, found), note),
            None => {}
        }
    }
    plan
}
