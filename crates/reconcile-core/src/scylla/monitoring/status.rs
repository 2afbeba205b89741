//! The conditions of a ScyllaDBMonitoring.

use jiff::SignedDuration;
use scylla_api::v1alpha1::GrafanaMode;
use serde_json::{Value, json};

use super::world::{DEPLOYMENT, PROMETHEUS, World};
use crate::object::{items, text};
use crate::scylla::standalone::Summary;
use crate::{Action, Note, Plan, Report};

/// Outlasts the pull of an image.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(10);

/// From the last plan of a reconcile, and the requests that failed.
pub fn report(world: &World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Value> {
    let monitoring = &world.monitoring;
    let found = |kind, suffix| world.objects.get(&world.key(kind, suffix))?.as_ref();
    let grafana = found(DEPLOYMENT, "-grafana")
        .filter(|_| monitoring.spec.components.grafana.mode == GrafanaMode::Managed);
    let (mut waits, mut problems) = (plan.waits.clone(), [failures, plan.problems.clone()].concat());
    waits.extend(found(PROMETHEUS, "").and_then(prometheus_wait));
    waits.extend(grafana.and_then(grafana_wait));

    let progressing = monitoring.holding("Progressing");
    if progressing.is_some_and(|own| world.now.duration_since(own.last_transition_time) > LONGEST_WAIT) {
        problems.extend(waits.clone());
    }
    let is_available = waits.is_empty() && problems.is_empty();
    Summary { is_available, remarks: Vec::new(), waits, problems }.report(
        monitoring,
        json!({}),
        &["Ready"],
        world.now,
    )
}

fn prometheus_wait(prometheus: &Value) -> Option<Note> {
    let (name, generation) = (text(&prometheus["metadata"]["name"]), &prometheus["metadata"]["generation"]);
    let conditions = items(&prometheus["status"]["conditions"])
        .iter()
        .filter(|own| own["observedGeneration"] == *generation);
    let conditions =
        Vec::from_iter(conditions.filter(|own| own["type"] == "Available" || own["type"] == "Reconciled"));
    let message = match conditions.iter().find(|own| own["status"] != "True") {
        Some(lacking) => format!("Prometheus {name} is not available. {}", text(&lacking["message"])),
        None if conditions.is_empty() => {
            format!(
                "The Prometheus operator has yet to act on Prometheus {name}. It must run, and watch this namespace."
            )
        }
        None => return None,
    };
    Some(Note::new("PrometheusNotAvailable", message.trim_end()))
}

fn grafana_wait(deployment: &Value) -> Option<Note> {
    let (metadata, status) = (&deployment["metadata"], &deployment["status"]);
    let is_rolled_out = status["observedGeneration"] == metadata["generation"]
        && status["replicas"].is_number()
        && status["updatedReplicas"] == status["replicas"]
        && status["availableReplicas"] == status["replicas"];
    let message = format!(
        "Grafana is not ready. If that lasts, look at the Pod of Deployment {}.",
        text(&metadata["name"])
    );
    (!is_rolled_out).then(|| Note::new("DeploymentNotAvailable", message))
}
