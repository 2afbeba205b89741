//! Checks a task's properties against the cluster, on every write and at the start of every run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::backups::{Location, Snapshot};
use super::glob;
use super::nodes::{Member, Nodes};
use super::reply::{Answer, Refusal, refuse};
use super::task::Task;
use crate::data::Data;

/// Each node has its own, so there is nothing to repair.
const LOCAL_KEYSPACES: [&str; 2] = ["system", "system_schema"];

/// A Go type, and the properties that have it.
type Fields = [(&'static str, &'static [&'static str])];

const BACKUP: &Fields = &[
    ("[]string", &["location", "dc", "keyspace", "rate_limit", "snapshot_parallel", "upload_parallel"]),
    ("int", &["retention", "retention_days", "transfers"]),
    ("bool", &["purge_only", "skip_schema", "continue"]),
    ("string", &["method"]),
];
const REPAIR: &Fields = &[
    ("[]string", &["dc", "keyspace"]),
    ("int", &["parallel", "small_table_threshold"]),
    ("float64", &["intensity"]),
    ("bool", &["fail_fast", "ignore_down_hosts", "continue"]),
    ("string", &["host"]),
];
const RESTORE: &Fields = &[
    ("[]string", &["location", "keyspace", "rate_limit"]),
    ("int", &["batch_size", "parallel", "transfers"]),
    ("bool", &["restore_schema", "restore_tables", "allow_compaction"]),
    ("string", &["snapshot_tag", "method"]),
    ("map", &["dc_mapping"]),
];

/// What a run works on.
#[derive(Clone, Default)]
pub struct Target {
    pub dcs: BTreeSet<String>,
    pub nodes: usize,
    pub keyspaces: Vec<String>,
    pub locations: Vec<Location>,
    /// The cluster's, as it was then.
    pub data: Data,
    /// The snapshot of a restore.
    pub source: Option<Snapshot>,
}

impl Target {
    fn new(members: Vec<Member>, keyspaces: Vec<String>, locations: Vec<Location>) -> Self {
        Self {
            nodes: members.len(),
            dcs: members.into_iter().map(|it| it.dc).collect(),
            keyspaces,
            locations,
            ..Self::default()
        }
    }
}

pub fn check(task: &Task, nodes: &Nodes, snapshots: &[Snapshot]) -> Answer<Target> {
    let step = match task.kind.as_str() {
        "restore" => "create restore target, units and views".to_owned(),
        kind => format!("create {kind} target"),
    };
    target(&task.kind, task.properties.as_ref(), nodes, snapshots).map_err(|refusal| refusal.during(&step))
}

pub fn target(
    kind: &str,
    properties: Option<&Value>,
    nodes: &Nodes,
    snapshots: &[Snapshot],
) -> Answer<Target> {
    match kind {
        "backup" => backup(typed(properties, BACKUP)?, nodes),
        "repair" => repair(typed(properties, REPAIR)?, nodes),
        "restore" => {
            let target = typed(properties, RESTORE).and_then(|typed| restore(typed, nodes, snapshots));
            target.map_err(|refusal| Refusal { status: 500, ..refusal })
        }
        _ => Ok(Target::default()),
    }
}

pub fn list(properties: &Value, key: &str) -> Vec<String> {
    serde_json::from_value(properties[key].clone()).unwrap_or_default()
}

fn typed<'a>(properties: Option<&'a Value>, fields: &Fields) -> Answer<&'a Value> {
    let unreadable = |reason: &str| refuse(400, format!("parse task properties: {reason}"));
    let properties = properties.ok_or_else(|| unreadable(": unexpected end of JSON input"))?;
    if !properties.is_object() && !properties.is_null() {
        return Err(unreadable("json: cannot unmarshal into a struct"));
    }
    for (go_type, keys) in fields {
        if let Some(key) = keys.iter().find(|key| !has_type(&properties[**key], go_type)) {
            return Err(unreadable(&format!("json: cannot unmarshal field {key} of type {go_type}")));
        }
    }
    Ok(properties)
}

fn has_type(value: &Value, go_type: &str) -> bool {
    match (value, go_type) {
        (Value::Array(items), "[]string") => items.iter().all(Value::is_string),
        (Value::Number(number), "int") => number.is_i64(),
        (Value::Null, _)
        | (Value::Number(_), "float64")
        | (Value::Bool(_), "bool")
        | (Value::String(_), "string")
        | (Value::Object(_), "map") => true,
        _ => false,
    }
}

fn backup(properties: &Value, nodes: &Nodes) -> Answer<Target> {
    for limit in
        ["rate_limit", "snapshot_parallel", "upload_parallel"].iter().flat_map(|key| list(properties, key))
    {
        let number = limit.split_once(':').map_or(limit.as_str(), |(_, number)| number);
        if number.is_empty() || !number.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(refuse(400, format!("invalid limit {limit:?}, the format is [dc:]<number>")));
        }
    }
    let locations = locations(properties, nodes)?;
    if let Some(key) =
        ["retention", "retention_days"].iter().find(|key| properties[**key].as_i64().unwrap_or(0) < 0)
    {
        return Err(refuse(500, format!("negative {key}")));
    }
    let mut members = nodes.members_in(&list(properties, "dc"))?;
    members.retain(|member| member.version.is_some());
    if members.is_empty() {
        return Err(refuse(500, "no live nodes found"));
    }
    let (mut keyspaces, data) = (nodes.keyspaces(&list(properties, "keyspace"), &[])?, nodes.data());
    keyspaces.retain(|name| data.get(name).is_none_or(|(keyspace, _)| keyspace.has_table));
    Ok(Target { data, ..Target::new(members, keyspaces, locations) })
}

fn locations(properties: &Value, nodes: &Nodes) -> Answer<Vec<Location>> {
    let parse = |text: &String| Location::parse(text);
    let locations = list(properties, "location").iter().map(parse).collect::<Answer<Vec<_>>>()?;
    if locations.is_empty() {
        return Err(refuse(500, "missing location"));
    }
    nodes.members()?;
    for location in &locations {
        if let Some(dc) = location.dc.as_ref().filter(|dc| !nodes.has_dc(dc)) {
            return Err(refuse(500, format!("invalid location: no such datacenter {dc}")));
        }
        location.check_access(nodes)?;
    }
    Ok(locations)
}

fn repair(properties: &Value, nodes: &Nodes) -> Answer<Target> {
    let mut members = nodes.members_in(&list(properties, "dc"))?;
    if properties["ignore_down_hosts"] == true {
        members.retain(|member| member.live);
    }
    if let Some(down) = members.iter().find(|member| !member.live) {
        return Err(refuse(500, format!("ensure nodes are up: {} is down", down.address)));
    }
    let mut patterns = list(properties, "keyspace");
    if properties["keyspace"].is_null() {
        patterns = vec!["*".into(), "!system_traces".into()];
    }
    Ok(Target::new(members, nodes.keyspaces(&patterns, &LOCAL_KEYSPACES)?, Vec::new()))
}

fn restore(properties: &Value, nodes: &Nodes, snapshots: &[Snapshot]) -> Answer<Target> {
    let locations = locations(properties, nodes)?;
    let restores_schema = properties["restore_schema"] == true;
    if restores_schema == (properties["restore_tables"] == true) {
        return Err(refuse(
            500,
            "choose EXACTLY ONE restore type ('--restore-schema' or '--restore-tables' flag)",
        ));
    }
    if restores_schema && !list(properties, "keyspace").is_empty() {
        return Err(refuse(500, "a schema restore takes no keyspace filter"));
    }
    let tag = properties["snapshot_tag"].as_str().unwrap_or_default();
    let held_in = |location: &Location| {
        snapshots.iter().find(|it| it.snapshot_tag == tag && it.location == location.bucket)
    };
    let is_repeated =
        |location: &Location| locations.iter().filter(|it| it.bucket == location.bucket).count() > 1;
    if let Some(location) = locations.iter().find(|location| is_repeated(location)) {
        return Err(refuse(500, format!("location {} is specified multiple times", location.bucket)));
    }
    let snapshot = locations.iter().map(held_in).reduce(Option::and).flatten();
    let snapshot = snapshot.ok_or_else(|| refuse(500, format!("no snapshot with tag {tag}")))?;
    let (patterns, data) = (glob::for_keyspaces(&list(properties, "keyspace")), nodes.data());
    let is_picked = |name: &&String| {
        snapshot.data.contains_key(*name) && glob::selects(&patterns, name) && !restores_schema
    };
    let keyspaces: Vec<_> = snapshot.keyspaces.iter().filter(is_picked).cloned().collect();
    if let Some(name) = keyspaces.iter().find(|name| data.get(*name).is_none_or(|(own, _)| !own.has_table)) {
        return Err(refuse(500, format!("table {name}.rows is missing in the restored cluster")));
    } else if let Some(down) = nodes.members()?.iter().find(|member| member.version.is_none()) {
        return Err(refuse(500, format!("verify all nodes availability: {} is down", down.address)));
    }
    Ok(Target { data, source: Some(snapshot.clone()), ..Target::new(nodes.members()?, keyspaces, locations) })
}
