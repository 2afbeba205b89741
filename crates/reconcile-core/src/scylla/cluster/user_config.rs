//! The user's config objects. Pods mount our last good copy, never the original.

use scylla_api::{names, yaml};
use serde_json::Value;

use super::objects::Wanted;
use super::pass::Pass;
use crate::scylla::Kind;
use crate::scylla::build::{AGENT_CONFIG_KEY, Blueprint};
use crate::scylla::node::files::USER_CONFIG;
use crate::scylla::observed::{Object, USUAL_CONFIG_NAMES, agent_token, config_sources};

pub(super) struct UserConfigs<'w> {
    pub copies: Vec<Wanted<'w>>,
    /// False if a config is broken and there is no earlier copy to go by.
    pub are_usable: bool,
    /// The agents' token: the user's, else the current one, else a new one.
    pub token: String,
}

pub(super) fn read<'w>(pass: &mut Pass<'w>, blueprint: Blueprint<'w>) -> UserConfigs<'w> {
    let mut configs = UserConfigs { copies: Vec::new(), are_usable: true, token: String::new() };
    let mut users_token = None;
    for (index, rack) in blueprint.spec.datacenter.racks.iter().enumerate() {
        for source in config_sources(rack) {
            let copy_key = source.kind.named(names::user_config_copy(&blueprint.stateful_set_name(rack)));
            let copy = pass.world.objects.get(&copy_key).map(AsRef::as_ref);
            let token = match pass
                .user_config(&source)
                .map(|original| (original, check(source.kind, original)))
            {
                Some((original, Ok(token))) => {
                    let (kind, content) = (source.kind, (&original["data"], &original["binaryData"]));
                    configs.copies.push(Wanted::new(blueprint, copy_key, content, move || {
                        blueprint.user_config_copy(rack, kind, original)
                    }));
                    token
                }
                Some((_, Err(why))) => {
                    configs.are_usable &= copy.is_some();
                    let effect =
                        if copy.is_some() { "Members keep the last good copy" } else { "No member is added" };
                    pass.plan
                        .problem("InvalidConfig", format!("{source}: {why}. {effect} until it is fixed."));
                    copy.and_then(Object::token).map(str::to_owned)
                }
                None => {
                    if copy.is_some() {
                        let message = format!(
                            "{source} does not exist, so members keep the last good copy. Create it, empty if its \
                             settings should go."
                        );
                        pass.plan.problem("ConfigMissing", message);
                    } else if !USUAL_CONFIG_NAMES.contains(&source.name.as_str()) {
                        let message = format!(
                            "{source} does not exist, so rack {} runs without it. Create it, or correct the name.",
                            rack.name
                        );
                        pass.plan.problem("ConfigMissing", message);
                    }
                    copy.and_then(Object::token).map(str::to_owned)
                }
            };
            if index == 0 && source.kind == Kind::Secret {
                users_token = token;
            }
        }
    }
    let current =
        pass.look_up(&Kind::Secret.named(names::auth_token(blueprint.name()))).and_then(Object::token);
    configs.token =
        users_token.or(current.map(str::to_owned)).unwrap_or_else(|| new_token(&pass.world.entropy));
    configs
}

/// Parses the config file, and gives the token if it is the agent's and has one.
fn check(kind: Kind, original: &Value) -> Result<Option<String>, String> {
    let file = |key: &str| original["data"][key].as_str().unwrap_or_default();
    if kind == Kind::Secret {
        // The parser's words may quote the secret.
        return agent_token(file(AGENT_CONFIG_KEY)).map_err(|error| match error.line() {
            Some(line) => format!("{AGENT_CONFIG_KEY} is not valid YAML at line {line}"),
            None => format!("{AGENT_CONFIG_KEY} is not one YAML document of `key: value` pairs"),
        });
    }
    match yaml::read_map(file(USER_CONFIG)) {
        Ok(_) => Ok(None),
        Err(error) => Err(format!("{USER_CONFIG} can't be read: {error}")),
    }
}

/// 128 characters, like the Go operator's.
fn new_token(entropy: &[u8; 32]) -> String {
    [b"first", b"other"].map(|half| blake3::keyed_hash(entropy, half).to_hex().to_string()).concat()
}
