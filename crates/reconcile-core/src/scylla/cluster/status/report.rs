//! The conditions.

use scylla_api::k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use scylla_api::v1::ScyllaClusterStatus;

use super::counts;
use super::manager::ManagerConditions;
use crate::scylla::Action;
use crate::scylla::cluster::model::{Member, Model, World};
use crate::{Condition, Note, Plan, Report};

/// Describes `world`, with what `plan` waits for and the requests that failed.
pub fn report(world: &World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<ScyllaClusterStatus> {
    let (cluster, model, has_failed) = (&world.cluster, &Model::of(world), !failures.is_empty());
    if cluster.deleting {
        return Report::default();
    }
    let tasks = ManagerConditions::read(cluster, world.now);
    let retry =
        has_failed.then(|| Note::new("Retrying", "A request failed. The Degraded condition says why."));
    let problems: Vec<_> =
        failures.into_iter().chain(plan.problems.iter().cloned()).chain(tasks.problem).collect();
    let waits: Vec<_> = retry.into_iter().chain(plan.waits.iter().cloned()).chain(tasks.wait).collect();
    let condition = |kind, holds, notes: &[Note], part| {
        Condition::new(kind, holds, notes, cluster.generation, world.now)
            .folding(part)
            .following(&cluster.conditions)
    };
    let degraded = condition("Degraded", !problems.is_empty(), &problems, tasks.degraded);
    let new_problems = degraded.news(&cluster.conditions, problems);
    if model.is_controlled_by_go() {
        // The rest of the status is the Go operator's. It may write over ours at once, so we don't race it.
        let report = Report::new(cluster, with_conditions(ScyllaClusterStatus::default(), vec![degraded]));
        return Report { new_problems, backs_off: has_failed || report.status.is_some(), ..report };
    }

    let unavailable = stopped(model).or_else(|| why_unavailable(model));
    let mut conditions = vec![
        condition("Available", unavailable.is_none(), unavailable.as_slice(), None),
        condition("Progressing", !waits.is_empty(), &waits, tasks.progressing),
        degraded,
    ];
    conditions.extend(tasks.acknowledged);
    for (kind, holds, note) in optional_conditions(model) {
        conditions.extend(note.map(|note| condition(kind, holds, &[note], None)));
    }
    Report {
        new_problems,
        recheck_after: plan.recheck_after.into_iter().chain(tasks.recheck_after).min(),
        backs_off: has_failed,
        ..Report::new(cluster, with_conditions(counts::status(model), conditions))
    }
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
    let message = "No member runs, and no Manager task is changed, until spec.stopped is unset.";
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
