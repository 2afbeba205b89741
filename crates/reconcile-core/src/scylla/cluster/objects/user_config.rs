//! The user's config objects. Pods mount our last good copy, never the original.

use scylla_api::{names, yaml};
use scylla_protocol::files::{SNITCH_CONFIG, USER_CONFIG};
use serde_json::{Map, Value};

use super::lazy::LazyManifest;
use super::manifests::{ConfigMeanings, DesiredObjects};
use crate::Fingerprint;
use crate::scylla::cluster::model::groups;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::node::dc_suffix;
use crate::scylla::observed::{
    AGENT_CONFIG_KEY, Object, USUAL_CONFIG_NAMES, config_sources, read_agent_config, secret_text,
};
use crate::scylla::{Hidden, Kind, ObjectKey};

pub struct UserConfigs<'w> {
    pub copies: Vec<LazyManifest<'w>>,
    /// For each rack of the spec.
    pub meanings: Vec<ConfigMeanings>,
    /// False if a config is broken, deleted or can't be copied, and there is no earlier copy to go by.
    pub are_usable: bool,
    /// The agents' token: the user's, else the current one, else a new one.
    pub token: Hidden,
}

/// What a config object says, however it was spelled.
#[derive(Default)]
struct Reading {
    /// Absent if it says nothing, as a missing object does. The token is no part of it, since agents
    /// take up a new one as they run.
    meaning: Option<Fingerprint>,
    token: Option<Hidden>,
}

pub fn read<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>) -> UserConfigs<'w> {
    let (mut copies, mut meanings, mut are_usable, mut users_token) = (Vec::new(), Vec::new(), true, None);
    let (world, racks) = (planner.world, &desired.spec.datacenter.racks);
    let copy_of = |kind: Kind, rack| kind.named(names::user_config_copy(&desired.stateful_set_name(rack)));
    let is_copied = |source: &ObjectKey| {
        let mut users = racks.iter().filter(|rack| config_sources(rack).contains(source));
        users.any(|rack| world.objects.contains_key(&copy_of(source.kind, rack)))
    };
    for (index, rack) in racks.iter().enumerate() {
        let [config, agent_config] = config_sources(rack).map(|source| {
            let (kind, original) = (source.kind, planner.user_config(&source));
            let (copy_key, group) = (copy_of(kind, rack), groups::config(&rack.name));
            let copy = world.objects.get(&copy_key);
            match original.map(|original| (original, interpret(kind, original))) {
                // Members keep the last good copy, as they do if the original is broken.
                Some((_, Ok(_))) if planner.model.is_held(&group) => are_usable &= copy.is_some(),
                Some((original, Ok(reading))) => {
                    let (content, meaning) = ((&original["data"], &original["binaryData"]), reading.meaning);
                    let build = move || desired.user_config_copy(rack, kind, original, meaning);
                    copies.push(LazyManifest::new(group, copy_key, content, build));
                    return reading;
                }
                Some((_, Err(why))) => {
                    are_usable &= copy.is_some();
                    let effect = if copy.is_some() { "Members keep the last good copy" } else { "No member is added" };
                    planner.problem("InvalidConfig", format!("{source}: {why}. {effect} until it is fixed."));
                }
                None if is_copied(&source) => {
                    // A new rack would lack what the others have, such as authentication.
                    are_usable &= copy.is_some();
                    let message = format!(
                        "{source} does not exist, so members keep the last good copy. Create it, empty if its \
                         settings should go."
                    );
                    planner.problem("ConfigMissing", message);
                }
                None if USUAL_CONFIG_NAMES.contains(&source.name.as_str()) => {}
                None => {
                    let message = format!(
                        "{source} does not exist, so rack {} runs without it. Create it, or correct the name.",
                        rack.name
                    );
                    planner.problem("ConfigMissing", message);
                }
            }
            copy.map_or_else(Reading::default, |copy| Reading { meaning: copy.meaning, token: copy.token().cloned() })
        });
        meanings.push([config.meaning, agent_config.meaning]);
        if index == 0 {
            users_token = agent_config.token;
        }
    }
    let current =
        planner.look_up(&Kind::Secret.named(names::auth_token(desired.name()))).and_then(Object::token);
    // During a migration the agents don't take up a new token, and we read the ring through them.
    let users_token = users_token.filter(|_| !planner.model.is_migrating || current.is_none());
    let token = users_token.or(current.cloned()).unwrap_or_else(|| new_token(&planner.world.entropy).into());
    UserConfigs { copies, meanings, are_usable, token }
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
        Some(line) => format!("{AGENT_CONFIG_KEY} is not valid YAML at line {line}"),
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
                let settings =
                    yaml::read_map(file).map_err(|error| format!("{USER_CONFIG} can't be read: {error}"))?;
                (!settings.is_empty()).then(|| settings.into())
            }
            SNITCH_CONFIG => dc_suffix(file).map(Value::from),
            _ => Some(file.trim_start_matches('\u{feff}').trim_end().lines().collect()),
        };
        files.extend(content.map(|content| (name.clone(), content)));
    }
    Ok(files)
}

/// 128 characters, like the Go operator's.
fn new_token(entropy: &[u8; 32]) -> String {
    [b"first", b"other"].map(|half| blake3::keyed_hash(entropy, half).to_hex().to_string()).concat()
}
