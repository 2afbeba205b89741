//! Long runs of the same step. Planning each anew would look at every member for every other.
//!
//! Once the planner allows a step for one member of a healthy cluster, it would allow it for the next in the same
//! way. So those steps are taken here, in the planner's order, and only the last is left to it.

use std::cmp::Reverse;

use scylla_api::v1::RestartBy;
use scylla_api::{labels, names};
use scylla_protocol::{HostRecord, Membership, Order, OrderKind, decode};
use serde_json::json;

use super::simulated::Simulated;
use super::steps::Describer;
use crate::Plan;
use crate::scylla::cluster::{Member, MemberState, Model, ReplacementState, World};
use crate::scylla::upgrade::UpgradeState;
use crate::scylla::{Action, Kind};

/// Shorter runs are quick enough.
const SHORTEST_RUN: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    Join,
    CleanUp,
    Leave,
    Restart,
    Upgrade,
}

/// Says whether it has taken any steps, in which case the plan is out of date.
pub(super) fn take(
    simulated: &mut Simulated,
    world: &World,
    plan: &Plan<Action>,
    describer: &mut Describer,
) -> bool {
    let Some(run) = plan.steps.iter().find_map(|step| begun_by(&step.action)) else { return false };
    let model = Model::of(world);
    let is_plain = |member: &Member| {
        let is_idle = member.work().is_none()
            && member.refusal().is_none()
            && member.replacing == ReplacementState::None;
        let is_sound = member.set.is_some()
            && !member.is_template_held
            && !member.has_terminating_claim()
            && !member.is_labelled_for_replacement();
        let is_absent = member.service.is_none() && member.claim.is_none() && member.pod.is_none();
        is_idle && is_sound && (is_absent || (member.state == MemberState::Joined && member.is_ready()))
    };
    let is_one_by_one = model.spec.is_some_and(|spec| {
        spec.rollout.pause_after.is_none() && spec.rollout.restart_by != Some(RestartBy::Rack)
    });
    // Neither a move nor a leave that follows growth cleans every member up.
    let is_uniform = !model.has_moves()
        && (is_one_by_one || !matches!(run, Run::Restart | Run::Upgrade))
        && (run != Run::CleanUp || model.next_to_leave().is_none());
    let mut queue = if is_uniform && model.has_ring() && model.members().all(is_plain) {
        queue(&model, run)
    } else {
        Vec::new()
    };
    if queue.len() < SHORTEST_RUN || (run == Run::Join && simulated.has_unlabelled_claims()) {
        return false;
    }
    queue.pop();
    let tag = model.version.upgrade().map(|upgrade| upgrade.data_snapshot_tag.clone());
    for member in queue {
        let (name, volume) = (&member.name, member.volume().unwrap_or_default());
        match run {
            Run::CleanUp => give(simulated, describer, name, Order::new(OrderKind::Cleanup, volume)),
            Run::Leave => {
                give(
                    simulated,
                    describer,
                    name,
                    Order::about(OrderKind::Decommission, volume, member.hosts().next().unwrap_or_default()),
                );
                describer.removal(simulated, name);
            }
            Run::Restart => restart(simulated, describer, name),
            Run::Upgrade => {
                let order = |kind| Order { tag: tag.clone(), ..Order::new(kind, volume) };
                give(simulated, describer, name, order(OrderKind::SnapshotData));
                restart(simulated, describer, name);
                give(simulated, describer, name, order(OrderKind::DropSnapshot));
            }
            Run::Join => _ = join(simulated, describer, member),
        }
    }
    true
}

fn begun_by(action: &Action) -> Option<Run> {
    match action {
        Action::Create(manifest) if manifest.body["metadata"]["labels"][labels::SERVICE_TYPE] == "member" => {
            Some(Run::Join)
        }
        Action::Evict { .. } => Some(Run::Restart),
        Action::Patch { patch, .. } => {
            let kind = decode::<Order>(&patch["metadata"]["annotations"][labels::ORDER])?.kind;
            let runs = [
                (OrderKind::Cleanup, Run::CleanUp),
                (OrderKind::Decommission, Run::Leave),
                (OrderKind::SnapshotData, Run::Upgrade),
            ];
            runs.into_iter().find_map(|(own, run)| (own == kind).then_some(run))
        }
        _ => None,
    }
}

fn queue<'w>(model: &'w Model<'w>, run: Run) -> Vec<&'w Member<'w>> {
    let upgrade = model.version.upgrade().filter(|upgrade| upgrade.state == UpgradeState::RolloutRun);
    let mut members: Vec<_> = match (run, upgrade) {
        (Run::Join, _) if model.allows_parallel_joins() => Vec::new(),
        (Run::Join, _) => {
            model.members().filter(|member| member.is_wanted && member.service.is_none()).collect()
        }
        (Run::CleanUp, _) => model.members().filter(|member| member.needs_cleanup()).collect(),
        (Run::Leave, _) => model.unwanted().collect(),
        (Run::Restart, None) => model.outdated().collect(),
        (Run::Upgrade, Some(upgrade)) => {
            let is_untouched = |member: &&Member| {
                !member.runs(&upgrade.to_image) && member.keeps_snapshot(&upgrade.data_snapshot_tag).is_none()
            };
            model.outdated().take_while(is_untouched).collect()
        }
        (Run::Restart, Some(_)) | (Run::Upgrade, None) => Vec::new(),
    };
    // The smallest rack grows first, and the largest shrinks first.
    match run {
        Run::Join => members.sort_by_key(|member| member.ordinal),
        Run::Leave => {
            members.reverse();
            members.sort_by_key(|member| Reverse(member.ordinal));
        }
        Run::CleanUp | Run::Restart | Run::Upgrade => {}
    }
    members
}

fn give(simulated: &mut Simulated, describer: &mut Describer, member: &str, order: Order) {
    describer.order(simulated, member, &order);
    let patch = json!({"metadata": {"annotations": Order::annotations(Some(&order))}});
    simulated.patch(&Kind::Service.named(member), &patch);
    simulated.carry_out(member, &order);
}

fn restart(simulated: &mut Simulated, describer: &mut Describer, member: &str) {
    describer.restart(simulated, member);
    simulated.remove(&Kind::Pod.named(member));
}

/// Gives it a volume with data, and the planner then makes the objects of all such members at once.
fn join(simulated: &mut Simulated, describer: &mut Describer, member: &Member) -> Option<()> {
    let (name, set) = (&member.name, member.set?);
    let template = &simulated.json.get(&Kind::StatefulSet.named(name.rsplit_once('-')?.0))?["spec"]["volumeClaimTemplates"]
        [0];
    let (mut claim, id) = (template.clone(), simulated.new_id());
    let record = HostRecord { host_id: id.clone(), membership: Membership::Joined, volume: Some(id.clone()) };
    let mut annotations = record.annotations();
    annotations.extend(set.runs_with.annotations());
    scylla_api::json::merge(&mut claim, &json!({"metadata": {"uid": id, "annotations": annotations}}));
    simulated.put(Kind::PersistentVolumeClaim.named(names::claim(name)), claim);
    simulated.ring.insert(id, name.clone());
    describer.addition(name, &set.rack);
    Some(())
}
