//! The reads and writes of ScyllaDBManagerTasks.

use std::collections::BTreeSet;
use std::sync::Arc;

use operator_runtime::{Error, Key, Selector, owned};
use reconcile_core::scylla::manager::{Decision, MANAGER_TASK, TaskObject, World, task_statuses};

use crate::controller::Controller;

impl Controller {
    /// Whether the API server has these very ones for the cluster.
    pub async fn are_current(&self, key: &Key, cached: &[Arc<TaskObject>]) -> Result<bool, Error> {
        let identity = |own: &TaskObject| (own.uid.clone(), own.generation);
        let read =
            |object| TaskObject::read(&object).filter(|own| own.cluster == key.name).as_ref().map(identity);
        let live =
            self.context.api.objects(MANAGER_TASK, &key.namespace).list(&Selector::default(), read).await;
        let live = live.map_err(|error| error.during("Can't list ScyllaDBManagerTasks"))?;
        Ok(BTreeSet::from_iter(live) == cached.iter().map(|own| identity(own)).collect())
    }

    /// One that can't be written holds up nothing else, and is tried again at the next resync.
    pub async fn write_statuses(
        &self,
        objects: &[Arc<TaskObject>],
        planned: Option<(&World<'_>, &Decision)>,
    ) {
        for (object, status) in task_statuses(objects, planned, jiff::Timestamp::now()) {
            let key = Key::new(&object.namespace, &object.name);
            match owned::apply_status(&self.context.api, MANAGER_TASK, &key, &object.uid, &status).await {
                Ok(written) => self.task_objects.remember(&written),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}
