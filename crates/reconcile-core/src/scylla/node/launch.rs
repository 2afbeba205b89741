//! ScyllaDB's flags.

use scylla_api::Flag;
use scylla_protocol::API_ADDRESS;

use super::start::StartConfig;

/// The image's entry point takes the last of each of these, where ScyllaDB would refuse the second.
const LAST_WINS: [&str; 8] = [
    "--cpuset",
    "--developer-mode",
    "--listen-address",
    "--memory",
    "--overprovisioned",
    "--reserve-memory",
    "--rpc-address",
    "--smp",
];
/// These are the entry point's own, and mean nothing to ScyllaDB.
const NOT_PASSED_ON: [&str; 3] = ["--disable-version-check", "--io-setup", "--overprovisioned"];

/// What ScyllaDB's arguments are made from.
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
    /// The file with the disk's measurements, if there is one.
    pub io_properties: Option<String>,
    /// The spec's `scyllaArgs`.
    pub user_flags: Vec<Flag>,
}

impl Launch {
    fn users(&self, name: &str) -> Option<&str> {
        let flag = self.user_flags.iter().rfind(|flag| flag.name == name)?;
        Some(flag.value.as_deref().unwrap_or_default())
    }

    fn is_on(&self, name: &str, otherwise: bool) -> bool {
        self.users(name).map_or(otherwise, |value| value == "1")
    }

    fn has_users_measurements(&self) -> bool {
        self.users("--io-properties").or(self.users("--io-properties-file")).is_some()
    }

    /// Outside of developer mode, ScyllaDB doesn't boot without measurements.
    pub fn must_measure_disk(&self) -> bool {
        !self.is_on("--developer-mode", self.developer_mode)
            && self.is_on("--io-setup", true)
            && self.io_properties.is_none()
            && !self.has_users_measurements()
    }

    /// The CPUs that ScyllaDB, and so a measurement of its disk, may run on.
    pub fn cpuset(&self) -> Option<&str> {
        self.users("--cpuset").or(self.allowed_cpus.as_deref())
    }

    /// The address that clients connect to from within the Pod.
    pub fn local_address(&self, start_config: &StartConfig) -> String {
        let bound = self.users("--rpc-address").filter(|address| !["0.0.0.0", "::"].contains(address));
        bound.unwrap_or(if start_config.is_ipv6 { "::1" } else { "127.0.0.1" }).to_owned()
    }

    /// The arguments. A user's flag replaces ours of the same name; validation has already refused
    /// those that carry the member's identity.
    pub fn arguments(&self, start_config: &StartConfig) -> Vec<String> {
        let any = if start_config.is_ipv6 { "::" } else { "0.0.0.0" };
        let listen = self.users("--listen-address").unwrap_or(any);
        let seeds: Vec<_> = start_config.seeds.iter().map(ToString::to_string).collect();
        let text = |text: &str| Some(text.to_owned());
        let ours = [
            ("--log-to-syslog", text("0")),
            ("--log-to-stdout", text("1")),
            ("--network-stack", text("posix")),
            ("--blocked-reactor-notify-ms", text("25")),
            ("--developer-mode", Some(u8::from(self.developer_mode).to_string())),
            ("--smp", Some(self.cpu_count.to_string())),
            ("--cpuset", self.allowed_cpus.clone()),
            ("--api-address", text(API_ADDRESS)),
            ("--listen-address", text(any)),
            ("--rpc-address", text(if start_config.is_ipv6 { any } else { listen })),
            ("--alternator-address", text(listen)),
            ("--enable-ipv6-dns-lookup", text("1").filter(|_| start_config.is_ipv6)),
            ("--prometheus-address", text(any)),
            ("--broadcast-address", Some(start_config.address.to_string())),
            ("--broadcast-rpc-address", Some(start_config.client_address.to_string())),
            ("--seed-provider-parameters", Some(format!("seeds={}", seeds.join(",")))),
            ("--io-properties-file", self.io_properties.clone().filter(|_| !self.has_users_measurements())),
        ];
        let ours = ours.into_iter().filter(|(name, _)| self.users(name).is_none());
        let is_passed_on = |(index, flag): &(usize, &Flag)| {
            let is_repeated = || self.user_flags[index + 1..].iter().any(|later| later.name == flag.name);
            !(NOT_PASSED_ON.contains(&&*flag.name) || (LAST_WINS.contains(&&*flag.name) && is_repeated()))
        };
        ours.filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .chain(
                self.is_on("--overprovisioned", !self.dedicated_cpus).then(|| "--overprovisioned".to_owned()),
            )
            .chain(self.user_flags.iter().enumerate().filter(is_passed_on).map(|(_, flag)| flag.to_string()))
            .chain(start_config.replacement_flags.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use scylla_protocol::Address;

    use super::*;

    fn with_flags(flags: &str) -> Launch {
        Launch {
            cpu_count: 4,
            user_flags: scylla_api::parse_scylla_args(flags).unwrap(),
            ..Launch::default()
        }
    }

    #[test]
    fn flags_are_explicit_and_given_once() {
        let launch = with_flags("--smp=2 --smp=1 --bare --io-setup=1 --network-stack=posix");
        let launch = Launch { io_properties: Some("/io".into()), ..launch };
        assert_eq!(
            launch.arguments(&cleared("10.0.0.1", "lb.example.com", "10.0.0.2")).join(" "),
            "--log-to-syslog=0 --log-to-stdout=1 --blocked-reactor-notify-ms=25 --developer-mode=0 \
             --api-address=127.0.0.1 --listen-address=0.0.0.0 --rpc-address=0.0.0.0 --alternator-address=0.0.0.0 \
             --prometheus-address=0.0.0.0 --broadcast-address=10.0.0.1 --broadcast-rpc-address=lb.example.com \
             --seed-provider-parameters=seeds=10.0.0.2,10.0.0.1 --io-properties-file=/io --overprovisioned --smp=1 \
             --bare --network-stack=posix"
        );
        let arguments = with_flags("--overprovisioned=0").arguments(&cleared("::1", "::1", "::2"));
        assert!(!arguments.concat().contains("overprovisioned"));
    }

    #[test]
    fn over_ipv6_the_api_stays_on_loopback() {
        let arguments = Launch::default().arguments(&cleared("fd00::1", "fd00::1", "fd00:0::2")).join(" ");
        let expected = "--api-address=127.0.0.1 --listen-address=:: --rpc-address=:: --alternator-address=:: \
                        --enable-ipv6-dns-lookup=1 --prometheus-address=:: --broadcast-address=fd00::1 \
                        --broadcast-rpc-address=fd00::1 --seed-provider-parameters=seeds=fd00::2,fd00::1";
        assert!(arguments.contains(expected), "{arguments}");
    }

    #[test]
    fn the_disk_is_measured_only_if_scylladb_would_not_boot_otherwise() {
        assert!(with_flags("").must_measure_disk());
        assert!(!Launch { io_properties: Some("/io".into()), ..with_flags("") }.must_measure_disk());
        for flag in ["--developer-mode=1", "--io-setup=0", "--io-properties-file=/own"] {
            assert!(!with_flags(flag).must_measure_disk(), "{flag}");
        }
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
            recovery: None,
            from_service: Vec::new(),
            external_seeds: Vec::new(),
            has_load_balancer: false,
        }
    }
}
