//! Makes each image file, attaches it, and links its device under `/dev/loops`.

use scylla_api::v1alpha1::LoopDevice;

use super::planner::{LOOPS, Planner};
use super::world::{Action, PathKind};

pub(super) fn plan(planner: &mut Planner) {
    for (own, bytes) in &planner.setup.loops {
        let link = format!("{LOOPS}{}", own.name);
        let device = keep(planner, own, *bytes, &link);
        planner.made.insert(link, device);
    }
}

fn keep<'w>(planner: &mut Planner<'w>, own: &LoopDevice, bytes: u64, link: &str) -> Option<&'w str> {
    let (image, devices) = (planner.path(&own.image_path)?, &planner.disks.devices);
    let path = image.real.clone();
    let attached = devices.iter().find(|(_, device)| device.backing_file.as_ref() == Some(&path));
    let Some((device, _)) = attached else {
        return match image.kind {
            PathKind::Missing => {
                let message = format!("Create the file {path}, of {}.", own.size.0);
                planner.act(link, Action::CreateImage { path, bytes }, "ImageCreated", message)
            }
            PathKind::File { bytes: found } if found == bytes => {
                let message = format!("Attach {path} as a loop device.");
                planner.act(link, Action::Attach { image: path }, "LoopDeviceCreated", message)
            }
            _ => planner.problem(format!(
                "{path} is not a file of {}, and is left alone. Pick another imagePath.",
                own.size.0
            )),
        };
    };
    let linked = &planner.path(link)?.real;
    if linked == device {
        Some(device)
    } else if let Some(other) = devices.get(linked).and_then(|other| other.backing_file.as_ref()) {
        planner.problem(format!("{link} is the loop device of {other} already. Pick another name."))
    } else {
        let action = Action::Link { link: link.to_owned(), device: device.clone() };
        planner.act(link, action, "LoopDeviceLinked", format!("Link the loop device as {link}."))
    }
}
