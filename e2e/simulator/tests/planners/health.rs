//! The status says whether the database serves, whether the spec is rolled out, and whether a person is needed.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::{Value, json};
use simulator::{Flaw, Mishaps, Model, spec};

use crate::leaving::{TOP, assert_whole, ring_of, run_until};
use crate::rolling::{make_mistake, mend};

const FIRST: &str = "db-dc-a-0";
const MIDDLE: &str = "db-dc-a-1";

pub fn status(model: &Model) -> &Value {
    &model.store.cluster.as_ref().unwrap()["status"]
}

/// Those of the conditions that hold, and the state.
fn summary(model: &Model) -> String {
    let held = ["Serving", "Ready", "Reconciling", "Degraded", "Stalled"]
        .into_iter()
        .filter(|kind| model.holds(kind));
    format!("{}: {}", Vec::from_iter(held).join(" "), status(model)["state"].as_str().unwrap())
}

/// Lets Kubernetes and the ring take a step after each reconcile, and gives each summary once.
fn story(model: &mut Model) -> Vec<String> {
    let mut summaries = Vec::new();
    for _ in 0..150 {
        if model.reconcile(None, Mishaps::default()).is_some() {
            summaries.push(summary(model));
        }
        model.step_world();
    }
    summaries.dedup();
    summaries
}

#[test]
fn a_healthy_restart_serves_throughout_and_is_ready_only_at_its_end() {
    let mut model = ring_of(3, 3);
    model.set("forceRedeploymentReason", "now");
    assert_eq!(story(&mut model), ["Serving Reconciling: Restarting", "Serving Ready: Ready"]);
    assert_eq!([&status(&model)["ready"], &status(&model)["version"]], ["3/3", "2026.1.3"]);
}

#[test]
fn a_new_cluster_is_not_ready_before_its_last_cleanup() {
    let story = story(&mut Model::with(spec(&[("a", 2)])));
    let expected = [
        "Reconciling: Creating",
        "Serving Reconciling: Creating",
        "Serving Reconciling: Progressing",
        "Serving Ready: Ready",
    ];
    assert_eq!(story, expected);
}

#[test]
fn a_member_that_has_just_joined_or_has_died_is_not_said_to_restart() {
    let mut patient = spec(&[("a", 3)]);
    patient["minReadySeconds"] = 5.into();
    let mut model = Model::with(patient);
    for _ in 0..6 {
        let story = story(&mut model);
        assert!(story.iter().all(|summary| !summary.contains("Restarting")), "{story:?}");
        model.now.advance(6);
    }
    assert_eq!(summary(&model), "Serving Ready: Ready");

    let mut model = ring_of(3, 3);
    model.wait(60);
    model.destroy_machine(FIRST);
    model.settle();
    assert_eq!(summary(&model), "Serving Reconciling: Unready");
}

#[test]
fn a_join_that_scylladb_holds_back_names_the_member_that_it_waits_for() {
    let mut model = ring_of(2, 1);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "begun");
    model.view_overrides.insert(MIDDLE.into(), Ok(json!({"holdsBarrier": true})));
    model.reconcile(None, Mishaps::default());
    model.assert_says("Progressing", &["an earlier request on member db-dc-a-1"]);
}

#[test]
fn it_stops_serving_with_its_quorum_even_before_gossip_or_kubernetes_knows() {
    for (members, replicas, down, reason) in [
        (3, 3, &[FIRST][..], "True AsExpected"),
        (3, 3, &[FIRST, MIDDLE], "False NoQuorum: Only 1 of 3 members can serve"),
        (5, 5, &[FIRST, MIDDLE], "True AsExpected"),
        (
            5,
            3,
            &[FIRST, MIDDLE],
            "False NoQuorum: Too few replicas are up for some data in these keyspaces: shop",
        ),
        (3, 1, &[FIRST], "False NoQuorum: Too few replicas"),
        (2, 2, &[FIRST, MIDDLE], "Unknown NoAnswer"),
    ] {
        let mut model = ring_of(members, replicas);
        down.iter().for_each(|member| _ = model.power_off(member));
        model.reconcile(None, Mishaps::default());
        assert!(model.condition("Serving").starts_with(reason), "{}", model.condition("Serving"));
        assert!(model.holds("Serving") || !model.holds("Ready"));
    }
}

#[test]
fn a_member_that_is_cut_off_keeps_the_cluster_from_being_ready_and_in_time_calls_for_a_person() {
    let mut model = ring_of(3, 3);
    model.cut_off(FIRST);
    model.settle();
    assert_eq!(summary(&model), "Serving Reconciling: Progressing");
    model.wait(601);
    model.assert_says("Degraded", &["NoProgress", "check the network"]);
    model.restore_machines();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_bad_edit_stalls_the_only_member_too_and_its_revert_never_does() {
    for flaw in Flaw::ALL {
        let mut model = ring_of(1, 1);
        make_mistake(&mut model, flaw);
        model.settle();
        model.assert_says("Degraded", &["RolloutBlocked"]);
        assert!(!model.holds("Stalled"), "{flaw:?}");
        model.wait(16);
        assert_eq!(model.holds("Stalled"), flaw != Flaw::Unschedulable, "an autoscaler may yet add a Node");
        model.wait(300);
        model.assert_says("Stalled", &["RolloutBlocked"]);

        model.amend("reverts", Flaw::take_all_out);
        let story = story(&mut model);
        assert!(story.iter().all(|summary| !summary.contains("Stalled")), "{flaw:?}: {story:?}");
        assert_whole(&model);
    }
}

#[test]
fn a_pending_pod_that_gets_a_new_claim_has_another_minute_to_be_scheduled() {
    let mut model = Model::with(spec(&[("a", 1)]));
    make_mistake(&mut model, Flaw::Unschedulable);
    [0, 300].into_iter().for_each(|seconds| model.wait(seconds));
    model.assert_says("Degraded", &["Unschedulable"]);
    let made_now = json!({"metadata": {"creationTimestamp": model.now.time()}});
    model.store.patch(&Kind::PersistentVolumeClaim.named("data-db-dc-a-0"), &made_now);
    model.wait(1);
    assert!(!model.holds("Degraded"), "{}", model.condition("Degraded"));
    model.wait(60);
    model.assert_says("Degraded", &["Unschedulable"]);
}

#[test]
fn a_first_boot_that_cannot_succeed_calls_for_a_person() {
    for (flaw, reason) in [
        (Flaw::Unpullable, "PodFailing"),
        (Flaw::BadFlag, "PodFailing"),
        (Flaw::Unschedulable, "Unschedulable"),
    ] {
        let mut model = Model::with(spec(&[("a", 1)]));
        make_mistake(&mut model, flaw);
        [0, 61, 301].into_iter().for_each(|seconds| model.wait(seconds));
        model.assert_says("Stalled", &[reason]);
        mend(&mut model);
        model.wait(700);
        model.assert_one_ring_of(1);
    }
}

#[test]
fn a_dead_node_calls_for_a_person_and_deleting_it_leads_on() {
    let mut model = ring_of(3, 3);
    model.destroy_machine(TOP);
    model.settle();
    assert!(!model.holds("Degraded"));
    model.wait(61);
    model.assert_says("Degraded", &["NodeDown", TOP, "delete it"]);
    assert_eq!(summary(&model), "Serving Reconciling Degraded: Degraded");

    model.delete_node(TOP);
    model.settle();
    model.assert_says("Degraded", &["MemberLost", "label service db-dc-a-2 scylla/replace="]);
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    assert_whole(&model);
}

#[test]
fn the_command_for_a_lost_member_stays_while_its_pod_says_nothing() {
    let mut model = ring_of(3, 3);
    model.wipe_disk(TOP);
    model.settle();
    let said = model.condition("Degraded");
    assert!(said.contains("MemberLost"));
    for view in [Err("timed out".to_owned()), Ok(json!({"phase": "Preparing"}))] {
        model.view_overrides.insert(TOP.into(), view);
        model.settle();
        assert_eq!(model.condition("Degraded"), said);
    }
}

#[test]
fn only_a_top_member_that_has_left_may_be_scaled_away() {
    for member in [MIDDLE, TOP] {
        let mut model = ring_of(3, 2);
        model.decommission_by_hand(member).unwrap();
        model.settle();
        assert_eq!(model.condition("Degraded").contains("Scale it away"), member == TOP);
        if member == TOP {
            model.store.set_spec(spec(&[("a", 2)]));
        } else {
            model.label(member, labels::REPLACE, true);
        }
        model.settle();
        assert_whole(&model);
    }
}

#[test]
fn a_dead_host_without_a_pod_closes_the_disruption_budget() {
    let mut model = ring_of(3, 3);
    let mut deleted = Value::clone(&model.delete_cluster(false));
    (0..20).for_each(|_| model.step_world());
    deleted["spec"] = spec(&[("a", 2)]);
    model.apply_again(&deleted);
    for reason in ["UnusedVolume", "DeadHost"] {
        model.settle();
        model.assert_says("Degraded", &[reason]);
        assert_eq!(
            model.store.get(Kind::PodDisruptionBudget, "db").unwrap()["status"]["disruptionsAllowed"],
            0
        );
        model.remove_claim(TOP);
    }
}

#[test]
fn a_held_downgrade_shows_the_version_that_runs() {
    let mut model = ring_of(1, 1);
    model.set("version", "2025.4.0");
    [0, 16].into_iter().for_each(|seconds| model.wait(seconds));
    assert_eq!(summary(&model), "Serving Degraded Stalled: Stalled");
    assert_eq!(status(&model)["version"], "2026.1.3");
}

#[test]
fn long_work_shows_its_start_and_progress_and_needs_nobody() {
    let mut model = ring_of(3, 2);
    model.store.set_spec(spec(&[("a", 2)]));
    model.ring.is_stalled = true;
    run_until(&mut model, "ring: Decommission");
    model.view_overrides.insert(TOP.into(), Ok(json!({"progress": {"percent": 40, "tabletsLeft": 6}})));
    [0, 7200].into_iter().for_each(|seconds| model.wait(seconds));
    let member = &status(&model)["memberStatuses"][2];
    let shown = ["orderTime", "progressPercent", "tabletsLeft"].map(|field| member[field].clone());
    assert_eq!(shown, [json!("2026-01-02T00:00:00Z"), json!(40), json!(6)]);
    assert_eq!(summary(&model), "Serving Reconciling: Shrinking");
}

#[test]
fn a_filling_disk_is_reported_in_time_and_is_not_in_the_way_of_the_edit_that_mends_it() {
    let mut model = ring_of(1, 1);
    let mut after = |percent: u8| {
        let before = model.writes;
        model.view_overrides.insert(FIRST.into(), Ok(json!({"diskUsedPercent": percent})));
        [0, 700].into_iter().for_each(|seconds| model.wait(seconds));
        (
            status(&model)["memberStatuses"][0]["diskUsedPercent"].clone(),
            summary(&model),
            model.writes > before,
        )
    };
    assert_eq!(after(89), (json!(89), "Serving Ready: Ready".into(), true));
    assert_eq!(after(88), (json!(89), "Serving Ready: Ready".into(), false));
    assert_eq!(after(90), (json!(90), "Serving Ready Degraded: Degraded".into(), true));
    assert_eq!(after(89), (json!(90), "Serving Ready Degraded: Degraded".into(), false));
    assert_eq!(after(98), (json!(98), "Reconciling Degraded: NotServing".into(), true));
}

#[test]
fn a_stopped_cluster_is_ready_and_a_paused_one_only_until_an_edit_waits() {
    let mut model = ring_of(1, 1);
    let mut after = |field: &str, value: Value| {
        model.set(field, value);
        model.settle();
        summary(&model)
    };
    assert_eq!(after("paused", true.into()), "Serving Ready: Paused");
    assert_eq!(after("scyllaArgs", "--smp 1".into()), "Serving: Paused");
    assert_eq!(after("paused", false.into()), "Serving Ready: Ready");
    assert_eq!(after("stopped", true.into()), "Ready: Stopped");
}

#[test]
fn a_retry_that_is_under_way_is_not_stalled() {
    let mut model = ring_of(3, 2);
    model.ring.refusal = Some("no");
    model.edit(spec(&[("a", 2)]));
    (0..4).for_each(|_| model.wait(120));
    model.assert_says("Stalled", &["OrderRefused"]);
    (model.ring.refusal, model.ring.is_stalled) = (None, true);
    [700, 700].into_iter().for_each(|seconds| model.wait(seconds));
    assert!(model.ring.is_changing() && model.holds("Reconciling") && !model.holds("Stalled"));
}

#[test]
fn a_pod_that_has_failed_once_and_then_boots_for_long_needs_nobody() {
    let mut model = ring_of(2, 2);
    model.set("forceRedeploymentReason", "now");
    run_until(&mut model, "db-dc-a-1: starts ScyllaDB");
    let failed = json!({"status": {"containerStatuses": [{
        "name": "scylla",
        "state": {"running": {"startedAt": model.now.time()}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    }], "conditions": []}});
    model.store.patch(&Kind::Pod.named(MIDDLE), &failed);
    model.view_overrides.insert(MIDDLE.into(), Ok(json!({"phase": "Booting"})));
    let summaries = [0, 30, 7200].map(|seconds| {
        model.now.advance(seconds);
        (0..5).for_each(|_| _ = model.reconcile(None, Mishaps::default()));
        ["Degraded", "Stalled"].map(|kind| model.holds(kind))
    });
    assert_eq!(summaries, [[true, false], [true, false], [false, false]]);
}
