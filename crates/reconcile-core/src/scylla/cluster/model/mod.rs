//! Racks, members and the ring, worked out once for each plan. Nothing here writes.

mod assembly;
mod file_owners;
pub(super) mod groups;
mod loss;
mod member;
mod migration;
mod moves;
mod peers;
mod racks;
mod reader;
mod recovery;
mod ring;
mod rollout;
mod security;
mod storage;
mod upgrade_path;
mod version;
mod world;

pub(crate) use loss::Consent;
pub(crate) use member::{Member, MemberState, ReplacementState};
pub(super) use peers::Peers;
pub(crate) use racks::Model;
pub(super) use racks::Rack;
pub(super) use reader::Reader;
pub(super) use security::{asks_for_root, user_id};
pub(super) use version::Stage;
pub use world::{Question, UpToDate, World};

/// The first few of some names, for a message.
pub(super) fn some_of(names: &[String]) -> String {
    match names.split_at(names.len().min(10)) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), rest.len()),
    }
}
