//! Whether the members that ScyllaDB sees as down are running.

use std::time::Duration;

use futures::future::join_all;
use scylla_protocol::{INTERNODE_PORT, INTERNODE_TLS_PORT, RingView};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// How many members of this datacenter ScyllaDB sees as down, although they take a connection. Quick enough for a probe.
pub async fn count_listening(view: &RingView) -> usize {
    let down = view.hosts().iter().filter(|host| !host.up && !host.foreign);
    let knocks =
        Vec::from_iter(down.map(|host| host.address.clone())).into_iter().map(|address| async move {
            let knock = |port| timeout(Duration::from_millis(500), TcpStream::connect((&*address, port)));
            let answers = join_all([INTERNODE_PORT, INTERNODE_TLS_PORT].map(knock)).await;
            answers.iter().any(|answer| matches!(answer, Ok(Ok(_))))
        });
    join_all(knocks).await.into_iter().filter(|is_listening| *is_listening).count()
}
