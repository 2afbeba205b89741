//! The cluster controller's loop, over the model.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use reconcile_core::scylla::cluster::{self, Question, UpToDate, World};
use reconcile_core::scylla::observed::{Cluster, Object, UserConfig, Volume};
use reconcile_core::scylla::{Action, Kind, ObjectKey};
use reconcile_core::{Outcome, Plan, Refusals, Step};
use scylla_protocol::RingView;
use serde_json::{Value, json};

use crate::certificates::is_about_certificates;
use crate::promises::Verdict;
use crate::store::uid_number;
use crate::{Model, digest};

const MAX_ROUNDS: usize = 30;

pub(crate) type JudgedStep = (Verdict, Step<Action>);

/// What the controller's watches hold.
#[derive(Clone)]
pub struct Cache {
    pub cluster: Option<Arc<Cluster>>,
    pub objects: BTreeMap<ObjectKey, Arc<Object>>,
    pub volumes: Vec<Arc<Volume>>,
}

/// How one reconcile differs from an undisturbed one.
#[derive(Clone, Copy, Default)]
pub struct Mishaps {
    /// It is killed, or the reply is lost, after this many writes.
    pub ends_after: Option<usize>,
    /// The world moves on between a plan and its steps.
    pub is_overtaken: bool,
    /// One bit for each Pod whose sidecar doesn't answer.
    pub silent: u8,
    /// One bit for each Pod whose ScyllaDB gives an empty member list.
    pub blank: u8,
    pub skips_status: bool,
    /// The usual questions are answered before they are asked, which saves most runs of the planner.
    pub reads_ahead: bool,
}

/// What the controller holds in memory. Only the refusals reach a decision; the rest spares work.
#[derive(Clone, Default)]
pub(crate) struct Memo {
    refusals: Refusals,
    cluster: Option<(Rc<Value>, Arc<Cluster>)>,
    usual_questions: BTreeSet<Question>,
    up_to_date: UpToDate,
    last: Option<Rc<(World, Plan<Action>)>>,
}

impl Model {
    fn read_cluster(&mut self) -> Option<Arc<Cluster>> {
        let json = self.store.cluster.as_ref()?;
        if !self.controller.cluster.as_ref().is_some_and(|(known, _)| Rc::ptr_eq(known, json)) {
            self.controller.cluster = Some((Rc::clone(json), Arc::new(Cluster::read(json))));
        }
        self.controller.cluster.as_ref().map(|(_, cluster)| Arc::clone(cluster))
    }

    fn list_objects(&self) -> BTreeMap<ObjectKey, Arc<Object>> {
        let labelled = self.store.objects.iter().filter(|(_, entry)| entry.is_labelled);
        labelled.map(|(key, entry)| (key.clone(), Arc::clone(&entry.read))).collect()
    }

    /// The caches, were they up to date.
    pub fn cache(&mut self) -> Cache {
        Cache {
            cluster: self.read_cluster(),
            objects: self.list_objects(),
            volumes: self.machines.abandoned(),
        }
    }

    /// Takes steps until a plan has none. A `stale` cache learns only of the controller's own writes.
    pub fn reconcile(&mut self, mut stale: Option<Cache>, mishaps: Mishaps) -> Option<()> {
        let mut writes_left = mishaps.ends_after.unwrap_or(usize::MAX);
        self.new_world = None;
        self.controller.refusals = Refusals::default();
        for _ in 0..MAX_ROUNDS {
            let steps = self.plan_round(stale.clone(), mishaps)?;
            if steps.is_empty() {
                return (!mishaps.skips_status).then(|| self.report_last_plan()).flatten();
            }
            if mishaps.is_overtaken {
                self.step_world();
            }
            for step in steps {
                if self.refuses.is_some_and(|refuses| refuses(&step.1.action)) {
                    let why = format!("Can't write {}: a policy denies it", step.1.action.key());
                    self.controller.refusals.record(&step.1, why);
                    break;
                }
                let written = self.take_step(step)?;
                if let Some((cache, key)) = stale.as_mut().zip(written) {
                    cache.objects.insert(key.clone(), Arc::clone(&self.store.objects[&key].read));
                }
                writes_left = writes_left.checked_sub(1).filter(|left| *left > 0)?;
            }
        }
        panic!("Quiet at rest: one reconcile goes on writing");
    }

    /// The next steps, each with what the truth says of it now.
    pub(crate) fn plan_round(&mut self, stale: Option<Cache>, mishaps: Mishaps) -> Option<Vec<JudgedStep>> {
        self.controller.last = None;
        let is_current = stale.is_none();
        let world = self.new_world.take().or_else(|| self.observe(stale, mishaps))?;
        let (world, plan) = self.decide(world, mishaps)?;
        if !plan.steps.is_empty() {
            self.check_restarts_together(plan.steps.iter().map(|step| &step.action));
            self.new_world = world.is_new().then_some(world);
            return Some(plan.steps.into_iter().map(|step| (self.judge(&step.action), step)).collect());
        }
        // A pause withdraws no order, and those of an earlier cluster go with its Services.
        let cluster = uid_number(&world.cluster().uid.as_str().into());
        let mut owners = self.store.of_kind(Kind::Service).filter_map(|(_, service)| service.owner);
        // Nor can one be withdrawn while the API server refuses that write.
        let write = Action::Patch { key: Kind::Service.named(""), version: String::new(), patch: ().into() };
        let can_withdraw =
            self.spec()["paused"] != true && !self.refuses.is_some_and(|refuses| refuses(&write));
        if is_current && can_withdraw && owners.all(|owner| Some(owner) == cluster) {
            self.consent.spec_acted_on = Some(world.cluster().generation);
        }
        self.controller.last = Some(Rc::new((world, plan)));
        Some(Vec::new())
    }

    /// Gives the object that the server sends back, if any. `None` is a failed request.
    pub(crate) fn take_step(&mut self, (verdict, step): JudgedStep) -> Option<Option<ObjectKey>> {
        let written = self.execute(step.action)?;
        if let Some((world, key)) = self.new_world.as_mut().zip(written.as_ref()) {
            world.learn_created(key.clone(), Arc::clone(&self.store.objects[key].read));
        }
        // Keys are random, so what holds a certificate counts only by its name.
        let stored = written.as_ref().filter(|key| !is_about_certificates(key));
        let content = stored.and_then(|key| self.store.objects.get(key)).map(|entry| &entry.json);
        self.written = digest((self.written, step.note.reason, content));
        self.note(format!("operator: {}", step.note.message));
        self.log.push(step.note.message);
        self.hold_to(verdict, step.note.reason);
        Some(written)
    }

    pub fn last_plan(&self) -> Option<&Plan<Action>> {
        self.controller.last.as_ref().map(|last| &last.1)
    }

    pub(crate) fn forget_last_plan(&mut self) {
        self.controller.last = None;
    }

    pub(crate) fn report_last_plan(&mut self) -> Option<()> {
        let (world, plan) = &**self.controller.last.as_ref()?;
        let status = json!(cluster::report(world, plan, world.refusals.notes()).status?);
        self.writes += 1;
        self.written = digest((self.written, &status));
        self.store.set_status("cluster-controller", &world.cluster().uid, status);
        Some(())
    }

    fn observe(&mut self, stale: Option<Cache>, mishaps: Mishaps) -> Option<World> {
        let reads_ahead = mishaps.reads_ahead && stale.is_none();
        let cache = match stale {
            Some(cache) => cache,
            None if reads_ahead => Cache {
                cluster: self.read_cluster(),
                objects: BTreeMap::new(),
                volumes: self.machines.abandoned(),
            },
            None => self.cache(),
        };
        let mut entropy = [7; 32];
        entropy[..8].copy_from_slice(&self.store.version.to_le_bytes());
        let mut world =
            World::new(cache.cluster?, cache.objects, &self.sidecar_image, self.now.time(), entropy);
        world.add_released_volumes(cache.volumes);
        if reads_ahead {
            self.answer(Question::Everything, &mut world, mishaps)?;
            for pod in self.pods.iter().filter(|pod| !pod.template.is_go).map(|pod| &pod.keys.pod.name) {
                world.learn_view(pod.clone(), self.view(pod, mishaps));
            }
        }
        if mishaps.reads_ahead {
            for question in self.controller.usual_questions.clone() {
                self.answer(question, &mut world, mishaps)?;
            }
        }
        Some(world)
    }

    /// The world of an undisturbed reconcile, with every answer that its plan needs.
    pub fn answered_world(&mut self) -> Option<World> {
        let world = self.observe(None, Mishaps::default())?;
        Some(self.decide(world, Mishaps::default())?.0)
    }

    fn decide(&mut self, mut world: World, mishaps: Mishaps) -> Option<(World, Plan<Action>)> {
        world.up_to_date = std::mem::take(&mut self.controller.up_to_date);
        world.refusals.clone_from(&self.controller.refusals);
        for _ in 0..20 {
            match world.plan() {
                Outcome::Decided(plan) => {
                    self.controller.up_to_date = world.up_to_date.clone();
                    return Some((world, plan));
                }
                Outcome::Ask(questions) => {
                    for question in questions {
                        if matches!(
                            &question,
                            Question::UserConfig(_)
                                | Question::Object(ObjectKey { kind: Kind::ConfigMap | Kind::Secret, .. })
                        ) {
                            self.controller.usual_questions.insert(question.clone());
                        }
                        self.answer(question, &mut world, mishaps)?;
                    }
                }
            }
        }
        panic!("the planner keeps asking");
    }

    fn answer(&mut self, question: Question, world: &mut World, mishaps: Mishaps) -> Option<()> {
        match question {
            Question::Everything => {
                self.lists += 1;
                world.refresh(self.read_cluster()?, self.list_objects());
            }
            Question::Named(keys) => {
                let mut found = self.list_objects();
                found.retain(|key, _| keys.contains(key));
                world.refresh_named(self.read_cluster()?, keys, found);
            }
            Question::Cluster => world.learn_cluster(self.read_cluster()?),
            Question::Object(key) => {
                let object = self.store.objects.get(&key).map(|entry| Arc::clone(&entry.read));
                world.learn_object(key, object);
            }
            Question::UserConfig(key) => {
                let object = self
                    .store
                    .objects
                    .get(&key)
                    .map(|entry| UserConfig::read(key.kind, Value::clone(&entry.json)));
                world.learn_user_config(key, object);
            }
            Question::View { pod, .. }
                if self.pod_named(&pod).is_some_and(|index| self.pods[index].template.is_go) =>
            {
                world.learn_view(pod, Err("404 Not Found".to_owned()));
            }
            Question::View { pod, .. } => world.learn_view(pod.clone(), self.view(&pod, mishaps)),
            Question::ViewByAgent { pod, .. } => {
                let view = self.view(&pod, mishaps).map(|mut view| {
                    view.pod_uid.clear();
                    view
                });
                world.learn_view(pod, view);
            }
            Question::Schema { pod, .. } => {
                let versions = self.view(&pod, mishaps).map(|_| self.ring.schema_versions());
                world.learn_schema(pod, versions);
            }
            Question::LastReplicas { pod, hosts, .. } => {
                let indexes: Vec<_> = hosts.iter().filter_map(|id| self.ring.find(id)).collect();
                let keyspaces =
                    Vec::from_iter(self.ring.has_last_replica(&indexes).then(|| "shop".to_owned()));
                let answer = self.view(&pod, mishaps).map(|_| keyspaces);
                world.learn_last_replicas(pod, hosts, answer);
            }
            Question::Quorums { pod, hosts, .. } => {
                let down: Vec<_> = hosts.iter().filter_map(|id| self.ring.find(id)).collect();
                let lost = Vec::from_iter(
                    (!self.ring.has_quorums(|host| !down.contains(&host))).then(|| "shop".to_owned()),
                );
                world.learn_quorums(hosts, self.view(&pod, mishaps).map(|_| lost));
            }
            Question::Outage { pod, hosts, .. } => {
                let outage = self.view(&pod, mishaps).map(|_| self.outage(&hosts));
                world.learn_outage(hosts, outage);
            }
            Question::Replication { pod, .. } => {
                world.learn_replication(self.view(&pod, mishaps).map(|_| self.schema.replication()));
            }
            Question::Topology { .. } => world.learn_topology(Ok(self.ring.topology)),
            Question::Clients { pod, .. } => {
                world.learn_clients(self.view(&pod, mishaps).map(|_| self.clients()))
            }
            Question::ForeignLinks { pod, .. } => {
                world.learn_foreign_links(self.view(&pod, mishaps).map(|_| self.foreign_links()));
            }
            Question::Certificate(request) => {
                let issued = self.issued.issue(&request);
                world.learn_certificate(*request, issued);
            }
            Question::StorageClass(name) => world
                .learn_storage_class(name, Some(&json!({"allowVolumeExpansion": self.machines.can_expand}))),
            Question::Volume(name) => {
                let found = self.machines.volumes.iter().find(|volume| volume.name == name);
                world.learn_volume(name, found.and_then(|volume| volume.object.as_deref().cloned()));
            }
            Question::AllVolumes => {
                let all = self.machines.volumes.iter().filter_map(|volume| volume.object.as_deref().cloned());
                world.learn_all_volumes(all.collect());
            }
            Question::Node(query) => world.learn_node(query.clone(), self.machines.node(&query.value)),
            Question::Warning { uid } => {
                let number = uid.strip_prefix("uid-").and_then(|number| number.parse().ok());
                let pod = self.pods.iter().find(|pod| Some(pod.uid) == number);
                world.learn_warning(uid, pod.and_then(|pod| pod.warning.clone()));
            }
        }
        Some(())
    }

    pub(crate) fn view(&self, name: &str, mishaps: Mishaps) -> Result<RingView, String> {
        let found = self.pods.iter().enumerate().find(|(_, pod)| pod.keys.pod.name == name);
        let (index, pod) = found.ok_or("no route to host")?;
        let bit = 1 << (index % 8);
        let sidecar =
            pod.sidecar.as_ref().filter(|_| mishaps.silent & bit == 0).ok_or("connection refused")?;
        let mut view = sidecar.view(&self.ring);
        view.pod_uid = format!("uid-{}", pod.uid);
        view.can_recover.take_if(|_| pod.template.is_go);
        if mishaps.blank & bit != 0 && view.ring.take().is_some() {
            view.phase = Default::default();
        }
        let Some(changes) = self.view_overrides.get(name) else { return Ok(view) };
        let mut view = json!(view);
        view.as_object_mut().unwrap().extend(changes.clone()?.as_object().unwrap().clone());
        Ok(serde_json::from_value(view).unwrap())
    }

    pub(crate) fn execute(&mut self, action: Action) -> Option<Option<ObjectKey>> {
        self.writes += 1;
        let has_uid = |key: &ObjectKey, uid: &str| {
            self.store.objects.get(key).is_some_and(|entry| entry.json["metadata"]["uid"] == uid)
        };
        match action {
            Action::Create(manifest) if !self.store.objects.contains_key(&manifest.key) => {
                self.store.apply(&manifest.key, manifest.body);
                return Some(Some(manifest.key));
            }
            // Like the real one, an apply creates whatever version it names.
            Action::Update { manifest, version }
                if !self.store.objects.contains_key(&manifest.key)
                    || self.store.is_at(&manifest.key, &version) =>
            {
                self.store.apply(&manifest.key, manifest.body);
                return Some(Some(manifest.key));
            }
            Action::Patch { key, version, patch } if self.store.is_at(&key, &version) => {
                self.store.patch(&key, &patch);
                return Some(Some(key));
            }
            Action::Evict { key, uid } if has_uid(&key, &uid) => self.evict(&key.name)?,
            Action::Orphan { key, uid, version }
                if has_uid(&key, &uid) && self.store.is_at(&key, &version) =>
            {
                self.store.orphan(&key);
            }
            Action::Delete { key, uid, version, force }
                if has_uid(&key, &uid) && self.store.is_at(&key, &version) =>
            {
                if force {
                    self.store.remove(key.kind, &key.name)
                } else {
                    self.store.delete(&key)
                }
                self.forget_removed_pods();
            }
            Action::Delete { key, version, .. } if key.kind == Kind::PersistentVolume => {
                let mut volumes = self.machines.volumes.iter_mut();
                volumes
                    .find(|volume| volume.name == key.name && volume.version() == version)?
                    .object
                    .take()?;
            }
            _ => return None,
        }
        Some(None)
    }
}
