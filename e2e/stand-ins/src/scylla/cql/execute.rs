//! Carries statements out, and answers from the system tables that a driver reads.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use super::frame::{self, Writer};
use super::statement::{Select, Statement, TABLE};
use super::{access, json};
use crate::scylla::node::Node;
use crate::scylla::ring::{EVERY_DATACENTER, HostId, Keyspace, Member, Replication};
use crate::scylla::{gossip, placement, recovery, rows};

/// The protocol's codes for the types of columns.
pub const TEXT: &[u16] = &[0x0d];
const BOOLEAN: &[u16] = &[0x04];
const INT: &[u16] = &[0x09];
const UUID: &[u16] = &[0x0c];
const INET: &[u16] = &[0x10];
const TEXT_MAP: &[u16] = &[0x21, 0x0d, 0x0d];
const TEXT_SET: &[u16] = &[0x22, 0x0d];

pub type Column = (&'static str, &'static [u16]);
type Row = BTreeMap<&'static str, Vec<u8>>;

const JSON: &str = "[json]";
const KEY_AND_VALUE: &[Column] = &[("key", TEXT), ("value", TEXT)];
const NODE: &[Column] = &[
    ("key", TEXT),
    ("cluster_name", TEXT),
    ("data_center", TEXT),
    ("host_id", UUID),
    ("rack", TEXT),
    ("rpc_address", INET),
    ("schema_version", UUID),
    ("tokens", TEXT_SET),
];
const KEYSPACE: &[Column] = &[
    ("keyspace_name", TEXT),
    ("durable_writes", BOOLEAN),
    ("replication", TEXT_MAP),
    ("initial_tablets", INT),
];

pub enum Refusal {
    Syntax(String),
    Invalid(String),
    Unavailable(anyhow::Error),
    BadLogin,
    Unauthorized(String),
}

impl Refusal {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Writer::default();
        match self {
            Self::Syntax(why) => body.int(0x2000).text(why),
            Self::Invalid(why) => body.int(0x2200).text(why),
            Self::BadLogin => body.int(0x0100).text("Username and/or password are incorrect"),
            Self::Unauthorized(why) => body.int(0x2100).text(why),
            // How many replicas were needed and alive is not kept.
            Self::Unavailable(why) => {
                body.int(0x1000).text(&why.to_string()).short(frame::QUORUM).int(0).int(0)
            }
        };
        body.done()
    }
}

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn describe<'a>(&self, body: &'a mut Writer) -> &'a mut Writer {
        // The flag says that one keyspace and table follow, for all columns.
        body.int(1).int(self.columns.len() as i32).text("").text("");
        for (name, codes) in &self.columns {
            codes.iter().fold(body.text(name), |body, code| body.short(*code));
        }
        body
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = Writer::default();
        self.describe(body.int(frame::ROWS)).int(self.rows.len() as i32);
        for cell in self.rows.iter().flat_map(|row| self.columns.iter().map(|(name, _)| row.get(name))) {
            match cell {
                Some(value) => body.bytes(value),
                None => body.int(-1),
            };
        }
        body.done()
    }
}

pub fn columns(statement: &Statement) -> Result<Vec<Column>, Refusal> {
    let select = match statement {
        Statement::Select(select) => select,
        Statement::Count { .. } => return Ok(vec![(JSON, TEXT)]),
        _ => return Ok(Vec::new()),
    };
    let all = match (&*select.keyspace, &*select.table) {
        _ if select.is_json => return Ok(vec![(JSON, TEXT)]),
        ("system", "local" | "peers") => NODE,
        ("system_schema", "keyspaces" | "scylla_keyspaces") => KEYSPACE,
        ("system", "scylla_local") | (_, TABLE) => KEY_AND_VALUE,
        (_, other) => return Err(Refusal::Invalid(format!("unconfigured table {other}"))),
    };
    let find = |name: &String| {
        let found = all.iter().find(|(known, _)| known == name).copied();
        found.ok_or_else(|| Refusal::Invalid(format!("Unrecognized name {name}")))
    };
    if select.columns.is_empty() { Ok(all.to_vec()) } else { select.columns.iter().map(find).collect() }
}

pub async fn run(node: &Node, statement: Statement) -> Result<Option<Table>, Refusal> {
    let columns = columns(&statement)?;
    let define = async |name: &str, keyspace| {
        rows::define_keyspace(node, name, keyspace).await.map_err(Refusal::Unavailable)
    };
    match statement {
        Statement::CreateKeyspace { name, may_exist, replication, tablets } => {
            let replication = by_datacenter(node, replication)?;
            match keyspace(node, &name) {
                Ok(_) if may_exist => {}
                Ok(_) => return Err(Refusal::Invalid(format!("Cannot add existing keyspace \"{name}\""))),
                Err(_) => {
                    let revision = node.ring().dropped.get(&name).map_or(1, |end| end + 1);
                    define(
                        &name,
                        Keyspace { revision, replication, tablets, has_table: false, ..Keyspace::default() },
                    )
                    .await?
                }
            }
        }
        Statement::AlterKeyspace { name, replication } => {
            let old = keyspace(node, &name)?;
            let is_left_out = old.replication.keys().any(|datacenter| !replication.contains_key(datacenter));
            let is_named = !replication.contains_key(EVERY_DATACENTER);
            let new = Keyspace {
                revision: old.revision + 1,
                replication: by_datacenter(node, replication)?,
                ..old
            };
            let datacenters = BTreeSet::from_iter(old.replication.keys().chain(new.replication.keys()));
            let steps: usize =
                datacenters.iter().map(|dc| old.replicas_in(dc).abs_diff(new.replicas_in(dc))).sum();
            if old.tablets && (steps > 1 || (is_left_out && is_named)) {
                return Err(Refusal::Invalid(
                    "Only one DC's RF can be changed at a time and not by more than 1, and none can be left out".into(),
                ));
            }
            define(&name, new).await?;
        }
        Statement::ForgetGroup => node.disk.set_forgotten_group(true),
        Statement::DeleteRaftRows => {}
        Statement::DropKeyspace { name } => {
            let mut after = rows::read_barrier(node).await.map_err(Refusal::Unavailable)?;
            rows::truncate(node, &name).await;
            after.roles.revoke_all_on(&name);
            after.dropped.extend(after.keyspaces.get(&name).map(|own| (name, own.revision)));
            node.edit_ring(|ring| ring.merge(&after));
            gossip::survey(node).await;
        }
        Statement::AboutRoles(text) => access::change_roles(node, &text).await?,
        Statement::ListRoles => {}
        Statement::CreateTable { keyspace: name } => {
            let old = keyspace(node, &name)?;
            if !old.has_table {
                define(&name, Keyspace { revision: old.revision + 1, has_table: true, ..old }).await?;
            }
        }
        Statement::Empty { keyspace: name, drops } => {
            let old = with_table(node, &name)?;
            rows::truncate(node, &name).await;
            if drops {
                let new = Keyspace { has_table: false, has_index: false, keeps_tombstones: false, ..old };
                define(&name, Keyspace { revision: old.revision + 1, ..new }).await?;
            }
        }
        Statement::SetTombstoneGc { keyspace: name, is_disabled } => {
            let old = with_table(node, &name)?;
            define(&name, Keyspace { revision: old.revision + 1, keeps_tombstones: is_disabled, ..old })
                .await?;
        }
        Statement::Count { keyspace: name } => {
            with_table(node, &name)?;
            let count = rows::read(node, &name).await.map_err(Refusal::Unavailable)?.len();
            let rows = vec![Row::from([(JSON, format!(r#"{{"count": {count}}}"#).into())])];
            return Ok(Some(Table { columns, rows }));
        }
        Statement::Index { keyspace: name, exists } => {
            let old = keyspace(node, &name)?;
            define(&name, Keyspace { revision: old.revision + 1, has_index: exists, ..old }).await?;
        }
        Statement::Insert(values) => {
            values.iter().try_for_each(|[name, ..]| with_table(node, name).map(drop))?;
            let values = values.into_iter().map(|[name, key, value]| (placement::row_id(&name, &key), value));
            rows::write(node, values.collect()).await.map_err(Refusal::Unavailable)?;
        }
        Statement::Select(select) => {
            let mut rows = read(node, &select).await?;
            rows.retain(|row| {
                select.is_json
                    || select
                        .key
                        .as_ref()
                        .is_none_or(|key| row.get("key").is_some_and(|it| it == key.as_bytes()))
            });
            return Ok(Some(Table { columns, rows }));
        }
    }
    Ok(None)
}

/// As ScyllaDB stores it: `replication_factor` stands for the datacenters that there are now.
fn by_datacenter(node: &Node, mut asked: Replication) -> Result<Replication, Refusal> {
    let known = BTreeSet::from_iter(node.ring().token_owners().map(|(_, member)| member.dc.clone()));
    if let Some(count) = asked.remove(EVERY_DATACENTER) {
        known.iter().for_each(|name| _ = asked.entry(name.clone()).or_insert(count));
    }
    asked.retain(|_, count| *count > 0);
    match asked.keys().find(|name| !known.contains(*name)) {
        Some(name) => Err(Refusal::Invalid(format!("Unrecognized strategy option {{{name}}}"))),
        None => Ok(asked),
    }
}

fn keyspace(node: &Node, name: &str) -> Result<Keyspace, Refusal> {
    let found = node.ring().keyspaces.get(name).cloned();
    found.ok_or_else(|| Refusal::Invalid(format!("Keyspace {name} does not exist")))
}

fn with_table(node: &Node, name: &str) -> Result<Keyspace, Refusal> {
    let found = Some(keyspace(node, name)?).filter(|own| own.has_table);
    found.ok_or_else(|| Refusal::Invalid(format!("unconfigured table {TABLE}")))
}

async fn read(node: &Node, select: &Select) -> Result<Vec<Row>, Refusal> {
    let ring = node.ring();
    let pair = |(key, value): (String, String)| Row::from([("key", key.into()), ("value", value.into())]);
    Ok(match (&*select.keyspace, &*select.table) {
        (_, table) if select.is_json => {
            let rows =
                json::read(node, select).ok_or(Refusal::Invalid(format!("unconfigured table {table}")))?;
            rows.into_iter().map(|text| Row::from([(JSON, text.into())])).collect()
        }
        ("system", "scylla_local") => {
            recovery::group_id(node).map(|id| pair(("raft_group0_id".into(), id))).into_iter().collect()
        }
        ("system", table @ ("local" | "peers")) => {
            let members = ring.token_owners().filter(|(id, _)| (**id == node.id) == (table == "local"));
            members.map(|(id, member)| describe_member(node, id, member)).collect()
        }
        ("system_schema", table) => {
            let listed =
                ring.keyspaces.iter().filter(|(_, keyspace)| table == "keyspaces" || keyspace.tablets);
            listed.map(|(name, keyspace)| describe_keyspace(name, keyspace)).collect()
        }
        (name, _) => {
            with_table(node, name)?;
            let found = match select.is_local {
                true => rows::values_in(name, node.state().stored.rows.clone()),
                false => rows::read(node, name).await.map_err(Refusal::Unavailable)?,
            };
            found.into_iter().map(pair).collect()
        }
    })
}

fn describe_member(node: &Node, id: &HostId, member: &Member) -> Row {
    let uuid = |text: &str| {
        u128::from_str_radix(&text.replace('-', ""), 16).unwrap_or_default().to_be_bytes().into()
    };
    let address = match member.address.parse().unwrap_or(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    };
    let tokens: Vec<_> = placement::tokens([member].into_iter()).iter().map(i64::to_string).collect();
    Row::from([
        ("key", "local".into()),
        ("cluster_name", node.config.cluster_name.clone().into()),
        ("data_center", member.dc.clone().into()),
        ("host_id", uuid(id)),
        ("rack", member.rack.clone().into()),
        ("rpc_address", address),
        ("schema_version", uuid(&node.schema_version())),
        ("tokens", collection(tokens.len(), &tokens)),
    ])
}

fn describe_keyspace(name: &str, keyspace: &Keyspace) -> Row {
    let class = "org.apache.cassandra.locator.NetworkTopologyStrategy";
    let counts = keyspace.replication.iter().flat_map(|(name, count)| [name.clone(), count.to_string()]);
    let replication = Vec::from_iter(["class", class].map(str::to_owned).into_iter().chain(counts));
    Row::from([
        ("keyspace_name", name.into()),
        ("durable_writes", vec![1]),
        ("replication", collection(replication.len() / 2, &replication)),
        ("initial_tablets", vec![0; 4]),
    ])
}

/// A map has two `items` for each of its entries.
fn collection(entries: usize, items: &[String]) -> Vec<u8> {
    items.iter().fold(Writer::default().int(entries as i32), |body, item| body.bytes(item.as_bytes())).done()
}
