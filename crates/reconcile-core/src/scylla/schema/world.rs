//! All that the schema planner knows of one cluster, and the questions by which it learns more.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::database::{Database, Table};
use super::declared::{KEYSPACE, Keyspace, ROLE, Role, SchemaCluster};
use crate::scylla::certificate::KeyPair;
use crate::scylla::{Login, ObjectKey};
use crate::{Fingerprint, Resource};

/// Something that the planner needs and no cache holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// Read the cluster, and list its roles and keyspaces, past the caches. Answer with [`World::refresh`].
    Everything,
    /// Read a Secret or a ConfigMap. Answer with [`World::learn_object`].
    Object(ObjectKey),
    /// Connect to any member, and read these tables. Answer by setting [`World::database`].
    Database(Endpoint, Vec<Table>),
}

/// How to connect to CQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The client Service's name.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Absent for a plain port.
    pub tls: Option<Tls>,
    /// To be tried in order.
    pub logins: Vec<Login>,
}

/// Whom to trust, and what to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// In PEM. A certificate of theirs must have `name`.
    pub authorities: String,
    /// A name that every member is known by.
    pub name: String,
    /// In PEM. This very certificate is trusted too, whoever has signed it.
    pub known_certificate: String,
    /// The client's own certificate.
    pub identity: Option<KeyPair>,
}

/// Why the database was not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A member has refused each login.
    LoginRefused,
    /// Anything else, in words.
    Other(String),
}

/// How far an [`Upkeep`](super::Upkeep) has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the words say it")]
pub enum UpkeepState {
    Running,
    Done,
    Failed(String),
}

/// It has no `Debug`, since it holds Secrets.
#[derive(Clone)]
pub struct World {
    /// Absent if there is no such ScyllaCluster.
    pub cluster: Option<Arc<SchemaCluster>>,
    /// The answer to [`Question::Database`]. Unset it after each statement.
    pub database: Option<Result<Database, Failure>>,
    /// Each keyspace's last upkeep, by its name in ScyllaDB. Losing these only repeats one.
    pub upkeep: BTreeMap<String, (Fingerprint, UpkeepState)>,
    pub(super) roles: BTreeMap<String, Arc<Role>>,
    pub(super) keyspaces: BTreeMap<String, Arc<Keyspace>>,
    pub(super) objects: BTreeMap<ObjectKey, Option<Value>>,
    pub(super) is_fresh: bool,
    pub(super) now: Timestamp,
    pub(super) entropy: [u8; 32],
}

impl World {
    /// A world as cached, with the objects by name. Passwords are made from `entropy`, which must be secret and random.
    pub fn new(
        cluster: Option<Arc<SchemaCluster>>,
        roles: BTreeMap<String, Arc<Role>>,
        keyspaces: BTreeMap<String, Arc<Keyspace>>,
        now: Timestamp,
        entropy: [u8; 32],
    ) -> Self {
        let (upkeep, objects) = Default::default();
        Self { cluster, database: None, upkeep, roles, keyspaces, objects, is_fresh: false, now, entropy }
    }

    /// Answers [`Question::Everything`], with the objects as the API server returns them.
    pub fn refresh(&mut self, cluster: Option<&Value>, roles: &[Value], keyspaces: &[Value]) {
        self.cluster = cluster.map(|object| SchemaCluster::read(object).into());
        (self.roles, self.keyspaces, self.is_fresh) = (BTreeMap::new(), BTreeMap::new(), true);
        // The new objects may need more of its tables.
        self.database = None;
        roles.iter().for_each(|object| self.learn_written(ROLE, object));
        keyspaces.iter().for_each(|object| self.learn_written(KEYSPACE, object));
    }

    /// Answers [`Question::Object`].
    pub fn learn_object(&mut self, key: ObjectKey, object: Option<Value>) {
        self.objects.insert(key, object);
    }

    /// Takes in the answer to a write of a role or a keyspace.
    pub fn learn_written(&mut self, resource: Resource, object: &Value) {
        if resource == ROLE {
            let role = Role::read(object);
            self.roles.insert(role.name.clone(), role.into());
        } else {
            let keyspace = Keyspace::read(object);
            self.keyspaces.insert(keyspace.name.clone(), keyspace.into());
        }
    }
}
