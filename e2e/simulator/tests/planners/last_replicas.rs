//! No last replica and no volume goes without a person's word.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::json;
use simulator::{Flaw, Mishaps, Model};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::replacing::{GRACE, lose_node, with_policy};
use crate::rolling::{make_mistake, pod_uids};

const FIRST: &str = "db-dc-a-0";

#[test]
fn a_live_member_hands_its_only_replicas_over_before_it_is_replaced() {
    for (members, member) in [(3, FIRST), (3, TOP), (2, FIRST)] {
        let mut model = ring_of(members, 1);
        let old = model.ring.host_of(member);
        model.label(member, labels::REPLACE, true);
        model.settle();
        assert_whole(&model);
        assert_ne!(model.ring.host_of(member), old);
        assert_eq!((count(&model, "to hand its data over"), count(&model, "ring: Replace")), (1, 0));
    }
}

#[test]
fn a_dead_member_with_a_last_replica_is_neither_replaced_nor_removed_until_its_loss_is_accepted() {
    for members_left in [3, 2] {
        let mut model = ring_of(3, 1);
        model.edit(with_policy(3));
        lose_node(&mut model, TOP);
        model.edit(with_policy(members_left));
        model.wait(GRACE + 1);
        model.assert_says("Degraded", &["LastReplica", "keyspace shop", "scylla/accept-data-loss=h2"]);
        // A label that is left from an earlier host is no consent.
        let label = json!({"metadata": {"labels": {labels::ACCEPT_DATA_LOSS: "h9"}}});
        model.store.patch(&Kind::Service.named(TOP), &label);
        model.wait(GRACE + 1);
        assert_eq!((count(&model, "Deleted"), count(&model, "ring:")), (0, 0));

        assert!(model.accept_loss(&model.condition("Degraded")));
        model.settle();
        model.wait(GRACE + 1);
        model.assert_one_ring_of(members_left as usize);
    }
}

#[test]
fn two_dead_members_that_share_both_replicas_each_need_consent() {
    let mut model = ring_of(5, 2);
    let dead = ["db-dc-a-0", "db-dc-a-1"];
    for member in dead {
        model.power_off(member);
        model.label(member, labels::REPLACE, true);
    }
    model.settle();
    model.assert_says("Degraded", &["LastReplica", "accept-data-loss=h0", "accept-data-loss=h1"]);
    assert_eq!(count(&model, "Deleted"), 0);

    dead.into_iter().for_each(|member| _ = model.label(member, labels::REPLACE, false));
    model.restore_machines();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_pod_whose_claim_someone_deleted_outlasts_any_edit() {
    let edits: [fn(&mut Model); 4] = [
        |model| model.set("forceRedeploymentReason", "now"),
        |model| model.set("version", "2026.2.0"),
        |model| model.set("stopped", true),
        |model| make_mistake(model, Flaw::Unpullable),
    ];
    for (edit, replicas) in edits.into_iter().flat_map(|edit| [(edit, 1), (edit, 3)]) {
        let mut model = ring_of(3, replicas);
        let (pods, spec) = (pod_uids(&model), model.spec().clone());
        model.store.delete(&Kind::PersistentVolumeClaim.named("data-db-dc-a-2"));
        edit(&mut model);
        model.wait(700);
        model.assert_says("Degraded", &["ClaimDeleted", "kubectl patch pv", "Retain"]);
        assert_eq!(pod_uids(&model), pods);

        model.edit(spec);
        model.label(TOP, labels::REPLACE, true);
        model.wait(700);
        assert_whole(&model);
    }
}

#[test]
fn a_live_member_whose_claim_is_deleted_is_no_replica() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "Deleted PersistentVolumeClaim");
    model.power_off("db-dc-a-1");
    model.label("db-dc-a-1", labels::REPLACE, true);
    (0..3).for_each(|_| model.step_world());
    model.settle();
    assert_eq!(count(&model, "Deleted PersistentVolumeClaim"), 1);
    model.assert_says("Degraded", &["LastReplica", "accept-data-loss=h1"]);
}

#[test]
fn a_member_that_gossip_still_has_up_is_no_replica_unless_it_answers() {
    let mut model = ring_of(5, 2);
    lose_node(&mut model, "db-dc-a-1");
    model.settle();
    model.view_overrides.insert(FIRST.into(), Err("timed out".into()));
    model.label("db-dc-a-1", labels::REPLACE, true);
    model.settle();
    assert_eq!(count(&model, "Deleted"), 0);
    model.assert_says("Progressing", &["may be left only on member db-dc-a-0", "timed out"]);

    model.view_overrides.clear();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_peer_that_is_cut_off_is_no_witness_that_a_ready_member_is_down() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "Deleted PersistentVolumeClaim");
    model.cut_off(FIRST);
    model.crash_container("db-dc-a-1");
    model.reconcile(None, Mishaps::default());
    assert_eq!(count(&model, "Deleted Pod"), 0);
}

#[test]
fn no_command_to_exclude_a_host_is_given_before_the_loss_of_its_last_replicas_is_accepted() {
    let mut model = ring_of(2, 1);
    (model.ring.has_tablets, model.ring.is_stalled) = (true, true);
    model.decommission_by_hand(FIRST).unwrap();
    lose_node(&mut model, "db-dc-a-1");
    model.settle();
    assert!(!model.condition("Progressing").contains("excludenode"));
    assert!(model.accept_loss(&model.condition("Degraded")));
    model.settle();
    model.assert_says("Progressing", &["`nodetool excludenode h1`"]);
}
