//! The objects that belong to a cluster, such as a ScyllaRole or a ScyllaBackup, and their conditions.

use std::ops::Deref;

use jiff::Timestamp;
use scylla_api::FieldError;
use scylla_api::json::drop_nulls;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::object::text;
use crate::{Condition, Note, Owner, Report, Resource};

/// One of them, usable or not.
#[derive(Clone, Debug)]
pub struct Declared<Spec> {
    owner: Owner,
    /// The ScyllaCluster's name.
    pub cluster: String,
    pub(crate) resource: Resource,
    pub(crate) created: Timestamp,
    /// The default, if it can't be decoded.
    pub(crate) spec: Spec,
    pub(crate) mistake: Option<String>,
    /// Its status, but for the conditions.
    pub(crate) shown: Value,
}

impl<Spec> Deref for Declared<Spec> {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl<Spec: DeserializeOwned + Default> Declared<Spec> {
    /// `manager` is the name that its status is applied under.
    pub(crate) fn read(
        resource: Resource,
        object: &Value,
        manager: &str,
        validate: impl Fn(&str, &Spec) -> Vec<FieldError>,
    ) -> Self {
        let (mut owner, mut spec) = (Owner::read(object, manager), object["spec"].clone());
        // The CRD's defaults have no true time.
        owner.conditions.retain(|condition| condition.last_transition_time != Timestamp::UNIX_EPOCH);
        drop_nulls(&mut spec);
        let (spec, mistake) = match serde_json::from_value::<Spec>(spec) {
            Ok(spec) => {
                let mistake = validate(&owner.name, &spec).first().map(ToString::to_string);
                (spec, mistake)
            }
            Err(error) => (Spec::default(), Some(format!("spec: {error}"))),
        };
        let mut shown = object["status"].as_object().cloned().unwrap_or_default();
        shown.remove("conditions");
        Self {
            cluster: text(&object["spec"]["cluster"]),
            resource,
            created: text(&object["metadata"]["creationTimestamp"]).parse().unwrap_or_default(),
            spec,
            mistake,
            shown: shown.into(),
            owner,
        }
    }
}

impl<Spec> Declared<Spec> {
    /// Such as `ScyllaRole app`.
    pub(crate) fn title(&self) -> String {
        format!("{} {}", self.resource, self.name)
    }

    pub(crate) fn check_spec(&self) -> Result<(), Obstacle> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Obstacle::problem("InvalidSpec", mistake)))
    }

    pub(crate) fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|own| own == finalizer)
    }

    /// All of its finalizers, if they must change for it to have this one or not.
    pub(crate) fn finalizers_for(&self, finalizer: &str, is_needed: bool) -> Option<Value> {
        let is_too_late = is_needed && self.deleting;
        let others = self.finalizers.iter().map(String::as_str).filter(|other| *other != finalizer);
        (self.has_finalizer(finalizer) != is_needed && !is_too_late)
            .then(|| others.chain(is_needed.then_some(finalizer)).collect())
    }

    /// `fields` with the conditions that tell of `outcome`, unless its status is that already.
    pub(crate) fn new_status(
        &self,
        outcome: &Result<(), Obstacle>,
        mut fields: Value,
        now: Timestamp,
    ) -> Option<Value> {
        let note = outcome.as_ref().err().map(|obstacle| obstacle.note().clone());
        let (is_ready, is_stalled) = (note.is_none(), matches!(outcome, Err(Obstacle::Problem(_))));
        let condition = |(kind, holds): (&str, bool)| {
            let notes = if holds || kind == "Ready" { note.as_slice() } else { &[] };
            Condition::new(kind, holds, notes, self.generation, now).following(&self.conditions)
        };
        let kinds = [("Ready", is_ready), ("Reconciling", !is_ready && !is_stalled), ("Stalled", is_stalled)];
        (fields["observedGeneration"], fields["conditions"]) =
            (self.generation.into(), json!(kinds.map(condition)));
        drop_nulls(&mut fields);
        Report::new(self, fields).status
    }
}

/// What keeps an object from being as it is declared.
#[derive(Clone)]
pub(crate) enum Obstacle {
    /// A watch tells when it is over.
    Idle(Note),
    /// It should pass by itself.
    Wait(Note),
    /// It needs a person.
    Problem(Note),
}

impl Obstacle {
    pub fn idle(reason: &'static str, message: String) -> Self {
        Self::Idle(Note::new(reason, message))
    }

    pub fn wait(reason: &'static str, message: String) -> Self {
        Self::Wait(Note::new(reason, message))
    }

    pub fn problem(reason: &'static str, message: String) -> Self {
        Self::Problem(Note::new(reason, message))
    }

    pub fn refused(why: &str) -> Self {
        Self::problem("RequestFailed", format!("{why}. It will be tried again."))
    }

    pub fn note(&self) -> &Note {
        let (Self::Idle(note) | Self::Wait(note) | Self::Problem(note)) = self;
        note
    }
}
