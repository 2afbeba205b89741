//! Who is connected to the members, and how. The controller asks before each stage of a change of security.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use scylla_client::connect_tls;
use scylla_protocol::security::{Client, DRIVER_NAME, ForeignLinks};
use scylla_protocol::{INTERNODE_PORT, INTERNODE_TLS_PORT, RingHost};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::node::{CqlRoute, Node};
use crate::{cql, secrets};

const AT_ONCE: usize = 8;
const DEADLINE: Duration = Duration::from_secs(5);
const QUERY: &str = "SELECT JSON address, client_type, connection_stage, driver_name, ssl_enabled, username FROM system.clients";

#[derive(Deserialize)]
struct Row {
    address: IpAddr,
    client_type: Option<String>,
    connection_stage: Option<String>,
    driver_name: Option<String>,
    ssl_enabled: Option<bool>,
    username: Option<String>,
}

/// Of every member of this datacenter that is up. Each knows only its own, and their sidecars may be too old to ask.
pub async fn clients(node: &Node) -> Result<BTreeSet<Client>, String> {
    let (route, view) = (node.cql_route.get().ok_or("ScyllaDB is not started")?, node.full_view().await);
    let hosts =
        view.ring.as_deref().ok_or("ScyllaDB gives no ring")?.iter().filter(|host| host.up && !host.foreign);
    let is_own = |host: &RingHost| view.host_id.as_ref() == Some(&host.host_id);
    let places = hosts.map(|host| {
        (host.host_id.clone(), if is_own(host) { &route.local_address } else { &host.address }.clone())
    });
    let lists = stream::iter(Vec::from_iter(places)).map(|(host_id, address)| async move {
        clients_of(route, &host_id, &address).await.map_err(|why| format!("at {address}: {why}"))
    });
    lists.buffer_unordered(AT_ONCE).try_concat().await
}

async fn clients_of(route: &CqlRoute, host_id: &str, address: &str) -> Result<BTreeSet<Client>, String> {
    let rows: Vec<Row> = cql::select(route, address, QUERY).await?;
    // One that is still shaking hands may yet be turned away.
    let is_served = |row: &Row| {
        row.client_type.as_deref() == Some("cql") && row.connection_stage.as_deref() == Some("READY")
    };
    let client = |row: Row| Client {
        host_id: host_id.to_owned(),
        address: row.address.to_canonical(),
        is_logged_in: row.username.is_some_and(|name| name != "anonymous"),
        is_encrypted: row.ssl_enabled == Some(true),
        is_operator: row.driver_name.as_deref() == Some(DRIVER_NAME),
    };
    Ok(rows.into_iter().filter(is_served).map(client).collect())
}

pub async fn foreign_links(node: &Node) -> Result<ForeignLinks, String> {
    let (view, tls) = (node.full_view().await, &secrets::for_internode());
    let hosts = view.ring.as_deref().ok_or("ScyllaDB gives no ring")?.iter().filter(|host| host.foreign);
    let probes =
        stream::iter(Vec::from_iter(hosts.map(|host| host.address.clone()))).map(|address| async move {
            let plain = timeout(DEADLINE, TcpStream::connect((&*address, INTERNODE_PORT)));
            let (plain, secure) = tokio::join!(plain, connect_tls(&address, INTERNODE_TLS_PORT, tls));
            (address, matches!(plain, Ok(Ok(_))), secure.is_ok())
        });
    let probes: Vec<_> = probes.buffered(AT_ONCE).collect().await;
    let sockets = fs::read_to_string("/proc/net/tcp").map_err(|error| format!("/proc/net/tcp: {error}"))?
        + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    Ok(ForeignLinks {
        without_plain: probes
            .iter()
            .filter(|(_, plain, _)| !plain)
            .map(|(address, ..)| address.clone())
            .collect(),
        without_tls: probes
            .iter()
            .filter(|(.., secure)| !secure)
            .map(|(address, ..)| address.clone())
            .collect(),
        is_dialled_plainly: is_dialled(&sockets, INTERNODE_PORT),
        is_dialled_with_tls: is_dialled(&sockets, INTERNODE_TLS_PORT),
    })
}

/// The kernel lists each socket's number, its two ends and its state, where 01 is established.
fn is_dialled(sockets: &str, port: u16) -> bool {
    sockets.lines().any(|line| match *line.split_whitespace().take(4).collect::<Vec<_>>() {
        [_, local, _, "01"] => local.ends_with(&format!(":{port:04X}")),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_established_connection_to_our_own_port_counts() {
        let sockets = "0: 00000000:1B58 00000000:0000 0A 0\n1: 0100007F:C001 0200007F:1B58 01 0\n2: 0100007F:1B59 0200007F:C002 01 0";
        assert_eq!([7000, 7001].map(|port| is_dialled(sockets, port)), [false, true]);
    }
}
