//! After a join, older members hold data that is no longer theirs. If a member left before they drop it,
//! deleted rows could come back.

use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;

pub fn plan(planner: &mut Planner) {
    let model = planner.model;
    // The next to leave hands over only what is its own. It is cleaned up only if that might make its data fit.
    let leaver = model
        .next_to_leave()
        .filter(|own| own.needs_cleanup() && safety::check_data_fits(planner, own).is_ok());
    let due =
        model.members().filter(|m| m.needs_cleanup() && leaver.is_none_or(|leaver| leaver.name != m.name));
    // One that keeps failing lets the others go first.
    let Some(member) = due.min_by_key(|member| member.refusal().map(|refusal| refusal.at)) else { return };
    let name = &member.name;
    match safety::clean_up(planner, member) {
        Ok(permit) => {
            let message = format!("Told member {name} to drop the data that newer members have taken over.");
            planner.give(permit, "CleaningUp", message);
        }
        Err(denial) => {
            planner.hold(denial, "WaitingForRing", format_args!("Member {name} is not cleaned up yet"))
        }
    }
}
