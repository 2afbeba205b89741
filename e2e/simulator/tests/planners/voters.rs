//! Raft counts its voters, which are not all of the hosts.

use scylla_api::labels;
use simulator::Model;

use crate::leaving::{assert_whole, count, ring_of};
use crate::replacing::lose_node;

/// They die at once, and are given up. The oldest members are the voters.
fn after_losing(members: i32, lost: &[i32]) -> Model {
    let mut model = ring_of(members, members as usize);
    for member in lost.iter().map(|ordinal| format!("db-dc-a-{ordinal}")) {
        lose_node(&mut model, &member);
        model.label(&member, labels::REPLACE, true);
    }
    model.settle();
    model
}

#[test]
fn half_of_the_hosts_may_be_a_majority_of_the_voters() {
    assert_whole(&after_losing(2, &[1]));
    assert_whole(&after_losing(4, &[2, 3]));
}

#[test]
fn most_of_the_hosts_may_be_no_majority_of_the_voters() {
    let model = after_losing(7, &[0, 1, 2]);
    model.assert_says("Progressing", &["nothing is deleted", "no Raft majority"]);
    assert_eq!(count(&model, "Deleted"), 0);
}
