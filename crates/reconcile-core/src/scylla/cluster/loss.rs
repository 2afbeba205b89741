//! Members whose disk is lost, and which members a person or the policy has given up.

use std::collections::BTreeSet;
use std::time::Duration;

use scylla_api::labels;

use super::members::{Member, Racks};
use super::pass::Pass;
use crate::scylla::protocol::{Loss, Order, encode};
use crate::scylla::view::{Disk, Phase};

/// The members whose present volume may be given up.
pub(super) struct Consent(BTreeSet<String>);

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

pub(super) fn replace_command(pass: &Pass, member: &Member) -> String {
    format!(
        "`kubectl -n {} label service {} {}=`",
        pass.world.cluster.namespace,
        member.name,
        labels::REPLACE
    )
}

pub(super) fn assess(pass: &mut Pass, racks: &Racks) -> Consent {
    let mut given = BTreeSet::new();
    for member in racks.started().filter(|member| !member.is_retiring()) {
        let Some(service) = member.service else { continue };
        let rebuild = service.rebuild.as_ref();
        // A request stands for the volume that it was made for. A successor's needs a loss of its own.
        let is_asked = (service.replace_requested && !member.is_retrying())
            || (rebuild.is_some_and(|rebuild| rebuild.banned) && !member.is_rebuilding());
        let is_automatic = racks.replaces_lost_members
            || service.replace_requested
            || (member.is_retrying() && rebuild.is_some_and(|r| r.host.is_some()));
        if is_asked || is_lost_past_grace(pass, racks, member, is_automatic) {
            given.insert(member.name.clone());
        }
    }
    Consent(given)
}

fn is_lost_past_grace(pass: &mut Pass, racks: &Racks, member: &Member, is_automatic: bool) -> bool {
    let (name, noted) = (&member.name, member.service.and_then(|service| service.loss.as_ref()));
    let Some((claim, how)) = member.claim.and_then(|claim| Some((claim, how_it_is_lost(pass, member)?)))
    else {
        if noted.is_some() {
            let (reason, message) = if member.is_doomed() || member.is_rebuilding() {
                ("MemberReplacing", format!("The lost volume of member {name} is given up."))
            } else {
                ("MemberFound", format!("Member {name} no longer counts as lost."))
            };
            pass.annotate_service(member, [(labels::LOST, None)].into(), reason, message);
        }
        return false;
    };
    let Some(since) = noted.filter(|loss| loss.volume == claim.object.uid).map(|loss| loss.since) else {
        let loss = Loss { volume: claim.object.uid.clone(), since: pass.world.now };
        pass.annotate_service(
            member,
            [(labels::LOST, encode(&loss))].into(),
            "MemberLost",
            format!("Member {name} is lost: {how}."),
        );
        return false;
    };
    if !is_automatic {
        let command = replace_command(pass, member);
        pass.plan.problem(
            "MemberLost",
            format!("Member {name} is lost: {how}. Bring that back, or give up its data with {command}."),
        );
        return false;
    }
    let is_early = pass.time_left(since, racks.loss_grace).is_some();
    if is_early {
        let seconds = racks.loss_grace.as_secs();
        let message = format!(
            "Member {name} is lost: {how}. It is given up unless that is back within {seconds} s of {since:.0}."
        );
        pass.plan.wait("WaitingForLostMember", message);
    }
    !is_early
}

/// A Node that is merely down may return, and a network volume can move, so neither is a loss.
fn how_it_is_lost(pass: &mut Pass, member: &Member) -> Option<String> {
    let claim = member.claim.filter(|claim| !claim.object.deleting)?;
    if member.is_ready() || member.service?.in_maintenance {
        return None;
    }
    if let Ok(view) = pass.view(member) {
        // Another host's data is left for a person to look at.
        return (view.phase == Phase::DiskLost && view.disk == Disk::Empty)
            .then(|| "its volume is empty".to_owned());
    }
    let name = claim.volume.as_ref().filter(|_| pass.world.sees_machines)?;
    pass.plan.recheck_within(Duration::from_secs(10));
    let Some(volume) = pass.volume(name) else { return Some(format!("its volume {name} no longer exists")) };
    let home = volume.home.as_ref()?;
    let Some(node) = pass.node(home) else {
        return Some(format!("its volume's Node {} no longer exists", home.value));
    };
    let pod = member.current_pod().filter(|pod| !pod.has_run && node.created > volume.created)?;
    let warning = pass.warning(pod.object)?;
    let is_missing = warning.contains(name.as_str()) && warning.contains("does not exist");
    is_missing.then(|| format!("Node {} is another machine now, without its volume", home.value))
}
