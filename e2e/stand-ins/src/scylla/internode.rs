//! Answers other nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::serve::{Listener, ListenerExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::node::Node;
use super::ring::{HostId, Ring, Status};
use super::wire::{Connection, Envelope, Reply, Request};
use crate::tls::TlsListener;

/// A peer whose machine lost power never closes its connection.
const IDLE_TIME: Duration = Duration::from_secs(60);

/// Dropping this future closes every connection, which is how peers notice a drain at once.
pub async fn listen(node: Arc<Node>) -> Result<impl Future<Output = ()>> {
    let ((host, port), tls) = (&node.config.internode, &node.config.internode_tls);
    let bind = async |port| TcpListener::bind((&**host, port)).await.context("binding the internode port");
    let (mut plain, mut secure) = (None, None);
    if tls.listens_plainly {
        plain = Some(bind(*port).await?.tap_io(|stream| _ = stream.set_nodelay(true)));
    }
    if let Some(files) = &tls.files {
        secure = Some(TlsListener::over(bind(tls.port).await?, files.watch()?)?);
    }
    Ok(async move { _ = tokio::join!(serve(node.clone(), plain), serve(node, secure)) })
}

async fn serve(node: Arc<Node>, listener: Option<impl Listener<Io: Sync>>) {
    let Some(mut listener) = listener else { return };
    let mut conversations = JoinSet::new();
    loop {
        tokio::select! {
            (stream, _) = listener.accept() => {
                conversations.spawn(converse(node.clone(), Connection::new(stream)));
            }
            Some(_) = conversations.join_next() => {}
        }
    }
}

async fn converse(node: Arc<Node>, mut connection: Connection) -> Result<()> {
    loop {
        let Envelope { from, to, request } = timeout(IDLE_TIME, connection.receive()).await??;
        let reply = if to.is_none_or(|to| to == node.id) {
            node.state().heard.insert(from.clone(), Instant::now());
            answer(&node, &from, request)
        } else {
            Reply::Refused("another node has this address now".into())
        };
        connection.send(&reply).await?;
    }
}

pub fn answer(node: &Node, from: &HostId, request: Request) -> Reply {
    let shunned = node.state().stored.ring.status(from) > Some(Status::Normal);
    match request {
        Request::Discover { address } => discover(node, address),
        // The view tells a banned node what has become of it.
        Request::Gossip(_) if shunned => view(node),
        _ if shunned => Reply::Refused("banned".into()),
        Request::Gossip(ring) => gossip(node, &ring),
        Request::Ping => Reply::Done,
        Request::FetchRows => Reply::Rows(node.state().stored.rows.clone()),
        Request::StoreRows(rows) => {
            node.store_rows(rows);
            Reply::Done
        }
        Request::SchemaVersion => Reply::SchemaVersion(node.schema_version()),
        Request::DropRows(keyspace) => {
            node.drop_rows(&keyspace);
            Reply::Done
        }
        Request::CleanUp => {
            node.clean_up();
            Reply::Done
        }
    }
}

fn discover(node: &Node, address: String) -> Reply {
    if node.ring().id.is_some() {
        return view(node);
    }
    let discovered = &mut node.state().discovered;
    discovered.insert(address);
    Reply::NoRingYet { host_id: node.id.clone(), discovered: discovered.clone() }
}

fn gossip(node: &Node, theirs: &Ring) -> Reply {
    if node.state().stored.ring.id != theirs.id {
        return Reply::Refused("not in that ring".into());
    }
    node.edit_ring(|ours| ours.merge(theirs));
    view(node)
}

fn view(node: &Node) -> Reply {
    Reply::View { ring: node.ring(), live: node.live() }
}
