//! Measures the data volume, once. That takes minutes, so the result stays on the volume.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use scylla_protocol::files;

use crate::child::Child;

const IOTUNE: &str = "/usr/bin/iotune";
const NAME: &str = "io_properties.yaml";
/// The disks of these AWS machines report 512-byte sectors, and have 4096.
const WITH_LARGE_SECTORS: [&str; 3] = ["i4i", "i7i", "i8g"];
/// Releases before the middle of 2025 refuse this flag.
const BUFFER_SIZE: &str = "--random-write-io-buffer-size";

fn has_flag(flag: &str) -> bool {
    Command::new(IOTUNE)
        .arg("--help")
        .output()
        .is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains(flag))
}

/// The file with the measurements, if there is one. The user may have mounted their own where the image looks.
pub fn properties() -> Option<String> {
    let places = ["/etc/scylla.d", files::DATA_DIR].map(|folder| format!("{folder}/{NAME}"));
    // A measurement that an earlier release cut short has left an empty file.
    places.into_iter().find(|path| fs::metadata(path).is_ok_and(|file| file.len() > 0))
}

pub async fn measure(folders: &[&Path], cpuset: Option<&str>) -> anyhow::Result<()> {
    let (result, partial) =
        (Path::new(files::DATA_DIR).join(NAME), Path::new(files::DATA_DIR).join(format!("{NAME}.partial")));
    let mut command = Command::new(IOTUNE);
    command.args(["--format", "envfile", "--options-file"]).arg(Path::new(files::RUN_DIR).join("io.conf"));
    command.arg("--properties-file").arg(&partial).args(cpuset.iter().flat_map(|cpus| ["--cpuset", cpus]));
    for folder in folders {
        fs::create_dir_all(folder).with_context(|| format!("Can't create {}", folder.display()))?;
        command.arg("--evaluation-directory").arg(folder);
    }
    let machine = fs::read_to_string("/sys/devices/virtual/dmi/id/product_name").unwrap_or_default();
    if WITH_LARGE_SECTORS.iter().any(|family| machine.starts_with(family)) && has_flag(BUFFER_SIZE) {
        command.args([BUFFER_SIZE, "4096"]);
    }
    // It opens ten files for each CPU.
    _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    tracing::info!("Measuring the data volume, which takes a few minutes: {command:?}");
    let status = Child::spawn(&mut command)?.wait().await;
    ensure!(
        status == 0,
        "iotune can't measure the data volume (exit status {status}), and the log says why. Give the rack an XFS volume \
         with 10 GB free, or set spec.developerMode"
    );
    let stored = fs::File::open(&partial)
        .and_then(|file| file.sync_all())
        .and_then(|()| fs::rename(&partial, &result));
    stored.with_context(|| format!("Can't write {}", result.display()))
}
