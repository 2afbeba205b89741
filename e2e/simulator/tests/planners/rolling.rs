//! Rolling changes, and those that go wrong.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::{Value, json};
use simulator::{Flaw, Mishaps, Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};

pub const NONE: [&str; 0] = [];

/// The members whose Pods the operator has ended, oldest first, without `db-dc-`.
pub fn restarted(model: &Model) -> Vec<&str> {
    let pods = model
        .log
        .iter()
        .filter_map(|line| line.strip_prefix("Evicted Pod ").or(line.strip_prefix("Deleted Pod ")));
    pods.filter_map(|rest| rest.strip_prefix("db-dc-")?.split(',').next())
        .filter(|pod| !pod.ends_with("-node-guard"))
        .collect()
}

pub fn template_of(model: &Model, set: &str) -> Value {
    model.store.get(Kind::StatefulSet, set).unwrap()["spec"]["template"].clone()
}

pub fn pod_uids(model: &Model) -> Vec<u64> {
    model.store.of_kind(Kind::Pod).map(|(_, pod)| pod.uid).collect()
}

pub fn make_mistake(model: &mut Model, flaw: Flaw) {
    model.amend("makes a mistake", |spec| flaw.put_into(spec));
}

pub fn mend(model: &mut Model) {
    model.amend("mends the spec", Flaw::take_all_out);
    model.settle();
    model.wait(700);
}

/// What a member sees of hosts h0, h1 and h2, if `down` is.
pub fn ring_with_down(down: &str) -> Result<Value, String> {
    let ring = ["h0", "h1", "h2"].map(|host| json!({"hostId": host, "up": host != down}));
    Ok(json!({"ring": ring}))
}

#[test]
fn each_kind_of_edit_evicts_every_member_once_rack_by_rack_from_the_top() {
    let settled = Model::settled(spec(&[("a", 2), ("b", 1)]));
    let edits: [fn(&mut Model); 4] = [
        |model| model.set("version", "2026.1.4"),
        |model| model.set("scyllaArgs", "--reactor-backend=epoll"),
        |model| model.set("forceRedeploymentReason", "why not"),
        |model| model.set("agentVersion", "9.9.9"),
    ];
    for edit in edits {
        let mut model = settled.clone();
        edit(&mut model);
        model.settle();
        assert_whole(&model);
        assert_eq!((restarted(&model), count(&model, "Evicted")), (vec!["a-1", "a-0", "b-0"], 3));
        assert_eq!(count(&model, "snapshot"), 0);
    }
}

#[test]
fn a_racks_own_settings_reach_its_pods_and_restart_no_other_rack() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    let limits = json!({"limits": {"cpu": "2", "memory": "2Gi"}});
    let spread = json!([{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]);
    let user = |id| json!({"runAsUser": id});
    for (field, value, path, wanted) in [
        ("resources", limits.clone(), "/containers/0/resources", None),
        ("priorityClassName", json!("high"), "/priorityClassName", None),
        (
            "placement",
            json!({"topologySpreadConstraints": spread}),
            "/topologySpreadConstraints",
            Some(spread),
        ),
        ("podSecurityContext", user(1), "/securityContext", None),
        ("securityContext", user(2), "/containers/0/securityContext", None),
        ("agentSecurityContext", user(3), "/containers/1/securityContext", None),
        ("sidecarSecurityContext", user(4), "/initContainers/0/securityContext", None),
        ("sidecarResources", limits, "/initContainers/0/resources", None),
    ] {
        model.log.clear();
        model.amend(field, |spec| spec["datacenter"]["racks"][1][field] = value.clone());
        model.settle();
        // Files get their new owner in a restart of its own.
        let is_new_user = ["podSecurityContext", "securityContext"].contains(&field);
        assert_eq!(restarted(&model), ["b-0"].repeat(1 + usize::from(is_new_user)), "{field}");
        let found = template_of(&model, "db-dc-b")["spec"].pointer(path).cloned().unwrap();
        if field.ends_with("ecurityContext") {
            assert_eq!(found["runAsUser"], value["runAsUser"]);
        } else {
            assert_eq!(found, wanted.unwrap_or(value));
        }
    }
}

#[test]
fn rollout_restart_restarts_one_rack_each_time() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 2)]));
    for _ in 0..2 {
        model.log.clear();
        model.rollout_restart("db-dc-b");
        model.settle();
        assert_whole(&model);
        assert_eq!(restarted(&model), ["b-1", "b-0"]);
    }
}

#[test]
fn three_racks_of_one_never_have_two_members_down() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1), ("c", 1)]));
    model.set("podDisruptionBudget", json!({"maxUnavailable": 3}));
    model.set("forceRedeploymentReason", "now");
    for _ in 0..40 {
        model.reconcile(None, Mishaps::default());
        model.step_world();
        let is_ready = |pod: &Value| pod["status"]["conditions"][0]["status"] == "True";
        let serving =
            model.store.of_kind(Kind::Pod).filter(|(_, pod)| !pod.is_deleting && is_ready(&pod.json));
        assert!(serving.count() >= 2);
    }
    assert_eq!(restarted(&model), ["a-0", "b-0", "c-0"]);
}

#[test]
fn the_next_member_waits_until_every_peer_sees_the_last_one_up() {
    let mut model = ring_of(3, 3);
    model.set("forceRedeploymentReason", "now");
    run_until(&mut model, "Evicted");
    model.view_overrides.insert("db-dc-a-0".into(), ring_with_down("h2"));
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-1 is not restarted yet", "sees member db-dc-a-2 down"]);
    assert_eq!(restarted(&model), ["a-2"]);
    let Some(recheck) = model.last_plan().unwrap().recheck_after else { panic!("it doesn't look again") };
    assert!(recheck.as_secs() < 2);

    model.view_overrides.clear();
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_budget_that_allows_nothing_holds_the_rollout_and_says_so() {
    let mut model = ring_of(2, 1);
    model.set("podDisruptionBudget", json!({"maxUnavailable": 0}));
    model.settle();
    model.set("forceRedeploymentReason", "now");
    model.settle();
    model.assert_says("Progressing", &["allows no disruption", "maxUnavailable"]);
    assert_eq!(restarted(&model), NONE);
    model.set("podDisruptionBudget", json!({"maxUnavailable": 1}));
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_bad_spec_stops_at_one_member_and_a_revert_restarts_only_that_one() {
    let settled = ring_of(3, 3);
    let words = ["ImagePullBackOff", "unrecognised option", "0/3 nodes", "scylla-manager-agent"];
    for (flaw, words) in Flaw::ALL.into_iter().zip(words) {
        let mut model = settled.clone();
        make_mistake(&mut model, flaw);
        model.settle();
        model.wait(700);
        model.assert_says("Degraded", &["RolloutBlocked", TOP, words]);
        assert_eq!(restarted(&model), ["a-2"]);

        let mut corrected = model.clone();
        mend(&mut model);
        assert_whole(&model);
        assert_eq!(restarted(&model), ["a-2", "a-2"], "{flaw:?}");

        corrected.set("forceRedeploymentReason", "corrected");
        mend(&mut corrected);
        assert_whole(&corrected);
        assert_eq!(restarted(&corrected), ["a-2", "a-2", "a-1", "a-0"], "{flaw:?}");
    }
}

#[test]
fn a_lone_member_or_a_founder_with_a_bad_spec_heals() {
    for (flaw, is_new) in Flaw::ALL.into_iter().flat_map(|flaw| [(flaw, false), (flaw, true)]) {
        let mut model = if is_new { Model::with(spec(&[("a", 1)])) } else { ring_of(1, 1) };
        make_mistake(&mut model, flaw);
        model.settle();
        assert!(!model.is_rolled_out());
        mend(&mut model);
        assert_whole(&model);
    }
}

#[test]
fn a_founder_that_claimed_its_order_before_the_spec_went_bad_heals() {
    let mut model = Model::with(spec(&[("a", 1)]));
    run_until(&mut model, "claims its order to start");
    make_mistake(&mut model, Flaw::Unpullable);
    model.reconcile(None, Mishaps::default());
    model.delete_pod("db-dc-a-0");
    model.settle();
    mend(&mut model);
    assert_whole(&model);
}

#[test]
fn a_member_that_crashes_during_a_bad_rollout_comes_back_as_it_was() {
    for stage in ["Evicted", "Pod db-dc-a-2 is gone", "never"] {
        let mut model = ring_of(3, 3);
        model.now.advance(60);
        make_mistake(&mut model, Flaw::Unpullable);
        if stage == "never" {
            model.settle()
        } else {
            run_until(&mut model, stage)
        }
        model.crash_container("db-dc-a-0");
        model.step_kubelet_of("db-dc-a-0");
        model.step_ring();
        model.reconcile(None, Mishaps::default());
        model.settle();
        assert_eq!(restarted(&model), ["a-2"], "{stage}");
    }
}

#[test]
fn an_unready_member_is_mended_while_a_newcomer_waits_for_it() {
    let mut model = ring_of(2, 1);
    model.store.set_spec(spec(&[("a", 3)]));
    make_mistake(&mut model, Flaw::AgentNeverReady);
    run_until(&mut model, "Scaled");
    model.delete_pod("db-dc-a-0");
    model.settle();
    assert_eq!(model.ring.size(), 2);
    mend(&mut model);
    assert_whole(&model);
}

#[test]
fn a_member_in_maintenance_holds_the_rollout_and_keeps_its_label_and_pod() {
    let mut model = ring_of(2, 1);
    model.label("db-dc-a-0", labels::MAINTENANCE, true);
    model.settle();
    model.set("forceRedeploymentReason", "now");
    model.wait(700);
    model.assert_says("Progressing", &["db-dc-a-0 is in maintenance"]);
    assert_eq!(restarted(&model), NONE);
    model.label("db-dc-a-0", labels::MAINTENANCE, false).unwrap();
    model.settle();
    assert_whole(&model);
}

#[test]
fn an_opaque_tag_rolls_and_restarts_like_any_other() {
    for tag in ["latest".to_owned(), "4.2.rc3".to_owned(), format!("2026.1.3@sha256:{}", "a".repeat(64))] {
        let mut model = ring_of(1, 1);
        model.set("version", tag.as_str());
        model.settle();
        model.set("forceRedeploymentReason", "now");
        model.settle();
        model.rollout_restart("db-dc-a");
        model.settle();
        assert_whole(&model);
        assert_eq!((restarted(&model).len(), count(&model, "snapshot")), (3, 0), "{tag}");
    }
}

#[test]
fn an_operator_upgrade_restarts_nothing_until_a_rack_is_edited() {
    for has_new_builder in [false, true] {
        let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
        let before = template_of(&model, "db-dc-a");
        model.upgrade_operator(has_new_builder);
        model.edit(spec(&[("a", 2), ("b", 1)]));
        assert_whole(&model);
        assert_eq!((restarted(&model), template_of(&model, "db-dc-a")), (vec![], before.clone()));

        model.rollout_restart("db-dc-b");
        model.settle();
        assert_eq!((restarted(&model), template_of(&model, "db-dc-a")), (vec!["b-0"], before));
        assert_eq!(
            template_of(&model, "db-dc-b")["spec"]["initContainers"][0]["image"],
            *model.sidecar_image
        );
    }
}

/// If this fails, the change that broke it would restart every database when the operator is upgraded.
/// A new setting gets a fingerprint of its own here: the file stays as it is.
#[test]
fn the_fingerprint_of_pod_settings_never_changes() {
    let mut model = Model::with(serde_json::from_str(include_str!("frozen_pod_settings.json")).unwrap());
    model.secure_all(false);
    model.secure("requireClientCertificates", true);
    model.set_config(Some("concurrent_reads: 8\nserver_encryption_options: {internode_encryption: all}\n"));
    crate::config::set_agent_config(&mut model, "s3: {region: here}\n");
    let fingerprint = |model: &Model| {
        assert!(model.condition("Degraded").starts_with("False"), "{}", model.condition("Degraded"));
        template_of(model, "db-dc-a")["metadata"]["annotations"][labels::POD_SETTINGS].clone()
    };
    let mut plain = spec(&[("a", 0)]);
    plain["agentVersion"] = "3.12.0".into();
    assert_eq!(
        [model, Model::with(plain.clone()).open(), Model::settled(plain)].each_ref().map(fingerprint),
        [
            "c1862fd2a4310b571c55d582e9f4d9de",
            "6f42d32220b09965e65c225f89e74a93",
            "afc0de2800b680c6d8d64b4f0eb58866"
        ]
    );
}

#[test]
fn an_unready_member_is_not_mended_while_it_alone_sees_a_host_down() {
    let mut model = ring_of(2, 2);
    let deleted = model.delete_cluster(false);
    model.settle();
    model.apply_again(&deleted);
    model.store.set_spec(spec(&[("a", 1)]));
    make_mistake(&mut model, Flaw::AgentNeverReady);
    model.settle();
    mend(&mut model);
    model.assert_says("Progressing", &["db-dc-a-0 is not restarted yet", "host h1"]);
}

#[test]
fn a_dead_member_that_only_unready_peers_could_remove_is_told_the_way_out() {
    let mut model = ring_of(3, 2);
    model.set("stopped", true);
    model.settle();
    model.destroy_machine("db-dc-a-2");
    model.label("db-dc-a-2", scylla_api::labels::REPLACE, true);
    model.store.set_spec(spec(&[("a", 2)]));
    make_mistake(&mut model, Flaw::AgentNeverReady);
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-2 is not removed", "Keep it in the spec"]);
}

#[test]
fn the_spec_is_not_blamed_when_a_pod_that_came_up_with_it_is_killed() {
    let mut model = ring_of(3, 1);
    model.set("forceRedeploymentReason", "why not");
    run_until(&mut model, "Evicted Pod db-dc-a-1");
    model.now.advance(10);
    model.crash_container(TOP).unwrap();
    for _ in 0..10 {
        model.step_world();
        model.reconcile(None, Mishaps::default());
        assert!(model.condition("Degraded").starts_with("False"), "{}", model.condition("Degraded"));
    }
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_short_image_name_gets_its_registry_in_the_pod_alone() {
    let mut short = spec(&[("a", 1)]);
    (short["repository"], short["agentRepository"]) = ("scylladb/scylla".into(), "mine/agent".into());
    let model = Model::settled(short);
    let containers =
        &model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["spec"]["template"]["spec"]["containers"];
    let images = [0, 1].map(|index| containers[index]["image"].as_str().unwrap().split(':').next().unwrap());
    assert_eq!(images, ["docker.io/scylladb/scylla", "mine/agent"]);
    assert!(model.is_rolled_out());
}
