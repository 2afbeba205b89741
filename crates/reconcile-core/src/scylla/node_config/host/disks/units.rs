//! systemd's mount units: their names, their text, and whose they are.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::object::{items, text};

/// The file beside the units in which the Go operator lists its own.
pub const GO_UNIT_LIST: &str = ".scylla-operator-node-setup.unit-manager-status.yaml";
/// The first line of ours ends with the NodeConfig's name.
const MARK: &str = "# Written for the NodeConfig ";
/// The second ends with the device, as the spec names it.
const DEVICE_MARK: &str = "# and its device ";
pub(super) const BY_UUID: &str = "/dev/disk/by-uuid/";

/// A unit file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// All of it.
    pub text: String,
    /// Whether it is mounted at boot.
    pub is_enabled: bool,
}

impl Unit {
    pub(super) fn new(
        config: &str,
        device: &str,
        what: &str,
        point: &str,
        kind: &str,
        options: &[&str],
        is_enabled: bool,
    ) -> Self {
        let options = options.join(",");
        let text = format!(
            "{MARK}{config}\n{DEVICE_MARK}{device}\n[Unit]\nDescription=ScyllaDB's local disks\n\n[Mount]\nWhat={what}\n\
             Where={point}\nType={kind}\nOptions={options}\n\n[Install]\nWantedBy=multi-user.target\n"
        );
        Self { text, is_enabled }
    }

    pub(super) fn has_gos_description(&self) -> bool {
        self.text.contains("Description=Managed mount by Scylla Operator")
    }

    /// The NodeConfig that it was written for.
    pub(super) fn owner(&self) -> Option<&str> {
        self.text.lines().next()?.strip_prefix(MARK)
    }

    /// The link to its filesystem, if it was written for this device of this NodeConfig and mounts by UUID.
    pub(super) fn filesystem_of(&self, config: &str, device: &str) -> Option<&str> {
        let value = |key: &str| self.text.lines().find_map(|line| line.strip_prefix(key));
        let is_for_it = self.owner() == Some(config) && value(DEVICE_MARK) == Some(device);
        value("What=").filter(|what| is_for_it && what.starts_with(BY_UUID))
    }
}

/// Reads the file [`GO_UNIT_LIST`].
pub fn go_units(list: &str) -> BTreeSet<String> {
    let list = scylla_api::yaml::read_map(list).unwrap_or_default();
    list.get("managedUnits").into_iter().flat_map(items).map(text).collect()
}

/// The text of that file.
pub fn go_unit_list(units: &BTreeSet<String>) -> String {
    serde_json::json!({"managedUnits": units}).to_string()
}

/// systemd insists on this name.
pub(super) fn name_for(point: &str) -> String {
    let mut name = String::new();
    for byte in point.trim_matches('/').bytes() {
        match byte {
            b'/' => name.push('-'),
            b'.' if !name.is_empty() => name.push('.'),
            b':' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => name.push(byte.into()),
            _ => _ = write!(name, "\\x{byte:02x}"),
        }
    }
    name + ".mount"
}
