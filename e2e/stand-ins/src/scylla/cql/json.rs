//! The system tables that `SELECT JSON` can read.

use serde_json::{Value, json};

use super::statement::{Select, TABLE};
use crate::scylla::node::Node;
use crate::scylla::recovery;
use crate::scylla::ring::Status;

/// Each row's text, if there is such a table.
pub fn read(node: &Node, select: &Select) -> Option<Vec<String>> {
    let (ring, live, dc) = (node.ring(), node.live(), &node.config.dc);
    let rows = match (&*select.keyspace, &*select.table) {
        ("system", "local") => vec![json!({"data_center": dc})],
        ("system", "clients") => node.state().clients.values().cloned().collect(),
        ("system", "tablets") => Vec::new(),
        ("system", "cluster_status") => Vec::from_iter(ring.present().map(|(id, member)| {
            let status = if member.status == Status::Joining { "BOOT" } else { "NORMAL" };
            json!({"peer": member.address, "dc": member.dc, "up": live.contains(id), "status": status, "excluded": member.status == Status::Excluded})
        })),
        ("system", "scylla_local") => vec![json!({"value": recovery::group_id(node)})],
        ("system", "topology") => Vec::from_iter(
            ring.token_owners().map(|(_, own)| json!({"datacenter": own.dc, "rack": own.rack, "node_state": "normal"})),
        ),
        ("system", "raft") => vec![json!({"commit_idx": ring.operations.len() + ring.keyspaces.len()})],
        // Every member votes, as up to 2025.1.
        ("system", "raft_state") => Vec::from_iter(ring.token_owners().map(|(id, _)| {
            json!({"group_id": "group0", "disposition": "CURRENT", "server_id": id, "can_vote": true})
        })),
        ("system", table) => ring.roles.rows(table)?,
        ("system_schema", "indexes" | "views") => Vec::from_iter(
            ring.keyspaces
                .iter()
                .filter(|(_, own)| own.has_index)
                .map(|(name, _)| json!({"keyspace_name": name, "index_name": "by_value"})),
        ),
        ("system_schema", table @ ("keyspaces" | "scylla_keyspaces" | "tables")) => {
            let listed = ring.keyspaces.iter().filter(|(_, own)| own.has_table || table != "tables");
            Vec::from_iter(listed.map(|(name, keyspace)| {
                let mut replication = Value::from_iter(keyspace.replication.iter().map(|(dc, count)| (dc, count.to_string())));
                replication["class"] = "org.apache.cassandra.locator.NetworkTopologyStrategy".into();
                json!({
                    "keyspace_name": name, "table_name": TABLE, "initial_tablets": keyspace.tablets.then_some(0),
                    "replication": replication,
                })
            }))
        }
        _ => return None,
    };
    let chosen = |row: &Value| Value::from_iter(select.columns.iter().map(|name| (name, row[name].clone())));
    Some(
        rows.into_iter()
            .map(|row| if select.columns.is_empty() { row } else { chosen(&row) }.to_string())
            .collect(),
    )
}
