//! ScyllaDB's config files and flags.

use std::net::IpAddr;

use scylla_api::yaml::{self, YamlError};
use serde_json::{Map, Value};

/// Lays config files over each other. A later file replaces a top-level key whole.
pub fn merge_config(files: &[&str]) -> Result<Map<String, Value>, YamlError> {
    let mut merged = Map::new();
    for file in files {
        merged.extend(yaml::read_map(file)?);
    }
    Ok(merged)
}

/// The spec names the datacenter and rack, so only `dc_suffix` is taken from the user's file.
pub fn merge_snitch_config(managed: &str, user: &str) -> String {
    let suffix = user.trim_start_matches('\u{feff}').lines().rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "dc_suffix").then(|| format!("dc_suffix={}\n", value.trim()))
    });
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
    pub fn arguments(&self, address: IpAddr, seeds: &[IpAddr]) -> Vec<String> {
        let digit = |flag: bool| Some(u8::from(flag).to_string());
        let ours = [
            ("--developer-mode", digit(self.developer_mode)),
            ("--overprovisioned", digit(!self.dedicated_cpus)),
            ("--smp", Some(self.cpu_count.to_string())),
            ("--cpuset", self.allowed_cpus.clone()),
            ("--listen-address", Some("0.0.0.0".to_owned())),
            ("--prometheus-address", Some("0.0.0.0".to_owned())),
            ("--broadcast-address", Some(address.to_string())),
            ("--broadcast-rpc-address", Some(address.to_string())),
            ("--seeds", Some(seeds.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(","))),
            ("--io-setup", self.io_properties.as_ref().and(digit(false))),
            ("--io-properties-file", self.io_properties.clone()),
        ];
        let is_users = |name: &str| self.user_flags.iter().any(|flag| flag.split('=').next() == Some(name));
        let ours = ours.into_iter().filter(|(name, _)| !is_users(name));
        ours.filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .chain(self.user_flags.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(files: &[&str]) -> Value {
        merge_config(files).unwrap().into()
    }

    #[test]
    fn the_user_wins_and_keys_are_replaced_whole() {
        let files = ["a: image\nb: image\nc: {x: 1}", "b: ours\nc: {y: 2}", "c: {z: 3}"];
        assert_eq!(merged(&files), json!({"a": "image", "b": "ours", "c": {"z": 3}}));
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
        let (own, peer) = ("10.0.0.1".parse().unwrap(), "10.0.0.2".parse().unwrap());
        assert_eq!(
            launch.arguments(own, &[peer, own]).join(" "),
            "--developer-mode=0 --overprovisioned=1 --listen-address=0.0.0.0 --prometheus-address=0.0.0.0 \
             --broadcast-address=10.0.0.1 --broadcast-rpc-address=10.0.0.1 --seeds=10.0.0.2,10.0.0.1 \
             --io-setup=0 --io-properties-file=/io --smp=1 --bare"
        );
    }
}
