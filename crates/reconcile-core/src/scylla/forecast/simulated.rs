//! An API server that takes every write, and answers the planner's questions.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::Timestamp;
use scylla_api::json::merge;
use scylla_protocol::RingHost;
use scylla_protocol::ring_view::Outage;
use scylla_protocol::security::Security;
use serde_json::{Map, Value, json};

use super::present::Present;
use crate::scylla::cluster::{Question, UpToDate, World};
use crate::scylla::observed::{
    AGENT_CONFIG_KEY, Cluster, FIELD_MANAGER, NODE_GUARD, Node, Object, USUAL_CONFIG_NAMES, UserConfig,
    Volume, text,
};
use crate::scylla::{Action, Kind, ObjectKey, secret_data};
use crate::{Fingerprint, Plan, decide_now};

pub(super) struct Simulated {
    pub now: Timestamp,
    pub json: BTreeMap<ObjectKey, Value>,
    pub objects: BTreeMap<ObjectKey, Arc<Object>>,
    pub configs: BTreeMap<ObjectKey, Value>,
    /// The hosts in the ring, each with its member.
    pub ring: BTreeMap<String, String>,
    pub assumptions: BTreeSet<String>,
    pub writes: u32,
    pub has_other_datacenters: bool,
    others: BTreeMap<ObjectKey, Value>,
    up_to_date: UpToDate,
    is_live: bool,
    classes: BTreeMap<String, Value>,
    volumes: BTreeMap<String, Volume>,
    nodes: Vec<Node>,
}

impl Simulated {
    /// Takes the objects out of `present`.
    pub fn new(present: &mut Present, now: Timestamp) -> Self {
        let mut simulated = Self {
            now,
            json: BTreeMap::new(),
            objects: BTreeMap::new(),
            configs: present.configs.clone(),
            ring: BTreeMap::new(),
            assumptions: BTreeSet::new(),
            writes: 0,
            has_other_datacenters: false,
            others: std::mem::take(&mut present.others),
            up_to_date: UpToDate::default(),
            is_live: present.is_live,
            classes: present.classes.clone(),
            volumes: present.volumes.clone(),
            nodes: present.nodes.clone(),
        };
        let objects = std::mem::take(&mut present.objects).into_iter();
        for (kind, object) in objects
            .filter(|(_, object)| object["metadata"]["labels"][scylla_api::labels::POD_TYPE] != NODE_GUARD)
        {
            simulated.put(kind.named(text(&object["metadata"]["name"])), object);
        }
        simulated.ring = simulated.recorded_hosts();
        simulated
    }

    pub fn put(&mut self, key: ObjectKey, mut object: Value) {
        self.writes += 1;
        let metadata = json!({"name": key.name, "resourceVersion": self.writes.to_string()});
        merge(&mut object, &json!({"metadata": metadata}));
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = self.new_id().into();
        }
        // A Pod that is made again is there at once, so only a budget of zero is ever spent.
        if key.kind == Kind::PodDisruptionBudget {
            let is_zero = [json!(0), json!("0%")].contains(&object["spec"]["maxUnavailable"]);
            object["status"] = json!({"disruptionsAllowed": u8::from(!is_zero)});
        }
        self.objects.insert(key.clone(), Arc::new(Object::read(key.kind, &object)));
        self.json.insert(key, object);
    }

    pub fn new_id(&self) -> String {
        format!("{}-{}", self.now.as_second(), self.writes)
    }

    pub fn new_address(&self) -> String {
        Ipv4Addr::from(0xf000_0000 | self.writes).to_string()
    }

    pub fn patch(&mut self, key: &ObjectKey, patch: &Value) {
        if let Some(mut object) = self.json.remove(key) {
            merge(&mut object, patch);
            self.put(key.clone(), object);
        }
    }

    pub fn remove(&mut self, key: &ObjectKey) {
        self.objects.remove(key);
        self.writes += u32::from(self.json.remove(key).is_some());
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        let of_kind = self.objects.range(kind.named("")..).take_while(|(key, _)| key.kind == kind);
        of_kind.map(|(key, _)| key.name.clone()).collect()
    }

    pub fn execute(&mut self, action: &Action) {
        match action {
            Action::Create(manifest) | Action::Update { manifest, .. } => {
                self.apply(&manifest.key, &manifest.body)
            }
            Action::Patch { key, patch, .. } => self.patch(key, patch),
            // The Pod that uses it holds it.
            Action::Delete { key, .. } if key.kind == Kind::PersistentVolumeClaim => {
                self.patch(key, &json!({"metadata": {"deletionTimestamp": self.now}}));
            }
            Action::Evict { key, .. } | Action::Delete { key, .. } => self.remove(key),
            Action::Orphan { key, uid, .. } => {
                let owned = self.objects.iter().filter(|(_, object)| object.is_controlled_by(uid));
                for pod in owned.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
                    self.patch(&pod, &json!({"metadata": {"ownerReferences": null}}));
                }
                self.remove(key);
            }
        }
    }

    /// Keeps what others have set, as far as a planner reads it.
    fn apply(&mut self, key: &ObjectKey, body: &Value) {
        let live = self.json.remove(key).unwrap_or_default();
        let restart = &live["spec"]["template"]["metadata"]["annotations"][scylla_api::labels::RESTARTED_AT];
        let mut object = json!({"metadata": live["metadata"], "status": live["status"]});
        if key.kind == Kind::Service {
            let address =
                live["spec"]["clusterIP"].as_str().map_or_else(|| self.new_address(), str::to_owned);
            object["spec"] = json!({"clusterIP": address});
        } else if !restart.is_null() {
            object["spec"]["template"]["metadata"]["annotations"][scylla_api::labels::RESTARTED_AT] =
                restart.clone();
        }
        merge(&mut object, body);
        object["metadata"]["managedFields"] =
            json!([{"manager": FIELD_MANAGER.name, "operation": "Apply", "fieldsV1": field_tree(body)}]);
        let template =
            |set: &Value| set["metadata"]["annotations"][scylla_api::labels::TEMPLATE_HASH].clone();
        if key.kind == Kind::StatefulSet && template(&live) != template(&object) {
            object["status"] = json!({"observedGeneration": i64::MAX, "updateRevision": self.new_id()});
        }
        self.put(key.clone(), object);
    }

    /// That of the templates.
    pub fn security(&self) -> Option<Security> {
        let sets = self.objects.values().filter_map(|object| object.stateful_set());
        sets.map(|set| set.runs_with.security).reduce(Security::strongest)
    }

    pub fn knows_volumes(&self) -> bool {
        !self.volumes.is_empty()
    }

    pub fn has_unlabelled_claims(&self) -> bool {
        self.others.keys().any(|key| key.kind == Kind::PersistentVolumeClaim)
    }

    /// Also gives the world that was planned from.
    pub fn plan(&mut self, cluster: &Arc<Cluster>) -> (Plan<Action>, World) {
        let live_image =
            self.objects.values().find_map(|object| object.stateful_set()?.sidecar_image.as_deref());
        let mut world = World::new(
            Arc::clone(cluster),
            BTreeMap::new(),
            live_image.unwrap_or("sidecar"),
            self.now,
            [0; 32],
        );
        world.has_certificates = false;
        world.refresh(Arc::clone(cluster), self.objects.clone());
        world.up_to_date = std::mem::take(&mut self.up_to_date);
        let decided = decide_now(&mut world, World::plan, |world, questions| {
            let ring = self.ring_view();
            questions.into_iter().for_each(|question| self.answer(question, &ring, world));
        });
        self.up_to_date = std::mem::take(&mut world.up_to_date);
        let plan = decided.unwrap_or_else(|error| {
            let mut plan = Plan::default();
            plan.problem("RequestFailed", format!("The dry run was cut short. {error}."));
            plan
        });
        (plan, world)
    }

    fn answer(&mut self, question: Question, ring: &Arc<[RingHost]>, world: &mut World) {
        match question {
            Question::View { pod, .. } | Question::ViewByAgent { pod, .. } => {
                world.learn_view(pod.clone(), self.view(&pod, ring))
            }
            Question::Object(key) => {
                let given = self.others.get(&key).or(self.configs.get(&key)).cloned();
                let object =
                    given.or_else(|| self.unseen_login(&key, world)).map(|own| Object::read(key.kind, &own));
                if key.kind == Kind::PersistentVolumeClaim
                    && let Some(claim) = self.others.remove(&key)
                {
                    if object.as_ref().and_then(Object::claim).is_some_and(|claim| claim.record.is_none()) {
                        self.assumptions.insert(format!("{key}, which has no record of a host, is empty."));
                    }
                    self.put(key.clone(), claim);
                    self.ring.extend(self.recorded_hosts());
                    return world.learn_object(key.clone(), self.objects.get(&key).cloned());
                }
                world.learn_object(key, object);
            }
            Question::UserConfig(key) => {
                let config = self.configs.get(&key).cloned().or_else(|| self.unseen_config(&key));
                world.learn_user_config(key.clone(), config.map(|object| UserConfig::read(key.kind, object)));
            }
            Question::Schema { pod, .. } => world.learn_schema(pod, Ok(vec!["agreed".to_owned()])),
            Question::LastReplicas { pod, hosts, .. } => {
                self.assumptions
                    .insert("No member that is given up has a keyspace's last replica.".to_owned());
                world.learn_last_replicas(pod, hosts, Ok(Vec::new()));
            }
            Question::Quorums { hosts, .. } => world.learn_quorums(hosts, Ok(Vec::new())),
            Question::Outage { hosts, .. } => {
                self.assumptions
                    .insert("Every keyspace and Raft keep their quorum without any one rack.".to_owned());
                let voters = ring.iter().map(|host| host.host_id.clone()).collect();
                world.learn_outage(hosts, Ok(Outage { lost_quorums: Vec::new(), voters: vec![voters] }));
            }
            Question::Replication { .. } => {
                self.assumptions.insert("No keyspace has replicas in this datacenter any more.".to_owned());
                world.learn_replication(Ok(Default::default()));
            }
            Question::Topology { .. } => {
                self.assumptions.insert("The ring has Raft topology.".to_owned());
                world.learn_topology(Ok(scylla_protocol::Topology::Raft));
            }
            Question::Clients { .. } => {
                self.assumptions.insert(
                    "Every client has the login and the TLS that the cluster will ask for.".to_owned(),
                );
                world.learn_clients(Ok(Vec::new()));
            }
            Question::ForeignLinks { .. } => {
                self.assumptions.insert("The other datacenters change their encryption too.".to_owned());
                world.learn_foreign_links(Ok(Default::default()));
            }
            Question::StorageClass(name) => {
                let assumed = json!({"allowVolumeExpansion": true});
                if !self.classes.contains_key(&name) {
                    self.assumptions.insert("The volumes' StorageClass allows expansion.".to_owned());
                }
                world.learn_storage_class(name.clone(), self.classes.get(&name).or(Some(&assumed)));
            }
            Question::Volume(name) => {
                let mut racks = world.cluster.spec.iter().flat_map(|valid| &valid.spec.datacenter.racks);
                if !self.knows_volumes() && racks.any(|rack| rack.allow_move && rack.placement.is_some()) {
                    self.assumptions.insert(
                        "The volumes suit the placement. A member whose volume doesn't is moved.".to_owned(),
                    );
                }
                let volume = self.volumes.get(&name).cloned().unwrap_or_else(|| Volume::read(&Value::Null));
                world.learn_volume(name.clone(), Some(volume).filter(|_| !self.is_lost(&name)));
            }
            Question::AllVolumes => world.learn_all_volumes(Vec::new()),
            Question::Node(query) => {
                let node = self.nodes.iter().find(|node| query.finds(node)).cloned();
                let node = node.unwrap_or_else(|| Node::read(&Value::Null));
                world.learn_node(query, Some(Node { is_ready: true, ..node }));
            }
            Question::Warning { uid } => world.learn_warning(uid, None),
            Question::Certificate(request) => {
                world.learn_certificate(*request, Err("this is a dry run".to_owned()))
            }
            // The world is fresh.
            Question::Everything | Question::Named(_) | Question::Cluster => {}
        }
    }

    /// The superuser's Secret may be named anything, and so is not among what was read.
    fn unseen_login(&mut self, key: &ObjectKey, world: &World) -> Option<Value> {
        let spec = &world.cluster.spec.as_ref().ok()?.spec;
        let is_users = spec.security.superuser_secret.is_some() || !spec.external_seeds.is_empty();
        (is_users && *key == Kind::Secret.named(world.cluster.superuser_secret())).then(|| {
            self.assumptions.insert(format!("{key} has the superuser's login."));
            json!({"data": secret_data([("username", "name"), ("password", "password")])})
        })
    }

    /// With no cluster to ask, a config that is named and not given is taken to say something of its own.
    fn unseen_config(&mut self, key: &ObjectKey) -> Option<Value> {
        if self.is_live || USUAL_CONFIG_NAMES.contains(&key.name.as_str()) {
            return None;
        }
        self.assumptions.insert(format!("{key} exists, and does not change."));
        let file = format!("name: x{}", Fingerprint::of(&key.name.as_str().into()));
        Some(json!({"data": secret_data([(AGENT_CONFIG_KEY, file.as_str())])}))
    }
}

/// The `fieldsV1` of an apply.
fn field_tree(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(name, value)| (format!("f:{name}"), field_tree(value))).collect::<Map<_, _>>().into()
}
