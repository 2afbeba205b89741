//! Just enough CQL for a driver to connect, and to keep rows in one table of each keyspace.

mod access;
mod execute;
pub mod frame;
mod json;
pub mod roles;
pub mod shell;
mod statement;

pub use access::make_superuser;
pub use statement::TABLE;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use self::execute::{Refusal, Table};
use self::frame::{Frame, Reader, Writer, opcode};
use super::config::Authenticator;
use super::node::Node;
use crate::http::Stream;

/// It is in `system.clients` from when it is let in until it is dropped.
struct Session {
    node: Arc<Node>,
    peer: SocketAddr,
    has_tls: bool,
    driver: Option<String>,
    role: Option<String>,
}

impl Session {
    fn let_in(&self) {
        let row = json!({
            "address": self.peer.ip(), "client_type": "cql", "connection_stage": "READY", "driver_name": self.driver,
            "ssl_enabled": self.has_tls, "username": self.role.as_deref().unwrap_or("anonymous"),
        });
        self.node.state().clients.insert(self.peer, row);
    }

    fn start(&mut self, mut options: Reader) -> Result<(u8, Vec<u8>)> {
        for _ in 0..options.short()? {
            let (name, value) = (options.text()?, options.text()?);
            self.driver = (name == "DRIVER_NAME").then_some(value).or(self.driver.take());
        }
        if self.node.config.authenticator == Authenticator::AllowAll {
            self.let_in();
            return Ok((opcode::READY, Vec::new()));
        }
        Ok((
            opcode::AUTHENTICATE,
            Writer::default().text("org.apache.cassandra.auth.PasswordAuthenticator").done(),
        ))
    }

    fn log_in(&mut self, response: &str) -> Result<(u8, Vec<u8>), Refusal> {
        self.role = access::log_in(&self.node, response)?;
        self.let_in();
        Ok((opcode::AUTH_SUCCESS, Writer::default().int(-1).done()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.node.state().clients.remove(&self.peer);
    }
}

/// Answers one client until it hangs up.
pub async fn serve(node: Arc<Node>, mut client: impl Stream, peer: SocketAddr, has_tls: bool) -> Result<()> {
    let mut session = Session { node: node.clone(), peer, has_tls, driver: None, role: None };
    loop {
        let request = Frame::read(&mut client).await?;
        let (opcode, body) = match answer(&node, &mut session, &request).await? {
            Ok(reply) => reply,
            Err(refusal) => (opcode::ERROR, refusal.encode()),
        };
        // A drain closes CQL before gossip, so no client hears of peers that it has only just let go of.
        if node.state().cql.is_none() {
            return Ok(());
        }
        Frame { stream: request.stream, opcode, body }.write(&mut client, frame::RESPONSE).await?;
    }
}

async fn answer(
    node: &Node,
    session: &mut Session,
    request: &Frame,
) -> Result<Result<(u8, Vec<u8>), Refusal>> {
    let (mut body, mut reply) = (Reader(&request.body), Writer::default());
    let text = match request.opcode {
        opcode::OPTIONS => return Ok(Ok((opcode::SUPPORTED, reply.short(0).done()))),
        opcode::STARTUP => return session.start(body).map(Ok),
        opcode::AUTH_RESPONSE => return Ok(session.log_in(&body.long_text()?)),
        opcode::REGISTER => return Ok(Ok((opcode::READY, Vec::new()))),
        opcode::QUERY | opcode::PREPARE => body.long_text()?,
        // A prepared statement's ID is its text, so there is nothing to remember.
        opcode::EXECUTE => body.text()?,
        other => bail!("the opcode {other} is unknown"),
    };
    ensure!(node.state().clients.contains_key(&session.peer), "the client has not logged in");
    let outcome = async {
        let statement = statement::parse(&text).map_err(Refusal::Syntax)?;
        if request.opcode == opcode::PREPARE {
            let columns = execute::columns(&statement)?;
            // No values are bound, so none is a partition key.
            reply.int(frame::PREPARED).text(&text).int(0).int(0).int(0);
            return Ok(Table { columns, rows: Vec::new() }.describe(&mut reply).done());
        }
        access::authorize(node, session.role.as_deref(), &statement)?;
        Ok(match execute::run(node, statement).await? {
            Some(table) => table.encode(),
            None => reply.int(frame::VOID).done(),
        })
    };
    Ok(outcome.await.map(|body| (opcode::RESULT, body)))
}
