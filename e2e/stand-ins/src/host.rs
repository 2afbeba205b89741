//! What the roles need from the operating system.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, process};

use anyhow::{Context, Result, bail};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::signal::unix::{SignalKind, signal};

pub type Settings = Map<String, Value>;

pub fn name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// The wildcard address that takes both IP families, or IPv4's where there is no IPv6.
pub fn every_interface() -> &'static str {
    if std::net::UdpSocket::bind("[::]:0").is_ok() { "[::]" } else { "0.0.0.0" }
}

pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// Resolves on SIGTERM or SIGINT. The handlers are in place once this returns, before any poll.
pub fn termination() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// A missing file reads as the default.
pub fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    }
    .with_context(|| format!("reading {}", path.display()))
}

/// Writes by rename, so that a killed process leaves the old content or the new.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_extension(process::id().to_string());
    fs::write(&draft, serde_json::to_vec(value)?)
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("writing {}", path.display()))
}

pub fn read_yaml(path: &Path) -> Result<Settings> {
    let parse = || match serde_yaml::from_str(&fs::read_to_string(path)?)? {
        Value::Object(settings) => Ok(settings),
        Value::Null => Ok(Settings::new()),
        _ => bail!("the top level is not a mapping"),
    };
    parse().with_context(|| format!("Could not read configuration file {}", path.display()))
}
