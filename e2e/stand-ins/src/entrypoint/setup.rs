//! The files that the entrypoint writes before it starts the database.

use std::fs;
use std::net::ToSocketAddrs;
use std::path::Path;

use anyhow::{Context, Result};

use super::arguments::Arguments;
use crate::host;
use crate::scylla::{config, faults::FaultStore};

const IO_PROPERTIES: &str = "/etc/scylla.d/io_properties.yaml";

pub fn run(arguments: &Arguments) -> Result<FaultStore> {
    let developer_mode = arguments.get("developer-mode") != Some("0");
    write("/etc/scylla.d/dev-mode.conf", if developer_mode { "DEV_MODE=--developer-mode=1" } else { "" })?;
    if let Some(cpus) = arguments.get("cpuset") {
        write("/etc/scylla.d/cpuset.conf", &format!("CPUSET=\"--cpuset {cpus}\""))?;
    }

    let settings = host::read_yaml(Path::new(config::DEFAULT_FILE))?;
    let faults = FaultStore::new(&settings)?;
    let workdir = config::workdir(&settings);
    fs::create_dir_all(workdir.join("data"))
        .with_context(|| format!("creating {}/data", workdir.display()))?;

    if !developer_mode && arguments.get("io-setup") != Some("0") {
        super::tools::measure(&workdir, IO_PROPERTIES)?;
        write("/etc/scylla.d/io.conf", &format!("SEASTAR_IO=\"--io-properties-file={IO_PROPERTIES}\""))?;
    }

    if arguments.names_location() {
        let dc = arguments.get("dc").unwrap_or("datacenter1");
        let rack = arguments.get("rack").unwrap_or("rack1");
        write("/etc/scylla/cassandra-rackdc.properties", &format!("dc={dc}\nrack={rack}"))?;
    }
    let listen =
        arguments.get("listen-address").map_or_else(own_address, |address| Ok(address.to_owned()))?;
    write(
        "/etc/scylla.d/docker.conf",
        &format!("SCYLLA_DOCKER_ARGS=\"{}\"", arguments.for_database(&listen)),
    )?;
    Ok(faults)
}

fn write(path: &str, text: &str) -> Result<()> {
    fs::write(path, format!("{text}\n")).with_context(|| format!("writing {path}"))
}

fn own_address() -> Result<String> {
    let address = (host::name(), 0).to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    Ok(address.context("the host name does not resolve")?.ip().to_string())
}
