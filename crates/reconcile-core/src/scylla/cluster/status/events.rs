//! Which steps deserve an event.

use scylla_api::names;

use crate::Step;
use crate::scylla::{Action, Kind};

/// The reasons of steps that only keep the operator's own records.
const RECORDS: [&str; 5] = ["CanaryChosen", "ChangeFinished", "CleanupDue", "HostRecorded", "RefusalCleared"];

/// Whether a step tells a person something that the other events don't.
pub fn is_news(step: &Step<Action>) -> bool {
    let key = step.action.key();
    let is_named = |name: fn(&str) -> String| key.name.ends_with(&name(""));
    // These change with every member that comes or goes, and that has an event of its own.
    let follows_members = match key.kind {
        Kind::Role | Kind::PodDisruptionBudget => step.note.reason == "Updated",
        Kind::ConfigMap => step.note.reason == "Updated" && is_named(names::managed_config),
        Kind::Secret => {
            step.note.reason == "Updated"
                && (is_named(names::serving_certificate) || is_named(names::alternator_certificate))
        }
        Kind::Service => {
            let is_disowned = matches!(step.action, Action::Patch { .. }) && step.note.reason == "Updated";
            is_disowned || (step.note.reason == "Created" && !is_named(names::client_service))
        }
        _ => false,
    };
    !follows_members && !RECORDS.contains(&step.note.reason)
}
