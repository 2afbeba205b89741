//! The schema controller's loop, over the ScyllaDB stand-in's own roles.

use std::collections::BTreeMap;

use reconcile_core::scylla::schema::{
    self, Action, Database, Endpoint, Failure, KEYSPACE, Question, ROLE, Table, UpkeepState, UpkeepTask,
    World,
};
use reconcile_core::scylla::{Kind, Login};
use reconcile_core::{Fingerprint, Outcome, Refusals, Resource};
use scylla_api::json::merge;
use scylla_protocol::ring_view::Replication;
use serde_json::{Value, json};
use stand_ins::roles::Roles;

use crate::Model;

#[derive(Clone, Default)]
pub struct Schema {
    pub roles: Roles,
    /// Each keyspace's replicas by datacenter, and whether it has tablets.
    pub keyspaces: BTreeMap<String, (BTreeMap<String, u32>, bool)>,
    /// The statements, repairs and cleanups that have taken effect, without passwords.
    pub done: Vec<String>,
    /// The ScyllaRoles and ScyllaKeyspaces, by kind and name.
    pub objects: BTreeMap<(&'static str, String), Value>,
    /// Whether the controller is, for as long as the world settles.
    pub is_down: bool,
    pub repairs_hang: bool,
    upkeep: BTreeMap<String, (Fingerprint, UpkeepState)>,
}

impl Schema {
    pub fn execute(&mut self, text: &str) -> Result<(), String> {
        let name = || text.split('"').nth(1).unwrap().to_owned();
        let replicas = || {
            let options = text.split(['{', '}']).nth(1).unwrap().split(", ").skip(1);
            let pairs = options.map(|option| option.split_once(": ").unwrap());
            pairs.map(|(name, count)| (name.replace('\'', ""), count.parse().unwrap())).collect()
        };
        if text.starts_with("CREATE KEYSPACE") {
            self.keyspaces.entry(name()).or_insert((replicas(), !text.contains("'enabled': false")));
        } else if text.starts_with("ALTER KEYSPACE") {
            self.keyspaces.get_mut(&name()).unwrap().0 = replicas();
        } else if text.starts_with("DROP KEYSPACE") {
            self.keyspaces.remove(&name());
            self.roles.revoke_all_on(&name());
        } else {
            let exists = |on: &str| on.split('/').nth(1).is_none_or(|name| self.keyspaces.contains_key(name));
            self.roles.execute(text, exists)?;
        }
        Ok(())
    }

    /// The controller forgets its repairs.
    pub fn restart(&mut self) {
        self.upkeep.clear();
        self.repairs_hang = false;
    }

    /// Those that hang succeed, and no later one hangs.
    pub fn end_repairs(&mut self) {
        self.upkeep.values_mut().for_each(|(_, state)| *state = UpkeepState::Done);
        self.repairs_hang = false;
    }

    pub(crate) fn replication(&self) -> Replication {
        let mut keyspaces =
            BTreeMap::from_iter(self.keyspaces.iter().map(|(name, own)| (name.clone(), own.0.clone())));
        keyspaces.values_mut().for_each(|counts| counts.retain(|_, count| *count > 0));
        Replication { datacenter: "dc".into(), keyspaces }
    }

    fn all(&self, resource: Resource) -> Vec<Value> {
        let own = self.objects.iter().filter(|((kind, _), _)| *kind == resource.kind);
        own.map(|(_, object)| object.clone()).collect()
    }
}

impl Model {
    /// Makes or edits a ScyllaRole or a ScyllaKeyspace of the cluster.
    pub fn declare(&mut self, resource: Resource, name: &str, mut spec: Value) {
        spec["cluster"] = "db".into();
        let (uid, created) = (format!("uid-{}", self.store.next_version()), self.now.time());
        let metadata = json!({"namespace": "ns", "name": name, "uid": uid, "creationTimestamp": created});
        let object =
            self.schema.objects.entry((resource.kind, name.into())).or_insert(json!({"metadata": metadata}));
        let generation = object["metadata"]["generation"].as_u64().unwrap_or_default() + 1;
        object["spec"] = spec;
        self.change_declared(resource, name, &json!({"metadata": {"generation": generation}}));
    }

    pub fn delete_declared(&mut self, resource: Resource, name: &str) {
        self.change_declared(resource, name, &json!({"metadata": {"deletionTimestamp": self.now.time()}}));
    }

    fn change_declared(&mut self, resource: Resource, name: &str, patch: &Value) -> Value {
        let key = (resource.kind, name.to_owned());
        let mut object = self.schema.objects.remove(&key).unwrap();
        merge(&mut object, patch);
        object["metadata"]["resourceVersion"] = self.store.next_version().to_string().into();
        if object["metadata"]["deletionTimestamp"].is_null()
            || object["metadata"]["finalizers"][0].is_string()
        {
            self.schema.objects.insert(key, object.clone());
        }
        object
    }

    /// Hashing passwords is slow, so a schedule runs that controller only while Manager lacks its login.
    pub(crate) fn make_managers_role(&mut self) {
        let login = self.store.get(Kind::Secret, "db-manager-login");
        if login
            .is_none_or(|own| own["metadata"]["annotations"][scylla_api::labels::PASSWORD_IS_SET].is_null())
        {
            self.reconcile_schema(usize::MAX);
        }
    }

    /// Runs the controller for a cluster that joins or leaves another's ring. Says whether it has changed anything.
    pub(crate) fn see_to_replicas(&mut self) -> bool {
        let Some(cluster) = self.store.cluster.as_ref().filter(|_| !self.schema.is_down) else {
            return false;
        };
        let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
        let has_joined = conditions.any(|own| own["type"] == "Replicated" && own["status"] == "True");
        let is_retiring = self.wanted_members().is_empty() && !self.ring.foreign.is_empty();
        if !is_retiring && (has_joined || cluster["spec"]["externalSeeds"][0].is_null()) {
            return false;
        }
        self.report_last_plan();
        let before = self.store.version;
        self.reconcile_schema(usize::MAX) > 0 || before != self.store.version
    }

    /// Takes steps until a plan has none, or the controller is killed after `writes`. Gives how many it has taken.
    pub fn reconcile_schema(&mut self, writes: usize) -> usize {
        let mut entropy = [9; 32];
        entropy[..8].copy_from_slice(&self.store.version.to_le_bytes());
        let mut world = World::new(None, BTreeMap::new(), BTreeMap::new(), self.now.time(), entropy);
        world.refresh(self.store.cluster.as_deref(), &self.schema.all(ROLE), &self.schema.all(KEYSPACE));
        let (mut refusals, mut taken) = (Refusals::default(), 0);
        for _ in 0..100 {
            world.upkeep.clone_from(&self.schema.upkeep);
            let plan = match schema::plan(&world, &refusals) {
                Outcome::Decided(plan) => plan,
                Outcome::Ask(questions) => {
                    questions.into_iter().for_each(|question| self.answer_about_schema(question, &mut world));
                    continue;
                }
            };
            if plan.steps.is_empty() {
                if let Some((status, cluster)) = schema::report(&world, &plan).status.zip(world.cluster) {
                    self.store.set_status(schema::FIELD_MANAGER.name, &cluster.uid, json!(status));
                }
                return taken;
            }
            for step in plan.steps {
                if let Err(why) = self.take_schema_step(&step.action, &mut world) {
                    refusals.record(&step, why);
                    break;
                }
                self.note(format!("schema-controller: {}", step.note.message));
                taken += 1;
                if taken == writes {
                    self.schema.upkeep.clear();
                    return taken;
                }
            }
        }
        panic!("Quiet at rest: the schema controller goes on writing");
    }

    fn answer_about_schema(&mut self, question: Question, world: &mut World) {
        match question {
            Question::Everything => panic!("it has read everything"),
            Question::Object(key) => {
                world.learn_object(key.clone(), self.store.get(key.kind, &key.name).cloned())
            }
            Question::Database(endpoint, tables) => {
                world.database = Some(self.read_tables(&endpoint, &tables))
            }
        }
    }

    fn read_tables(&mut self, endpoint: &Endpoint, tables: &[Table]) -> Result<Database, Failure> {
        // The sidecar has given the first boot the login of the applied Secret.
        if let Some(first) = endpoint.logins.first().filter(|_| self.schema.roles == Roles::default()) {
            let hash = first.hash([1; 12]).map(|hash| hash.expose().to_owned());
            self.schema.roles.boot(&(first.username.clone(), hash), true);
        }
        let works = |login: &&Login| self.schema.roles.lets_in(&login.username, login.password.expose());
        let mut database = Database::default();
        database.login = endpoint.logins.iter().find(works).cloned();
        if database.login.is_none() && !endpoint.logins.is_empty() {
            return Err(Failure::LoginRefused);
        }
        for &table in tables {
            let name = table.query().split(" FROM ").nth(1).unwrap().split(['.', ' ']).nth(1).unwrap();
            let rows = self.schema.roles.rows(name).unwrap_or_else(|| self.rows_of(table));
            rows.iter().for_each(|row| database.add(table, &row.to_string()).unwrap());
        }
        Ok(database)
    }

    fn rows_of(&self, table: Table) -> Vec<Value> {
        let keyspaces = self.schema.keyspaces.iter().map(|(name, (replicas, has_tablets))| {
            let mut options = Value::from_iter(replicas.iter().map(|(name, count)| (name, count.to_string())));
            let class = if replicas.contains_key("replication_factor") { "Simple" } else { "NetworkTopology" };
            options["class"] = format!("org.apache.cassandra.locator.{class}Strategy").into();
            json!({"keyspace_name": name, "table_name": "rows", "replication": options, "initial_tablets": has_tablets.then_some(0)})
        });
        let own = self.ring.members().map(|(_, host)| ("dc", host.address.to_string(), host.is_up));
        let hosts =
            own.chain(self.ring.foreign.iter().map(|is_up| ("other", "192.0.2.1".to_owned(), *is_up)));
        match table {
            Table::Local => vec![json!({"data_center": "dc"})],
            Table::Tablets | Table::Views => Vec::new(),
            Table::Topology => Vec::from_iter(
                self.ring.members().map(|(_, host)| json!({"datacenter": "dc", "rack": host.rack(), "node_state": "normal"})),
            ),
            Table::ClusterStatus => hosts
                .map(|(dc, peer, up)| json!({"peer": peer, "dc": dc, "up": up, "status": "NORMAL", "excluded": dc == "other" && self.ring.has_excluded_foreign}))
                .collect(),
            _ => keyspaces.collect(),
        }
    }

    fn take_schema_step(&mut self, action: &Action, world: &mut World) -> Result<(), String> {
        match action {
            Action::Secret(write) => {
                self.execute(write.clone()).ok_or("the API server refuses")?;
                let key = write.key();
                world.learn_object(key.clone(), self.store.get(key.kind, &key.name).cloned());
            }
            Action::Execute(statement) => {
                world.database = None;
                self.schema.execute(statement.expose())?;
                self.schema.done.push(format!("{statement:?}"));
            }
            Action::Begin(upkeep) => {
                let task = if upkeep.task == UpkeepTask::Repair { "repair" } else { "cleanup" };
                self.schema.done.push(format!("{task} {}", upkeep.keyspace));
                let state = if self.schema.repairs_hang { UpkeepState::Running } else { UpkeepState::Done };
                self.schema.upkeep.insert(upkeep.keyspace.clone(), (upkeep.id, state));
            }
            Action::Forget(keyspace) => drop(self.schema.upkeep.remove(keyspace)),
            Action::Patch { resource, name, version, patch } => {
                assert_eq!(
                    self.schema.objects[&(resource.kind, name.clone())]["metadata"]["resourceVersion"],
                    *version
                );
                world.learn_written(*resource, &self.change_declared(*resource, name, patch));
            }
            Action::Status { resource, name, status, .. } => {
                let entry = crate::store::status_entry(schema::FIELD_MANAGER.name, status);
                self.change_declared(*resource, name, &json!({"status": null}));
                let patch = json!({"metadata": {"managedFields": [entry]}, "status": status});
                world.learn_written(*resource, &self.change_declared(*resource, name, &patch));
            }
        }
        Ok(())
    }
}
