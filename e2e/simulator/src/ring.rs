//! ScyllaDB's ring under Raft: who is in it, who holds which rows, and the change under way.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;

use scylla_protocol::Topology;

use crate::releases::{OTHERS_SNAPSHOTS, Snapshot};
use crate::tablets::Rebuild;
use crate::template::Series;

/// One bit for each test row.
pub(crate) type Rows = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Membership {
    /// It has an ID, and has not asked to join.
    New,
    Joining,
    Normal,
    /// Decommissioned, removed, replaced or rolled back.
    Out,
}

const MAX_VOTERS: usize = 5;

#[derive(Clone, Hash)]
pub(crate) struct Host {
    pub id: String,
    pub member: String,
    pub address: IpAddr,
    pub membership: Membership,
    pub is_up: bool,
    /// Gossip follows `is_up` late.
    pub is_seen_up: bool,
    /// Its process runs, but it reaches no other host.
    pub is_cut_off: bool,
    /// Whether its first boot has ended. If that is cut short once it is in the ring, it never boots again.
    pub has_booted: bool,
    /// Whether its sidecar has reported that.
    pub cannot_boot: bool,
    pub is_banned: bool,
    pub is_voter: bool,
    /// Its Raft group, by how many recoveries came before. Absent once it has forgotten it.
    pub group: Option<u8>,
    /// How much of that group's log it has.
    pub log: i64,
    pub has_disk: bool,
    /// Its mode, which nothing but a restart resets.
    pub says_leaving: bool,
    pub is_decommissioned: bool,
    pub needs_cleanup: bool,
    /// Whether a sidecar has ever recorded it as joined.
    pub is_recorded: bool,
    pub is_replacement: bool,
    /// Whether the operator has acted on a consent to lose its data.
    pub is_given_up: bool,
    pub rows: Rows,
    /// The rows that it owns, and gets only as tablets are rebuilt.
    pub awaited_rows: Rows,
    /// The release that last opened its data.
    pub series: Option<Series>,
    pub snapshots: Vec<Snapshot>,
    /// Whether it came after others had taken an upgrade's system snapshots.
    pub has_missed_snapshots: bool,
    /// Whether it was in the ring when a host changed its release.
    pub has_seen_upgrade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Change {
    Join,
    Replace { old: usize },
    Decommission,
    Remove,
}

#[derive(Clone, Hash)]
pub(crate) struct Operation {
    pub change: Change,
    pub host: usize,
    /// The last step comes after streaming, and is never rolled back.
    pub steps_left: u8,
    pub failure: Option<&'static str>,
    pub is_by_hand: bool,
}

#[derive(Clone)]
pub struct Ring {
    pub replication_factor: usize,
    /// Whether the rows are in tablets, which move in steps of their own.
    pub has_tablets: bool,
    /// Whether no rack gets a second replica of a row before every rack has one.
    pub spreads_over_racks: bool,
    pub topology: Topology,
    /// Whether a view or an index forbids a new rack. Lifting that changes the schema.
    pub has_rack_rule: bool,
    /// Whether the mode turns LEAVING in a decommission, as it does from 2026.1.
    pub shows_leaving: bool,
    /// ScyllaDB's answer to every decommission, if it has one.
    pub refusal: Option<&'static str>,
    /// While set, no operation advances.
    pub is_stalled: bool,
    pub has_two_schemas: bool,
    /// ScyllaDB's answer to every snapshot, if it has one.
    pub snapshot_refusal: Option<&'static str>,
    /// Whether each host of another datacenter is up. The first is at 192.0.2.1.
    pub foreign: Vec<bool>,
    /// Whether all of those are banned.
    pub has_excluded_foreign: bool,
    /// The newest Raft group. Another datacenter's hosts are in the first.
    pub(crate) group: u8,
    /// Those of its log that are not about members.
    pub(crate) other_entries: i64,
    /// No release before this one can start any more.
    pub(crate) features: Option<Series>,
    pub(crate) hosts: Vec<Host>,
    /// More than one only when members join together.
    pub(crate) operations: Vec<Operation>,
    /// The replaced hosts that tablets still name, oldest first.
    pub(crate) rebuilds: Vec<Rebuild>,
    /// The rows that were written, and that no fault or consent has since taken.
    pub(crate) owed: Rows,
    pub(crate) ticks: u64,
}

impl Default for Ring {
    fn default() -> Self {
        Self {
            replication_factor: 1,
            has_tablets: false,
            spreads_over_racks: false,
            topology: Topology::Raft,
            has_rack_rule: false,
            rebuilds: Vec::new(),
            shows_leaving: true,
            refusal: None,
            is_stalled: false,
            hosts: Vec::new(),
            has_two_schemas: false,
            snapshot_refusal: None,
            foreign: Vec::new(),
            has_excluded_foreign: false,
            group: 0,
            other_entries: 0,
            features: None,
            operations: Vec::new(),
            owed: 0,
            ticks: 0,
        }
    }
}

/// The settings are left out, since no search changes them.
impl Hash for Ring {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.foreign, self.features, &self.hosts, &self.operations, &self.rebuilds, self.owed, self.group)
            .hash(state);
    }
}

impl Host {
    /// Its StatefulSet.
    pub fn rack(&self) -> &str {
        self.member.rsplit_once('-').map_or("", |(rack, _)| rack)
    }

    pub fn is_listed(&self) -> bool {
        matches!(self.membership, Membership::Joining | Membership::Normal)
    }
}

impl Ring {
    pub(crate) fn members(&self) -> impl Iterator<Item = (usize, &Host)> {
        self.hosts.iter().enumerate().filter(|(_, host)| host.membership == Membership::Normal)
    }

    pub fn size(&self) -> usize {
        self.members().count()
    }

    /// The ID of the member's host in the ring.
    pub fn host_of(&self, member: &str) -> Option<String> {
        self.members().find(|(_, host)| host.member == member).map(|(_, host)| host.id.clone())
    }

    pub fn is_changing(&self) -> bool {
        !self.operations.is_empty()
    }

    pub fn has_every_row(&self) -> bool {
        self.rows() == Rows::MAX
    }

    pub(crate) fn rows(&self) -> Rows {
        self.members().fold(0, |rows, (_, host)| rows | host.rows)
    }

    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.hosts.iter().position(|host| host.id == id)
    }

    /// Beside another datacenter every host votes, as up to 2025.1.
    pub(crate) fn voters(&self) -> impl Iterator<Item = (usize, &Host)> {
        self.members().filter(|(_, host)| host.is_voter || !self.foreign_voters().is_empty())
    }

    fn foreign_voters(&self) -> &[bool] {
        if self.group == 0 { &self.foreign } else { &[] }
    }

    /// Whether a change to the ring would wait for a host of the other datacenter.
    pub(crate) fn awaits_foreign_host(&self) -> bool {
        self.foreign.contains(&false) && !self.has_excluded_foreign
    }

    /// An odd number votes, five at most. A dead voter's seat goes to a live host that has none.
    pub(crate) fn seat_voters(&mut self) {
        let in_group = self.members().filter(|(_, host)| host.group == Some(self.group));
        let mut members: Vec<_> =
            in_group.map(|(index, host)| (!host.is_up, !host.is_voter, index)).collect();
        members.sort();
        if self.spreads_over_racks {
            // ScyllaDB gives each seat to the rack that has the fewest.
            let mut taken = BTreeMap::<_, usize>::new();
            members.sort_by_cached_key(|&(is_down, _, index)| {
                let rack = self.hosts[index].rack();
                (is_down, *taken.entry(rack).and_modify(|count| *count += 1).or_default())
            });
        }
        let seats = (members.len().saturating_sub(1) | 1).min(MAX_VOTERS);
        for (rank, (.., index)) in members.into_iter().enumerate() {
            self.hosts[index].is_voter = rank < seats;
        }
    }

    pub(crate) fn has_majority_without(&self, absent: Option<usize>) -> bool {
        let local = self.voters().filter(|(index, host)| host.is_up && Some(*index) != absent).count();
        let foreign = self.foreign_voters();
        (local + foreign.iter().filter(|is_up| **is_up).count()) * 2 > self.voters().count() + foreign.len()
    }

    pub(crate) fn can_regain_majority(&self) -> bool {
        let local = self.voters().filter(|(_, host)| host.has_disk && !host.is_banned).count();
        (local + self.foreign_voters().len()) * 2 > self.voters().count() + self.foreign_voters().len()
    }

    /// The address of each host of the other datacenter, and whether it is up.
    pub(crate) fn foreign_hosts(&self) -> impl Iterator<Item = (IpAddr, bool)> {
        (1..).map(|last| IpAddr::from([192, 0, 2, last])).zip(self.foreign.iter().copied())
    }

    pub(crate) fn is_leaving(&self, host: usize) -> bool {
        let operation = self.operations.iter().find(|operation| operation.host == host);
        operation.is_some_and(|operation| matches!(operation.change, Change::Decommission | Change::Remove))
    }

    pub(crate) fn add_host(&mut self, member: &str, address: IpAddr) -> usize {
        let has_missed_snapshots =
            self.members().any(|(_, host)| host.snapshots.len() > OTHERS_SNAPSHOTS.len());
        self.hosts.push(Host {
            id: format!("h{}", self.hosts.len()),
            member: member.to_owned(),
            address,
            membership: Membership::New,
            is_up: false,
            is_seen_up: false,
            is_cut_off: false,
            has_booted: false,
            cannot_boot: false,
            is_banned: false,
            is_voter: false,
            group: Some(self.group),
            log: 0,
            has_disk: true,
            says_leaving: false,
            is_decommissioned: false,
            needs_cleanup: false,
            is_recorded: false,
            is_replacement: false,
            is_given_up: false,
            rows: 0,
            awaited_rows: 0,
            series: None,
            snapshots: OTHERS_SNAPSHOTS.map(|tag| Snapshot { tag: tag.to_owned(), holds: None }).into(),
            has_missed_snapshots,
            has_seen_upgrade: false,
        });
        self.hosts.len() - 1
    }

    /// Streaming needs every host that isn't ignored.
    pub(crate) fn take_down(&mut self, host: usize) {
        let was_taking_part = self.hosts[host].is_up && self.hosts[host].is_listed();
        (self.hosts[host].is_up, self.hosts[host].says_leaving) = (false, false);
        if was_taking_part {
            self.fail_streams();
        }
    }

    /// Tablets wait for a host that is down instead.
    pub(crate) fn fail_streams(&mut self) {
        let has_tablets = self.has_tablets;
        let streaming = self
            .operations
            .iter_mut()
            .filter(|own| own.steps_left > 1 && !(has_tablets && own.is_draining()));
        streaming.for_each(|operation| operation.failure = Some("Rolled back: Failed stream ranges"));
    }

    pub fn break_streaming(&mut self) {
        for operation in self.operations.iter_mut().filter(|operation| operation.steps_left > 1) {
            operation.failure = Some("Rolled back: Failed stream ranges");
        }
    }

    /// The members in the order in which they own a row, by rendezvous hashing.
    fn ranking(&self, row: u32) -> Vec<usize> {
        let mut members: Vec<_> = self.members().map(|(index, _)| index).collect();
        members.sort_by_key(|host| fastrand::Rng::with_seed(((*host as u64) << 8) | u64::from(row)).u32(..));
        if self.spreads_over_racks {
            let (by_hash, rack) = (members.clone(), |host: usize| self.hosts[host].rack());
            members.sort_by_key(|host| {
                by_hash.iter().take_while(|own| *own != host).filter(|own| rack(**own) == rack(*host)).count()
            });
        }
        members
    }

    /// Whether some row has no owner but these hosts.
    pub(crate) fn has_last_replica(&self, hosts: &[usize]) -> bool {
        let is_only_theirs =
            |row| self.ranking(row).iter().take(self.replication_factor).all(|own| hosts.contains(own));
        (0..Rows::BITS).any(is_only_theirs)
    }

    /// Whether most owners of each row pass `is_up`.
    pub(crate) fn has_quorums(&self, is_up: impl Fn(usize) -> bool) -> bool {
        (0..Rows::BITS).all(|row| {
            let owners = || self.ranking(row).into_iter().take(self.replication_factor);
            owners().filter(|host| is_up(*host)).count() * 2 > self.replication_factor.min(self.size())
        })
    }

    /// Each row goes to its owners, if a host that is up has it.
    pub(crate) fn stream(&mut self, available: Rows) {
        for row in (0..Rows::BITS).filter(|row| available & (1 << row) != 0) {
            for (rank, host) in self.ranking(row).into_iter().enumerate() {
                let host = &mut self.hosts[host];
                if rank >= self.replication_factor {
                    host.rows &= !(1 << row);
                } else if host.has_disk {
                    host.rows |= 1 << row;
                }
            }
        }
    }
}
