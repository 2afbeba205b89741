//! The gate's answers.

use scylla_api::labels;
use scylla_protocol::{AnnotationChanges, Order};
use serde_json::json;

use crate::Note;
use crate::scylla::cluster::model::{Member, Model};
use crate::scylla::observed::{Object, Service};
use crate::scylla::{Action, Kind, ObjectKey};

/// Writes that the gate has allowed, in the order in which to make them.
#[derive(Default)]
#[must_use]
pub struct Permit(Vec<(Action, Note)>);

impl Permit {
    pub(super) fn and(mut self, action: Option<Action>, reason: &'static str, message: String) -> Self {
        self.0.extend(action.map(|action| (action, Note::new(reason, message))));
        self
    }

    /// `why` completes "Deleted Pod x, ...".
    pub(super) fn and_delete(self, key: ObjectKey, object: &Object, reason: &'static str, why: &str) -> Self {
        let message = format!("Deleted {key}, {why}.");
        self.and((!object.deleting).then(|| Action::delete(key, object)), reason, message)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_steps(self) -> Vec<(Action, Note)> {
        self.0
    }
}

/// An order that the gate has allowed.
#[must_use]
pub struct OrderPermit<'w> {
    member: &'w Member<'w>,
    order: Order,
    /// What must be stored first.
    before: Permit,
}

impl<'w> OrderPermit<'w> {
    pub(super) fn new(member: &'w Member<'w>, order: Order, before: Permit) -> Self {
        Self { member, order, before }
    }

    /// The member that is to carry it out.
    pub fn member(&self) -> &'w Member<'w> {
        self.member
    }

    pub fn order(&self) -> &Order {
        &self.order
    }

    pub fn into_parts(self) -> (Permit, &'w Member<'w>, Order) {
        (self.before, self.member, self.order)
    }
}

/// Why not.
pub enum Denial {
    /// It completes "Member x is not restarted yet: ...".
    Because(String),
    /// A whole message, with a reason of its own.
    Note(Note),
    /// The same, for what needs a person.
    Problem(Note),
    /// These writes must come first.
    First(Permit),
    /// There is nothing to do, or the status already tells of what goes first.
    Quiet,
}

impl From<String> for Denial {
    fn from(why: String) -> Self {
        Self::Because(why)
    }
}

impl From<&str> for Denial {
    fn from(why: &str) -> Self {
        Self::Because(why.to_owned())
    }
}

pub(super) fn quietly_unless(is_allowed: bool) -> Result<(), Denial> {
    if is_allowed { Ok(()) } else { Err(Denial::Quiet) }
}

/// While this fails, no member is added, and no live one is removed or replaced.
pub(super) fn check_may_scale(model: &Model) -> Result<(), &'static str> {
    if model.is_stopping {
        Err("the cluster is stopping")
    } else if model.is_migrating {
        Err("every member must first have left the Go operator's template")
    } else if model.version.upgrade().is_some() {
        Err("the upgrade must end first")
    } else {
        Ok(())
    }
}

/// Changes annotations of the member's Service, if it has one. With a change to the ring, the cluster lets go of
/// the Service in the same write, so that deleting the cluster forgets nothing.
pub fn annotation(member: &Member, mut changes: AnnotationChanges) -> Option<Action> {
    let (service, key) = (member.service?.object, Kind::Service.named(&member.name));
    let patch = json!({"metadata": {"annotations": changes}});
    let Some(owner) = service.controller.as_ref().filter(|_| Service::read(&patch).has_unfinished_change())
    else {
        return Some(Action::patch(key, service, patch));
    };
    changes.insert(labels::DISOWNED_BY, Some(owner.uid.clone()));
    Some(Action::patch(key, service, json!({"metadata": {"annotations": changes, "ownerReferences": null}})))
}
