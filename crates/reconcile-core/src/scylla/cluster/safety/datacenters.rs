//! Could the other datacenters still talk to this one, at the next stage of encryption between nodes?

use scylla_protocol::security::Internode;

use crate::scylla::cluster::model::{Reader, some_of};

/// Their stage can't be read, since they may be in another Kubernetes cluster. But their ports show it.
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
