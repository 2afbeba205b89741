//! ScyllaDB's config files and flags.

use scylla_api::yaml::{self, YamlError};
use scylla_protocol::API_ADDRESS;
use serde_json::{Map, Value};

use super::start::StartConfig;

use crate::scylla::observed::dc_suffix;

/// Lays config files over each other. A later file replaces a top-level key whole, except that it may change
/// single TLS options.
pub fn merge_config(files: &[&str]) -> Result<Map<String, Value>, YamlError> {
    files.iter().try_fold(Map::new(), |merged, file| Ok(lay_over(merged, yaml::read_map(file)?)))
}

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

/// What the arguments of the image's entrypoint are made from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Launch {
    /// The spec's `developerMode`.
    pub developer_mode: bool,
    /// Whether the Pod is in the Guaranteed QoS class.
    pub dedicated_cpus: bool,
    /// The container's CPU limit, rounded up.
    pub cpu_count: u32,
    /// The CPUs that the container may run on, such as `0-3,8`.
    pub allowed_cpus: Option<String>,
    /// The disk's measurements from an earlier start, if there are any.
    pub io_properties: Option<String>,
    /// The spec's `scyllaArgs`, one `--name` or `--name=value` each.
    pub user_flags: Vec<String>,
}

impl Launch {
    /// The arguments. A user's flag replaces ours of the same name; validation has already refused
    /// those that carry the member's identity.
    pub fn arguments(&self, start_config: &StartConfig) -> Vec<String> {
        let any = Some(if start_config.is_ipv6 { "::" } else { "0.0.0.0" }.to_owned());
        let seeds: Vec<_> = start_config.seeds.iter().map(ToString::to_string).collect();
        let digit = |flag: bool| Some(u8::from(flag).to_string());
        let ours = [
            ("--developer-mode", digit(self.developer_mode)),
            ("--overprovisioned", digit(!self.dedicated_cpus)),
            ("--smp", Some(self.cpu_count.to_string())),
            ("--cpuset", self.allowed_cpus.clone()),
            ("--api-address", Some(API_ADDRESS.to_owned())),
            ("--listen-address", any.clone()),
            ("--rpc-address", any.clone().filter(|_| start_config.is_ipv6)),
            ("--enable-ipv6-dns-lookup", digit(true).filter(|_| start_config.is_ipv6)),
            ("--prometheus-address", any),
            ("--broadcast-address", Some(start_config.address.to_string())),
            ("--broadcast-rpc-address", Some(start_config.client_address.to_string())),
            ("--seeds", Some(seeds.join(","))),
            ("--io-setup", self.io_properties.as_ref().and(digit(false))),
            ("--io-properties-file", self.io_properties.clone()),
        ];
        let is_users = |name: &str| self.user_flags.iter().any(|flag| flag.split('=').next() == Some(name));
        let ours = ours.into_iter().filter(|(name, _)| !is_users(name));
        ours.filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .chain(self.user_flags.clone())
            .chain(start_config.replacement_flags.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use scylla_protocol::Address;

    fn merged(files: &[&str]) -> Value {
        merge_config(files).unwrap().into()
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
    fn flags_are_explicit_and_given_once() {
        let user_flags = vec!["--smp=1".to_owned(), "--bare".to_owned()];
        let launch =
            Launch { cpu_count: 4, io_properties: Some("/io".into()), user_flags, ..Launch::default() };
        assert_eq!(
            launch.arguments(&cleared("10.0.0.1", "lb.example.com", "10.0.0.2")).join(" "),
            "--developer-mode=0 --overprovisioned=1 --api-address=127.0.0.1 --listen-address=0.0.0.0 \
             --prometheus-address=0.0.0.0 --broadcast-address=10.0.0.1 --broadcast-rpc-address=lb.example.com \
             --seeds=10.0.0.2,10.0.0.1 --io-setup=0 --io-properties-file=/io --smp=1 --bare"
        );
    }

    #[test]
    fn over_ipv6_the_api_stays_on_loopback() {
        let arguments = Launch::default().arguments(&cleared("fd00::1", "fd00::1", "fd00:0::2")).join(" ");
        let expected = "--api-address=127.0.0.1 --listen-address=:: --rpc-address=:: --enable-ipv6-dns-lookup=1 \
                        --prometheus-address=:: --broadcast-address=fd00::1 --broadcast-rpc-address=fd00::1 \
                        --seeds=fd00::2,fd00::1";
        assert!(arguments.ends_with(expected), "{arguments}");
    }

    fn cleared(own: &str, for_clients: &str, peer: &str) -> StartConfig {
        let [address, client_address, peer] =
            [own, for_clients, peer].map(|text| Address::parse(text).unwrap());
        StartConfig {
            is_ipv6: own.contains(':'),
            name: "me".into(),
            seeds: vec![peer, address.clone()],
            address,
            client_address,
            volume: String::new(),
            replacement_flags: Vec::new(),
            host_id: None,
            from_service: Vec::new(),
            external_seeds: Vec::new(),
            has_load_balancer: false,
        }
    }
}
