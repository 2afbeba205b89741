//! Tablets stall changes to the ring, and a first boot that is cut short ends a host.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use simulator::{Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::replacing::lose_node;

fn with_tablets(members: i32, replicas: usize) -> Model {
    let mut model = ring_of(members, replicas);
    model.ring.has_tablets = true;
    model
}

fn rebuilding(members: i32, replicas: usize) -> Model {
    let mut model = with_tablets(members, replicas);
    lose_node(&mut model, TOP);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "is done");
    assert!(model.ring.is_rebuilding());
    model
}

#[test]
fn a_successor_that_restarts_during_the_rebuild_is_replaced_and_all_tablets_are_awaited() {
    let mut model = rebuilding(3, 3);
    model.crash_container(TOP);
    model.settle();
    model.wait(700);
    assert_whole(&model);
    let counts =
        ["since its first boot was cut short", "to wait for its tablets"].map(|words| count(&model, words));
    assert_eq!(counts, [1, 1]);
}

#[test]
fn a_founder_that_is_killed_in_its_first_boot_gets_a_new_volume() {
    let mut model = Model::with(spec(&[("a", 2)]));
    run_until(&mut model, "founds it");
    model.crash_container("db-dc-a-0");
    model.settle();
    model.wait(700);
    model.assert_one_ring_of(2);
    assert_eq!(count(&model, "since its first boot was cut short"), 1);
}

#[test]
fn a_dead_member_that_stalls_a_decommission_is_excluded_only_with_consent() {
    for dead in ["db-dc-a-1", "db-dc-a-3"] {
        let mut model = with_tablets(4, 3);
        model.store.set_spec(spec(&[("a", 3)]));
        model.ring.is_stalled = true;
        run_until(&mut model, "ring: Decommission");
        lose_node(&mut model, dead);
        model.ring.is_stalled = false;
        model.wait(700);
        model.assert_says("Progressing", &["No tablet moves", &format!("label service {dead}")]);
        assert_eq!(count(&model, "is excluded"), 0);

        model.label(dead, labels::REPLACE, true);
        model.settle();
        model.wait(700);
        assert_whole(&model);
        assert_eq!((count(&model, "is excluded"), model.ring.size()), (1, 3));
    }
}

#[test]
fn a_successor_without_its_tablets_is_no_replica() {
    let is_held = |replicas, other: &str| {
        let mut model = rebuilding(5, replicas);
        lose_node(&mut model, other);
        model.label(other, labels::REPLACE, true);
        model.settle();
        model.wait(700);
        assert_ne!(model.condition("Degraded").contains("LastReplica"), model.is_rolled_out());
        !model.is_rolled_out()
    };
    let others = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-3", "db-dc-a-4"];
    assert_eq!([2, 3].map(|replicas| others.iter().any(|other| is_held(replicas, other))), [true, false]);
}

#[test]
fn a_rack_that_a_keyspace_forbids_costs_one_volume_and_goes_on_when_the_schema_changes() {
    let mut model = with_tablets(2, 2);
    model.ring.has_rack_rule = true;
    model.edit(spec(&[("a", 2), ("b", 1)]));
    let claim = model.store.objects[&Kind::PersistentVolumeClaim.named("data-db-dc-b-0")].uid;
    (0..3).for_each(|_| model.wait(700));
    model.assert_says("Degraded", &["RF-rack-invalid", "ALTER KEYSPACE"]);
    assert_eq!(model.store.objects[&Kind::PersistentVolumeClaim.named("data-db-dc-b-0")].uid, claim);

    model.ring.has_rack_rule = false;
    model.wait(700);
    model.assert_one_ring_of(3);
}
