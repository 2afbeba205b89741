//! Scaling down, and cleanup after growth.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::json;
use simulator::{Mishaps, Model, spec};

pub const TOP: &str = "db-dc-a-2";

pub fn ring_of(members: i32, replication_factor: usize) -> Model {
    let mut model = Model::with(spec(&[("a", members)]));
    model.ring.replication_factor = replication_factor;
    model.settle();
    (model.log, model.trace) = Default::default();
    model
}

pub fn count(model: &Model, words: &str) -> usize {
    model.trace.iter().filter(|line| line.contains(words)).count()
}

/// One write of the controller, who is then killed, and one step of the world, until `words` happen.
#[track_caller]
pub fn run_until(model: &mut Model, words: &str) {
    let before = count(model, words);
    for turn in 0..200 {
        if turn % 2 == 0 {
            model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
        } else {
            model.step_world();
        }
        if count(model, words) > before {
            return;
        }
    }
    panic!("{words:?} never happens:\n{}", model.trace.join("\n"));
}

#[track_caller]
pub fn assert_whole(model: &Model) {
    assert!(model.is_rolled_out(), "{}\n{}", model.trace.join("\n"), model.condition("Progressing"));
    model.check_converged();
    assert!(model.ring.has_every_row());
}

#[test]
fn members_leave_from_the_top_whatever_labels_are_left_on_them() {
    let mut model = ring_of(3, 1);
    model.store.patch(
        &Kind::Service.named(TOP),
        &json!({"metadata": {"labels": {"scylla/decommissioned": "true"}}}),
    );
    model.edit(spec(&[("a", 1)]));
    assert_whole(&model);
    let told: Vec<_> = model.log.iter().filter_map(|line| line.strip_suffix(" to leave the ring.")).collect();
    assert_eq!(told, ["Told member db-dc-a-2", "Told member db-dc-a-1"]);
}

#[test]
fn an_order_for_an_absent_member_does_not_outlive_the_edit() {
    for is_told_first in [false, true] {
        let mut model = ring_of(3, 1);
        model.store.set_spec(spec(&[("a", 2)]));
        if is_told_first {
            run_until(&mut model, "to leave the ring");
        }
        model.power_off(TOP);
        model.wait(10);
        model.edit(spec(&[("a", 3)]));
        model.restore_machines();
        model.settle();
        assert_whole(&model);
        assert_eq!(count(&model, "ring: Decommission"), 0);
    }
}

#[test]
fn a_decommission_that_has_begun_finishes_before_a_fresh_member_joins() {
    let mut model = ring_of(3, 1);
    let old = model.ring.host_of(TOP);
    model.ring.is_stalled = true;
    model.edit(spec(&[("a", 2)]));
    model.edit(spec(&[("a", 3)]));
    model.assert_says("Progressing", &[TOP, "then a fresh member joins"]);
    model.ring.is_stalled = false;
    model.settle();
    assert_whole(&model);
    assert_ne!(model.ring.host_of(TOP), old);
}

#[test]
fn errors_and_empty_lists_are_no_evidence_that_a_member_left() {
    for view in
        [Err("500".to_owned()), Ok(json!({"ring": null, "phase": "Unknown"})), Ok(json!({"ring": []}))]
    {
        let mut model = ring_of(3, 1);
        model.ring.is_stalled = true;
        model.edit(spec(&[("a", 2)]));
        model.view_overrides =
            model.store.names(Kind::Pod).into_iter().map(|pod| (pod, view.clone())).collect();
        model.settle();
        model.assert_says("Progressing", &[TOP, "is kept until it is shown to be out of the ring"]);
        assert_eq!(
            [Kind::Pod, Kind::PersistentVolumeClaim].map(|kind| model.store.names(kind).len()),
            [3, 3]
        );
    }
}

#[test]
fn peers_prove_that_a_member_left_when_it_can_no_longer_say_so() {
    let mut model = ring_of(3, 1);
    model.store.set_spec(spec(&[("a", 2)]));
    run_until(&mut model, "is done");
    model.crash_container(TOP);
    (0..4).for_each(|_| model.step_world());
    assert_eq!(count(&model, "ScyllaDB exits"), 1);
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_member_decommissioned_by_hand_is_tidied_up_without_a_second_call() {
    let mut model = ring_of(3, 1);
    model.decommission_by_hand(TOP).unwrap();
    model.settle();
    model.assert_says("Degraded", &["MemberLeft", TOP]);
    model.edit(spec(&[("a", 2)]));
    assert_whole(&model);
    assert_eq!(count(&model, "to leave the ring"), 0);
}

#[test]
fn a_refusal_is_quoted_backs_off_and_clears_when_the_edit_is_reverted() {
    let mut model = ring_of(3, 1);
    model.ring.refusal = Some("Unable to find new replica for tablet");
    model.edit(spec(&[("a", 2)]));
    model.assert_says("Degraded", &["OrderRefused", "Unable to find new replica"]);
    let tries = [4, 1, 9, 1].map(|seconds| {
        model.wait(seconds);
        count(&model, "ring: Decommission")
    });
    assert_eq!(tries, [1, 2, 2, 3]);
    model.edit(spec(&[("a", 3)]));
    assert_whole(&model);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn neither_the_last_member_nor_one_with_a_dead_peer_leaves() {
    let mut model = ring_of(1, 1);
    model.allow_under_replication();
    model.edit(spec(&[("a", 0)]));
    model.assert_says("Degraded", &["Cannot decommission last node"]);
    assert_eq!(count(&model, "Deleted"), 0);

    let mut model = ring_of(3, 1);
    model.power_off("db-dc-a-0");
    model.edit(spec(&[("a", 2)]));
    model.assert_says("Progressing", &["db-dc-a-2 does not leave yet", "db-dc-a-0"]);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn a_keyspace_with_too_many_replicas_holds_a_scale_down_until_it_is_overridden() {
    let mut model = ring_of(3, 3);
    model.edit(spec(&[("a", 2)]));
    model.assert_says("Degraded", &["keyspace shop", labels::ALLOW_UNDER_REPLICATION]);
    assert_eq!(model.ring.size(), 3);
    model.allow_under_replication();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_failed_decommission_restarts_the_node_and_is_tried_again() {
    let mut model = ring_of(3, 1);
    model.store.set_spec(spec(&[("a", 2)]));
    run_until(&mut model, "begun");
    model.ring.break_streaming();
    model.settle();
    model.assert_says("Degraded", &["Failed stream ranges"]);
    model.wait(5);
    assert_whole(&model);
    assert_eq!(count(&model, "has left it LEAVING"), 1);
}

#[test]
fn a_member_that_returns_between_its_pods_and_its_claims_deletion_gets_an_empty_volume() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    let old = model.ring.host_of("db-dc-b-0");
    model.store.set_spec(spec(&[("a", 1), ("b", 0)]));
    run_until(&mut model, "Scaled StatefulSet db-dc-b from 1 to 0");
    (0..2).for_each(|_| model.step_world());
    assert_eq!([Kind::Pod, Kind::PersistentVolumeClaim].map(|kind| model.store.names(kind).len()), [1, 2]);
    model.edit(spec(&[("a", 1), ("b", 1)]));
    assert_whole(&model);
    assert_ne!(model.ring.host_of("db-dc-b-0"), old);
}

#[test]
fn a_rack_dropped_as_soon_as_it_has_no_pod_leaves_nothing() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    model.store.set_spec(spec(&[("a", 1), ("b", 0)]));
    run_until(&mut model, "Scaled StatefulSet db-dc-b from 1 to 0");
    model.edit(spec(&[("a", 1)]));
    assert_whole(&model);
    assert!(model.store.objects.keys().all(|key| !key.name.contains("-b")));
}

#[test]
fn a_dead_member_is_removed_by_a_peer_and_only_with_consent() {
    let mut model = ring_of(3, 2);
    model.destroy_machine(TOP);
    model.edit(spec(&[("a", 2)]));
    model.wait(3600);
    model.assert_says("Progressing", &["must be up to leave", "label service db-dc-a-2 scylla/replace="]);
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    model.restore_machines();
    model.settle();
    assert_whole(&model);
    assert_eq!([count(&model, "Told member db-dc-a-0 to remove"), count(&model, "Force-deleted")], [1, 1]);
}

#[test]
fn older_members_are_cleaned_up_once_after_the_last_join() {
    let mut model = ring_of(2, 1);
    model.edit(spec(&[("a", 4)]));
    assert_whole(&model);
    let told = model.log.iter().filter_map(|line| line.strip_prefix("Told member db-dc-a-"));
    let told: Vec<_> = told.map(|line| &line[..9]).collect();
    assert_eq!(told, ["2 to join", "3 to join", "0 to drop", "1 to drop", "2 to drop"]);
}

#[test]
fn a_lost_founder_that_is_scaled_away_is_told_the_way_out() {
    let mut model = Model::with(spec(&[("a", 1), ("b", 1)]));
    run_until(&mut model, "to found the ring");
    model.destroy_machine("db-dc-a-0");
    model.delete_node("db-dc-a-0");
    model.edit(spec(&[("a", 0), ("b", 1)]));
    model.assert_says("Progressing", &["db-dc-a-0 is kept", "delete claim data-db-dc-a-0"]);
    model.remove_claim("db-dc-a-0");
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_lost_founder_that_is_given_up_by_hand_and_scaled_away_is_told_the_way_out_too() {
    let mut model = Model::with(spec(&[("a", 1), ("b", 1)]));
    run_until(&mut model, "claims its order to start");
    model.destroy_machine("db-dc-a-0");
    model.edit(spec(&[("a", 0), ("b", 1)]));
    model.label("db-dc-a-0", labels::REPLACE, true);
    model.delete_node("db-dc-a-0");
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-0 is kept", "delete claim data-db-dc-a-0"]);
    model.remove_claim("db-dc-a-0");
    model.settle();
    assert_whole(&model);
}
