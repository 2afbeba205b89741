//! Whether reads and writes at a local quorum can succeed, by the members' own word.

use std::time::Duration;

use scylla_protocol::{Phase, RingHost, ring_view};

use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Peers, Reader, ReplacementState, some_of};
use crate::scylla::cluster::planner::Planner;

/// The reasons for which nobody expects the cluster to serve.
pub(super) const EXPECTED: [&str; 2] = ["NotStarted", "Stopped"];

pub(super) enum Serving {
    Yes,
    No(Note),
    Unknown(Note),
}

pub(super) fn judge(reader: &mut Reader) -> Serving {
    let (model, peers) = (reader.model, reader.peers());
    // A member that is cut off sees all others down, so the best view counts.
    let rings = peers.rings().map(|(_, ring)| ring);
    let best = rings.max_by_key(|ring| ring.hosts.iter().filter(|host| host.up && !host.foreign).count());
    let found = match best.and_then(|ring| Some((ring.hosts, *ring.reporters.first()?))) {
        Some((hosts, witness)) => judge_ring(reader, &peers, hosts, witness),
        None if !model.has_ring() => {
            Serving::No(Note::new("NotStarted", "No member has joined the ring yet."))
        }
        None => match peers.silent().find(|(member, _)| member.is_ready()) {
            Some((member, why)) => {
                let message = format!("No member tells the state of the ring. Member {} {why}.", member.name);
                Serving::Unknown(Note::new("NoAnswer", message))
            }
            None => Serving::No(Note::new("NoMemberUp", "No member is up.")),
        },
    };
    match found {
        Serving::No(_) | Serving::Unknown(_) if model.is_stopping => {
            Serving::No(Note::new("Stopped", "spec.stopped is set."))
        }
        found => found,
    }
}

fn judge_ring<'w>(
    reader: &mut Reader<'w>,
    peers: &Peers<'w>,
    hosts: &'w [RingHost],
    witness: &Member,
) -> Serving {
    let local = || hosts.iter().filter(|host| !host.foreign && !host.joining);
    let down: Vec<_> = local().filter(|host| !serves(reader, peers.owner(&host.host_id), host)).collect();
    if down.is_empty() {
        return Serving::Yes;
    }
    let name =
        |host: &&'w RingHost| peers.owner(&host.host_id).map_or(&host.host_id, |member| &member.name).clone();
    let mut names = Vec::from_iter(down.iter().map(name));
    names.sort();
    let (out, size) =
        (format!("Down or out of space: {}.", some_of(&names)), local().filter(|host| !host.leaving).count());
    let up = size - down.iter().filter(|host| !host.leaving).count();
    if up * 2 <= size {
        return Serving::No(Note::new("NoQuorum", format!("Only {up} of {size} members can serve. {out}")));
    }
    match reader.lost_quorums(witness, down.iter().map(|host| host.host_id.clone()).collect()) {
        Ok([]) => Serving::Yes,
        Ok(keyspaces) => {
            let message = format!(
                "Too few replicas are up for some data in these keyspaces: {}. {out}",
                some_of(keyspaces)
            );
            Serving::No(Note::new("NoQuorum", message))
        }
        // Three replicas can spare any one member.
        Err(_) if down.len() == 1 => Serving::Yes,
        Err(why) => {
            let message = format!(
                "Member {} can't tell whether each keyspace has a quorum: {why}. {out}",
                witness.name
            );
            Serving::Unknown(Note::new("NoAnswer", message))
        }
    }
}

/// Gossip takes 20 seconds to notice a dead machine, so a member must answer for itself too.
fn serves(reader: &mut Reader, owner: Option<&Member>, host: &RingHost) -> bool {
    let Some(member) = owner.filter(|_| host.up) else { return host.up };
    if member.replacing == ReplacementState::NewVolume && member.replaced_host() == Some(&host.host_id) {
        // It looks up only since its successor has its address.
        return false;
    }
    match reader.view(member) {
        _ if member.state != MemberState::Joined => true,
        Ok(view) => {
            matches!(view.phase, Phase::Normal | Phase::Leaving | Phase::Left)
                && view.disk_used_percent < Some(ring_view::FULL)
        }
        // The Go operator's Pods answer through their agent, which may be restarting.
        Err(_) => member.is_ready() && !member.has_sidecar(),
    }
}

/// A partition leaves every Pod Ready.
pub(super) fn explain_unreachable(planner: &mut Planner) {
    let peers = planner.once(Reader::peers);
    let is_ready = |host: &RingHost| {
        let owner = peers
            .owner(&host.host_id)
            .filter(|member| member.is_ready() && member.state == MemberState::Joined);
        owner.filter(|member| member.record().is_some_and(|own| own.host_id == host.host_id))
    };
    let unseen = peers
        .hosts()
        .filter(|(_, host)| !host.up)
        .find_map(|(reporter, host)| Some((reporter, is_ready(host)?)));
    if let Some((reporter, member)) = unseen {
        let message = format!(
            "Member {} is Ready, but member {reporter} sees it down. If that lasts, check the network between them.",
            member.name
        );
        planner.wait("MemberUnreachable", message);
        planner.recheck_within(Duration::from_secs(2));
    }
}
