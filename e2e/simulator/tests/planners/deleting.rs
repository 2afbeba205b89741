//! A cluster that is deleted and applied again goes on where it was.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::{Value, json};
use simulator::{Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::replacing::lose_node;

pub fn make_again(model: &mut Model, edit: impl FnOnce(&mut Value)) {
    let mut deleted = Value::clone(&model.delete_cluster(false));
    (0..20).for_each(|_| model.step_world());
    assert!(model.store.names(Kind::StatefulSet).is_empty() && model.store.names(Kind::Pod).is_empty());
    edit(&mut deleted["spec"]);
    model.apply_again(&deleted);
    model.settle();
}

#[test]
fn it_keeps_its_cas_even_if_a_takeover_made_it_their_owner() {
    let mut model = ring_of(1, 1);
    let names = ["db-local-client-ca", "db-local-serving-ca"];
    let keys = || names.iter().flat_map(|name| [Kind::Secret.named(*name), Kind::ConfigMap.named(*name)]);
    let stored =
        |model: &Model| Vec::from_iter(keys().map(|key| model.store.objects[&key].json["data"].clone()));
    let (before, owners) = (
        stored(&model),
        model.store.get(Kind::Service, "db-client").unwrap()["metadata"]["ownerReferences"].clone(),
    );
    model.store.patch(&Kind::Secret.named(names[0]), &json!({"metadata": {"ownerReferences": owners}}));
    model.settle();
    make_again(&mut model, |_| {});
    assert_whole(&model);
    assert_eq!(stored(&model), before);
}

#[test]
fn no_older_version_boots_on_its_data_and_a_newer_one_comes_by_an_upgrade() {
    let mut model = ring_of(2, 2);
    make_again(&mut model, |spec| spec["version"] = "2025.4.0".into());
    model.assert_says("Degraded", &["UnsupportedUpgrade", "stay on 2026.1.3"]);
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["readyMembers"], 2);

    make_again(&mut model, |spec| spec["version"] = "2026.2.0".into());
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade"), 1);
}

#[test]
fn it_does_not_come_back_with_fewer_shards() {
    let mut model = ring_of(1, 1);
    model.set("scyllaArgs", "--smp 2");
    model.settle();
    make_again(&mut model, |spec| spec["scyllaArgs"] = "".into());
    model.assert_says("Degraded", &["FewerShards"]);
    assert_eq!(model.store.names(Kind::Pod), [""; 0]);
}

#[test]
fn an_upgrade_goes_on_unless_the_volumes_are_gone_too() {
    let mut model = ring_of(2, 2);
    model.set("version", "2026.2.0");
    run_until(&mut model, "Evicted");
    let mut afresh = model.clone();
    make_again(&mut model, |_| {});
    assert_whole(&model);

    let deleted = afresh.delete_cluster(false);
    (0..20).for_each(|_| afresh.step_world());
    ["db-dc-a-0", "db-dc-a-1"].into_iter().for_each(|member| afresh.remove_claim(member));
    afresh.apply_again(&deleted);
    afresh.set("version", "2025.4.0");
    afresh.settle();
    afresh.assert_one_ring_of(2);
}

#[test]
fn a_replacement_keeps_its_target_at_every_step() {
    for step in [
        "Deleted PersistentVolumeClaim",
        "claim data-db-dc-a-2 is gone",
        "to take the place",
        "ring: Replace",
    ] {
        let mut model = ring_of(3, 3);
        lose_node(&mut model, TOP);
        model.label(TOP, labels::REPLACE, true);
        run_until(&mut model, step);
        make_again(&mut model, |_| {});
        model.wait(700);
        model.check_converged();
    }
}

#[test]
fn cleanups_stay_due_unless_the_volumes_are_gone_too() {
    let mut model = ring_of(2, 2);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "to drop the data");
    let mut afresh = model.clone();
    make_again(&mut model, |_| {});
    model.check_converged();

    let deleted = afresh.delete_cluster(false);
    (0..20).for_each(|_| afresh.step_world());
    assert!(!afresh.store.names(Kind::Service).is_empty());
    ["db-dc-a-0", "db-dc-a-1", TOP].into_iter().for_each(|member| afresh.remove_claim(member));
    afresh.apply_again(&deleted);
    afresh.settle();
    afresh.assert_one_ring_of(3);
}

#[test]
fn dead_hosts_that_left_no_trace_are_named_even_if_they_are_half_of_the_ring() {
    for (size, has_majority) in [(3, true), (5, false)] {
        let mut model = ring_of(size, size as usize);
        let mut deleted = Value::clone(&model.delete_cluster(false));
        (0..20).for_each(|_| model.step_world());
        (2..size).for_each(|ordinal| model.remove_claim(&format!("db-dc-a-{ordinal}")));
        deleted["spec"]["datacenter"]["racks"][0]["members"] = 2.into();
        model.apply_again(&deleted);
        model.settle();
        model.assert_says("Degraded", &["DeadHost", "`nodetool removenode h2`"]);
        assert_eq!(model.condition("Progressing").contains("no Raft majority"), !has_majority);
    }
}

#[test]
fn a_dead_host_without_a_member_is_excluded_before_it_is_removed_and_its_last_replicas_are_named() {
    let mut model = ring_of(3, 1);
    (model.ring.has_tablets, model.ring.is_stalled) = (true, true);
    model.decommission_by_hand(TOP).unwrap();
    model.remove_claim(TOP);
    model.ring.is_stalled = false;
    make_again(&mut model, |_| {});
    model.assert_says("Degraded", &["`nodetool excludenode h2`", "no replica of some data in keyspace shop"]);
}

#[test]
fn a_founder_that_has_no_record_yet_comes_back_on_its_own_version() {
    let mut model = Model::with(spec(&[("a", 1)]));
    run_until(&mut model, "to found the ring");
    (0..20).for_each(|_| model.step_world());
    make_again(&mut model, |spec| spec["version"] = "2026.2.0".into());
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade"), 1);
}

#[test]
fn a_member_that_was_joining_brings_no_root_container_into_the_next_cluster() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    model.store.set_spec(spec(&[("a", 2)]));
    run_until(&mut model, "Join of h1 (db-dc-a-1): begun");
    (0..5).for_each(|_| model.step_world());
    let deleted = model.delete_cluster(false);
    (0..5).for_each(|_| model.step_world());
    model.apply_again(&deleted);
    model.settle();
    model.assert_one_ring_of(2);
    assert!(!model.reached.contains("security: files got a new owner"));
}

#[test]
fn a_first_member_that_never_started_brings_no_root_container_into_the_next_cluster() {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.set("version", "2026.1.99");
    model.settle();
    make_again(&mut model, |spec| spec["version"] = "2026.1.3".into());
    model.settle();
    model.assert_one_ring_of(1);
    assert!(!model.reached.contains("security: files got a new owner"));
}
