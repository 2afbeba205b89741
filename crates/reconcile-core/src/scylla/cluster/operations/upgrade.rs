//! A change of ScyllaDB's major or minor version: what comes before, between and after the restarts.
//!
//! Its ConfigMap says where it is going, and each member's Service which snapshots that member has.

use scylla_api::{labels, names};
use scylla_protocol::{HostRecord, Membership, OrderKind, SNAPSHOT_PREFIX, Topology};

use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Model, Stage};
use crate::scylla::cluster::objects::DesiredObjects;
use crate::scylla::cluster::planner::{Disposable, Planner};
use crate::scylla::cluster::safety;
use crate::scylla::upgrade::{Upgrade, UpgradeState};
use crate::scylla::{Image, Series};

/// The first release that refuses to boot in a ring with gossip topology.
const FIRST_WITHOUT_GOSSIP: Series = (2026, 2);

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    let Some(wanted) = model.spec.map(Image::of) else { return };
    // Its stages count on each template following them.
    if model.started().any(|member| member.is_template_held) {
        return;
    }
    let Some(upgrade) = model.version.upgrade() else {
        forget_snapshots(planner);
        if matches!(model.version.stage, Stage::Pending) && !planner.has_steps() && !model.is_removing_pod() {
            begin(planner, wanted);
        }
        return;
    };
    // A rack whose StatefulSet has yet to be made again would be passed over.
    if model.members().any(|member| member.state == MemberState::Joined && !member.is_started()) {
        return;
    }
    if let Some((turned, message)) = follow_spec(planner, upgrade, wanted) {
        return record(planner, &turned, message);
    }
    let next = |state| Upgrade { state, ..upgrade.clone() };
    match upgrade.state {
        UpgradeState::PreHooks if prepare(planner, upgrade) => {
            let message = "The schema agrees, and every member has a snapshot of it.";
            record(planner, &next(UpgradeState::RolloutRun), message.into());
        }
        UpgradeState::RolloutRun | UpgradeState::RollingBack
            if model
                .active()
                .all(|member| has_arrived(model, member) && has_final_version(model, member)) =>
        {
            record(
                planner,
                &next(UpgradeState::PostHooks),
                format!("Every member runs {}.", upgrade.image().version()),
            );
        }
        // A data snapshot pins every file that its member had, so it goes as soon as it may.
        UpgradeState::RolloutRun => {
            let tag = &upgrade.data_snapshot_tag;
            for member in
                model.active().filter(|m| has_arrived(model, m) && m.keeps_snapshot(tag) == Some(true))
            {
                planner.order_snapshot(member, OrderKind::DropSnapshot, tag);
            }
        }
        UpgradeState::PostHooks => clean_up(planner, upgrade),
        UpgradeState::PreHooks | UpgradeState::RollingBack => {}
    }
}

fn has_arrived(model: &Model, member: &Member) -> bool {
    member.state == MemberState::Joined && model.is_available(member) && member.runs(&model.version.image)
}

/// The image is fixed for the rest of the upgrade, so it must be one that is known to work.
fn has_final_version(model: &Model, member: &Member) -> bool {
    // A webhook may have added a digest to the Pod's. A StatefulSet that is being deleted takes no new image.
    (member.is_updated() == Some(true) && member.set.is_some_and(|set| set.image == model.version.image))
        || member.pod.is_some_and(|pod| pod.image.version() == model.version.image.version())
}

fn begin(planner: &mut Planner, wanted: Image) {
    let (model, running) = (planner.model, planner.model.version.image.version());
    if let Err(why) = safety::check_upgrade_may_begin(planner) {
        planner.poll_closely();
        let mut message = format!("The upgrade to {} does not begin yet: {why}.", wanted.version());
        if !model.is_stopping && !model.members().any(Member::is_ready) {
            message += &format!(
                " If {running} does not start, first set spec.version to a patch release of it that does."
            );
        }
        if model.racks.iter().any(|rack| model.holds_edits(rack)) {
            message += " Other edits to the Pods wait with it. To apply them first, set spec.version back.";
        }
        return planner.wait("WaitingToUpgrade", message);
    }
    if !has_raft_topology(planner) {
        return enable_raft_topology(planner);
    }
    if wanted.series() >= Some(FIRST_WITHOUT_GOSSIP) && !confirm_raft_topology(planner) {
        return;
    }
    let tag = |part| format!("{SNAPSHOT_PREFIX}{part}_{:.0}UTC", model.world.now);
    let message = format!("Began the upgrade from {running} to {}.", wanted.version());
    let upgrade = Upgrade {
        state: UpgradeState::PreHooks,
        from_image: model.version.image.clone(),
        to_image: wanted,
        is_backed_out: false,
        is_past_return: false,
        system_snapshot_tag: tag("system"),
        data_snapshot_tag: tag("data"),
    };
    record(planner, &upgrade, message);
}

/// Members that can't tell are older than Raft topology, or have an earlier release's sidecar.
fn has_raft_topology(planner: &mut Planner) -> bool {
    let mut views = planner.model.active().filter_map(|member| planner.view(member).ok());
    views.all(|view| view.topology.is_none_or(|topology| topology == Topology::Raft))
}

/// If no sidecar can tell, an agent is asked. Says why not, if the ring doesn't have it.
fn confirm_raft_topology(planner: &mut Planner) -> bool {
    let model = planner.model;
    let is_told = model.active().any(|member| planner.view(member).is_ok_and(|view| view.topology.is_some()));
    let Some(member) = model.active().next().filter(|_| !is_told) else { return true };
    match planner.topology(member) {
        Ok(Topology::Raft) => return true,
        Ok(_) => planner.problem(
            "GossipTopology",
            "The upgrade needs Raft topology, and the members' sidecars are too old to turn it on. Set spec.version \
             back, change spec.forceRedeploymentReason, and upgrade once the members have restarted.",
        ),
        Err(why) => {
            let message =
                format!("The upgrade needs Raft topology, and member {} can't tell if it is on: {why}.", member.name);
            planner.wait("WaitingToUpgrade", message);
        }
    }
    false
}

/// A ring that was founded before 6.0 keeps gossip topology until it is told otherwise.
fn enable_raft_topology(planner: &mut Planner) {
    planner.poll_closely();
    planner.wait("WaitingToUpgrade", "The upgrade begins once the ring has Raft topology.");
    match safety::enable_raft_topology(planner) {
        Ok(permit) => {
            let message = format!("Told member {} to move the ring to Raft topology.", permit.member().name);
            planner.give(permit, "EnablingRaftTopology", message);
        }
        Err(denial) => planner.hold(denial, "WaitingToUpgrade", "Raft topology is not on yet"),
    }
}

/// What an edit to the version makes of the upgrade. One that can't be backed out ends before another begins.
fn follow_spec(planner: &mut Planner, upgrade: &Upgrade, wanted: Image) -> Option<(Upgrade, String)> {
    let (model, from, to) = (planner.model, &upgrade.from_image, &upgrade.to_image);
    if upgrade.state == UpgradeState::PostHooks {
        return None;
    }
    if wanted.series() == to.series() {
        let is_prepared = model.active().any(|member| member.runs(to))
            || model.active().all(|member| member.keeps_snapshot(&upgrade.system_snapshot_tag) == Some(true));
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
    let has_served =
        |m: &&Member| m.runs(to) && (m.pod.is_some_and(|pod| pod.was_ready) || planner.is_serving(m));
    let upgraded = model.active().filter(has_served).count();
    // Once every member has the new version, ScyllaDB turns on features that the old one lacks.
    if upgraded > 0 && upgraded == model.active().count() {
        let message = format!("Every member has run {}, so there is no way back.", to.version());
        return Some((Upgrade { is_past_return: true, ..upgrade.clone() }, message));
    }
    (wanted.series() == from.series() || upgraded == 0).then(|| {
        let message = format!(
            "The spec no longer asks for {}, so members go back to {}.",
            to.version(),
            from.version()
        );
        (Upgrade { state: UpgradeState::RollingBack, is_backed_out: true, ..upgrade.clone() }, message)
    })
}

fn record(planner: &mut Planner, upgrade: &Upgrade, message: String) {
    if let Some(desired) = DesiredObjects::of(&planner.world.cluster) {
        let manifest = desired.upgrade_context(upgrade);
        let stored = planner.look_up(&manifest.key);
        planner.apply(manifest, stored, Note::new("Upgrading", message));
    }
}

/// Says whether all is ready for the first restart.
fn prepare(planner: &mut Planner, upgrade: &Upgrade) -> bool {
    if let Err(why) = check_schema(planner) {
        planner.poll_closely();
        planner.wait("WaitingForSchema", format!("The upgrade waits for the schema to agree: {why}."));
        return false;
    }
    let tag = &upgrade.system_snapshot_tag;
    let lacking: Vec<_> =
        planner.model.active().filter(|member| member.keeps_snapshot(tag) != Some(true)).collect();
    lacking.iter().for_each(|member| planner.order_snapshot(member, OrderKind::SnapshotSystem, tag));
    lacking.is_empty()
}

/// ScyllaDB asks only the nodes that are up, so all must be.
fn check_schema(planner: &mut Planner) -> Result<(), String> {
    let peers = planner.peers();
    peers.check_all_up()?;
    let member = peers.reporters().next().ok_or("no member is up")?;
    match planner.schema_versions(member) {
        Ok([version]) if version != "UNREACHABLE" => Ok(()),
        Ok(versions) => Err(format!("member {} finds the versions [{}]", member.name, versions.join(", "))),
        Err(why) => Err(format!("member {} can't tell: {why}", member.name)),
    }
}

/// Every member is asked, since a snapshot may have been cut short before it was recorded.
fn clean_up(planner: &mut Planner, upgrade: &Upgrade) {
    // A member that was left out when the cluster was applied again has its snapshots too.
    let is_in_ring = |record: &HostRecord| record.membership == Membership::Joined;
    let mut is_clean =
        !planner.model.unused_claims().iter().any(|(_, claim)| claim.record.as_ref().is_some_and(is_in_ring));
    for member in planner.model.active().filter(|member| member.state == MemberState::Joined) {
        let left = upgrade.tags().into_iter().find(|tag| member.keeps_snapshot(tag) != Some(false));
        left.inspect(|tag| planner.order_snapshot(member, OrderKind::DropSnapshot, tag));
        is_clean &= left.is_none();
    }
    if is_clean {
        let (reason, end) =
            if upgrade.is_backed_out { ("UpgradeBackedOut", "backed out") } else { ("Upgraded", "done") };
        let why = format!("since the upgrade to {} is {end}", upgrade.to_image.version());
        planner.delete(
            Disposable::ConfigMap,
            &names::upgrade_context(&planner.world.cluster.name),
            reason,
            &why,
        );
    }
}

fn forget_snapshots(planner: &mut Planner) {
    for member in
        planner.model.members().filter(|member| member.service.is_some_and(|own| own.snapshots.is_some()))
    {
        let message = format!("Member {} has no more to do for the upgrade.", member.name);
        planner.annotate(member, [(labels::SNAPSHOTS, None)].into(), "Upgraded", message);
    }
}
