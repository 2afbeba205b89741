//! A NodeConfig's spec, parsed. One that the Go operator stored has not been through our CRD's rules.

use std::path::Path;

use regex::Regex;
use scylla_api::v1alpha1::{Filesystem, LoopDevice, Mount, NodeConfigSpec, Raid};
use scylla_api::{FieldError, Quantity, Sysctl};

/// What a Node is to get.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The NodeConfig's name.
    pub(super) name: String,
    pub(super) sysctls: Vec<Sysctl>,
    /// Each with its size in bytes.
    pub(super) loops: Vec<(LoopDevice, u64)>,
    pub(super) arrays: Vec<Array>,
    pub(super) filesystems: Vec<Filesystem>,
    pub(super) mounts: Vec<Mount>,
}

/// An empty expression matches anything.
#[derive(Clone, Debug)]
pub(super) struct Array {
    pub name: String,
    pub path_regex: Regex,
    pub model_regex: Regex,
}

type Parsed<T> = Result<T, FieldError>;

impl Setup {
    /// The files of its loop devices.
    pub fn image_paths(&self) -> impl Iterator<Item = &str> {
        self.loops.iter().map(|(own, _)| own.image_path.as_str())
    }

    /// Gives the first mistake.
    pub fn parse(name: &str, spec: &NodeConfigSpec) -> Parsed<Self> {
        let disks = &spec.local_disk_setup;
        Ok(Self {
            name: name.to_owned(),
            sysctls: each("sysctls", &spec.sysctls, |own| {
                format!("{}={}", own.name, own.value)
                    .parse()
                    .map_err(|_| FieldError::new("name", "write a name such as fs.aio-max-nr"))
            })?,
            loops: each("localDiskSetup.loopDevices", &disks.loop_devices, |own| {
                parse_loop(own, &disks.mounts)
            })?,
            arrays: each("localDiskSetup.raids", &disks.raids, parse_array)?,
            filesystems: each("localDiskSetup.filesystems", &disks.filesystems, |own| {
                require(own.type_ == "xfs", "type", "write xfs").map(|()| own.clone())
            })?,
            mounts: each("localDiskSetup.mounts", &disks.mounts, parse_mount)?,
        })
    }
}

fn each<T, U>(list: &str, items: &[T], parse: impl Fn(&T) -> Parsed<U>) -> Parsed<Vec<U>> {
    let at = |index, error: FieldError| {
        FieldError::new(format!("spec.{list}[{index}].{}", error.field), error.message)
    };
    items.iter().enumerate().map(|(index, item)| parse(item).map_err(|error| at(index, error))).collect()
}

fn require(holds: bool, field: &str, fix: &str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(FieldError::new(field, fix)) }
}

/// Whether it stays one value in a systemd unit.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_graphic() && !"\\%".contains(c))
}

fn check_path(field: &str, path: &str) -> Parsed<()> {
    let is_path = path.starts_with('/') && is_plain(path) && !path.split('/').any(|part| part == "..");
    require(
        is_path && path.contains(|c| !"/.".contains(c)),
        field,
        "write an absolute path below /, without spaces or '..'",
    )
}

fn check_name(name: &str) -> Parsed<()> {
    let is_name =
        name.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_plain(name) && !name.contains(['/', ':']);
    require(is_name, "name", "write letters, digits, '-', '_' or '.'")
}

fn parse_loop(own: &LoopDevice, mounts: &[Mount]) -> Parsed<(LoopDevice, u64)> {
    check_name(&own.name)?;
    check_path("imagePath", &own.image_path)?;
    // After a reboot it would look missing, and an empty one would take its place.
    let is_covered = |mount: &Mount| Path::new(&own.image_path).starts_with(&mount.mount_point);
    require(!mounts.iter().any(is_covered), "imagePath", "write a path that is below no mountPoint")?;
    let size = own.size.0.parse::<Quantity>().ok().and_then(|size| u64::try_from(size.floor()).ok());
    let size = size
        .filter(|size| *size >= 1 << 20)
        .ok_or_else(|| FieldError::new("size", "write a size such as 80Gi"))?;
    Ok((own.clone(), size))
}

fn parse_array(own: &Raid) -> Parsed<Array> {
    let devices = &own.raid0.devices;
    check_name(&own.name)?;
    require(own.type_ == "RAID0", "type", "write RAID0")?;
    let has_regex = !devices.name_regex.is_empty() || !devices.model_regex.is_empty();
    require(has_regex, "RAID0.devices", "write nameRegex, modelRegex or both")?;
    let regex = |field: &str, text: &str| {
        Regex::new(text).map_err(|error| {
            let why = error.to_string();
            let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
            FieldError::new(
                format!("RAID0.devices.{field}"),
                format!("correct the regular expression: {why}"),
            )
        })
    };
    Ok(Array {
        name: own.name.clone(),
        path_regex: regex("nameRegex", &devices.name_regex)?,
        model_regex: regex("modelRegex", &devices.model_regex)?,
    })
}

fn parse_mount(own: &Mount) -> Parsed<Mount> {
    check_path("mountPoint", &own.mount_point)?;
    require(is_plain(&own.device), "device", "write a path or a name, without spaces")?;
    let are_plain = own.unsupported_options.iter().all(|option| is_plain(option));
    require(are_plain, "unsupportedOptions", "write options such as prjquota, without spaces")?;
    Ok(own.clone())
}
