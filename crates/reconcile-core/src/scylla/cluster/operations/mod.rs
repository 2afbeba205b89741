//! A file for each thing that the operator does. None imports another.

pub(super) mod disown;
pub(super) mod forget_members;
pub(super) mod grow;
pub(super) mod guard_nodes;
pub(super) mod make_superuser;
pub(super) mod note_losses;
pub(super) mod note_moves;
pub(super) mod record_hosts;
pub(super) mod recover;
pub(super) mod secure;
pub(super) mod stop;

use super::model::groups::{RING, UPGRADE, VOLUME_GROWTH};
use super::planner::Planner;

/// Declares each operation's module, and calls its `plan` with its steps in the named group.
macro_rules! operations {
    ($($operation:ident: $group:expr,)*) => {
        $(mod $operation;)*

        /// Stops at the first operation that has steps, so each can count on the earlier ones being done.
        pub(super) fn plan(planner: &mut Planner) {
            $(if planner.steps() == 0 {
                planner.in_group($group, $operation::plan);
            })*
        }
    };
}

// The most urgent comes first. A group's name completes "That holds up ...".
operations! {
    forget_upgrade: RING,
    forget_canaries: "restarts",
    remove_retired: RING,
    finish_replacement: RING,
    record_dead_joins: RING,
    retire: RING,
    withdraw_orders: RING,
    exclude_dead: RING,
    remove_lost_hosts: RING,
    replace: RING,
    remove_dead: RING,
    join: RING,
    end_recovery: RING,
    clean_up: RING,
    decommission: RING,
    hand_over: RING,
    adopt_racks: "the adoption of StatefulSets",
    recreate_racks: "making the StatefulSet again",
    upgrade: UPGRADE,
    renew_broken: "the renewal of broken Pods",
    snapshot_data: UPGRADE,
    restart: "restarts",
    migrate: "the end of the migration",
    delete_dead_volumes: "the deletion of dead volumes",
    remove_racks: "the removal of racks",
    expand_volumes: VOLUME_GROWTH,
}

/// Some drivers expand a volume only while no Pod uses it.
pub(super) fn plan_while_stopped(planner: &mut Planner) {
    planner.in_group(VOLUME_GROWTH, expand_volumes::plan);
}
