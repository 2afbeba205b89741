//! What a sidecar says about its node and the ring, at `GET /ring`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The sidecar's HTTP port.
pub const PORT: u16 = 8080;
/// The route of the [`RingView`].
pub const PATH: &str = "/ring";
/// The route of the ring's schema versions, as a list of strings. Nodes that don't answer add `UNREACHABLE`.
pub const SCHEMA_PATH: &str = "/schema";
/// The route of the keyspaces that would lose data without the hosts in `?hosts=ID,ID`, as a list of names.
pub const LAST_REPLICAS_PATH: &str = "/last-replicas";
/// The route of the keyspaces that lack a local quorum without the hosts in `?hosts=ID,ID`, as a list of names.
pub const QUORUMS_PATH: &str = "/quorums";
/// The route of the [`Outage`] of the hosts in `?hosts=ID,ID`.
pub const OUTAGE_PATH: &str = "/outage";
/// The route of the [`Replication`].
pub const REPLICATION_PATH: &str = "/replication";

/// ScyllaDB's own aim with tablets is to keep its disk below this percentage.
pub const FILLING: u8 = 90;
/// ScyllaDB refuses writes from this percentage on.
pub const FULL: u8 = 98;
/// The route of the readiness probe. Its text changes when the node sees a peer go down or come back.
pub const READY_PATH: &str = "/readyz";

/// What is on a member's volume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disk {
    /// ScyllaDB has never run on it.
    Empty,
    /// ScyllaDB started on it empty, and has not been seen to finish joining.
    Joining,
    /// A host's data.
    Data,
    /// Not read yet, or a state of a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The sidecar lacks something that it needs to start ScyllaDB.
    Preparing,
    /// It is no member yet, and waits for its turn.
    AwaitingOrder,
    /// It was a member, but its data is gone. ScyllaDB is not started.
    DiskLost,
    /// ScyllaDB was started, and doesn't serve clients yet.
    Booting,
    /// It is streaming its share of the data.
    Joining,
    /// A full member that serves clients.
    Normal,
    /// It is handing its data over.
    Leaving,
    /// It is no longer in the ring.
    Left,
    /// It has stopped taking requests, until its next start.
    Drained,
    /// ScyllaDB's answer made no sense, or this is a phase of a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// What coordinates changes to the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topology {
    /// As in a ring that was founded before 6.0.
    Gossip,
    /// This node has `force_gossip_topology_changes`, and would not boot in a ring with Raft topology.
    ForcedGossip,
    Raft,
    /// It is on its way to Raft, or this is a state of a later release.
    #[serde(other)]
    Changing,
}

/// A host in the ring, as one node sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RingHost {
    /// Its host ID.
    pub host_id: String,
    /// Its broadcast address.
    pub address: String,
    /// Whether gossip has it alive.
    pub up: bool,
    /// Whether it is still joining.
    pub joining: bool,
    /// Whether it is being decommissioned or removed.
    pub leaving: bool,
    /// Whether it is in another datacenter.
    pub foreign: bool,
}

/// One node's account of itself and the ring, read from ScyllaDB when it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RingView {
    /// The Pod that answers. Addresses are reused, so a reader must check it.
    pub pod_uid: String,
    /// Where the node is in its life.
    pub phase: Phase,
    /// What is on its volume.
    pub disk: Disk,
    /// More about the phase, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Whether it is `Preparing` because a person must see to its Node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_setup_failed: bool,
    /// Whether a topology change has waited for minutes for a request that began on this node before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holds_barrier: bool,
    /// Its own host ID, once ScyllaDB has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_id: Option<String>,
    /// The ring, dead hosts included. Absent unless ScyllaDB gave a whole answer that lists itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ring: Option<Arc<[RingHost]>>,
    /// Whether Raft has a quorum, if a host is down and ScyllaDB can tell. Not every host has a vote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_quorum: Option<bool>,
    /// Whether ScyllaDB can found a new Raft group, if it has no quorum. Absent from a sidecar that can't see to that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_recover: Option<bool>,
    /// The dead hosts that ScyllaDB no longer waits for, if a host is down and this node is able to exclude one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<Vec<String>>,
    /// Absent before ScyllaDB 6.0, and from a sidecar that takes no order about tablets or topology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Topology>,
    /// How full the data volume is, counted as ScyllaDB counts before it refuses writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_used_percent: Option<u8>,
    /// Absent from an earlier release's sidecar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space: Option<Space>,
    /// How far the node is with an order that moves data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The user's settings that ScyllaDB takes as it runs. Absent from a sidecar that can't pass those on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_config: Option<LiveConfig>,
}

/// How many bytes a node would hand over, and how many it could take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Space {
    /// Of its live SSTables.
    pub load: u64,
    /// Until its volume is [`FILLING`].
    pub room: u64,
}

/// What the ring would be left with if some hosts were down, read when it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// The keyspaces that would lack a local quorum.
    pub lost_quorums: Vec<String>,
    /// The host IDs of Raft's voters. While those change there are two sets, and each needs a majority.
    pub voters: Vec<Vec<String>>,
}

/// What the schema says of each datacenter's replicas, read when it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replication {
    /// That of the member which answers.
    pub datacenter: String,
    /// How many replicas each keyspace with `NetworkTopologyStrategy` has, in each datacenter that has any.
    pub keyspaces: BTreeMap<String, BTreeMap<String, u32>>,
}

impl Replication {
    /// The keyspaces that have replicas in the member's datacenter, and how many.
    pub fn local(&self) -> impl Iterator<Item = (&String, u32)> {
        self.keyspaces.iter().filter_map(|(name, counts)| Some((name, *counts.get(&self.datacenter)?)))
    }
}

/// What has become of the settings that need no restart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveConfig {
    /// Of those that ScyllaDB was last given.
    pub fingerprint: String,
    /// The names of those for which it shows another value.
    pub refused: Vec<String>,
}

/// How far data has got on its way to or from a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// Of the tablets while any are left, and else of the vnodes' ranges.
    pub percent: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tablets_left: Option<u32>,
}

impl RingView {
    /// Those of its ring, or none.
    pub fn hosts(&self) -> &[RingHost] {
        self.ring.as_deref().unwrap_or_default()
    }

    /// A failed decommission leaves the mode at LEAVING, and nothing but a restart resets it.
    pub fn is_stuck_leaving(&self) -> bool {
        let is_own = |host: &&RingHost| Some(&host.host_id) == self.host_id.as_ref();
        self.phase == Phase::Leaving && !self.hosts().iter().filter(is_own).any(|host| host.leaving)
    }
}
