//! `spec.backups[].verify`: restores the latest snapshot into a scratch cluster, one backup at a time.
//!
//! The status is the record. Losing it only brings a verification's next time forward or puts it off.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use scylla_api::v1::{BackupTask, VerificationStatus, Verify};
use scylla_api::{Cron, TaskDuration, TimeZoneName, labels, names};

use super::cluster::Cluster;
use super::declared::{RESTORE, Restore};
use super::planner::{Planner, Work};
use super::scratch;
use super::snapshots::{self, Snapshot};
use super::world::{Action, World};
use crate::scylla::CLUSTER;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::text;
use crate::{Condition, ConditionStatus, Note, ObjectKey};

pub(crate) const VERIFIED: &str = "BackupsVerified";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(12 * 3600);

/// How the verifications of one backup have fared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerificationHealth {
    /// The backup's name.
    pub backup: String,
    /// When a restore last worked, and how many seconds it took.
    pub last_success: Option<(Timestamp, i64)>,
    /// Whether the last one has failed.
    pub failing: bool,
    /// When the next one is due, unless one runs.
    pub next_run: Option<Timestamp>,
}

/// As the cluster's status has it, if that was read.
pub fn verification_health(world: &World) -> Option<Vec<VerificationHealth>> {
    let health = |own: &VerificationStatus| VerificationHealth {
        backup: own.backup.clone(),
        last_success: time(&own.last_success).zip(own.seconds),
        failing: own.last_failure.is_some(),
        next_run: time(&own.next_run),
    };
    world
        .is_read
        .then(|| world.cluster.iter().flat_map(|cluster| &cluster.verifications).map(health).collect())
}

fn time(text: &Option<String>) -> Option<Timestamp> {
    text.as_ref()?.parse().ok()
}

struct Verification<'w> {
    index: usize,
    backup: &'w BackupTask,
    verify: &'w Verify,
    status: VerificationStatus,
}

impl Verification<'_> {
    fn schedule(&mut self, now: Timestamp) {
        let zone = self.backup.timezone.as_ref().and_then(|name| name.parse::<TimeZoneName>().ok()?.rules());
        let next = self
            .verify
            .cron
            .parse::<Cron>()
            .ok()
            .and_then(|cron| cron.next_after(now, &zone.unwrap_or(TimeZone::UTC)));
        self.status.next_run = next.map(|next| format!("{next:.0}"));
    }

    fn fail(&mut self, cause: String, now: Timestamp) {
        (self.status.last_failure, self.status.last_failure_cause) = (Some(format!("{now:.0}")), Some(cause));
        self.schedule(now);
    }

    fn has_ended_since(&self, start: Timestamp) -> bool {
        time(&self.status.last_success).max(time(&self.status.last_failure)) >= Some(start)
    }
}

pub(super) fn plan<'w>(
    planner: &mut Planner<'w>,
    cluster: &'w Cluster,
) -> (Option<Condition>, Vec<VerificationStatus>) {
    let now = planner.world.now;
    let declared = |(index, backup): (usize, &'w BackupTask)| {
        let shown = cluster.verifications.iter().find(|own| own.backup == backup.name);
        let mut own = Verification {
            index,
            backup,
            verify: backup.verify.as_ref()?,
            status: shown.cloned().unwrap_or_default(),
        };
        own.status.backup.clone_from(&backup.name);
        // One that is due keeps its time until it runs.
        if time(&own.status.next_run).is_none_or(|next| next > now) {
            own.schedule(now);
        }
        Some(own)
    };
    let mut all: Vec<_> = cluster.spec.backups.iter().enumerate().filter_map(declared).collect();
    if !cluster.is_decoded || (all.is_empty() && cluster.verifications.is_empty()) {
        return (None, Vec::new());
    }
    let mut work = Work::default();
    let outcome = advance(planner, &mut work, cluster, &mut all);
    let Some(outcome) = planner.take("the verification of backups", &mut work, outcome) else {
        return (cluster.condition(VERIFIED).cloned(), cluster.verifications.clone());
    };
    for next in all.iter().filter_map(|own| time(&own.status.next_run)).filter(|next| *next > now) {
        planner.recheck_within(next.duration_since(now).unsigned_abs());
    }
    let statuses: Vec<_> = all.into_iter().map(|own| own.status).collect();
    (Some(condition(cluster, &statuses, outcome, now)).filter(|_| !statuses.is_empty()), statuses)
}

fn condition(
    cluster: &Cluster,
    all: &[VerificationStatus],
    outcome: Result<(), Obstacle>,
    now: Timestamp,
) -> Condition {
    let failure = |own: &VerificationStatus| {
        let cause = own.last_failure_cause.as_ref()?;
        Some(Note::new(
            "VerificationFailed",
            format!("The backup {:?} could not be restored. {cause}", own.backup),
        ))
    };
    let mut notes: Vec<_> = all.iter().filter_map(failure).collect();
    let is_failing = !notes.is_empty()
        || matches!(&outcome, Err(Obstacle::Problem(note)) if note.reason != "RequestFailed");
    notes.extend(outcome.err().map(|obstacle| obstacle.note().clone()));
    let is_proven = all.iter().all(|own| own.last_success.is_some());
    if notes.is_empty() && !is_proven {
        notes.push(Note::new("NotYetVerified", "A backup has yet to be verified for the first time."));
    }
    let condition = cluster.new_condition(VERIFIED, !is_failing, &notes, now);
    if is_failing || is_proven {
        condition
    } else {
        Condition { status: ConditionStatus::Unknown, ..condition }
    }
}

fn advance(
    planner: &mut Planner,
    work: &mut Work,
    cluster: &Cluster,
    all: &mut [Verification],
) -> Result<(), Obstacle> {
    let (name, now) = (names::scratch_cluster(&cluster.name), planner.world.now);
    let found = planner.look_up(CLUSTER, &name)?.map(Cluster::read);
    if let Some(scratch) =
        found.as_ref().filter(|own| own.metadata().is_controlled_by(&cluster.uid) && !own.deleting)
    {
        let backup = text(&scratch.json["metadata"]["annotations"][labels::VERIFIES]);
        let Some(own) =
            all.iter_mut().find(|own| own.backup.name == backup && !own.has_ended_since(scratch.created()))
        else {
            let delete = crate::Action::delete(ObjectKey::new(CLUSTER, &name), &scratch.metadata());
            work.push(
                Action::Object(delete),
                "VerificationEnded",
                format!("Deleted the scratch cluster {name}."),
            );
            return Ok(());
        };
        own.status.next_run = None;
        return follow(planner, work, scratch, own);
    }
    let is_due = |own: &&mut Verification| time(&own.status.next_run).is_some_and(|next| next <= now);
    for own in all.iter() {
        let mistake = cluster.mistake_in(&format!("spec.backups[{}].verify", own.index));
        mistake.map_or(Ok(()), |mistake| Err(Obstacle::problem("InvalidSpec", mistake)))?;
    }
    let Some(own) = all.iter_mut().filter(is_due).min_by_key(|own| own.status.next_run.clone()) else {
        return Ok(());
    };
    if found.is_some_and(|other| !other.deleting && other.metadata().controller.is_none()) {
        return Err(Obstacle::problem(
            "NameCollision",
            format!("The scratch cluster needs the name of ScyllaCluster {name}."),
        ));
    } else if [CLUSTER, RESTORE]
        .into_iter()
        .any(|kind| planner.look_up(kind, &name).is_ok_and(|own| own.is_some()))
        || !planner.claims_of(&name)?.is_empty()
    {
        return Err(Obstacle::wait(
            "WaitingForDeletion",
            format!("An earlier {name}, or one of its claims, has yet to be deleted."),
        ));
    }
    cluster.check_none_of([(cluster.spec.paused, "is paused")])?;
    if latest(planner, own)?.is_some() {
        let create = crate::Action::Create(scratch::cluster(cluster, &own.backup.name, own.verify));
        let message =
            format!("Created the scratch cluster {name}, to verify the backup {:?}.", own.backup.name);
        work.push(Action::Object(create), "VerificationStarted", message);
    }
    Ok(())
}

/// Without one, this time's verification is over: it has failed, or there is nothing to restore yet.
fn latest(planner: &mut Planner, own: &mut Verification) -> Result<Option<Snapshot>, Obstacle> {
    let (entry, now) = (planner.entry()?, planner.world.now);
    entry.cluster.check_runs()?;
    let Some(task) = entry.task("backup", &own.backup.name).filter(|task| task.last_success.is_some()) else {
        own.schedule(now);
        return Ok(None);
    };
    let location: Vec<String> =
        serde_json::from_value(task.json["properties"]["location"].clone()).unwrap_or_default();
    let listed = snapshots::list(
        planner,
        &entry,
        &snapshots::once_each(location.clone()),
        &[("query_cluster_id", entry.id)],
    )?;
    let found = listed.into_iter().find(|snapshot| snapshot.task_id == task.id);
    match &found {
        None => own.fail(format!("It has no snapshot in {}.", location.join(", ")), now),
        Some(snapshot) if snapshot.tables.is_empty() => own.schedule(now),
        Some(_) => return Ok(found),
    }
    Ok(None)
}

fn follow(
    planner: &mut Planner,
    work: &mut Work,
    scratch: &Cluster,
    own: &mut Verification,
) -> Result<(), Obstacle> {
    let (now, name) = (planner.world.now, &scratch.name);
    let took = now.duration_since(scratch.created());
    let restore = planner.look_up(RESTORE, name)?.map(Restore::read);
    let restore = restore.filter(|own| own.metadata.is_controlled_by(&scratch.uid));
    let news = match &restore {
        Some(restore) => format!("{}: {}", restore.title(), restore.news()),
        None => {
            format!("ScyllaCluster {name}: {}", scratch.condition("Ready").map_or("", |own| &own.message))
        }
    };
    let timeout = own.verify.timeout.as_ref().and_then(|text| text.parse::<TaskDuration>().ok());
    match &restore {
        Some(restore) if restore.is_done() => {
            let (record, status) = (restore.record().cloned().unwrap_or_default(), &mut own.status);
            (status.last_success, status.snapshot) = (Some(format!("{now:.0}")), Some(record.snapshot));
            (status.seconds, status.rows) = (Some(took.as_secs()), record.rows);
            (status.last_failure, status.last_failure_cause) = (None, None);
            own.schedule(now);
        }
        Some(restore) if restore.problem().is_some() => {
            // What the restore advises is of no use once it is gone.
            let cause = restore.news().split(" To go on from there").next().unwrap_or_default();
            own.fail(
                format!("Snapshot {}: {cause}", restore.spec.from.snapshot.as_deref().unwrap_or_default()),
                now,
            );
        }
        _ if took.unsigned_abs() > timeout.map_or(DEFAULT_TIMEOUT, Duration::from) => {
            own.fail(format!("It has taken longer than its timeout. {news}"), now);
        }
        // The snapshot is picked late, or a backup might purge it first.
        None if scratch.is_whole() => match latest(planner, own)? {
            Some(snapshot) => {
                let create = crate::Action::Create(scratch::restore(scratch, &own.backup.name, &snapshot));
                work.push(
                    Action::Object(create),
                    "Created",
                    format!("Restoring {} into {name}.", snapshot.tag),
                );
            }
            None => own.fail("Its snapshot is gone.".into(), now),
        },
        _ => {}
    }
    Err(Obstacle::wait(
        "Verifying",
        format!("The backup {:?} is being verified in ScyllaCluster {name}.", own.backup.name),
    ))
}
