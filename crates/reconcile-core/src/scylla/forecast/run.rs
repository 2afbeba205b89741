//! Plans and takes steps until nothing more happens.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use scylla_api::names;
use scylla_protocol::{HostRecord, Membership};
use serde_json::{Value, json};

use super::batch;
use super::causes::Causes;
use super::present::Present;
use super::report::{Forecast, Verb};
use super::simulated::Simulated;
use super::steps::Describer;
use crate::Plan;
use crate::scylla::cluster::ignored_settings;
use crate::scylla::observed::{Cluster, items, text};
use crate::scylla::{Action, Kind};

/// Far more than the steps of the largest cluster. It ends a run that goes round in circles.
const MAX_ROUNDS: usize = 20_000;
/// Longer than any grace period or backoff that a plan is likely to wait for.
const LONG_WAIT: SignedDuration = SignedDuration::from_hours(24 * 30);

/// The reasons of the waits that more voters might end.
const HELD_BY_THE_RING: [&str; 3] = ["NoMajority", "RemovalHeld", "ReplacementHeld"];

/// Gives the last plan, which has steps only if the run was cut short.
fn converge(
    simulated: &mut Simulated,
    cluster: &Arc<Cluster>,
    mut describer: Option<&mut Describer>,
) -> Plan<Action> {
    let mut has_waited = false;
    for _ in 0..MAX_ROUNDS {
        let (before, (plan, world)) = (simulated.writes, simulated.plan(cluster));
        if !describer.as_mut().is_some_and(|describer| batch::take(simulated, &world, &plan, describer)) {
            describer.iter_mut().for_each(|describer| describer.describe(simulated, &plan));
            plan.steps.iter().for_each(|step| simulated.execute(&step.action));
        }
        simulated.run_kubernetes();
        simulated.run_sidecars();
        if simulated.writes == before {
            simulated.revive();
        }
        if simulated.writes != before {
            has_waited = false;
        } else if has_waited || plan.recheck_after.is_none() {
            return plan;
        } else {
            (simulated.now, has_waited) =
                (simulated.now.checked_add(LONG_WAIT).unwrap_or(simulated.now), true);
        }
    }
    simulated.plan(cluster).0
}

pub(super) fn forward(simulated: &mut Simulated, edited: &Value, causes: &Causes) -> Forecast {
    let cluster = Arc::new(Cluster::read(edited));
    let mut describer = Describer::new(causes);
    let last = converge(simulated, &cluster, Some(&mut describer));

    let mut holds: Vec<_> = last
        .problems
        .iter()
        .chain(&last.waits)
        .filter(|note| note.reason != "Paused")
        .map(|note| note.message.clone())
        .collect();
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
    let mut may_need_votes = last.waits.iter().any(|note| HELD_BY_THE_RING.contains(&note.reason));
    if steps.iter().any(|step| matches!(step.action, Verb::Leave | Verb::RemoveDead)) {
        if simulated.ring.len() == 1 && simulated.objects.values().any(|object| object.has_order()) {
            holds.push("A ring's last member can't leave. To stop it, set spec.stopped.".to_owned());
            may_need_votes = true;
        }
        simulated.assumptions.insert("Every keyspace has enough members left for its replicas.".to_owned());
        simulated.assumptions.insert("The members that stay have room for the data.".to_owned());
    }
    let mut racks = cluster.spec.iter().flat_map(|valid| &valid.spec.datacenter.racks);
    if !simulated.knows_volumes()
        && racks.any(|rack| rack.placement.is_some() && !rack.allow_move)
        && steps.iter().any(|step| step.action == Verb::Restart)
    {
        let assumption = "The volumes suit the placement. A member whose volume doesn't is not restarted.";
        simulated.assumptions.insert(assumption.to_owned());
    }
    if simulated.has_other_datacenters {
        simulated.assumptions.insert("The other datacenters are up, and are most of the ring.".to_owned());
    } else if may_need_votes {
        simulated
            .assumptions
            .insert("The ring has no other datacenter. With one, what is held may go ahead.".to_owned());
    }
    Forecast {
        namespace: cluster.namespace.clone(),
        name: cluster.name.clone(),
        is_new: false,
        changes: Vec::new(),
        settings: Vec::new(),
        ignored: ignored_settings(&simulated.plan(&cluster).1).into_iter().map(|note| note.message).collect(),
        steps,
        holds,
        assumptions: std::mem::take(&mut simulated.assumptions).into_iter().collect(),
    }
}

/// The cluster before its first member, which shows the security that it is founded with.
fn without_members(cluster: &Value, present: &Present, now: Timestamp) -> Simulated {
    let mut cluster = cluster.clone();
    (cluster["spec"]["stopped"], cluster["spec"]["paused"]) = (true.into(), Value::Null);
    let mut start = Present { configs: present.configs.clone(), ..Present::default() };
    let mut simulated = Simulated::new(&mut start, now.checked_sub(LONG_WAIT * 24).unwrap_or(now));
    converge(&mut simulated, &Arc::new(Cluster::read(&cluster)), None);
    simulated
}

/// The objects of a cluster at rest. It starts from volumes with data, which spares it a join for each.
pub(super) fn settle(present: &Present, now: Timestamp) -> Vec<(Kind, Value)> {
    let mut cluster = present.cluster.clone().unwrap_or_default();
    let (name, datacenter) = (text(&cluster["metadata"]["name"]), &cluster["spec"]["datacenter"]);
    let mut start = Present { configs: present.configs.clone(), ..Present::default() };
    let new = without_members(&cluster, present, now);
    // Its logins are as old as its data.
    start.objects.extend(
        new.json.iter().filter(|(key, _)| key.kind == Kind::Secret).map(|(key, own)| (key.kind, own.clone())),
    );
    for rack in items(&datacenter["racks"]) {
        let set = names::stateful_set(&name, &text(&datacenter["name"]), &text(&rack["name"]));
        let founded_with = new.objects.get(&Kind::StatefulSet.named(&set)).and_then(|set| set.stateful_set());
        let founded_with = founded_with.map(|set| set.runs_with.annotations()).unwrap_or_default();
        let own = rack["members"].as_u64().unwrap_or_default();
        let count = cluster["spec"]["membersPerRack"].as_u64().filter(|_| own > 0).unwrap_or(own);
        for member in (0..count as u32).map(|ordinal| names::member(&set, ordinal)) {
            let record = HostRecord {
                host_id: member.clone(),
                membership: Membership::Joined,
                volume: Some(member.clone()),
            };
            let (storage, claim) = (&rack["storage"], names::claim(&member));
            let mut annotations = record.annotations();
            annotations.extend(founded_with.clone());
            let claim = json!({
                "metadata": {"name": claim, "uid": member, "annotations": annotations},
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
    let mut simulated = Simulated::new(&mut start, now.checked_sub(LONG_WAIT * 12).unwrap_or(now));
    let is_stopped = cluster["spec"]["stopped"].take();
    cluster["spec"]["paused"] = Value::Null;
    for stopped in [Value::Null, is_stopped] {
        cluster["spec"]["stopped"] = stopped;
        converge(&mut simulated, &Arc::new(Cluster::read(&cluster)), None);
    }
    simulated.json.into_iter().map(|(key, object)| (key.kind, object)).collect()
}
