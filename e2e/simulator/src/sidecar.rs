//! The sidecar's loops around the real node planner.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::node::{self, Attempt, Conclusion, OrderStep, Start};
use reconcile_core::scylla::observed::Object;
use scylla_api::labels;
use scylla_protocol::{AnnotationChanges, MEMBER_LIST_KEY, MemberList, Order, OrderKind};
use scylla_protocol::{Disk, Phase, RingView, Topology};
use serde_json::json;

use crate::Model;
use crate::database::{Database, Mode};
use crate::releases::Snapshot;
use crate::ring::{Change, Membership, Ring};

/// What goes wrong in one step of a sidecar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Prompt,
    /// Its watch has not delivered the latest Service.
    Lagging,
    /// Only ScyllaDB moves.
    Slow,
    /// The answer to its call to ScyllaDB is lost.
    Unanswered,
}

#[derive(Clone)]
pub(crate) struct Sidecar {
    disk: Disk,
    held: Phase,
    database: Option<Database>,
    watched: Option<Arc<Object>>,
    call: Option<(Order, Call)>,
    /// Whether nothing is left to do until its Service or its phase changes.
    is_idle: bool,
    /// Whether the loop that it is in has claimed an order.
    has_claimed: bool,
}

#[derive(Clone, Debug)]
enum Call {
    /// Until the ring's operation on this host is over.
    Waiting(usize),
    Cleaning,
    Snapshotting,
    AwaitingTablets,
    Ended(Attempt),
}

/// What its watch holds is left out, since a prompt step begins by reading the Service afresh.
impl Hash for Sidecar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (discriminant(&self.disk), discriminant(&self.held), self.has_claimed).hash(state);
        self.call.as_ref().map(|call| format!("{call:?}")).hash(state);
        let database = self.database.as_ref();
        database
            .map(|own| (own.host, own.mode, &own.start_config.seeds, &own.start_config.replacement_flags))
            .hash(state);
    }
}

impl Sidecar {
    pub fn new(disk: Disk) -> Self {
        Self {
            disk,
            held: Phase::Preparing,
            database: None,
            watched: None,
            call: None,
            is_idle: false,
            has_claimed: false,
        }
    }

    pub fn host(&self) -> Option<usize> {
        self.database.as_ref().map(|database| database.host)
    }

    pub fn serves_as(&self, host: usize) -> bool {
        self.database.as_ref().is_some_and(|database| database.host == host && database.mode == Mode::Serving)
    }

    fn is_normal(&self, ring: &Ring) -> bool {
        self.database.as_ref().is_some_and(|Database { host: index, mode, .. }| {
            let host = &ring.hosts[*index];
            *mode == Mode::Serving
                && (host.is_cut_off || (host.is_up && host.is_listed()))
                && !host.says_leaving
                && !ring.is_leaving(*index)
        })
    }

    pub fn is_ready(&self, ring: &Ring) -> bool {
        self.is_normal(ring) && !self.watched.as_ref().is_some_and(|service| service.is_in_maintenance())
    }

    pub fn view(&self, ring: &Ring) -> RingView {
        let Some(database) = &self.database else {
            let mut view = RingView::default();
            (view.phase, view.disk) = (self.held, self.disk);
            return view;
        };
        database.view(ring, self.disk)
    }
}

impl Model {
    pub(crate) fn stop_container(&mut self, pod: usize) {
        let Some(sidecar) = self.pods[pod].sidecar.take() else { return };
        if let Some((_, Call::Snapshotting)) = sidecar.call {
            self.reached.insert("upgrade: snapshot cut short");
        }
        if let Some(host) = sidecar.host() {
            self.ring.take_down(host);
        }
    }

    pub(crate) fn step_sidecar(&mut self, pod: usize, pace: Pace) -> Option<()> {
        let mut sidecar = self.pods[pod].sidecar.take()?;
        let live = self.store.objects.get(&self.pods[pod].keys.service).map(|service| &service.read);
        if pace != Pace::Lagging && live.map(Arc::as_ptr) != sidecar.watched.as_ref().map(Arc::as_ptr) {
            (sidecar.watched, sidecar.is_idle) = (live.cloned(), false);
            self.ring.ticks += 1;
        }
        let mut restart = None;
        if sidecar.database.is_none() {
            self.try_to_start(pod, &mut sidecar);
        } else if !(sidecar.is_idle && sidecar.is_normal(&self.ring)) {
            self.step_database(pod, sidecar.database.as_mut()?);
            if pace != Pace::Slow {
                restart = self.run_loops(pod, &mut sidecar, pace);
            }
        }
        self.pods[pod].sidecar = Some(sidecar);
        let why = restart?;
        self.note(format!("{}: restarts, since {why}", self.pods[pod].keys.pod.name));
        self.stop_container(pod);
        Some(())
    }

    /// A write that holds only if the Service is still as `seen`.
    pub(crate) fn annotate_service(
        &mut self,
        pod: usize,
        seen: &Object,
        changes: &AnnotationChanges,
    ) -> bool {
        let keys = Rc::clone(&self.pods[pod].keys);
        let is_current = self.store.is_at(&keys.service, &seen.version);
        if is_current {
            self.store.patch(&keys.service, &json!({"metadata": {"annotations": changes}}));
        }
        is_current
    }

    fn member_list(&self, member: &str) -> Option<MemberList> {
        let member_list =
            self.store.get(Kind::ConfigMap, "db-managed-config")?["data"][MEMBER_LIST_KEY].as_str()?;
        let mut member_list: MemberList = serde_json::from_str(member_list).ok()?;
        while let Some(name) = member_list.next_pod_to_read(member) {
            let found = self.store.objects.get(&Kind::Pod.named(&name));
            member_list.learn_pod(name, found.map(|pod| &*pod.read).map_or(&[], Object::pod_ips));
        }
        Some(member_list)
    }

    fn try_to_start(&mut self, pod: usize, sidecar: &mut Sidecar) -> Option<()> {
        let (keys, (_, volume)) = (Rc::clone(&self.pods[pod].keys), self.pods[pod].place?);
        let before = std::mem::replace(&mut sidecar.held, Phase::Preparing);
        let service = Arc::clone(&self.store.objects.get(&keys.service)?.read);
        let claim = &self.store.objects.get(&keys.claim)?.read;
        let member_list = self.member_list(&keys.pod.name)?;
        match node::plan_start(
            &keys.pod.name,
            &service,
            claim,
            &member_list,
            sidecar.disk,
            sidecar.has_claimed,
        ) {
            Start::Hold(phase, _) => sidecar.held = phase,
            Start::Release(changes) => {
                self.annotate_service(pod, &service, &changes);
                self.note(format!("{}: drops the order of an earlier try", keys.pod.name));
            }
            Start::Claim(changes) => {
                assert!(!self.pods[pod].template.is_go, "Converge or explain: a Go-built Pod has an order");
                sidecar.has_claimed = true;
                self.annotate_service(pod, &service, &changes);
                self.note(format!("{}: claims its order to start", keys.pod.name));
            }
            Start::Go(start_config) => {
                sidecar.has_claimed = false;
                let address = start_config.address.ip().unwrap();
                self.check_start(pod, volume);
                let volume = &mut self.machines.volumes[volume];
                if sidecar.disk == Disk::Empty {
                    (volume.has_joining_marker, sidecar.disk) = (true, Disk::Joining);
                }
                let host = *volume.host.get_or_insert_with(|| self.ring.add_host(&keys.pod.name, address));
                self.check_is_not_lost(host);
                self.ring.hosts[host].address = address;
                sidecar.database =
                    Some(Database { start_config: start_config.into(), host, mode: Mode::Starting });
                self.note(format!("{}: starts ScyllaDB as h{host}", keys.pod.name));
            }
        }
        self.ring.ticks += u64::from(before != sidecar.held);
        Some(())
    }

    /// One turn each of keeping the record, watching the join and carrying out orders. Says why to restart.
    fn run_loops(&mut self, pod: usize, sidecar: &mut Sidecar, pace: Pace) -> Option<&'static str> {
        let (Database { start_config, host, mode }, service) =
            (sidecar.database.clone()?, sidecar.watched.clone()?);
        if start_config.has_lost_address(&service) {
            return Some("its Service has a new address");
        }
        if (sidecar.disk, mode) == (Disk::Joining, Mode::Starting)
            && let Some(member_list) = self.member_list(&self.pods[pod].keys.pod.name)
            && start_config.has_outdated_seeds(&member_list, &sidecar.view(&self.ring))
        {
            return Some("its seeds have changed");
        }
        let (now, why) = (
            self.now.time(),
            if let Mode::Refused(why) | Mode::Fatal(why) = mode { why } else { "ScyllaDB has ended" },
        );
        if matches!(mode, Mode::Exited | Mode::Refused(_) | Mode::Fatal(_))
            && sidecar.disk == Disk::Joining
            && self
                .conclude(pod, |live| node::conclude_failed_join(live, &start_config.volume, why, now))?
                .restart
        {
            let own = &mut self.ring.hosts[host];
            own.cannot_boot |=
                own.membership == Membership::Normal && !own.has_booted && matches!(mode, Mode::Refused(_));
            return Some("ScyllaDB exited before it had joined");
        }
        if let Mode::Fatal(log) = mode {
            self.pods[pod].failure = Some((now, log));
            return Some("ScyllaDB has failed");
        }
        if self.pods[pod].template.is_go {
            // All that the Go operator's sidecar does here is to keep the host ID on its Service.
            if mode == Mode::Serving {
                self.annotate_service(
                    pod,
                    &service,
                    &[(labels::HOST_ID, Some(self.ring.hosts[host].id.clone()))].into(),
                );
            }
            return None;
        }
        let mut view = sidecar.view(&self.ring);
        assert!(
            !start_config.is_another_host(&view),
            "No inheritance: h{host} runs under another host's record"
        );
        if let Some(why) = self.take_part_in_recovery(pod, sidecar.database.as_ref()?, (&service, &view)) {
            return Some(why);
        }
        if node::is_stuck_leaving(&view, &service) {
            self.reached.insert("decommission: mode stuck at LEAVING");
            return Some("a failed decommission has left it LEAVING");
        }
        if view.phase == Phase::Normal && view.disk == Disk::Joining {
            self.machines.volumes[self.pods[pod].place?.1].has_joining_marker = false;
            (view.disk, sidecar.disk) = (Disk::Data, Disk::Data);
            self.ring.ticks += 1;
            // The write to the Service is a step of its own, so that a crash can come between.
            return None;
        }
        if let Some(changes) = node::record_changes(&view, &service, &start_config.volume) {
            let is_written = self.annotate_service(pod, &service, &changes);
            self.ring.hosts[host].is_recorded |=
                is_written && changes[labels::JOINED].as_deref() == Some("true");
            return None;
        }
        let call = match sidecar.call.take() {
            Some((order, Call::Ended(attempt))) => {
                self.ring.ticks += u64::from(attempt != Attempt::InProgress);
                let conclusion =
                    self.conclude(pod, |live| node::conclude(&order, &attempt, &view, live, now))?;
                sidecar.has_claimed = conclusion.keeps_claim;
                return conclusion.restart.then_some("a failed decommission has left it LEAVING");
            }
            Some((order, _)) if pace == Pace::Unanswered => (order, Call::Ended(Attempt::Unanswered)),
            Some((order, Call::Waiting(subject))) if self.ring.is_leaving(subject) => {
                (order, Call::Waiting(subject))
            }
            Some((order, Call::Waiting(subject))) => {
                self.ring.ticks += 1;
                let failure = Attempt::Refused("Rolled back: Failed stream ranges".to_owned());
                (
                    order,
                    Call::Ended(if self.ring.hosts[subject].is_listed() { failure } else { Attempt::Done }),
                )
            }
            Some((order, Call::AwaitingTablets)) if self.ring.is_rebuilding() => {
                (order, Call::AwaitingTablets)
            }
            Some((order, Call::AwaitingTablets)) => {
                self.ring.ticks += 1;
                (order, Call::Ended(Attempt::Done))
            }
            Some((order, Call::Cleaning)) => {
                self.ring.hosts[host].needs_cleanup = false;
                self.reached.insert("cleanup: finished");
                self.ring.ticks += 1;
                (order, Call::Ended(Attempt::Done))
            }
            Some((order, Call::Snapshotting)) => {
                self.ring.hosts[host].snapshots.last_mut()?.holds = Some(order.kind);
                self.ring.ticks += 1;
                (order, Call::Ended(Attempt::Done))
            }
            None => match node::plan_order(&view, &service, &start_config.volume, sidecar.has_claimed) {
                OrderStep::Rest => {
                    sidecar.is_idle =
                        view.phase == Phase::Normal && !service.has_order() && service.recovery().is_none();
                    return None;
                }
                OrderStep::Write(changes) => {
                    if self.annotate_service(pod, &service, &changes) {
                        self.note(format!("{}: ends its order", self.pods[pod].keys.pod.name));
                    }
                    return None;
                }
                OrderStep::Claim(changes) => {
                    sidecar.has_claimed = true;
                    if self.annotate_service(pod, &service, &changes) {
                        self.check_claim(host, &changes);
                    }
                    return None;
                }
                OrderStep::Run(order) => {
                    let call = self.call_scylla(
                        host,
                        &order,
                        view.hosts().iter().filter(|host| !host.foreign).count(),
                    );
                    (order, call)
                }
            },
        };
        sidecar.call = Some(call);
        None
    }

    fn call_scylla(&mut self, host: usize, order: &Order, ring_size: usize) -> Call {
        let refused = |why: &str| Call::Ended(Attempt::from_error(why.to_owned()));
        if let Some(tag) = order.tag.clone() {
            self.ring.ticks += 1;
            let own = &mut self.ring.hosts[host];
            own.drop_snapshot(&tag);
            if order.kind == OrderKind::DropSnapshot {
                return Call::Ended(Attempt::Done);
            }
            own.snapshots.push(Snapshot { tag, holds: None });
            self.reached.extend(self.ring.snapshot_refusal.map(|_| "upgrade: snapshot refused"));
            return self.ring.snapshot_refusal.map_or(Call::Snapshotting, refused);
        }
        let ignored: Vec<_> = order.ignore.iter().filter_map(|id| self.ring.find(id)).collect();
        if self.ring.hosts[host].is_cut_off && order.kind != OrderKind::Cleanup {
            self.ring.ticks += 1;
            return refused("there is no raft quorum");
        }
        let is_foreign = |id: &String| self.ring.find(id).is_none();
        self.ring.has_excluded_foreign |= order.ignore.iter().any(is_foreign);
        match order.kind {
            OrderKind::RemoveNode if order.host.as_ref().is_some_and(|id| self.ring.find(id).is_none()) => {
                assert!(
                    self.consent.recovered_without.contains(order.host.as_ref().unwrap()),
                    "Data stays: a foreign host"
                );
                self.ring.foreign.pop();
                return Call::Ended(Attempt::Done);
            }
            OrderKind::Cleanup | OrderKind::RemoveNode | OrderKind::Decommission => {}
            OrderKind::Exclude => {
                self.ring.ticks += 1;
                return self.exclude(&ignored).map_or_else(refused, |()| Call::Ended(Attempt::Done));
            }
            OrderKind::AwaitTablets => {
                self.ring.ticks += 1;
                return Call::AwaitingTablets;
            }
            OrderKind::EnableRaftTopology => {
                assert_ne!(
                    self.ring.topology,
                    Topology::ForcedGossip,
                    "Upgrades: no member would boot again"
                );
                self.ring.topology =
                    if self.ring.topology == Topology::Raft { Topology::Raft } else { Topology::Changing };
                self.ring.ticks += 1;
                self.reached.insert("upgrade: Raft topology enabled");
                return Call::Ended(Attempt::Done);
            }
            _ => panic!("the model can't carry out {order:?}"),
        }
        let subject = order.host.as_ref().and_then(|id| self.ring.find(id)).unwrap_or(host);
        if self.ring.is_leaving(subject) && order.kind != OrderKind::Cleanup {
            return refused("Operation is in progress, try again");
        }
        self.ring.ticks += 1;
        if order.kind == OrderKind::Cleanup {
            let mut calls = self.pods.iter().filter_map(|pod| pod.sidecar.as_ref()?.call.as_ref());
            assert!(!calls.any(|(_, call)| matches!(call, Call::Cleaning)), "One at a time: two cleanups");
            return Call::Cleaning;
        }
        let is_elsewhere =
            self.schema.keyspaces.get("shop").is_some_and(|(own, _)| own.get("dc") == Some(&0));
        let replicas = if is_elsewhere { 0 } else { self.ring.replication_factor };
        if let Err(why) = node::check_replication(order, &[("shop".to_owned(), replicas)], ring_size) {
            self.reached.insert("decommission: held for a keyspace's replicas");
            return refused(&why);
        }
        let result = if order.kind == OrderKind::RemoveNode {
            self.request(Change::Remove, subject, &ignored)
        } else if self.ring.hosts[host].says_leaving {
            self.reached.insert("decommission: mode stuck at LEAVING");
            Err("Node in LEAVING state; wait for status")
        } else {
            self.request(Change::Decommission, host, &[])
        };
        result.map_or_else(refused, |()| Call::Waiting(subject))
    }

    /// Writes a conclusion that was drawn from a live read of the Service.
    fn conclude(&mut self, pod: usize, decide: impl Fn(&Object) -> Conclusion) -> Option<Conclusion> {
        let live = Arc::clone(&self.store.objects.get(&self.pods[pod].keys.service)?.read);
        let conclusion = decide(&live);
        if let Some(changes) = &conclusion.changes {
            self.annotate_service(pod, &live, changes);
            self.note(format!("{}: ends its order", self.pods[pod].keys.pod.name));
        }
        Some(conclusion)
    }
}
