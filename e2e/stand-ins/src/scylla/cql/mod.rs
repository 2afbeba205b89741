//! Just enough CQL for a driver to connect, and to keep rows in one table of each keyspace.

mod execute;
pub mod frame;
pub mod shell;
mod statement;

pub use statement::TABLE;

use std::sync::Arc;

use anyhow::{Result, bail};

use self::execute::{Refusal, Table};
use self::frame::{Frame, Reader, Writer, opcode};
use super::node::Node;
use crate::http::Stream;

/// Answers one client until it hangs up.
pub async fn serve(node: Arc<Node>, mut client: impl Stream) -> Result<()> {
    loop {
        let request = Frame::read(&mut client).await?;
        let (opcode, body) = match answer(&node, &request).await? {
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

async fn answer(node: &Node, request: &Frame) -> Result<Result<(u8, Vec<u8>), Refusal>> {
    let (mut body, mut reply) = (Reader(&request.body), Writer::default());
    let text = match request.opcode {
        opcode::OPTIONS => return Ok(Ok((opcode::SUPPORTED, reply.short(0).done()))),
        opcode::STARTUP | opcode::REGISTER => return Ok(Ok((opcode::READY, Vec::new()))),
        opcode::QUERY | opcode::PREPARE => body.long_text()?,
        // A prepared statement's ID is its text, so there is nothing to remember.
        opcode::EXECUTE => body.text()?,
        other => bail!("the opcode {other} is unknown"),
    };
    let outcome = async {
        let statement = statement::parse(&text).map_err(Refusal::Syntax)?;
        if request.opcode == opcode::PREPARE {
            let columns = execute::columns(&statement)?;
            // No values are bound, so none is a partition key.
            reply.int(frame::PREPARED).text(&text).int(0).int(0).int(0);
            return Ok(Table { columns, rows: Vec::new() }.describe(&mut reply).done());
        }
        Ok(match execute::run(node, statement).await? {
            Some(table) => table.encode(),
            None => reply.int(frame::VOID).done(),
        })
    };
    Ok(outcome.await.map(|body| (opcode::RESULT, body)))
}
