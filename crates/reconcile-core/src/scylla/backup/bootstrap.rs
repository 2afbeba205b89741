//! `spec.bootstrap`: one ScyllaRestore, and then never another.

use scylla_api::json::drop_nulls;
use scylla_api::v1::Bootstrap;
use scylla_api::{labels, names};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::declared::{FIELD_MANAGER, RESTORE};
use super::planner::{Planner, Work};
use super::world::Action;
use crate::scylla::CLUSTER;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::{BOOTSTRAPPED, text};
use crate::{Condition, Manifest, Note, ObjectKey};

pub(crate) const BOOTSTRAP_FAILED: &str = "BootstrapFailed";

pub(super) fn plan(planner: &mut Planner, cluster: &Cluster) -> Option<Condition> {
    if let Some(restore) =
        planner.world.restores.values().find(|own| cluster.has_withdrawn(own) && !own.deleting)
    {
        let (mut work, key) = (Work::default(), ObjectKey::new(RESTORE, &restore.name));
        let message = format!("Deleted {}, since spec.bootstrap has changed.", restore.title());
        work.push(Action::Object(crate::Action::delete(key, &restore.metadata)), "Deleted", message);
        planner.take("spec.bootstrap", &mut work, Ok(()));
    }
    let (bootstrap, shown) = (cluster.spec.bootstrap.as_ref()?, cluster.condition(BOOTSTRAPPED));
    if let Some(done) = shown.filter(|own| own.holds()) {
        return Some(Condition { observed_generation: cluster.generation, ..done.clone() });
    }
    let mut work = Work::default();
    let outcome = restore(planner, &mut work, cluster, bootstrap);
    let (holds, note) = match planner.take("spec.bootstrap", &mut work, outcome.clone().map(drop)) {
        None => return shown.cloned(),
        Some(Ok(())) => (true, outcome.ok()?),
        Some(Err(Obstacle::Problem(note))) => (false, Note::new(BOOTSTRAP_FAILED, note.message)),
        Some(Err(other)) => (false, other.note().clone()),
    };
    Some(cluster.new_condition(BOOTSTRAPPED, holds, &[note], planner.world.now))
}

fn restore(
    planner: &mut Planner,
    work: &mut Work,
    cluster: &Cluster,
    bootstrap: &Bootstrap,
) -> Result<Note, Obstacle> {
    let name = names::bootstrap_restore(&cluster.name);
    // One that is being deleted, or is of an earlier rack, says nothing of the rows that this cluster has.
    let is_marked = |claim: &Value| {
        let metadata = &claim["metadata"];
        metadata["annotations"][labels::BOOTSTRAPPED] == "true"
            && metadata["deletionTimestamp"].is_null()
            && names::member_of_claim(&text(&metadata["name"]))
                .is_some_and(|member| cluster.has_ready_member(member))
    };
    let found = planner.world.restores.get(&name);
    if let Some(restore) = found.filter(|own| own.metadata.is_controlled_by(&cluster.uid) && !own.deleting) {
        let news = format!("{}: {}", restore.title(), restore.news());
        return match (restore.record().filter(|_| restore.is_done()), restore.problem()) {
            (Some(record), _) => {
                Ok(Note::new("Restored", format!("The snapshot {} is restored.", record.snapshot)))
            }
            (None, Some(_)) => Err(Obstacle::problem(BOOTSTRAP_FAILED, news)),
            (None, _) => Err(Obstacle::wait("Restoring", news)),
        };
    } else if planner.claims_of(&cluster.name)?.iter().any(is_marked) {
        return Ok(Note::new(
            "RestoredBefore",
            "Its volumes have had their rows before, so nothing is restored.",
        ));
    } else if let Some(mistake) = cluster.mistake_in("spec.bootstrap") {
        return Err(Obstacle::problem(BOOTSTRAP_FAILED, mistake));
    } else if planner.look_up(RESTORE, &name)?.is_some() {
        let message =
            format!("ScyllaRestore {name} is not this cluster's, and must be gone before its own is made.");
        return Err(Obstacle::wait("WaitingForDeletion", message));
    }
    cluster.check_runs()?;
    cluster.check_none_of([(!cluster.is_whole(), "has a member that is not ready")])?;
    let keyspaces = Some(&bootstrap.keyspaces).filter(|given| !given.is_empty());
    let spec = json!({"cluster": cluster.name, "from": bootstrap.from, "keyspaces": keyspaces, "retries": 2});
    let mut body = json!({"metadata": cluster.metadata_of_owned(CLUSTER), "spec": spec});
    drop_nulls(&mut body);
    let manifest = Manifest::new(ObjectKey::new(RESTORE, &name), body, FIELD_MANAGER);
    let message = format!("Created ScyllaRestore {name} for spec.bootstrap.");
    work.push(Action::Object(crate::Action::Create(manifest)), "BootstrapStarted", message.clone());
    Err(Obstacle::wait("Restoring", message))
}
