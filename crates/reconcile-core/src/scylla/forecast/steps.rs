//! The planner's writes, as the steps that a person would name. Its bookkeeping is left out.

use std::collections::BTreeSet;
use std::sync::Arc;

use scylla_api::{labels, names};
use scylla_protocol::{Order, OrderKind, decode};

use super::causes::Causes;
use super::report::{Step, Verb};
use super::simulated::Simulated;
use crate::Plan;
use crate::scylla::cluster::{MemberState, ReplacementState};
use crate::scylla::observed::text;
use crate::scylla::{Action, Kind, ObjectKey};

const IMAGE_FIELDS: [&str; 2] = ["spec.version", "spec.repository"];

pub(super) struct Describer<'a> {
    causes: &'a Causes,
    pub steps: Vec<Step>,
    /// Steps that were listed ahead of the writes that stand for them, and must not be listed again.
    listed: BTreeSet<(String, String)>,
}

impl<'a> Describer<'a> {
    pub fn new(causes: &'a Causes) -> Self {
        Self { causes, steps: Vec::new(), listed: BTreeSet::new() }
    }

    /// Call it before the plan's steps are taken.
    pub fn describe(&mut self, simulated: &mut Simulated, plan: &Plan<Action>) {
        // What would be planned without each changed field. Worked out once, and only if it is needed.
        let mut alternatives = None;
        for step in &plan.steps {
            match &step.action {
                Action::Patch { key, patch, .. } if key.kind == Kind::Service => {
                    decode(&patch["metadata"]["annotations"][labels::ORDER])
                        .inspect(|order| self.order(simulated, &key.name, order));
                }
                Action::Patch { key, patch, .. } if key.kind == Kind::StatefulSet => {
                    self.scaling(simulated, key, &patch["spec"])
                }
                Action::Patch { key, patch, .. } if !patch["spec"].is_null() => {
                    self.add(
                        Verb::GrowVolume,
                        &key.name,
                        self.causes.of_rack(&rack_of(simulated, key), "storage"),
                    );
                }
                Action::Evict { key, .. } => self.restart(simulated, &key.name),
                Action::Delete { key, .. } => self.deletion(simulated, key),
                Action::Orphan { key, .. } => {
                    // It is made again for a larger volume, or else for our template.
                    let rack = rack_of(simulated, key);
                    let causes = match simulated.member(&names::member(&key.name, 0)).keeps_record() {
                        true => self.causes.of_rack(&rack, "storage"),
                        false => self.causes.of_restart(&rack),
                    };
                    self.add(Verb::Recreate, key, causes);
                }
                action @ (Action::Create(manifest) | Action::Update { manifest, .. }) => {
                    let (key, rack) =
                        (&manifest.key, text(&manifest.body["metadata"]["labels"][labels::RACK]));
                    let verb = if matches!(action, Action::Create(_)) { Verb::Create } else { Verb::Update };
                    if key.kind == Kind::StatefulSet {
                        self.scaling(simulated, key, &manifest.body["spec"]);
                    }
                    let subject = key.to_string();
                    let is_listed = |step: &Step| step.subject == subject && step.action != Verb::Delete;
                    // The budget closes for each of these, and opens again.
                    let streams = |step: &Step| {
                        matches!(step.action, Verb::Join | Verb::Replace | Verb::Leave | Verb::RemoveDead)
                    };
                    if ["RackScaled", "ChangeFinished"].contains(&step.note.reason)
                        || (key.kind == Kind::PodDisruptionBudget && self.steps.iter().any(streams))
                        || is_bookkeeping(key)
                        || self.steps.iter().any(is_listed)
                    {
                        continue;
                    }
                    let alternatives: &Vec<_> =
                        alternatives.get_or_insert_with(|| self.alternatives(simulated));
                    let is_planned =
                        |plan: &Plan<Action>| plan.steps.iter().any(|step| step.action == *action);
                    let mut causes: Vec<_> = match verb {
                        _ if self.causes.is_new() => vec!["spec".to_owned()],
                        Verb::Create if key.kind == Kind::Service => self.causes.of_members(&rack),
                        _ => alternatives
                            .iter()
                            .filter(|(_, plan)| !is_planned(plan))
                            .map(|(field, _)| field.to_string())
                            .collect(),
                    };
                    if key.kind == Kind::StatefulSet || key.name.ends_with(&names::user_config_copy("")) {
                        causes.extend(self.causes.of_configs(&rack));
                    }
                    if causes.is_empty() {
                        causes = match key.kind {
                            Kind::Ingress => self.causes.of_size(),
                            Kind::StatefulSet if verb == Verb::Update => self.causes.of_restart(&rack),
                            _ if verb == Verb::Create => self.causes.of_rack(&rack, "name"),
                            _ => causes,
                        };
                    }
                    self.add(verb, key, causes);
                }
                _ => {}
            }
        }
    }

    fn alternatives(&self, simulated: &mut Simulated) -> Vec<(&'a str, Plan<Action>)> {
        let assumptions = simulated.assumptions.clone();
        let reverts = self.causes.reverts.iter();
        let plans = reverts
            .map(|(field, cluster)| (field.as_str(), simulated.plan(&Arc::new(cluster.clone())).0))
            .collect();
        simulated.assumptions = assumptions;
        plans
    }

    fn add(&mut self, action: Verb, subject: impl ToString, causes: Vec<String>) {
        if self.listed.remove(&(action.to_string(), subject.to_string())) {
            return;
        }
        let causes = if causes.is_empty() { self.causes.of_release() } else { causes };
        self.steps.push(Step::new(action, subject.to_string(), causes));
    }

    /// For a member that is given its data at once, in the place of a join.
    pub fn addition(&mut self, member: &str, rack: &str) {
        let causes = self.causes.of_members(rack);
        let of_service = if self.causes.is_new() { vec!["spec".to_owned()] } else { causes.clone() };
        self.add(Verb::Create, Kind::Service.named(member), of_service);
        self.add(Verb::Join, member, causes);
        self.listed.insert((Verb::Start.to_string(), member.to_owned()));
    }

    /// For a member that has left, and whose objects go later, with others'.
    pub fn removal(&mut self, simulated: &Simulated, member: &str) {
        let (claim, service) =
            (Kind::PersistentVolumeClaim.named(names::claim(member)), Kind::Service.named(member));
        self.deletion(simulated, &claim);
        self.deletion(simulated, &service);
        self.listed.extend([
            (Verb::DeleteVolume.to_string(), claim.name),
            (Verb::Delete.to_string(), service.to_string()),
        ]);
    }

    pub fn order(&mut self, simulated: &Simulated, member: &str, order: &Order) {
        let dead = order
            .host
            .as_ref()
            .and_then(|host| simulated.ring.get(host))
            .filter(|_| order.kind == OrderKind::RemoveNode);
        let member = dead.map_or(member, String::as_str);
        let (size, image) = (self.size_causes(simulated, member), self.causes.changed(&IMAGE_FIELDS));
        let (verb, causes) = match order.kind {
            OrderKind::Found => (Verb::Found, size),
            OrderKind::Join => (Verb::Join, size),
            OrderKind::Replace => (Verb::Replace, size),
            OrderKind::Decommission => (Verb::Leave, size),
            OrderKind::RemoveNode => (Verb::RemoveDead, size),
            OrderKind::Cleanup => (Verb::CleanUp, self.causes.of_size()),
            OrderKind::SnapshotSystem => (Verb::SnapshotSchema, image),
            OrderKind::SnapshotData => (Verb::SnapshotData, image),
            OrderKind::DropSnapshot => (Verb::DropSnapshot, image),
            OrderKind::Retire
            | OrderKind::Exclude
            | OrderKind::AwaitTablets
            | OrderKind::EnableRaftTopology
            | OrderKind::Unknown => return,
        };
        self.add(verb, member, causes);
    }

    fn size_causes(&self, simulated: &Simulated, member: &str) -> Vec<String> {
        let own = simulated.member(member);
        match (own.state, own.replacing) {
            _ if own.service.is_some_and(|service| service.replace_requested) => {
                vec![format!("the label {}", labels::REPLACE)]
            }
            (MemberState::Retired, _) | (_, ReplacementState::None) => {
                self.causes.of_members(&rack_of(simulated, &Kind::Service.named(member)))
            }
            _ => self.causes.changed(&["spec.automaticOrphanedNodeCleanup"]),
        }
    }

    pub fn restart(&mut self, simulated: &Simulated, member: &str) {
        // Else it only lets go of a volume whose deletion is a step already.
        let claim = simulated.objects.get(&Kind::PersistentVolumeClaim.named(names::claim(member)));
        if claim.is_none_or(|claim| !claim.deleting) {
            self.add(
                Verb::Restart,
                member,
                self.causes.of_restart(&rack_of(simulated, &Kind::Pod.named(member))),
            );
        }
    }

    fn deletion(&mut self, simulated: &Simulated, key: &ObjectKey) {
        match key.kind {
            Kind::Pod => self.restart(simulated, &key.name),
            Kind::PersistentVolumeClaim => {
                let member = names::member_of_claim(&key.name).unwrap_or_default();
                self.add(Verb::DeleteVolume, &key.name, self.size_causes(simulated, member));
            }
            Kind::Ingress => {
                let options = self.causes.changed(&["spec.exposeOptions"]);
                self.add(Verb::Delete, key, if options.is_empty() { self.causes.of_size() } else { options });
            }
            _ if is_bookkeeping(key) => {}
            _ => self.add(Verb::Delete, key, self.causes.of_members(&rack_of(simulated, key))),
        }
    }

    /// A member of the ring gains or loses its Pod this way only when all start or stop.
    fn scaling(&mut self, simulated: &Simulated, set: &ObjectKey, spec: &serde_json::Value) {
        let Some(replicas) = spec["replicas"].as_u64().and_then(|count| u32::try_from(count).ok()) else {
            return;
        };
        let before =
            simulated.objects.get(set).and_then(|set| set.stateful_set()).map_or(0, |set| set.replicas);
        for member in
            (before.min(replicas)..before.max(replicas)).map(|ordinal| names::member(&set.name, ordinal))
        {
            let has_pod = simulated.objects.contains_key(&Kind::Pod.named(&member));
            if simulated.host(&member).is_some() && has_pod == (replicas < before) {
                let causes = if self.causes.is_new() {
                    vec!["spec".to_owned()]
                } else {
                    self.causes.changed(&["spec.stopped"])
                };
                self.add(if has_pod { Verb::Stop } else { Verb::Start }, member, causes);
            }
        }
    }
}

fn rack_of(simulated: &Simulated, key: &ObjectKey) -> String {
    let member = names::member_of_claim(&key.name).filter(|_| key.kind == Kind::PersistentVolumeClaim);
    let labelled = member.map_or_else(|| key.clone(), |member| Kind::Service.named(member));
    simulated
        .json
        .get(&labelled)
        .map(|object| text(&object["metadata"]["labels"][labels::RACK]))
        .unwrap_or_default()
}

/// The lists of members, which follow every change of size, an upgrade's progress, and the login in use.
fn is_bookkeeping(key: &ObjectKey) -> bool {
    let is_named = |name: fn(&str) -> String| key.kind == Kind::ConfigMap && key.name.ends_with(&name(""));
    key.kind == Kind::Role
        || is_named(names::managed_config)
        || is_named(names::upgrade_context)
        || (key.kind == Kind::Secret && key.name.ends_with(&names::applied_superuser("")))
}
