//! Manager's list of clusters. One read serves the whole fleet.

use std::sync::Arc;
use std::time::Duration;

use operator_runtime::cache::Key;
use operator_runtime::retry::Backoff;
use reconcile_core::scylla::manager::{self, Registration};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Controller;
use crate::manager::Manager;

/// Long enough for the whole fleet to share one failure, and too short for it to outlast its cause.
const ERROR_LIFETIME: Duration = Duration::from_secs(2);

pub type Listing = Result<Arc<[Registration]>, String>;

#[derive(Default)]
pub struct ClusterList {
    /// The last list, when it was asked for, and when it came.
    last: std::sync::Mutex<Option<(Instant, Instant, Listing)>>,
    reading: Mutex<()>,
}

impl ClusterList {
    fn last_since(&self, since: Option<Instant>) -> Option<Listing> {
        let last = self.last.lock().ok()?;
        let (asked, came, listing) = last.as_ref()?;
        (Some(*asked) >= since && (listing.is_ok() || came.elapsed() < ERROR_LIFETIME))
            .then(|| listing.clone())
    }

    /// A list that was asked for no earlier than `since`. Callers that wait together share one.
    pub async fn list(&self, manager: &Manager, since: Option<Instant>) -> Listing {
        if let Some(listing) = self.last_since(since) {
            return listing;
        }
        let _turn = self.reading.lock().await;
        if let Some(listing) = self.last_since(since) {
            return listing;
        }
        let asked = Instant::now();
        let listing = manager.clusters().await.map(Arc::from).map_err(|error| error.to_string());
        if let Ok(mut last) = self.last.lock() {
            *last = Some((asked, Instant::now(), listing.clone()));
        }
        listing
    }
}

impl Controller {
    /// Lists Manager's clusters, and queues ours: those in Kubernetes, and those that only Manager has.
    pub async fn resync_for_ever(&self) {
        let resync = self.settings.resync();
        let (mut backoff, mut last_error) = (Backoff::new(Duration::from_secs(1), resync), None);
        loop {
            let listing = self.cluster_list.list(&self.manager, Some(Instant::now())).await;
            let owners =
                listing.iter().flat_map(|all| all.iter()).filter_map(|entry| entry.owner(&self.installation));
            // Another operator of this installation may look after the other namespaces.
            let watched =
                owners.filter(|(namespace, _)| self.settings.common.watch_namespaces.contains(namespace));
            let registered =
                watched.map(|(namespace, name)| Key { namespace: namespace.into(), name: name.into() });
            registered.chain(self.clusters.keys()).for_each(|key| self.queue.wake(key));

            for call in listing.iter().flat_map(|all| manager::leftovers(all, &self.installation)) {
                match self.manager.call(&call).await {
                    Ok(()) => tracing::info!(?call, "Removed an entry that stands for no cluster"),
                    Err(error) => {
                        tracing::warn!(?call, "Can't remove an entry that stands for no cluster: {error}")
                    }
                }
            }

            let error = listing.err();
            match &error {
                Some(why) if error != last_error => tracing::warn!("Scylla Manager gives no answer: {why}"),
                Some(_) => {}
                None => backoff.reset(),
            }
            tokio::time::sleep(if error.is_some() { backoff.next_delay() } else { resync }).await;
            last_error = error;
        }
    }
}
