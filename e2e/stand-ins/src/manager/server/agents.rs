//! Discovers a cluster's nodes through its agents.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Body;
use axum::extract::Request;
use futures::future::{select_ok, try_join_all};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::agent::S3_KEY_PATH;
use crate::data::{self, Load};
use crate::manager::nodes::{Contact, Member, Nodes};
use crate::{http, tls};

const PING: &str = "/storage_service/scylla_release_version";
const CALL_TIME: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct HostId {
    key: String,
    value: String,
}

pub async fn survey(contact: &Contact) -> Nodes {
    discover(contact).await.unwrap_or_else(|error| {
        println!("No agent of {:?} answered: {error:#}", contact.hosts);
        Nodes::Unreachable { port: contact.port }
    })
}

async fn discover(contact: &Contact) -> Result<Nodes> {
    ensure!(!contact.hosts.is_empty(), "no host is known");
    let attempts = contact.hosts.iter().map(|host| Box::pin(discover_through(contact, host)));
    Ok(select_ok(attempts).await?.0)
}

async fn discover_through(contact: &Contact, host: &str) -> Result<Nodes> {
    let live: &Vec<String> = &get(contact, host, "/gossiper/endpoint/live/").await?;
    let ids: Vec<HostId> = get(contact, host, "/storage_service/host_id").await?;
    let keyspaces = get(contact, host, "/storage_service/keyspaces").await?;
    let describe = |HostId { key: address, value: host_id }| async move {
        let dc = get(contact, host, &format!("/snitch/datacenter?host={address}")).await?;
        let live = live.contains(&address);
        let version = if live { get(contact, &address, PING).await.ok() } else { None };
        let s3_key =
            if version.is_some() { get(contact, &address, S3_KEY_PATH).await? } else { String::new() };
        anyhow::Ok(Member { address, host_id, dc, live, version, s3_key })
    };
    let members = try_join_all(ids.into_iter().map(describe)).await?;
    Ok(Nodes::Seen { members, keyspaces, data: get(contact, host, data::PATH).await? })
}

pub async fn load(contact: &Contact, loads: &[Load]) -> Result<()> {
    for load in loads {
        let host = contact.hosts.first().map_or("", String::as_str);
        call::<()>(contact, host, "POST", data::PATH, serde_json::to_vec(load)?.into()).await?;
    }
    Ok(())
}

async fn get<T: DeserializeOwned>(contact: &Contact, host: &str, path: &str) -> Result<T> {
    call(contact, host, "GET", path, Body::empty()).await
}

async fn call<T: DeserializeOwned>(
    contact: &Contact,
    host: &str,
    method: &str,
    path: &str,
    body: Body,
) -> Result<T> {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header("host", "localhost")
        .header("authorization", format!("Bearer {}", contact.token))
        .body(body)?;
    let exchange = async {
        let stream = tls::connect(TcpStream::connect((host, contact.port)).await?).await?;
        http::exchange(stream, request).await
    };
    Ok(serde_json::from_value(timeout(CALL_TIME, exchange).await??)?)
}
