//! Writes to Manager. Each runs by itself, since Manager may take minutes over one task.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use operator_runtime::metrics::count_action;
use operator_runtime::{CallError, Key, Severity};
use reconcile_core::Step;
use reconcile_core::scylla::manager::{Call, Subject, Write, WriteResult};
use tokio::time::Instant;

use crate::controller::Controller;
use crate::metrics::count_error;

/// A connection that broke ends most of Manager's work on its request, unlike one that is slow.
const PATIENCE_AFTER_BREAK: Duration = Duration::from_secs(10);

pub async fn call(controller: &Controller, call: &Call) -> Result<(), CallError> {
    controller.context.api.lease.guard(controller.manager.call(call)).await.inspect_err(count_error)
}

/// Notes how it has ended for the next reconcile, and queues that.
pub async fn take(controller: Arc<Controller>, key: Key, uid: String, step: Step<Write>) {
    let (subject, result) = (step.action.subject, make_calls(&controller, &step.action.calls).await);
    if result == WriteResult::Done && !step.action.is_probe {
        count_action(step.note.reason);
        controller.context.publish(&key, &uid, Severity::Normal, &[step.note]).await;
    } else {
        tracing::debug!(cluster = %key, ?subject, ?result, "A write to Manager has ended");
    }
    controller.memory.of(&key, |memory| {
        if subject == Subject::Cluster {
            memory.registration_written = Some(Instant::now());
        }
        memory.ended.push((subject, result));
    });
    controller.context.queue.wake(key);
}

async fn make_calls(controller: &Controller, calls: &[Call]) -> WriteResult {
    for next in calls {
        let Err(error) = call(controller, next).await else { continue };
        let patience = match &error {
            CallError::Timeout(_) | CallError::Refused { status: StatusCode::GATEWAY_TIMEOUT, .. } => {
                controller.manager.write_deadline
            }
            CallError::Refused { .. } => return WriteResult::Refused(error.to_string()),
            _ => PATIENCE_AFTER_BREAK,
        };
        return WriteResult::Unanswered { why: error.to_string(), patience };
    }
    WriteResult::Done
}
