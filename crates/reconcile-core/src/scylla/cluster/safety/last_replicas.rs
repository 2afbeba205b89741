//! Would data go with these hosts? ScyllaDB replaces or removes a range's last replica without a word.

use std::collections::BTreeSet;

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, Peers, Reader, ReplacementState, some_of};

/// Each may take long to fail.
const PEERS_TO_ASK: usize = 3;

/// Names the keyspaces with data on none but these hosts, if there are any: "keyspaces a, b".
pub fn keyspaces_only_on<'w>(
    reader: &mut Reader<'w>,
    peers: &Peers<'w>,
    hosts: &[String],
) -> Result<Option<String>, String> {
    let mut why = "no other member gives a view of the ring".to_owned();
    for peer in peers.reporters().chain(peers.leavers()).take(PEERS_TO_ASK) {
        match reader.last_replicas(peer, hosts) {
            Ok([]) => return Ok(None),
            Ok([only]) => return Ok(Some(format!("keyspace {only}"))),
            Ok(all) => return Ok(Some(format!("keyspaces {}", some_of(all)))),
            Err(error) => {
                why = format!("member {} can't tell whether data would be lost: {error}", peer.name)
            }
        }
        if reader.has_questions() {
            break;
        }
    }
    Err(why)
}

/// For `member`'s host `target`, and the dead hosts that would be banned along with it.
pub(super) fn check_no_data_is_lost<'w>(
    reader: &mut Reader<'w>,
    peers: &Peers<'w>,
    (member, target): (&Member, &str),
    banned: &[String],
) -> Result<(), Denial> {
    let others = banned.iter().filter_map(|host| Some((peers.owner(host)?, host.as_str())));
    let is_accepted =
        |owner: &Member, host| owner.accepts_loss_of(host) || peers.model.has_recovered_without(host);
    let unaccepted = others.chain([(member, target)]).filter(|(owner, host)| !is_accepted(owner, host));
    let commands: Vec<_> =
        unaccepted.map(|(owner, host)| reader.model.accept_loss_command(owner, host)).collect();
    if commands.is_empty() {
        return Ok(());
    }
    // A successor at its predecessor's address looks as if it had the tablets that it still waits for.
    let successors = peers.model.members().filter(|other| {
        other.may_lack_tablets()
            || (other.replaced_host().is_some_and(|old| !peers.lists(old)) && other.is_new())
    });
    // A live member whose claim is deleted lasts only as long as its Pod.
    let doomed = peers
        .model
        .members()
        .filter(|other| other.replacing == ReplacementState::ClaimDeleted && !member.has_given_up(target));
    let unproven = successors.chain(doomed).filter_map(|other| peers.host_of(other)).map(str::to_owned);
    let hosts = Vec::from_iter(BTreeSet::from_iter(
        unproven.chain(banned.iter().cloned()).chain([target.to_owned()]),
    ));
    let Some(keyspaces) = keyspaces_only_on(reader, peers, &hosts)? else {
        return check_others_answer(reader, peers, hosts);
    };
    let message = format!(
        "Member {} is not given up, since no replica would be left of some data in {keyspaces}. Bring it back, \
         or accept that loss with {}.",
        member.name,
        commands.join(" and ")
    );
    Err(Denial::Problem(Note::new("LastReplica", message)))
}

/// Gossip is slow to show a host as down, so one that it has up counts as a replica only if it answers too.
fn check_others_answer<'w>(
    reader: &mut Reader<'w>,
    peers: &Peers<'w>,
    hosts: Vec<String>,
) -> Result<(), Denial> {
    let is_leaving = |member: &Member| peers.leavers().any(|leaver| leaver.name == member.name);
    let silent = peers.silent().filter(|(member, _)| !is_leaving(member));
    let doubtful: Vec<_> = silent
        .filter_map(|(member, why)| Some((member, why, peers.host_of(member)?.to_owned())))
        .filter(|(.., host)| peers.anyone_sees_up(host) && !hosts.contains(host))
        .collect();
    let Some((member, why, _)) = doubtful.first() else { return Ok(()) };
    let hosts = Vec::from_iter(hosts.into_iter().chain(doubtful.iter().map(|(.., host)| host.clone())));
    keyspaces_only_on(reader, peers, &hosts)?.map_or(Ok(()), |keyspaces| {
        Err(format!("some data in {keyspaces} may be left only on member {}, which {why}", member.name)
            .into())
    })
}

/// For a live member that is to be replaced: the keyspaces that only it can give to the others.
pub fn keyspaces_to_hand_over<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Option<String> {
    let peers = reader.peers().without(member);
    let host =
        peers.host_of(member).filter(|host| peers.anyone_sees_up(host) && !member.accepts_loss_of(host))?;
    keyspaces_only_on(reader, &peers, &[host.to_owned()]).ok()?
}
