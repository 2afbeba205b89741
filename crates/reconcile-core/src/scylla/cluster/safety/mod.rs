//! The one gate: may this member go down, may the ring change, may this volume go?
//!
//! It answers with a permit, or a [`Denial`]. If it lacks evidence, the reader notes a question and the
//! plan is made again. Only this module can make a permit, and the planner takes no eviction, deletion
//! of a Pod or volume, order or replica count without one.

mod clients;
mod datacenters;
mod evidence;
mod exclusion;
mod last_replicas;
mod losses;
mod lost_hosts;
mod orders;
mod peers;
mod permit;
mod placement;
mod pods;
mod racks;
mod recovery;
mod replicas;
mod space;
mod volumes;

pub(super) use clients::{check_may_close_plain_ports, check_may_require_passwords};
pub(super) use datacenters::check_datacenters_follow;
pub(super) use evidence::{SourcePods, evidence};
pub(super) use exclusion::exclude;
pub(super) use last_replicas::{keyspaces_only_on, keyspaces_to_hand_over};
pub(super) use lost_hosts::remove_lost_hosts;
pub(super) use orders::{
    Absence, await_tablets, check_can_take, clean_up, decommission, enable_raft_topology, join_in_parallel,
    remove_node, retire, snapshot, start,
};
pub(super) use permit::{Denial, OrderPermit, Permit, annotation};
pub(super) use placement::is_volume_ruled_out;
pub(super) use pods::{
    check_upgrade_may_begin, needs_snapshot_to_restart, recreate_set, release_volume, remove_node_guard,
    remove_set, renew_broken, restart, stop_given_up,
};
pub(super) use racks::rack_to_drain;
pub(super) use recovery::{answer_recovery_request, continue_recovery};
pub(super) use replicas::Replicas;
pub(super) use space::check_data_fits;
pub(super) use volumes::{delete_dead_volume, delete_retired_claim, give_up_volume, has_failed_to_join};
