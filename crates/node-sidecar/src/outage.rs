//! What the ring would be left with if some hosts were down. A whole rack restarts on this, so nothing is kept.

use std::collections::BTreeMap;

use scylla_protocol::ring_view::Outage;
use serde::Deserialize;

use crate::cql;
use crate::node::Node;

const QUERY: &str = "SELECT JSON group_id, disposition, server_id, can_vote FROM system.raft_state";

#[derive(Deserialize)]
struct Row {
    group_id: String,
    /// `CURRENT` or `PREVIOUS`.
    disposition: String,
    server_id: String,
    can_vote: bool,
}

pub async fn of(node: &Node, hosts: &[String]) -> Result<Outage, String> {
    let (route, view) = (node.cql_route.get().ok_or("ScyllaDB is not started")?, node.full_view().await);
    let foreign = view.ring.as_deref().ok_or("ScyllaDB gives no ring")?.iter().filter(|host| host.foreign);
    let foreign = Vec::from_iter(foreign.filter_map(|host| host.address.parse().ok()));
    let lost_quorums = node.scylla.lost_quorums(hosts, &foreign).await.map_err(|error| error.to_string())?;
    // Last, since seats move and the count may take minutes.
    let voters = voters(cql::select(route, &route.local_address, QUERY).await?);
    Ok(Outage { lost_quorums, voters })
}

fn voters(rows: Vec<Row>) -> Vec<Vec<String>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for row in rows.into_iter().filter(|row| row.can_vote) {
        sets.entry((row.group_id, row.disposition)).or_default().push(row.server_id);
    }
    sets.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_and_the_new_voters_are_kept_apart() {
        let rows = [
            ("CURRENT", "a", true),
            ("CURRENT", "b", false),
            ("PREVIOUS", "b", true),
            ("CURRENT", "c", true),
        ];
        let row = |(set, host, can_vote): (&str, &str, bool)| Row {
            group_id: "0".into(),
            disposition: set.into(),
            server_id: host.into(),
            can_vote,
        };
        assert_eq!(voters(rows.map(row).into()), [vec!["a", "c"], vec!["b"]]);
    }
}
