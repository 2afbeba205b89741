//! ScyllaKeyspaces.

use std::rc::Rc;

use reconcile_core::scylla::schema::KEYSPACE;
use scylla_api::json::merge;
use scylla_api::labels::NEAREST_REPLICATION;
use serde_json::json;
use simulator::Model;

use crate::leaving::ring_of;
use crate::roles::{after_any_crash, readiness};

fn with_shop(replicas: u32, has_tablets: bool) -> Model {
    let mut model = ring_of(3, 3);
    model.declare(KEYSPACE, "shop", json!({"replication": {"dc": replicas}, "tablets": has_tablets}));
    model.reconcile_schema(usize::MAX);
    model.schema.done.clear();
    model
}

/// Each `ALTER` as its number of replicas. A task that a crash has repeated counts once.
fn steps(model: &Model) -> String {
    let word = |line: &String| line.trim_end_matches('}').rsplit(": ").next().unwrap().replace(" shop", "");
    let mut words = Vec::from_iter(model.schema.done.iter().map(word));
    words.dedup();
    words.join(" ")
}

#[test]
fn replicas_change_one_at_a_time_with_their_repairs_whatever_write_a_crash_follows() {
    for (from, to, has_tablets, expected) in [
        (1, 3, true, "2 3"),
        (3, 1, true, "repair 2 repair 1"),
        (1, 3, false, "2 repair 3 repair"),
        (3, 1, false, "repair 2 cleanup repair 1 cleanup"),
    ] {
        let mut model = with_shop(from, has_tablets);
        model.declare(KEYSPACE, "shop", json!({"replication": {"dc": to}}));
        after_any_crash(&mut model, |own| {
            assert_eq!(steps(own), expected);
            assert!(readiness(own, KEYSPACE, "shop").starts_with("True"));
        });
    }
}

#[test]
fn what_scylladb_cannot_do_safely_is_held_and_a_datacenter_that_is_left_out_keeps_its_replicas() {
    let mut model = with_shop(2, true);
    for (spec, reason) in [
        (json!({"replication": {"dc": 4}}), "WaitingForMembers"),
        (json!({"replication": {"cd": 1}}), "WaitingForMembers"),
        (json!({"replication": {"dc": 3}, "tablets": false}), "TabletsMismatch"),
    ] {
        model.declare(KEYSPACE, "shop", spec);
        model.reconcile_schema(usize::MAX);
        assert!(readiness(&model, KEYSPACE, "shop").starts_with(&format!("False {reason}")), "{reason}");
    }
    model.ring.foreign = vec![true, false];
    model.declare(KEYSPACE, "shop", json!({"replication": {"other": 1}}));
    model.reconcile_schema(usize::MAX);
    assert!(
        readiness(&model, KEYSPACE, "shop").starts_with("False WaitingForRing") && steps(&model).is_empty()
    );
    model.ring.foreign.fill(true);
    model.reconcile_schema(usize::MAX);
    assert_eq!(json!(model.schema.keyspaces["shop"].0), json!({"dc": 2, "other": 1}));
}

#[test]
fn only_the_policy_of_the_object_in_charge_drops_a_keyspace() {
    let mut model = with_shop(1, true);
    let disposable = json!({"name": "shop", "replication": {"dc": 1}, "deletionPolicy": "Delete"});
    model.now.advance(1);
    model.declare(KEYSPACE, "again", disposable.clone());
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, KEYSPACE, "again").starts_with("False NameCollision"));
    for name in ["again", "shop"] {
        model.delete_declared(KEYSPACE, name);
        after_any_crash(&mut model, |own| assert!(own.schema.keyspaces.contains_key("shop")));
    }
    model.declare(KEYSPACE, "shop", disposable);
    model.reconcile_schema(usize::MAX);
    model.delete_declared(KEYSPACE, "shop");
    after_any_crash(&mut model, |own| {
        assert!(own.schema.keyspaces.is_empty() && own.schema.objects.is_empty())
    });
}

#[test]
fn neither_a_renamed_object_nor_one_that_never_adopted_its_keyspace_drops_it() {
    let mut model = with_shop(1, true);
    model.delete_declared(KEYSPACE, "shop");
    let disposable = |tablets| json!({"name": "shop", "replication": {"dc": 1}, "tablets": tablets, "deletionPolicy": "Delete"});
    model.declare(KEYSPACE, "mistaken", disposable(false));
    model.reconcile_schema(usize::MAX);
    model.delete_declared(KEYSPACE, "mistaken");
    for name in ["old", "new"] {
        model.now.advance(1);
        model.declare(KEYSPACE, name, disposable(true));
        model.reconcile_schema(usize::MAX);
    }
    model.delete_declared(KEYSPACE, "old");
    after_any_crash(&mut model, |own| {
        assert!(steps(own).is_empty() && readiness(own, KEYSPACE, "new").starts_with("True"))
    });
}

#[test]
fn this_datacenter_gives_up_its_vnodes_last() {
    let mut model = with_shop(1, false);
    model.ring.foreign = vec![true; 2];
    for replication in [json!({"other": 2}), json!({"dc": 0, "other": 1})] {
        model.declare(KEYSPACE, "shop", json!({"replication": replication}));
        model.reconcile_schema(usize::MAX);
        assert!(readiness(&model, KEYSPACE, "shop").starts_with("True"), "{replication}");
    }
}

#[test]
fn another_datacenters_step_does_not_cancel_the_repair_that_is_due() {
    let mut model = with_shop(1, false);
    (model.ring.foreign, model.schema.repairs_hang) = (vec![true], true);
    model.declare(KEYSPACE, "shop", json!({"replication": {"dc": 2}}));
    model.reconcile_schema(usize::MAX);
    model.schema.keyspaces.get_mut("shop").unwrap().0.insert("other".into(), 1);
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, KEYSPACE, "shop").starts_with("False Repairing"));
}

/// As another datacenter's object does, or a person with CQL.
fn alter(model: &mut Model, datacenter: &str, count: u32) {
    model.schema.keyspaces.get_mut("shop").unwrap().0.insert(datacenter.into(), count);
    model.schema.done.clear();
}

/// Its object has given the other datacenter two replicas.
fn with_shop_in_two_datacenters(has_tablets: bool) -> Model {
    let mut model = with_shop(1, has_tablets);
    model.ring.foreign = vec![true; 3];
    model.declare(KEYSPACE, "shop", json!({"replication": {"dc": 1, "other": 2}}));
    after_any_crash(&mut model, |own| assert_eq!(own.schema.keyspaces["shop"].0["other"], 2));
    model
}

#[test]
fn an_object_gives_way_for_another_datacenter_and_never_for_its_own() {
    for (has_tablets, theirs) in [(true, 0), (true, 3), (false, 1), (false, 3)] {
        let mut model = with_shop_in_two_datacenters(has_tablets);
        alter(&mut model, "other", theirs);
        after_any_crash(&mut model, |own| {
            let said = readiness(own, KEYSPACE, "shop");
            assert_eq!(steps(own), "");
            assert!(said.starts_with("False ReplicationDisputed"), "{said}");
            assert!(said.contains(&format!("in other from 2 to {theirs}.")), "{said}");
        });

        model.declare(KEYSPACE, "shop", json!({"replication": {"dc": 2, "other": 2}}));
        for _ in 0..2 {
            model.reconcile_schema(usize::MAX);
            let has = |name| model.schema.keyspaces["shop"].0.get(name).copied().unwrap_or_default();
            assert_eq!(["dc", "other"].map(has), [2, theirs]);
            alter(&mut model, "dc", 1);
        }
    }
}

#[test]
fn an_object_gives_way_before_it_has_reached_its_number() {
    let mut model = with_shop(1, false);
    (model.ring.foreign, model.schema.repairs_hang) = (vec![true; 3], true);
    model.declare(KEYSPACE, "shop", json!({"replication": {"other": 3}}));
    model.reconcile_schema(usize::MAX);
    assert_eq!(model.schema.keyspaces["shop"].0["other"], 1);
    alter(&mut model, "other", 0);
    model.schema.restart();
    model.reconcile_schema(usize::MAX);
    assert_eq!(steps(&model), "");
    assert!(readiness(&model, KEYSPACE, "shop").starts_with("False ReplicationDisputed"));
}

#[test]
fn each_remedy_ends_a_dispute_and_a_copy_of_the_object_inherits_none() {
    let mut disputed = with_shop_in_two_datacenters(true);
    alter(&mut disputed, "other", 1);
    disputed.reconcile_schema(usize::MAX);
    let (no_record, copy) = (json!({"annotations": {NEAREST_REPLICATION: null}}), json!({"uid": "copy"}));
    for (replication, metadata, replicas) in [
        (json!({"dc": 1}), json!({}), 1),
        (json!({"dc": 1, "other": 1}), json!({}), 1),
        (json!({"dc": 1, "other": 3}), json!({}), 3),
        (json!({"dc": 1, "other": 2}), no_record, 2),
        (json!({"dc": 1, "other": 2}), copy, 2),
    ] {
        let mut model = disputed.clone();
        let object = model.schema.objects.get_mut(&(KEYSPACE.kind, "shop".into())).unwrap();
        merge(&mut object["metadata"], &metadata);
        model.declare(KEYSPACE, "shop", json!({"replication": replication}));
        after_any_crash(&mut model, |own| {
            assert_eq!(own.schema.keyspaces["shop"].0["other"], replicas, "{replication} {metadata}");
            assert!(readiness(own, KEYSPACE, "shop").starts_with("True"));
        });
    }
}

#[test]
fn a_keyspace_or_a_cluster_that_is_made_again_inherits_no_dispute() {
    let before = with_shop_in_two_datacenters(true);
    let (mut dropped, mut namesake) = (before.clone(), before);
    dropped.schema.keyspaces.clear();
    dropped.ring.foreign.clear();
    dropped.reconcile_schema(usize::MAX);
    dropped.ring.foreign = vec![true; 3];
    Rc::make_mut(namesake.store.cluster.as_mut().unwrap())["metadata"]["uid"] = "another".into();
    for mut model in [dropped, namesake] {
        model.schema.keyspaces.insert("shop".into(), ([("dc".into(), 1)].into(), true));
        after_any_crash(&mut model, |own| assert_eq!(own.schema.keyspaces["shop"].0.get("other"), Some(&2)));
    }
}

#[test]
fn a_step_that_someone_has_undone_gets_its_repair_again() {
    for (from, to, has_tablets, expected) in
        [(2, 1, true, "repair 1"), (1, 2, false, "2 repair"), (2, 1, false, "repair 1 cleanup")]
    {
        let mut model = with_shop(from, has_tablets);
        model.declare(KEYSPACE, "shop", json!({"replication": {"dc": to}}));
        for round in 0..2 {
            model.reconcile_schema(usize::MAX);
            assert_eq!(steps(&model), expected, "round {round}");
            alter(&mut model, "dc", from);
        }
    }
}

#[test]
fn a_replica_that_went_during_its_repair_comes_back_only_after_that() {
    let mut model = with_shop(1, false);
    model.schema.repairs_hang = true;
    model.declare(KEYSPACE, "shop", json!({"replication": {"dc": 2}}));
    model.reconcile_schema(usize::MAX);
    alter(&mut model, "dc", 1);
    model.reconcile_schema(usize::MAX);
    assert_eq!(steps(&model), "");
    assert!(readiness(&model, KEYSPACE, "shop").starts_with("False Repairing"));
    model.schema.end_repairs();
    model.reconcile_schema(usize::MAX);
    assert_eq!(steps(&model), "2 repair");
}
