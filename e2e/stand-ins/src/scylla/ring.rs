//! The state that members share.
//!
//! There is no log and no leader. Every part only moves forward, so copies merge in any order to the same
//! result; `topology` adds the majority and the one-change-at-a-time that Raft would give.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cql::roles::Roles;

pub type HostId = String;

pub fn new_uuid() -> String {
    uuid_from(fastrand::u128(..))
}

pub fn uuid_from(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// In the order of a member's life.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Joining,
    Normal,
    /// Dead for good, but it owns its tokens until it is replaced or removed.
    Excluded,
    /// Replaced, removed, or its join failed.
    Banned,
    Decommissioned,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Member {
    pub status: Status,
    /// Rises with each start, so that the newest address wins.
    pub generation: u64,
    pub address: String,
    pub host_name: String,
    pub dc: String,
    pub rack: String,
    /// Stands for the member's tokens. A replacement inherits it.
    pub token_seed: u64,
    /// Its Raft group, by how many recoveries came before.
    pub group: u64,
}

/// In the order of priority.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Kind {
    Replace,
    Join,
    Remove,
    Decommission,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Step {
    Queued,
    Claimed,
    MovingTablets,
    Streaming,
    Done,
    Failed,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Operation {
    pub kind: Kind,
    /// The member that carries it out, which for a join or a replace is the new one.
    pub driver: HostId,
    pub driver_generation: u64,
    pub outgoing: Option<HostId>,
    pub step: Step,
    pub revision: u64,
    pub error: String,
}

impl Operation {
    pub fn is_over(&self) -> bool {
        self.step >= Step::Done
    }

    pub fn is_running(&self) -> bool {
        self.step != Step::Queued && !self.is_over()
    }

    pub fn incoming(&self) -> Option<&HostId> {
        matches!(self.kind, Kind::Join | Kind::Replace).then_some(&self.driver)
    }

    /// An end beats any progress, and success beats a rollback by peers who missed it.
    fn precedence(&self) -> impl Ord {
        (self.step == Step::Done, self.is_over(), self.revision, &self.error)
    }
}

/// How many replicas each datacenter has. The count under [`EVERY_DATACENTER`] holds for those that aren't named.
pub type Replication = BTreeMap<String, usize>;
pub const EVERY_DATACENTER: &str = "replication_factor";

pub fn everywhere(replicas: usize) -> Replication {
    [(EVERY_DATACENTER.to_owned(), replicas)].into()
}

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Keyspace {
    pub revision: u64,
    pub replication: Replication,
    pub tablets: bool,
    pub has_table: bool,
    pub has_index: bool,
    /// Whether its table's `tombstone_gc` is `disabled`.
    pub keeps_tombstones: bool,
}

impl Keyspace {
    pub fn replicas_in(&self, datacenter: &str) -> usize {
        self.replication
            .get(datacenter)
            .or(self.replication.get(EVERY_DATACENTER))
            .copied()
            .unwrap_or_default()
    }
}

impl Default for Keyspace {
    fn default() -> Self {
        Self {
            revision: 0,
            replication: everywhere(3),
            tablets: false,
            has_table: true,
            has_index: false,
            keeps_tombstones: false,
        }
    }
}

/// The default value is the state of a node that is in no ring yet.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Ring {
    pub id: Option<String>,
    pub cluster_name: String,
    pub snitch: String,
    pub members: BTreeMap<HostId, Member>,
    pub operations: BTreeMap<String, Operation>,
    pub keyspaces: BTreeMap<String, Keyspace>,
    /// The revision that each dropped keyspace has ended with.
    pub dropped: BTreeMap<String, u64>,
    pub roles: Box<Roles>,
    /// For each replaced host that had tablets, whether they have all been rebuilt.
    pub is_rebuilt: BTreeMap<HostId, bool>,
    pub began_with_gossip: bool,
    pub has_moved_to_raft: bool,
}

impl Ring {
    pub fn merge(&mut self, other: &Ring) {
        for (id, theirs) in &other.members {
            let ours = self.members.entry(id.clone()).or_insert_with(|| theirs.clone());
            let (status, group) = (ours.status.max(theirs.status), ours.group.max(theirs.group));
            if theirs.generation > ours.generation {
                *ours = theirs.clone();
            }
            (ours.status, ours.group) = (status, group);
        }
        for (id, theirs) in &other.operations {
            if self.operations.get(id).is_none_or(|ours| theirs.precedence() > ours.precedence()) {
                self.operations.insert(id.clone(), theirs.clone());
            }
        }
        for (name, theirs) in &other.keyspaces {
            let ours = self.keyspaces.entry(name.clone()).or_insert_with(|| theirs.clone());
            *ours = theirs.max(ours).clone();
        }
        for (name, theirs) in &other.dropped {
            let ours = self.dropped.entry(name.clone()).or_default();
            *ours = (*ours).max(*theirs);
        }
        self.keyspaces.retain(|name, own| self.dropped.get(name).is_none_or(|end| own.revision > *end));
        if other.roles > self.roles {
            self.roles = other.roles.clone();
        }
        for (old, is_done) in &other.is_rebuilt {
            *self.is_rebuilt.entry(old.clone()).or_default() |= is_done;
        }
        self.has_moved_to_raft |= other.has_moved_to_raft;
    }

    pub fn has_gossip_topology(&self) -> bool {
        self.began_with_gossip && !self.has_moved_to_raft
    }

    pub fn has_tablets(&self) -> bool {
        self.keyspaces.values().any(|keyspace| keyspace.tablets)
    }

    pub fn status(&self, id: &str) -> Option<Status> {
        self.members.get(id).map(|member| member.status)
    }

    pub fn advance(&mut self, id: &str, status: Status) {
        if let Some(member) = self.members.get_mut(id) {
            member.status = member.status.max(status);
        }
    }

    /// The members that have not left.
    pub fn present(&self) -> impl Iterator<Item = (&HostId, &Member)> {
        self.members.iter().filter(|(_, member)| member.status <= Status::Excluded)
    }

    /// The members that others still talk to.
    pub fn active(&self) -> impl Iterator<Item = (&HostId, &Member)> {
        self.members.iter().filter(|(_, member)| member.status <= Status::Normal)
    }

    pub fn token_owners(&self) -> impl Iterator<Item = (&HostId, &Member)> {
        self.present().filter(|(_, member)| member.status != Status::Joining)
    }

    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &HostId> {
        self.members.iter().filter(move |(_, member)| member.status == status).map(|(id, _)| id)
    }

    pub fn find(&self, id_or_address: &str) -> Option<(&HostId, &Member)> {
        self.present().find(|(id, member)| *id == id_or_address || member.address == id_or_address)
    }

    /// The newest Raft group.
    pub fn group(&self) -> u64 {
        self.members.values().map(|member| member.group).max().unwrap_or_default()
    }

    /// In the group of the member `own`.
    pub fn has_majority(&self, own: &str, reachable: &BTreeSet<HostId>) -> bool {
        let group = self.members.get(own).map_or(self.group(), |member| member.group);
        // Those that have gone on to a later group still have their seats in this one.
        let voters =
            || self.members.iter().filter(|(_, own)| own.status == Status::Normal && own.group >= group);
        voters().filter(|(id, own)| reachable.contains(*id) && own.group == group).count() * 2
            > voters().count()
    }

    /// A member does not show as leaving while its tablets move, nor while it is being replaced.
    pub fn is_leaving(&self, id: &HostId) -> bool {
        self.operations.values().any(|operation| {
            operation.step == Step::Streaming
                && operation.kind != Kind::Replace
                && operation.outgoing.as_ref() == Some(id)
        })
    }

    pub fn set_step(&mut self, operation: &str, step: Step) {
        if let Some(operation) = self.operations.get_mut(operation).filter(|operation| !operation.is_over()) {
            operation.step = step;
            operation.revision += 1;
        }
    }

    pub fn complete(&mut self, id: &str) {
        let Some(operation) = self.operations.get(id).filter(|operation| !operation.is_over()).cloned()
        else {
            return;
        };
        self.set_step(id, Step::Done);
        if let Some(incoming) = operation.incoming() {
            self.advance(incoming, Status::Normal);
        }
        if let Some(outgoing) = &operation.outgoing {
            if operation.kind == Kind::Replace && self.has_tablets() {
                self.is_rebuilt.insert(outgoing.clone(), false);
            }
            let by_choice = operation.kind == Kind::Decommission;
            self.advance(outgoing, if by_choice { Status::Decommissioned } else { Status::Banned });
        }
    }

    /// Bans a newcomer. Members that the operation excluded stay excluded.
    pub fn roll_back(&mut self, id: &str, error: &str) {
        let Some(operation) = self.operations.get_mut(id).filter(|operation| !operation.is_over()) else {
            return;
        };
        operation.step = Step::Failed;
        operation.error = error.to_owned();
        if let Some(incoming) = operation.incoming().cloned() {
            self.advance(&incoming, Status::Banned);
        }
    }

    /// The ring as it will be if the running operation succeeds.
    pub fn projected(&self) -> Ring {
        let mut future = self.clone();
        for (id, _) in self.operations.iter().filter(|(_, operation)| operation.is_running()) {
            future.complete(id);
        }
        future
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn ring_of(ids: &[&str]) -> Ring {
        let member = |token_seed| Member {
            status: Status::Normal,
            generation: 1,
            address: format!("10.0.0.{token_seed}"),
            host_name: String::new(),
            dc: "dc".into(),
            rack: "rack".into(),
            token_seed,
            group: 0,
        };
        Ring {
            members: ids.iter().zip(1..).map(|(id, n)| (id.to_string(), member(n))).collect(),
            ..Ring::default()
        }
    }

    #[test]
    fn a_newer_address_never_revives_a_member_whichever_way_copies_merge() {
        let (mut removed, mut restarted) = (ring_of(&["a", "b"]), ring_of(&["a", "b"]));
        removed.advance("b", Status::Banned);
        let member = restarted.members.get_mut("b").unwrap();
        (member.generation, member.address) = (2, "10.9.9.9".into());

        let before = removed.clone();
        removed.merge(&restarted);
        restarted.merge(&before);

        assert_eq!(removed, restarted);
        assert_eq!(
            (removed.members["b"].status, &*removed.members["b"].address),
            (Status::Banned, "10.9.9.9")
        );
    }

    #[test]
    fn half_is_no_majority() {
        let reachable = ["a".to_owned(), "b".to_owned()].into();
        assert!(ring_of(&["a", "b", "c"]).has_majority("a", &reachable));
        assert!(!ring_of(&["a", "b", "c", "d"]).has_majority("a", &reachable));
    }
}
