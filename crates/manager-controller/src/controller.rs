//! What every reconcile shares, and the reads that the task planner needs.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::api::KubeApi;
use operator_runtime::cache::Cache;
use operator_runtime::queue::Queue;
use operator_runtime::{Context, Error, Key};
use reconcile_core::scylla::manager::{
    ClusterSecret, Credentials, MANAGER_TASK, ManagedCluster, Registration, Task, TaskObject,
};
use reconcile_core::scylla::{Kind, backup};
use reconcile_core::{Fingerprint, ObjectKind};
use scylla_client::Manager;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::cluster_list::ClusterList;
use crate::memory::Memory;
use crate::metrics::{self, count_error};
use crate::settings::Settings;

const READ_DEADLINE: Duration = Duration::from_secs(10);

pub struct Controller {
    pub settings: Settings,
    pub installation: String,
    pub context: Arc<Context<ManagedCluster>>,
    pub manager: Manager,
    pub secrets: Cache<ClusterSecret>,
    /// These three are grouped by their cluster.
    pub task_objects: Cache<TaskObject>,
    pub backups: Cache<Fingerprint>,
    pub restores: Cache<Fingerprint>,
    pub backup_api: KubeApi,
    pub backup_queue: Queue,
    pub cluster_list: ClusterList,
    pub memory: Memory,
}

/// The group of a ScyllaBackup or a ScyllaRestore, and a fingerprint of what a person can change about it.
fn read_inputs(object: &Value) -> Option<(String, Fingerprint)> {
    let read = ["uid", "generation", "deletionTimestamp"].map(|field| &object["metadata"][field]);
    Some((object["spec"]["cluster"].as_str()?.to_owned(), Fingerprint::of(&json!(read))))
}

impl Controller {
    pub fn new(
        settings: Settings,
        installation: String,
        context: Arc<Context<ManagedCluster>>,
    ) -> Result<Self, String> {
        let ca_file =
            Some(settings.manager_ca_file.as_ref()).filter(|_| !settings.manager_ca_file.is_empty());
        let mut manager = Manager::at(&settings.manager_url, ca_file, READ_DEADLINE)?;
        manager.write_deadline = settings.write_deadline();
        operator_runtime::metrics::add_error_source(metrics::MANAGER);
        let secrets = Cache::new(Kind::Secret.resource(), ClusterSecret::read);
        Ok(Self {
            task_objects: Cache::new(MANAGER_TASK, |object| {
                TaskObject::read(object).map(|own| (own.cluster.clone(), own))
            }),
            backups: Cache::new(backup::BACKUP, read_inputs),
            restores: Cache::new(backup::RESTORE, read_inputs),
            backup_api: context.api.with_field_manager(backup::FIELD_MANAGER.name),
            backup_queue: Queue::default(),
            cluster_list: ClusterList::default(),
            memory: Memory::default(),
            settings,
            installation,
            context,
            manager,
            secrets,
        })
    }

    pub async fn read_credentials(
        &self,
        cluster: &ManagedCluster,
    ) -> Result<Option<Result<Credentials, String>>, Error> {
        let Some(name) = cluster.credentials_secret.as_ref().filter(|_| !cluster.opted_out) else {
            return Ok(None);
        };
        let secret = self.context.api.objects(Kind::Secret, &cluster.namespace).get(name).await;
        let secret = secret.map_err(|error| error.during(format_args!("Can't read Secret {name}")))?;
        Ok(Some(Credentials::read(secret.as_ref())))
    }

    /// From a cluster list that was asked for no earlier than `since`.
    pub async fn find_registration(
        &self,
        key: &Key,
        since: Option<Instant>,
    ) -> Result<Option<Registration>, String> {
        let all = self.cluster_list.list(&self.manager, since).await?;
        Ok(Registration::find(&all, &key.to_string(), &self.installation).cloned())
    }

    pub async fn read_manager(
        &self,
        key: &Key,
        cluster: &ManagedCluster,
        since: Option<Instant>,
    ) -> Result<Option<(Registration, Vec<Task>)>, String> {
        if cluster.opted_out {
            return Ok(None);
        }
        let Some(registration) = self.find_registration(key, since).await? else { return Ok(None) };
        let mut tasks = match self.manager.tasks(&registration.id).await.inspect_err(count_error) {
            Ok(tasks) => tasks,
            Err(error)
                if error.is_not_found()
                    && self.find_registration(key, Some(Instant::now())).await?.is_none() =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error.to_string()),
        };
        let learn = async |task: &mut Task| {
            // The failure is shown without its cause, which is asked for again next time.
            if let Ok(runs) = self.manager.history(&registration.id, task).await.inspect_err(count_error) {
                task.learn_history(&runs);
            }
        };
        futures::future::join_all(cluster.lacking_history(&mut tasks).into_iter().map(learn)).await;
        Ok(Some((registration, tasks)))
    }
}
