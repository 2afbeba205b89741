//! Makes keyspaces, and changes their replication by one replica at a time.
//!
//! A new replica of a tablet gets its data from ScyllaDB, and that of a vnode from the repair that follows. No
//! replica goes before a repair, since it may be the only one to have a write.

use std::collections::BTreeMap;

use scylla_api::v1alpha1::DeletionPolicy;
use scylla_api::{labels, names};
use scylla_protocol::{decode, encode};
use serde_json::json;

use super::action::{Action, Upkeep, UpkeepTask};
use super::connection::Reading;
use super::cql::{identifier, literal};
use super::database::Database;
use super::declared::Keyspace;
use super::planner::{Planner, Steps, check_is_first, is_last_in_charge};
use super::world::UpkeepState;
use crate::Fingerprint;
use crate::scylla::Kind;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::Object;

const STRATEGY: &str = "NetworkTopologyStrategy";

/// The replicas of each datacenter that has any.
type Replication = BTreeMap<String, i32>;

pub(super) fn plan(planner: &mut Planner, reading: &Reading) {
    for keyspace in planner.world.keyspaces.values() {
        let mut steps = Steps::default();
        let outcome = if keyspace.deleting {
            remove(planner, keyspace, reading, &mut steps)
        } else {
            keep(planner, keyspace, reading, &mut steps)
        };
        let status = reading.as_ref().map_or(keyspace.shown.clone(), |database| {
            let replication = replication(database, &keyspace.cql_name).and_then(Result::ok);
            let tablets = replication.as_ref().map(|_| database.with_tablets.contains(&keyspace.cql_name));
            json!({"replication": replication.filter(|own| !own.is_empty()), "tablets": tablets})
        });
        planner.conclude(keyspace, steps, outcome, status);
    }
}

fn check(planner: &Planner, keyspace: &Keyspace) -> Result<(), Obstacle> {
    keyspace.check_spec()?;
    check_is_first(keyspace, planner.world.keyspaces.values().map(AsRef::as_ref))
}

fn is_disposable(planner: &Planner, keyspace: &Keyspace) -> bool {
    keyspace.spec.deletion_policy == Some(DeletionPolicy::Delete) && check(planner, keyspace).is_ok()
}

fn remove(
    planner: &Planner,
    keyspace: &Keyspace,
    reading: &Reading,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (name, is_due) = (
        &keyspace.cql_name,
        is_disposable(planner, keyspace)
            && is_last_in_charge(keyspace, planner.world.keyspaces.values().map(AsRef::as_ref)),
    );
    if is_due && planner.cluster().is_some() && reading.clone()?.keyspaces.contains_key(name) {
        let message = format!("Dropped keyspace {name}, as its deletionPolicy says.");
        steps.execute(format!("DROP KEYSPACE IF EXISTS {}", identifier(name)), "KeyspaceDropped", message);
    }
    steps.set_finalizer(keyspace, false);
    Ok(())
}

fn keep(
    planner: &mut Planner,
    keyspace: &Keyspace,
    reading: &Reading,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let is_disposable = is_disposable(planner, keyspace);
    if !is_disposable {
        steps.set_finalizer(keyspace, false);
    }
    check(planner, keyspace)?;
    let (database, name, spec) = (reading.clone()?, &keyspace.cql_name, &keyspace.spec);
    let (current, has_tablets) =
        (replication(database, name).transpose()?, database.with_tablets.contains(name));
    if current.is_some() && spec.tablets.is_some_and(|is_asked| is_asked != has_tablets) {
        let message = format!(
            "Keyspace {name} exists, and ScyllaDB can't change between tablets and vnodes. Set spec.tablets to {has_tablets}."
        );
        return Err(Obstacle::problem("TabletsMismatch", message));
    }
    // Only now, so that a keyspace which was never adopted is never dropped.
    if is_disposable {
        steps.set_finalizer(keyspace, true);
    }
    // Each patch is for one version of the object.
    if !steps.0.is_empty() {
        return Ok(());
    }
    let Some(current) = current else {
        let wanted: Replication =
            spec.replication.clone().into_iter().filter(|(_, count)| *count > 0).collect();
        wanted.iter().try_for_each(|(datacenter, count)| check_has_room(database, datacenter, *count))?;
        let tablets =
            spec.tablets.map(|is_on| format!(" AND tablets = {{'enabled': {is_on}}}")).unwrap_or_default();
        let statement =
            format!("CREATE KEYSPACE IF NOT EXISTS {} WITH {}{tablets}", identifier(name), in_cql(&wanted));
        steps.execute(statement, "KeyspaceCreated", format!("Created keyspace {name}."));
        return Ok(());
    };
    // It is noted before its `ALTER`, which may not have been made.
    if let Some((task, _)) =
        decode::<(UpkeepTask, Replication)>(&keyspace.upkeep_due).filter(|(_, of)| *of == current)
    {
        see_to(planner, keyspace, (task, "after"), (database, &current), steps)?;
        steps.patch(keyspace, json!({"annotations": {labels::UPKEEP_DUE: null}}), "needs no more upkeep");
        return Ok(());
    }
    change(planner, keyspace, database, &current, steps)
}

fn change(
    planner: &mut Planner,
    keyspace: &Keyspace,
    database: &Database,
    current: &Replication,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (name, has) =
        (&keyspace.cql_name, |datacenter: &String| current.get(datacenter).copied().unwrap_or_default());
    let differing =
        keyspace.spec.replication.iter().filter(|(datacenter, wanted)| has(datacenter) != **wanted);
    // Replicas come before any goes. Ours come first and go last, since our members do the repairs.
    let next = differing.min_by_key(|(datacenter, wanted)| {
        let is_lowered = **wanted < has(datacenter);
        (is_lowered, is_lowered == (**datacenter == database.datacenter))
    });
    // Balancing moves tablets at any time, which is no news for a keyspace that was Ready.
    let was_ready = keyspace
        .conditions
        .iter()
        .any(|own| own.kind == "Ready" && own.holds() && own.observed_generation == keyspace.generation);
    if database.moving.contains(name) && (next.is_some() || !was_ready) {
        return Err(Obstacle::wait(
            "MovingTablets",
            format!("ScyllaDB is moving tablets of keyspace {name}."),
        ));
    }
    let Some((datacenter, &wanted)) = next else { return Ok(()) };
    let (from, has_tablets) = (has(datacenter), database.with_tablets.contains(name));
    let (is_raise, mut after) = (wanted > from, current.clone());
    let to = if is_raise { from + 1 } else { from - 1 };
    after.insert(datacenter.clone(), to);
    if is_raise {
        check_has_room(database, datacenter, wanted)?;
    }
    check_all_normal(database)?;
    // A member repairs only the vnodes that it has a replica of.
    let repaired = if is_raise { &after } else { current };
    if !has_tablets && repaired.get(&database.datacenter).is_none_or(|count| *count == 0) {
        let message = format!(
            "Datacenter {} has no replica of keyspace {name}, and so can't repair it. Set deletionPolicy to \
             Retain, delete this object, and declare the keyspace in a datacenter that has one.",
            database.datacenter
        );
        return Err(Obstacle::problem("NoLocalReplica", message));
    }
    if !is_raise {
        see_to(planner, keyspace, (UpkeepTask::Repair, "before"), (database, current), steps)?;
    }
    // Tablets need the 0 of a datacenter that loses its last replica.
    let statement = format!("ALTER KEYSPACE {} WITH {}", identifier(name), in_cql(&after));
    after.retain(|_, count| *count > 0);
    let due = (if is_raise { UpkeepTask::Repair } else { UpkeepTask::Cleanup }, after);
    if !has_tablets && decode(&keyspace.upkeep_due).as_ref() != Some(&due) {
        steps.patch(
            keyspace,
            json!({"annotations": {labels::UPKEEP_DUE: encode(&due)}}),
            "needs upkeep after its next step",
        );
    }
    let message = format!("Changed the replicas of keyspace {name} in {datacenter} from {from} to {to}.");
    steps.execute(statement, "ReplicationChanged", message);
    Ok(())
}

/// Begins the task, and is an obstacle until that is done. `when` is "before" or "after" a step.
fn see_to(
    planner: &mut Planner,
    keyspace: &Keyspace,
    (task, when): (UpkeepTask, &str),
    (database, current): (&Database, &Replication),
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (name, id) = (
        &keyspace.cql_name,
        Fingerprint::of(&json!([keyspace.uid, keyspace.generation, task, when, current])),
    );
    let (reason, what) =
        if task == UpkeepTask::Repair { ("Repairing", "repair") } else { ("CleaningUp", "cleanup") };
    let words = format!("{what} of keyspace {name}, which comes {when} a change of its replicas");
    match planner.world.upkeep.get(name) {
        Some((own, UpkeepState::Done)) if *own == id => return Ok(()),
        Some((own, UpkeepState::Failed(why))) if *own == id => {
            return Err(Obstacle::problem(
                "UpkeepFailed",
                format!("The {words}, has failed: {why}. It will be tried again."),
            ));
        }
        Some((_, UpkeepState::Running)) => {}
        _ => {
            check_all_normal(database)?;
            let key = Kind::Secret.named(names::auth_token(&keyspace.cluster));
            let token =
                planner.look_up(key).and_then(|secret| Object::read(Kind::Secret, secret).token().cloned());
            let members = database.hosts.iter().filter(|host| host.datacenter == database.datacenter);
            // These are repaired with the table that they belong to.
            let is_own = |table: &&String| !table.ends_with("_scylla_cdc_log") && !table.contains('$');
            let tables = || database.tables.get(name).into_iter().flatten().filter(is_own).cloned().collect();
            let upkeep = Upkeep {
                id,
                task,
                keyspace: name.clone(),
                tablet_tables: database.with_tablets.contains(name).then(tables),
                members: members.map(|host| host.address).collect(),
                token: token.unwrap_or_else(|| String::new().into()),
            };
            steps.push(Action::Begin(upkeep), reason, format!("Began the {words}."));
        }
    }
    Err(Obstacle::wait(reason, format!("The {words}, is under way.")))
}

/// Absent if there is no such keyspace.
fn replication(database: &Database, name: &str) -> Option<Result<Replication, Obstacle>> {
    let options = database.keyspaces.get(name)?;
    let counts = options
        .iter()
        .filter(|(key, _)| *key != "class")
        .map(|(key, count)| Some((key.clone(), count.parse().ok()?)));
    let counts = counts
        .collect::<Option<Replication>>()
        .filter(|_| options.get("class").is_some_and(|own| own.ends_with(STRATEGY)));
    let message =
        || format!("Keyspace {name} has another strategy than {STRATEGY}. Change that by hand first.");
    let counts = counts.ok_or_else(|| Obstacle::problem("OtherStrategy", message()));
    Some(counts.map(|counts| counts.into_iter().filter(|(_, count)| *count > 0).collect()))
}

fn in_cql(replication: &Replication) -> String {
    let counts = replication.iter().map(|(datacenter, count)| format!(", {}: {count}", literal(datacenter)));
    format!("replication = {{'class': '{STRATEGY}'{}}}", String::from_iter(counts))
}

/// ScyllaDB would take the statement, and refuse the first table or every request at quorum.
fn check_has_room(database: &Database, datacenter: &str, replicas: i32) -> Result<(), Obstacle> {
    let members =
        database.hosts.iter().filter(|host| host.datacenter == datacenter && host.is_normal).count();
    if usize::try_from(replicas).is_ok_and(|replicas| replicas <= members) {
        return Ok(());
    }
    let message = format!(
        "Datacenter {datacenter:?} has {members} members that are up, and spec.replication asks for {replicas} replicas. \
         This cluster's datacenter is {:?}.",
        database.datacenter
    );
    Err(Obstacle::wait("WaitingForMembers", message))
}

fn check_all_normal(database: &Database) -> Result<(), Obstacle> {
    let Some(host) = database.hosts.iter().find(|host| !host.is_normal) else { return Ok(()) };
    let message = format!(
        "The replication changes once the host at {} is up, and not joining or leaving.",
        host.address
    );
    Err(Obstacle::wait("WaitingForRing", message))
}
