//! `cqlsh`, for one statement whose columns are text.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;

use super::execute::TEXT;
use super::frame::{self, Frame, Reader, Writer, opcode};
use crate::http::Stream;
use crate::scylla::encryption::roots;
use crate::tls;

pub async fn run(args: &[String]) -> Result<()> {
    let (mut places, mut given, mut has_tls) = (Vec::new(), BTreeMap::new(), false);
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        match arg {
            "--ssl" => has_tls = true,
            "-e" | "-u" | "-p" | "--request-timeout" | "--connect-timeout" => {
                given.extend(args.next().map(|value| (arg, value)))
            }
            _ => places.push(arg),
        }
    }
    let statement =
        given.get("-e").context("usage: cqlsh [--ssl] [-u USER -p PASSWORD] [HOST [PORT]] -e STATEMENT")?;
    let address =
        (*places.first().unwrap_or(&"localhost"), places.get(1).map_or(Ok(9042), |port| port.parse())?);
    let tcp = TcpStream::connect(address).await.context("Unable to connect to any servers")?;
    let mut server: Box<dyn Stream> = if has_tls {
        let roots = roots(&std::env::var("SSL_CERTFILE").context("SSL_CERTFILE")?.into())?;
        Box::new(tls::connect_as(tls::client(Some(roots))?.with_no_client_auth(), tcp).await?)
    } else {
        Box::new(tcp)
    };
    let options = Writer::default().short(1).text("CQL_VERSION").text("3.0.0").done();
    // READY has no body, and AUTHENTICATE names the authenticator.
    if !ask(&mut server, opcode::STARTUP, options).await?.is_empty() {
        let login =
            given.get("-u").zip(given.get("-p")).map(|(name, password)| format!("\0{name}\0{password}"));
        let login = login.or_else(stored_login).context("Remote end requires authentication")?;
        ask(&mut server, opcode::AUTH_RESPONSE, Writer::default().bytes(login.as_bytes()).done()).await?;
    }
    let query = Writer::default().bytes(statement.as_bytes()).short(frame::QUORUM).raw(&[0]).done();
    let result = ask(&mut server, opcode::QUERY, query).await?;
    let mut result = Reader(&result);
    if result.int()? == frame::ROWS {
        print_rows(result)?;
    }
    Ok(())
}

fn stored_login() -> Option<String> {
    let file = std::fs::read_to_string(std::env::home_dir()?.join(".cassandra/credentials")).ok()?;
    let value = |key| file.lines().find_map(|line| line.strip_prefix(key));
    Some(format!("\0{}\0{}", value("username = ")?, value("password = ")?))
}

async fn ask(server: &mut impl Stream, opcode: u8, body: Vec<u8>) -> Result<Vec<u8>> {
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
