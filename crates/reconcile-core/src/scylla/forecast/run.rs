//! Plans and takes steps until nothing more happens.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use scylla_api::names;
use serde_json::{Value, json};

use super::causes::Causes;
use super::ideal::Ideal;
use super::steps::Describer;
use super::{Forecast, Present, Verb};
use crate::Plan;
use crate::scylla::Kind;
use crate::scylla::cluster::Action;
use crate::scylla::observed::{Cluster, items, text};
use crate::scylla::protocol::{HostRecord, Standing};

/// Far more than the steps of the largest cluster. It ends a run that goes round in circles.
const MAX_ROUNDS: usize = 20_000;
/// Longer than any grace period or backoff that a plan is likely to wait for.
const LONG_WAIT: SignedDuration = SignedDuration::from_hours(24 * 30);

/// Gives the last plan, which has steps only if the run was cut short.
fn converge(
    ideal: &mut Ideal,
    cluster: &Arc<Cluster>,
    mut witness: impl FnMut(&mut Ideal, &Plan<Action>),
) -> Plan<Action> {
    let mut has_waited = false;
    for _ in 0..MAX_ROUNDS {
        let (before, plan) = (ideal.writes, ideal.plan(cluster));
        witness(ideal, &plan);
        plan.steps.iter().for_each(|step| ideal.execute(&step.action));
        ideal.run_kubernetes();
        ideal.run_sidecars();
        if ideal.writes == before {
            ideal.revive();
        }
        if ideal.writes != before {
            has_waited = false;
        } else if has_waited || plan.recheck_after.is_none() {
            return plan;
        } else {
            (ideal.now, has_waited) = (ideal.now.checked_add(LONG_WAIT).unwrap_or(ideal.now), true);
        }
    }
    ideal.plan(cluster)
}

pub(super) fn forward(ideal: &mut Ideal, edited: &Value, causes: &Causes) -> Forecast {
    let cluster = Arc::new(Cluster::read(edited));
    let mut describer = Describer::new(causes);
    let last = converge(ideal, &cluster, |ideal, plan| describer.describe(ideal, plan));

    let mut holds: Vec<_> =
        last.problems.iter().chain(&last.waits).map(|note| note.message.clone()).collect();
    holds.extend(
        (!last.steps.is_empty())
            .then(|| "The dry run was cut short: the steps don't come to an end.".to_owned()),
    );
    holds.extend(
        cluster
            .paused
            .then(|| "The cluster is paused, so nothing happens until spec.paused is unset.".to_owned()),
    );
    holds.extend(cluster.deleting.then(|| "The cluster is being deleted.".to_owned()));
    let steps = describer.steps;
    if steps.iter().any(|step| matches!(step.action, Verb::Leave | Verb::RemoveDead)) {
        if ideal.ring.len() == 1 && ideal.objects.values().any(|object| object.has_order()) {
            holds.push("A ring's last member can't leave. To stop it, set spec.stopped.".to_owned());
        }
        ideal.assumptions.insert("Every keyspace has enough members left for its replicas.".to_owned());
    }
    if ideal.has_other_datacenters {
        ideal.assumptions.insert("The other datacenters are up, and are most of the ring.".to_owned());
    } else if holds.iter().any(|hold| hold.contains("majority") || hold.contains("last member")) {
        ideal
            .assumptions
            .insert("The ring has no other datacenter. With one, what is held may go ahead.".to_owned());
    }
    Forecast {
        namespace: cluster.namespace.clone(),
        name: cluster.name.clone(),
        is_new: false,
        changes: Vec::new(),
        steps,
        holds,
        assumptions: std::mem::take(&mut ideal.assumptions).into_iter().collect(),
    }
}

/// The objects of a cluster at rest. It starts from volumes with data, which spares it a join for each.
pub(super) fn settle(present: &Present, now: Timestamp) -> Vec<(Kind, Value)> {
    let mut cluster = present.cluster.clone().unwrap_or_default();
    let (name, datacenter) = (text(&cluster["metadata"]["name"]), &cluster["spec"]["datacenter"]);
    let mut start = Present { configs: present.configs.clone(), ..Present::default() };
    for rack in items(&datacenter["racks"]) {
        let set = names::stateful_set(&name, &text(&datacenter["name"]), &text(&rack["name"]));
        for member in (0..rack["members"].as_u64().unwrap_or_default() as u32)
            .map(|ordinal| names::member(&set, ordinal))
        {
            let record = HostRecord {
                host_id: member.clone(),
                standing: Standing::Joined,
                volume: Some(member.clone()),
            };
            let (storage, claim) = (&rack["storage"], names::claim(&member));
            let claim = json!({
                "metadata": {"name": claim, "uid": member, "annotations": record.annotations()},
                "spec": {
                    "volumeName": member,
                    "storageClassName": storage["storageClassName"].as_str().unwrap_or("default"),
                    "resources": {"requests": {"storage": storage["capacity"]}},
                },
            });
            start.objects.push((Kind::PersistentVolumeClaim, claim));
        }
    }
    // An earlier time keeps this run's IDs apart from the next one's.
    let mut ideal = Ideal::new(&mut start, now.checked_sub(LONG_WAIT * 12).unwrap_or(now));
    let is_stopped = cluster["spec"]["stopped"].take();
    cluster["spec"]["paused"] = Value::Null;
    for stopped in [Value::Null, is_stopped] {
        cluster["spec"]["stopped"] = stopped;
        converge(&mut ideal, &Arc::new(Cluster::read(&cluster)), |_, _| {});
    }
    ideal.json.into_iter().map(|(key, object)| (key.kind, object)).collect()
}
