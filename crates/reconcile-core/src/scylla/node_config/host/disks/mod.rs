//! Loop devices, arrays, filesystems and mounts.
//!
//! A device is written to only if it is blank and unused. Nothing is ever unmounted, detached or deleted. Take one
//! step, observe again and plan again: that way each write rests on a fresh look at its device.

mod arrays;
mod dry_run;
mod filesystems;
mod loops;
mod mounts;
mod planner;
mod units;
mod world;

pub use units::{GO_UNIT_LIST, Unit, go_unit_list, go_units};
pub use world::{Action, Content, Device, Disks, Entry, Mounted, PathKind, Question};

use super::setup::Setup;
use crate::Outcome;
use planner::Planner;

/// Each entry of the spec is a group, so one that fails holds up only what is built on it.
pub fn plan(setup: &Setup, disks: &Disks) -> Outcome<Question, Action> {
    let mut planner = Planner::new(setup, disks);
    loops::plan(&mut planner);
    arrays::plan(&mut planner);
    filesystems::plan(&mut planner);
    mounts::plan(&mut planner);
    planner.finish()
}
