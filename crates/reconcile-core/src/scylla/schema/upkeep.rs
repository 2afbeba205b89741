//! The repair or cleanup that goes with a change of replication.

use scylla_api::names;
use serde_json::{Value, json};

use super::action::{Action, Upkeep, UpkeepTask};
use super::database::Database;
use super::planner::{Planner, Steps};
use super::replication::check_all_normal;
use super::world::UpkeepState;
use crate::Fingerprint;
use crate::scylla::Kind;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::Object;

#[derive(Clone)]
pub(super) struct Need<'a> {
    pub task: UpkeepTask,
    /// "before" or "after" the change.
    pub when: &'static str,
    pub keyspace: &'a str,
    pub cluster: &'a str,
    /// What tells this change from the keyspace's others.
    pub of: Value,
}

impl Need<'_> {
    fn id(&self) -> Fingerprint {
        Fingerprint::of(&json!([self.task, self.when, self.of]))
    }
}

/// An upkeep counts for one step. If someone undoes that step, writes may be missing again when it is repeated.
pub(super) fn forget_unless<'a>(
    planner: &Planner,
    keyspace: &str,
    mut possible: impl Iterator<Item = Need<'a>>,
    steps: &mut Steps,
) {
    if let Some((id, UpkeepState::Done)) = planner.world.upkeep.get(keyspace)
        && !possible.any(|need| need.id() == *id)
    {
        let message = format!("The last repair or cleanup of keyspace {keyspace} is no longer needed.");
        steps.push(Action::Forget(keyspace.to_owned()), "UpkeepForgotten", message);
    }
}

/// One that began before a step must not be taken for the one that follows it.
pub(super) fn check_none_runs(planner: &Planner, keyspace: &str) -> Result<(), Obstacle> {
    let Some((_, UpkeepState::Running)) = planner.world.upkeep.get(keyspace) else { return Ok(()) };
    Err(Obstacle::wait(
        "Repairing",
        format!("An earlier repair or cleanup of keyspace {keyspace} is under way."),
    ))
}

/// Begins the task, and is an obstacle until that is done.
pub(super) fn see_to(
    planner: &mut Planner,
    need: Need,
    database: &Database,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let (id, Need { task, when, keyspace: name, cluster, .. }) = (need.id(), need);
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
            let key = Kind::Secret.named(names::auth_token(cluster));
            let token =
                planner.look_up(key).and_then(|secret| Object::read(Kind::Secret, secret).token().cloned());
            let members = database.hosts.iter().filter(|host| host.datacenter == database.datacenter);
            // These are repaired with the table that they belong to.
            let is_own = |table: &&String| !table.ends_with("_scylla_cdc_log") && !table.contains('$');
            let tables = || database.tables.get(name).into_iter().flatten().filter(is_own).cloned().collect();
            let upkeep = Upkeep {
                id,
                task,
                keyspace: name.to_owned(),
                tablet_tables: database.with_tablets.contains(name).then(tables),
                members: members.map(|host| host.address).collect(),
                token: token.unwrap_or_else(|| String::new().into()),
            };
            steps.push(Action::Begin(upkeep), reason, format!("Began the {words}."));
        }
    }
    Err(Obstacle::wait(reason, format!("The {words}, is under way.")))
}
