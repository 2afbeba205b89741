//! ScyllaDBManagerTasks. Each is one more task of its cluster, with a status of its own.

use std::ops::Deref;

use scylla_api::v1alpha1::ScyllaDBManagerTaskSpec;
use serde_json::Value;

use super::declared::{DeclaredTask, FIELD_MANAGER, ManagedCluster};
use crate::Resource;
use crate::scylla::observed::items;
use crate::scylla::{CLUSTER, Declared};

/// The kind of a ScyllaDBManagerTask.
pub const MANAGER_TASK: Resource =
    Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaDBManagerTask", "scylladbmanagertasks");

/// A ScyllaDBManagerTask.
#[derive(Clone, Debug)]
pub struct TaskObject(Declared<ScyllaDBManagerTaskSpec>);

impl Deref for TaskObject {
    type Target = Declared<ScyllaDBManagerTaskSpec>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl TaskObject {
    /// Reads one as the API server returns it, unless it is going, or is the Go operator's copy of a task in a spec.
    pub fn read(object: &Value) -> Option<Self> {
        let is_copy = items(&object["metadata"]["ownerReferences"])
            .iter()
            .any(|owner| owner["kind"] == CLUSTER.kind && owner["controller"] == true);
        let mut own = Declared::read(MANAGER_TASK, object, FIELD_MANAGER, scylla_api::validate_manager_task);
        own.cluster.clone_from(&own.spec.cluster_ref.name);
        (!is_copy && !own.deleting).then_some(Self(own))
    }

    pub(super) fn task(&self, default_location: Option<&str>) -> Option<DeclaredTask> {
        let backup =
            self.spec.as_backup(&self.name).map(|task| DeclaredTask::backup(&task, default_location));
        let task = backup.or_else(|| self.spec.as_repair(&self.name).as_ref().map(DeclaredTask::repair))?;
        Some(DeclaredTask { mistake: self.mistake.clone(), ..task })
    }
}

impl ManagedCluster {
    /// Whether its spec has a task of the same type and name.
    pub(super) fn declares(&self, object: &TaskObject) -> bool {
        object.task(None).is_some_and(|task| self.has_task(&task.key))
    }
}
