//! What is remembered of each cluster between reconciles. Losing it is safe.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use operator_runtime::Key;
use reconcile_core::Fingerprint;
use reconcile_core::scylla::backup::{StorageCheck, VerificationHealth};
use reconcile_core::scylla::manager::{Subject, TaskHealth, WriteLog, WriteResult};
use tokio::time::Instant;

use crate::counts::Counting;

#[derive(Default)]
pub struct Memory(Mutex<BTreeMap<Key, Remembered>>, Mutex<BTreeMap<Key, OfBackups>>);

/// For the backup planner.
#[derive(Default)]
pub struct OfBackups {
    /// What it was last woken for, while the cluster gives it work.
    pub inputs: Option<Fingerprint>,
    /// Whether Manager has the mark of our suspension.
    pub is_suspended: bool,
    pub storage: Option<StorageCheck>,
    /// By restore.
    pub counts: BTreeMap<String, Counting>,
    pub verifications: Vec<VerificationHealth>,
}

#[derive(Default)]
pub struct Remembered {
    pub write_log: WriteLog,
    /// Writes that have ended since the last reconcile began.
    pub ended: Vec<(Subject, WriteResult)>,
    /// Older cluster lists may not show our last write to the registration.
    pub registration_written: Option<Instant>,
    pub health: Vec<TaskHealth>,
}

impl Remembered {
    /// Taken before Manager is read, so that no write counts as ended that the read may have missed.
    pub fn settled_write_log(&mut self) -> WriteLog {
        for (subject, outcome) in self.ended.drain(..) {
            self.write_log.record(&subject, outcome, jiff::Timestamp::now());
        }
        self.write_log.clone()
    }
}

impl Memory {
    pub fn all<T>(&self, use_all: impl FnOnce(&mut BTreeMap<Key, Remembered>) -> T) -> T {
        use_all(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn of<T>(&self, cluster: &Key, use_one: impl FnOnce(&mut Remembered) -> T) -> T {
        self.all(|all| use_one(all.entry(cluster.clone()).or_default()))
    }

    /// An entry that is left empty is not kept.
    pub fn backups<T>(&self, cluster: &Key, use_one: impl FnOnce(&mut OfBackups) -> T) -> T {
        let mut all = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let mut own = all.remove(cluster).unwrap_or_default();
        let result = use_one(&mut own);
        if own.inputs.is_some() || own.is_suspended || !own.verifications.is_empty() {
            all.insert(cluster.clone(), own);
        }
        result
    }

    pub fn with_backups(&self) -> Vec<Key> {
        self.1.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }
}
