//! Routes about keyspaces: listing, cleanup, snapshots and schema.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Answer, Parameters};
use crate::host;
use crate::http::ApiError;
use crate::scylla::cql::TABLE;
use crate::scylla::node::Node;
use crate::scylla::placement;
use crate::scylla::ring::everywhere;
use crate::scylla::ring::{Keyspace, Status};
use crate::scylla::rows;
use crate::scylla::wire::{self, Reply, Request};

const LOCAL_KEYSPACES: [&str; 2] = ["system", "system_schema"];
/// ScyllaDB makes it, and lists it among the users' keyspaces.
const AUDIT: &str = "audit";
const REPLICATED_SYSTEM_KEYSPACES: [(&str, usize); 6] = [
    (AUDIT, 3),
    ("system_auth", 1),
    ("system_distributed", 3),
    ("system_distributed_everywhere", usize::MAX),
    ("system_replicated_keys", usize::MAX),
    ("system_traces", 2),
];

/// Each keyspace with its replication, which a local one doesn't have.
fn all_keyspaces(node: &Node) -> BTreeMap<String, Option<Keyspace>> {
    let local = LOCAL_KEYSPACES.map(|name| (name.to_owned(), None));
    let system = REPLICATED_SYSTEM_KEYSPACES.map(|(name, replication_factor)| {
        (
            name.to_owned(),
            Some(Keyspace { replication: everywhere(replication_factor), ..Keyspace::default() }),
        )
    });
    let user = node.ring().keyspaces.into_iter().map(|(name, keyspace)| (name, Some(keyspace)));
    local.into_iter().chain(system).chain(user).collect()
}

pub fn keyspace(node: &Node, name: &str) -> Result<Option<Keyspace>, ApiError> {
    all_keyspaces(node)
        .remove(name)
        .ok_or_else(|| ApiError::bad_request(format!("Can't find a keyspace {name}")))
}

pub fn keyspaces(node: &Node, parameters: &Parameters) -> Answer {
    let mut keyspaces = all_keyspaces(node);
    let user = node.ring().keyspaces;
    match parameters.text("type") {
        "" | "all" => {}
        "user" => keyspaces.retain(|name, _| user.contains_key(name) || name == AUDIT),
        "non_local_strategy" => keyspaces.retain(|_, replication| replication.is_some()),
        other => return Err(ApiError::bad_request(format!("Unknown type {other}"))),
    }
    match parameters.text("replication") {
        "" | "all" => {}
        kind @ ("tablets" | "vnodes") => {
            keyspaces.retain(|_, replication| {
                replication.as_ref().is_some_and(|it| it.tablets) == (kind == "tablets")
            });
        }
        other => return Err(ApiError::bad_request(format!("Unknown replication {other}"))),
    }
    Ok(keyspaces.into_keys().collect())
}

/// Every keyspace has the one table.
pub fn tables(node: &Node) -> Value {
    all_keyspaces(node)
        .keys()
        .map(|name| json!({"ks": name, "cf": TABLE, "type": "ColumnFamilies"}))
        .collect()
}

pub fn describe_ring(node: &Node, name: &str, table: &str) -> Answer {
    let keyspace =
        keyspace(node, name)?.ok_or_else(|| anyhow!("There is no ring for the keyspace: {name}"))?;
    match table {
        "" if keyspace.tablets => {
            return Err(anyhow!("The keyspace {name} has tablets, so name a table").into());
        }
        "" | TABLE => {}
        _ => {
            return Err(ApiError::bad_request(format!(
                "Can't find a column family {table} in keyspace {name}"
            )));
        }
    }
    let ring = node.ring();
    let ends = placement::tokens(ring.token_owners().map(|(_, member)| member));
    let ranges = ends.last().into_iter().chain(&ends).zip(&ends).map(|(start, end)| {
        let owners = placement::owners_of(&ring, &end.to_string(), &keyspace);
        let owners = || owners.iter().map(|id| &ring.members[id]);
        let addresses: Value = owners().map(|member| member.address.clone()).collect();
        let details: Value =
            owners().map(|it| json!({"host": it.address, "datacenter": it.dc, "rack": it.rack})).collect();
        json!({
            "start_token": start.to_string(), "end_token": end.to_string(),
            "endpoints": addresses, "rpc_endpoints": addresses, "endpoint_details": details,
        })
    });
    Ok(ranges.collect())
}

pub fn clean_keyspace(node: &Node, name: &str) -> Answer {
    if keyspace(node, name)?.is_some_and(|keyspace| !keyspace.tablets) {
        // A node has pending ranges while it is about to gain data.
        let ring = node.ring();
        let gains_data = ring.status(&node.id) != Some(Status::Normal)
            || ring
                .operations
                .values()
                .any(|operation| operation.is_running() && operation.incoming().is_none());
        if gains_data {
            return Err(anyhow!("Can not perform cleanup operation when topology changes").into());
        }
        node.clean_up();
    }
    Ok(json!(0))
}

pub async fn clean_all(node: &Node, global: bool) -> Answer {
    if global {
        rows::clean_up_everywhere(node).await?;
    } else {
        node.clean_up();
    }
    Ok(json!(0))
}

pub fn snapshots(node: &Node) -> Value {
    let describe = |(tag, keyspaces): (&String, &BTreeSet<String>)| {
        let tables: Value =
            keyspaces.iter().map(|ks| json!({"ks": ks, "cf": "rows", "total": 9, "live": 0})).collect();
        json!({"key": tag, "value": tables})
    };
    node.state().stored.snapshots.iter().map(describe).collect()
}

pub fn take_snapshot(node: &Node, parameters: &Parameters) -> Answer {
    let mut names = parameters.list("kn");
    names.iter().try_for_each(|name| keyspace(node, name).map(drop))?;
    if names.is_empty() {
        names.extend(all_keyspaces(node).into_keys());
    }
    let tag = match parameters.text("tag") {
        "" => (host::now_micros() / 1000).to_string(),
        tag => tag.to_owned(),
    };
    let snapshots = &mut node.state().stored.snapshots;
    let taken = snapshots.entry(tag.clone()).or_default();
    if let Some(name) = names.iter().find(|name| taken.contains(*name)) {
        return Err(anyhow!("Keyspace {name}: snapshot {tag} already exists.").into());
    }
    taken.extend(names);
    node.disk.save_snapshots(snapshots);
    Ok(Value::Null)
}

/// An empty tag matches every snapshot.
pub fn delete_snapshots(node: &Node, parameters: &Parameters) -> Value {
    let (tag, names) = (parameters.text("tag"), parameters.list("kn"));
    let snapshots = &mut node.state().stored.snapshots;
    snapshots.retain(|taken_as, keyspaces| {
        if tag.is_empty() || taken_as == tag {
            keyspaces.retain(|name| !names.is_empty() && !names.contains(name));
        }
        !keyspaces.is_empty()
    });
    node.disk.save_snapshots(snapshots);
    Value::Null
}

/// Members known to be down are not listed at all.
pub async fn schema_versions(node: &Node) -> Value {
    let (ring, live) = (node.ring(), node.live());
    let replies = join_all(live.iter().map(|id| wire::ask_member(node, id, Request::SchemaVersion))).await;
    let mut versions = BTreeMap::<String, Vec<&str>>::new();
    for (id, reply) in live.iter().zip(replies) {
        let version =
            if let Ok(Reply::SchemaVersion(version)) = reply { version } else { "UNREACHABLE".into() };
        versions.entry(version).or_default().extend(ring.members.get(id).map(|member| &*member.address));
    }
    versions.into_iter().map(|(key, addresses)| json!({"key": key, "value": addresses})).collect()
}
