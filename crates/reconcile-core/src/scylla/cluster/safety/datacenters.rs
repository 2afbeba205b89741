//! Can the other datacenters do with this change to ours?

use scylla_api::labels;
use scylla_protocol::security::Internode;

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, Reader, some_of};

/// No member of a retiring datacenter leaves while a keyspace names it. Its data would be piled onto the last
/// members, and ScyllaDB lets those go too, with vnodes, and then has no quorum.
pub(super) fn check_replicas_are_gone(reader: &mut Reader, member: &Member) -> Result<(), Denial> {
    let is_alone = !reader.peers().hosts().any(|(_, host)| host.foreign);
    if !reader.model.is_retiring() || is_alone {
        return Ok(());
    }
    let replication = match reader.replication(member) {
        Ok(replication) => replication,
        Err(_) if reader.world.cluster.may_under_replicate => return Ok(()),
        Err(why) => {
            let annotation = labels::ALLOW_UNDER_REPLICATION;
            return Err(Denial::Because(format!(
                "it can't tell which keyspaces have replicas here: {why}. If none has, annotate the ScyllaCluster \
                 {annotation}=true"
            )));
        }
    };
    let left = Vec::from_iter(replication.local().map(|(name, _)| name.clone()));
    if left.is_empty() {
        return Ok(());
    }
    let message = format!(
        "No member leaves while datacenter {} has replicas of {}. Give each of your keyspaces 0 there, in a \
         ScyllaKeyspace. ScyllaDB's own follow by themselves.",
        replication.datacenter,
        some_of(&left)
    );
    Err(Denial::Note(Note::new("WaitingForReplicas", message)))
}

/// Whether the other datacenters could still talk to this one, at the next stage of encryption between nodes.
/// They may be in another Kubernetes cluster, so their stage is read from their ports.
pub fn check_datacenters_follow(reader: &mut Reader, from: Internode, to: Internode) -> Result<(), String> {
    let peers = reader.peers();
    let only_listens_more = matches!(from, Internode::None | Internode::All);
    let is_alone = !peers.hosts().any(|(_, host)| host.foreign);
    let Some(witness) = peers.reporters().next().filter(|_| !only_listens_more && !is_alone) else {
        return Ok(());
    };
    peers.check_all_up()?;
    let links = reader
        .foreign_links(witness)
        .map_err(|why| format!("member {} can't try them: {why}", witness.name))?;
    let advice = "Give every datacenter the same spec.security.internodeEncryption";
    match to {
        Internode::Transitional if !links.without_tls.is_empty() => Err(format!(
            "the hosts at {} don't answer TLS with a certificate that this one trusts. {advice}, and the same CA",
            some_of(&links.without_tls)
        )),
        Internode::All if links.is_dialled_plainly => {
            Err(format!("a host still dials in plain text. {advice}"))
        }
        Internode::Listening if !links.without_plain.is_empty() => {
            Err(format!("the hosts at {} answer only TLS. {advice}", some_of(&links.without_plain)))
        }
        Internode::None if links.is_dialled_with_tls => Err(format!("a host still dials with TLS. {advice}")),
        _ => Ok(()),
    }
}
