//! All that the backup planner knows of one cluster, the questions by which it learns more, and its steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::cluster::Cluster;
use super::declared::{BACKUP, Backup, RESTORE, Restore};
use crate::scylla::CLUSTER;
use crate::scylla::manager::{Call, Registration};
use crate::scylla::schema::{Database, Endpoint, Failure, Statement, Table};
use crate::{Fingerprint, Note, ObjectKey, Resource};

/// Something that the planner needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// Read the cluster, and list its backups and restores, past any cache. Answer with [`World::refresh`].
    Everything,
    /// Read an object in this namespace. Answer with [`World::learn_object`].
    Object(String, ObjectKey),
    /// List the claims of the cluster with this name. Answer by setting [`World::claims`].
    Claims(String),
    /// List Manager's clusters. Answer by setting [`World::registrations`].
    Registrations,
    /// Make this call, which changes nothing. Answer with [`World::learn_answer`].
    Manager(Call),
    /// The same. Answer by setting [`World::storage`], with this fingerprint.
    Storage(Call, Fingerprint),
    /// Connect to any member, and read these tables. Answer by setting [`World::database`].
    Database(Endpoint, Vec<Table>),
    /// Begin this in the background unless it has begun, since it may take hours. Answer in [`World::counts`].
    Count(Count),
    /// List all restores in this namespace. Answer by setting [`World::all_restores`].
    AllRestores,
}

/// Reads every table of a restore.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    /// The restore's name.
    pub restore: String,
    /// It tells this count from an earlier one of that restore.
    pub id: String,
    /// Where to connect.
    pub endpoint: Endpoint,
    /// Each is a `SELECT JSON` of one row.
    pub queries: Vec<String>,
}

/// The object that a status or an event is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are Kubernetes' own words")]
pub struct Target {
    pub resource: Resource,
    pub name: String,
    pub uid: String,
}

/// One step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Write an object. Give the answer to [`World::learn_written`].
    Object(crate::Action),
    /// Apply a status. The same goes for its answer.
    Status(Target, Value),
    /// Publish an event, which is a warning or not.
    Event(Target, Note, bool),
    /// Write to Manager, and then call [`World::note_call`].
    Manager(Call),
    /// Execute a statement on the connection that the database was read over, and then unset [`World::database`].
    /// A refusal that has any of these words means that it was executed before.
    Execute(Statement, &'static [&'static str]),
}

/// Manager's dry run of a backup, in which each agent writes, reads and deletes a file.
#[derive(Clone, Debug)]
pub struct StorageCheck {
    /// Of the settings that it was made with.
    pub of: Fingerprint,
    /// When it has ended.
    pub at: Timestamp,
    /// Manager's words, if it has failed.
    pub outcome: Result<(), String>,
}

/// It has no `Debug`, since it holds Secrets.
pub struct World {
    /// The answer to [`Question::Registrations`].
    pub registrations: Option<Result<Arc<[Registration]>, String>>,
    /// The answer to [`Question::Database`].
    pub database: Option<Result<Database, Failure>>,
    /// The answers to [`Question::Claims`].
    pub claims: BTreeMap<String, Vec<Value>>,
    /// The answers to [`Question::Count`] by restore: nothing while it runs, and then all its rows or a refusal.
    pub counts: BTreeMap<String, Option<Result<Vec<String>, String>>>,
    /// The answer to [`Question::AllRestores`].
    pub all_restores: Option<Vec<Value>>,
    /// The last check of the bucket, to be kept between reconciles. Losing it only repeats that.
    pub storage: Option<StorageCheck>,
    pub(super) installation: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) now: Timestamp,
    pub(super) is_read: bool,
    pub(super) cluster: Option<Cluster>,
    pub(super) backups: BTreeMap<String, Backup>,
    pub(super) restores: BTreeMap<String, Restore>,
    pub(super) objects: BTreeMap<(String, ObjectKey), Option<Value>>,
    pub(super) answers: Vec<(Call, Result<Value, String>)>,
    /// The writes to Manager in this reconcile. It takes a moment to show a start or a stop.
    pub(super) made: Vec<Call>,
}

impl World {
    /// A world of which nothing is known yet.
    pub fn new(installation: &str, namespace: &str, name: &str, now: Timestamp) -> Self {
        let [installation, namespace, name] = [installation, namespace, name].map(str::to_owned);
        let (claims, counts, backups, restores, objects, answers, made) = Default::default();
        let (registrations, database, storage, cluster, is_read) = Default::default();
        Self {
            registrations,
            database,
            claims,
            counts,
            all_restores: None,
            storage,
            installation,
            namespace,
            name,
            now,
            is_read,
            cluster,
            backups,
            restores,
            objects,
            answers,
            made,
        }
    }

    /// Answers [`Question::Everything`], with the objects as the API server returns them.
    pub fn refresh(&mut self, cluster: Option<&Value>, backups: &[Value], restores: &[Value]) {
        (self.cluster, self.is_read) = (cluster.map(Cluster::read), true);
        self.backups = backups.iter().map(Backup::read).map(|own| (own.name.clone(), own)).collect();
        self.restores = restores.iter().map(Restore::read).map(|own| (own.name.clone(), own)).collect();
    }

    /// Answers [`Question::Object`].
    pub fn learn_object(&mut self, namespace: String, key: ObjectKey, object: Option<Value>) {
        self.objects.insert((namespace, key), object);
    }

    /// Takes in the answer to a write. After a deletion there is none, and the object is asked for again.
    pub fn learn_written(&mut self, key: &ObjectKey, object: Option<&Value>) {
        self.objects.remove(&(self.namespace.clone(), key.clone()));
        let Some(object) = object else {
            self.restores.retain(|name, _| key.kind != RESTORE || *name != key.name);
            return;
        };
        let is_own = object["spec"]["cluster"] == *self.name;
        if key.kind == CLUSTER && key.name == self.name {
            self.cluster = Some(Cluster::read(object));
        } else if key.kind == BACKUP && is_own {
            self.backups.insert(key.name.clone(), Backup::read(object));
        } else if key.kind == RESTORE && is_own {
            self.restores.insert(key.name.clone(), Restore::read(object));
        }
    }

    /// Answers [`Question::Manager`].
    pub fn learn_answer(&mut self, call: Call, answer: Result<Value, String>) {
        self.answers.push((call, answer));
    }

    /// Notes a write to Manager, however it has ended.
    pub fn note_call(&mut self, call: &Call) {
        self.answers.clear();
        self.made.push(call.clone());
    }
}
