//! Raft counts its voters, which are not all of the hosts.

use scylla_api::labels;
use serde_json::json;
use simulator::Model;

use crate::leaving::{assert_whole, count, ring_of, run_until};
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
    model.assert_says("Degraded", &["db-dc-a-0 is given up", "no Raft majority"]);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn a_quorum_that_may_rest_on_a_member_seen_as_down_does_not_let_it_go() {
    let (voter, other) = ("db-dc-a-0", "db-dc-a-1");
    for own_view in [Ok(json!({})), Ok(json!({"phase": "Booting"})), Err("timed out".to_owned())] {
        let mut model = ring_of(2, 2);
        model.label(voter, labels::MAINTENANCE, true);
        model.settle();
        let ring = json!([{"hostId": "h0", "up": false}, {"hostId": "h1", "up": true}]);
        model.view_overrides.insert(other.into(), Ok(json!({"ring": ring, "hasQuorum": true})));
        model.view_overrides.insert(voter.into(), own_view);
        model.label(voter, labels::REPLACE, true);
        model.settle();
        model.assert_says("Progressing", &["nothing is deleted", "no Raft majority"]);
    }
}

#[test]
fn an_excluded_host_has_no_vote_even_if_its_pod_runs() {
    let (banned, lost) = ("db-dc-a-0", "db-dc-a-3");
    let mut model = ring_of(4, 4);
    model.cut_off(banned);
    model.view_overrides.insert(banned.into(), Ok(json!({"phase": "Booting"})));
    lose_node(&mut model, lost);
    [banned, lost].into_iter().for_each(|member| _ = model.label(member, labels::REPLACE, true));
    (0..3).for_each(|_| model.step_world());
    model.settle();
    model.assert_says("Progressing", &["nothing is deleted", "no Raft majority"]);

    model.view_overrides.insert("db-dc-a-1".into(), Ok(json!({"excluded": ["h0"]})));
    run_until(&mut model, "Deleted PersistentVolumeClaim data-db-dc-a-3");
}
