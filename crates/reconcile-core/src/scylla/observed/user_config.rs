//! What a user's ConfigMap or Secret says, however it was spelled.

use std::sync::Arc;

use scylla_api::{Flag, yaml};
use scylla_protocol::API_PORT;
use scylla_protocol::files::{SNITCH_CONFIG, USER_CONFIG};
use serde_json::{Map, Value, json};

use super::config::{AGENT_CONFIG_KEY, read_agent_config};
use crate::Fingerprint;
use crate::scylla::{Hidden, Kind, secret_text};

/// The sidecar gives ScyllaDB a flag for each of these, and a flag beats the file.
const OVERRIDDEN: [&str; 8] = [
    "api_address",
    "broadcast_address",
    "broadcast_rpc_address",
    "developer_mode",
    "listen_address",
    "prometheus_address",
    "rpc_address",
    "seed_provider",
];

/// A user's config object. It has no `Debug`, since it may hold secrets.
#[derive(Clone)]
pub struct UserConfig {
    /// As the API server returns it.
    pub object: Value,
    /// Or what is wrong with it. It lasts as long as the object's version.
    pub reading: Result<Reading, String>,
}

impl UserConfig {
    /// Parses its files, which can take a tenth of a second.
    pub fn read(kind: Kind, object: Value) -> Self {
        Self { reading: interpret(kind, &object), object }
    }

    /// Its reading, unless it can't be used, or nothing would read it. `flags` may name its files.
    pub(crate) fn usable(&self, kind: Kind, flags: &[Flag]) -> Result<&Reading, String> {
        let reading = self.reading.as_ref().map_err(String::clone)?;
        let keys = || {
            let parts = ["data", "binaryData"].into_iter().filter_map(|part| self.object[part].as_object());
            parts.flat_map(Map::keys).map(String::as_str)
        };
        let main = if kind == Kind::Secret { AGENT_CONFIG_KEY } else { USER_CONFIG };
        let is_read = |key: &str| {
            let is_named =
                |flag: &Flag| flag.value.as_ref().is_some_and(|path| path.ends_with(&format!("/{key}")));
            kind == Kind::ConfigMap && (key == SNITCH_CONFIG || flags.iter().any(is_named))
        };
        let is_yaml = |key: &str| [".yml", ".yaml"].iter().any(|end| key.to_lowercase().ends_with(end));
        let unread = keys().find(|key| !is_read(key) && (is_yaml(key) || !keys().any(is_read)));
        match unread.filter(|_| keys().all(|key| key != main)) {
            Some(key) => Err(format!(
                "nothing reads its key {key}. Name that {main}, or add an empty {main} beside it"
            )),
            None => Ok(reading),
        }
    }

    /// The entries of `cassandra-rackdc.properties` that are not taken.
    pub(crate) fn ignored_properties(&self) -> Vec<&str> {
        let entries = properties(self.object["data"][SNITCH_CONFIG].as_str().unwrap_or_default());
        entries.map(|(key, _)| key).filter(|key| ["dc", "rack", "prefer_local"].contains(key)).collect()
    }
}

/// What a config object comes to.
#[derive(Clone, Default)]
pub struct Reading {
    /// Absent if it says nothing, as a missing object does. The token is no part of it, since agents
    /// take up a new one as they run.
    pub(crate) meaning: Option<Fingerprint>,
    pub(crate) token: Option<Hidden>,
    /// What the meaning is of: a ConfigMap's files, or the agent's settings.
    pub(crate) content: Arc<Map<String, Value>>,
}

impl Reading {
    /// Those of `scylla.yaml`.
    pub(crate) fn settings(&self) -> Option<&Map<String, Value>> {
        self.content.get(USER_CONFIG)?.as_object()
    }

    /// The settings of `scylla.yaml` that a flag overrides: ours, or one of `flags`.
    pub(crate) fn overridden(&self, flags: &[Flag]) -> Vec<&str> {
        let names = self.settings().into_iter().flat_map(Map::keys);
        let has_flag =
            |name: &&str| OVERRIDDEN.contains(name) || flags.iter().any(|flag| setting_of(flag) == *name);
        names.map(String::as_str).filter(has_flag).collect()
    }

    /// Of the settings with which a member finds its data and its ring, unless all have their usual values.
    pub(crate) fn fixed_settings(&self, cluster: &str) -> Option<Fingerprint> {
        let usual = [
            ("cluster_name", json!(cluster)),
            ("commitlog_directory", json!("/var/lib/scylla/commitlog")),
            ("data_file_directories", json!(["/var/lib/scylla/data"])),
            ("endpoint_snitch", json!("GossipingPropertyFileSnitch")),
            ("workdir", json!("/var/lib/scylla")),
        ];
        let file = self.content.get(USER_CONFIG)?;
        let unusual = usual.into_iter().filter(|(name, value)| !file[name].is_null() && file[name] != *value);
        meaning(&unusual.map(|(name, _)| (name.to_owned(), file[name].clone())).collect())
    }

    /// The meaning of the rest, so that a setting without effect restarts nothing.
    pub(crate) fn meaning_without(&self, names: &[&str]) -> Option<Fingerprint> {
        let mut files = Map::clone(&self.content);
        if let Some(Value::Object(mut settings)) = files.remove(USER_CONFIG) {
            settings.retain(|name, _| !names.contains(&name.as_str()));
            files.extend((!settings.is_empty()).then(|| (USER_CONFIG.to_owned(), settings.into())));
        }
        meaning(&files)
    }
}

/// The name that a flag's setting has in `scylla.yaml`.
pub(crate) fn setting_of(flag: &Flag) -> String {
    flag.name.trim_start_matches('-').replace('-', "_")
}

fn meaning(content: &Map<String, Value>) -> Option<Fingerprint> {
    (!content.is_empty()).then(|| Fingerprint::of(&content.clone().into()))
}

pub(crate) fn config_meaning(kind: Kind, object: &Value) -> Result<Option<Fingerprint>, String> {
    interpret(kind, object).map(|reading| reading.meaning)
}

fn interpret(kind: Kind, original: &Value) -> Result<Reading, String> {
    let (token, settings) = if kind == Kind::Secret {
        interpret_agent_config(&original["data"][AGENT_CONFIG_KEY])?
    } else {
        (None, interpret_scylla_config(original)?)
    };
    Ok(Reading { meaning: meaning(&settings), token: token.map(Hidden::from), content: settings.into() })
}

fn interpret_agent_config(encoded: &Value) -> Result<(Option<String>, Map<String, Value>), String> {
    let file = secret_text(encoded).or(encoded.is_null().then(String::new));
    let file = file.ok_or_else(|| format!("{AGENT_CONFIG_KEY} is not UTF-8 text"))?;
    // The parser's words may quote the secret.
    read_agent_config(&file).map_err(|error| match error.line() {
        Some(line) => format!("{AGENT_CONFIG_KEY} is not valid YAML, or is too large, at line {line}"),
        None => format!("{AGENT_CONFIG_KEY} is not one YAML document of `key: value` pairs"),
    })
}

/// Each file that says something, by name. `scylla.yaml` may name its neighbours, so they count too.
fn interpret_scylla_config(original: &Value) -> Result<Map<String, Value>, String> {
    let mut files = original["binaryData"].as_object().cloned().unwrap_or_default();
    if let Some(name) = [USER_CONFIG, SNITCH_CONFIG].into_iter().find(|name| files.contains_key(*name)) {
        return Err(format!("{name} is under binaryData, as a file that isn't UTF-8 text is"));
    }
    for (name, file) in original["data"].as_object().into_iter().flatten() {
        let file = file.as_str().unwrap_or_default();
        let content = match name.as_str() {
            USER_CONFIG => {
                let settings = yaml::read_map(file).map_err(|error| {
                    let place = error.line().map(|line| format!(" at line {line}"));
                    format!("{USER_CONFIG} can't be read{}: {error}", place.unwrap_or_default())
                })?;
                check_stays_reachable(&settings)?;
                (!settings.is_empty()).then(|| settings.into())
            }
            SNITCH_CONFIG => dc_suffix(file).map(Value::from),
            _ => Some(file.trim_start_matches('\u{feff}').trim_end().lines().collect()),
        };
        files.extend(content.map(|content| (name.clone(), content)));
    }
    Ok(files)
}

/// With any other value of these, the sidecar would never find a member that serves.
fn check_stays_reachable(settings: &Map<String, Value>) -> Result<(), String> {
    let port = API_PORT.to_string();
    let needed = [
        ("api_port", &*port),
        ("join_ring", "true"),
        ("maintenance_mode", "false"),
        ("start_native_transport", "true"),
    ];
    for (name, needed) in needed {
        if settings.get(name).is_some_and(|value| !value.is_null() && plain_value(value) != needed) {
            return Err(format!(
                "{name} in {USER_CONFIG} would cut the operator off from ScyllaDB. Remove it"
            ));
        }
    }
    Ok(())
}

/// One spelling for each value, since ScyllaDB reads `"true"`, `yes` and `1` alike.
pub(crate) fn plain_value(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    match text.as_str() {
        "1" | "on" | "y" | "yes" => "true".to_owned(),
        "0" | "off" | "n" | "no" => "false".to_owned(),
        _ => text,
    }
}

fn properties(file: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let entries = file.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
    entries.map(|(key, value)| (key.trim(), value.trim()))
}

pub(crate) fn dc_suffix(file: &str) -> Option<&str> {
    properties(file).rfind(|(key, _)| *key == "dc_suffix").map(|(_, value)| value)
}
