//! Whether the ring can take a topology change.

use std::collections::BTreeMap;

use super::members::{Member, Racks};
use super::pass::Pass;
use crate::scylla::view::{NodeView, Phase};

/// Every member must say, now, that all the others are up and that nothing else is under way.
/// Silence and errors count against it. The error completes "X waits: ...".
pub(super) fn check_whole(pass: &mut Pass, racks: &Racks) -> Result<(), String> {
    let joined: Vec<_> = racks.members().filter(|member| member.is_joined()).collect();
    if let Some(member) = joined.iter().find(|member| !racks.is_available(member)) {
        return Err(format!("member {} is not available", member.name));
    }
    let names: BTreeMap<_, _> =
        joined.iter().filter_map(|m| Some((m.record()?.host_id.as_str(), m.name.as_str()))).collect();
    // Collected first, so that all the sidecars are asked in one round.
    let views: Vec<_> = joined.iter().map(|member| (member, pass.view(member))).collect();
    views.into_iter().try_for_each(|(member, view)| match view {
        Ok(view) => check_view(member, view, &names),
        Err(why) => Err(format!("member {} gives no view of the ring: {why}", member.name)),
    })
}

fn check_view(witness: &Member, view: &NodeView, members: &BTreeMap<&str, &str>) -> Result<(), String> {
    let witness = &witness.name;
    let ring = view.ring.as_ref().filter(|_| view.phase == Phase::Normal);
    let ring = ring.ok_or_else(|| format!("member {witness} is not in a normal state"))?;
    for host in ring {
        let state = match (host.up, host.joining, host.leaving) {
            (true, false, false) => continue,
            (false, ..) => "down",
            (_, true, _) => "joining",
            _ => "leaving",
        };
        return Err(match members.get(host.host_id.as_str()) {
            Some(member) => format!("member {witness} sees member {member} {state}"),
            None if host.up => {
                format!("member {witness} sees host {} ({}) {state}", host.host_id, host.address)
            }
            None => format!(
                "member {witness} sees host {} ({}) down, and no member has that host's volume. Restore the volume, \
                 or if it is gone for good run `nodetool removenode {0}` on a member",
                host.host_id, host.address
            ),
        });
    }
    let seen: std::collections::BTreeSet<_> = ring.iter().map(|host| host.host_id.as_str()).collect();
    match members.iter().find(|(host_id, _)| !seen.contains(*host_id)) {
        Some((_, member)) => Err(format!("member {witness} does not have member {member} in its ring")),
        None => Ok(()),
    }
}
