//! Which new member may start ScyllaDB next, and whether it founds the ring or joins it.

use std::collections::BTreeSet;

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::operations::clean_up;
use crate::scylla::cluster::operations::loss::Consent;
use crate::scylla::cluster::operations::orders;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{Order, OrderKind, Replacement, encode};

/// An order, and the words for its event.
type Admission = (Order, &'static str, &'static str);

pub(crate) fn admit_next<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, consent: &Consent) {
    let is_together = orders::is_joining_together(racks);
    if orders::change_is_under_way(racks) && !is_together {
        return;
    }
    let newcomers = racks.started().filter(|member| member.may_start() && member.order().is_none());
    let waiting = newcomers.filter_map(|member| {
        let view = planner.view(member).ok().filter(|view| {
            view.phase == Phase::AwaitingOrder && (member.is_wanted || view.disk == Disk::Joining)
        })?;
        Some((member, view.disk, &member.claim.filter(|claim| !claim.object.deleting)?.object.uid))
    });
    let mut waiting: Vec<_> = waiting.collect();
    waiting.sort_by_key(|(member, disk, _)| (*disk == Disk::Empty, member.ordinal));
    let has_ring = racks.members().any(Member::is_joined);
    if is_together {
        waiting
            .retain(|(member, disk, _)| has_ring && *disk == Disk::Empty && member.replacement().is_none());
        return admit_together(
            planner,
            racks,
            waiting.into_iter().map(|(member, _, volume)| (member, volume)).collect(),
        );
    }
    for (member, disk, volume) in waiting {
        let name = &member.name;
        let join = |why| (Order::new(OrderKind::Join, volume), "MemberJoining", why);
        let admission = if has_ring {
            check_may_join(planner, racks, consent, member, disk, volume)
                .map_err(|why| format!("can't join yet: {why}"))
        } else if !racks.external_seeds.is_empty() {
            // Only the seeds know that ring, and ScyllaDB refuses a join that it isn't fit for.
            check_no_other_is_starting(planner, racks, member)
                .map(|()| join("join the ring of the external seeds"))
                .map_err(|why| format!("can't join yet: {why}"))
        } else {
            let founding = (
                Order::new(OrderKind::Found, volume),
                "RingFounding",
                "found the ring: the cluster has never had a member",
            );
            check_never_had_a_member(planner, racks, member)
                .map(|()| founding)
                .map_err(|why| format!("can't found a new ring: {why}"))
        };
        match admission {
            Ok((order, reason, what)) => {
                note_bans(planner, racks, &order.ignore);
                if order.kind == OrderKind::Join {
                    clean_up::mark_due(planner, racks, Member::is_joined);
                }
                return orders::give(
                    planner,
                    member,
                    order,
                    reason,
                    format!("Told member {name} to {what}."),
                );
            }
            Err(why) => planner.plan.wait("WaitingForRing", format!("Member {name} {why}.")),
        }
    }
}

/// All in one plan, however many they are.
fn admit_together<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>, waiting: Vec<(&Member<'w>, &String)>) {
    if waiting.is_empty() {
        return;
    }
    if let Err(why) = Peers::take(planner, racks).check_whole_but_for_joiners() {
        for (member, _) in waiting {
            planner.plan.wait("WaitingForRing", format!("Member {} can't join yet: {why}.", member.name));
        }
        return;
    }
    // Any of them may be through first.
    let places: BTreeSet<_> = waiting.iter().map(|(member, _)| member.place).collect();
    clean_up::mark_due(planner, racks, |member| {
        let is_joining = member.order().is_some_and(|order| order.kind == OrderKind::Join);
        member.is_joined() || is_joining || places.contains(&member.place)
    });
    // Their own Services may be among those just written.
    if !planner.plan.steps.is_empty() {
        return;
    }
    for (member, volume) in waiting {
        let message = format!("Told member {} to join, beside others.", member.name);
        orders::give(planner, member, Order::new(OrderKind::Join, volume), "MemberJoining", message);
    }
}

fn check_may_join<'w>(
    planner: &mut Planner<'w>,
    racks: &Racks<'w>,
    consent: &Consent,
    member: &Member<'w>,
    disk: Disk,
    volume: &str,
) -> Result<Admission, String> {
    let peers = Peers::take(planner, racks);
    let target = member
        .replacement()
        .and_then(|replacement| replacement.host.as_deref())
        .filter(|host| peers.lists(host));
    if disk == Disk::Joining {
        peers.check_quiet()?;
        if peers.check_volume_is_out(member).is_ok() {
            return Err("its last try failed, so it needs a new volume first".to_owned());
        }
        // A dead host that nobody owns may be what every try fails on.
        if let Some(why) = peers
            .check_all_up()
            .err()
            .filter(|_| member.refusal().is_some() && !peers.unknown_hosts().is_empty())
        {
            planner
                .plan
                .wait("WaitingForRing", format!("Member {} may be unable to join: {why}.", member.name));
        }
        // The ring may list its host already, and then won't be whole until it is back.
        let order = target.map_or_else(
            || Order::new(OrderKind::Join, volume),
            |host| Order::about(OrderKind::Replace, volume, host),
        );
        return Ok((order, "MemberJoining", "finish the join that it had begun"));
    }
    let Some(target) = target else {
        check_no_other_is_starting(planner, racks, member)?;
        peers.check_whole()?;
        if orders::any_has_order(racks) {
            // It would end by clearing the mark that this join needs.
            return Err("another member has an order to finish first".to_owned());
        }
        return Ok((
            Order::new(OrderKind::Join, volume),
            "MemberJoining",
            "join: every member sees the whole ring up",
        ));
    };
    if peers.anyone_sees_up(target) {
        return Err(format!("its peers still see the old host {target} up"));
    }
    let ignore = peers.check_can_do_without(target, |other, host| consent.allows_ban(other, host))?;
    Ok((
        Order { ignore, ..Order::about(OrderKind::Replace, volume, target) },
        "MemberReplacing",
        "take the place of its old host",
    ))
}

/// A banned host can't return, so its replacement must go on even if its Node or its consent changes.
pub(crate) fn note_bans(planner: &mut Planner, racks: &Racks, hosts: &[String]) {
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
        let replacement = Replacement {
            volume: claim.object.uid.clone(),
            host: Some(host.to_owned()),
            banned: true,
            is_retry,
        };
        let message =
            format!("Member {} is named as dead, which bans its host {host} for good.", member.name);
        planner.annotate_service(
            member,
            [(labels::REBUILD, encode(&replacement))].into(),
            "MemberBanned",
            message,
        );
    }
}

/// An unrecorded volume with data starts without an order, and may be a member on its way back.
fn check_no_other_is_starting(planner: &mut Planner, racks: &Racks, newcomer: &Member) -> Result<(), String> {
    let mut others = racks.started().filter(|member| member.name != newcomer.name && member.is_newcomer());
    match others.find(|member| planner.view(member).is_ok_and(|view| view.disk == Disk::Data)) {
        Some(member) => Err(format!("member {} is still starting", member.name)),
        None => Ok(()),
    }
}

/// No member may have a record, and every other volume of the cluster must be shown empty. One without a record may still hold a
/// member: the Go operator left none, and neither does a restored snapshot.
fn check_never_had_a_member(planner: &mut Planner, racks: &Racks, founder: &Member) -> Result<(), String> {
    if let Some((claim, _)) =
        racks.stray_claims(planner.world).into_iter().find(|(_, claim)| claim.volume.is_some())
    {
        return Err(format!(
            "claim {claim} may hold a member of an earlier one. Add that member to the spec, or delete the claim \
             to give up its data"
        ));
    }
    for member in racks.members() {
        planner.look_up(&member.claim_key());
        if let Some(record) = member.record() {
            return Err(format!("member {} was host {} of an earlier one", member.name, record.host_id));
        }
        if member.name != founder.name
            && member.may_have_data()
            && !planner.view(member).is_ok_and(|view| view.disk == Disk::Empty)
        {
            return Err(format!("the volume of member {} may hold data", member.name));
        }
    }
    Ok(())
}
