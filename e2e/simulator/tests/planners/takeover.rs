//! A cluster that the Go operator built, after its handover.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use simulator::{Mishaps, Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::rolling::{NONE, pod_uids, restarted, ring_with_down, template_of};
use crate::upgrading::{after_each_write, assert_in_order};

fn handed_over() -> Model {
    let mut model = Model::with(spec(&[("a", 2), ("b", 1)]));
    model.ring.replication_factor = 2;
    let mut model = model.open();
    model.pretend_go_built_it();
    (model.log, model.trace) = Default::default();
    model
}

#[test]
fn go_built_racks_keep_their_template_and_pods_and_one_that_dies_comes_back() {
    let mut model = handed_over();
    let before = (template_of(&model, "db-dc-a"), pod_uids(&model));
    model.settle();
    model.upgrade_operator(false);
    model.wait(700);
    assert_whole(&model);
    model.assert_says("MigrationPending", &["kubectl rollout restart statefulset db-dc-a db-dc-b"]);
    assert_eq!((template_of(&model, "db-dc-a"), pod_uids(&model)), before);
    let strategy = &model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["spec"]["updateStrategy"];
    assert_eq!(*strategy, serde_json::json!({"type": "OnDelete"}));

    model.delete_pod("db-dc-a-0");
    model.settle();
    assert_whole(&model);
    model.check_stop_and_start();
    assert_eq!((restarted(&model), template_of(&model, "db-dc-a")), (vec![], before.0));
}

#[test]
fn the_ring_is_read_through_the_agents_before_a_go_built_member_restarts() {
    let mut model = handed_over();
    model.settle();
    model.view_overrides.insert("db-dc-a-0".into(), ring_with_down("h1"));
    model.rollout_restart("db-dc-a");
    model.settle();
    model.assert_says("Progressing", &["member db-dc-a-0 sees member db-dc-b-0 down"]);
    assert_eq!(restarted(&model), NONE);

    model.view_overrides.clear();
    model.settle();
    assert_whole(&model);
    assert_eq!(restarted(&model), ["a-1", "a-0"]);
    model.assert_says("MigrationPending", &["statefulset db-dc-b`"]);
}

#[test]
fn a_migration_restarts_each_member_once_whatever_write_a_crash_follows() {
    let mut model = handed_over();
    model.settle();
    model.set("forceRedeploymentReason", "migrate");
    for mut model in after_each_write(model) {
        (0..5).for_each(|_| model.step_world());
        model.settle();
        assert_whole(&model);
        assert_eq!(restarted(&model), ["a-1", "a-0", "b-0"]);
        assert!(!model.store.cluster.as_ref().unwrap()["status"].to_string().contains("MigrationPending"));
    }
}

#[test]
fn scaling_replacement_and_upgrades_wait_for_the_migration() {
    let mut settled = handed_over();
    settled.settle();
    let edits: [(fn(&mut Model), _); 4] = [
        (|model| model.store.set_spec(spec(&[("a", 2), ("b", 2)])), "Join of"),
        (|model| model.store.set_spec(spec(&[("a", 1), ("b", 1)])), "Decommission of"),
        (|model| _ = model.label("db-dc-b-0", labels::REPLACE, true), "Replace {"),
        (|model| model.set("version", "2026.2.0"), "Began the upgrade"),
    ];
    for (edit, change) in edits {
        let mut model = settled.clone();
        edit(&mut model);
        model.wait(700);
        model.assert_says("Degraded", &["MigrationNeeded", "forceRedeploymentReason"]);
        assert_eq!((restarted(&model), count(&model, change)), (vec![], 0));

        model.set("forceRedeploymentReason", "migrate");
        model.settle();
        model.check_converged();
        assert_in_order(&model, &["Evicted Pod db-dc-b-0", change]);
    }
}

#[test]
fn a_rack_without_pods_is_not_made_again_since_only_it_knows_the_version() {
    let mut model = handed_over();
    model.set("stopped", true);
    model.settle();
    model.set("version", "2026.2.0");
    model.set("forceRedeploymentReason", "migrate");
    model.set("stopped", false);
    model.settle();
    assert_whole(&model);
    assert_in_order(&model, &["Evicted Pod db-dc-b-0", "Began the upgrade"]);
}

#[test]
fn a_lost_member_is_replaced_in_a_pod_of_ours() {
    let mut model = handed_over();
    model.destroy_machine("db-dc-b-0");
    model.delete_node("db-dc-b-0");
    model.label("db-dc-b-0", labels::REPLACE, true);
    model.settle();
    model.set("forceRedeploymentReason", "migrate");
    model.settle();
    model.check_converged();
}

#[test]
fn a_dead_member_that_only_go_built_peers_could_remove_is_told_the_way_out() {
    let mut model = handed_over();
    model.settle();
    model.destroy_machine("db-dc-b-0");
    model.label("db-dc-b-0", labels::REPLACE, true);
    model.edit(spec(&[("a", 2), ("b", 0)]));
    model.assert_says("Progressing", &["db-dc-b-0 is not removed", "Keep it in the spec"]);
}

#[test]
fn a_dead_member_that_never_had_a_record_is_told_the_way_out() {
    let mut model = handed_over();
    model.destroy_machine("db-dc-b-0");
    model.delete_node("db-dc-b-0");
    let deleted = model.delete_cluster(false);
    model.settle();
    model.apply_again(&deleted);
    model.settle();
    model.edit(spec(&[("a", 2), ("b", 0)]));
    model.assert_says("Progressing", &["db-dc-b-0 is kept", "`nodetool removenode h1`"]);
}

#[test]
fn a_failed_replacement_of_a_go_built_member_gets_another_volume() {
    let mut model = ring_of(3, 2).open();
    model.pretend_go_built_it();
    model.settle();
    model.rollout_restart("db-dc-a");
    run_until(&mut model, "Created StatefulSet");
    model.destroy_machine(TOP);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "starts ScyllaDB as h3");
    model.power_off("db-dc-a-0");
    model.step_kubelet_of(TOP);
    assert_eq!(count(&model, "exited before it had joined"), 1);
    model.restore_machines();
    model.settle();
    model.wait(700);
    assert_whole(&model);
}

#[test]
fn a_go_built_pod_without_a_record_is_renewed_only_if_no_unknown_host_is_up() {
    for is_down in [true, false] {
        let mut model = ring_of(3, 2).open();
        model.pretend_go_built_it();
        model.settle();
        model.rollout_restart("db-dc-a");
        run_until(&mut model, "Created StatefulSet");
        model.run_kubernetes();
        model.crash_container(TOP);
        model.step_kubelet_of(TOP);
        model.store.remove(Kind::Service, TOP);
        if is_down {
            model.step_ring();
        }
        model.reconcile(None, Mishaps::default());
        assert_eq!(count(&model, "serves nobody"), usize::from(is_down));
    }
}

#[test]
fn a_go_built_member_that_is_down_as_it_loses_its_record_is_not_taken_for_a_joiner() {
    let mut model = ring_of(3, 2).open();
    model.pretend_go_built_it();
    model.settle();
    model.crash_container(TOP);
    model.step_ring();
    let no_record = serde_json::json!({"metadata": {"annotations": {labels::HOST_ID: null}}});
    model.store.patch(&Kind::Service.named(TOP), &no_record);
    model.settle();
    assert_whole(&model);
}
