//! Reads the Node's block devices, mounts and units. Nothing here writes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use procfs::process::Process;
use reconcile_core::scylla::node_config::host::disks::{
    Content, Device, Disks, Entry, GO_UNIT_LIST, Mounted, PathKind, Unit, go_units,
};
use walkdir::WalkDir;

use crate::host::{self, attribute, names_in};
use crate::{processes, program};

const BLOCK: &str = "/sys/class/block";
pub(super) const UNITS: &str = "/etc/systemd/system";
pub(super) const ENABLED_UNITS: &str = "/etc/systemd/system/multi-user.target.wants";
/// A unit of ours would override one in these folders. The first has those made from /etc/fstab.
const OTHERS_UNITS: [&str; 3] = ["/run/systemd/generator", "/run/systemd/system", "/usr/lib/systemd/system"];
/// blkid's exit status when it finds no signature, and also when it can't read.
const NOTHING_FOUND: i32 = 2;
/// Signatures lie within this of a device's start or end.
const SIGNATURE_BYTES: u64 = 5 << 20;
const READ_DEADLINE: Duration = Duration::from_secs(30);

/// Needs the Node's files.
pub fn disks() -> Result<Disks> {
    let mounted =
        |mount| Mounted { volume: processes::volume(&mount), point: mount.mount_point.display().to_string() };
    let unit = |name: String| {
        // One that is masked or in another folder has no text here, and so is someone else's.
        let text = fs::read_to_string(Path::new(UNITS).join(&name)).unwrap_or_default();
        (name.clone(), Unit { text, is_enabled: Path::new(ENABLED_UNITS).join(name).is_symlink() })
    };
    Ok(Disks {
        devices: names_in(BLOCK)
            .into_iter()
            .filter_map(|name| Some((format!("/dev/{name}"), device(&name)?)))
            .collect(),
        mounts: Process::new(1)?.mountinfo()?.into_iter().map(mounted).collect(),
        units: OTHERS_UNITS
            .into_iter()
            .chain([UNITS])
            .flat_map(names_in)
            .filter(|name| name.ends_with(".mount"))
            .map(unit)
            .collect(),
        go_units: read_go_units(),
        ..Disks::default()
    })
}

/// Needs the Node's files.
pub fn read_go_units() -> BTreeSet<String> {
    go_units(&fs::read_to_string(Path::new(UNITS).join(GO_UNIT_LIST)).unwrap_or_default())
}

/// The kernel shows a loop device's file as whoever attached it saw it, and the Go operator did so in a container.
pub async fn name_backing_file(disks: &mut Disks, image: String) -> Result<()> {
    let Entry { real, kind: PathKind::File { .. } } = host::with_files(move || entry(&image)).await? else {
        return Ok(());
    };
    let found = program::run(
        "losetup",
        &["--noheadings", "--output=NAME", "--associated", &host::from_container(&real)],
    )
    .await?;
    for path in found.split_whitespace() {
        disks.devices.entry(path.to_owned()).and_modify(|device| device.backing_file = Some(real.clone()));
    }
    Ok(())
}

/// The paths to a multipath NVMe disk have no number, and are left out.
fn device(name: &str) -> Option<Device> {
    let folder = Path::new(BLOCK).join(name);
    let read = |file: &str| attribute(folder.join(file));
    Some(Device {
        number: read("dev")?,
        model: read("device/model").unwrap_or_default(),
        is_empty: read("size")? == "0",
        is_read_only: read("ro")? != "0",
        is_partition: folder.join("partition").exists(),
        has_partitions: names_in(&folder)
            .iter()
            .any(|part| part.starts_with(name) && folder.join(part).join("partition").exists()),
        sector_bytes: read("queue/logical_block_size")
            .or_else(|| read("../queue/logical_block_size"))?
            .parse()
            .ok()?,
        holders: names_in(folder.join("holders")).iter().map(|holder| format!("/dev/{holder}")).collect(),
        raid_level: read("md/level"),
        backing_file: read("loop/backing_file"),
    })
}

/// Needs the Node's files.
pub fn entry(path: &str) -> Result<Entry> {
    let real = follow_links(Path::new(path)).with_context(|| format!("{path} can't be read"))?;
    let kind = match fs::metadata(&real) {
        Err(error) if error.kind() == ErrorKind::NotFound => PathKind::Missing,
        Ok(found) if found.is_file() => PathKind::File { bytes: found.len() },
        Ok(_)
            if WalkDir::new(&real)
                .into_iter()
                .all(|entry| entry.is_ok_and(|own| own.file_type().is_dir())) =>
        {
            PathKind::FolderWithoutFiles
        }
        _ => PathKind::Other,
    };
    Ok(Entry { real: real.display().to_string(), kind })
}

fn follow_links(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            Ok(follow_links(parent)?.join(name))
        }
        (real, _) => real,
    }
}

pub async fn content(device: &str) -> Content {
    probe(device).await.unwrap_or_else(|error| Content::Unreadable(format!("{error:#}")))
}

/// blkid takes a signature that it can't read for none, so this fails first on such a device.
fn read_both_ends(device: &str) -> io::Result<()> {
    let mut file = File::open(device)?;
    file.read_exact(&mut [0; 4096])?;
    for start in [0, file.seek(SeekFrom::End(0))?.saturating_sub(SIGNATURE_BYTES)] {
        file.seek(SeekFrom::Start(start))?;
        io::copy(&mut (&file).take(SIGNATURE_BYTES), &mut io::sink())?;
    }
    Ok(())
}

async fn probe(device: &str) -> Result<Content> {
    let path = device.to_owned();
    let read = tokio::task::spawn_blocking(move || read_both_ends(&path));
    tokio::time::timeout(READ_DEADLINE, read).await.context("it does not answer")???;
    let report =
        program::run_accepting(&[0, NOTHING_FOUND], "blkid", &["--probe", "--output", "export", device])
            .await?;
    let tag = |name: &str| {
        report.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
    };
    let kind = tag("TYPE").or_else(|| tag("PTTYPE").map(|table| format!("a {table} partition table")));
    Ok(kind.map_or(Content::Blank, |kind| Content::Signature {
        kind,
        label: tag("LABEL").unwrap_or_default(),
        uuid: tag("UUID").unwrap_or_default(),
    }))
}
