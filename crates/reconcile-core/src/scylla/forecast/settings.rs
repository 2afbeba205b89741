//! Which of ScyllaDB's and the agent's settings an edit changes, and whether that lowers security.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::Flag;
use scylla_protocol::files::USER_CONFIG;
use scylla_protocol::security::{Security, User};
use serde_json::{Map, Value, json};

use super::report::Setting;
use crate::scylla::cluster::cql_config;
use crate::scylla::node::lay_over;
use crate::scylla::observed::{Cluster, UserConfig, config_sources, is_live, plain_value, setting_of};
use crate::scylla::{Kind, ObjectKey};

/// The user's config objects.
pub(super) type Configs = BTreeMap<ObjectKey, Value>;
/// By their paths, such as `client_encryption_options.enabled`.
type Settings = BTreeMap<String, Value>;

/// Each pair is of a ScyllaCluster and its configs, before and after the edit.
pub(super) fn compare(old: (&Value, &Configs), new: (&Value, &Configs)) -> Vec<Setting> {
    let [before, after] = [old.0, new.0].map(Cluster::read);
    let (Ok(before), Ok(after)) = (&before.spec, &after.spec) else { return Vec::new() };
    let mut found = Vec::new();
    for rack in &after.spec.datacenter.racks {
        let Some(earlier) = before.spec.datacenter.racks.iter().find(|own| own.name == rack.name) else {
            continue;
        };
        for (from, to) in config_sources(earlier).into_iter().zip(config_sources(rack)) {
            // Members keep the last good copy of a config that can't be used.
            let Some(files) = read(&from, old.1, &before.flags).zip(read(&to, new.1, &after.flags)) else {
                continue;
            };
            let flags =
                if to.kind == Kind::Secret { [&[][..]; 2] } else { [&before.flags[..], &after.flags[..]] };
            for setting in differences(&to, files.into(), flags) {
                if !found.contains(&setting) {
                    found.push(setting);
                }
            }
        }
    }
    found
}

/// The parts of `spec.security` that are weaker `after` the steps.
pub(super) fn lowered(before: Security, after: Security) -> impl Iterator<Item = Setting> {
    let parts = [
        ("authentication", after.authentication < before.authentication, json!(["Password", "None"])),
        ("internodeEncryption", after.internode < before.internode, json!(["All", "None"])),
        ("clientEncryption", after.plain_ports < before.plain_ports, json!(["Required", "Optional"])),
        (
            "requireClientCertificates",
            before.client_certificates && !after.client_certificates,
            json!([true, false]),
        ),
        ("runAsNonRoot", before.user != User::Root && after.user == User::Root, json!([true, false])),
    ];
    parts.into_iter().filter(|(_, is_lower, _)| *is_lower).map(|(name, _, values)| Setting {
        source: "spec.security".to_owned(),
        name: name.to_owned(),
        from: values[0].clone(),
        to: values[1].clone(),
        lowers_security: true,
        is_live: false,
    })
}

fn read(key: &ObjectKey, configs: &Configs, flags: &[Flag]) -> Option<Settings> {
    let config = UserConfig::read(key.kind, configs.get(key).cloned().unwrap_or_default());
    let reading = config.usable(key.kind, flags).ok()?;
    let (mut content, overridden, mut settings) =
        (Map::clone(&reading.content), reading.overridden(flags), Settings::new());
    if key.kind == Kind::Secret {
        content.extend(reading.token.iter().map(|token| ("auth_token".to_owned(), token.expose().into())));
        flatten("", content.into(), &mut settings);
    } else {
        let object =
            |value: Option<Value>| value.and_then(|value| value.as_object().cloned()).unwrap_or_default();
        let mut file = object(content.remove(USER_CONFIG));
        file.retain(|name, _| !overridden.contains(&name.as_str()));
        flatten("", lay_over(object(Some(cql_config())), file).into(), &mut settings);
        settings.extend(content.into_iter().map(|(name, file)| (format!("{FILE}{name}"), file)));
    }
    Some(settings)
}

/// Starts the name of a whole file among the settings.
const FILE: &str = "the file ";

fn flatten(path: &str, value: Value, settings: &mut Settings) {
    match value {
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields
                .into_iter()
                .for_each(|(name, field)| flatten(&format!("{path}{dot}{name}"), field, settings));
        }
        Value::Null => {}
        value => _ = settings.insert(path.to_owned(), value),
    }
}

/// A flag has a line of its own among the changed fields, so here it is listed only if it lowers security.
fn differences(source: &ObjectKey, files: [Settings; 2], flags: [&[Flag]; 2]) -> Vec<Setting> {
    let [old, new] = [0, 1].map(|side| {
        let given =
            flags[side].iter().map(|flag| (setting_of(flag), flag.value.as_deref().unwrap_or("true").into()));
        files[side].clone().into_iter().chain(given).collect::<Settings>()
    });
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let describe = |name: &String| {
        let (from, to, is_in_file) = (old.get(name), new.get(name), files[0].get(name) != files[1].get(name));
        let lowers_security = source.kind == Kind::ConfigMap
            && (strength(name, to) < strength(name, from)
                || !audited(name, from).is_subset(&audited(name, to)));
        let is_hidden = source.kind == Kind::Secret || name.starts_with(FILE) || may_be_secret(name);
        // A list may hold a map with a password.
        let shown = |value: &Value| if is_hidden || value.is_array() { HIDDEN.into() } else { value.clone() };
        (from != to && (is_in_file || lowers_security)).then(|| Setting {
            source: if is_in_file { source.to_string() } else { "spec.scyllaArgs".to_owned() },
            name: name.clone(),
            from: from.map(shown).unwrap_or_default(),
            to: to.map(shown).unwrap_or_default(),
            lowers_security,
            is_live: source.kind == Kind::ConfigMap && is_in_file && to.is_some_and(|to| is_live(name, to)),
        })
    };
    names.into_iter().filter_map(describe).collect()
}

pub(super) const HIDDEN: &str = "<hidden>";

pub(super) fn may_be_secret(name: &str) -> bool {
    let is_key = name.contains("key") && !name.contains("keyspace");
    is_key
        || ["credential", "pass", "secret"].iter().any(|word| name.contains(word))
        || name.ends_with("token")
}

/// How well a setting's value protects the cluster. Only the order counts, and `None` is its default.
fn strength(name: &str, value: Option<&Value>) -> u8 {
    let value = value.map(plain_value);
    let is = |word: &str| value.as_deref() == Some(word);
    let has = |word: &str| value.as_deref().is_some_and(|value| value.contains(word));
    match name {
        "authenticator" | "authorizer" if value.is_none() || has("allowall") => 0,
        "authenticator" | "authorizer" => 2 - u8::from(has("transitional")),
        "server_encryption_options.internode_encryption" => {
            let levels = ["transitional", "dc", "rack", "all"];
            levels.into_iter().zip(1..).find(|(level, _)| is(level)).map_or(0, |(_, strength)| strength)
        }
        "client_encryption_options.require_client_auth" => {
            2 * u8::from(is("true")) + u8::from(is("optional"))
        }
        "client_encryption_options.enabled"
        | "server_encryption_options.require_client_auth"
        | "system_info_encryption.enabled"
        | "user_info_encryption.enabled" => is("true").into(),
        // The spec decides where the file doesn't.
        "alternator_enforce_authorization" => 1 + u8::from(is("true")) - u8::from(is("false")),
        "audit" => 1 + u8::from(value.is_some()) - 2 * u8::from(is("none")),
        // A port of 0 is closed.
        "native_transport_port" | "native_shard_aware_transport_port" => is("false").into(),
        "native_transport_port_ssl" => 1 - u8::from(is("false")),
        "alternator_port" => (value.is_none() || is("false")).into(),
        "maintenance_socket" => (value.is_none() || is("ignore")).into(),
        _ => 0,
    }
}

/// The entries of a setting that lists what is audited.
fn audited(name: &str, value: Option<&Value>) -> BTreeSet<String> {
    let list = match name {
        "audit_categories" => value.map_or("dcl,ddl,auth".to_owned(), plain_value),
        "audit_keyspaces" | "audit_tables" => value.map(plain_value).unwrap_or_default(),
        _ => String::new(),
    };
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
}
