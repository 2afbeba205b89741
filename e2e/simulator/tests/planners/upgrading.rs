//! Changes of ScyllaDB's major or minor version.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use scylla_protocol::Topology;
use serde_json::Value;
use simulator::{Flaw, Mishaps, Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::rolling::{NONE, make_mistake, mend, restarted};

const OLD: &str = "2026.1.3";
const NEW: &str = "2026.2.0";

fn upgrading(members: i32) -> Model {
    let mut model = ring_of(members, 1);
    model.now.advance(60);
    model.set("version", NEW);
    model
}

fn status(model: &Model) -> &Value {
    &model.store.cluster.as_ref().unwrap()["status"]["upgrade"]
}

#[track_caller]
pub fn assert_in_order(model: &Model, events: &[&str]) {
    let mut lines = model.trace.iter();
    for words in events {
        assert!(
            lines.any(|line| line.contains(words)),
            "no {words:?} in its place:\n{}",
            model.trace.join("\n")
        );
    }
}

/// Gives the world as it is after each write that the controller makes, up to the end.
pub fn after_each_write(mut model: Model) -> Vec<Model> {
    let mut worlds = Vec::new();
    for _ in 0..100 {
        let before = model.log.len();
        model.reconcile(None, Mishaps { ends_after: Some(1), skips_status: true, ..Mishaps::default() });
        worlds.extend((model.log.len() > before).then(|| model.clone()));
        model.step_world();
    }
    worlds
}

#[test]
fn a_minor_upgrade_snapshots_restarts_and_cleans_up_member_by_member() {
    let mut model = upgrading(2);
    model.settle();
    assert_whole(&model);
    assert_in_order(
        &model,
        &[
            "a-0 to take the snapshot so_system_",
            "a-1 to take the snapshot so_system_",
            "a-1 to take the snapshot so_data_",
            "Evicted Pod db-dc-a-1",
            "a-1 to drop the snapshot so_data_",
            "a-0 to take the snapshot so_data_",
            "Evicted Pod db-dc-a-0",
            "Every member runs 2026.2.0",
            "a-0 to drop the snapshot so_system_",
            "the upgrade to 2026.2.0 is done",
        ],
    );
    assert_eq!((restarted(&model), status(&model)), (vec!["a-1", "a-0"], &Value::Null));
}

#[test]
fn an_upgrade_waits_for_the_schema_and_then_for_its_snapshots() {
    let mut model = upgrading(2);
    (model.ring.has_two_schemas, model.ring.snapshot_refusal) = (true, Some("No space left on device"));
    model.settle();
    model.assert_says("Progressing", &["waits for the schema to agree", "one, another"]);
    assert_eq!(
        ["state", "fromVersion", "toVersion"].map(|field| &status(&model)[field]),
        ["PreHooks", OLD, NEW]
    );
    assert_eq!(count(&model, "to take"), 0);

    model.ring.has_two_schemas = false;
    model.settle();
    model.assert_says("Degraded", &["could not take the snapshot so_system_", "No space left"]);
    assert_eq!(restarted(&model), NONE);

    model.ring.snapshot_refusal = None;
    model.wait(700);
    assert_whole(&model);
}

#[test]
fn an_upgrade_resumes_or_turns_back_after_each_of_its_writes() {
    let worlds = after_each_write(upgrading(2));
    assert!(worlds.last().unwrap().log.last().unwrap().contains("goes with the cluster again"));
    for (index, world) in worlds.into_iter().enumerate() {
        let mut model = world.clone();
        model.store.wipe_status();
        model.step_world();
        model.step_world();
        model.crash_container(["db-dc-a-0", "db-dc-a-1"][index % 2]);
        model.settle();
        assert_whole(&model);

        if count(&world, "Evicted Pod db-dc-a-0") == 0 {
            let mut model = world;
            model.set("version", OLD);
            model.settle();
            assert_whole(&model);
        }
    }
}

#[test]
fn a_persons_maintenance_label_holds_an_upgrade_and_stays() {
    let mut model = upgrading(3);
    run_until(&mut model, "Evicted");
    model.label("db-dc-a-0", labels::MAINTENANCE, true);
    model.wait(700);
    assert_eq!((restarted(&model), &status(&model)["currentNode"]), (vec!["a-2"], &"db-dc-a-0".into()));
    model.label("db-dc-a-0", labels::MAINTENANCE, false).unwrap();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_third_version_and_other_sizes_wait_for_the_end_of_an_upgrade() {
    for (members, change) in [(4, "Join of"), (2, "Decommission of")] {
        let mut model = upgrading(3);
        run_until(&mut model, "to drop the snapshot");
        model.store.set_spec(spec(&[("a", members)]));
        model.set("version", "2026.3.0");
        model.settle();
        assert_whole(&model);
        assert_in_order(&model, &["upgrade to 2026.2.0 is done", change]);
        assert_in_order(
            &model,
            &["upgrade to 2026.2.0 is done", "Began the upgrade from 2026.2.0 to 2026.3.0"],
        );
    }
}

#[test]
fn an_upgrade_to_a_release_that_does_not_start_is_reverted_or_corrected() {
    let mut broken = upgrading(3);
    make_mistake(&mut broken, Flaw::Unpullable);
    broken.settle();
    broken.assert_says("Degraded", &["RolloutBlocked", TOP, "ImagePullBackOff"]);
    for (version, restarts) in [(OLD, 2), (NEW, 4), ("2026.3.0", 5)] {
        let mut model = broken.clone();
        model.set("version", version);
        model.settle();
        assert_whole(&model);
        assert_eq!(restarted(&model).len(), restarts, "{version}");
    }
}

#[test]
fn an_unsupported_path_is_held_until_it_is_forced_for_that_version() {
    let mut old = spec(&[("a", 1)]);
    old["version"] = "2025.1.9".into();
    let mut model = Model::settled(old);
    model.set("version", "2024.2.1");
    model.settle();
    model.assert_says("Degraded", &["UnsupportedUpgrade", "can't be downgraded"]);

    model.annotate(labels::ALLOW_UNSUPPORTED_UPGRADE, "2025.3.0");
    model.set("version", NEW);
    model.settle();
    model.assert_says("Degraded", &["Upgrade to 2026.1 first", labels::ALLOW_UNSUPPORTED_UPGRADE]);
    assert_eq!(restarted(&model), NONE);

    model.annotate(labels::ALLOW_UNSUPPORTED_UPGRADE, NEW);
    model.settle();
    assert_whole(&model);
    model.set("version", "2031.4.0");
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "is done"), 2);
}

#[test]
fn a_correction_that_comes_with_a_new_version_mends_the_unready_member_first() {
    let mut model = ring_of(2, 1);
    make_mistake(&mut model, Flaw::AgentNeverReady);
    model.settle();
    model.set("version", NEW);
    mend(&mut model);
    assert_whole(&model);
}

#[test]
fn a_bad_patch_as_an_upgrade_ends_can_be_reverted() {
    let mut model = upgrading(2);
    run_until(&mut model, "Evicted Pod db-dc-a-0");
    (0..10).for_each(|_| model.step_world());
    make_mistake(&mut model, Flaw::Unpullable);
    model.reconcile(None, Mishaps::default());
    model.delete_pod("db-dc-a-0");
    model.settle();
    model.assert_says("Degraded", &["RolloutBlocked"]);
    model.set("version", NEW);
    model.settle();
    assert_whole(&model);
}

#[test]
fn there_is_no_way_back_once_scylladb_is_up_everywhere_even_in_an_unready_pod() {
    let mut model = upgrading(1);
    make_mistake(&mut model, Flaw::AgentNeverReady);
    model.settle();
    model.set("version", OLD);
    mend(&mut model);
    assert_eq!(count(&model, "go back"), 0);
    model.assert_says("Degraded", &["can't be downgraded"]);
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["readyMembers"], 1);
}

#[test]
fn a_lone_member_whose_snapshot_a_bad_spec_cut_short_heals() {
    let mut model = upgrading(1);
    make_mistake(&mut model, Flaw::Unschedulable);
    run_until(&mut model, "claims its order");
    model.delete_pod("db-dc-a-0");
    model.settle();
    mend(&mut model);
    assert_whole(&model);
}

#[test]
fn a_second_snapshot_under_one_tag_is_dropped_even_if_it_was_cut_short() {
    let mut model = upgrading(2);
    run_until(&mut model, "a-1 to drop the snapshot so_data_");
    model.set("paused", true);
    model.settle();
    model.set("paused", false);
    model.set("version", OLD);
    run_until(&mut model, "Evicted Pod db-dc-a-1");
    (0..10).for_each(|_| model.step_world());
    model.set("version", NEW);
    model.ring.snapshot_refusal = Some("No space left on device");
    model.settle();
    assert_eq!(model.ring.snapshots_of("db-dc-a-1").len(), 4);
    model.set("version", OLD);
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_member_that_is_up_in_an_unready_pod_gets_its_data_snapshot_too() {
    let mut model = upgrading(2);
    run_until(&mut model, "The schema agrees");
    let unready = serde_json::json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    model.store.patch(&Kind::Pod.named("db-dc-a-0"), &unready);
    model.settle();
    assert_whole(&model);
    assert_in_order(&model, &["a-0 to take the snapshot so_data_", "Deleted Pod db-dc-a-0"]);
}

#[test]
fn a_rebooting_member_keeps_its_pod_while_new_settings_wait_for_their_version() {
    let mut model = upgrading(2);
    model.ring.has_two_schemas = true;
    model.set("scyllaArgs", "--only-in-the-new-version=1");
    model.settle();
    model.crash_container("db-dc-a-0");
    for _ in 0..5 {
        model.step_world();
        model.reconcile(None, Mishaps::default());
    }
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn an_upgrade_waits_for_the_members_of_a_removed_rack_to_leave() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    model.ring.refusal = Some("Unable to find new replica");
    model.store.set_spec(spec(&[("a", 1)]));
    model.set("version", NEW);
    model.settle();
    model.assert_says("Progressing", &["does not begin yet: member db-dc-b-0 has yet to be removed"]);
    model.ring.refusal = None;
    model.wait(700);
    assert_whole(&model);
}

#[test]
fn a_member_that_dies_in_an_upgrade_is_replaced_and_the_upgrade_ends() {
    let mut model = ring_of(3, 3);
    model.set("version", NEW);
    run_until(&mut model, "to drop the snapshot");
    model.wipe_disk("db-dc-a-0");
    model.label("db-dc-a-0", labels::REPLACE, true);
    model.settle();
    assert_whole(&model);
    assert!(model.store.get(Kind::ConfigMap, "db-upgrade-context").is_none());
}

#[test]
fn a_silent_member_that_is_to_be_replaced_gets_no_order_until_it_answers() {
    let mut model = upgrading(1);
    run_until(&mut model, "Every member runs");
    model.label("db-dc-a-0", labels::REPLACE, true);
    model.reconcile(None, Mishaps { silent: u8::MAX, ..Mishaps::default() });
    assert_eq!(count(&model, "Withdrew"), 0);

    model.settle();
    assert_eq!(status(&model), &Value::Null);
}

#[test]
fn a_member_that_leaves_by_hand_loses_the_order_that_it_had_not_claimed() {
    let mut model = ring_of(3, 2);
    model.set("version", NEW);
    run_until(&mut model, "Told member db-dc-a-0 to take the snapshot");
    model.decommission_by_hand("db-dc-a-0").unwrap();
    (0..10).for_each(|_| model.step_world());
    model.settle();
    model.assert_says("Degraded", &["MemberLeft", "db-dc-a-0"]);
}

#[test]
fn an_upgrade_does_not_pass_over_a_rack_that_has_no_stateful_set() {
    let mut model = upgrading(2);
    run_until(&mut model, "every member has a snapshot of it");
    // With a broken config, it is not made again.
    model.set_config(Some("a: 1\n  b: 2\n"));
    model.store.orphan(&Kind::StatefulSet.named("db-dc-a"));
    (0..3).for_each(|_| model.step_world());
    model.settle();
    assert_eq!(status(&model)["state"], "RolloutRun");
    model.set_config(Some(""));
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade"), 1);
}

#[test]
fn a_replacement_whose_image_cannot_be_pulled_blocks_the_upgrade_aloud() {
    let mut model = upgrading(3);
    run_until(&mut model, "h2 goes from");
    make_mistake(&mut model, Flaw::Unpullable);
    model.wipe_disk("db-dc-a-0");
    model.label("db-dc-a-0", labels::REPLACE, true);
    model.settle();
    model.accept_loss(&model.condition("Degraded"));
    model.settle();
    assert_eq!(count(&model, "Deleted PersistentVolumeClaim"), 1);
    model.assert_says("Degraded", &["stopped at Pod db-dc-a-0", "ImagePullBackOff"]);
}

#[test]
fn a_ring_with_gossip_topology_moves_to_raft_first_unless_a_member_forbids_that() {
    let mut model = ring_of(2, 2);
    model.ring.topology = Topology::ForcedGossip;
    model.set("version", "2026.2.0");
    model.settle();
    model.assert_says("Degraded", &["GossipTopology", "force_gossip_topology_changes"]);
    assert_eq!(count(&model, "Began the upgrade"), 0);

    model.ring.topology = Topology::Gossip;
    model.settle();
    assert_whole(&model);
    assert_eq!(model.ring.topology, Topology::Raft);
}

#[test]
fn an_agent_is_asked_for_the_topology_if_the_sidecars_are_too_old_to_tell() {
    let mut model = upgrading(1);
    model.ring.topology = Topology::Gossip;
    model.view_overrides.insert("db-dc-a-0".into(), Ok(serde_json::json!({"topology": null})));
    model.settle();
    model.assert_says("Degraded", &["GossipTopology", "spec.forceRedeploymentReason"]);

    model.ring.topology = Topology::Raft;
    model.settle();
    assert_whole(&model);
}

#[test]
fn one_pod_that_cannot_start_does_not_get_the_new_version_s_settings_early() {
    let mut model = ring_of(3, 3);
    model.machines.unschedulable.insert(TOP.into());
    model.delete_pod(TOP);
    model.settle();
    model.set("version", NEW);
    model.set("scyllaArgs", "--only-in-the-new-version=1");
    model.settle();
    assert!(!model.store.get(Kind::StatefulSet, "db-dc-a").unwrap().to_string().contains("only-in-the-new"));
    model.assert_says("Progressing", &["Other edits to the Pods wait with it"]);

    model.machines.unschedulable.clear();
    model.settle();
    assert_whole(&model);
}
