//! A change of ScyllaDB's major or minor version: what comes before, between and after the restarts.
//!
//! Its ConfigMap says where it is going, and each member's Service which snapshots that one has.
//! `rollout` restarts the members.

use scylla_api::{labels, names};

use crate::scylla::cluster::Action;
use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::model::version::Stage;
use crate::scylla::cluster::objects::manifests::DesiredObjects;
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::operations::restart;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use crate::scylla::upgrade::{Upgrade, UpgradeState};
use crate::scylla::{Image, Kind};
use scylla_protocol::{Order, OrderKind, SNAPSHOT_PREFIX, encode};

pub(crate) fn advance<'w>(planner: &mut Planner<'w>, desired: DesiredObjects, racks: &Racks<'w>) {
    let wanted = Image::of(desired.spec);
    let Some(upgrade) = racks.version.upgrade() else {
        forget_snapshots(planner, racks);
        return match racks.version.stage {
            Stage::Pending
                if planner.plan.steps.is_empty()
                    && !crate::scylla::cluster::operations::teardown::is_under_way(racks) =>
            {
                begin(planner, desired, racks, wanted)
            }
            _ => {}
        };
    };
    // A rack whose StatefulSet has yet to be made again would be passed over.
    if racks.members().any(|member| member.is_joined() && !member.is_started()) {
        return;
    }
    if let Some((turned, message)) = follow_spec(planner, racks, upgrade, wanted) {
        return record(planner, desired, &turned, message);
    }
    let next = |state| Upgrade { state, ..upgrade.clone() };
    let version = upgrade.image().version();
    match upgrade.state {
        UpgradeState::PreHooks if prepare(planner, racks, upgrade) => {
            let message = "The schema agrees, and every member has a snapshot of it.".to_owned();
            record(planner, desired, &next(UpgradeState::RolloutRun), message);
        }
        UpgradeState::RolloutRun | UpgradeState::RollingBack
            if members(racks)
                .all(|member| has_arrived(racks, member) && has_final_version(racks, member)) =>
        {
            record(planner, desired, &next(UpgradeState::PostHooks), format!("Every member runs {version}."));
        }
        // A data snapshot pins every file that its member had, so it goes as soon as it may.
        UpgradeState::RolloutRun => {
            let tag = &upgrade.data_snapshot_tag;
            for member in
                members(racks).filter(|m| has_arrived(racks, m) && m.keeps_snapshot(tag) == Some(true))
            {
                order(planner, member, OrderKind::DropSnapshot, tag);
            }
        }
        UpgradeState::PostHooks => clean_up(planner, racks, upgrade),
        UpgradeState::PreHooks | UpgradeState::RollingBack => {}
    }
}

fn members<'r, 'w>(racks: &'r Racks<'w>) -> impl Iterator<Item = &'r Member<'w>> {
    racks.started().filter(|member| !member.is_retiring())
}

fn runs(member: &Member, image: &Image) -> bool {
    member.current_pod().is_some_and(|pod| pod.image.series() == image.series())
}

fn has_arrived(racks: &Racks, member: &Member) -> bool {
    member.is_joined() && racks.is_available(member) && runs(member, &racks.version.image)
}

/// The image is fixed for the rest of the upgrade, so it must be one that is known to work.
fn has_final_version(racks: &Racks, member: &Member) -> bool {
    // A webhook may have added a digest to the Pod's.
    member.is_updated() == Some(true)
        || member.pod.is_some_and(|pod| pod.image.version() == racks.version.image.version())
}

/// The member that the upgrade is working on, or waiting for.
pub(crate) fn current_member<'r, 'w>(racks: &'r Racks<'w>) -> Option<&'r Member<'w>> {
    let busy = members(racks).find(|member| !racks.is_available(member));
    busy.or_else(|| members(racks).find(|member| member.order().is_some())).or_else(|| restart::next(racks))
}

fn begin<'w>(planner: &mut Planner<'w>, desired: DesiredObjects, racks: &Racks<'w>, wanted: Image) {
    let check = match racks.hold.filter(|_| racks.has_go_pods || racks.is_stopping) {
        Some(why) => Err(why.to_owned()),
        None => restart::check_settled(racks).and_then(|()| Peers::take(planner, racks).check_all_up()),
    };
    if let Err(why) = check {
        planner.poll_closely();
        let mut message = format!("The upgrade to {} does not begin yet: {why}.", wanted.version());
        if !racks.is_stopping && !racks.members().any(Member::is_ready) {
            let running = racks.version.image.version();
            message += &format!(
                " If {running} does not start, first set spec.version to a patch release of it that does."
            );
        }
        return planner.plan.wait("WaitingToUpgrade", message);
    }
    let tag = |part| format!("{SNAPSHOT_PREFIX}{part}_{:.0}UTC", planner.world.now);
    let message =
        format!("Began the upgrade from {} to {}.", racks.version.image.version(), wanted.version());
    let upgrade = Upgrade {
        state: UpgradeState::PreHooks,
        from_image: racks.version.image.clone(),
        to_image: wanted,
        is_backed_out: false,
        is_past_return: false,
        system_snapshot_tag: tag("system"),
        data_snapshot_tag: tag("data"),
    };
    record(planner, desired, &upgrade, message);
}

/// Where an edit to the version turns the upgrade. One that has taken hold ends before another begins.
fn follow_spec(
    planner: &mut Planner,
    racks: &Racks,
    upgrade: &Upgrade,
    wanted: Image,
) -> Option<(Upgrade, String)> {
    let (from, to) = (&upgrade.from_image, &upgrade.to_image);
    if upgrade.state == UpgradeState::PostHooks {
        return None;
    }
    if wanted.series() == to.series() {
        let is_prepared = members(racks).any(|member| runs(member, to))
            || members(racks).all(|member| member.keeps_snapshot(&upgrade.system_snapshot_tag) == Some(true));
        let state = match upgrade.state {
            UpgradeState::RollingBack if is_prepared => UpgradeState::RolloutRun,
            UpgradeState::RollingBack => UpgradeState::PreHooks,
            state => state,
        };
        let message = format!("The upgrade now leads to {wanted}.");
        let turned = Upgrade { state, to_image: wanted, is_backed_out: false, ..upgrade.clone() };
        return (turned != *upgrade).then_some((turned, message));
    }
    if upgrade.is_backed_out || upgrade.is_past_return {
        return None;
    }
    let on_target = members(racks).filter(|member| {
        runs(member, to)
            && (member.pod.is_some_and(|pod| pod.was_ready) || restart::is_serving(planner, member))
    });
    let on_target = on_target.count();
    // Once every member has the new version, ScyllaDB turns on features that the old one lacks.
    if on_target > 0 && on_target == members(racks).count() {
        let message = format!("Every member has run {}, so there is no way back.", to.version());
        return Some((Upgrade { is_past_return: true, ..upgrade.clone() }, message));
    }
    (wanted.series() == from.series() || on_target == 0).then(|| {
        let message = format!(
            "The spec no longer asks for {}, so members go back to {}.",
            to.version(),
            from.version()
        );
        (Upgrade { state: UpgradeState::RollingBack, is_backed_out: true, ..upgrade.clone() }, message)
    })
}

fn record(planner: &mut Planner, desired: DesiredObjects, upgrade: &Upgrade, message: String) {
    let manifest = desired.upgrade_context(upgrade);
    let action = match planner.look_up(&manifest.key) {
        Some(context) => Action::Update { manifest, version: context.version.clone() },
        None => Action::Create(manifest),
    };
    planner.plan.act(action, "Upgrading", message);
}

/// Says whether all is ready for the first restart.
fn prepare<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, upgrade: &Upgrade) -> bool {
    if let Err(why) = check_schema(planner, racks) {
        planner.poll_closely();
        planner.plan.wait("WaitingForSchema", format!("The upgrade waits for the schema to agree: {why}."));
        return false;
    }
    let tag = &upgrade.system_snapshot_tag;
    let lacking: Vec<_> = members(racks).filter(|member| member.keeps_snapshot(tag) != Some(true)).collect();
    lacking.iter().for_each(|member| order(planner, member, OrderKind::SnapshotSystem, tag));
    lacking.is_empty()
}

/// ScyllaDB asks only the nodes that are up, so all must be.
fn check_schema<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) -> Result<(), String> {
    let peers = Peers::take(planner, racks);
    peers.check_all_up()?;
    let reporter = peers.reporters().next().ok_or("no member is up")?;
    match planner.schema_versions(reporter) {
        Ok([version]) if version != "UNREACHABLE" => Ok(()),
        Ok(versions) => Err(format!("member {} finds the versions [{}]", reporter.name, versions.join(", "))),
        Err(why) => Err(format!("member {} can't tell: {why}", reporter.name)),
    }
}

/// Whether the member may be restarted. If it first needs a snapshot, that is ordered.
pub(crate) fn prepare_restart(planner: &mut Planner, racks: &Racks, member: &Member) -> bool {
    let Some(upgrade) = racks.version.upgrade().filter(|upgrade| upgrade.state == UpgradeState::RolloutRun)
    else {
        return true;
    };
    let tag = &upgrade.data_snapshot_tag;
    // If its sidecar takes no order, the restart may be what mends it.
    let is_prepared = runs(member, &upgrade.to_image)
        || member.keeps_snapshot(tag) == Some(true)
        || !restart::is_serving(planner, member);
    if !is_prepared {
        order(planner, member, OrderKind::SnapshotData, tag);
    }
    is_prepared
}

/// Every member is asked, since a snapshot may have been cut short before it was recorded.
fn clean_up(planner: &mut Planner, racks: &Racks, upgrade: &Upgrade) {
    let mut is_clean = true;
    for member in members(racks).filter(|member| member.is_joined()) {
        let left = upgrade.tags().into_iter().find(|tag| member.keeps_snapshot(tag) != Some(false));
        left.inspect(|tag| order(planner, member, OrderKind::DropSnapshot, tag));
        is_clean &= left.is_none();
    }
    let key = Kind::ConfigMap.named(names::upgrade_context(&planner.world.cluster.name));
    if let Some(context) = planner.look_up(&key).filter(|_| is_clean) {
        let (reason, end) =
            if upgrade.is_backed_out { ("UpgradeBackedOut", "backed out") } else { ("Upgraded", "done") };
        planner.delete(
            key,
            context,
            reason,
            &format!("since the upgrade to {} is {end}", upgrade.to_image.version()),
        );
    }
}

fn forget_snapshots(planner: &mut Planner, racks: &Racks) {
    for member in racks.members().filter(|member| member.service.is_some_and(|own| own.snapshots.is_some())) {
        let message = format!("Member {} has no more to do for the upgrade.", member.name);
        planner.annotate_service(member, [(labels::SNAPSHOTS, None)].into(), "Upgraded", message);
    }
}

fn order(planner: &mut Planner, member: &Member, kind: OrderKind, tag: &str) {
    let Some(claim) =
        member.claim.filter(|_| member.order().is_none() && restart::is_serving(planner, member))
    else {
        return;
    };
    // Were this try cut short, the record of an earlier drop would hide what it left.
    if kind != OrderKind::DropSnapshot && member.keeps_snapshot(tag) == Some(false) {
        let mut snapshots = member.service.and_then(|own| own.snapshots.clone()).unwrap_or_default();
        snapshots.is_kept.remove(tag);
        let message = format!("Member {} needs the snapshot {tag} again.", member.name);
        return planner.annotate_service(
            member,
            [(labels::SNAPSHOTS, encode(&snapshots))].into(),
            "TakingSnapshot",
            message,
        );
    }
    let (reason, verb) = if kind == OrderKind::DropSnapshot {
        ("DroppingSnapshot", "drop")
    } else {
        ("TakingSnapshot", "take")
    };
    let order = Order { tag: Some(tag.to_owned()), ..Order::new(kind, &claim.object.uid) };
    orders::give(
        planner,
        member,
        order,
        reason,
        format!("Told member {} to {verb} the snapshot {tag}.", member.name),
    );
}

/// Whether an order about a snapshot is one that the upgrade still needs.
pub(crate) fn needs(racks: &Racks, order: &Order) -> bool {
    racks.version.upgrade().is_some_and(|upgrade| {
        let is_taking = matches!(upgrade.state, UpgradeState::PreHooks | UpgradeState::RolloutRun);
        upgrade.tags().contains(&order.tag.as_deref().unwrap_or_default())
            && (is_taking || order.kind == OrderKind::DropSnapshot)
    })
}

pub(crate) fn explain(planner: &mut Planner, racks: &Racks) {
    let upgrade = match &racks.version.stage {
        Stage::Refused(why) => return planner.plan.problem("UnsupportedUpgrade", why),
        Stage::UnderWay(upgrade) => upgrade,
        Stage::Direct | Stage::Pending => return,
    };
    let (from, to) = (upgrade.from_image.version(), upgrade.to_image.version());
    let doing = match upgrade.state {
        UpgradeState::PreHooks => "is taking snapshots of the schema",
        UpgradeState::RolloutRun => "is restarting the members",
        UpgradeState::RollingBack => "is being backed out",
        UpgradeState::PostHooks => "is dropping its snapshots",
    };
    let message =
        format!("The upgrade from {from} to {to} {doing}. Other versions, and scaling, wait for its end.");
    planner.plan.wait("Upgrading", message);
}
