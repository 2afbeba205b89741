//! Reads the world for one plan, and notes the questions that it has no answer to.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use scylla_api::names;
use scylla_protocol::ring_view::{Outage, Replication};
use scylla_protocol::security::{Client, ForeignLinks};
use scylla_protocol::{Disk, Phase, Refusal, RingHost, RingView, Topology};

use super::member::{Member, MemberState};
use super::peers::Peers;
use super::racks::Model;
use super::ring::RingViews;
use super::world::{Freshness, Question, World};
use crate::scylla::certificate::{Credential, Request};
use crate::scylla::observed::{Node, NodeQuery, Object, UserConfig, Volume, Warning};
use crate::scylla::{Action, Hidden, Kind, ObjectKey};
use crate::{Outcome, Plan};

const QUICKEST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// Where an answer is missing, its method notes the question and returns the least that could be true.
/// Planning goes on, to gather more questions, but such a plan is thrown away.
pub struct Reader<'w> {
    pub world: &'w World,
    pub model: &'w Model<'w>,
    views: Option<Rc<RingViews<'w>>>,
    questions: BTreeSet<Question>,
    /// Whether the plan rests on something that no watch reports.
    polls: bool,
    recheck_after: Option<Duration>,
}

impl<'w> Reader<'w> {
    pub fn new(model: &'w Model<'w>) -> Self {
        Self {
            world: model.world,
            model,
            views: None,
            questions: BTreeSet::new(),
            polls: false,
            recheck_after: None,
        }
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Asks every joined member for its view of the ring.
    pub fn peers(&mut self) -> Peers<'w> {
        let model = self.model;
        let views =
            self.views.take().unwrap_or_else(|| RingViews::index(model, |member| self.view(member)).into());
        Peers::new(model, Rc::clone(self.views.insert(views)))
    }

    /// Whether ScyllaDB is up, and its sidecar takes orders, even if something else keeps the Pod unready.
    pub fn is_serving(&mut self, member: &Member) -> bool {
        member.is_ready()
            || (!member.is_in_maintenance()
                && self.view(member).is_ok_and(|view| view.phase == Phase::Normal))
    }

    /// What is on its volume, if its sidecar waits for an order to start.
    pub fn awaits_order(&mut self, member: &Member) -> Option<Disk> {
        self.view(member).ok().filter(|view| view.phase == Phase::AwaitingOrder).map(|view| view.disk)
    }

    /// An object by name, whatever its labels.
    pub fn look_up(&mut self, key: &ObjectKey) -> Option<&'w Object> {
        let found = self.world.objects.get(key);
        if found.is_none() && !self.world.looked_up.contains(key) {
            self.questions.insert(Question::Object(key.clone()));
        }
        found.map(AsRef::as_ref)
    }

    pub fn user_config(&mut self, key: &ObjectKey) -> Option<&'w UserConfig> {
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
        // Addresses are reused, so check who answered. An agent doesn't know its Pod, so its host ID must do.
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
                let token = self.agent_token()?;
                self.questions.insert(Question::ViewByAgent { pod: member.name.clone(), ip, token });
                Err("it was not asked")
            }
            None => {
                self.questions.insert(Question::View { pod: member.name.clone(), ip });
                Err("it was not asked")
            }
        }
    }

    /// For what is read at rest too. It starts no polling, since the controller watches the members' probes.
    pub fn once<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let (polls, answer) = (self.polls, read(self));
        self.polls = polls;
        answer
    }

    /// The ring as one member has it, a Ready one if any answers. All are asked at once, since each silent one
    /// takes seconds.
    pub fn any_ring(&mut self) -> &'w [RingHost] {
        let rings = self.model.active().filter(|m| m.state == MemberState::Joined).filter_map(|member| {
            let view = self.once(|reader| reader.view(member)).ok()?;
            Some((!member.is_ready(), view.ring.as_deref().filter(|_| view.phase == Phase::Normal)?))
        });
        rings.min_by_key(|(is_unready, _)| *is_unready).map_or(&[], |(_, ring)| ring)
    }

    /// The hosts of this datacenter that are down, and on no member's record.
    pub fn dead_hosts(&mut self) -> Vec<&'w RingHost> {
        let mut down: Vec<_> =
            self.any_ring().iter().filter(|host| !host.up && !host.foreign && !host.joining).collect();
        if !down.is_empty() {
            let recorded: BTreeSet<_> = self.model.members().flat_map(Member::hosts).collect();
            down.retain(|host| !recorded.contains(&*host.host_id));
        }
        down
    }

    /// The keyspaces that lack a quorum without these hosts, by the word of `peer`.
    pub fn lost_quorums(&mut self, peer: &Member, hosts: Vec<String>) -> Result<&'w [String], &'w str> {
        let &ip = peer.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = self.world.lost_quorums.get(&hosts) else {
            self.questions.insert(Question::Quorums { pod: peer.name.clone(), ip, hosts });
            return Err("it was not asked");
        };
        answer.as_deref().map_err(String::as_str)
    }

    /// What the ring is left with while these hosts are down, by the word of `peer`.
    pub fn outage(&mut self, peer: &Member, hosts: Vec<String>) -> Result<&'w Outage, &'w str> {
        let &ip = peer.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = self.world.outages.get(&hosts) else {
            self.questions.insert(Question::Outage { pod: peer.name.clone(), ip, hosts });
            return Err("it was not asked");
        };
        answer.as_ref().map_err(String::as_str)
    }

    pub fn replication(&mut self, member: &Member) -> Result<&'w Replication, &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = &self.world.replication else {
            self.questions.insert(Question::Replication { pod: member.name.clone(), ip });
            return Err("it was not asked");
        };
        answer.as_ref().map_err(String::as_str)
    }

    pub fn schema_versions(&mut self, member: &Member) -> Result<&'w [String], &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = self.world.schemas.get(&member.name) else {
            self.questions.insert(Question::Schema { pod: member.name.clone(), ip });
            return Err("it was not asked");
        };
        answer.as_deref().map_err(String::as_str)
    }

    /// The keyspaces that have data on none but these hosts, by the word of `peer`.
    pub fn last_replicas(&mut self, peer: &Member, hosts: &[String]) -> Result<&'w [String], &'w str> {
        let &ip = peer.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let (pod, hosts) = (peer.name.clone(), hosts.to_vec());
        let Some(answer) = self.world.last_replicas.get(&(pod.clone(), hosts.clone())) else {
            let token = self.agent_token().ok();
            self.questions.insert(Question::LastReplicas { pod, ip, hosts, token });
            return Err("it was not asked");
        };
        answer.as_deref().map_err(String::as_str)
    }

    /// For a member whose own view has none.
    pub fn topology(&mut self, member: &Member) -> Result<Topology, &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        let Some(answer) = &self.world.topology else {
            let token = self.agent_token()?;
            self.questions.insert(Question::Topology { ip, token });
            return Err("it was not asked");
        };
        answer.as_ref().copied().map_err(String::as_str)
    }

    /// Who is connected to any member of this datacenter, by the word of `member`.
    pub fn clients(&mut self, member: &Member) -> Result<&'w [Client], &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        self.polls = true;
        let Some(answer) = &self.world.clients else {
            self.questions.insert(Question::Clients { pod: member.name.clone(), ip });
            return Err("it was not asked");
        };
        answer.as_deref().map_err(String::as_str)
    }

    pub fn foreign_links(&mut self, member: &Member) -> Result<&'w ForeignLinks, &'w str> {
        let &ip = member.pod.and_then(|pod| pod.ips.first()).ok_or("its Pod is not running")?;
        self.polls = true;
        let Some(answer) = &self.world.foreign_links else {
            self.questions.insert(Question::ForeignLinks { pod: member.name.clone(), ip });
            return Err("it was not asked");
        };
        answer.as_ref().map_err(String::as_str)
    }

    fn agent_token(&mut self) -> Result<Hidden, &'static str> {
        let secret = self.look_up(&Kind::Secret.named(names::auth_token(&self.world.cluster.name)));
        secret.and_then(Object::token).cloned().ok_or("its agent's token is missing")
    }

    pub fn certificate(&mut self, request: Request) -> Option<&'w Result<Credential, String>> {
        let answer = self.world.certificates.get(&request);
        // Keys are slow to make, and another answer may show that this one is not needed.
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

    pub fn warning(&mut self, object: &Object) -> Option<&'w Warning> {
        let answer = self.world.warnings.get(&object.uid);
        if answer.is_none() {
            self.questions.insert(Question::Warning { uid: object.uid.clone() });
        }
        answer?.as_ref()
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
        self.recheck_within(left);
        Some(left)
    }

    /// Whether the time for another try at a refused order has yet to come.
    pub fn is_backing_off(&mut self, refusal: &Refusal) -> bool {
        let delay =
            FIRST_RETRY.saturating_mul(1 << refusal.count.saturating_sub(1).min(16)).min(LONGEST_RETRY);
        self.time_left(refusal.at, delay).is_some()
    }

    pub fn recheck_within(&mut self, delay: Duration) {
        self.recheck_after = Some(self.recheck_after.map_or(delay, |earlier| earlier.min(delay)));
    }

    /// When the first of the periods that were asked about ends.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.recheck_after
    }

    /// For a step that only the sidecars' answers hold up, and that must follow them at once.
    pub fn poll_closely(&mut self) {
        if self.polls {
            self.recheck_within(QUICKEST_POLL * 2);
        }
    }

    /// The plan, if it rests on enough. Otherwise, what to find out first. If its steps depend on only some of the
    /// objects, those are the `evidence`.
    pub fn finish(
        mut self,
        mut plan: Plan<Action>,
        evidence: impl FnOnce(&Plan<Action>) -> Option<BTreeSet<ObjectKey>>,
    ) -> Outcome<Question, Action> {
        let world = self.world;
        if self.has_questions() {
            if world.freshness == Freshness::Cached && world.objects.is_empty() {
                self.questions.insert(Question::Cluster);
            }
            return Outcome::Ask(self.questions.into_iter().collect());
        }
        // Caches lag kind by kind, and steps from such a mixture would bring back members that have left.
        // A new cluster has had no members, and each name that it needs has just been found free.
        let is_safe = |action: &Action| matches!(action, Action::Create(_)) && world.is_new();
        if world.freshness != Freshness::Everything && !plan.steps.iter().all(|step| is_safe(&step.action)) {
            match (evidence(&plan), &world.freshness) {
                (Some(keys), Freshness::Named(read)) if keys.is_subset(read) => {}
                // Once only, so that a cluster that keeps changing still gets its plan.
                (Some(keys), Freshness::Cached) => return Outcome::Ask(vec![Question::Named(keys)]),
                _ => return Outcome::Ask(vec![Question::Everything]),
            }
        }
        if self.polls {
            self.recheck_within(poll_interval(world));
        }
        plan.recheck_after = self.recheck_after;
        Outcome::Decided(plan)
    }
}

/// Quick while Pods are changing, and slower the longer a wait lasts.
fn poll_interval(world: &World) -> Duration {
    let last_change = world.objects.values().filter_map(|object| object.pod()?.last_change).max();
    let quiet =
        last_change.and_then(|at| world.now.duration_since(at).try_into().ok()).unwrap_or(Duration::ZERO);
    (quiet / 20).clamp(QUICKEST_POLL, SLOWEST_POLL)
}
