//! Makes XFS on blank devices.

use scylla_api::v1alpha1::Filesystem;

use super::planner::Planner;
use super::world::{Action, Content, Device};

/// XFS's smallest. The smaller a block, the less ScyllaDB pads a write.
const BLOCK_BYTES: u32 = 1024;

pub(super) fn plan(planner: &mut Planner) {
    for filesystem in &planner.setup.filesystems {
        if let Some((path, device)) = planner.device(&filesystem.device)
            && keep(planner, filesystem, path, device).is_none()
        {
            planner.unformatted.insert(path);
        }
    }
}

fn keep(planner: &mut Planner, own: &Filesystem, path: &str, device: &Device) -> Option<()> {
    let name = &own.device;
    match (planner.content(path)?, planner.disks.use_of(device)) {
        (Content::Signature { kind, .. }, _) if *kind == own.type_ => Some(()),
        (_, Some(why)) => planner.problem(format!("{name} {why}, and is left alone. Pick another device.")),
        (Content::Blank, None) => {
            let mut flags =
                Vec::from_iter(own.flags.iter().flat_map(|flag| flag.split_whitespace()).map(String::from));
            if !flags.iter().any(|flag| flag.starts_with("-b")) {
                flags.extend(["-b".to_owned(), format!("size={}", device.sector_bytes.max(BLOCK_BYTES))]);
            }
            let action = Action::Format { device: path.to_owned(), flags };
            planner.act(
                &format!("the filesystem on {name}"),
                action,
                "FilesystemCreated",
                format!("Format {name} as XFS."),
            )
        }
        (content, None) => planner.refuse(name, content),
    }
}
