//! Which datacenters each keyspace names. The REST API shows that only for a keyspace with a table.

use std::collections::BTreeMap;

use scylla_protocol::ring_view::Replication;
use serde::Deserialize;

use crate::cql;
use crate::node::Node;

#[derive(Deserialize)]
struct Local {
    data_center: String,
}

#[derive(Deserialize)]
struct Keyspace {
    keyspace_name: String,
    replication: BTreeMap<String, String>,
}

pub async fn read(node: &Node) -> Result<Replication, String> {
    let route = node.cql_route.get().ok_or("ScyllaDB is not started")?;
    let (address, query) =
        (&route.local_address, "SELECT JSON keyspace_name, replication FROM system_schema.keyspaces");
    let mut local: Vec<Local> =
        cql::select(route, address, "SELECT JSON data_center FROM system.local").await?;
    let mut keyspaces: Vec<Keyspace> = cql::select(route, address, query).await?;
    keyspaces.retain(|own| {
        own.replication.get("class").is_some_and(|class| class.ends_with("NetworkTopologyStrategy"))
    });
    let counts = |Keyspace { keyspace_name, replication }| {
        let counts = replication.into_iter().filter_map(|(name, count)| Some((name, count.parse().ok()?)));
        (keyspace_name, counts.filter(|(_, count)| *count > 0).collect())
    };
    Ok(Replication {
        datacenter: local.pop().ok_or("system.local has no row")?.data_center,
        keyspaces: keyspaces.into_iter().map(counts).collect(),
    })
}
