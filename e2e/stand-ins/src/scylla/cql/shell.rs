//! `cqlsh [HOST] -e STATEMENT`, for one statement whose columns are text.

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;

use super::execute::TEXT;
use super::frame::{self, Frame, Reader, Writer, opcode};

pub async fn run(args: &[String]) -> Result<()> {
    let (host, statement) = match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-e" | "--execute", statement] => ("localhost", *statement),
        [host, "-e" | "--execute", statement] => (*host, *statement),
        _ => bail!("usage: cqlsh [HOST] -e STATEMENT"),
    };
    let mut server = TcpStream::connect((host, 9042)).await.context("Unable to connect to any servers")?;
    ask(&mut server, opcode::STARTUP, Writer::default().short(1).text("CQL_VERSION").text("3.0.0").done())
        .await?;
    let query = Writer::default().bytes(statement.as_bytes()).short(frame::QUORUM).raw(&[0]).done();
    let result = ask(&mut server, opcode::QUERY, query).await?;
    let mut result = Reader(&result);
    if result.int()? == frame::ROWS {
        print_rows(result)?;
    }
    Ok(())
}

async fn ask(server: &mut TcpStream, opcode: u8, body: Vec<u8>) -> Result<Vec<u8>> {
    Frame { stream: 0, opcode, body }.write(server, frame::REQUEST).await?;
    let reply = Frame::read(server).await?;
    if reply.opcode == opcode::ERROR {
        let mut error = Reader(&reply.body);
        bail!("Error from server: code={:04x} message={:?}", error.int()?, error.text()?);
    }
    Ok(reply.body)
}

fn print_rows(mut result: Reader) -> Result<()> {
    let (_flags, width, _keyspace, _table) = (result.int()?, result.int()?, result.text()?, result.text()?);
    let mut names = Vec::new();
    for _ in 0..width {
        names.push(result.text()?);
        ensure!([result.short()?] == TEXT, "the stand-in's cqlsh shows only text");
    }
    let header = format!(" {}", names.join(" | "));
    println!("\n{header}\n{}", "-".repeat(header.len() + 1));
    let count = result.int()?;
    for _ in 0..count {
        println!(" {}", (0..width).map(|_| result.long_text()).collect::<Result<Vec<_>>>()?.join(" | "));
    }
    println!("\n({count} rows)");
    Ok(())
}
