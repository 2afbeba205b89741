//! A ScyllaBackup and a ScyllaRestore, and the record on each of how far it has got.

use std::ops::Deref;

use jiff::Timestamp;
use scylla_api::v1alpha1::{ScyllaBackupSpec, ScyllaRestoreSpec};
use scylla_api::{FieldError, labels};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::scylla::Declared;
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::BACKUPS_FIELD_MANAGER;
use crate::{FieldManager, Metadata, Resource};

/// The field manager of this planner's writes. The task planner has its own part of a cluster's status.
pub const FIELD_MANAGER: FieldManager = FieldManager::new(BACKUPS_FIELD_MANAGER, labels::MANAGED_HASH);
/// The kind of a ScyllaBackup.
pub const BACKUP: Resource = Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaBackup", "scyllabackups");
/// The kind of a ScyllaRestore.
pub const RESTORE: Resource =
    Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaRestore", "scyllarestores");
pub(super) const FINALIZER: &str = "scylla-operator.scylladb.com/manager-task";

/// A keyspace and one of its tables.
pub(super) type TableName = (String, String);

pub(super) type Backup = Run<ScyllaBackupSpec>;
pub(super) type Restore = Run<ScyllaRestoreSpec>;

/// A restore goes through these in order. A backup has a record only once it is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Stage {
    #[default]
    Schema,
    Truncate,
    /// Its task is to be created.
    Start,
    Rows,
    Count,
    Done,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    /// That of the object. A copy of it has another.
    pub uid: String,
    pub stage: Stage,
    /// Manager's ID for the cluster that it runs in.
    pub cluster_id: String,
    pub snapshot: String,
    pub location: Vec<String>,
    /// The tables that a restore creates, and those that exist and get rows too.
    pub new_tables: Vec<TableName>,
    pub old_tables: Vec<TableName>,
    pub truncates: bool,
    pub bytes: i64,
    pub rows: Option<i64>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl Record {
    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.new_tables.iter().chain(&self.old_tables)
    }

    /// Its part of the status.
    pub fn fields(&self) -> Value {
        let time = |time: Option<Timestamp>| time.map(|time| format!("{time:.0}"));
        json!({
            "snapshot": self.snapshot,
            "location": self.location,
            "sizeBytes": self.bytes,
            "progressPercent": if self.stage > Stage::Rows { 100 } else { 0 },
            "rows": self.rows,
            "startTime": time(self.start),
            "completionTime": time(self.end),
        })
    }
}

#[derive(Debug)]
pub(super) struct Run<Spec> {
    declared: Declared<Spec>,
    pub metadata: Metadata,
    /// It may be that of the object which this is a copy of.
    pub stored: Option<Record>,
}

impl<Spec> Deref for Run<Spec> {
    type Target = Declared<Spec>;

    fn deref(&self) -> &Declared<Spec> {
        &self.declared
    }
}

impl<Spec: DeserializeOwned + Default> Run<Spec> {
    fn read_as(resource: Resource, object: &Value, validate: fn(&Spec) -> Vec<FieldError>) -> Self {
        let stored = object["metadata"]["annotations"][labels::RUN_RECORD].as_str();
        Self {
            declared: Declared::read(resource, object, FIELD_MANAGER.name, |_, spec| validate(spec)),
            metadata: Metadata::read(object, FIELD_MANAGER),
            // One that can't be read must not pass for none.
            stored: stored.map(|text| serde_json::from_str(text).unwrap_or_default()),
        }
    }
}

impl Backup {
    pub fn read(object: &Value) -> Self {
        Self::read_as(BACKUP, object, scylla_api::validate_backup)
    }
}

impl Restore {
    pub fn read(object: &Value) -> Self {
        Self::read_as(RESTORE, object, scylla_api::validate_restore)
    }
}

impl<Spec> Run<Spec> {
    pub fn record(&self) -> Option<&Record> {
        self.stored.as_ref().filter(|record| record.uid == self.uid)
    }

    pub fn is_done(&self) -> bool {
        self.record().is_some_and(|record| record.stage == Stage::Done)
    }

    /// A namespace that is brought back from a backup of its objects must not restore again.
    pub fn check_is_original(&self) -> Result<(), Obstacle> {
        if self.stored.is_none() || self.record().is_some() {
            return Ok(());
        }
        let message = format!(
            "This is a copy of another {}, and does nothing. To run it, remove the annotation {}.",
            self.resource,
            labels::RUN_RECORD
        );
        Err(Obstacle::problem("Copied", message))
    }

    /// What it has said last, if that is a problem.
    pub fn stalled(&self) -> Option<&crate::Condition> {
        self.holding("Stalled")
    }

    /// The same, unless it is a failed request, which may pass by itself.
    pub fn problem(&self) -> Option<&crate::Condition> {
        self.stalled().filter(|own| own.reason != "RequestFailed")
    }

    /// What is wrong, or what it waits for.
    pub fn news(&self) -> &str {
        let ready = self.conditions.iter().find(|own| own.kind == "Ready");
        ready
            .map(|own| own.message.as_str())
            .filter(|words| !words.is_empty())
            .unwrap_or("It has yet to begin.")
    }

    pub fn task_name(&self) -> String {
        format!("{}-{}", self.name, self.uid.get(..8).unwrap_or(&self.uid))
    }
}
