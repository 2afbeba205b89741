//! Racks, members and the ring.

pub(crate) mod member;
pub(crate) mod ring;
pub(crate) mod upgrade_path;
pub(crate) mod version;
pub(crate) mod world;
