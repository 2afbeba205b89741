//! Keeps ScyllaDB's own keyspaces in step with the datacenters. They are born for one, and some are read and
//! written at quorum, so a datacenter that they name must not go.

use serde_json::json;

use super::action::UpkeepTask;
use super::database::Database;
use super::declared::{Course, SchemaCluster};
use super::planner::{Planner, Steps};
use super::replication::{self, Replication, check_all_normal};
use super::upkeep::{Need, see_to};
use crate::scylla::declared::Obstacle;

const NAMES: [&str; 4] = ["system_auth", "system_distributed", "system_traces", "audit"];
const REPLICAS: i32 = 3;

/// Gives what is in the way of the first one that is not as it should be.
pub(super) fn plan(
    planner: &mut Planner,
    cluster: &SchemaCluster,
    database: &Database,
) -> Result<(), Obstacle> {
    for name in NAMES {
        let is_declared = planner.world.keyspaces.values().any(|own| own.cql_name == name);
        if is_declared || !database.keyspaces.contains_key(name) || database.with_tablets.contains(name) {
            continue;
        }
        let mut steps = Steps::default();
        let outcome = keep(planner, cluster, database, name, &mut steps);
        let busy = || {
            Err(Obstacle::wait(
                "ChangingReplication",
                format!("The replicas of keyspace {name} are changing."),
            ))
        };
        planner.take(format!("keyspace {name}"), steps, outcome).unwrap_or_else(busy)?;
    }
    Ok(())
}

fn keep(
    planner: &mut Planner,
    cluster: &SchemaCluster,
    database: &Database,
    name: &str,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (own, current) = (&database.datacenter, replication::of(database, name).and_then(Result::ok));
    let share = |datacenter: &String| (datacenter.clone(), database.members_of(datacenter).min(REPLICAS));
    let others =
        || database.datacenters().into_iter().filter(|other| *other != own && !database.is_lost(other));
    let is_joining = cluster.facts.course == Course::Joining
        && planner.world.keyspaces.values().any(|keyspace| keyspace.spec.replication.get(own) > Some(&0))
        && others().next().is_some();
    let mut repair = |when, of: &Replication, steps: &mut Steps| {
        let of = json!([cluster.uid, cluster.generation, of]);
        let need = Need { task: UpkeepTask::Repair, when, keyspace: name, cluster: &cluster.name, of };
        see_to(planner, need, database, steps)
    };
    let Some(current) = current else {
        // With SimpleStrategy, the replicas are wherever the tokens fall.
        if is_joining {
            check_all_normal(database)?;
            replication::alter(
                steps,
                name,
                &others().chain([own]).map(share).collect(),
                "in each datacenter",
            );
        }
        return Ok(());
    };
    let mut next = current.clone();
    next.retain(|datacenter, _| !database.is_lost(datacenter));
    if next != current {
        if next.is_empty() {
            next.extend([share(own)]);
        }
        replication::alter(steps, name, &next, "in no lost datacenter");
    } else if is_joining && !current.contains_key(own) {
        check_all_normal(database)?;
        next.extend([share(own)]);
        replication::alter(steps, name, &next, "in this datacenter too");
    } else if is_joining {
        repair("after", &current, steps)?;
    } else if cluster.facts.course == Course::Retiring
        && current.contains_key(own)
        && others().next().is_some()
    {
        check_all_normal(database)?;
        if current.len() == 1 {
            next.extend(others().map(share));
            replication::alter(steps, name, &next, "in each datacenter");
        } else {
            repair("before", &current, steps)?;
            next.remove(own);
            replication::alter(steps, name, &next, "only in the other datacenters");
        }
    }
    Ok(())
}
