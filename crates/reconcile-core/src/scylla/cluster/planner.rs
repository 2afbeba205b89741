//! One run of the planner: the reader, and the plan so far.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use scylla_api::{labels, names};
use scylla_protocol::security::Security;
use scylla_protocol::{AnnotationChanges, Order, OrderKind, encode};
use serde_json::Value;

use super::model::{Member, Model, Question, Reader, UpToDate, World};
use super::safety::{self, Absence, Denial, OrderPermit, Permit, SourcePods, annotation};
use crate::scylla::observed::Object;
use crate::scylla::{Action, Kind, Manifest, ObjectKey};
use crate::{Group, Note, Outcome, Plan};

/// The plan is private, so a step that needs a permit can't get in without one.
pub struct Planner<'w> {
    reader: Reader<'w>,
    plan: Plan<Action>,
    group: Group,
    /// The held groups that had a step to take.
    blocked: Vec<Group>,
    /// Set once every object has been compared.
    pub up_to_date: Option<UpToDate>,
    /// What the templates are to have for now.
    pub security: Security,
    /// Waits that come after all others, since those say more.
    pub later: Vec<Note>,
    /// Before such a write, only the object and its Pods are read past the cache.
    pub source_pods: SourcePods,
}

impl<'w> Deref for Planner<'w> {
    type Target = Reader<'w>;

    fn deref(&self) -> &Reader<'w> {
        &self.reader
    }
}

impl DerefMut for Planner<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}

/// Whether a person has made the object, so that we keep it in line but never own or delete it. A rack can't
/// shrink unless its StatefulSet and its members' Services are ours.
pub fn stays_users(world: &World, key: &ObjectKey, object: &Object) -> bool {
    let is_of_member = key.kind == Kind::Service && key.name != names::client_service(&world.cluster.name);
    object.is_users && object.controller.is_none() && !is_of_member && key.kind != Kind::StatefulSet
}

/// The kinds whose deletion stops no Pod and loses no data.
#[derive(Clone, Copy)]
pub enum Disposable {
    ConfigMap,
    Secret,
    Service,
    Ingress,
    Role,
    RoleBinding,
}

impl Disposable {
    pub fn kind(self) -> Kind {
        match self {
            Self::ConfigMap => Kind::ConfigMap,
            Self::Secret => Kind::Secret,
            Self::Service => Kind::Service,
            Self::Ingress => Kind::Ingress,
            Self::Role => Kind::Role,
            Self::RoleBinding => Kind::RoleBinding,
        }
    }
}

impl<'w> Planner<'w> {
    pub fn new(model: &'w Model<'w>) -> Self {
        let (reader, plan) = (Reader::new(model), Plan::default());
        let (security, later) = (model.security.kept.unwrap_or_default(), Vec::new());
        Self {
            reader,
            plan,
            group: Group::default(),
            blocked: Vec::new(),
            up_to_date: None,
            security,
            later,
            source_pods: SourcePods::new(),
        }
    }

    pub fn finish(mut self) -> (Outcome<Question, Action>, Option<UpToDate>) {
        self.plan.waits.append(&mut self.later);
        let (model, source_pods) = (self.model, self.source_pods);
        let evidence = |plan: &Plan<Action>| safety::evidence(model, plan, &source_pods);
        (self.reader.finish(self.plan, evidence), self.up_to_date)
    }

    /// Puts the steps that `stage` plans into a group. If that is held, they are left out, and so is each
    /// later stage of the group, which counts on them.
    pub fn in_group(&mut self, group: impl Into<Group>, stage: impl FnOnce(&mut Self)) {
        self.group = group.into();
        if !self.blocked.contains(&self.group) {
            stage(self);
        }
    }

    pub fn steps(&self) -> usize {
        self.plan.steps.len()
    }

    /// Whether a step is planned, or was left out of this group. What comes after it must wait for the next plan.
    pub fn has_steps(&self) -> bool {
        self.steps() > 0 || self.blocked.contains(&self.group)
    }

    pub fn drop_steps(&mut self) {
        self.plan.steps.clear();
    }

    fn push(&mut self, action: Action, note: Note) {
        if !self.model.is_held(&self.group) {
            self.plan.act_in(self.group.clone(), action, note);
        } else if !self.blocked.contains(&self.group) {
            self.blocked.push(self.group.clone());
        }
    }

    /// Says what the plan waits for.
    pub fn wait(&mut self, reason: &'static str, message: impl Into<String>) {
        self.plan.wait(reason, message);
    }

    /// Says what needs a person.
    pub fn problem(&mut self, reason: &'static str, message: impl Into<String>) {
        self.plan.problem(reason, message);
    }

    /// Says why the gate has denied something. `what` is such as "Member x is not restarted yet".
    pub fn hold(&mut self, denial: Denial, reason: &'static str, what: impl Display) {
        match denial {
            Denial::Because(why) => self.wait(reason, format!("{what}: {why}.")),
            Denial::Note(note) => self.wait(note.reason, note.message),
            Denial::Problem(note) => self.problem(note.reason, note.message),
            Denial::First(permit) => self.take(permit),
            Denial::Quiet => {}
        }
    }

    pub fn take(&mut self, permit: Permit) {
        permit.into_steps().into_iter().for_each(|(action, note)| self.push(action, note));
    }

    /// Takes what the gate has allowed, or says why it hasn't.
    pub fn take_or_hold(&mut self, answer: Result<Permit, Denial>, what: impl Display) {
        match answer {
            Ok(permit) => self.take(permit),
            Err(denial) => self.hold(denial, "WaitingForRing", what),
        }
    }

    /// Gives the order, unless the member can't take it, or refused the same one a moment ago.
    pub fn give(&mut self, permit: OrderPermit<'w>, reason: &'static str, message: String) {
        let (before, member, order) = permit.into_parts();
        self.take(before);
        if let Err(absence) = safety::check_can_take(self, member, order.kind) {
            let why = if let Absence::Silent(why) = absence { why } else { "it is not Ready" };
            self.wait(
                "WaitingForMember",
                format!("An order waits for member {} to answer: {why}.", member.name),
            );
        } else if member
            .refusal()
            .is_some_and(|refusal| refusal.order == order && self.is_backing_off(refusal))
        {
            self.wait("WaitingToRetry", format!("Member {} will try again.", member.name));
        } else {
            let mut changes = Order::annotations(Some(&order));
            changes.insert(labels::ORDER_TIME, Some(format!("{:.0}", self.world.now)));
            if let Some(action) = annotation(member, changes) {
                self.push(action, Note::new(reason, message));
            }
        }
    }

    /// Orders the member to take or drop a snapshot, if it is free to.
    pub fn order_snapshot(&mut self, member: &'w Member<'w>, kind: OrderKind, tag: &str) {
        let (name, Some(permit)) = (&member.name, safety::snapshot(self, member, kind, tag)) else { return };
        if kind == OrderKind::DropSnapshot {
            self.give(permit, "DroppingSnapshot", format!("Told member {name} to drop the snapshot {tag}."));
        } else if member.keeps_snapshot(tag) == Some(false) {
            // It is on record as dropped. If this try is cut short, that would hide what it has left behind.
            let mut snapshots = member.service.and_then(|own| own.snapshots.clone()).unwrap_or_default();
            snapshots.is_kept.remove(tag);
            let message = format!("Member {name} needs the snapshot {tag} again.");
            self.annotate(
                member,
                [(labels::SNAPSHOTS, encode(&snapshots))].into(),
                "TakingSnapshot",
                message,
            );
        } else {
            self.give(permit, "TakingSnapshot", format!("Told member {name} to take the snapshot {tag}."));
        }
    }

    /// Changes annotations of the member's Service. It may remove an order, but only [`Self::give`] sets one.
    pub fn annotate(
        &mut self,
        member: &Member,
        changes: AnnotationChanges,
        reason: &'static str,
        message: String,
    ) {
        debug_assert!(changes.get(labels::ORDER).is_none_or(Option::is_none), "an order needs a permit");
        annotation(member, changes)
            .into_iter()
            .for_each(|action| self.push(action, Note::new(reason, &message)));
    }

    pub fn patch(
        &mut self,
        key: ObjectKey,
        object: &Object,
        patch: Value,
        reason: &'static str,
        message: String,
    ) {
        debug_assert!(patch["metadata"]["annotations"][labels::ORDER].is_null(), "an order needs a permit");
        self.push(Action::patch(key, object, patch), Note::new(reason, message));
    }

    pub fn apply(&mut self, manifest: Manifest, object: Option<&Object>, note: Note) {
        self.push(Action::apply(manifest, object.map(Deref::deref)), note);
    }

    /// Deletes the object, if it exists and is the cluster's. `why` completes "Deleted Service x, ...".
    pub fn delete(&mut self, kind: Disposable, name: &str, reason: &'static str, why: &str) {
        let (world, key) = (self.world, kind.kind().named(name));
        let is_ours = |object: &Object| world.owns(object) && !stays_users(world, &key, object);
        if let Some(object) = world.objects.get(&key).filter(|object| is_ours(object) && !object.deleting) {
            let note = Note::new(reason, format!("Deleted {key}, {why}."));
            self.push(Action::delete(key, object), note);
        }
    }
}
