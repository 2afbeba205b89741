//! Which ports the settings open for clients and peers, and which of those are encrypted.

use anyhow::{Result, ensure};

use super::{switch, text, typed};
use crate::host::Settings;
use crate::scylla::encryption::Files;

const WRITE_ISOLATIONS: [&str; 11] = [
    "a",
    "always",
    "always_use_lwt",
    "f",
    "forbid",
    "forbid_rmw",
    "o",
    "only_rmw_uses_lwt",
    "u",
    "unsafe",
    "unsafe_rmw",
];

#[derive(Clone, Copy)]
pub enum Protocol {
    Cql,
    Alternator,
}

pub struct ClientPort {
    pub protocol: Protocol,
    pub address: (String, u16),
    pub encryption: Option<Files>,
}

pub struct InternodeTls {
    /// With these it listens for TLS, whatever the mode.
    pub files: Option<Files>,
    pub port: u16,
    pub dials_with_tls: bool,
    pub listens_plainly: bool,
}

pub fn internode(settings: &Settings) -> Result<InternodeTls> {
    let options = options(settings, "server_encryption_options");
    let mode = text(&options, "internode_encryption").unwrap_or_default();
    let dials_with_tls = mode == "all" || mode == "transitional";
    Ok(InternodeTls {
        files: (dials_with_tls || options.contains_key("certificate"))
            .then(|| files(&options))
            .transpose()?,
        port: typed(settings, "ssl_storage_port")?.unwrap_or(7001),
        dials_with_tls,
        listens_plainly: mode != "all",
    })
}

/// With encryption on and no port of its own for it, the plain port is the encrypted one.
pub fn cql(settings: &Settings, address: &str) -> Result<Vec<ClientPort>> {
    let options = options(settings, "client_encryption_options");
    let encryption = switch(&options, "enabled")?.then(|| files(&options)).transpose()?;
    let mut ports = Vec::new();
    for (key, default) in [("native_transport_port", 9042), ("native_shard_aware_transport_port", 19042)] {
        let secure = typed::<u16>(settings, &format!("{key}_ssl"))?;
        let plain = typed(settings, key)?.or(secure.is_none().then_some(default));
        let secure = secure.or(plain).filter(|_| encryption.is_some());
        let port = |number, encryption| ClientPort {
            protocol: Protocol::Cql,
            address: (address.to_owned(), number),
            encryption,
        };
        ports.extend(plain.filter(|_| plain != secure).map(|number| port(number, None)));
        ports.extend(secure.map(|number| port(number, encryption.clone())));
    }
    Ok(ports)
}

pub fn alternator(settings: &Settings) -> Result<Vec<ClientPort>> {
    let address = text(settings, "alternator_address").unwrap_or("0.0.0.0".into());
    // Alternator never asks a client for a certificate.
    let files = Files { truststore: None, ..files(&options(settings, "alternator_encryption_options"))? };
    let mut ports = Vec::new();
    for (key, encryption) in [("alternator_port", None), ("alternator_https_port", Some(files))] {
        if let Some(number) = typed(settings, key)?.filter(|number| *number != 0) {
            ports.push(ClientPort {
                protocol: Protocol::Alternator,
                address: (address.clone(), number),
                encryption,
            });
        }
    }
    let isolation = text(settings, "alternator_write_isolation").unwrap_or_default();
    ensure!(
        ports.is_empty() || WRITE_ISOLATIONS.contains(&isolation.as_str()),
        "Invalid --alternator-write-isolation setting '{isolation}'"
    );
    Ok(ports)
}

fn options(settings: &Settings, key: &str) -> Settings {
    settings.get(key).and_then(|options| options.as_object().cloned()).unwrap_or_default()
}

fn files(options: &Settings) -> Result<Files> {
    let path = |key, default: &str| text(options, key).unwrap_or(default.into()).into();
    Ok(Files {
        certificate: path("certificate", "/etc/scylla/scylla.crt"),
        key: path("keyfile", "/etc/scylla/scylla.key"),
        truststore: switch(options, "require_client_auth")?
            .then(|| path("truststore", "/etc/ssl/certs/ca-bundle.crt")),
    })
}
