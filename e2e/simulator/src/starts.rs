//! The worlds that schedules and searches start from.

use serde_json::json;

use crate::{Model, Storage, spec};

pub(crate) const GRACE_SECONDS: i64 = 60;

pub(crate) type Racks = &'static [(&'static str, i32)];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub racks: Racks,
    pub storage: Storage,
    pub replicas: usize,
    pub replaces_lost_members: bool,
    pub twist: Twist,
}

/// What sets a world apart from a plain, settled cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Twist {
    None,
    /// It has only just been applied.
    New,
    ParallelJoins,
    /// Its release is one from which the next can be skipped by mistake.
    OldRelease,
    /// Headless Services, and Pods' own addresses, which change.
    PodAddresses,
    /// It reaches another datacenter of two hosts through load balancers.
    SecondDatacenter,
    /// The Go operator has just handed it over.
    BuiltByGo,
    InManagersNamespace,
}

const fn start(racks: Racks, storage: Storage, replicas: usize, policy: bool, twist: Twist) -> Start {
    Start { racks, storage, replicas, replaces_lost_members: policy, twist }
}

pub(crate) const ALL: [Start; 18] = [
    start(&[("a", 3)], Storage::Local, 2, true, Twist::None),
    start(&[("a", 3)], Storage::Local, 1, false, Twist::None),
    start(&[("a", 3)], Storage::Zonal, 3, true, Twist::None),
    start(&[("a", 4)], Storage::Local, 3, false, Twist::None),
    start(&[("a", 4)], Storage::LocalRetained, 2, true, Twist::None),
    start(&[("a", 5)], Storage::Local, 3, true, Twist::None),
    start(&[("a", 2), ("b", 1)], Storage::Local, 2, true, Twist::None),
    start(&[("a", 2), ("b", 1)], Storage::Local, 1, false, Twist::None),
    start(&[("a", 2)], Storage::Local, 1, false, Twist::None),
    start(&[("a", 1)], Storage::Zonal, 1, false, Twist::None),
    start(&[("a", 1), ("b", 1), ("c", 1)], Storage::Local, 3, true, Twist::None),
    start(&[("a", 1), ("b", 1)], Storage::Zonal, 2, true, Twist::ParallelJoins),
    start(&[("a", 2)], Storage::Local, 1, true, Twist::New),
    start(&[("a", 2)], Storage::Zonal, 1, false, Twist::OldRelease),
    start(&[("a", 3)], Storage::Local, 2, true, Twist::PodAddresses),
    start(&[("a", 2)], Storage::Local, 1, true, Twist::SecondDatacenter),
    start(&[("a", 2), ("b", 1)], Storage::Local, 2, true, Twist::BuiltByGo),
    start(&[("a", 1)], Storage::Zonal, 1, false, Twist::InManagersNamespace),
];

impl Start {
    pub fn build(&self) -> Model {
        let mut spec = spec(self.racks);
        spec["automaticOrphanedNodeCleanup"] = self.replaces_lost_members.into();
        spec["orphanedNodeGracePeriodSeconds"] = GRACE_SECONDS.into();
        let namespace = if self.twist == Twist::InManagersNamespace { "scylla-manager" } else { "ns" };
        let mut model = Model::within(namespace, spec);
        (model.machines.storage, model.ring.replication_factor) = (self.storage, self.replicas);
        let exposure = |service, kind| json!({"nodeService": {"type": service}, "broadcastOptions": {"nodes": {"type": kind}, "clients": {"type": kind}}});
        match self.twist {
            Twist::New => return model,
            Twist::ParallelJoins => {
                model.set("version", "2026.2.0");
                model.set("enableParallelNodeOperations", true);
            }
            Twist::OldRelease => model.set("version", "2025.1.3"),
            Twist::PodAddresses => {
                model.machines.renumbers_pods = true;
                model.set("exposeOptions", exposure("Headless", "PodIP"));
            }
            Twist::SecondDatacenter => {
                (model.machines.has_load_balancers, model.ring.foreign) = (true, vec![true; 2]);
                model.set("exposeOptions", exposure("LoadBalancer", "ServiceLoadBalancerIngress"));
                model.set("externalSeeds", json!(["192.0.2.1"]));
            }
            Twist::None | Twist::BuiltByGo | Twist::InManagersNamespace => {}
        }
        model.leave_dead_volume(namespace, "data-db-dc-a-0", true, true);
        model.leave_dead_volume(namespace, "data-db-dc-cache-0", false, false);
        model.leave_dead_volume("other", "data-db-dc-a-0", false, false);
        if matches!(self.twist, Twist::BuiltByGo | Twist::OldRelease) {
            model = model.open();
        }
        model.settle_quickly();
        model.check_converged();
        model.consent.least_security = model.security_of_pods()[0];
        if self.twist == Twist::BuiltByGo {
            model.pretend_go_built_it();
        }
        model.now.advance(GRACE_SECONDS);
        (model.log, model.trace, model.reached) = Default::default();
        model
    }
}
