//! What the simulated kubelet and sidecars share: the state of each member, and the times of the restarts.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use scylla_protocol::{Disk, Phase, RingHost, RingView, Topology};

/// `hack/bench` routes this network to this process.
const NETWORK: Ipv4Addr = Ipv4Addr::new(10, 201, 0, 0);

#[derive(Clone)]
pub struct Pod {
    pub cluster: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub is_deleting: bool,
}

#[derive(Clone, Default)]
pub struct Members(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    rings: HashMap<String, Ring>,
    /// Each Pod gets a new address, as in most networks.
    addresses: HashMap<Ipv4Addr, Pod>,
    /// How many members are Ready again.
    pub restarts: usize,
    /// From when a restarted member is Ready and the disruption budget is open, to the eviction of the next one.
    pub delays: Vec<Duration>,
    /// When the last of the clusters lost its first Pod.
    pub last_first_stop: Option<Instant>,
}

#[derive(Default)]
struct Ring {
    hosts: BTreeMap<String, Host>,
    /// Since when the next member may be evicted.
    safe_since: Option<Instant>,
    is_budget_open: bool,
}

struct Host {
    id: String,
    address: Ipv4Addr,
    phase: Phase,
}

impl Members {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_up(&self) -> usize {
        let state = self.lock();
        state
            .rings
            .values()
            .flat_map(|ring| ring.hosts.values())
            .filter(|host| host.phase == Phase::Normal)
            .count()
    }
}

impl State {
    pub fn has_run(&self, pod: &Pod) -> bool {
        self.rings.get(&pod.cluster).is_some_and(|ring| ring.hosts.contains_key(&pod.name))
    }

    /// Gives the Pod's address.
    pub fn boot(&mut self, pod: &Pod) -> Ipv4Addr {
        let number = self.addresses.len() as u32 + 1;
        let (address, id) =
            (Ipv4Addr::from(NETWORK.to_bits() + number), format!("{number:08x}-0000-4000-8000-000000000000"));
        self.addresses.insert(address, pod.clone());
        let hosts = &mut self.rings.entry(pod.cluster.clone()).or_default().hosts;
        let host = hosts.entry(pod.name.clone()).or_insert(Host { id, address, phase: Phase::Booting });
        (host.address, host.phase) = (address, Phase::Booting);
        address
    }

    pub fn enter(&mut self, pod: &Pod, phase: Phase) {
        let host = self.rings.get_mut(&pod.cluster).and_then(|ring| ring.hosts.get_mut(&pod.name));
        host.into_iter().for_each(|host| host.phase = phase);
    }

    pub fn note_restart(&mut self, pod: &Pod) {
        self.restarts += 1;
        self.rings.entry(pod.cluster.clone()).or_default().safe_since = Some(Instant::now());
    }

    pub fn note_budget(&mut self, cluster: String, is_open: bool) {
        let ring = self.rings.entry(cluster).or_default();
        if is_open && !ring.is_budget_open {
            ring.safe_since = ring.safe_since.map(|_| Instant::now());
        }
        ring.is_budget_open = is_open;
    }

    pub fn note_eviction(&mut self, pod: &Pod) {
        match self.rings.get_mut(&pod.cluster).and_then(|ring| ring.safe_since.take()) {
            Some(since) => self.delays.push(since.elapsed()),
            None => self.last_first_stop = Some(Instant::now()),
        }
    }

    /// That of the sidecar at this address.
    pub fn view(&self, address: Ipv4Addr) -> Option<RingView> {
        let pod = self.addresses.get(&address)?;
        let hosts = &self.rings.get(&pod.cluster)?.hosts;
        let own = hosts.get(&pod.name).filter(|own| own.address == address)?;
        let listed = |host: &Host| RingHost {
            host_id: host.id.clone(),
            address: host.address.to_string(),
            up: host.phase == Phase::Normal,
            ..RingHost::default()
        };
        Some(RingView {
            pod_uid: pod.uid.clone(),
            phase: own.phase,
            disk: Disk::Data,
            host_id: Some(own.id.clone()),
            ring: (own.phase == Phase::Normal).then(|| hosts.values().map(listed).collect()),
            topology: Some(Topology::Raft),
            disk_used_percent: Some(40),
            ..RingView::default()
        })
    }
}
