//! What a user's ConfigMap or Secret says, however it was spelled.

use scylla_api::yaml;
use scylla_protocol::files::{SNITCH_CONFIG, USER_CONFIG};
use serde_json::{Map, Value};

use super::config::{AGENT_CONFIG_KEY, read_agent_config, secret_text};
use crate::Fingerprint;
use crate::scylla::{Hidden, Kind};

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
}

/// What a config object comes to.
#[derive(Clone, Default)]
pub struct Reading {
    /// Absent if it says nothing, as a missing object does. The token is no part of it, since agents
    /// take up a new one as they run.
    pub(crate) meaning: Option<Fingerprint>,
    pub(crate) token: Option<Hidden>,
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
    let meaning = (!settings.is_empty()).then(|| Fingerprint::of(&settings.into()));
    Ok(Reading { meaning, token: token.map(Hidden::from) })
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
                (!settings.is_empty()).then(|| settings.into())
            }
            SNITCH_CONFIG => dc_suffix(file).map(Value::from),
            _ => Some(file.trim_start_matches('\u{feff}').trim_end().lines().collect()),
        };
        files.extend(content.map(|content| (name.clone(), content)));
    }
    Ok(files)
}

pub(crate) fn dc_suffix(file: &str) -> Option<&str> {
    file.trim_start_matches('\u{feff}').lines().rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "dc_suffix").then(|| value.trim())
    })
}
