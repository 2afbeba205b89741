//! What Manager's stand-in backs up and restores.

use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;

use crate::data::{Data, Keyspace, Load};
use crate::http::{ApiError, parse_body};
use crate::scylla::node::Node;
use crate::scylla::{placement, rows};

pub async fn dump(State(node): State<Arc<Node>>) -> Json<Data> {
    let all = rows::all(&node).await;
    let with_rows = |(name, keyspace): (String, Keyspace)| {
        let prefix = placement::row_id(&name, "");
        let own =
            all.iter().filter(|(id, _)| id.starts_with(&prefix)).map(|(id, cell)| (id.clone(), cell.clone()));
        (name, (keyspace, own.collect()))
    };
    Json(node.ring().keyspaces.into_iter().map(with_rows).collect())
}

pub async fn load(State(node): State<Arc<Node>>, body: Bytes) -> Result<(), ApiError> {
    let Load { keyspace: name, has_index, keeps_tombstones, rows } = parse_body(&body)?;
    let old =
        node.ring().keyspaces.get(&name).cloned().filter(|own| own.has_table).context("table not found")?;
    rows::store(&node, rows).await?;
    Ok(rows::define_keyspace(
        &node,
        &name,
        Keyspace { revision: old.revision + 1, has_index, keeps_tombstones, ..old },
    )
    .await?)
}
