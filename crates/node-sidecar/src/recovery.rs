//! Takes this member's steps in a recovery from a lost majority.

use std::time::Duration;

use reconcile_core::scylla::node::{
    GROUP_ID_QUERY, RecoveryTask, StartConfig, commit_index_query, plan_recovery, plan_recovery_at_once,
};
use reconcile_core::scylla::recovery::survives;
use reconcile_core::scylla::schema::Statement;
use scylla_protocol::{Group0, Recovery};
use serde::Deserialize;

use crate::cql;
use crate::identity::Identity;
use crate::node::Node;

const POLL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Row {
    value: Option<String>,
    commit_idx: Option<i64>,
}

/// Runs until ScyllaDB must stop, and says why.
pub async fn take_part(identity: &Identity, node: &Node, start_config: &StartConfig) -> &'static str {
    loop {
        let change = identity.next_change();
        let Some((service, recovery)) = identity
            .watched_service()
            .and_then(|service| Some((service.clone(), service.recovery()?.clone())))
        else {
            change.await;
            continue;
        };
        let changes = match take_step(node, &recovery, start_config).await {
            Ok(RecoveryTask::Rest) => None,
            Ok(RecoveryTask::Write(changes)) => Some(changes),
            Ok(RecoveryTask::Stop(_, why)) => return why,
            Ok(RecoveryTask::End(_)) => Some(Recovery::annotations(None)),
            Err(why) if recovery.failure.is_some() => {
                tracing::warn!(step = ?recovery.step, "The recovery's step has failed again: {why}");
                None
            }
            Err(why) => Some(Recovery::annotations(Some(&Recovery { failure: Some(why), ..recovery }))),
        };
        if let Some(changes) = changes {
            // A lost race changes the Service, and so brings us back here.
            _ = identity.annotate(&service, changes).await;
        }
        _ = tokio::time::timeout(POLL, change).await;
    }
}

/// Decides, and executes the task's statements.
async fn take_step(
    node: &Node,
    recovery: &Recovery,
    start_config: &StartConfig,
) -> Result<RecoveryTask, String> {
    if let Some(task) = plan_recovery_at_once(recovery, &node.view().await, start_config) {
        return Ok(task);
    }
    let view = node.full_view().await;
    if !survives(&view) {
        return Ok(RecoveryTask::Rest);
    }
    let task = plan_recovery(recovery, &view, stored_group(node).await?);
    if let RecoveryTask::Stop(statements, _) | RecoveryTask::End(statements) = &task {
        execute(node, statements).await?;
    }
    if matches!(task, RecoveryTask::End(_)) {
        node.has_recovered.send_replace(true);
    }
    Ok(task)
}

async fn stored_group(node: &Node) -> Result<Option<Group0>, String> {
    let route = node.cql_route.get().ok_or("ScyllaDB is not started")?;
    let read = async |query: &str| {
        cql::select::<Row>(route, &route.local_address, query).await.map(|mut rows| rows.pop())
    };
    let Some(id) = read(GROUP_ID_QUERY).await?.and_then(|row| row.value) else { return Ok(None) };
    let row = read(&commit_index_query(&id)).await?;
    Ok(Some(Group0 { id, commit_index: row.and_then(|row| row.commit_idx).unwrap_or_default() }))
}

async fn execute(node: &Node, statements: &[Statement]) -> Result<(), String> {
    let route = node.cql_route.get().ok_or("ScyllaDB is not started")?;
    let mut cql = cql::connect(route, &route.local_address).await?;
    for statement in statements {
        tracing::info!("Executing {statement:?}");
        cql.execute(statement).await.map_err(|error| format!("`{statement:?}`: {error}"))?;
    }
    Ok(())
}
