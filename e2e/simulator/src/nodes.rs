//! Kubelets, sidecars and ScyllaDB. The sidecars' decisions are the real ones.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::node::{Answers, Clearance, Start, plan_start, record_changes};
use reconcile_core::scylla::observed::Object;
use reconcile_core::scylla::protocol::ROSTER_KEY;
use reconcile_core::scylla::view::{Disk, NodeView, Phase};
use serde_json::json;

use super::Store;

#[derive(Default)]
pub struct Nodes {
    /// By the UID of their claim, which is also the ID of the host on them.
    volumes: BTreeMap<String, Volume>,
    /// By the UID of their Pod.
    processes: BTreeMap<String, Process>,
    /// Every ring that was ever founded, as the last address of each host.
    rings: Vec<BTreeMap<String, IpAddr>>,
    pub changes: u64,
    /// Pods that stay unscheduled.
    pub unschedulable: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Volume {
    has_tables: bool,
    joining_marker: bool,
    ring: Option<usize>,
}

#[derive(Clone)]
struct Process {
    pod: String,
    volume: String,
    state: State,
}

#[derive(Clone, PartialEq)]
enum State {
    Held(Phase),
    Booting { address: IpAddr, seeds: Vec<IpAddr> },
    Serving { address: IpAddr },
}

fn uid(store: &Store, kind: Kind, name: &str) -> Option<String> {
    Some(store.get(kind, name)?["metadata"]["uid"].as_str()?.to_owned())
}

impl Volume {
    fn disk(self) -> Disk {
        match (self.has_tables, self.joining_marker) {
            (false, _) => Disk::Empty,
            (true, true) => Disk::Joining,
            (true, false) => Disk::Data,
        }
    }
}

impl Nodes {
    pub fn ring_sizes(&self) -> Vec<usize> {
        self.rings.iter().map(BTreeMap::len).collect()
    }

    /// Whether any volume of the ring is left. If none is, nothing can remember it.
    pub fn a_member_survives(&self, store: &Store, except_claim: &str) -> bool {
        let claims = store.names(Kind::PersistentVolumeClaim).into_iter().filter(|name| name != except_claim);
        let mut volumes =
            claims.filter_map(|name| self.volumes.get(&uid(store, Kind::PersistentVolumeClaim, &name)?));
        volumes.any(|volume| volume.ring.is_some() && !volume.joining_marker)
    }

    fn running<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = &'a Process> {
        self.processes
            .iter()
            .filter(|(id, process)| uid(store, Kind::Pod, &process.pod).as_ref() == Some(id))
            .map(|(_, process)| process)
    }

    /// How many nodes have started ScyllaDB and are in no ring yet.
    pub fn joining(&self, store: &Store) -> usize {
        self.running(store)
            .filter(|p| matches!(p.state, State::Booting { .. }) && self.volumes[&p.volume].ring.is_none())
            .count()
    }

    /// The ring of each address that answers.
    fn serving(&self, store: &Store) -> BTreeMap<IpAddr, usize> {
        let ring = |process: &Process| match process.state {
            State::Serving { address } => Some((address, self.volumes[&process.volume].ring?)),
            _ => None,
        };
        self.running(store).filter_map(ring).collect()
    }

    pub fn view(&self, store: &Store, pod: &str) -> Option<NodeView> {
        let pod_uid = uid(store, Kind::Pod, pod)?;
        let process = self.processes.get(&pod_uid)?;
        let volume = self.volumes[&process.volume];
        let mut answers = Answers::default();
        answers.host_id = Some(process.volume.clone());
        answers.mode = Some("JOINING".into());
        if let (State::Serving { .. }, Some(ring)) = (&process.state, volume.ring) {
            answers.mode = Some("NORMAL".into());
            answers.hosts =
                Some(self.rings[ring].iter().map(|(host, address)| (*address, host.clone())).collect());
            answers.live = Some(self.serving(store).into_keys().collect());
            (answers.joining, answers.leaving, answers.serves_clients) =
                (Some([].into()), Some([].into()), Some(true));
        }
        let mut view = answers.view(volume.disk());
        if let State::Held(phase) = process.state {
            view = NodeView::default();
            (view.phase, view.disk) = (phase, volume.disk());
        }
        view.pod_uid = pod_uid;
        Some(view)
    }

    /// Moves one Pod on by one step.
    pub fn step(&mut self, store: &mut Store, pod: &str) -> Option<()> {
        let (key, pod_uid) = (Kind::Pod.named(pod), uid(store, Kind::Pod, pod)?);
        let Some(process) = self.processes.get(&pod_uid).cloned() else {
            return self.schedule(store, pod, pod_uid);
        };
        let state = match &process.state {
            State::Held(_) => self.try_to_start(store, &process)?,
            State::Booting { address, seeds } => {
                self.keep_record(store, &process);
                self.boot(store, &process.volume, *address, seeds)?
            }
            State::Serving { .. } => {
                self.volumes.get_mut(&process.volume)?.joining_marker = false;
                self.keep_record(store, &process);
                let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T23:59:58Z"}]);
                store.modify(&key, |pod| pod["status"]["conditions"] = ready);
                return Some(());
            }
        };
        self.changes += u64::from(state != process.state);
        self.processes.insert(pod_uid, Process { state, ..process });
        Some(())
    }

    fn schedule(&mut self, store: &mut Store, pod: &str, pod_uid: String) -> Option<()> {
        let (key, claim) = (Kind::Pod.named(pod), Kind::PersistentVolumeClaim.named(format!("data-{pod}")));
        if self.unschedulable.contains(pod) {
            let conditions =
                json!([{"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available."}]);
            store.modify(&key, |pod| pod["status"]["conditions"] = conditions);
            return None;
        }
        let volume = uid(store, claim.kind, &claim.name)?;
        store.modify(&claim, |claim| claim["spec"]["volumeName"] = "pv".into());
        store.modify(&key, |pod| {
            pod["spec"]["nodeName"] = "node".into();
            pod["status"] = json!({"podIP": "10.244.0.1", "containerStatuses": [{"name": "scylla", "state": {"running": {}}}]});
        });
        self.volumes.entry(volume.clone()).or_default();
        self.processes
            .insert(pod_uid, Process { pod: pod.to_owned(), volume, state: State::Held(Phase::Preparing) });
        Some(())
    }

    fn try_to_start(&mut self, store: &mut Store, process: &Process) -> Option<State> {
        let read = |kind, name: &str| Some(Object::read(kind, store.get(kind, name)?));
        let service = read(Kind::Service, &process.pod)?;
        let claim = read(Kind::PersistentVolumeClaim, &format!("data-{}", process.pod))?;
        let roster = serde_json::from_str(
            store.get(Kind::ConfigMap, "db-managed-config")?["data"][ROSTER_KEY].as_str()?,
        )
        .ok()?;
        let volume = self.volumes.get_mut(&process.volume)?;
        Some(match plan_start(&process.pod, &service, &claim, &roster, volume.disk()) {
            Start::Hold(phase, _) => State::Held(phase),
            Start::Claim(changes) => {
                store.annotate(&Kind::Service.named(&process.pod), &json!(changes));
                State::Held(Phase::Preparing)
            }
            Start::Go(Clearance { address, seeds, .. }) => {
                volume.joining_marker |= !volume.has_tables;
                volume.has_tables = true;
                State::Booting { address, seeds }
            }
        })
    }

    /// As ScyllaDB does: a node with no ring joins its seeds', or founds one if it is the only seed.
    fn boot(&mut self, store: &Store, host: &str, address: IpAddr, seeds: &[IpAddr]) -> Option<State> {
        let serving = self.serving(store);
        let ring = match self.volumes[host].ring {
            Some(ring) => ring,
            None if seeds == [address] => {
                self.rings.push(BTreeMap::new());
                self.rings.len() - 1
            }
            None => {
                let ring = *seeds.iter().find_map(|seed| serving.get(seed))?;
                self.rings[ring].values().all(|peer| serving.contains_key(peer)).then_some(ring)?
            }
        };
        self.rings[ring].insert(host.to_owned(), address);
        self.volumes.get_mut(host)?.ring = Some(ring);
        Some(State::Serving { address })
    }

    fn keep_record(&self, store: &mut Store, process: &Process) -> Option<()> {
        let service = Object::read(Kind::Service, store.get(Kind::Service, &process.pod)?);
        let changes = record_changes(&self.view(store, &process.pod)?, &service, &process.volume)?;
        store.annotate(&Kind::Service.named(&process.pod), &json!(changes));
        Some(())
    }
}
