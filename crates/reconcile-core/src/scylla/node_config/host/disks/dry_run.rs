//! What the disks would be after an action, so that a dry run can plan the next.

use super::super::member::Volume;
use super::arrays::RAID_MEMBER;
use super::planner::ARRAYS;
use super::world::{Action, Content, Device, Disks, Entry, Mounted, PathKind};

impl Disks {
    /// Changes only what is known of the Node. What an existing image or array holds can't be seen before it runs,
    /// and is taken to be XFS.
    pub fn pretend(&mut self, action: &Action) {
        let signature = |kind: &str, label: &str| Content::Signature {
            kind: kind.into(),
            label: label.into(),
            uuid: "new".into(),
        };
        match action {
            Action::CreateImage { path, bytes } => {
                self.paths
                    .values_mut()
                    .filter(|entry| entry.real == *path)
                    .for_each(|entry| entry.kind = PathKind::File { bytes: *bytes });
                self.contents.insert(path.clone(), Content::Blank);
            }
            // The file's path stands for the device that it would get.
            Action::Attach { image } => {
                self.add(image, Device { backing_file: Some(image.clone()), ..Device::default() });
                self.contents.entry(image.clone()).or_insert_with(|| signature("xfs", ""));
            }
            Action::Link { link, device } => {
                self.paths.insert(link.clone(), Entry { real: device.clone(), kind: PathKind::Other });
            }
            Action::CreateArray { name, disks } | Action::Assemble { name, disks } => {
                let path = format!("{ARRAYS}{name}");
                self.add(&path, Device { raid_level: Some("raid0".into()), ..Device::default() });
                for disk in disks {
                    self.contents.insert(disk.clone(), signature(RAID_MEMBER, name));
                    self.devices.entry(disk.clone()).or_default().holders.push(path.clone());
                }
                let is_new = matches!(action, Action::CreateArray { .. });
                self.contents.insert(path, if is_new { Content::Blank } else { signature("xfs", "") });
            }
            Action::Format { device, .. } => _ = self.contents.insert(device.clone(), signature("xfs", "")),
            Action::WriteUnit { name, unit } => _ = self.units.insert(name.clone(), unit.clone()),
            Action::RemoveUnit { name } => _ = self.units.remove(name),
            Action::Mount { point, device, .. } => {
                let device = self.devices.get(device).map(|own| own.number.clone()).unwrap_or_default();
                self.mounts
                    .push(Mounted { point: point.clone(), volume: Volume { device, root: "/".into() } });
            }
        }
    }

    fn add(&mut self, path: &str, device: Device) {
        self.devices.insert(path.to_owned(), Device { number: path.to_owned(), ..device });
    }
}
