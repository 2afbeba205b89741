//! `spec.paused` and `spec.stopped`.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::json;
use simulator::{Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::tasks::{backup, registered, writes};
use crate::upgrading::assert_in_order;

#[test]
fn a_paused_cluster_gets_no_write_but_a_fresh_status() {
    let mut model = ring_of(3, 2);
    model.store.set_spec(spec(&[("a", 4)]));
    model.set("paused", true);
    model.set("version", "2026.2.0");
    model.set_config(Some("reads: 1"));
    model.label(TOP, labels::REPLACE, true);
    model.store.remove(Kind::Service, "db-client");
    model.power_off("db-dc-a-0");
    model.wait(700);
    model.assert_says("Paused", &[]);
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["readyMembers"], 2);
    assert_eq!(model.log, [""; 0]);

    model.restore_machines();
    model.set("paused", false);
    model.settle();
    assert_whole(&model);
}

#[test]
fn manager_is_left_alone_while_the_cluster_is_paused_stopped_or_the_go_operators() {
    let token = Kind::Secret.named("db-auth-token");
    for hold in ["paused", "stopped", "go"] {
        let mut model = registered();
        let owners = model.store.objects[&token].json["metadata"]["ownerReferences"].clone();
        model.store.set_spec(backup(json!({})));
        if hold == "go" {
            let go = json!([{"kind": "ScyllaDBDatacenter", "name": "db", "uid": "go", "controller": true}]);
            model.store.patch(&token, &json!({"metadata": {"ownerReferences": go}}));
        } else {
            model.set(hold, true);
        }
        model.wait(700);
        assert_eq!(writes(&mut model), [""; 0], "{hold}");

        model.store.patch(&token, &json!({"metadata": {"ownerReferences": owners}}));
        model.edit(backup(json!({})));
        assert_eq!(writes(&mut model), ["POST daily"], "{hold}");
    }
}

#[test]
fn a_stopped_cluster_keeps_its_volumes_and_addresses_and_comes_back_as_the_same_ring() {
    let mut model = Model::settled(spec(&[("a", 2), ("b", 1)]));
    let kept = |model: &Model| {
        let kinds = [Kind::Service, Kind::PersistentVolumeClaim].into_iter();
        kinds.flat_map(|kind| model.store.of_kind(kind)).map(|(_, object)| object.uid).collect::<Vec<_>>()
    };
    let before = kept(&model);
    model.check_stop_and_start();
    assert_eq!((kept(&model), count(&model, "founds it")), (before, 1));
}

#[test]
fn edits_to_a_stopped_cluster_wait_for_its_start() {
    let mut model = ring_of(3, 1);
    model.set("stopped", true);
    model.settle();
    model.store.set_spec(spec(&[("a", 2)]));
    model.set("stopped", true);
    model.set("version", "2026.2.0");
    model.wait(700);
    assert!(model.condition("Available").starts_with("False Stopped"));
    assert_eq!(model.store.names(Kind::PersistentVolumeClaim).len(), 3);
    model.set("stopped", false);
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade"), 1);
}

/// The CRD lets a rack go once its status shows no members.
#[test]
fn members_without_a_pod_count_in_the_status_for_as_long_as_the_ring_has_them() {
    let counts = |model: &Model| {
        let status = &model.store.cluster.as_ref().unwrap()["status"];
        json!([status["members"], status["racks"]["b"]["members"], status["readyMembers"]])
    };
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    model.set("stopped", true);
    model.settle();
    for hold in ["stopped", "paused"] {
        model.store.set_spec(spec(&[("a", 1), ("b", 0)]));
        model.set(hold, true);
        model.settle();
        assert_eq!(counts(&model), json!([2, 1, 0]), "{hold}");
    }
    model.set("paused", false);
    model.settle();
    assert_eq!(counts(&model), json!([1, 0, 1]));
}

#[test]
fn a_stop_waits_for_a_change_to_the_ring_or_an_upgrade_to_end() {
    let mut newer = spec(&[("a", 2)]);
    newer["version"] = "2026.2.0".into();
    for (edit, begun, ended) in [
        (spec(&[("a", 3)]), "Join of", "(db-dc-a-2): begun"),
        (newer, "Evicted", "upgrade to 2026.2.0 is done"),
    ] {
        let mut model = ring_of(2, 1);
        model.store.set_spec(edit);
        run_until(&mut model, begun);
        model.set("stopped", true);
        model.settle();
        model.assert_says("Stopped", &[]);
        assert_in_order(&model, &[ended, "to 0 Pods"]);
        assert_eq!(count(&model, "Rolled back"), 0);
    }
}

#[test]
fn a_stop_waits_for_an_upgrade_also_while_the_stateful_set_is_missing() {
    let mut model = ring_of(2, 1);
    model.set("version", "2026.2.0");
    run_until(&mut model, "to drop the snapshot");
    model.store.orphan(&Kind::StatefulSet.named("db-dc-a"));
    (0..3).for_each(|_| model.step_world());
    model.set("stopped", true);
    model.settle();
    assert_in_order(&model, &["upgrade to 2026.2.0 is done", "to 0 Pods"]);
}
