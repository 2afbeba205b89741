//! One run of the planner: the plan so far, and the questions that came up.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use scylla_api::names;
use serde_json::{Value, json};

use crate::Plan;
use crate::scylla::certificate::{Credential, Request};
use crate::scylla::cluster::Action;
use crate::scylla::cluster::Outcome;
use crate::scylla::cluster::Question;
use crate::scylla::cluster::World;
use crate::scylla::cluster::model::member::Member;
use crate::scylla::cluster::model::ring::RingViews;
use crate::scylla::cluster::model::world::Freshness;
use crate::scylla::observed::{Node, NodeQuery, Object, Volume};
use crate::scylla::{Kind, ObjectKey};
use scylla_protocol::AnnotationChanges;
use scylla_protocol::RingView;

const QUICKEST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(15);

/// Where an answer is missing, its accessor notes the question and returns the least that could be
/// true. Planning goes on, to gather more questions, but such a plan is thrown away.
pub(crate) struct Planner<'w> {
    pub world: &'w World,
    pub plan: Plan<Action>,
    /// Heard when the first peers is taken.
    pub views: Option<Rc<RingViews<'w>>>,
    questions: BTreeSet<Question>,
    /// Whether the plan rests on something that no watch reports.
    polls: bool,
}

impl<'w> Planner<'w> {
    pub fn new(world: &'w World) -> Self {
        Self { world, plan: Plan::default(), views: None, questions: BTreeSet::new(), polls: false }
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Stops at the first stage that has steps, so each can count on the earlier ones being done.
    pub fn first_with_steps(&mut self, stages: &[&dyn Fn(&mut Self)]) {
        for stage in stages {
            if self.plan.steps.is_empty() {
                stage(self);
            }
        }
    }

    /// For a step that only the sidecars' answers hold up, and that must follow them at once.
    pub fn poll_closely(&mut self) {
        if self.polls {
            self.plan.recheck_within(QUICKEST_POLL * 2);
        }
    }

    /// An object by name, whatever its labels.
    pub fn look_up(&mut self, key: &ObjectKey) -> Option<&'w Object> {
        let found = self.world.objects.get(key);
        if found.is_none() && !self.world.looked_up.contains(key) {
            self.questions.insert(Question::Object(key.clone()));
        }
        found.map(AsRef::as_ref)
    }

    pub fn user_config(&mut self, key: &ObjectKey) -> Option<&'w Value> {
        let answer = self.world.user_configs.get(key);
        if answer.is_none() {
            self.questions.insert(Question::UserConfig(key.clone()));
        }
        answer?.as_ref()
    }

    /// What the member's sidecar says now, or why it says nothing.
    pub fn view(&mut self, member: &Member) -> Result<&'w RingView, &'w str> {
        let running = member.current_pod().filter(|pod| pod.running);
        let (pod, &ip) =
            running.and_then(|pod| Some((pod, pod.ips.first()?))).ok_or("its Pod is not running")?;
        self.polls = true;
        // Addresses are reused. An agent can't name its Pod, but its host ID tells as well.
        let is_its_own = |view: &RingView| match member.record().filter(|_| pod.is_go) {
            Some(record) => view.host_id.as_ref().is_none_or(|host| *host == record.host_id),
            None => view.pod_uid == pod.object.uid,
        };
        match self.world.views.get(&member.name) {
            Some(Ok(view)) if is_its_own(view) => Ok(view),
            Some(Ok(_)) if pod.is_go && member.record().is_none() => Err("it has no host ID to be known by"),
            Some(Ok(_)) => Err("another Pod answers at its address"),
            Some(Err(error)) => Err(error),
            None if pod.is_go => {
                let secret = self.look_up(&Kind::Secret.named(names::auth_token(&self.world.cluster.name)));
                let token = secret.and_then(Object::token).ok_or("its agent's token is missing")?.clone();
                self.questions.insert(Question::ViewByAgent { pod: member.name.clone(), ip, token });
                Err("it was not asked")
            }
            None => {
                self.questions.insert(Question::View { pod: member.name.clone(), ip });
                Err("it was not asked")
            }
        }
    }

    pub fn schema_versions(&mut self, member: &Member) -> Result<&'w [String], &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = self.world.schemas.get(&member.name) else {
            self.questions.insert(Question::Schema { pod: member.name.clone(), ip });
            return Err("it was not asked");
        };
        answer.as_deref().map_err(String::as_str)
    }

    pub fn certificate(&mut self, request: Request) -> Option<&'w Result<Credential, String>> {
        let answer = self.world.certificates.get(&request);
        // What is still unknown may make it needless.
        if answer.is_none() && self.questions.iter().all(|asked| matches!(asked, Question::Certificate(_))) {
            self.questions.insert(Question::Certificate(Box::new(request)));
        }
        answer
    }

    /// Where the class can't be read, the API server's answer to the write will tell.
    pub fn class_can_expand(&mut self, name: &str) -> bool {
        let answer = self.world.expandable_classes.get(name);
        if answer.is_none() && self.world.sees_machines {
            self.questions.insert(Question::StorageClass(name.to_owned()));
        }
        answer.copied().unwrap_or(!self.world.sees_machines)
    }

    pub fn warning(&mut self, object: &Object) -> Option<&'w str> {
        let answer = self.world.warnings.get(&object.uid);
        if answer.is_none() {
            self.questions.insert(Question::Warning { uid: object.uid.clone() });
        }
        answer?.as_deref()
    }

    pub fn volume(&mut self, name: &str) -> Option<&'w Volume> {
        let answer = self.world.volumes.get(name);
        if answer.is_none() {
            self.questions.insert(Question::Volume(name.to_owned()));
        }
        answer?.as_ref()
    }

    pub fn all_volumes(&mut self) -> &'w [Volume] {
        if self.world.all_volumes.is_none() && self.world.sees_machines {
            self.questions.insert(Question::AllVolumes);
        }
        self.world.all_volumes.as_deref().unwrap_or_default()
    }

    pub fn node(&mut self, query: &NodeQuery) -> Option<&'w Node> {
        let answer = self.world.nodes.get(query);
        if answer.is_none() {
            self.questions.insert(Question::Node(query.clone()));
        }
        answer?.as_ref()
    }

    /// Whether the Node is known to be gone or not Ready.
    pub fn is_node_dead(&mut self, name: &str) -> bool {
        self.world.sees_machines && self.node(&NodeQuery::named(name)).is_none_or(|node| !node.is_ready)
    }

    /// What is left of `period` after `start`, if anything. The planner runs again when it is over.
    pub fn time_left(&mut self, start: Timestamp, period: Duration) -> Option<Duration> {
        let passed = self.world.now.duration_since(start).try_into().unwrap_or_default();
        let left = Some(period.saturating_sub(passed)).filter(|left| !left.is_zero())?;
        self.plan.recheck_within(left);
        Some(left)
    }

    pub fn annotate_service(
        &mut self,
        member: &Member,
        changes: AnnotationChanges,
        reason: &'static str,
        message: String,
    ) {
        if let Some(service) = member.service {
            self.plan.act(
                annotation(Kind::Service.named(&member.name), service.object, changes),
                reason,
                message,
            );
        }
    }

    /// `why` completes "Deleted Pod x, ...".
    pub fn delete(&mut self, key: ObjectKey, object: &Object, reason: &'static str, why: &str) {
        if !object.deleting {
            let (message, uid, version) =
                (format!("Deleted {key}, {why}."), object.uid.clone(), object.version.clone());
            self.plan.act(Action::Delete { key, uid, version, force: false }, reason, message);
        }
    }

    /// Caches lag kind by kind, and steps from such a mixture would bring back members that have left.
    /// A new cluster has had none, and each name that it needs has just been found free.
    fn may_take_steps(&self) -> bool {
        let is_safe = |action: &Action| matches!(action, Action::Create(_)) && self.world.is_new();
        self.world.freshness == Freshness::Everything
            || self.plan.steps.iter().all(|step| is_safe(&step.action))
    }

    pub fn finish(mut self) -> Outcome {
        if self.has_questions() {
            if self.world.freshness == Freshness::Cached && self.world.objects.is_empty() {
                self.questions.insert(Question::Cluster);
            }
            return Outcome::Ask(self.questions.into_iter().collect());
        }
        if !self.may_take_steps() {
            return Outcome::Ask(vec![Question::Everything]);
        }
        if self.polls {
            self.plan.recheck_within(poll_interval(self.world));
        }
        Outcome::Decided(self.plan)
    }
}

pub(crate) fn annotation(key: ObjectKey, object: &Object, changes: AnnotationChanges) -> Action {
    Action::Patch {
        key,
        version: object.version.clone(),
        patch: json!({"metadata": {"annotations": changes}}),
    }
}

/// Quick while Pods are changing, and slower the longer a wait lasts.
fn poll_interval(world: &World) -> Duration {
    let last_change = world.objects.values().filter_map(|object| object.pod()?.last_change).max();
    let quiet =
        last_change.and_then(|at| world.now.duration_since(at).try_into().ok()).unwrap_or(Duration::ZERO);
    (quiet / 20).clamp(QUICKEST_POLL, SLOWEST_POLL)
}
