//! What a cluster's agents said about its nodes.

use serde_json::json;

use super::glob;
use super::reply::{Answer, Refusal, Reply, refuse};
use crate::data::Data;

/// How to reach a cluster's agents.
#[derive(Clone, PartialEq)]
pub struct Contact {
    pub hosts: Vec<String>,
    pub port: u16,
    pub token: String,
}

#[derive(Clone)]
pub enum Nodes {
    /// Nobody asked: any datacenter or keyspace exists.
    AssumedFine,
    /// No agent answered, or none took the token.
    Unreachable {
        port: u16,
    },
    Seen {
        members: Vec<Member>,
        keyspaces: Vec<String>,
        data: Data,
    },
}

#[derive(Clone)]
pub struct Member {
    pub address: String,
    pub host_id: String,
    pub dc: String,
    pub live: bool,
    /// `None` if its agent didn't answer.
    pub version: Option<String>,
    pub s3_key: String,
}

impl Nodes {
    pub fn members(&self) -> Answer<Vec<Member>> {
        match self {
            Self::AssumedFine => Ok(vec![Member {
                address: "192.0.2.1".into(),
                host_id: "00000000-0000-4000-8000-000000000001".into(),
                dc: "dc1".into(),
                live: true,
                version: Some("2026.1.3".into()),
                s3_key: String::new(),
            }]),
            Self::Unreachable { port } => Err(unreachable(*port)),
            Self::Seen { members, .. } => Ok(members.clone()),
        }
    }

    pub fn alone(data: &Data) -> Self {
        let members = Self::AssumedFine
            .members()
            .unwrap_or_default()
            .into_iter()
            .map(|own| Member { dc: "dc".into(), ..own });
        let keyspaces = data.keys().cloned().chain(["system_distributed".into()]).collect();
        Self::Seen { members: members.collect(), keyspaces, data: data.clone() }
    }

    pub fn data(&self) -> Data {
        if let Self::Seen { data, .. } = self { data.clone() } else { Data::new() }
    }

    pub fn has_dc(&self, dc: &str) -> bool {
        !matches!(self, Self::Seen { members, .. } if members.iter().all(|member| member.dc != dc))
    }

    pub fn members_in(&self, dc_patterns: &[String]) -> Answer<Vec<Member>> {
        let mut members = self.members()?;
        if matches!(self, Self::Seen { .. }) {
            members.retain(|member| glob::selects(dc_patterns, &member.dc));
        }
        if members.is_empty() {
            return Err(refuse(
                400,
                format!("no matching DCs found for filters [{}]", dc_patterns.join(" ")),
            ));
        }
        Ok(members)
    }

    pub fn keyspaces(&self, patterns: &[String], except: &[&str]) -> Answer<Vec<String>> {
        let Self::Seen { keyspaces, .. } = self else { return Ok(vec!["test".into()]) };
        let widened = glob::for_keyspaces(patterns);
        let wanted = |name: &&String| !except.contains(&name.as_str()) && glob::selects(&widened, name);
        let picked: Vec<_> = keyspaces.iter().filter(wanted).cloned().collect();
        if picked.is_empty() {
            return Err(refuse(500, format!("no keyspace matched criteria [{}]", patterns.join(" "))));
        }
        Ok(picked)
    }

    pub fn status(&self) -> Answer {
        let describe = |member: Member| {
            let health = if member.version.is_some() { "UP" } else { "DOWN" };
            json!({
                "dc": member.dc, "host_id": member.host_id, "host": member.address,
                "status": if member.live { "UN" } else { "DN" }, "ssl": false,
                "alternator_status": "", "cql_status": health, "rest_status": health,
                "scylla_version": member.version.unwrap_or_default(), "agent_version": "stand-in",
            })
        };
        Ok(Reply::ok(self.members()?.into_iter().map(describe).collect()))
    }
}

fn unreachable(port: u16) -> Refusal {
    let advice = format!("make sure the IP is correct and access to port {port} is unblocked");
    refuse(
        500,
        format!("discover cluster hosts: unable to connect to any of cluster's known hosts - {advice}"),
    )
}
