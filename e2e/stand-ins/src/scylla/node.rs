//! A running database's state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Result, bail};
use serde::Serialize;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::config::Config;
use super::disk::{Disk, Stored};
use super::faults::FaultStore;
use super::log;
use super::placement::{self, Rows};
use super::ring::{HostId, Ring, Step, new_uuid, uuid_from};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Mode {
    Starting,
    Joining,
    Bootstrap,
    Normal,
    Leaving,
    Decommissioned,
    Draining,
    Drained,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// The groups of REST routes, in the order that they register.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Routes {
    System,
    Membership,
    Operations,
    Transport,
}

pub struct State {
    pub stored: Stored,
    pub mode: Mode,
    pub routes: Routes,
    pub gossip: Option<AbortHandle>,
    pub cql: Option<AbortHandle>,
    /// Peers that answered our latest message.
    pub answering: BTreeSet<HostId>,
    /// When each peer last sent us anything.
    pub heard: BTreeMap<HostId, Instant>,
    /// Addresses of the nodes that look for a ring together with this one.
    pub discovered: BTreeSet<String>,
    pub cleanup_tasks: BTreeMap<String, serde_json::Value>,
    /// The settings that a SIGHUP has brought.
    pub reloaded: crate::host::Settings,
    /// The rows of `system.clients`.
    pub clients: BTreeMap<std::net::SocketAddr, serde_json::Value>,
    locked_by: Option<&'static str>,
}

pub struct Node {
    pub id: HostId,
    pub config: Config,
    pub disk: Disk,
    pub faults: FaultStore,
    pub started: Instant,
    pub ring_changes: watch::Sender<()>,
    state: Mutex<State>,
}

impl Node {
    pub fn new(config: Config, faults: FaultStore, disk: Disk, mut stored: Stored) -> Self {
        let id = stored.host_id.get_or_insert_with(new_uuid).clone();
        disk.save_host_id(&id);
        let state = Mutex::new(State {
            stored,
            mode: Mode::Starting,
            routes: Routes::System,
            gossip: None,
            cql: None,
            answering: BTreeSet::new(),
            heard: BTreeMap::new(),
            discovered: BTreeSet::new(),
            cleanup_tasks: BTreeMap::new(),
            reloaded: Default::default(),
            clients: BTreeMap::new(),
            locked_by: None,
        });
        Self {
            id,
            config,
            disk,
            faults,
            started: Instant::now(),
            ring_changes: watch::Sender::new(()),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ring(&self) -> Ring {
        self.state().stored.ring.clone()
    }

    /// Saves and announces the ring if `edit` changes it.
    pub fn edit_ring(&self, edit: impl FnOnce(&mut Ring)) {
        let ring = &mut self.state().stored.ring;
        let before = ring.clone();
        edit(ring);
        if *ring != before {
            self.disk.save_ring(ring);
            self.ring_changes.send_replace(());
        }
    }

    pub fn mode(&self) -> Mode {
        self.state().mode
    }

    /// Only a restart undoes a drain, even one that interrupted the boot.
    pub fn enter(&self, mode: Mode) {
        let mut state = self.state();
        if mode == Mode::Drained || !matches!(state.mode, Mode::Draining | Mode::Drained) {
            log::info("storage_service", format_args!("entering {mode} mode"));
            state.mode = mode;
        }
    }

    pub fn is_gossiping(&self) -> bool {
        self.state().gossip.is_some()
    }

    /// The members that this node sees as up, itself included.
    pub fn live(&self) -> BTreeSet<HostId> {
        let see_down = self.faults.current().see_down;
        let state = self.state();
        let active = state.stored.ring.active().filter(|_| state.gossip.is_some());
        active
            .filter(|(id, _)| **id == self.id || state.answering.contains(*id))
            .filter(|(id, member)| !see_down.contains(id) && !see_down.contains(&member.address))
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub fn set_answering(&self, peer: &HostId, answering: bool) {
        let peers = &mut self.state().answering;
        let changed = if answering { peers.insert(peer.clone()) } else { peers.remove(peer) };
        if changed {
            log::info("gossip", format_args!("{peer} is now {}", if answering { "UP" } else { "DOWN" }));
        }
    }

    pub fn stop_serving(&self) {
        let mut state = self.state();
        state.cql.take().iter().chain(&state.gossip.take()).for_each(AbortHandle::abort);
        state.answering.clear();
    }

    pub fn schema_version(&self) -> String {
        let lagging = self.faults.current().schema_lags.then_some(&self.id);
        let keyspaces = self.ring().keyspaces;
        let revisions: Vec<_> = keyspaces.iter().map(|(name, keyspace)| (name, keyspace.revision)).collect();
        uuid_from(u128::from(placement::hash((revisions, lagging))) * u128::from(u64::MAX))
    }

    pub fn store_rows(&self, incoming: Rows) {
        let rows = &mut self.state().stored.rows;
        placement::keep_newest(rows, incoming);
        self.disk.save_rows(rows);
    }

    pub fn drop_rows(&self, keyspace: &str) {
        let (rows, prefix) = (&mut self.state().stored.rows, placement::row_id(keyspace, ""));
        rows.retain(|key, _| !key.starts_with(&prefix));
        self.disk.save_rows(rows);
    }

    /// Drops the rows that this node holds no replica of, except those being streamed to it.
    pub fn clean_up(&self) {
        let Stored { ring, rows, .. } = &mut self.state().stored;
        let streaming = ring.operations.values().any(|operation| operation.step == Step::Streaming);
        let future = if streaming { ring.projected() } else { ring.clone() };
        rows.retain(|key, _| {
            [&*ring, &future].iter().any(|ring| placement::replicas(ring, key).contains(&self.id))
        });
        self.disk.save_rows(rows);
    }

    /// The lock that drain and decommission share. A second caller is refused, not queued.
    pub fn lock(&self, operation: &'static str) -> Result<OperationLock<'_>> {
        let mut state = self.state();
        if let Some(holder) = state.locked_by {
            bail!("Operation {holder} is in progress, try again");
        }
        state.locked_by = Some(operation);
        Ok(OperationLock(self))
    }
}

pub struct OperationLock<'a>(&'a Node);

impl Drop for OperationLock<'_> {
    fn drop(&mut self) {
        self.0.state().locked_by = None;
    }
}
