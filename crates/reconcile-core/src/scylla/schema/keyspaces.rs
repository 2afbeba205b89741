//! Makes keyspaces, and changes their replication by one replica at a time.
//!
//! A new replica of a tablet gets its data from ScyllaDB, and that of a vnode from the repair that follows. No
//! replica goes before a repair, since it may be the only one to have a write.

use scylla_api::labels;
use scylla_api::v1alpha1::DeletionPolicy;
use scylla_protocol::{decode, encode};
use serde_json::json;

use super::action::UpkeepTask;
use super::connection::Reading;
use super::cql::identifier;
use super::database::Database;
use super::declared::{Course, Keyspace};
use super::disputes;
use super::planner::{Planner, Steps, check_is_first, is_last_in_charge};
use super::rack_lists::step_toward;
use super::replication::{self, Replication, check_all_normal, check_has_room, in_cql};
use super::upkeep::{self, Need, see_to};
use crate::Note;
use crate::scylla::declared::Obstacle;

/// The upkeep that must follow once a datacenter has that many replicas, whatever the others have by then.
type Due = (UpkeepTask, String, i32);

/// Gives what is in the way of the first one that this datacenter is to have replicas of.
pub(super) fn plan(planner: &mut Planner, reading: &Reading) -> Result<(), Obstacle> {
    let mut first = Ok(());
    for keyspace in planner.world.keyspaces.values() {
        let mut steps = Steps::default();
        let outcome = if keyspace.deleting {
            remove(planner, keyspace, reading, &mut steps)
        } else {
            keep(planner, keyspace, reading, &mut steps)
        };
        let status = reading.as_ref().map_or(keyspace.shown.clone(), |database| {
            let replication = replication::of(database, &keyspace.cql_name).and_then(Result::ok);
            let tablets = replication.as_ref().map(|_| database.with_tablets.contains(&keyspace.cql_name));
            json!({"replication": replication.filter(|own| !own.is_empty()), "tablets": tablets})
        });
        let own = reading
            .as_ref()
            .map(|own| &own.datacenter)
            .ok()
            .or(planner.cluster().map(|own| &own.facts.datacenter));
        let is_ours = !keyspace.deleting && own.and_then(|own| keyspace.spec.replication.get(own)) > Some(&0);
        let busy = || Err(Obstacle::wait("ChangingReplication", "Its replicas are changing.".into()));
        let outcome = planner.conclude(keyspace, steps, outcome, status).unwrap_or_else(busy);
        if is_ours {
            first = first.and(outcome.map_err(|obstacle| about(keyspace, obstacle)));
        }
    }
    first
}

fn about(keyspace: &Keyspace, obstacle: Obstacle) -> Obstacle {
    let note =
        Note::new(obstacle.note().reason, format!("{}: {}", keyspace.title(), obstacle.note().message));
    if matches!(obstacle, Obstacle::Problem(_)) { Obstacle::Problem(note) } else { Obstacle::Wait(note) }
}

/// `when` is "before" or "after" a step.
fn need<'k>(keyspace: &'k Keyspace, task: UpkeepTask, when: &'static str, replicas: (&str, i32)) -> Need<'k> {
    let of = json!([keyspace.uid, keyspace.generation, replicas]);
    Need { task, when, keyspace: &keyspace.cql_name, cluster: &keyspace.cluster, of }
}

fn repair_before<'k>(keyspace: &'k Keyspace, replicas: (&str, i32)) -> Need<'k> {
    need(keyspace, UpkeepTask::Repair, "before", replicas)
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
        (replication::of(database, name).transpose()?, database.with_tablets.contains(name));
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
    match current {
        None => create(keyspace, database, steps),
        Some(current) => keep_replication(planner, keyspace, database, &current, steps),
    }
}

fn create(keyspace: &Keyspace, database: &Database, steps: &mut Steps) -> Result<(), Obstacle> {
    let (name, spec) = (&keyspace.cql_name, &keyspace.spec);
    disputes::clear(steps, keyspace);
    let wanted: Replication = spec.replication.clone().into_iter().filter(|(_, count)| *count > 0).collect();
    if wanted.is_empty() {
        return Err(without_replicas(name));
    }
    wanted.iter().try_for_each(|(datacenter, count)| check_has_room(database, datacenter, *count))?;
    let tablets =
        spec.tablets.map(|is_on| format!(" AND tablets = {{'enabled': {is_on}}}")).unwrap_or_default();
    let statement =
        format!("CREATE KEYSPACE IF NOT EXISTS {} WITH {}{tablets}", identifier(name), in_cql(&wanted, None));
    steps.execute(statement, "KeyspaceCreated", format!("Created keyspace {name}."));
    Ok(())
}

fn keep_replication(
    planner: &mut Planner,
    keyspace: &Keyspace,
    database: &Database,
    current: &Replication,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (name, spec) = (&keyspace.cql_name, &keyspace.spec);
    if !current.is_empty() && current.keys().all(|datacenter| database.is_lost(datacenter)) {
        let message = format!(
            "Keyspace {name} has replicas only in a datacenter that is lost. Drop it, and restore it from a backup."
        );
        return Err(Obstacle::problem("LastReplica", message));
    }
    // Nothing can be repaired while a lost datacenter has replicas.
    let is_lowered = |datacenter: &String, wanted| current.get(datacenter).is_some_and(|has| wanted < has);
    if let Some((lost, wanted)) =
        spec.replication.iter().find(|(own, wanted)| is_lowered(own, *wanted) && database.is_lost(own))
    {
        check_not_moving(database, name)?;
        return step_toward(steps, database, (name, current), (lost, *wanted));
    }
    // It is noted before its `ALTER`, which may not have been made.
    let is_made = |(_, datacenter, count): &Due| current.get(datacenter).unwrap_or(&0) == count;
    let due = decode(&keyspace.upkeep_due).filter(is_made);
    let after = due.map(|(task, datacenter, count)| need(keyspace, task, "after", (&datacenter, count)));
    let before = current.iter().map(|(datacenter, count)| repair_before(keyspace, (datacenter, *count)));
    upkeep::forget_unless(planner, name, before.chain(after.clone()), steps);
    disputes::record(planner, keyspace, &database.datacenter, current, steps);
    if !steps.0.is_empty() {
        return Ok(());
    }
    if let Some(after) = after {
        see_to(planner, after, database, steps)?;
        steps.patch(keyspace, json!({"annotations": {labels::UPKEEP_DUE: null}}), "needs no more upkeep");
        return Ok(());
    }
    change(planner, keyspace, database, current, steps)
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
    if let Some((datacenter, _)) = next {
        disputes::check_undisputed(planner, keyspace, datacenter, has(datacenter))?;
    }
    // Balancing moves tablets at any time, which is no news for a keyspace that was Ready.
    let was_ready = keyspace
        .conditions
        .iter()
        .any(|own| own.kind == "Ready" && own.holds() && own.observed_generation == keyspace.generation);
    if next.is_some() || !was_ready {
        check_not_moving(database, name)?;
    }
    let Some((datacenter, &wanted)) = next else { return Ok(()) };
    let (from, has_tablets) = (has(datacenter), database.with_tablets.contains(name));
    let (is_raise, mut after) = (wanted > from, current.clone());
    let to = if is_raise { from + 1 } else { from - 1 };
    after.insert(datacenter.clone(), to);
    if is_raise {
        check_has_room(database, datacenter, wanted)?;
    } else if after.values().all(|count| *count == 0) {
        return Err(without_replicas(name));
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
    if is_raise {
        upkeep::check_none_runs(planner, name)?;
    } else {
        see_to(planner, repair_before(keyspace, (datacenter, from)), database, steps)?;
    }
    let due: Due = (if is_raise { UpkeepTask::Repair } else { UpkeepTask::Cleanup }, datacenter.clone(), to);
    // Members that are about to leave need no cleanup.
    let is_retiring = !is_raise && planner.cluster().is_some_and(|own| own.facts.course == Course::Retiring);
    if !has_tablets && !is_retiring && decode(&keyspace.upkeep_due).as_ref() != Some(&due) {
        steps.patch(
            keyspace,
            json!({"annotations": {labels::UPKEEP_DUE: encode(&due)}}),
            "needs upkeep after its next step",
        );
    }
    step_toward(steps, database, (name, current), (datacenter, wanted))
}

fn check_not_moving(database: &Database, name: &str) -> Result<(), Obstacle> {
    if !database.moving.contains(name) {
        return Ok(());
    }
    Err(Obstacle::wait("MovingTablets", format!("ScyllaDB is moving tablets of keyspace {name}.")))
}

fn without_replicas(name: &str) -> Obstacle {
    let message = format!(
        "Keyspace {name} would have no replica in any datacenter. Give it one elsewhere first, or drop the keyspace."
    );
    Obstacle::problem("LastReplica", message)
}
