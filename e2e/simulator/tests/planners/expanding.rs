//! Growing the members' volumes.

use reconcile_core::scylla::Kind;
use simulator::{Model, spec};

use crate::guards::give_unknown_order;
use crate::leaving::{assert_whole, count, ring_of, run_until};
use crate::rolling::{pod_uids, restarted, ring_with_down};
use crate::upgrading::after_each_write;

fn expandable(members: i32) -> Model {
    let mut model = ring_of(members, 1);
    model.machines.can_expand = true;
    model
}

#[test]
fn volumes_grow_around_running_pods_whatever_write_a_crash_follows() {
    let mut model = expandable(2);
    model.rollout_restart("db-dc-a");
    model.settle();
    model.log.clear();
    let pods = pod_uids(&model);
    model.set_capacity(0, "2Gi");
    let worlds = after_each_write(model);
    assert_eq!(worlds.len(), 4, "two claims, a deletion and a creation: {:#?}", worlds.last().unwrap().log);
    for mut model in worlds {
        (0..5).for_each(|_| model.step_world());
        model.upgrade_operator(true);
        model.settle();
        assert_whole(&model);
        assert_eq!(pod_uids(&model), pods);
        assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["racks"]["a"]["capacity"], "2Gi");
    }
}

#[test]
fn an_edit_that_comes_while_the_stateful_set_is_missing_still_rolls() {
    let mut model = expandable(2);
    model.set_capacity(0, "2Gi");
    run_until(&mut model, "StatefulSet db-dc-a is gone");
    model.set("version", "2026.2.0");
    model.settle();
    assert_whole(&model);
    assert_eq!((restarted(&model), count(&model, "Began the upgrade")), (vec!["a-1", "a-0"], 1));
}

#[test]
fn a_class_that_cannot_expand_gives_a_condition_that_a_revert_clears() {
    let mut model = ring_of(2, 1);
    model.set_capacity(0, "2Gi");
    model.settle();
    model.assert_says("Degraded", &["VolumeCannotGrow", "rack a", "StorageClass standard"]);
    model.set_capacity(0, "1Gi");
    model.settle();
    assert_whole(&model);
    assert_eq!(model.log, [""; 0]);
}

#[test]
fn a_size_that_the_driver_refuses_can_be_corrected() {
    let mut model = expandable(1);
    model.machines.refused_size = Some("100Ti");
    model.set_capacity(0, "100Ti");
    model.settle();
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["racks"]["a"]["capacity"], "1Gi");
    assert_eq!(count(&model, "Deleted StatefulSet"), 0);
    model.set_capacity(0, "1Gi");
    model.settle();
    model.assert_says("Progressing", &["from 1Gi to 100Ti", "a little above"]);
    model.set_capacity(0, "100Gi");
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_smaller_size_or_another_class_changes_nothing() {
    let mut model = expandable(1);
    model.set_capacity(0, "512Mi");
    model.settle();
    model.assert_says("Degraded", &["VolumeMismatch", "can't shrink"]);
    let mut other = spec(&[("a", 1)]);
    other["datacenter"]["racks"][0]["storage"]["storageClassName"] = "fast".into();
    model.edit(other);
    model.assert_says("Degraded", &["VolumeMismatch", "another storage class"]);
    assert!(model.holds("Ready"));
    assert_eq!(model.log, [""; 0]);
}

#[test]
fn a_stateful_set_stays_while_it_is_all_that_tells_of_a_rack() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    (model.machines.can_expand, model.ring.refusal) = (true, Some("Unable to find new replica"));
    model.store.set_spec(spec(&[("a", 1), ("b", 0)]));
    model.set_capacity(1, "2Gi");
    let set = model.store.objects[&Kind::StatefulSet.named("db-dc-b")].uid;
    model.settle();
    assert_eq!(model.store.objects[&Kind::StatefulSet.named("db-dc-b")].uid, set);
}

#[test]
fn a_new_version_waits_for_its_snapshots_though_the_stateful_set_and_every_pod_are_gone() {
    let mut model = expandable(1);
    model.set_capacity(0, "2Gi");
    run_until(&mut model, "kept its Pods");
    model.delete_pod("db-dc-a-0");
    (0..3).for_each(|_| model.step_world());
    model.set("version", "2026.2.0");
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade from 2026.1.3"), 1);
}

#[test]
fn a_stateful_set_is_not_made_again_while_it_alone_remembers_something() {
    let restart: fn(&mut Model) = |model| model.rollout_restart("db-dc-a");
    let shrink: fn(&mut Model) =
        |model| model.amend("shrinks", |spec| spec["datacenter"]["racks"][0]["members"] = 2.into());
    for start in [restart, shrink] {
        let mut model = expandable(3);
        // It holds up both, and gives no order.
        model.view_overrides.insert("db-dc-a-0".into(), ring_with_down("h1"));
        start(&mut model);
        model.set_capacity(0, "2Gi");
        model.settle();
        model.assert_says("Progressing", &["is made again once its members are at rest"]);
        assert_eq!(count(&model, "kept its Pods"), 0);
        model.view_overrides.clear();
        model.settle();
        assert_whole(&model);
    }
}

#[test]
fn a_stateful_set_is_not_made_again_while_a_member_has_an_order() {
    let mut model = expandable(2);
    model.set_capacity(0, "2Gi");
    run_until(&mut model, "data-db-dc-a-1 to grow");
    model.step_world();
    give_unknown_order(&mut model, "db-dc-a-0");
    model.settle();
    model.assert_says("Progressing", &["is made again once its members are at rest"]);
    assert_eq!(count(&model, "kept its Pods"), 0);
}

#[test]
fn volumes_grow_while_the_cluster_is_stopped() {
    let mut model = crate::leaving::ring_of(1, 1);
    model.machines.can_expand = true;
    model.set("stopped", true);
    model.set_capacity(0, "2Gi");
    model.settle();
    let claim = model.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-0").unwrap();
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");
    model.assert_says("Stopped", &[]);
}
