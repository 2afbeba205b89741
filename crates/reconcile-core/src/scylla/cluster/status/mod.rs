//! The status that describes a world and its plan. No planner reads it back.

pub(crate) mod explain;
pub(crate) mod manager;

use scylla_api::json::drop_nulls;
use serde_json::{Map, Value, json};

use crate::scylla::cluster::Action;
use crate::scylla::cluster::World;
use crate::scylla::cluster::model::member::{Member, RackState, Racks};
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::cluster::operations::expand;
use crate::scylla::cluster::operations::migrate::{CONTROLLED_BY_GO, migration_command};
use crate::scylla::cluster::operations::upgrade;
use crate::scylla::cluster::status::manager::ManagerConditions;
use crate::{Condition, Note, Plan};
use scylla_protocol::{Membership, OrderKind};

/// What to tell the user after a reconcile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The status to apply, unless it is there already.
    pub status: Option<Value>,
    /// Problems that the status did not show before, for warning events.
    pub new_problems: Vec<Note>,
    /// When the status will change by the passing of time alone.
    pub recheck_after: Option<std::time::Duration>,
    /// Whether the Go operator may overwrite the status at once. Writing it again must then back off.
    pub is_contested: bool,
}

/// Describes `world`, with what `plan` waits for and the `failure` that stopped it, if any.
pub fn report(world: &World, plan: &Plan<Action>, failure: Option<Note>) -> Report {
    let cluster = &world.cluster;
    if cluster.deleting {
        return Report::default();
    }
    let racks =
        Racks::survey(world, cluster.spec.as_ref().ok().map(|valid| DesiredObjects::new(cluster, valid)));
    let version = cluster.spec.as_ref().ok().map(|valid| valid.spec.version.as_str());

    let retry =
        failure.as_ref().map(|_| Note::new("Retrying", "A request failed. The Degraded condition says why."));
    let mut problems: Vec<_> = failure.into_iter().chain(plan.problems.iter().cloned()).collect();
    let mut progress: Vec<_> = retry.into_iter().chain(plan.waits.iter().cloned()).collect();
    let is_stopped = racks.is_stopping && racks.members().all(|member| member.pod.is_none());
    let stopped =
        Note::new("Stopped", "No member runs, and no Manager task is changed, until spec.stopped is unset.");
    let shortfall = if is_stopped { Some(stopped.clone()) } else { shortfall(&racks, version) };
    let condition = |kind, holds, notes: &[Note], part| {
        Condition::new(kind, holds, notes, cluster.generation, world.now)
            .folding(part)
            .following(&cluster.conditions)
    };
    let kinds = ManagerConditions::read(cluster, world.now);
    problems.extend(kinds.problem);
    progress.extend(kinds.wait);
    let degraded = condition("Degraded", !problems.is_empty(), &problems, kinds.degraded);
    let new_problems = degraded.news(&cluster.conditions, problems);
    if plan.problems.iter().any(|problem| problem.reason == CONTROLLED_BY_GO) {
        // The rest of the status is the Go operator's.
        let status = Some(json!({"conditions": [degraded]})).filter(|status| !cluster.has_status(status));
        return Report { is_contested: status.is_some(), status, new_problems, recheck_after: None };
    }
    let mut conditions = vec![
        condition("Available", shortfall.is_none(), shortfall.as_slice(), None),
        condition("Progressing", !progress.is_empty(), &progress, kinds.progressing),
        degraded,
    ];
    conditions.extend(kinds.acknowledged);
    let paused =
        Note::new("Paused", "Nothing is changed until spec.paused is unset. Certificates still renew.");
    let migration = || {
        let message = format!(
            "Members still have the Go operator's template, and the agents keep their token. {}",
            migration_command(&racks)
        );
        Note::new("GoTemplate", message)
    };
    let confined = Note::new(
        "NamespacedOperator",
        "The operator watches only chosen namespaces, and can't read Nodes or volumes. So it does not notice a lost \
         Node, force-delete a Pod on a dead one, or delete dead volumes.",
    );
    for (kind, holds, note) in [
        ("Paused", true, cluster.paused.then_some(paused)),
        ("Stopped", true, is_stopped.then_some(stopped)),
        ("MigrationPending", true, racks.has_go_pods.then(migration)),
        ("NodeFeatures", false, (!world.sees_machines).then_some(confined)),
    ] {
        conditions.extend(note.map(|note| condition(kind, holds, &[note], None)));
    }
    let mut status = json!({
        "observedGeneration": cluster.generation,
        "members": racks.members().filter(|member| is_counted(member)).count(),
        "readyMembers": racks.started().filter(|member| member.is_ready()).count(),
        "availableMembers": racks.started().filter(|member| racks.is_available(member)).count(),
        "rackCount": racks.all.len(),
        "racks": racks.all.iter().map(|rack| (rack.name.to_owned(), rack_status(&racks, rack, version))).collect::<Map<_, _>>(),
        "conditions": conditions,
    });
    let members = racks.all.iter().flat_map(|rack| {
        rack.members.iter().filter(|m| m.service.is_some()).map(|m| member_status(&racks, rack, m))
    });
    let members: Vec<_> = members.collect();
    if !members.is_empty() {
        status["memberStatuses"] = members.into();
    }
    if let Some(upgrade) = upgrade_status(&racks) {
        status["upgrade"] = upgrade;
    }
    Report {
        status: (!cluster.has_status(&status)).then_some(status),
        new_problems,
        recheck_after: kinds.recheck_after,
        is_contested: false,
    }
}

fn upgrade_status(racks: &Racks) -> Option<Value> {
    let (upgrade, member) = (racks.version.upgrade()?, upgrade::current_member(racks));
    let mut status = json!({
        "state": upgrade.state,
        "fromVersion": upgrade.from_image.version(),
        "toVersion": upgrade.to_image.version(),
        "systemSnapshotTag": upgrade.system_snapshot_tag,
        "dataSnapshotTag": upgrade.data_snapshot_tag,
        "currentNode": member.map(|member| &member.name),
        "currentRack": member.and_then(|member| Some(&member.set?.rack)),
    });
    drop_nulls(&mut status);
    Some(status)
}

/// Why the cluster isn't Available, which takes every member ready, updated and on the right version.
fn shortfall(racks: &Racks, version: Option<&str>) -> Option<Note> {
    let total = racks.members().count();
    let count = |test: &dyn Fn(&Member) -> bool| racks.started().filter(|member| test(member)).count();
    let available = count(&|member| racks.is_available(member));
    let on_version = count(&|member| {
        member.pod.is_some_and(|pod| version.is_none_or(|wanted| pod.image.version() == wanted))
    });
    let updated = count(&|member| member.is_updated() != Some(false));
    if version.is_none() && total == 0 {
        Some(Note::new("InvalidSpec", "No member is started while the spec is invalid."))
    } else if available < total {
        Some(Note::new("MembersNotReady", format!("{available} of {total} members are available.")))
    } else if let Some(rack) = racks.all.iter().find(|rack| rack.set.is_none()) {
        Some(Note::new("RacksNotCreated", format!("Rack {} has no StatefulSet.", rack.name)))
    } else if on_version < total {
        Some(Note::new(
            "RacksNotAtDesiredVersion",
            format!("{on_version} of {total} members run the spec's version."),
        ))
    } else if updated < total {
        Some(Note::new("MembersNotUpdated", format!("{updated} of {total} members have the latest spec.")))
    } else {
        None
    }
}

fn rack_status(racks: &Racks, rack: &RackState, wanted_version: Option<&str>) -> Value {
    let count =
        |test: &dyn Fn(&Member) -> bool| rack.members.iter().filter(|m| m.is_started() && test(m)).count();
    let running = rack.members.iter().find_map(|member| Some(member.pod?.image.version()));
    let version = running.or(wanted_version).or(rack.set.map(|set| set.image.version())).unwrap_or_default();
    let mut status = json!({
        "version": version,
        "members": rack.members.iter().filter(|member| is_counted(member)).count(),
        "readyMembers": count(&|member| member.is_ready()),
        "availableMembers": count(&|member| racks.is_available(member)),
        "updatedMembers": count(&|member| member.is_updated() == Some(true)),
        "capacity": expand::smallest(rack).unwrap_or_default().to_string(),
        "stale": rack.set.is_none_or(|set| set.revision.is_none()),
    });
    let any = |test: &dyn Fn(&Member) -> bool| rack.members.iter().any(test);
    let conditions = [
        (
            "MemberLeaving",
            wanted_version.is_some()
                && any(&|member| !member.is_wanted || is_decommissioning(member) || member.is_retiring()),
        ),
        ("MemberDecommissioning", any(&is_decommissioning)),
        (
            "MemberReplacing",
            any(&|member| {
                is_replacing(member) || member.service.is_some_and(|service| service.replace_requested)
            }),
        ),
        ("RackUpgrading", wanted_version.is_some_and(|wanted| wanted != version)),
    ];
    let holding = conditions
        .into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(kind, _)| json!({"type": kind, "status": "True"}));
    let holding: Vec<_> = holding.collect();
    if !holding.is_empty() {
        status["conditions"] = holding.into();
    }
    status
}

/// The CRD lets a rack go once it has none, so one that the ring has counts even without a Pod.
fn is_counted(member: &Member) -> bool {
    member.is_started()
        || (member.service.is_some() && !member.is_retiring() && member.hosts().next().is_some())
}

fn is_decommissioning(member: &Member) -> bool {
    member.order().is_some_and(|order| order.kind == OrderKind::Decommission)
}

fn is_replacing(member: &Member) -> bool {
    member.replacement().is_some_and(|replacement| replacement.host.is_some())
        && member.is_wanted
        && !member.is_retiring()
}

fn member_status(racks: &Racks, rack: &RackState, member: &Member) -> Value {
    let state = match member.membership() {
        Some(Membership::Left) => "Left",
        _ if racks.is_stopping && member.pod.is_none() => "Stopped",
        _ if is_decommissioning(member) => "Leaving",
        _ if is_replacing(member) => "Replacing",
        _ if member.service.is_some_and(|service| service.loss.is_some()) => "Lost",
        None if member.order().is_none() => "Pending",
        None | Some(Membership::Joining) => "Joining",
        _ if member.is_in_maintenance() => "Maintenance",
        _ if member.is_ready() => "Ready",
        _ => "Unready",
    };
    let mut status = json!({
        "name": member.name,
        "rack": rack.name,
        "hostId": member.record().map(|record| &record.host_id),
        "state": state,
        "order": member.order().map(|order| order.kind),
    });
    drop_nulls(&mut status);
    status
}
