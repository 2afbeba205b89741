//! Messages between nodes: a line of JSON each way.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::node::Node;
use super::placement::Rows;
use super::ring::{HostId, Ring};
use crate::http::Stream;

/// A Service without a live Pod may swallow packets instead of refusing them.
const CONNECT_TIME: Duration = Duration::from_secs(1);
const REPLY_TIME: Duration = Duration::from_secs(4);

#[derive(Deserialize, Serialize)]
pub struct Envelope {
    pub from: HostId,
    /// Addresses change hands, so a message names its receiver. Only seeds are addressed blindly.
    pub to: Option<HostId>,
    pub request: Request,
}

#[derive(Clone, Deserialize, Serialize)]
pub enum Request {
    Discover {
        address: String,
    },
    Gossip(Ring),
    Ping,
    FetchRows,
    StoreRows(Rows),
    /// Those of this keyspace.
    DropRows(String),
    CleanUp,
    SchemaVersion,
}

#[derive(Deserialize, Serialize)]
pub enum Reply {
    NoRingYet { host_id: HostId, discovered: BTreeSet<String> },
    View { ring: Ring, live: BTreeSet<HostId> },
    Rows(Rows),
    SchemaVersion(String),
    Done,
    Refused(String),
}

trait Link: Stream + Sync {}
impl<T: Stream + Sync> Link for T {}

pub struct Connection(BufReader<Box<dyn Link>>);

impl Connection {
    pub fn new(stream: impl Stream + Sync) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub async fn open(node: &Node, address: &str) -> Result<Self> {
        let tls = &node.config.internode_tls;
        let files = tls.files.as_ref().filter(|_| tls.dials_with_tls);
        let port = files.map_or(node.config.internode.1, |_| tls.port);
        let stream = timeout(CONNECT_TIME, TcpStream::connect((address, port))).await??;
        stream.set_nodelay(true)?;
        Ok(match files {
            Some(files) => Self::new(timeout(REPLY_TIME, files.connect(stream)).await??),
            None => Self::new(stream),
        })
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.write_all(&line).await?;
        Ok(self.0.flush().await?)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line).await? > 0, "connection closed");
        Ok(serde_json::from_str(&line)?)
    }

    /// Between requests, the only thing that can arrive is the end of the stream.
    pub async fn closed(&mut self) {
        self.0.fill_buf().await.ok();
    }

    pub async fn ask(&mut self, node: &Node, to: Option<&HostId>, request: Request) -> Result<Reply> {
        let envelope = Envelope { from: node.id.clone(), to: to.cloned(), request };
        let round_trip = async {
            self.send(&envelope).await?;
            self.receive().await
        };
        match timeout(REPLY_TIME, round_trip).await?? {
            Reply::Refused(reason) => bail!(reason),
            reply => Ok(reply),
        }
    }
}

pub async fn ask_seed(node: &Node, address: &str, request: Request) -> Result<Reply> {
    Connection::open(node, address).await?.ask(node, None, request).await
}

pub async fn ask_member(node: &Node, id: &HostId, request: Request) -> Result<Reply> {
    // A Pod may be unable to reach its own Service.
    if *id == node.id {
        return Ok(super::internode::answer(node, id, request));
    }
    let address = node.state().stored.ring.members.get(id).context("unknown member")?.address.clone();
    Connection::open(node, &address).await?.ask(node, Some(id), request).await
}
