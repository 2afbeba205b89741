//! Would a client be cut off by passwords, or by closing the plain ports?

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use scylla_api::labels;
use scylla_protocol::security::{Authentication, Client};

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, Reader, some_of};

/// A transitional member asks for a login, and a driver that has none can't connect to it. So a client that no
/// such member has would lose its last connection.
pub(super) fn check_clients_have_logins<'w>(reader: &mut Reader<'w>, member: &Member) -> Result<(), Denial> {
    let stage = |member: &Member| member.pod.map(|pod| pod.runs_with.security.authentication);
    let is_next = member.is_ready()
        && stage(member) == Some(Authentication::None)
        && member
            .set
            .is_some_and(|set| set.runs_with.security.authentication == Authentication::Transitional);
    let asking =
        || reader.model.active().filter(|own| own.is_ready() && stage(own) > Some(Authentication::None));
    let Some(witness) = asking().next().filter(|_| is_next) else { return Ok(()) };
    let hosts: BTreeSet<_> = asking().flat_map(Member::hosts).collect();
    let what = format!("Member {} is not restarted yet", member.name);
    let clients = list(reader, witness, &what)?.iter().filter(|client| !client.is_operator);
    let (served, others): (Vec<_>, Vec<_>) = clients.partition(|client| hosts.contains(&*client.host_id));
    let stranded = others.into_iter().filter(|client| served.iter().all(|own| own.address != client.address));
    let why =
        "have not connected to a member that asks for a login. Give their drivers a user name and a password";
    refuse(&what, stranded.map(|client| client.address), why)
}

pub fn check_may_require_passwords(reader: &mut Reader) -> Result<(), Denial> {
    let what = "Passwords are not required yet";
    let Some(witness) = reader.model.active().next() else { return Ok(()) };
    let others = list(reader, witness, what)?.iter().filter(|client| !client.is_operator);
    // Leave to disconnect clients is none to lock the superuser out.
    let own = Vec::from_iter(
        reader.clients(witness).unwrap_or_default().iter().filter(|client| client.is_operator),
    );
    if !own.is_empty() && own.iter().all(|client| !client.is_logged_in) {
        let message = format!(
            "{what}: ScyllaDB does not know the superuser's login, so nobody could get in. Put the login that it has \
             into Secret {}.",
            reader.world.cluster.superuser_secret()
        );
        return Err(Denial::Problem(Note::new("SuperuserUnusable", message)));
    }
    // A connection that is older than its role stays anonymous. A client with a wrong login is so at every member.
    let mut is_known = BTreeMap::<IpAddr, BTreeMap<&str, bool>>::new();
    for client in others {
        *is_known.entry(client.address).or_default().entry(&client.host_id).or_insert(true) &=
            client.is_logged_in;
    }
    let anonymous =
        is_known.into_iter().filter(|(_, at_members)| at_members.values().all(|is_known| !is_known));
    let why = "are anonymous. Restart them with a login that works, such as a ScyllaRole's";
    refuse(what, anonymous.map(|(address, _)| address), why)
}

pub fn check_may_close_plain_ports(reader: &mut Reader) -> Result<(), Denial> {
    let what = "The plain CQL ports are not closed yet";
    let can_tell = |member: &&Member| member.pod.is_some_and(|pod| pod.runs_with.starts_directly);
    let Some(witness) = reader.model.active().find(can_tell) else { return Ok(()) };
    let plain =
        list(reader, witness, what)?.iter().filter(|client| !client.is_encrypted && !client.is_operator);
    let why = match reader.model.version.image.series() {
        Some(series) if series < (2025, 4) => {
            "may be connected without TLS, which ScyllaDB tells only from 2025.4"
        }
        _ => "are connected without TLS. Move them to port 9142",
    };
    refuse(what, plain.map(|client| client.address), why)
}

fn list<'w>(reader: &mut Reader<'w>, witness: &Member, what: &str) -> Result<&'w [Client], Denial> {
    if reader.world.cluster.may_disconnect_clients {
        return Ok(&[]);
    }
    reader
        .clients(witness)
        .map_err(|why| held(what, &format!("member {} can't list the clients: {why}", witness.name)))
}

fn refuse(what: &str, addresses: impl Iterator<Item = IpAddr>, why: &str) -> Result<(), Denial> {
    let addresses = Vec::from_iter(BTreeSet::from_iter(addresses).iter().map(IpAddr::to_string));
    if addresses.is_empty() {
        return Ok(());
    }
    Err(held(what, &format!("the clients at {} {why}", some_of(&addresses))))
}

fn held(what: &str, why: &str) -> Denial {
    let annotation = labels::ALLOW_DISCONNECTING_CLIENTS;
    let message =
        format!("{what}: {why}. To go ahead all the same, annotate the ScyllaCluster {annotation}=true.");
    Denial::Note(Note::new("WaitingForClients", message))
}
