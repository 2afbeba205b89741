//! scylla.yaml with the flags over it, checked and typed.

mod ports;

use std::fs;
use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::flags::Flags;
use super::log;
use super::ring::{HostId, is_uuid};
use crate::host::{self, Settings};
pub use ports::{ClientPort, InternodeTls, Protocol};

pub const DEFAULT_FILE: &str = "/etc/scylla/scylla.yaml";

#[derive(Clone, Copy, PartialEq)]
pub enum Authenticator {
    AllowAll,
    /// Asks for a login, and takes a wrong one for an anonymous client's.
    Transitional,
    Password,
}

pub struct Config {
    file: PathBuf,
    pub settings: Settings,
    pub authenticator: Authenticator,
    pub has_authorizer: bool,
    /// The role that is made at the first boot, and its password's hash.
    pub superuser: (String, Option<String>),
    pub internode_tls: InternodeTls,
    pub cluster_name: String,
    pub snitch: String,
    pub dc: String,
    pub rack: String,
    pub seeds: Vec<String>,
    pub broadcast_address: String,
    pub internode: (String, u16),
    pub api: (String, u16),
    pub client_ports: Vec<ClientPort>,
    pub alternator_enforces_authorization: bool,
    pub replaces: Option<HostId>,
    pub ignored_dead_nodes: Vec<String>,
    pub enforces_rack_rule: bool,
    pub forces_gossip: bool,
}

pub fn workdir(settings: &Settings) -> PathBuf {
    text(settings, "workdir").unwrap_or("/var/lib/scylla".into()).into()
}

/// Where the entrypoint and the database meet. Its content ends with the container.
pub fn run_dir() -> PathBuf {
    std::env::var_os("STAND_IN_RUN_DIR").unwrap_or("/tmp".into()).into()
}

/// Only one who starts the database without the entrypoint names another folder.
pub fn folder() -> Option<PathBuf> {
    std::env::var_os("SCYLLA_CONF").map(PathBuf::from)
}

/// The release that the image claims to be.
pub fn version() -> String {
    std::env::var("STAND_IN_VERSION").unwrap_or("2026.1.3".into())
}

pub fn comma_list(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

impl Config {
    pub fn load(flags: &Flags) -> Result<Self> {
        let file = flags.get("options-file").map(PathBuf::from);
        let file = file.or(folder().map(|folder| folder.join("scylla.yaml"))).unwrap_or(DEFAULT_FILE.into());
        let mut settings = host::read_yaml(&file)?;
        settings
            .retain(|name, value| check_setting(name, value).inspect_err(|why| pass_over(name, why)).is_ok());
        settings.extend(flags.iter().map(|(name, value)| (name.replace('-', "_"), value.as_str().into())));
        check_resources(&settings)?;
        check_address_family(&settings)?;

        let address = |key| text(&settings, key).unwrap_or("localhost".into());
        let (listen, rpc) = (address("listen_address"), address("rpc_address"));
        let broadcast_address = text(&settings, "broadcast_address").unwrap_or(listen.clone());
        ensure!(!is_wildcard(&broadcast_address), "Use broadcast_address when listen_address is a wildcard");
        ensure!(
            !is_wildcard(&text(&settings, "broadcast_rpc_address").unwrap_or(rpc.clone())),
            "If rpc_address is set to a wildcard address, then you must set broadcast_rpc_address"
        );
        let replaces = text(&settings, "replace_node_first_boot");
        ensure!(replaces.as_deref().is_none_or(is_uuid), "replace_node_first_boot is not a host ID");

        let snitch = text(&settings, "endpoint_snitch").unwrap_or("SimpleSnitch".into());
        let snitch = snitch.trim_start_matches("org.apache.cassandra.locator.").to_owned();
        let (dc, rack) = location(&snitch, &file.with_file_name("cassandra-rackdc.properties"))?;
        Ok(Self {
            cluster_name: text(&settings, "cluster_name").unwrap_or_default(),
            snitch,
            dc,
            rack,
            seeds: seeds(&settings)?,
            broadcast_address,
            internode: (listen, typed(&settings, "storage_port")?.unwrap_or(7000)),
            api: (address("api_address"), typed(&settings, "api_port")?.unwrap_or(10000)),
            client_ports: ports::cql(&settings, &rpc)?
                .into_iter()
                .chain(ports::alternator(&settings)?)
                .collect(),
            alternator_enforces_authorization: switch(&settings, "alternator_enforce_authorization")?,
            replaces,
            ignored_dead_nodes: comma_list(
                &text(&settings, "ignore_dead_nodes_for_replace").unwrap_or_default(),
            ),
            forces_gossip: switch(&settings, "force_gossip_topology_changes")?,
            enforces_rack_rule: switch(&settings, "rf_rack_valid_keyspaces")?,
            authenticator: match text(&settings, "authenticator").unwrap_or_default() {
                class if class.ends_with("PasswordAuthenticator") => Authenticator::Password,
                class if class.ends_with("TransitionalAuthenticator") => Authenticator::Transitional,
                _ => Authenticator::AllowAll,
            },
            has_authorizer: text(&settings, "authorizer")
                .is_some_and(|it| it.ends_with("CassandraAuthorizer")),
            superuser: (
                text(&settings, "auth_superuser_name").unwrap_or("cassandra".into()),
                text(&settings, "auth_superuser_salted_password"),
            ),
            internode_tls: ports::internode(&settings)?,
            file,
            settings,
        })
    }

    /// Those in the file as it is now. The timeouts stand for all that are live.
    pub fn live_settings(&self) -> impl Iterator<Item = (String, Value)> {
        let settings = host::read_yaml(&self.file).unwrap_or_default();
        settings.into_iter().filter(|(name, value)| {
            (name.ends_with("_timeout_in_ms") && value.is_u64()) || name == super::recovery::SETTING
        })
    }
}

/// The real list of options and their types is too long to track, so a few stand for it.
fn check_setting(name: &str, value: &Value) -> Result<(), String> {
    let classes = ["AllowAllAuthenticator", "PasswordAuthenticator", "auth.TransitionalAuthenticator"];
    let is_known = |class: &str| classes.iter().any(|it| class.ends_with(it));
    match name {
        "authenticator" if !value.as_str().is_some_and(is_known) => {
            let value = value.as_str().unwrap_or_default();
            Err(format!(
                "Invalid value for {name}: got {value} which is not inside the set of allowed values"
            ))
        }
        _ if name.ends_with("_in_ms") && !value.is_u64() => Err("yaml-cpp: bad conversion".into()),
        _ => Ok(()),
    }
}

/// The database goes on with its default.
fn pass_over(name: &str, why: &str) {
    log::write("ERROR", "init", format_args!("{why} : {name}"));
}

fn check_resources(settings: &Settings) -> Result<()> {
    typed::<std::num::NonZeroU32>(settings, "smp")?;
    typed::<std::num::NonZeroU32>(settings, "num_tokens")?;
    for key in ["memory", "reserve_memory"] {
        let size = text(settings, key).unwrap_or("0".into());
        let digits = size.trim_end_matches(['k', 'K', 'M', 'G', 'T', 'i', 'B']);
        ensure!(digits.parse::<u64>().is_ok(), "the argument ('{size}') for option '{key}' is invalid");
    }
    if let Some(cpus) = text(settings, "cpuset") {
        let valid = cpus.split([',', '-']).all(|cpu| cpu.parse::<u32>().is_ok());
        ensure!(valid, "the argument ('{cpus}') for option 'cpuset' is invalid");
    }
    match text(settings, "io_properties_file") {
        Some(file) => host::read_yaml(Path::new(&file)).map(drop),
        None if switch(settings, "developer_mode")? || settings.contains_key("io_properties") => Ok(()),
        None => bail!("Bad I/O Scheduler configuration: run iotune, or use developer mode"),
    }
}

/// The database looks up even a literal address, and by default only for IPv4.
fn check_address_family(settings: &Settings) -> Result<()> {
    for key in ["listen_address", "rpc_address", "broadcast_address", "broadcast_rpc_address", "api_address"]
    {
        let address = text(settings, key).unwrap_or_default();
        ensure!(
            address.parse::<Ipv6Addr>().is_err() || switch(settings, "enable_ipv6_dns_lookup")?,
            "Couldn't resolve {key} {address}: enable_ipv6_dns_lookup is off"
        );
    }
    Ok(())
}

fn seeds(settings: &Settings) -> Result<Vec<String>> {
    let from_file = || settings.get("seed_provider")?.pointer("/0/parameters/0/seeds")?.as_str();
    let from_flag =
        settings.get("seed_provider_parameters").and_then(|flag| flag.as_str()?.strip_prefix("seeds="));
    let seeds = comma_list(from_flag.or_else(from_file).unwrap_or_default());
    ensure!(!seeds.is_empty(), "Bad configuration: the seed list is empty");
    Ok(seeds)
}

fn location(snitch: &str, properties: &Path) -> Result<(String, String)> {
    match snitch {
        "SimpleSnitch" => return Ok(("datacenter1".into(), "rack1".into())),
        "GossipingPropertyFileSnitch" => {}
        _ => bail!("Unable to find snitch class '{snitch}'"),
    }
    let content =
        fs::read_to_string(properties).with_context(|| format!("reading {}", properties.display()))?;
    let property = |wanted| {
        let mut pairs = content.lines().filter_map(|line| line.split_once('='));
        pairs
            .find(|(key, _)| key.trim() == wanted)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let (dc, rack) = property("dc")
        .zip(property("rack"))
        .with_context(|| format!("Bad format in {}: dc and rack are required", properties.display()))?;
    Ok((format!("{dc}{}", property("dc_suffix").unwrap_or_default()), rack.to_owned()))
}

fn is_wildcard(address: &str) -> bool {
    address.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified())
}

fn text(settings: &Settings, key: &str) -> Option<String> {
    match settings.get(key)? {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then(|| text.clone()),
        other => Some(other.to_string()),
    }
}

fn typed<T: FromStr>(settings: &Settings, key: &str) -> Result<Option<T>> {
    let parse = |value: String| {
        value.parse().ok().with_context(|| format!("the argument ('{value}') for option '{key}' is invalid"))
    };
    text(settings, key).map(parse).transpose()
}

fn switch(settings: &Settings, key: &str) -> Result<bool> {
    match text(settings, key).as_deref() {
        Some("1" | "true" | "yes" | "on") => Ok(true),
        Some("0" | "false" | "no" | "off") | None => Ok(false),
        Some(other) => bail!("the argument ('{other}') for option '{key}' is invalid"),
    }
}
