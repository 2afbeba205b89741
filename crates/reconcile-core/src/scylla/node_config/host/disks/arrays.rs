//! Finds each array by the name in its disks' superblocks, or makes it from blank disks.

use std::collections::BTreeSet;

use super::super::setup::Array;
use super::planner::{ARRAYS, LOOPS, Planner};
use super::world::{Action, Content, Device};

pub(super) const RAID_MEMBER: &str = "linux_raid_member";

type Disk<'w> = (&'w String, &'w Device);

pub(super) fn plan(planner: &mut Planner) {
    for array in &planner.setup.arrays {
        let link = format!("{ARRAYS}{}", array.name);
        let device = keep(planner, array, &link);
        planner.made.insert(link, device);
    }
}

fn keep<'w>(planner: &mut Planner<'w>, array: &Array, link: &str) -> Option<&'w str> {
    let (matching, devices) = (matching(planner, array)?, &planner.disks.devices);
    // A disk may have another path after a reboot.
    let is_in_array = |device: &Device| {
        device.holders.iter().any(|holder| devices.get(holder).is_some_and(|own| own.raid_level.is_some()))
    };
    let is_candidate = |disk: &Disk| is_in_array(disk.1) || matching.contains(disk);
    let (mut members, mut uuids) = named_for(planner, array, is_candidate)?;
    // A stopped array's disks may have been renamed. Only then are others read, since someone else's may hang.
    if !members.iter().any(|(_, device)| is_in_array(device)) {
        let disks = planner.disks;
        let is_unused = |device: &Device| is_whole_disk(device) && disks.use_of(device).is_none();
        (members, uuids) = named_for(planner, array, |disk| is_candidate(disk) || is_unused(disk.1))?;
    }
    match uuids.len() {
        0 => create(planner, array, link, &matching),
        1 => adopt(planner, array, link, &members),
        _ => planner.problem(format!(
            "Several arrays are named {}, on {}. Detach or erase the wrong one.",
            array.name,
            list(&members)
        )),
    }
}

/// The candidates whose superblocks have the array's name, and the UUIDs of the arrays that those belong to.
fn named_for<'w>(
    planner: &mut Planner<'w>,
    array: &Array,
    is_candidate: impl Fn(&Disk<'w>) -> bool,
) -> Option<(Vec<Disk<'w>>, BTreeSet<&'w String>)> {
    let candidates = planner.disks.devices.iter().filter(is_candidate);
    let probed = Vec::from_iter(candidates.map(|disk| Some((disk, planner.content(disk.0)?))));
    let (mut members, mut uuids) = (Vec::new(), BTreeSet::new());
    for found in probed {
        // Where mdadm has a home host, the label is `host:name`.
        if let (disk, Content::Signature { kind, label, uuid }) = found?
            && kind == RAID_MEMBER
            && label.rsplit(':').next() == Some(&array.name)
        {
            members.push(disk);
            uuids.insert(uuid);
        }
    }
    Some((members, uuids))
}

/// Someone else's loop device is blank too, before they format it.
fn is_whole_disk(device: &Device) -> bool {
    !device.is_empty && !device.is_partition && device.raid_level.is_none() && device.backing_file.is_none()
}

/// Waits for the loop devices that it would take.
fn matching<'w>(planner: &Planner<'w>, array: &Array) -> Option<Vec<Disk<'w>>> {
    let mut loops = Vec::new();
    for (link, device) in &planner.made {
        if link.starts_with(LOOPS) && array.path_regex.is_match(link) && array.model_regex.is_match("") {
            loops.push((*device)?);
        }
    }
    let matches = |(path, device): &Disk| {
        loops.contains(&path.as_str())
            || (is_whole_disk(device)
                && array.path_regex.is_match(path)
                && array.model_regex.is_match(&device.model))
    };
    Some(planner.disks.devices.iter().filter(matches).collect())
}

/// An array can't be widened later, so a disk that only might be meant for it stops it. One that the system uses,
/// such as the boot disk, is passed over.
fn create<'w>(
    planner: &mut Planner<'w>,
    array: &Array,
    link: &str,
    matching: &[Disk<'w>],
) -> Option<&'w str> {
    let (mut blank, mut passed_over, mut is_refused) = (Vec::new(), String::new(), false);
    for &(path, device) in matching {
        match (planner.disks.use_of(device), planner.content(path)?) {
            (Some(why), _) => passed_over += &format!(" {path} {why}, and is left alone."),
            (None, Content::Blank) => blank.push((path, device)),
            (None, content) => is_refused |= planner.refuse::<()>(path, content).is_none(),
        }
    }
    if is_refused {
        return None;
    } else if blank.is_empty() {
        return planner.problem(format!(
            "No blank disk matches array {}. Correct its nameRegex or modelRegex.{passed_over}",
            array.name
        ));
    }
    let message = format!("Create the RAID 0 array {} from {}.{passed_over}", array.name, list(&blank));
    planner.act(
        link,
        Action::CreateArray { name: array.name.clone(), disks: paths(&blank) },
        "RAIDCreated",
        message,
    )
}

fn adopt<'w>(planner: &mut Planner<'w>, array: &Array, link: &str, members: &[Disk<'w>]) -> Option<&'w str> {
    let name = &array.name;
    let Some(path) = members.iter().find_map(|(_, device)| device.holders.first()) else {
        let message = format!("Start the array {name} from {}.", list(members));
        return planner.act(
            link,
            Action::Assemble { name: name.clone(), disks: paths(members) },
            "RAIDAssembled",
            message,
        );
    };
    let device = planner.disks.devices.get(path)?;
    if device.is_empty {
        planner.problem(format!(
            "Array {name} does not run, and has only {}. Attach its other disks. If they are lost, so is its data: stop it \
             with `mdadm --stop`, and erase these with `wipefs --all`.",
            list(members)
        ))
    } else if device.raid_level.as_deref() != Some("raid0") {
        planner.problem(format!("Array {name} is not RAID 0, and is left alone. Pick another name."))
    } else {
        Some(path)
    }
}

fn paths(disks: &[Disk]) -> Vec<String> {
    disks.iter().map(|(path, _)| (*path).clone()).collect()
}

fn list(disks: &[Disk]) -> String {
    paths(disks).join(", ")
}
