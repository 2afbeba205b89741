//! How full the members' volumes are.

use scylla_protocol::ring_view::{FILLING, FULL};

use crate::Note;
use crate::scylla::cluster::model::{Member, Reader};

/// What the status is to show. Compactions move it all the time, so small changes are left out.
pub(super) fn used_percent(reader: &mut Reader, member: &Member) -> Option<u8> {
    let shown = reader.world.cluster.disk_use.get(&member.name).copied().filter(|_| member.may_have_data());
    let Some(found) = reader.view(member).ok().and_then(|view| view.disk_used_percent) else { return shown };
    let rises_past = |shown: u8| [FILLING, FULL].iter().any(|level| shown < *level && found >= *level);
    Some(shown.filter(|shown| shown.abs_diff(found) < 2 && !rises_past(*shown)).unwrap_or(found))
}

pub(super) fn problems(reader: &mut Reader) -> Vec<Note> {
    let filling = reader.model.active().filter(|member| used_percent(reader, member) >= Some(FILLING));
    let note = |member: &Member| {
        let message = format!(
            "The volume of member {} is {FILLING}% full or more, and ScyllaDB refuses writes at {FULL}%. Raise its \
             rack's storage.capacity or members, or drop snapshots.",
            member.name
        );
        Note::new("DiskFilling", message)
    };
    filling.map(note).collect()
}
