//! Changes to who is in the ring, most urgent first.

use super::members::Racks;
use super::pass::Pass;
use super::{admission, cleanup, loss, lost_joiners, orders, removal, replacement, teardown};

pub(super) fn advance<'w>(pass: &mut Pass<'w>, racks: &Racks<'w>) {
    let consent = loss::assess(pass, racks);
    pass.first_with_steps(&[
        &|pass| teardown::members(pass, racks),
        &|pass| replacement::follow_through(pass, racks, &consent),
        &|pass| lost_joiners::record(pass, racks),
        &|pass| removal::retire_those_out_of_the_ring(pass, racks),
        &|pass| orders::settle(pass, racks, &consent),
    ]);
    if racks.is_stopping {
        return;
    }
    pass.first_with_steps(&[
        &|pass| replacement::begin_next(pass, racks, &consent),
        &|pass| removal::remove_next_dead(pass, racks, &consent),
        &|pass| admission::admit_next(pass, racks, &consent),
        &|pass| cleanup::order_next(pass, racks),
        &|pass| removal::decommission_next(pass, racks),
    ]);
}
