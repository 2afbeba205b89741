//! The task manager's view of topology operations and cleanups.

use serde_json::{Value, json};

use super::{Answer, storage};
use crate::http::ApiError;
use crate::scylla::node::Node;
use crate::scylla::ring::{Kind, Operation, Step, new_uuid};

pub fn list(node: &Node) -> Value {
    node.ring().operations.iter().map(|(id, operation)| describe(id, operation)).collect()
}

pub fn status(node: &Node, id: &str) -> Answer {
    let state = node.state();
    let operation = state.stored.ring.operations.get(id).map(|operation| describe(id, operation));
    let task = operation.or_else(|| state.cleanup_tasks.get(id).cloned());
    task.ok_or_else(|| ApiError::bad_request(format!("task with id {id} not found")))
}

pub async fn wait(node: &Node, id: &str) -> Answer {
    let mut changes = node.ring_changes.subscribe();
    while node.ring().operations.get(id).is_some_and(|operation| !operation.is_over()) {
        changes.changed().await.ok();
    }
    status(node, id)
}

pub fn abort(node: &Node, id: &str) -> Answer {
    status(node, id)?;
    node.edit_ring(|ring| {
        if ring.operations.get(id).is_some_and(|operation| operation.step == Step::MovingTablets) {
            ring.roll_back(id, "aborted on user request");
        }
    });
    Ok(Value::Null)
}

/// Cleanup takes no time here, so the task is over before its ID is returned.
pub fn start_cleanup(node: &Node, keyspace: &str) -> Answer {
    storage::clean_keyspace(node, keyspace)?;
    let id = new_uuid();
    let task =
        json!({"id": id, "type": "cleanup compaction", "state": "done", "error": "", "is_abortable": true});
    node.state().cleanup_tasks.insert(id.clone(), task);
    Ok(json!(id))
}

fn describe(id: &str, operation: &Operation) -> Value {
    let kind = match operation.kind {
        Kind::Join => "bootstrap",
        Kind::Replace => "replace",
        Kind::Remove => "remove node",
        Kind::Decommission => "decommission",
    };
    let state = match operation.step {
        Step::Queued => "created",
        Step::Claimed | Step::MovingTablets | Step::Streaming => "running",
        Step::Done => "done",
        Step::Failed => "failed",
    };
    let host = operation.incoming().or(operation.outgoing.as_ref()).filter(|_| !operation.is_over());
    json!({
        "task_id": id, "id": id, "type": kind, "kind": "cluster", "scope": "cluster", "state": state,
        "entity": host.map_or("", String::as_str), "error": operation.error,
        "is_abortable": operation.kind == Kind::Decommission,
    })
}
