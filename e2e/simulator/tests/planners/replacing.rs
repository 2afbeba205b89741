//! Replacement, lost members and failed joins.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::Value;
use simulator::{Mishaps, Model, Storage, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};

pub const GRACE: i64 = 300;

pub fn with_policy(members: i32) -> Value {
    let mut spec = spec(&[("a", members)]);
    spec["automaticOrphanedNodeCleanup"] = true.into();
    spec
}

pub fn lose_node(model: &mut Model, member: &str) {
    model.destroy_machine(member).unwrap();
    model.delete_node(member).unwrap();
}

#[test]
fn a_label_replaces_a_live_or_a_dead_member_once() {
    for is_dead in [false, true] {
        let mut model = ring_of(3, 2);
        if is_dead {
            model.destroy_machine(TOP);
            model.settle();
        }
        model.label(TOP, labels::REPLACE, true);
        model.settle();
        model.restore_machines();
        model.settle();
        assert_whole(&model);
        assert_eq!(model.ring.host_of(TOP).unwrap(), "h3");
        assert_eq!(
            [count(&model, "Evicted"), count(&model, "Force-deleted")],
            [usize::from(!is_dead), usize::from(is_dead)]
        );
    }
}

#[test]
fn a_member_of_two_is_not_replaced() {
    let mut model = ring_of(2, 2);
    model.label("db-dc-a-1", labels::REPLACE, true);
    model.settle();
    model.assert_says("Progressing", &["ReplacementHeld", "no Raft majority"]);
    assert_eq!(model.log, ["Service db-dc-a-1 now stays if the cluster is deleted."]);
}

#[test]
fn a_failed_join_is_tried_again_on_a_new_volume() {
    let mut model = ring_of(2, 1);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "begun");
    model.ring.break_streaming();
    model.settle();
    model.assert_says("Degraded", &["could not join"]);
    model.wait(5);
    assert_whole(&model);
    assert_eq!(count(&model, "since its join failed"), 1);
}

#[test]
fn a_failed_replacement_keeps_its_target_when_the_label_is_set_again() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "begun");
    model.label(TOP, labels::REPLACE, false);
    model.label(TOP, labels::REPLACE, true);
    model.ring.break_streaming();
    model.settle();
    model.wait(5);
    assert_whole(&model);
    assert_eq!(count(&model, "Replace { old: 2 } of h4 is done"), 1);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h4");
}

#[test]
fn two_lost_of_five_are_replaced_in_turn_once_both_have_consent() {
    let mut model = ring_of(5, 3);
    ["db-dc-a-1", TOP].into_iter().for_each(|member| lose_node(&mut model, member));
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    model.assert_says(
        "Progressing",
        &["ReplacementHeld", "db-dc-a-1 down, and it must return or be replaced too"],
    );
    assert_eq!(count(&model, "Deleted"), 0);
    model.label("db-dc-a-1", labels::REPLACE, true);
    model.settle();
    assert_whole(&model);
    assert!(model.reached.contains("replace: another dead host is ignored"));
}

#[test]
fn without_a_majority_nothing_is_replaced() {
    for are_destroyed in [true, false] {
        let mut model = ring_of(5, 3);
        model.edit(with_policy(5));
        for member in ["db-dc-a-0", "db-dc-a-1", TOP] {
            if are_destroyed {
                model.destroy_machine(member);
            }
            model.delete_node(member);
        }
        model.settle();
        model.wait(GRACE * 10);
        model.assert_says("Progressing", &["nothing is deleted", "no Raft majority"]);
        assert_eq!(count(&model, "Deleted"), 0);
        model.restore_machines();
        model.settle();
        assert_eq!(model.is_rolled_out(), !are_destroyed);
    }
}

#[test]
fn a_wiped_disk_is_replaced_only_if_the_policy_allows() {
    let mut model = ring_of(3, 2);
    model.wipe_disk(TOP);
    model.settle();
    model.wait(GRACE);
    model.assert_says("Degraded", &["MemberLost", "`kubectl -n ns label service db-dc-a-2 scylla/replace=`"]);
    model.edit(with_policy(3));
    assert_whole(&model);
}

fn replicated_with_policy() -> Model {
    let mut model = ring_of(3, 3);
    model.edit(with_policy(3));
    model
}

#[test]
fn a_disk_that_is_mounted_late_is_not_given_up() {
    let mut model = replicated_with_policy();
    model.machines.unmounted.insert(TOP.into());
    model.delete_pod(TOP);
    model.settle();
    model.assert_says("Progressing", &["WaitingForLostMember", "is empty"]);
    model.machines.unmounted.clear();
    model.wait(GRACE);
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h2");
}

#[test]
fn an_old_look_at_a_disk_does_not_count_once_a_majority_is_back() {
    let (mut model, other) = (replicated_with_policy(), "db-dc-a-1");
    for member in [other, TOP] {
        model.machines.unmounted.insert(member.into());
        model.delete_pod(member);
    }
    model.settle();
    model.wait(GRACE);
    model.assert_says("Progressing", &["no Raft majority"]);
    model.machines.unmounted.clear();
    model.now.advance(3600);
    model.delete_pod(other);
    (0..20).for_each(|_| model.step_world());
    model.settle();
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h2");
}

#[test]
fn a_disk_that_is_gone_from_a_node_that_stays_is_lost() {
    let mut model = replicated_with_policy();
    model.remove_disk(TOP);
    model.settle();
    model.assert_says("Progressing", &["WaitingForLostMember", "no longer has the disk"]);
    model.wait(GRACE);
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h3");
}

#[test]
fn no_member_may_be_evicted_while_one_joins_leaves_or_is_replaced() {
    let budget = |model: &Model| {
        model.store.get(Kind::PodDisruptionBudget, "db").unwrap()["spec"]["maxUnavailable"].clone()
    };
    let changes: [fn(&mut Model); 3] = [
        |model| model.store.set_spec(spec(&[("a", 4)])),
        |model| model.store.set_spec(spec(&[("a", 2)])),
        |model| _ = model.label(TOP, labels::REPLACE, true),
    ];
    for change in changes {
        let mut model = ring_of(3, 2);
        change(&mut model);
        run_until(&mut model, "begun");
        model.reconcile(None, Mishaps::default());
        assert_eq!(budget(&model), 0);
        model.settle();
        assert_whole(&model);
        assert_eq!(budget(&model), 1);
    }
}

#[test]
fn a_zonal_volume_without_a_node_is_not_lost() {
    let mut model = Model::with(with_policy(3));
    model.machines.storage = Storage::Zonal;
    model.settle();
    model.machines.unschedulable.insert(TOP.into());
    lose_node(&mut model, TOP);
    model.settle();
    model.wait(GRACE * 10);
    model.assert_says("Progressing", &["WaitingForScheduling"]);
    model.machines.unschedulable.clear();
    model.settle();
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h2");
}

#[test]
fn a_node_that_returns_within_the_grace_period_keeps_its_volume() {
    let mut model = Model::settled(with_policy(3));
    model.delete_node(TOP);
    model.settle();
    model.wait(GRACE - 2);
    model.assert_says("Progressing", &["WaitingForLostMember"]);
    model.restore_machines();
    model.settle();
    model.wait(GRACE);
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h2");
}

#[test]
fn a_member_in_maintenance_is_never_lost() {
    let mut model = Model::settled(with_policy(3));
    model.label(TOP, labels::MAINTENANCE, true);
    model.delete_node(TOP);
    model.settle();
    model.wait(GRACE * 10);
    model.assert_says("Progressing", &["MemberInMaintenance"]);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn a_replacement_that_cannot_be_placed_says_why() {
    let mut model = ring_of(3, 2);
    model.machines.unschedulable.insert(TOP.into());
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-2 is not scheduled: 0/3 nodes are available."]);
}

#[test]
fn a_replacement_that_fails_while_its_cluster_is_deleted_is_tried_again() {
    let mut model = ring_of(3, 3);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "(db-dc-a-2): begun");
    model.ring.break_streaming();
    let deleted = model.delete_cluster(false);
    model.settle();
    model.apply_again(&deleted);
    model.settle();
    model.wait(700);
    model.check_converged();
}

#[test]
fn a_successor_that_leaves_before_it_is_on_record_says_how_to_get_another() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "of h3 is done");
    model.step_kubelet_of(TOP);
    model.decommission_by_hand(TOP).unwrap();
    (0..3).for_each(|_| model.step_ring());
    model.delete_pod(TOP);
    model.settle();
    model
        .assert_says("Degraded", &["db-dc-a-2 has left the ring", "delete claim data-db-dc-a-2 and its Pod"]);
    model.remove_claim(TOP);
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_begun_replacement_whose_claim_a_person_deletes_outlasts_its_label() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "gets a new volume");
    model.remove_claim(TOP);
    model.label(TOP, labels::REPLACE, false);
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "ring: Replace { old: 2 } of h3 is done"), 1);
}
