//! A keyspace's replication, and what a change of it needs of the ring.

use std::collections::BTreeMap;

use super::cql::{identifier, literal};
use super::database::Database;
use super::planner::Steps;
use crate::scylla::declared::Obstacle;

const STRATEGY: &str = "NetworkTopologyStrategy";

/// The replicas of each datacenter that has any.
pub(super) type Replication = BTreeMap<String, i32>;

/// Absent if there is no such keyspace.
pub(super) fn of(database: &Database, name: &str) -> Option<Result<Replication, Obstacle>> {
    let options = database.keyspaces.get(name)?;
    let counts = options
        .iter()
        .filter(|(key, _)| *key != "class")
        .map(|(key, count)| Some((key.clone(), count.parse().ok()?)));
    let counts = counts
        .collect::<Option<Replication>>()
        .filter(|_| options.get("class").is_some_and(|own| own.ends_with(STRATEGY)));
    let message =
        || format!("Keyspace {name} has another strategy than {STRATEGY}. Change that by hand first.");
    let counts = counts.ok_or_else(|| Obstacle::problem("OtherStrategy", message()));
    Some(counts.map(|counts| counts.into_iter().filter(|(_, count)| *count > 0).collect()))
}

/// `listed` gives one datacenter's racks in place of its number. Another's list is kept if its length is given.
pub(super) fn in_cql(replication: &Replication, listed: Option<(&str, &[&str])>) -> String {
    let counts = replication.iter().map(|(datacenter, count)| {
        let racks = listed
            .filter(|(own, _)| own == datacenter)
            .map(|(_, racks)| racks.iter().map(|rack| literal(rack)));
        let replicas =
            racks.map_or(count.to_string(), |racks| format!("[{}]", Vec::from_iter(racks).join(", ")));
        format!(", {}: {replicas}", literal(datacenter))
    });
    format!("replication = {{'class': '{STRATEGY}'{}}}", String::from_iter(counts))
}

/// `place` completes "Keyspace k now has replicas ...".
pub(super) fn alter(steps: &mut Steps, name: &str, to: &Replication, place: &str) {
    let statement = format!("ALTER KEYSPACE {} WITH {}", identifier(name), in_cql(to, None));
    steps.execute(statement, "ReplicationChanged", format!("Keyspace {name} now has replicas {place}."));
}

/// ScyllaDB would take the statement, and refuse the first table or every request at quorum.
pub(super) fn check_has_room(database: &Database, datacenter: &str, replicas: i32) -> Result<(), Obstacle> {
    let members = database.members_of(datacenter);
    if replicas <= members {
        return Ok(());
    }
    let message = format!(
        "Datacenter {datacenter:?} has {members} members that are up, and spec.replication asks for {replicas} replicas. \
         This cluster's datacenter is {:?}.",
        database.datacenter
    );
    Err(Obstacle::wait("WaitingForMembers", message))
}

pub(super) fn check_all_normal(database: &Database) -> Result<(), Obstacle> {
    let Some(host) = database.hosts.iter().find(|host| !host.is_normal) else { return Ok(()) };
    let message = format!(
        "The replication changes once the host at {} is up, and not joining or leaving.",
        host.address
    );
    Err(Obstacle::wait("WaitingForRing", message))
}
