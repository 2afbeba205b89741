//! Manager's list of clusters. One read serves the whole fleet.

use std::sync::Arc;
use std::time::Duration;

use reconcile_core::scylla::manager::Registration;
use scylla_client::Manager;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::metrics::count_error;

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
        let listing = manager
            .clusters()
            .await
            .inspect_err(count_error)
            .map(Arc::from)
            .map_err(|error| error.to_string());
        if let Ok(mut last) = self.last.lock() {
            *last = Some((asked, Instant::now(), listing.clone()));
        }
        listing
    }
}
