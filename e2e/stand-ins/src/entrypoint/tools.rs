//! The few commands of `nodetool` and `supervisorctl` that people run through `kubectl exec`, and `iotune`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use axum::http::Method;
use serde_json::Value;
use tokio::net::TcpStream;

use super::supervisor;
use crate::http;

/// Exit statuses of `supervisorctl status`.
const NOT_RUNNING: u8 = 3;
const STATUS_UNKNOWN: u8 = 4;

pub async fn supervisorctl(args: &[String]) -> Result<ExitCode> {
    let verb = match words(args)[..] {
        [verb @ "status"] | [verb @ ("status" | "start" | "stop" | "restart"), "scylla"] => verb,
        _ => bail!("usage: supervisorctl status|start|stop|restart scylla"),
    };
    let Ok(stream) = TcpStream::connect(supervisor::ADDRESS).await else {
        println!("http://{} refused connection", supervisor::ADDRESS);
        return Ok(ExitCode::from(STATUS_UNKNOWN));
    };
    let program = http::call(stream, Method::POST, &format!("/{verb}")).await?;
    let state = text(&program["state"]);
    match verb {
        "start" => println!("scylla: started"),
        "stop" => println!("scylla: stopped"),
        "restart" => println!("scylla: stopped\nscylla: started"),
        _ => println!("{:<33}{state:<10}{}", "scylla", text(&program["description"])),
    }
    let is_stopped = verb == "status" && matches!(state, "STOPPED" | "EXITED" | "FATAL");
    Ok(if is_stopped { ExitCode::from(NOT_RUNNING) } else { ExitCode::SUCCESS })
}

pub fn iotune(args: &[String]) -> Result<()> {
    let given = |flag: &str| args.iter().skip_while(|arg| *arg != flag).nth(1).context(flag.to_owned());
    measure(given("--evaluation-directory")?.as_ref(), given("--properties-file")?)
}

pub fn measure(folder: &Path, file: &str) -> Result<()> {
    println!("Running iotune on {}", folder.display());
    let measured =
        "read_iops: 100000, read_bandwidth: 1000000000, write_iops: 50000, write_bandwidth: 500000000";
    let text = format!("disks:\n  - {{mountpoint: {}, {measured}}}\n", folder.display());
    std::fs::write(file, text).with_context(|| format!("writing {file}"))
}

pub async fn nodetool(args: &[String]) -> Result<()> {
    let route = match words(args)[..] {
        ["status"] => return print_status().await,
        [route @ ("drain" | "decommission")] => route.to_owned(),
        ["removenode", host_id] => format!("remove_node?host_id={host_id}"),
        _ => bail!("usage: nodetool status|drain|decommission|removenode HOST_ID"),
    };
    rest(Method::POST, &format!("/storage_service/{route}")).await.map(drop)
}

async fn print_status() -> Result<()> {
    let get = async |path: &str| rest(Method::GET, path).await;
    let live = get("/gossiper/endpoint/live").await?;
    let joining = get("/storage_service/nodes/joining").await?;
    let leaving = get("/storage_service/nodes/leaving").await?;
    println!("--  {:<16} {:<37} {:<16} Rack", "Address", "Host ID", "Datacenter");
    for member in get("/storage_service/host_id").await?.as_array().into_iter().flatten() {
        let is_in = |list: &Value| list.as_array().is_some_and(|list| list.contains(&member["key"]));
        let status = if is_in(&live) { 'U' } else { 'D' };
        let state = match (is_in(&joining), is_in(&leaving)) {
            (true, _) => 'J',
            (_, true) => 'L',
            _ => 'N',
        };
        let (address, host_id) = (text(&member["key"]), text(&member["value"]));
        let dc = get(&format!("/snitch/datacenter?host={address}")).await?;
        let rack = get(&format!("/snitch/rack?host={address}")).await?;
        println!("{status}{state}  {address:<16} {host_id:<37} {:<16} {}", text(&dc), text(&rack));
    }
    Ok(())
}

async fn rest(method: Method, path: &str) -> Result<Value> {
    let stream = TcpStream::connect("127.0.0.1:10000").await.context("connecting to ScyllaDB's API")?;
    http::call(stream, method, path).await
}

fn words(args: &[String]) -> Vec<&str> {
    args.iter().map(String::as_str).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
