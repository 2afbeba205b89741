//! The smallest of the searches that `make explore` runs.

use simulator::exhaustive::{SCENARIOS, explore};

#[test]
fn every_interleaving_of_a_shrink_and_its_revert_keeps_every_promise() {
    let scenario = SCENARIOS.iter().find(|scenario| scenario.name == "shrink-and-regrow").unwrap();
    let counts =
        explore(scenario, 0).unwrap_or_else(|found| panic!("{}\n{}", found.trace.join("\n"), found.failure));
    // Before the edits, between them, and after both with the old member or with a new one.
    assert!(counts.resting >= 4, "{counts:?}");
}
