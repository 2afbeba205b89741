//! ScyllaDB's config files.

use scylla_api::Flag;
use scylla_api::yaml::{self, YamlError};
use scylla_protocol::files::{BUNDLE, INTERNODE_DIR};
use scylla_protocol::security::{Authentication, Internode, PlainPorts, Security};
use serde_json::{Map, Value, json};

use crate::scylla::Hidden;
use crate::scylla::observed::{Choices, LiveSettings, dc_suffix, is_live, setting_of};

/// The settings that a member's `scylla.yaml` is made from, each laid over the one before.
#[derive(Clone)]
pub struct ConfigFiles {
    /// The image's and the operator's.
    base: Map<String, Value>,
    user: Map<String, Value>,
    flags: Vec<Flag>,
    security: Security,
}

impl ConfigFiles {
    /// Reads the image's file, the operator's and the user's.
    pub fn read(
        [image, managed, user]: [&str; 3],
        flags: Vec<Flag>,
        security: Security,
    ) -> Result<Self, YamlError> {
        let base = lay_over(yaml::read_map(image)?, yaml::read_map(managed)?);
        Ok(Self { base, user: yaml::read_map(user)?, flags, security })
    }

    /// What the user's file and flags decide about security.
    pub fn choices(&self) -> Choices {
        Choices::of_file(&self.user).with_flags(&self.flags)
    }

    /// The user's settings that ScyllaDB takes as it runs.
    pub fn live_settings(&self) -> Map<String, Value> {
        self.live_among(self.user.clone())
    }

    /// Of those, as the controller reckons it.
    pub fn live_fingerprint(&self) -> String {
        LiveSettings::fingerprint(&self.live_settings())
    }

    /// Takes those from a later version of the user's file, and leaves the rest of it.
    pub fn take_live_settings(&mut self, later: &str) -> Result<(), YamlError> {
        let live = self.live_among(yaml::read_map(later)?);
        self.user.extend(live);
        Ok(())
    }

    fn live_among(&self, mut settings: Map<String, Value>) -> Map<String, Value> {
        settings.retain(|name, value| {
            is_live(name, value) && self.flags.iter().all(|flag| setting_of(flag) != *name)
        });
        settings
    }

    /// `superuser` is the name and the password's hash of the role that ScyllaDB makes if it has none.
    pub fn settings(&self, superuser: Option<&(String, Hidden)>) -> Map<String, Value> {
        let (security, choices) = (self.security, self.choices());
        let mut settings =
            lay_over(lay_over(self.base.clone(), self.of_security(&choices)), self.user.clone());
        let is_users = security.authentication == Authentication::None && choices.superuser.is_some();
        if let Some((name, hash)) = superuser.filter(|_| !is_users) {
            settings.insert("auth_superuser_name".into(), name.as_str().into());
            settings.insert("auth_superuser_salted_password".into(), hash.expose().into());
        }
        // ScyllaDB opens a plain port only if its setting is there.
        if security.plain_ports == PlainPorts::Closed {
            settings.retain(|name, _| {
                name != "native_transport_port" && name != "native_shard_aware_transport_port"
            });
            settings = lay_over(settings, object(json!({"client_encryption_options": {"enabled": true}})));
        }
        settings
    }

    fn of_security(&self, choices: &Choices) -> Map<String, Value> {
        let options = json!({"require_client_auth": self.security.client_certificates});
        let mut settings = object(json!({"client_encryption_options": options}));
        let classes = match self.security.authentication {
            // With no logins, an authorizer would keep ScyllaDB from booting.
            _ if choices.authentication == Some(Authentication::None) => None,
            Authentication::None => None,
            Authentication::Transitional => Some([
                "com.scylladb.auth.TransitionalAuthenticator",
                "com.scylladb.auth.TransitionalAuthorizer",
            ]),
            Authentication::Password => Some(["PasswordAuthenticator", "CassandraAuthorizer"]),
        };
        let names = ["authenticator", "authorizer"].map(String::from);
        settings.extend(names.into_iter().zip(classes.into_iter().flatten().map(Value::from)));
        let mode = match self.security.internode {
            Internode::None => return settings,
            Internode::Listening => "none",
            Internode::Transitional => "transitional",
            Internode::All => "all",
        };
        let options = json!({
            "internode_encryption": mode,
            "certificate": format!("{INTERNODE_DIR}/tls.crt"),
            "keyfile": format!("{INTERNODE_DIR}/tls.key"),
            "truststore": format!("{INTERNODE_DIR}/{BUNDLE}"),
            "require_client_auth": true,
        });
        settings.insert("server_encryption_options".into(), options);
        settings
    }
}

/// Whether ScyllaDB shows the value that it was given. It keeps some numbers in single precision.
pub fn is_same_value(given: &Value, shown: &Value) -> bool {
    match given.as_f64().zip(shown.as_f64()) {
        Some((given, shown)) => (given - shown).abs() <= given.abs() * 1e-5,
        None => given == shown,
    }
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

/// A later file replaces a top-level key whole, except that it may change single TLS options.
pub(crate) fn lay_over(mut merged: Map<String, Value>, later: Map<String, Value>) -> Map<String, Value> {
    for (name, value) in later {
        match (merged.get_mut(&name), value) {
            (Some(Value::Object(earlier)), Value::Object(options))
                if name.ends_with("_encryption_options") =>
            {
                // With a certificate of its own it is a whole set-up, whose clients our truststore would lock out.
                earlier.retain(|option, _| option == "enabled" || !options.contains_key("certificate"));
                earlier.extend(options);
            }
            // All its options are commented out.
            (Some(_), Value::Null) if name.ends_with("_encryption_options") => {}
            (_, value) => _ = merged.insert(name, value),
        }
    }
    merged
}

/// The spec names the datacenter and rack, so only `dc_suffix` is taken from the user's file.
pub fn merge_snitch_config(managed: &str, user: &str) -> String {
    let suffix = dc_suffix(user).map(|suffix| format!("dc_suffix={suffix}\n"));
    format!("{managed}{}", suffix.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(files: &[&str]) -> Value {
        files.iter().map(|file| yaml::read_map(file).unwrap()).fold(Map::new(), lay_over).into()
    }

    #[test]
    fn the_user_wins_and_keys_are_replaced_whole() {
        let files = ["a: image\nb: image\nc: {x: 1}", "b: ours\nc: {y: 2}", "c: {z: 3}"];
        assert_eq!(merged(&files), json!({"a": "image", "b": "ours", "c": {"z": 3}}));
    }

    #[test]
    fn one_tls_option_changes_alone_but_a_certificate_brings_its_own_options() {
        let ours = "client_encryption_options: {enabled: true, certificate: a, require_client_auth: true}";
        let options = |user: &str| {
            merged(&[ours, &format!("client_encryption_options: {user}")])["client_encryption_options"].take()
        };
        assert_eq!(
            options("{require_client_auth: false}"),
            json!({"enabled": true, "certificate": "a", "require_client_auth": false})
        );
        assert_eq!(options("\n  # enabled: false"), options("{}"));
        assert_eq!(options("{certificate: b}"), json!({"enabled": true, "certificate": "b"}));
    }

    #[test]
    fn files_as_people_save_them_mean_the_same() {
        for file in ["\u{feff}a: {b: 1}", "---\r\n# note\r\na:\r\n  b: 1\r\n", "a:\n  <<: &base {b: 1}\n"] {
            assert_eq!(merged(&["k: 0", file]), json!({"k": 0, "a": {"b": 1}}), "{file:?}");
        }
        for blank in ["", "# nothing\n", "---\n"] {
            assert_eq!(merged(&["k: 0", blank]), json!({"k": 0}), "{blank:?}");
        }
    }

    #[test]
    fn the_user_cannot_move_a_member_to_another_rack() {
        let merged =
            merge_snitch_config("dc=d\nrack=r\n", "rack=other\r\n# dc_suffix=no\r\ndc_suffix = _x\r\n");
        assert_eq!(merged, "dc=d\nrack=r\ndc_suffix=_x\n");
    }

    #[test]
    fn the_spec_closes_the_plain_ports_whatever_the_file_says() {
        let security = Security { plain_ports: PlainPorts::Closed, ..Security::default() };
        let user = "native_transport_port: 9043\nclient_encryption_options: {enabled: false}";
        let files =
            ConfigFiles::read(["native_shard_aware_transport_port: 19042", "", user], vec![], security);
        let options = json!({"enabled": true, "require_client_auth": true});
        assert_eq!(json!(files.unwrap().settings(None)), json!({"client_encryption_options": options}));
    }

    #[test]
    fn a_reload_takes_only_what_is_live_and_has_no_flag() {
        let flags = scylla_api::parse_scylla_args("--request-timeout-in-ms=1").unwrap();
        let mut files = ConfigFiles::read(["", "", "num_tokens: 1"], flags, Security::default()).unwrap();
        let later = "num_tokens: 2\nrequest_timeout_in_ms: 2\nread_request_timeout_in_ms: 3\ncache_index_pages: no way";
        files.take_live_settings(later).unwrap();
        assert_eq!(json!(files.user), json!({"num_tokens": 1, "read_request_timeout_in_ms": 3}));
    }
}
