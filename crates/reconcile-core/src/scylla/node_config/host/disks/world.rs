//! A Node's disks as observed, and the changes to them.

use std::collections::{BTreeMap, BTreeSet};

use super::super::member::{Member, Volume};
use super::units::Unit;

/// What is observed. Paths are the Node's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disks {
    /// Every block device, by its path.
    pub devices: BTreeMap<String, Device>,
    /// In the order in which they were mounted.
    pub mounts: Vec<Mounted>,
    /// The mount units, those made from `/etc/fstab` too, by name.
    pub units: BTreeMap<String, Unit>,
    /// Those that the Go operator lists as its own.
    pub go_units: BTreeSet<String>,
    /// The members that run here.
    pub members: Vec<Member>,
    /// The answers to [`Question::Content`].
    pub contents: BTreeMap<String, Content>,
    /// The answers to [`Question::Path`].
    pub paths: BTreeMap<String, Entry>,
}

/// What is looked at only if the spec leads to it. Someone else's network disk may hang when it is read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// What this device holds.
    Content(String),
    /// What is at this path.
    Path(String),
}

/// A block device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    /// Such as `259:0`.
    pub number: String,
    /// Empty for a virtual one.
    pub model: String,
    /// Whether its size is 0, as that of an unattached loop device, or of an array that is not running.
    pub is_empty: bool,
    /// Whether it can't be written.
    pub is_read_only: bool,
    /// Whether it is a part of a disk.
    pub is_partition: bool,
    /// Whether it has such parts.
    pub has_partitions: bool,
    /// Its logical block size.
    pub sector_bytes: u32,
    /// The paths of the devices that are built on it.
    pub holders: Vec<String>,
    /// For an array, such as `raid0`.
    pub raid_level: Option<String>,
    /// For a loop device, its file.
    pub backing_file: Option<String>,
}

/// What a device's signatures say.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are blkid's")]
pub enum Content {
    Blank,
    Signature { kind: String, label: String, uuid: String },
    Unreadable(String),
}

/// One line of the mount table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mounted {
    /// Where.
    pub point: String,
    /// What.
    pub volume: Volume,
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The path with its links followed, as far as it exists.
    pub real: String,
    /// What that is.
    pub kind: PathKind,
}

/// The kinds of thing at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum PathKind {
    Missing,
    File { bytes: u64 },
    FolderWithoutFiles,
    Other,
}

/// A change to the Node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each step has its words")]
pub enum Action {
    CreateImage { path: String, bytes: u64 },
    Attach { image: String },
    Link { link: String, device: String },
    CreateArray { name: String, disks: Vec<String> },
    Assemble { name: String, disks: Vec<String> },
    Format { device: String, flags: Vec<String> },
    WriteUnit { name: String, unit: Unit },
    RemoveUnit { name: String },
    Mount { unit: String, point: String, device: String },
}

impl Disks {
    /// Why the system has a use for this device, if it has. It completes "The device ...".
    pub(super) fn use_of(&self, device: &Device) -> Option<String> {
        if let Some(mounted) = self.mounts.iter().find(|mounted| mounted.volume.device == device.number) {
            Some(format!("is mounted on {}", mounted.point))
        } else if let Some(holder) = device.holders.first() {
            Some(format!("is a part of {holder}"))
        } else if device.has_partitions {
            Some("has partitions".to_owned())
        } else {
            device.is_read_only.then(|| "is read-only".to_owned())
        }
    }
}
