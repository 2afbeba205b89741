//! May the surviving members found a new Raft group? Two groups would be two databases, so the lost members are
//! kept down first, and nothing is given up before every survivor has said afresh that there is no quorum.

use scylla_protocol::{Order, OrderKind, Phase, Recovery, RecoveryStep, RingView};

use super::orders::record_bans;
use super::permit::{Denial, OrderPermit, Permit, annotation, quietly_unless};
use crate::scylla::cluster::model::{Member, Model, Reader, some_of};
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
pub fn begin_recovery<'w>(
    reader: &mut Reader<'w>,
    asker: &Member,
    asked: &Recovery,
) -> Result<Permit, Denial> {
    let (model, views) = (reader.model, views(reader));
    let lost = recovery::lost_hosts(&views).and_then(|lost| {
        let is_as_told = lost.iter().map(|host| &host.host_id).eq(&asked.lost);
        is_as_told.then_some(()).ok_or(Objection::Other("other hosts are lost than were named".into()))
    });
    match lost {
        Ok(()) => {}
        Err(why @ Objection::Unsure(_)) => return Err(why.to_string().into()),
        Err(why) => {
            let message = format!("No recovery begins: {why}.");
            return Ok(Permit::default().and_recovery(asker, None, "RecoveryRefused", message));
        }
    }
    // The request goes last, so that a crash only repeats this.
    let others = model.members().filter(|member| member.name != asker.name);
    Ok(others.chain([asker]).fold(Permit::default(), |permit, member| {
        let (name, Some(host)) = (&member.name, member.record().map(|own| &own.host_id)) else {
            return permit;
        };
        let (step, message) = if asked.lost.contains(host) {
            (RecoveryStep::StayDown, format!("Member {name} is lost, and is kept down for the recovery."))
        } else if views.iter().any(|(own, view)| own == name && recovery::survives(view)) {
            (RecoveryStep::Wait, format!("Member {name} takes part in a recovery from the lost majority."))
        } else {
            return permit;
        };
        let next = Recovery::new(step, host, &asked.lost);
        // One that an earlier try has given up stays so.
        if member.recovery().is_some_and(|own| *own == next || own.step == RecoveryStep::GivenUp) {
            return permit;
        }
        permit.and_recovery(member, Some(&next), "RecoveryBegun", message)
    }))
}

/// The next step of the survivors, one member at a time.
pub fn continue_recovery(reader: &mut Reader) -> Result<Permit, Denial> {
    use RecoveryStep::*;
    let model = reader.model;
    let survivors = Vec::from_iter(model.recovering().filter(|(_, own)| !own.stays_down()));
    let at = |step| survivors.iter().copied().find(|(_, own)| own.step == step);
    let leader = survivors.iter().find_map(|(_, own)| own.leader.as_ref());
    if survivors.is_empty() {
        return Ok(withdraw(model, "no surviving member takes part in it any more"));
    }
    let mut views = Vec::new();
    for &(member, own) in &survivors {
        let name = member.name.as_str();
        match reader.view(member).ok().filter(|view| recovery::survives(view)) {
            Some(view) => views.push((name, view)),
            None if at(Recovered).is_some() && leader != Some(&own.host) && reader.has_consent(member) => {
                let message = format!("The recovery goes on without member {name}, which is given up.");
                return Ok(Permit::default().and_recovery(
                    member,
                    Some(&own.at(GivenUp)),
                    "RecoveryBegun",
                    message,
                ));
            }
            None => return Err(format!("member {name} must be up").into()),
        }
    }
    if leader.is_none() {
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
        permit.and_recovery(member, Some(&own.at(RecoveryStep::GivenUp)), "MemberGivenUp", message)
    })
}

fn withdraw(model: &Model, why: &str) -> Permit {
    let undecided = model.recovering().filter(|(_, own)| own.step != RecoveryStep::GivenUp);
    undecided.fold(Permit::default(), |permit, (member, _)| {
        let message = format!("The recovery of member {} is called off: {why}.", member.name);
        permit.and_recovery(member, None, "RecoveryRefused", message)
    })
}

/// For a live member: to ban the lost hosts that no member is recorded as, such as another datacenter's, and then
/// to remove each. Nothing else keeps them down.
pub fn remove_lost_hosts<'w>(reader: &mut Reader<'w>) -> Result<OrderPermit<'w>, Denial> {
    let model = reader.model;
    quietly_unless(!model.has_orders() && model.recovering().next().is_some())?;
    let peers = reader.peers();
    let unowned =
        peers.hosts().map(|(_, host)| host.host_id.as_str()).filter(|host| peers.owner(host).is_none());
    let target = unowned.filter(|host| model.has_recovered_without(host)).min().ok_or(Denial::Quiet)?;
    let others = peers.check_may_ban_the_dead(target, |other, host| reader.may_ban(other, host))?;
    // The same one each time, so that its refusal paces the tries.
    let able = peers.reporters().filter(|peer| peer.is_ready()).find_map(|peer| Some((peer, peer.volume()?)));
    let (peer, volume) = able.ok_or("no member is Ready")?;
    let (all, can_exclude) = (
        [others.as_slice(), &[target.to_owned()]].concat(),
        reader.view(peer).is_ok_and(|view| view.excluded.is_some()),
    );
    let unnamed = Vec::from_iter(others.iter().filter(|host| !model.has_recovered_without(host)).cloned());
    if !unnamed.is_empty() {
        return Err(format!("the hosts {} must be replaced first", some_of(&unnamed)).into());
    }
    // No keyspace's tablets can leave them while ScyllaDB waits for them.
    let order = if can_exclude && !all.iter().all(|host| peers.has_excluded(host)) {
        Order { ignore: all.clone(), ..Order::new(OrderKind::Exclude, volume) }
    } else {
        peers.check_quiet()?;
        Order { ignore: others, ..Order::about(OrderKind::RemoveNode, volume, target) }
    };
    Ok(OrderPermit::new(peer, order, record_bans(model, &all)))
}
