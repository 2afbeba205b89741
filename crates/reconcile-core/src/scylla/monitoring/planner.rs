//! One run of the monitoring planner: its questions, and the objects that should exist or go.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::json::{drop_nulls, merge};
use scylla_api::labels;
use scylla_api::v1alpha1::ScyllaDBMonitoringSpec;
use serde_json::{Value, json};

use super::world::{CONFIG_MAP, DEPLOYMENT, FIELD_MANAGER, MONITORING, Question, SECRET, World};
use crate::{Action, Manifest, Metadata, Note, ObjectKey, Outcome, sync_owned};

pub(super) struct Planner<'w> {
    pub world: &'w World,
    pub spec: &'w ScyllaDBMonitoringSpec,
    pub questions: BTreeSet<Question>,
    /// Only these are written. One without a manifest is to go.
    objects: BTreeMap<ObjectKey, Option<Manifest>>,
    problems: Vec<Note>,
}

impl<'w> Planner<'w> {
    pub fn new(world: &'w World) -> Self {
        let (questions, objects, problems) = Default::default();
        Self { world, spec: &world.monitoring.spec, questions, objects, problems }
    }

    /// Until its question is answered it is absent, and the plan is thrown away.
    pub fn look_up(&mut self, key: &ObjectKey) -> Option<&'w Value> {
        let answer = self.world.objects.get(key);
        self.questions.extend(answer.is_none().then(|| Question::Object(key.clone())));
        answer?.as_ref()
    }

    pub fn keep(&mut self, key: ObjectKey, mut body: Value) {
        self.look_up(&key);
        if self.world.missing_kinds.contains(&key.kind) {
            let message =
                "The Prometheus operator's CRDs are missing. Install that operator, and the rest follows.";
            return self.problem("PrometheusOperatorMissing", message.to_owned());
        }
        let monitoring = &self.world.monitoring;
        let mut metadata = monitoring.metadata_of_owned(MONITORING);
        // The Go operator finds its objects by these two, should it get them back.
        let component =
            if key.name[monitoring.name.len()..].starts_with("-grafana") { "grafana" } else { "prometheus" };
        metadata["labels"] = json!({
            labels::MONITORING: monitoring.name,
            "scylla-operator.scylladb.com/controller-name": component,
            "app.kubernetes.io/managed-by": "scylla-operator",
        });
        merge(&mut body["metadata"], &metadata);
        drop_nulls(&mut body);
        self.objects.insert(key.clone(), Some(Manifest::new(key, body, FIELD_MANAGER)));
    }

    /// Deletes it if it is ours.
    pub fn remove(&mut self, key: ObjectKey) {
        self.look_up(&key);
        self.objects.entry(key).or_default();
    }

    pub fn problem(&mut self, reason: &'static str, message: String) {
        self.problems.push(Note::new(reason, message));
    }

    pub fn finish(self) -> Outcome<Question, Action> {
        if !self.questions.is_empty() {
            return Outcome::Ask(Vec::from_iter(self.questions));
        }
        let found = |key: &ObjectKey| {
            Some((key.clone(), Metadata::read(self.world.objects.get(key)?.as_ref()?, FIELD_MANAGER)))
        };
        let existing: BTreeMap<_, _> = self.objects.keys().filter_map(found).collect();
        let mut plan =
            sync_owned(&self.world.monitoring, self.objects.into_values().flatten().collect(), &existing);
        // Grafana restarts when a file of its own has a new version, so those come first.
        if plan.steps.iter().any(|step| [SECRET, CONFIG_MAP].contains(&step.action.key().kind)) {
            plan.steps.retain(|step| step.action.key().kind != DEPLOYMENT);
        }
        self.problems.into_iter().for_each(|note| plan.problem(note.reason, note.message));
        Outcome::Decided(plan)
    }
}
