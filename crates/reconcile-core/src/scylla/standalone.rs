//! What NodeConfig and ScyllaDBMonitoring share: each belongs to no ScyllaCluster, and was the Go operator's kind.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Declared;
use crate::{Condition, Note, Owner, Plan, Report};

/// Helm and Flux give up on a stalled object at once, so a problem must outlast a retry and a slow start.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// Only the Go operator writes such conditions, and `takeover` removes them.
pub(crate) fn is_go_operators(object: &Owner) -> bool {
    object.conditions.iter().any(|condition| condition.kind.ends_with("ControllerProgressing"))
}

/// Whether nothing may be written for this object. The plan then says why.
pub(crate) fn is_held<Spec, A>(object: &Declared<Spec>, plan: &mut Plan<A>) -> bool {
    if is_go_operators(object) {
        let message = "The Go operator manages this object. Stop it, and run `kubectl scylla takeover`.";
        plan.problem("ControlledByGoOperator", message);
    } else if let Some(mistake) = &object.mistake {
        plan.problem("InvalidSpec", mistake);
    }
    object.deleting || !plan.problems.is_empty()
}

/// What the conditions are made from.
pub(crate) struct Summary {
    pub is_available: bool,
    /// The words of `Available`, while it holds.
    pub remarks: Vec<Note>,
    pub waits: Vec<Note>,
    pub problems: Vec<Note>,
}

impl Summary {
    /// `status` has the other fields. `ready_kinds` are the conditions that say that all is as asked for.
    pub fn report(
        self,
        owner: &Owner,
        mut status: Value,
        ready_kinds: &[&str],
        now: Timestamp,
    ) -> Report<Value> {
        let condition = |kind: &str, holds, notes: &[Note]| {
            Condition::new(kind, holds, notes, owner.generation, now).following(&owner.conditions)
        };
        let all = [self.problems.as_slice(), &self.waits].concat();
        let degraded = condition("Degraded", !self.problems.is_empty(), &self.problems);
        let is_stalled = degraded.holds() && now.duration_since(degraded.last_transition_time) >= PATIENCE;
        let is_reconciling = !all.is_empty() && !is_stalled;
        let new_problems = degraded.news(&owner.conditions, self.problems.clone());
        let recheck_after = (degraded.holds() && !is_stalled).then_some(Duration::from_secs(15));
        let mut conditions = vec![
            condition("Available", self.is_available, if self.is_available { &self.remarks } else { &all }),
            condition("Progressing", !self.waits.is_empty(), &self.waits),
            degraded,
            condition("Reconciling", is_reconciling, if is_reconciling { &all } else { &[] }),
            condition("Stalled", is_stalled, if is_stalled { &self.problems } else { &[] }),
        ];
        conditions.extend(ready_kinds.iter().map(|kind| condition(kind, all.is_empty(), &all)));
        status["observedGeneration"] = owner.generation.into();
        status["conditions"] = serde_json::json!(conditions);
        Report { new_problems, recheck_after, ..Report::new(owner, status) }
    }
}
