//! Which new member may start ScyllaDB next, and whether it founds the ring or joins it.

use std::collections::BTreeSet;

use scylla_api::labels;

use super::census::Census;
use super::loss::Consent;
use super::members::{Member, Racks};
use super::pass::Pass;
use super::{cleanup, orders};
use crate::scylla::protocol::{Order, Rebuild, Task, encode};
use crate::scylla::view::{Disk, Phase};

/// An order, and the words for its event.
type Admission = (Order, &'static str, &'static str);

pub(super) fn admit_next<'w>(pass: &mut Pass<'w>, racks: &Racks<'w>, consent: &Consent) {
    let is_together = orders::is_joining_together(racks);
    if orders::change_is_under_way(racks) && !is_together {
        return;
    }
    let newcomers = racks.started().filter(|member| member.may_start() && member.order().is_none());
    let waiting = newcomers.filter_map(|member| {
        let view = pass.view(member).ok().filter(|view| {
            view.phase == Phase::AwaitingOrder && (member.is_wanted || view.disk == Disk::Joining)
        })?;
        Some((member, view.disk, &member.claim.filter(|claim| !claim.object.deleting)?.object.uid))
    });
    let mut waiting: Vec<_> = waiting.collect();
    waiting.sort_by_key(|(member, disk, _)| (*disk == Disk::Empty, member.ordinal));
    let has_ring = racks.members().any(Member::is_joined);
    if is_together {
        waiting.retain(|(member, disk, _)| has_ring && *disk == Disk::Empty && member.rebuild().is_none());
        return admit_together(
            pass,
            racks,
            waiting.into_iter().map(|(member, _, volume)| (member, volume)).collect(),
        );
    }
    for (member, disk, volume) in waiting {
        let name = &member.name;
        let join = |why| (Order::new(Task::Join, volume), "MemberJoining", why);
        let admission = if has_ring {
            check_may_join(pass, racks, consent, member, disk, volume)
                .map_err(|why| format!("can't join yet: {why}"))
        } else if !racks.external_seeds.is_empty() {
            // Only the seeds know that ring, and ScyllaDB refuses a join that it isn't fit for.
            check_no_other_is_starting(pass, racks, member)
                .map(|()| join("join the ring of the external seeds"))
                .map_err(|why| format!("can't join yet: {why}"))
        } else {
            let founding = (
                Order::new(Task::Found, volume),
                "RingFounding",
                "found the ring: the cluster has never had a member",
            );
            check_never_had_a_member(pass, racks, member)
                .map(|()| founding)
                .map_err(|why| format!("can't found a new ring: {why}"))
        };
        match admission {
            Ok((order, reason, what)) => {
                note_bans(pass, racks, &order.ignore);
                if order.task == Task::Join {
                    cleanup::mark_due(pass, racks, Member::is_joined);
                }
                return orders::give(pass, member, order, reason, format!("Told member {name} to {what}."));
            }
            Err(why) => pass.plan.wait("WaitingForRing", format!("Member {name} {why}.")),
        }
    }
}

/// All in one plan, however many they are.
fn admit_together<'w>(pass: &mut Pass<'w>, racks: &Racks<'w>, waiting: Vec<(&Member<'w>, &String)>) {
    if waiting.is_empty() {
        return;
    }
    if let Err(why) = Census::take(pass, racks).check_whole_but_for_joiners() {
        for (member, _) in waiting {
            pass.plan.wait("WaitingForRing", format!("Member {} can't join yet: {why}.", member.name));
        }
        return;
    }
    // Any of them may be through first.
    let places: BTreeSet<_> = waiting.iter().map(|(member, _)| member.place).collect();
    cleanup::mark_due(pass, racks, |member| {
        let is_joining = member.order().is_some_and(|order| order.task == Task::Join);
        member.is_joined() || is_joining || places.contains(&member.place)
    });
    // Their own Services may be among those just written.
    if !pass.plan.steps.is_empty() {
        return;
    }
    for (member, volume) in waiting {
        let message = format!("Told member {} to join, beside others.", member.name);
        orders::give(pass, member, Order::new(Task::Join, volume), "MemberJoining", message);
    }
}

fn check_may_join<'w>(
    pass: &mut Pass<'w>,
    racks: &Racks<'w>,
    consent: &Consent,
    member: &Member<'w>,
    disk: Disk,
    volume: &str,
) -> Result<Admission, String> {
    let census = Census::take(pass, racks);
    let target =
        member.rebuild().and_then(|rebuild| rebuild.host.as_deref()).filter(|host| census.lists(host));
    if disk == Disk::Joining {
        census.check_quiet()?;
        if census.check_volume_is_out(member).is_ok() {
            return Err("its last try failed, so it needs a new volume first".to_owned());
        }
        // A dead host that nobody owns may be what every try fails on.
        if let Some(why) = census
            .check_all_up()
            .err()
            .filter(|_| member.refusal().is_some() && !census.strangers().is_empty())
        {
            pass.plan.wait("WaitingForRing", format!("Member {} may be unable to join: {why}.", member.name));
        }
        // The ring may list its host already, and then won't be whole until it is back.
        let order = target
            .map_or_else(|| Order::new(Task::Join, volume), |host| Order::about(Task::Replace, volume, host));
        return Ok((order, "MemberJoining", "finish the join that it had begun"));
    }
    let Some(target) = target else {
        check_no_other_is_starting(pass, racks, member)?;
        census.check_whole()?;
        if orders::any_has_order(racks) {
            // It would end by clearing the mark that this join needs.
            return Err("another member has an order to finish first".to_owned());
        }
        return Ok((
            Order::new(Task::Join, volume),
            "MemberJoining",
            "join: every member sees the whole ring up",
        ));
    };
    if census.anyone_sees_up(target) {
        return Err(format!("its peers still see the old host {target} up"));
    }
    let ignore = census.check_can_do_without(target, |other, host| consent.allows_ban(other, host))?;
    Ok((
        Order { ignore, ..Order::about(Task::Replace, volume, target) },
        "MemberReplacing",
        "take the place of its old host",
    ))
}

/// A banned host can't return, so its replacement must go on even if its Node or its consent changes.
pub(super) fn note_bans(pass: &mut Pass, racks: &Racks, hosts: &[String]) {
    for member in racks.members() {
        let Some((host, claim)) =
            member.hosts().find(|host| hosts.iter().any(|banned| banned == host)).zip(member.claim)
        else {
            continue;
        };
        if member.has_given_up(host) {
            continue;
        }
        let is_retry = member.is_retrying();
        let rebuild =
            Rebuild { volume: claim.object.uid.clone(), host: Some(host.to_owned()), banned: true, is_retry };
        let message =
            format!("Member {} is named as dead, which bans its host {host} for good.", member.name);
        pass.annotate_service(member, [(labels::REBUILD, encode(&rebuild))].into(), "MemberBanned", message);
    }
}

/// An unrecorded volume with data starts without an order, and may be a member on its way back.
fn check_no_other_is_starting(pass: &mut Pass, racks: &Racks, newcomer: &Member) -> Result<(), String> {
    let mut others = racks.started().filter(|member| member.name != newcomer.name && member.is_newcomer());
    match others.find(|member| pass.view(member).is_ok_and(|view| view.disk == Disk::Data)) {
        Some(member) => Err(format!("member {} is still starting", member.name)),
        None => Ok(()),
    }
}

/// No member may have a record, and every other volume of the cluster must be shown empty. One without a record may still hold a
/// member: the Go operator left none, and neither does a restored snapshot.
fn check_never_had_a_member(pass: &mut Pass, racks: &Racks, founder: &Member) -> Result<(), String> {
    if let Some((claim, _)) =
        racks.stray_claims(pass.world).into_iter().find(|(_, claim)| claim.volume.is_some())
    {
        return Err(format!(
            "claim {claim} may hold a member of an earlier one. Add that member to the spec, or delete the claim \
             to give up its data"
        ));
    }
    for member in racks.members() {
        pass.look_up(&member.claim_key());
        if let Some(record) = member.record() {
            return Err(format!("member {} was host {} of an earlier one", member.name, record.host_id));
        }
        if member.name != founder.name
            && member.may_have_data()
            && !pass.view(member).is_ok_and(|view| view.disk == Disk::Empty)
        {
            return Err(format!("the volume of member {} may hold data", member.name));
        }
    }
    Ok(())
}
