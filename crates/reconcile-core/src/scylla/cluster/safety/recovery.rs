//! May the surviving members found a new Raft group? Two groups would be two databases, so the lost members are
//! kept down first, and nothing is given up before every survivor has said afresh that there is no quorum.

use scylla_api::labels;
use scylla_protocol::{Phase, Recovery, RecoveryRequest, RecoveryStep, RingView};

use super::permit::{Denial, Permit, annotation};
use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, Model, Reader};
use crate::scylla::recovery::{self, Objection};

impl Permit {
    fn and_recovery(
        self,
        member: &Member,
        next: Option<&Recovery>,
        reason: &'static str,
        message: String,
    ) -> Self {
        self.and(annotation(member, Recovery::annotations(next)), reason, message)
    }
}

fn views<'w>(reader: &mut Reader<'w>) -> Vec<(&'w str, &'w RingView)> {
    let members = reader.model.members();
    members.filter_map(|member| Some((member.name.as_str(), reader.view(member).ok()?))).collect()
}

/// Takes up the request on the Service of `asker`, or drops it, so that it doesn't lie in wait for a later outage.
pub fn answer_recovery_request<'w>(
    reader: &mut Reader<'w>,
    asker: &Member,
    request: &RecoveryRequest,
) -> Result<Permit, Denial> {
    let answer = match request {
        RecoveryRequest::Without(lost) => begin(reader, lost),
        RecoveryRequest::Cancel if reader.model.may_cancel_recovery() => {
            Ok(withdraw(reader.model, "a person has asked for that"))
        }
        RecoveryRequest::Cancel => Err(Objection::Other("it is too late to call it off".into())),
    };
    let removal = annotation(asker, [(labels::RECOVERY_REQUEST, None)].into());
    match answer {
        // The request goes last, in a plan of its own, so that a crash only repeats this.
        Ok(permit) if !permit.is_empty() => Ok(permit),
        Ok(permit) => {
            Ok(permit.and(removal, "RecoveryAccepted", "The request about a recovery is taken up.".into()))
        }
        Err(why @ Objection::Unsure(_)) => Err(why.to_string().into()),
        Err(why) => Ok(Permit::default().and(
            removal,
            "RecoveryRefused",
            format!("The request about a recovery is refused: {why}."),
        )),
    }
}

fn begin<'w>(reader: &mut Reader<'w>, lost: &[String]) -> Result<Permit, Objection> {
    let (model, views) = (reader.model, views(reader));
    if !recovery::lost_hosts(&views)?.iter().map(|host| &host.host_id).eq(lost) {
        return Err(Objection::Other("other hosts are lost than were named".into()));
    }
    let is_under_way = model.recovering().any(|(_, own)| own.is_under_way());
    for (member, own) in model.recovering() {
        if is_under_way && !own.stays_down() && lost.contains(&own.host) && !reader.has_consent(member) {
            return Err(Objection::Other(format!(
                "member {} may only be restarting for the recovery. If it is dead for good, give it up with {}",
                member.name,
                model.replace_command(member)
            )));
        }
    }
    // With members in two groups, a lost one that was let back could give the one a quorum without the other.
    let is_cut_short = is_under_way && model.recovering().any(|(_, own)| own.leader.is_some());
    let for_the_lost = if is_cut_short { RecoveryStep::GivenUp } else { RecoveryStep::StayDown };
    let part = |member: &'w Member<'w>| {
        let host = &member.record()?.host_id;
        let survives = || views.iter().any(|(name, view)| *name == member.name && recovery::survives(view));
        let step =
            if lost.contains(host) { for_the_lost } else { survives().then_some(RecoveryStep::Wait)? };
        let next = Recovery::new(step, host, lost);
        // One that an earlier try has given up stays so.
        let is_noted =
            |own: &Recovery| *own == next || (own.step == RecoveryStep::GivenUp && own.host == *host);
        (!member.service?.recovery.as_ref().is_some_and(is_noted)).then_some((member, next))
    };
    let mut parts = Vec::from_iter(model.members().filter_map(part));
    // So the lost are all kept down once the survivors all take part.
    parts.sort_by_key(|(_, next)| !next.stays_down());
    Ok(parts.into_iter().fold(Permit::default(), |permit, (member, next)| {
        let what = if next.stays_down() { "is lost, and is kept down for" } else { "takes part in" };
        let message = format!("Member {} {what} the recovery from the lost majority.", member.name);
        permit.and_recovery(member, Some(&next), "RecoveryBegun", message)
    }))
}

/// The next step of the survivors, one member at a time.
pub fn continue_recovery<'w>(reader: &mut Reader<'w>) -> Result<Permit, Denial> {
    use RecoveryStep::*;
    let model = reader.model;
    let survivors = Vec::from_iter(model.recovering().filter(|(_, own)| !own.stays_down()));
    let at = |step| survivors.iter().copied().find(|(_, own)| own.step == step);
    let leader = survivors.iter().find_map(|(_, own)| own.leader.as_ref());
    let views = views_of_survivors(reader, &survivors, leader)?;
    if leader.is_none() {
        let is_named =
            |id: &String| survivors.iter().any(|(_, own)| own.host == *id || own.lost.contains(id));
        if survivors.is_empty()
            || !views.iter().flat_map(|(_, view)| view.hosts()).all(|host| is_named(&host.host_id))
        {
            return Ok(withdraw(model, "not every host of the ring is lost or takes part"));
        }
        match recovery::check_no_quorum(&views) {
            Err(why @ Objection::HasQuorum) => return Ok(withdraw(model, &why.to_string())),
            checked => checked.map_err(|why| why.to_string())?,
        }
        check_the_lost_are_down(reader, &views)?;
    }
    if let Some((member, _)) = at(Restart).or(at(Recover)).or(at(Unknown)) {
        return Err(format!("member {} is restarting", member.name).into());
    } else if let Some((member, own)) = at(Wait) {
        let message =
            format!("Told member {} to restart, and to say how far its Raft log goes.", member.name);
        return Ok(Permit::default().and_recovery(
            member,
            Some(&own.at(Restart)),
            "MemberRecovering",
            message,
        ));
    }
    let restarted = survivors.iter().copied().filter(|(_, own)| own.step == Restarted);
    let (member, own) = restarted.max_by_key(|(_, own)| standing(own)).ok_or(Denial::Quiet)?;
    let next = Recovery { leader: Some(leader.unwrap_or(&own.host).clone()), ..own.at(Recover) };
    let message = match leader {
        Some(_) => format!("Told member {} to join the new Raft group.", member.name),
        None => format!(
            "Told member {}, which has the most of the old Raft log, to found a new group.",
            member.name
        ),
    };
    Ok(give_up_the_lost(model).and_recovery(member, Some(&next), "MemberRecovering", message))
}

/// All must be up. One that is given up meanwhile is left behind, if the new group has a quorum without it.
fn views_of_survivors<'w>(
    reader: &mut Reader<'w>,
    survivors: &[(&'w Member<'w>, &Recovery)],
    leader: Option<&String>,
) -> Result<Vec<(&'w str, &'w RingView)>, Denial> {
    let has_quorum = survivors.iter().any(|(member, own)| {
        own.step == RecoveryStep::Recovered
            && reader.view(member).is_ok_and(|view| view.has_quorum == Some(true))
    });
    // ScyllaDB lets a member into the new group only by its founder.
    let is_founder_lost = leader.is_some_and(|leader| survivors.iter().all(|(_, own)| own.host != *leader));
    let (mut views, mut absence) = (Vec::new(), None);
    for &(member, own) in survivors {
        let (name, is_shut_out) = (member.name.as_str(), is_founder_lost && own.is_under_way());
        match reader.view(member).ok().filter(|view| recovery::survives(view) && !is_shut_out) {
            Some(view) => views.push((name, view)),
            None if has_quorum && reader.has_consent(member) => {
                let next = Recovery { leader: None, ..own.at(RecoveryStep::GivenUp) };
                let message = format!("The recovery goes on without member {name}, which is given up.");
                return Err(Denial::First(Permit::default().and_recovery(
                    member,
                    Some(&next),
                    "MemberGivenUp",
                    message,
                )));
            }
            None if reader.view(member).is_ok_and(|view| view.phase == Phase::Drained) => {
                absence.get_or_insert(format!("member {name} is restarting"));
            }
            None => {
                let state = if is_shut_out {
                    "can't join the new group, whose founder is lost. Give"
                } else {
                    "must be up. If it is dead for good, give"
                };
                let again = if has_quorum { "" } else { ", and then run `kubectl scylla recover` again" };
                let command = reader.model.replace_command(member);
                absence.get_or_insert(format!("member {name} {state} it up with {command}{again}"));
            }
        }
    }
    absence.map_or(Ok(views), |why| Err(why.into()))
}

/// After a recovery that was cut short, the members may be in two groups. The later one has all of the earlier.
fn standing(recovery: &Recovery) -> Option<(Vec<&str>, i64)> {
    let group = recovery.group.as_ref()?;
    // A time UUID has the low part of its time first.
    let mut time = Vec::from_iter(group.id.split('-').take(3));
    time.reverse();
    Some((time, group.commit_index))
}

fn check_the_lost_are_down(reader: &mut Reader, survivors: &[(&str, &RingView)]) -> Result<(), String> {
    for (member, own) in reader.model.recovering() {
        let is_held = |phase| matches!(phase, Phase::Preparing | Phase::DiskLost | Phase::AwaitingOrder);
        if own.stays_down() && reader.view(member).is_ok_and(|view| !is_held(view.phase)) {
            return Err(format!("ScyllaDB must stop on the lost member {}", member.name));
        }
        let mut seen =
            survivors.iter().filter(|(name, _)| *name == member.name).flat_map(|(_, view)| view.hosts());
        if let Some(host) = seen.find(|host| host.up && own.lost.contains(&host.host_id)) {
            return Err(format!("member {} still sees the lost host at {} up", member.name, host.address));
        }
    }
    Ok(())
}

fn give_up_the_lost(model: &Model) -> Permit {
    let kept_down = model.recovering().filter(|(_, own)| own.step == RecoveryStep::StayDown);
    kept_down.fold(Permit::default(), |permit, (member, own)| {
        let message = format!("Member {} is given up for good.", member.name);
        let permit =
            permit.and_recovery(member, Some(&own.at(RecoveryStep::GivenUp)), "MemberGivenUp", message);
        // An earlier release's sidecar would start ScyllaDB if its machine came back.
        match member.pod.filter(|_| member.is_updated() == Some(false)) {
            Some(pod) => {
                permit.and_delete(Kind::Pod.named(&member.name), pod.object, "PodDeleted", "which is lost")
            }
            None => permit,
        }
    })
}

fn withdraw(model: &Model, why: &str) -> Permit {
    let mut undecided =
        Vec::from_iter(model.recovering().filter(|(_, own)| own.step != RecoveryStep::GivenUp));
    // The lost may start only once no survivor would go on.
    undecided.sort_by_key(|(_, own)| own.stays_down());
    undecided.into_iter().fold(Permit::default(), |permit, (member, _)| {
        let message = format!("The recovery of member {} is called off: {why}.", member.name);
        permit.and_recovery(member, None, "RecoveryRefused", message)
    })
}
