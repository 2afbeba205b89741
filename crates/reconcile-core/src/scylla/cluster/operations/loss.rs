//! Members whose disk is lost, and which members a person or the policy has given up.

use std::collections::BTreeSet;
use std::time::Duration;

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::planner::Planner;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{Loss, Order, encode};

/// The members whose present volume may be given up.
pub(crate) struct Consent(BTreeSet<String>);

impl Consent {
    pub fn is_given(&self, member: &Member) -> bool {
        self.0.contains(&member.name)
    }

    pub fn is_given_for_any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether the member's dead host may be put out of the ring for good.
    pub fn allows_ban(&self, member: &Member, host: &str) -> bool {
        self.is_given(member) || member.has_given_up(host)
    }

    pub fn covers_host(&self, racks: &Racks, order: &Order) -> bool {
        racks
            .members()
            .any(|member| member.hosts().any(|host| order.is_about(host) && self.allows_ban(member, host)))
    }
}

pub(crate) fn replace_command(planner: &Planner, member: &Member) -> String {
    format!(
        "`kubectl -n {} label service {} {}=`",
        planner.world.cluster.namespace,
        member.name,
        labels::REPLACE
    )
}

pub(crate) fn assess(planner: &mut Planner, racks: &Racks) -> Consent {
    let mut given = BTreeSet::new();
    for member in racks.started().filter(|member| !member.is_retiring()) {
        let Some(service) = member.service else { continue };
        let replacement = service.replacement.as_ref();
        // A request stands for the volume that it was made for. A successor's needs a loss of its own.
        let is_asked = (service.replace_requested && !member.is_retrying())
            || (replacement.is_some_and(|replacement| replacement.banned) && !member.is_rebuilding());
        let is_automatic = racks.replaces_lost_members
            || service.replace_requested
            || (member.is_retrying() && replacement.is_some_and(|r| r.host.is_some()));
        if is_asked || is_lost_past_grace(planner, racks, member, is_automatic) {
            given.insert(member.name.clone());
        }
    }
    Consent(given)
}

fn is_lost_past_grace(planner: &mut Planner, racks: &Racks, member: &Member, is_automatic: bool) -> bool {
    let (name, noted) = (&member.name, member.service.and_then(|service| service.loss.as_ref()));
    let Some((claim, how)) = member.claim.and_then(|claim| Some((claim, how_it_is_lost(planner, member)?)))
    else {
        if noted.is_some() {
            let (reason, message) = if member.is_doomed() || member.is_rebuilding() {
                ("MemberReplacing", format!("The lost volume of member {name} is given up."))
            } else {
                ("MemberFound", format!("Member {name} no longer counts as lost."))
            };
            planner.annotate_service(member, [(labels::LOST, None)].into(), reason, message);
        }
        return false;
    };
    let Some(since) = noted.filter(|loss| loss.volume == claim.object.uid).map(|loss| loss.since) else {
        let loss = Loss { volume: claim.object.uid.clone(), since: planner.world.now };
        planner.annotate_service(
            member,
            [(labels::LOST, encode(&loss))].into(),
            "MemberLost",
            format!("Member {name} is lost: {how}."),
        );
        return false;
    };
    if !is_automatic {
        let command = replace_command(planner, member);
        planner.plan.problem(
            "MemberLost",
            format!("Member {name} is lost: {how}. Bring that back, or give up its data with {command}."),
        );
        return false;
    }
    let is_early = planner.time_left(since, racks.loss_grace).is_some();
    if is_early {
        let seconds = racks.loss_grace.as_secs();
        let message = format!(
            "Member {name} is lost: {how}. It is given up unless that is back within {seconds} s of {since:.0}."
        );
        planner.plan.wait("WaitingForLostMember", message);
    }
    !is_early
}

/// A Node that is merely down may return, and a network volume can move, so neither is a loss.
fn how_it_is_lost(planner: &mut Planner, member: &Member) -> Option<String> {
    let claim = member.claim.filter(|claim| !claim.object.deleting)?;
    if member.is_ready() || member.service?.in_maintenance {
        return None;
    }
    if let Ok(view) = planner.view(member) {
        // Another host's data is left for a person to look at.
        return (view.phase == Phase::DiskLost && view.disk == Disk::Empty)
            .then(|| "its volume is empty".to_owned());
    }
    let name = claim.volume.as_ref().filter(|_| planner.world.sees_machines)?;
    planner.plan.recheck_within(Duration::from_secs(10));
    let Some(volume) = planner.volume(name) else {
        return Some(format!("its volume {name} no longer exists"));
    };
    let home = volume.home.as_ref()?;
    let Some(node) = planner.node(home) else {
        return Some(format!("its volume's Node {} no longer exists", home.value));
    };
    let pod = member.current_pod().filter(|pod| !pod.has_run && node.created > volume.created)?;
    let warning = planner.warning(pod.object)?;
    let is_missing = warning.contains(name.as_str()) && warning.contains("does not exist");
    is_missing.then(|| format!("Node {} is another machine now, without its volume", home.value))
}
