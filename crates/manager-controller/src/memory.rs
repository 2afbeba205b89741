//! What is remembered of each cluster between reconciles. Losing it is safe.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use operator_runtime::cache::Key;
use reconcile_core::scylla::tasks::{Ledger, Outcome, Subject, TaskHealth};
use tokio::time::Instant;

#[derive(Default)]
pub struct Memory(Mutex<BTreeMap<Key, Remembered>>);

#[derive(Default)]
pub struct Remembered {
    pub ledger: Ledger,
    /// Writes that have ended since the last reconcile began.
    pub ended: Vec<(Subject, Outcome)>,
    /// Older cluster lists may not show our last write to the registration.
    pub registration_written: Option<Instant>,
    pub health: Vec<TaskHealth>,
}

impl Remembered {
    /// Taken before Manager is read, so that no write counts as ended that the read may have missed.
    pub fn settled_ledger(&mut self) -> Ledger {
        for (subject, outcome) in self.ended.drain(..) {
            self.ledger.record(&subject, outcome, jiff::Timestamp::now());
        }
        self.ledger.clone()
    }
}

impl Memory {
    pub fn all<T>(&self, use_all: impl FnOnce(&mut BTreeMap<Key, Remembered>) -> T) -> T {
        use_all(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn of<T>(&self, cluster: &Key, use_one: impl FnOnce(&mut Remembered) -> T) -> T {
        self.all(|all| use_one(all.entry(cluster.clone()).or_default()))
    }
}
