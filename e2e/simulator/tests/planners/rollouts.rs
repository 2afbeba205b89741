//! `spec.rollout`: a pause after the first members, and a rack at a time.

use reconcile_core::scylla::Kind;
use scylla_protocol::Topology;
use serde_json::{Value, json};
use simulator::{Flaw, Mishaps, Model, spec};

use crate::leaving::{assert_whole, count};
use crate::rolling::{make_mistake, mend, restarted};

fn cluster(racks: &[(&str, i32)], replicas: usize, rollout: Value) -> Model {
    let mut model = Model::with(spec(racks));
    (model.ring.replication_factor, model.ring.spreads_over_racks) = (replicas, true);
    model.set("rollout", rollout);
    model.settle();
    (model.log, model.trace) = Default::default();
    model
}

fn three_racks(rollout: Value) -> Model {
    cluster(&[("a", 2), ("b", 2), ("c", 2)], 3, rollout)
}

fn roll(model: &mut Model, flag: &str) {
    model.set("scyllaArgs", format!("--tune={flag}"));
    model.settle();
}

#[test]
fn a_rollout_pauses_after_its_first_members_until_a_person_continues_that_very_one() {
    let mut model = cluster(&[("a", 2), ("b", 2)], 3, json!({"pauseAfter": 2}));
    model.set("scyllaArgs", "--tune=a");
    for _ in 0..100 {
        model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
        model.step_world();
    }
    model.wait(0);
    model.wait(7000);
    assert_eq!(restarted(&model), ["a-1", "a-0"]);
    model.assert_says("Progressing", &["RolloutPaused", "still to be restarted: 2", "continue-rollout="]);
    assert!(!model.holds("Degraded"), "{}", model.condition("Degraded"));

    // A person's word on the first edit doesn't hold for the second.
    model.continue_rollout().unwrap();
    roll(&mut model, "b");
    assert_eq!(restarted(&model), ["a-1", "a-0", "a-1", "a-0"]);
    model.continue_rollout().unwrap();
    model.settle();
    assert_whole(&model);

    model.log.clear();
    roll(&mut model, "c");
    assert_eq!(restarted(&model).len(), 2);
}

#[test]
fn an_edit_to_another_rack_in_a_pause_gets_first_members_of_its_own() {
    let mut model = three_racks(json!({"pauseAfter": 1}));
    model.rollout_restart("db-dc-b");
    model.settle();
    model.rollout_restart("db-dc-a");
    model.settle();
    assert_eq!(restarted(&model), ["b-1", "a-1"]);
    model.assert_says("Progressing", &["RolloutPaused"]);
}

#[test]
fn backing_out_of_a_pause_restarts_only_the_first_members() {
    for (field, value) in [("scyllaArgs", "--tune=a"), ("version", "2026.2.0")] {
        let mut model = cluster(&[("a", 3)], 3, json!({"pauseAfter": 1}));
        let before = model.spec().clone();
        model.set(field, value);
        model.settle();
        model.assert_says("Progressing", &["The rollout is paused"]);
        model.edit(before);
        assert_whole(&model);
        assert_eq!(restarted(&model), ["a-2", "a-2"], "{field}");
    }
}

#[test]
fn racks_that_the_ring_can_spare_restart_in_one_step_each() {
    let mut model = three_racks(json!({"restartBy": "Rack"}));
    roll(&mut model, "a");
    assert_whole(&model);
    assert_eq!(restarted(&model), ["a-1", "a-0", "b-1", "b-0", "c-1", "c-0"]);
    assert_eq!([count(&model, "Evicted Pod"), count(&model, "with the rest of its rack")], [3, 3]);
}

#[test]
fn a_rack_that_is_needed_goes_member_by_member_and_says_why() {
    let by_rack = || json!({"restartBy": "Rack"});
    let with = |change: fn(&mut Model)| {
        let mut model = three_racks(by_rack());
        change(&mut model);
        model
    };
    for (mut model, why) in [
        (cluster(&[("a", 2), ("b", 2), ("c", 2)], 2, by_rack()), "no quorum in shop"),
        (cluster(&[("a", 3), ("b", 1), ("c", 1)], 3, by_rack()), "Raft would have no majority"),
        (with(|model| model.ring.topology = Topology::Gossip), "not known to have Raft topology"),
        (with(|model| model.set("version", "2026.2.0")), "an upgrade always does"),
    ] {
        roll(&mut model, "a");
        assert_whole(&model);
        assert!(count(&model, why) > 0 && count(&model, "with the rest") == 0, "{why}: {:#?}", model.log);
    }
}

#[test]
fn a_bad_edit_takes_one_rack_down_or_with_a_pause_one_member() {
    for (rollout, down) in
        [(json!({"restartBy": "Rack"}), 2), (json!({"restartBy": "Rack", "pauseAfter": 1}), 1)]
    {
        let mut model = three_racks(rollout);
        make_mistake(&mut model, Flaw::BadFlag);
        model.wait(0);
        model.wait(700);
        assert_eq!(restarted(&model).len(), down);
        assert!(model.holds("Serving"));
        mend(&mut model);
        assert_whole(&model);
    }
}

#[test]
fn a_budget_of_zero_holds_a_rack_too() {
    let mut model = three_racks(json!({"restartBy": "Rack"}));
    model.set("podDisruptionBudget", json!({"maxUnavailable": 0}));
    model.settle();
    roll(&mut model, "a");
    model.assert_says("Progressing", &["allows no disruption"]);
    assert!(restarted(&model).is_empty());
}

#[test]
fn a_drain_may_take_the_rest_of_a_rack_that_the_ring_can_spare_and_nothing_else() {
    let open_rack = |model: &Model| {
        let budget = &model.store.get(Kind::PodDisruptionBudget, "db").unwrap()["spec"];
        let rack = budget["selector"]["matchExpressions"][1]["values"][0].as_str();
        assert!(rack.is_none() || budget["maxUnavailable"] == 0);
        rack.map(str::to_owned)
    };
    let draining = |mut model: Model, is_cordoned: bool| {
        let cordon = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        model.machines.taints.extend(is_cordoned.then_some(cordon));
        model.settle();
        assert_eq!(open_rack(&model), None);
        model.machines.unschedulable.insert("db-dc-b-0".into());
        model.delete_pod("db-dc-b-0");
        model.settle();
        model
    };
    let by_rack = || json!({"restartBy": "Rack"});
    let mut closed = three_racks(by_rack());
    closed.set("podDisruptionBudget", json!({"maxUnavailable": "0%"}));
    let two_replicas = cluster(&[("a", 2), ("b", 2), ("c", 2)], 2, by_rack());
    for (model, is_cordoned) in [
        (three_racks(json!({})), true),
        (three_racks(by_rack()), false),
        (two_replicas, true),
        (closed, true),
    ] {
        assert_eq!(open_rack(&draining(model, is_cordoned)), None);
    }

    let mut model = draining(three_racks(by_rack()), true);
    assert_eq!(open_rack(&model).as_deref(), Some("b"));
    model.power_off("db-dc-c-1");
    model.settle();
    assert_eq!(open_rack(&model), None);
}

#[test]
fn sixty_members_restart_in_three_steps() {
    let mut model = three_racks(json!({"restartBy": "Rack"}));
    model.set("version", "2026.2.0");
    model.settle();
    model.set("enableParallelNodeOperations", true);
    for members in [7, 14, 20] {
        model.set("membersPerRack", members);
        model.settle();
    }
    model.trace.clear();
    roll(&mut model, "a");
    assert_whole(&model);
    let steps = [count(&model, "Evicted Pod"), count(&model, "with the rest of its rack")];
    assert_eq!(steps, [3, 57], "{:#?}", model.trace);
}
