//! Changes to who is in the ring, most urgent first.

pub(crate) mod clean_up;
pub(crate) mod dead_volumes;
pub(crate) mod expand;
pub(crate) mod grow;
pub(crate) mod join;
pub(crate) mod loss;
pub(crate) mod migrate;
pub(crate) mod orders;
pub(crate) mod recreate;
pub(crate) mod replace;
pub(crate) mod restart;
pub(crate) mod shrink;
pub(crate) mod stop;
pub(crate) mod teardown;
pub(crate) mod unrecorded_joins;
pub(crate) mod upgrade;

use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::planner::Planner;

pub(crate) fn advance<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    let consent = loss::assess(planner, racks);
    planner.first_with_steps(&[
        &|planner| teardown::members(planner, racks),
        &|planner| replace::follow_through(planner, racks, &consent),
        &|planner| unrecorded_joins::record(planner, racks),
        &|planner| shrink::retire_those_out_of_the_ring(planner, racks),
        &|planner| orders::settle(planner, racks, &consent),
    ]);
    if racks.is_stopping {
        return;
    }
    planner.first_with_steps(&[
        &|planner| replace::begin_next(planner, racks, &consent),
        &|planner| shrink::remove_next_dead(planner, racks, &consent),
        &|planner| join::admit_next(planner, racks, &consent),
        &|planner| clean_up::order_next(planner, racks),
        &|planner| shrink::decommission_next(planner, racks),
    ]);
}
