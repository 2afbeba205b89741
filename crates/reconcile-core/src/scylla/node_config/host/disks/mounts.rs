//! Keeps a systemd unit for each mount, and starts it. A unit is rewritten without a remount.

use std::path::Path;

use scylla_api::v1alpha1::Mount;

use super::super::member::Volume;
use super::planner::Planner;
use super::units::{BY_UUID, Unit, name_for};
use super::world::{Action, Content, Device, Entry, Mounted, PathKind};

pub(super) fn plan(planner: &mut Planner) {
    let (disks, mounts) = (planner.disks, planner.setup.mounts.iter());
    let mounts = Vec::from_iter(mounts.filter_map(|mount| Some((mount, planner.path(&mount.mount_point)?))));
    let is_mounted = |folder: &Entry| disks.mounts.iter().any(|mounted| mounted.point == folder.real);
    for (mount, folder) in &mounts {
        // A nested mount waits for the one above it, which would otherwise hide it.
        let mut above = mounts.iter().filter(|(_, other)| is_below(&folder.real, &other.real));
        if above.all(|(_, other)| is_mounted(other)) {
            keep(planner, mount, folder);
        }
    }
    let names = Vec::from_iter(mounts.iter().map(|(_, folder)| name_for(&folder.real)));
    for (name, unit) in &disks.units {
        if unit.owner() == Some(&planner.setup.name) && !names.contains(name) {
            let message = format!("Remove the unit {name}. It stays mounted until the next reboot.");
            planner.act::<()>(name, Action::RemoveUnit { name: name.clone() }, "UnitRemoved", message);
        }
    }
}

fn is_below(path: &str, folder: &str) -> bool {
    path != folder && Path::new(path).starts_with(folder)
}

fn keep(planner: &mut Planner, mount: &Mount, folder: &Entry) -> Option<()> {
    let (disks, point, name) = (planner.disks, &folder.real, name_for(&folder.real));
    let (path, device) =
        planner.device(&mount.device).filter(|(path, _)| !planner.unformatted.contains(path))?;
    let wanted = wanted_unit(planner, mount, point, (path, device))?;
    let mounted = disks.mounts.iter().rfind(|mounted| mounted.point == *point);
    if mounted.is_some_and(|mounted| mounted.volume.device != device.number) {
        return planner.problem(format!(
            "Another device than {} is mounted on {point}. Unmount it, or pick another mountPoint.",
            mount.device
        ));
    }
    let unit = disks.units.get(&name);
    let is_foreign = unit.is_some_and(|unit| {
        unit.owner().is_none() && !(disks.go_units.contains(&name) && unit.has_gos_description())
    });
    let is_shared = unit.and_then(Unit::owner).is_some_and(|owner| owner != planner.setup.name);
    if mounted.is_some() && (is_foreign || is_shared || unit == Some(&wanted)) {
        check_members(planner, point, device)
    } else if is_foreign {
        planner.problem(format!(
            "The unit {name} is someone else's, and is not started. Start it, or remove it."
        ))
    } else if mounted.is_none()
        && let Some(inner) = disks.mounts.iter().find(|other| is_below(&other.point, point))
    {
        planner.problem(format!("A mount on {point} would hide the one on {}. Unmount that.", inner.point))
    } else if mounted.is_none() && ![PathKind::Missing, PathKind::FolderWithoutFiles].contains(&folder.kind) {
        planner.problem(format!("{point} holds files, which a mount would hide. Move them away."))
    } else if unit != Some(&wanted) {
        let message = format!("Write the unit {name}.");
        planner.act(point, Action::WriteUnit { name, unit: wanted }, "UnitWritten", message)
    } else {
        let action = Action::Mount { unit: name, point: point.clone(), device: path.to_owned() };
        planner.act(point, action, "Mounted", format!("Mount {} on {point}.", mount.device))
    }
}

/// A device's number may change at a reboot. So systemd mounts at boot only what it can find by itself, by a file
/// or a UUID. The daemon mounts the rest, once it has started the array.
fn wanted_unit(
    planner: &mut Planner,
    mount: &Mount,
    point: &str,
    (path, device): (&str, &Device),
) -> Option<Unit> {
    let (setup, name) = (planner.setup, &mount.device);
    let (kind, uuid) = match planner.content(path)? {
        Content::Blank => {
            return planner.problem(format!("{name} has no filesystem. Add it to filesystems."));
        }
        // No filesystem has a name like `linux_raid_member` or `crypto_LUKS`.
        Content::Signature { kind, uuid, .. } if kind.chars().all(char::is_alphanumeric) => (kind, uuid),
        other => return planner.refuse(name, other),
    };
    if !mount.fs_type.is_empty() && mount.fs_type != *kind {
        return planner.problem(format!("{name} holds {kind}. Correct the mount's fsType."));
    }
    let mut options = vec!["X-mount.mkdir"];
    let by_uuid = format!("{BY_UUID}{uuid}");
    let is_on_loops = planner
        .disks
        .devices
        .values()
        .any(|disk| disk.backing_file.is_some() && disk.holders.iter().any(|holder| holder == path));
    let is_declared = planner.made.values().any(|made| *made == Some(path));
    let (what, is_enabled) = if let Some(file) = device.backing_file.as_ref().filter(|_| is_declared) {
        options.push("loop");
        (file.as_str(), true)
    } else if !is_on_loops && device.backing_file.is_none() && planner.path(&by_uuid)?.real == path {
        (by_uuid.as_str(), true)
    } else {
        (path, false)
    };
    options.extend(mount.unsupported_options.iter().map(String::as_str));
    Some(Unit::new(&setup.name, name, what, point, kind, &options, is_enabled))
}

/// A Pod that got its volume before the mount has the folder underneath, and would lose it at its next start.
fn check_members(planner: &mut Planner, point: &str, device: &Device) -> Option<()> {
    let disks = planner.disks;
    // On some hosts `/var` is itself a folder of another filesystem.
    let leads_under_it = |host: &Mounted, own: &Volume| {
        let within = Path::new(&own.root).strip_prefix(&host.volume.root);
        host.volume.device == own.device
            && Path::new(point).starts_with(&host.point)
            && within.is_ok_and(|within| Path::new(&host.point).join(within).starts_with(point))
    };
    let mut elsewhere = disks.members.iter().filter(|member| member.volume.device != device.number);
    let early =
        elsewhere.find(|member| disks.mounts.iter().any(|host| leads_under_it(host, &member.volume)))?;
    planner.problem(format!(
        "Pod {} got its volume before {point} was mounted, and has the folder underneath. Delete the Pod.",
        early.pod
    ))
}
