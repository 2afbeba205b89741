//! Whether a member's volume is lost, and whether a person or the policy has given it up.

use std::time::Duration;

use jiff::Timestamp;
use scylla_api::labels;
use scylla_protocol::{Disk, Loss, Phase};

use super::member::{Member, MemberState, ReplacementState};
use super::racks::Model;
use super::reader::Reader;
use crate::scylla::observed::Pod;

/// A Pod that started longer ago than this may have missed a disk that was mounted since.
const FRESH: Duration = Duration::from_secs(300);

/// Whether a member's present volume may be given up. Each text says how it is lost.
#[derive(PartialEq, Eq)]
pub enum Consent {
    /// It is not lost, and nobody has asked.
    NotNeeded,
    /// It is lost, and that has yet to be noted on the Service.
    JustLost(Evidence),
    /// It is lost, and a person must decide.
    Needed(String),
    /// It has been lost since then. The policy gives it up once the grace period is over.
    Due(String, Timestamp),
    /// The grace period is over, but only a Pod says that it is lost. A disk that was mounted after that Pod
    /// started looks the same, so the gate has a new Pod look again before anything is given up.
    Unconfirmed(Timestamp),
    /// A Pod has found it lost, and none says now what is on the volume. Nothing is given up meanwhile.
    Confirming,
    Given,
}

/// How a volume is lost.
#[derive(PartialEq, Eq)]
pub struct Evidence {
    pub how: String,
    /// Whether it rests on what a Pod found when it started.
    pub is_from_pod: bool,
}

impl Model<'_> {
    /// The command by which a person gives up a member's volume.
    pub fn replace_command(&self, member: &Member) -> String {
        let namespace = &self.world.cluster.namespace;
        format!("`kubectl -n {namespace} label service {} {}=`", member.name, labels::REPLACE)
    }

    /// The command by which a person agrees to lose what only this host of the member has.
    pub fn accept_loss_command(&self, member: &Member, host: &str) -> String {
        let (namespace, label) = (&self.world.cluster.namespace, labels::ACCEPT_DATA_LOSS);
        format!("`kubectl -n {namespace} label --overwrite service {} {label}={host}`", member.name)
    }
}

impl Reader<'_> {
    pub fn has_consent(&mut self, member: &Member) -> bool {
        matches!(self.consent(member), Consent::Given | Consent::Unconfirmed(_))
    }

    /// Whether the member's dead host may be put out of the ring for good.
    pub fn may_ban(&mut self, member: &Member, host: &str) -> bool {
        self.has_consent(member) || member.has_given_up(host)
    }

    pub fn consent(&mut self, member: &Member) -> Consent {
        let is_active = member.is_started() && member.state != MemberState::Retired;
        let Some(service) = member.service.filter(|_| is_active) else { return Consent::NotNeeded };
        // The label gives up only the volume that the member had then. A later one must be lost too.
        let is_banned = member.replacement().is_some_and(|replacement| replacement.banned);
        if (service.replace_requested && !member.is_retrying())
            || (is_banned && member.replacing != ReplacementState::NewVolume)
            || member.is_lost_in_recovery()
            || (member.cannot_boot() && !member.is_in_maintenance())
        {
            return Consent::Given;
        }
        let loss = service.loss.as_ref().filter(|loss| Some(&*loss.volume) == member.volume());
        let is_automatic = self.model.spec.is_some_and(|spec| spec.automatic_orphaned_node_cleanup)
            || service.replace_requested
            || (member.is_retrying() && member.replaced_host().is_some());
        let Some(evidence) = self.how_it_is_lost(member) else {
            let loss = loss.filter(|loss| loss.finding.is_some() || loss.deleted_pod.is_some());
            return match loss.filter(|_| self.is_silent_about_volume(member)).map(|loss| &loss.finding) {
                Some(Some(how)) if !is_automatic => Consent::Needed(how.clone()),
                Some(_) => Consent::Confirming,
                None => Consent::NotNeeded,
            };
        };
        let Some(loss) = loss else { return Consent::JustLost(evidence) };
        let Evidence { how, is_from_pod } = evidence;
        if !is_automatic {
            Consent::Needed(how)
        } else if self.time_left(loss.since, self.model.loss_grace()).is_some() {
            Consent::Due(how, loss.since)
        } else if is_from_pod && !self.has_new_pod(member, loss) {
            Consent::Unconfirmed(loss.since)
        } else {
            Consent::Given
        }
    }

    fn is_silent_about_volume(&mut self, member: &Member) -> bool {
        member.claim.is_some_and(|claim| !claim.object.deleting)
            && !member.is_ready()
            && !member.is_in_maintenance()
            && !self.view(member).is_ok_and(|view| view.phase != Phase::Preparing)
    }

    fn has_new_pod(&mut self, member: &Member, loss: &Loss) -> bool {
        let Some((pod, deleted)) = member.current_pod().zip(loss.deleted_pod.as_ref()) else { return false };
        pod.object.uid != *deleted && pod.last_change.is_none_or(|at| self.time_left(at, FRESH).is_some())
    }

    /// A Node that is merely down may return, and a network volume can move, so neither is a loss.
    fn how_it_is_lost(&mut self, member: &Member) -> Option<Evidence> {
        let claim = member.claim.filter(|claim| !claim.object.deleting)?;
        if member.is_ready() || member.is_in_maintenance() {
            return None;
        }
        if let Ok(view) = self.view(member) {
            // Another host's data is left for a person to look at.
            let is_empty = view.phase == Phase::DiskLost && view.disk == Disk::Empty;
            return is_empty.then(|| Evidence { how: "its volume is empty".to_owned(), is_from_pod: true });
        }
        let name = claim.volume.as_ref().filter(|_| self.world.sees_machines)?;
        self.recheck_within(Duration::from_secs(10));
        let Some(volume) = self.volume(name) else {
            return Some(Evidence { how: format!("its volume {name} no longer exists"), is_from_pod: false });
        };
        let home = volume.home.as_ref()?;
        let Some(node) = self.node(home) else {
            let how = format!("its volume's Node {} no longer exists", home.value);
            return Some(Evidence { how, is_from_pod: false });
        };
        let is_stuck = |pod: &Pod| !pod.has_run || (!pod.running && !pod.is_crash_looping && node.is_ready);
        let pod = member.current_pod().filter(|pod| is_stuck(pod))?;
        let how = if node.created > volume.created {
            format!("Node {} is another machine now, without its volume", home.value)
        } else {
            format!("Node {} no longer has the disk of its volume", home.value)
        };
        // The kubelet keeps trying to mount it. But once a Pod has run, the warning may be an old one.
        self.warning(pod.object)?.says_is_missing(name).then_some(Evidence { how, is_from_pod: pod.has_run })
    }
}
