//! One run of the planner: the plan so far, and the questions that came up.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::members::Member;
use super::world::Freshness;
use super::{Action, Outcome, Question, World};
use crate::Plan;
use crate::scylla::ObjectKey;
use crate::scylla::observed::Object;
use crate::scylla::protocol::AnnotationChanges;
use crate::scylla::view::NodeView;

const QUICKEST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(15);

/// Where an answer is missing, its accessor notes the question and returns the least that could be
/// true. Planning goes on, to gather more questions, but such a plan is thrown away.
pub(super) struct Pass<'w> {
    pub world: &'w World,
    pub plan: Plan<Action>,
    questions: BTreeSet<Question>,
    needed: BTreeSet<ObjectKey>,
    required: Freshness,
    /// Whether the plan rests on something that no watch reports.
    polls: bool,
}

impl<'w> Pass<'w> {
    pub fn new(world: &'w World) -> Self {
        Self {
            world,
            plan: Plan::default(),
            questions: BTreeSet::new(),
            needed: BTreeSet::new(),
            required: Freshness::Cached,
            polls: false,
        }
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    /// For steps whose safety rests on other objects than the one that they write.
    pub fn require_fresh_world(&mut self) {
        self.required = Freshness::Everything;
    }

    /// An object by name, whatever its labels.
    pub fn look_up(&mut self, key: &ObjectKey) -> Option<&'w Object> {
        let found = self.world.objects.get(key);
        if found.is_none() && !self.world.looked_up.contains(key) {
            self.questions.insert(Question::Object(key.clone()));
        }
        self.needed.insert(key.clone());
        found.map(AsRef::as_ref)
    }

    pub fn was_looked_up(&self, key: &ObjectKey) -> bool {
        self.needed.contains(key)
    }

    pub fn user_config(&mut self, key: &ObjectKey) -> Option<&'w Value> {
        let answer = self.world.user_configs.get(key);
        if answer.is_none() {
            self.questions.insert(Question::UserConfig(key.clone()));
        }
        answer?.as_ref()
    }

    /// What the member's sidecar says now, or why it says nothing.
    pub fn view(&mut self, member: &Member) -> Result<&'w NodeView, &'w str> {
        let running = member.current_pod().filter(|pod| pod.running);
        let (uid, ip) =
            running.and_then(|pod| Some((&pod.object.uid, pod.ip?))).ok_or("its Pod is not running")?;
        self.polls = true;
        match self.world.views.get(&member.name) {
            Some(Ok(view)) if view.pod_uid == *uid => Ok(view),
            Some(Ok(_)) => Err("another Pod answers at its address"),
            Some(Err(error)) => Err(error),
            None => {
                self.questions.insert(Question::View { pod: member.name.clone(), ip });
                Err("it was not asked")
            }
        }
    }

    pub fn warning(&mut self, object: &Object) -> Option<&'w str> {
        self.plan.recheck_within(SLOWEST_POLL);
        let answer = self.world.warnings.get(&object.uid);
        if answer.is_none() {
            self.questions.insert(Question::Warning { uid: object.uid.clone() });
        }
        answer?.as_deref()
    }

    pub fn annotate(
        &mut self,
        key: ObjectKey,
        object: &Object,
        changes: AnnotationChanges,
        reason: &'static str,
        message: String,
    ) {
        self.plan.act(Action::Annotate { key, version: object.version.clone(), changes }, reason, message);
    }

    pub fn finish(mut self) -> Outcome {
        if !self.plan.steps.is_empty() {
            // A cached cluster may be deleted by now, and what it adopted would go with it.
            self.required = self.required.max(Freshness::Cluster);
        }
        if self.has_questions() {
            return Outcome::Ask(self.questions.into_iter().collect());
        }
        if self.world.freshness < self.required {
            let everything = self.required == Freshness::Everything;
            return Outcome::Ask(vec![if everything { Question::Everything } else { Question::Cluster }]);
        }
        if self.polls {
            self.plan.recheck_within(poll_interval(self.world));
        }
        Outcome::Decided(self.plan)
    }
}

/// Quick while Pods are changing, and slower the longer a wait lasts.
fn poll_interval(world: &World) -> Duration {
    let last_change = world.objects.values().filter_map(|object| object.pod()?.last_change).max();
    let quiet =
        last_change.and_then(|at| world.now.duration_since(at).try_into().ok()).unwrap_or(Duration::ZERO);
    (quiet / 20).clamp(QUICKEST_POLL, SLOWEST_POLL)
}
