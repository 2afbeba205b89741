//! Is there room for the data of a member that leaves? ScyllaDB finds out only when a disk is full.

use scylla_api::labels;
use scylla_protocol::ring_view::{FILLING, Space};

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Rack, Reader};

/// A shrink is judged as a whole, so that it doesn't stop half way. Where each rack has a replica, data stays in its
/// rack, so other racks count only for one that keeps no member.
pub fn check_data_fits<'w>(reader: &mut Reader<'w>, member: &'w Member<'w>) -> Result<(), Denial> {
    let model = reader.model;
    let Some(rack) = model.rack_of(member) else { return Ok(()) };
    if member.move_reason.is_some() && member.is_wanted {
        check_new_volumes_fit(reader, rack)?;
    }
    let leaves = |other: &&Member| !other.is_wanted || other.name == member.name;
    let (mut leavers, mut stayers): (Vec<_>, Vec<_>) = joined(&rack.members).partition(leaves);
    if stayers.is_empty() {
        (leavers, stayers) = model.racks.iter().flat_map(|rack| joined(&rack.members)).partition(leaves);
    }
    let (load, room) =
        (total(reader, leavers, |own| own.load), total(reader, stayers.clone(), |own| own.room));
    match load.zip(room).filter(|(load, room)| load > room && !stayers.is_empty()) {
        Some((load, room)) => refuse(
            reader,
            format!(
                "Member {} does not leave: {} would be handed over, and the members that stay have room for {} \
                 until they are {FILLING}% full. Raise members or storage.capacity, or drop data or snapshots.",
                member.name,
                gibibytes(load),
                gibibytes(room)
            ),
        ),
        None => Ok(()),
    }
}

/// For a rack whose members are to move to smaller volumes.
pub(super) fn check_new_volumes_fit<'w>(reader: &mut Reader<'w>, rack: &'w Rack<'w>) -> Result<(), Denial> {
    let is_smaller = |size: &_| rack.bound_claims().any(|(_, claim)| claim.capacity > Some(*size));
    let Some(size) = rack.wanted_size().filter(is_smaller) else { return Ok(()) };
    let room = (size.floor().unsigned_abs() / 100).saturating_mul(u64::from(FILLING) * u64::from(rack.size));
    match total(reader, joined(&rack.members).collect(), |own| own.load).filter(|load| *load > room) {
        Some(load) => refuse(
            reader,
            format!(
                "Rack {} does not move: it has {} of data, and {} volumes of {size} hold {} until they are \
                 {FILLING}% full. Raise members or storage.capacity, or drop data.",
                rack.name,
                gibibytes(load),
                rack.size,
                gibibytes(room)
            ),
        ),
        None => Ok(()),
    }
}

fn joined<'m, 'w>(members: &'m [Member<'w>]) -> impl Iterator<Item = &'m Member<'w>> {
    members.iter().filter(|member| member.state == MemberState::Joined)
}

/// `None` if a sidecar is too old to tell.
fn total(reader: &mut Reader, members: Vec<&Member>, part: fn(Space) -> u64) -> Option<u64> {
    let parts = Vec::from_iter(members.into_iter().map(|member| reader.view(member).ok()?.space.map(part)));
    parts.into_iter().try_fold(0, |sum: u64, bytes| Some(sum.saturating_add(bytes?)))
}

fn refuse(reader: &Reader, why: String) -> Result<(), Denial> {
    if reader.world.cluster.may_fill_disks {
        return Ok(());
    }
    let message = format!(
        "{why} To go ahead all the same, annotate the ScyllaCluster {}=true.",
        labels::ALLOW_FILLING_DISKS
    );
    Err(Denial::Problem(Note::new("DataWouldNotFit", message)))
}

/// Whole ones, once they are many, so that each compaction doesn't rewrite the status.
fn gibibytes(bytes: u64) -> String {
    let count = bytes as f64 / f64::from(1 << 30);
    format!("{count:.*}Gi", usize::from(count < 10.0))
}
