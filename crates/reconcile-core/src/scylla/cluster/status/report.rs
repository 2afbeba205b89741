//! The conditions.

use jiff::Timestamp;
use scylla_api::k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use scylla_api::v1::ScyllaClusterStatus;

use super::manager::ManagerConditions;
use super::serving::{self, Serving};
use super::{backups, configs, counts, datacenter, disks, readiness, security};
use crate::scylla::cluster::model::{Member, Model, Reader, World};
use crate::scylla::{Action, schema};
use crate::{Condition, ConditionStatus, Note, Plan, Report};

/// Describes `world`, with what `plan` waits for and the requests that failed.
pub fn report(world: &World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<ScyllaClusterStatus> {
    let (cluster, model, has_failed) = (&world.cluster, &Model::of(world), !failures.is_empty());
    if cluster.deleting {
        return Report::default();
    }
    let (reader, tasks) = (&mut Reader::new(model), ManagerConditions::read(cluster, world.now));
    let mut problems: Vec<_> =
        failures.into_iter().chain(plan.problems.iter().cloned()).chain(tasks.problem).collect();
    let bootstrap = backups::bootstrap(cluster, &mut problems);
    let replication = datacenter::replication(model, &mut problems);
    if model.is_controlled_by_go() {
        // The rest of the status is the Go operator's. It may write over ours at once, so we don't race it.
        let degraded = condition(world, "Degraded", true, &problems, tasks.degraded);
        let new_problems = degraded.news(&cluster.conditions, problems);
        let report = Report::new(cluster, with_conditions(ScyllaClusterStatus::default(), vec![degraded]));
        return Report { new_problems, backs_off: has_failed || report.status.is_some(), ..report };
    }

    let serving = serving_condition(reader);
    let unavailable = stopped(model).or_else(|| why_unavailable(model));
    let available = condition(world, "Available", unavailable.is_none(), unavailable.as_slice(), None);
    let retry =
        has_failed.then(|| Note::new("Retrying", "A request failed. The Degraded condition says why."));
    let waits: Vec<_> = retry
        .into_iter()
        .chain(plan.waits.iter().cloned())
        .chain(tasks.wait)
        .chain(bootstrap)
        .chain(replication)
        .collect();
    let progressing = condition(world, "Progressing", !waits.is_empty(), &waits, tasks.progressing);
    let last_progress = last_progress(world, &progressing);
    problems.retain(|problem| readiness::is_confirmed(reader, problem, last_progress));
    if !problems.iter().any(|problem| readiness::is_in_the_way(problem.reason)) {
        problems.extend(readiness::standstill(reader, &plan.waits, last_progress));
    }
    let obstacle = obstacle(world, &problems, tasks.degraded);
    problems.extend(disks::problems(reader).into_iter().chain(backups::problems(cluster)));
    let of_schema = stored(world, schema::DEGRADED).filter(|condition| condition.holds());
    problems.extend(of_schema.map(|condition| Note::new("SuperuserUnusable", &condition.message)));
    let degraded = condition(world, "Degraded", !problems.is_empty(), &problems, tasks.degraded);

    let ready = ready_condition(model, obstacle.as_ref(), [&serving, &progressing, &available]);
    let since = last_progress.max(degraded.last_transition_time);
    let is_stalled = obstacle.is_some_and(|obstacle| has_stalled(reader, &obstacle.reason, since));
    let is_reconciling = !ready.holds() && !is_stalled && !cluster.paused;
    let ignored = configs::ignored_settings(world);
    let ignoring = (!ignored.is_empty()).then(|| condition(world, "SettingsIgnored", true, &ignored, None));

    let mut status = counts::status(reader);
    status.state = Some(state(model, [&ready, &serving, &degraded], is_stalled).to_owned());
    status.last_progress_time = (!ready.holds()).then(|| format!("{last_progress:.0}"));
    status.configs = configs::statuses(world, ready.holds());
    let (mut new_problems, good_news) = turns(world, &ready, &serving);
    new_problems.extend(degraded.news(&cluster.conditions, problems));
    new_problems.extend(ignoring.iter().flat_map(|own| own.news(&cluster.conditions, ignored.clone())));
    let [reconciling, stalled] = [("Reconciling", is_reconciling), ("Stalled", is_stalled)]
        .map(|(kind, holds)| echo(world, kind, holds, holds.then_some(&ready)));
    let mut conditions = vec![available, progressing, degraded, serving, ready, reconciling, stalled];
    conditions.extend(tasks.acknowledged.into_iter().chain(ignoring));
    conditions.extend(
        security::openings(model).map(|open| condition(world, "Secure", open.is_empty(), &open, None)),
    );
    for (kind, holds, note) in optional_conditions(model) {
        conditions.extend(note.map(|note| condition(world, kind, holds, &[note], None)));
    }
    Report {
        new_problems,
        good_news,
        recheck_after: [plan.recheck_after, tasks.recheck_after, reader.next_deadline()]
            .into_iter()
            .flatten()
            .min(),
        backs_off: has_failed,
        ..Report::new(cluster, with_conditions(status, conditions))
    }
}

/// `part` is the Manager controller's share of it.
fn condition(world: &World, kind: &str, holds: bool, notes: &[Note], part: Option<&Condition>) -> Condition {
    let cluster = &world.cluster;
    Condition::new(kind, holds, notes, cluster.generation, world.now)
        .folding(part)
        .following(&cluster.conditions)
}

/// A condition with the reason and the first line of another, which has the rest.
fn echo(world: &World, kind: &str, holds: bool, cause: Option<&Condition>) -> Condition {
    let mut echo = condition(world, kind, holds, &[], None);
    if let Some(cause) = cause {
        (echo.reason, echo.message) =
            (cause.reason.clone(), cause.message.lines().next().unwrap_or_default().into());
    }
    echo
}

fn stored<'w>(world: &'w World, kind: &str) -> Option<&'w Condition> {
    world.cluster.conditions.iter().find(|condition| condition.kind == kind)
}

fn serving_condition(reader: &mut Reader) -> Condition {
    let (found, world) = (serving::judge(reader), reader.world);
    let (status, note) = match found {
        _ if reader.has_questions() => (
            ConditionStatus::Unknown,
            Some(Note::new("NoAnswer", "A request failed before the members were asked.")),
        ),
        Serving::Yes => (ConditionStatus::True, None),
        Serving::No(note) => (ConditionStatus::False, Some(note)),
        Serving::Unknown(note) => (ConditionStatus::Unknown, Some(note)),
    };
    let serving = Condition::new("Serving", false, note.as_slice(), world.cluster.generation, world.now);
    Condition { status, ..serving }.following(&world.cluster.conditions)
}

fn last_progress(world: &World, progressing: &Condition) -> Timestamp {
    let is_same = stored(world, "Progressing") == Some(progressing);
    world.cluster.last_progress.filter(|_| is_same).unwrap_or(world.now)
}

/// The first problem that is in the way of the spec.
fn obstacle(world: &World, problems: &[Note], of_tasks: Option<&Condition>) -> Option<Condition> {
    let first = problems.iter().find(|problem| readiness::is_in_the_way(problem.reason));
    let own = first.map(|first| condition(world, "Degraded", true, std::slice::from_ref(first), None));
    own.or_else(|| of_tasks.filter(|tasks| tasks.holds() && readiness::is_in_the_way(&tasks.reason)).cloned())
}

fn ready_condition(model: &Model, obstacle: Option<&Condition>, conditions: [&Condition; 3]) -> Condition {
    let [serving, progressing, available] = conditions;
    let is_stopped = stopped(model).is_some();
    let should_serve = !is_stopped && model.members().next().is_some();
    let causes = [
        obstacle,
        Some(serving).filter(|_| has_stopped_serving(serving)),
        Some(progressing).filter(|_| progressing.holds()),
        Some(available).filter(|_| !available.holds() && !is_stopped),
        Some(serving).filter(|_| !serving.holds() && should_serve),
    ];
    match causes.into_iter().flatten().next() {
        Some(cause) => echo(model.world, "Ready", false, Some(cause)),
        None => echo(model.world, "Ready", true, is_stopped.then_some(available)),
    }
}

fn has_stopped_serving(serving: &Condition) -> bool {
    serving.status == ConditionStatus::False && !serving::EXPECTED.contains(&serving.reason.as_str())
}

/// It stays so while the obstacle does, until the spec is edited.
fn has_stalled(reader: &mut Reader, reason: &str, since: Timestamp) -> bool {
    let (world, Some(patience)) = (reader.world, readiness::patience(reader.model, reason)) else {
        return false;
    };
    stored(world, "Stalled")
        .is_some_and(|old| old.holds() && old.observed_generation == world.cluster.generation)
        || reader.time_left(since, patience).is_none()
}

fn state(model: &Model, [ready, serving, degraded]: [&Condition; 3], is_stalled: bool) -> &'static str {
    let states = [
        ("NotServing", has_stopped_serving(serving)),
        ("Stalled", is_stalled),
        ("Degraded", degraded.holds()),
        ("Paused", model.world.cluster.paused),
        ("Stopped", stopped(model).is_some()),
        ("Ready", ready.holds()),
    ];
    states
        .into_iter()
        .find(|(_, holds)| *holds)
        .map_or_else(|| readiness::activity(model), |(state, _)| state)
}

/// The events for `Serving` and `Ready`: warnings, and good news.
fn turns(world: &World, ready: &Condition, serving: &Condition) -> (Vec<Note>, Vec<Note>) {
    let was_down = stored(world, "Serving").is_some_and(has_stopped_serving);
    let warning =
        (has_stopped_serving(serving) && !was_down).then(|| Note::new("NotServing", &serving.message));
    let good_news = [
        (serving.holds() && was_down)
            .then(|| Note::new("Serving", "Reads and writes at quorum can succeed again.")),
        (ready.holds() && stored(world, "Ready").is_some_and(|old| !old.holds()))
            .then(|| Note::new("Ready", "The spec is rolled out.")),
    ];
    (Vec::from_iter(warning), good_news.into_iter().flatten().collect())
}

fn with_conditions(mut status: ScyllaClusterStatus, conditions: Vec<Condition>) -> ScyllaClusterStatus {
    let convert = |condition: Condition| meta::Condition {
        type_: condition.kind,
        status: format!("{:?}", condition.status),
        reason: condition.reason,
        message: condition.message,
        observed_generation: Some(condition.observed_generation),
        last_transition_time: meta::Time(condition.last_transition_time),
    };
    status.conditions = conditions.into_iter().map(convert).collect();
    status
}

fn stopped(model: &Model) -> Option<Note> {
    let message = "No member runs, and Manager runs none of its tasks, until spec.stopped is unset.";
    (model.is_stopping && model.members().all(|member| member.pod.is_none()))
        .then(|| Note::new("Stopped", message))
}

/// Each is listed only while it has a note.
fn optional_conditions(model: &Model) -> [(&'static str, bool, Option<Note>); 4] {
    let paused =
        || Note::new("Paused", "Nothing is changed until spec.paused is unset. Certificates still renew.");
    let migration = || {
        let advice = model.migration_advice();
        let message = format!(
            "Members still have the Go operator's template, and the agents keep their token. {advice}"
        );
        Note::new("GoTemplate", message)
    };
    let confined = || {
        let message = "The operator watches only chosen namespaces, and can't read Nodes or volumes. So it does not \
                       notice a lost Node, force-delete a Pod on a dead one, or delete dead volumes.";
        Note::new("NamespacedOperator", message)
    };
    [
        ("Paused", true, model.world.cluster.paused.then(paused)),
        ("Stopped", true, stopped(model)),
        ("MigrationPending", true, model.is_migrating.then(migration)),
        ("NodeFeatures", false, (!model.world.sees_machines).then(confined)),
    ]
}

/// To be Available, every member must be ready, updated and on the right version.
fn why_unavailable(model: &Model) -> Option<Note> {
    let total = model.members().count();
    let count = |test: &dyn Fn(&Member) -> bool| model.started().filter(|member| test(member)).count();
    let available = count(&|member| model.is_available(member));
    let on_version = count(&|m| {
        m.pod.is_some_and(|pod| model.spec.is_none_or(|spec| pod.image.version() == spec.version))
    });
    let updated = count(&|member| member.is_updated() != Some(false));
    let (reason, message) = if model.spec.is_none() && total == 0 {
        ("InvalidSpec", "No member is started while the spec is invalid.".to_owned())
    } else if available < total {
        ("MembersNotReady", format!("{available} of {total} members are available."))
    } else if let Some(rack) = model.racks.iter().find(|rack| rack.set.is_none()) {
        ("RacksNotCreated", format!("Rack {} has no StatefulSet.", rack.name))
    } else if on_version < total {
        ("RacksNotAtDesiredVersion", format!("{on_version} of {total} members run the spec's version."))
    } else if updated < total {
        ("MembersNotUpdated", format!("{updated} of {total} members have the latest spec."))
    } else {
        return None;
    };
    Some(Note::new(reason, message))
}
