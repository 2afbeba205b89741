//! Test rows, and which members hold each.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::ring::{EVERY_DATACENTER, HostId, Keyspace, Member, Ring};

const TOKENS_PER_MEMBER: u32 = 256;

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Cell {
    pub written_at: u64,
    pub value: String,
}

/// By [`row_id`].
pub type Rows = BTreeMap<String, Cell>;

pub fn keep_newest(rows: &mut Rows, incoming: impl IntoIterator<Item = (String, Cell)>) {
    for (key, cell) in incoming {
        if rows.get(&key).is_none_or(|known| cell > *known) {
            rows.insert(key, cell);
        }
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn tokens<'a>(members: impl Iterator<Item = &'a Member>) -> Vec<i64> {
    let of = |member: &'a Member| (0..TOKENS_PER_MEMBER).map(|n| hash((member.token_seed, n)).cast_signed());
    let mut tokens: Vec<_> = members.flat_map(of).collect();
    tokens.sort_unstable();
    tokens
}

/// Rendezvous hashing: as with tokens, a member that comes or goes moves only its own share.
/// Each datacenter has its own replicas, and no rack gets a second one before every rack has one.
pub fn owners_of(ring: &Ring, key: &str, keyspace: &Keyspace) -> BTreeSet<HostId> {
    let mut by_rack: Vec<_> =
        ring.token_owners().map(|(id, own)| (&own.dc, &own.rack, hash((own.token_seed, key)), id)).collect();
    by_rack.sort_unstable();
    let racks = by_rack.chunk_by(|one, other| (&one.0, &one.1) == (&other.0, &other.1));
    let ranked = racks.flat_map(|rack| rack.iter().enumerate());
    let mut owners: Vec<_> = ranked.map(|(rank, (dc, _, hash, id))| (dc, rank, hash, *id)).collect();
    owners.sort_unstable();
    let datacenters = owners.chunk_by(|one, other| one.0 == other.0);
    datacenters
        .flat_map(|owners| owners.iter().take(keyspace.replicas_in(owners[0].0)))
        .map(|(.., id)| (*id).clone())
        .collect()
}

pub fn row_id(keyspace: &str, key: &str) -> String {
    format!("{keyspace}.{key}")
}

/// That of the row with this ID.
pub fn keyspace_of(ring: &Ring, row: &str) -> Keyspace {
    row.split_once('.').and_then(|(name, _)| ring.keyspaces.get(name)).cloned().unwrap_or_default()
}

/// It goes by the replication factor, even where there are fewer members than that.
pub fn quorum(ring: &Ring, row: &str) -> usize {
    let datacenters: BTreeSet<_> = ring.token_owners().map(|(_, member)| &member.dc).collect();
    let keyspace = keyspace_of(ring, row);
    let named = keyspace.replication.keys().filter(|name| *name != EVERY_DATACENTER);
    let all: BTreeSet<_> = datacenters.into_iter().chain(named).collect();
    all.into_iter().map(|name| keyspace.replicas_in(name)).sum::<usize>() / 2 + 1
}

pub fn replicas(ring: &Ring, row: &str) -> BTreeSet<HostId> {
    owners_of(ring, row, &keyspace_of(ring, row))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scylla::ring::tests::ring_of;

    #[test]
    fn a_fourth_member_takes_a_share_and_nothing_else_moves() {
        let (before, after) = (ring_of(&["a", "b", "c"]), ring_of(&["a", "b", "c", "d"]));
        let mut moved = 0;
        for key in (0..400).map(|n| n.to_string()) {
            let gained = &replicas(&after, &key) - &replicas(&before, &key);
            assert_eq!(replicas(&after, &key).len(), 3);
            assert!(gained.iter().all(|id| id == "d"));
            moved += gained.len();
        }
        assert!((250..350).contains(&moved), "{moved} of 400 rows moved");
    }
}
