//! Reads what the task planner needs.

use operator_runtime::api::Resource;
use operator_runtime::cache::Key;
use operator_runtime::http::CallError;
use reconcile_core::scylla::manager::{Credentials, ManagedCluster, Registration, Task};
use tokio::time::Instant;

use crate::Controller;

pub type InManager = Result<Option<(Registration, Vec<Task>)>, String>;

impl Controller {
    pub async fn read_cluster(&self, key: &Key) -> Result<Option<ManagedCluster>, CallError> {
        let found = self.api.get(&Resource::scylla_cluster().at(&key.namespace, &key.name)).await?;
        Ok(found.as_ref().map(ManagedCluster::read))
    }

    pub async fn read_credentials(
        &self,
        cluster: &ManagedCluster,
    ) -> Result<Option<Result<Credentials, String>>, CallError> {
        let Some(name) = cluster.credentials_secret.as_ref().filter(|_| !cluster.opted_out) else {
            return Ok(None);
        };
        let secret = self.api.get(&Resource::new("v1", "Secret").at(&cluster.namespace, name)).await?;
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
    ) -> InManager {
        if cluster.opted_out {
            return Ok(None);
        }
        let Some(registration) = self.find_registration(key, since).await? else { return Ok(None) };
        let mut tasks = match self.manager.tasks(&registration.id).await {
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
            if let Ok(runs) = self.manager.history(&registration.id, task).await {
                task.learn_history(&runs);
            }
        };
        futures::future::join_all(cluster.lacking_history(&mut tasks).into_iter().map(learn)).await;
        Ok(Some((registration, tasks)))
    }
}
