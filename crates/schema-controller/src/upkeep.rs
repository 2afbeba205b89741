//! The repairs and cleanups that run in the background.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use operator_runtime::Key;
use reconcile_core::Fingerprint;
use reconcile_core::scylla::schema::{Upkeep, UpkeepState, UpkeepTask};
use scylla_client::Scylla;

/// A failed one is then begun again.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

type States = BTreeMap<String, (Fingerprint, UpkeepState)>;

/// By cluster, and then by keyspace.
#[derive(Default)]
pub struct Upkeeps(Mutex<HashMap<Key, States>>);

impl Upkeeps {
    pub fn lock(&self) -> MutexGuard<'_, HashMap<Key, States>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, cluster: &Key) -> States {
        self.lock().get(cluster).cloned().unwrap_or_default()
    }

    pub fn begin(self: &Arc<Self>, cluster: &Key, upkeep: Upkeep) {
        let (this, cluster) = (Arc::clone(self), cluster.clone());
        this.lock()
            .entry(cluster.clone())
            .or_default()
            .insert(upkeep.keyspace.clone(), (upkeep.id, UpkeepState::Running));
        tokio::spawn(async move {
            let state = run(&upkeep).await.map_or_else(UpkeepState::Failed, |()| UpkeepState::Done);
            tracing::info!(%cluster, keyspace = upkeep.keyspace, task = ?upkeep.task, ?state, "An upkeep has ended");
            let entry = (upkeep.id, state);
            this.lock().get_mut(&cluster).map(|states| states.insert(upkeep.keyspace.clone(), entry.clone()));
            if entry.1 != UpkeepState::Done {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                this.lock()
                    .get_mut(&cluster)
                    .into_iter()
                    .for_each(|states| states.retain(|_, own| *own != entry));
            }
        });
    }
}

/// One member after the other, so that clients keep the rest.
async fn run(upkeep: &Upkeep) -> Result<(), String> {
    let Upkeep { task, keyspace, tablet_tables, members, token, .. } = upkeep;
    if members.is_empty() {
        return Err("ScyllaDB lists no member of this datacenter".to_owned());
    }
    for address in members {
        let (scylla, failed) =
            (Scylla::behind_agent(*address, token.expose()), |why| format!("at {address}: {why}"));
        match (task, tablet_tables) {
            (UpkeepTask::Cleanup, _) => scylla.clean_up_keyspace(keyspace).await.map_err(failed)?,
            (UpkeepTask::Repair, None) if scylla.repair_vnodes(keyspace).await.map_err(failed)? => {}
            (UpkeepTask::Repair, None) => return Err(format!("the log of the member at {address} says why")),
            (UpkeepTask::Repair, Some(tables)) => {
                for table in tables {
                    scylla.repair_tablets(keyspace, table).await.map_err(failed)?;
                }
                break;
            }
        }
    }
    Ok(())
}
