//! Deletions and restarts that must not happen. Each test is about one check, which others would hide.

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::cluster::{self, Outcome};
use scylla_api::{labels, names};
use serde_json::json;
use simulator::{Flaw, Mishaps, Model, spec};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::replacing::{GRACE, lose_node, with_policy};
use crate::rolling::{NONE, make_mistake, restarted, ring_with_down};

fn reconcile(model: &mut Model) {
    model.reconcile(None, Mishaps::default());
}

/// As after a restore of the volume alone.
fn forget_record(model: &mut Model, member: &str) {
    let annotations = json!({labels::HOST_ID: null, labels::HOST_VOLUME: null, labels::JOINED: null});
    for key in [Kind::Service.named(member), Kind::PersistentVolumeClaim.named(format!("data-{member}"))] {
        model.store.patch(&key, &json!({"metadata": {"annotations": annotations}}));
    }
}

/// It counts as a change to the ring, and nothing in the model ends it.
pub fn give_unknown_order(model: &mut Model, member: &str) {
    let claim = model.store.get(Kind::PersistentVolumeClaim, &names::claim(member)).unwrap();
    let order = json!({"task": "OfALaterRelease", "volume": claim["metadata"]["uid"], "claimed": true});
    let annotations = json!({labels::ORDER: order.to_string()});
    model.store.patch(&Kind::Service.named(member), &json!({"metadata": {"annotations": annotations}}));
}

#[test]
fn a_volume_without_a_record_is_kept_while_the_ring_has_a_host_that_may_be_on_it() {
    for record in [json!({}), json!({labels::HOST_ID: "an earlier try", labels::JOINED: "false"})] {
        let mut model = ring_of(3, 1);
        forget_record(&mut model, TOP);
        model.store.patch(&Kind::Service.named(TOP), &json!({"metadata": {"annotations": record}}));
        model.store.set_spec(spec(&[("a", 2)]));
        reconcile(&mut model);
        assert_eq!(count(&model, "is removed"), 0, "{record}");
    }
}

#[test]
fn a_member_that_has_claimed_its_join_is_not_removed_before_the_ring_shows_it() {
    let mut model = ring_of(2, 1);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "claims its order to start");
    model.store.set_spec(spec(&[("a", 2)]));
    reconcile(&mut model);
    assert_eq!(count(&model, "is removed"), 0);
    model.settle();
    assert_whole(&model);
}

#[test]
fn no_member_leaves_while_another_has_yet_to_clean_up() {
    let mut model = ring_of(3, 1);
    let refusal = json!({
        "order": {"task": "Cleanup", "volume": model.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-0").unwrap()["metadata"]["uid"]},
        "message": "no", "count": 9, "at": model.now.time(),
    });
    let annotations = json!({labels::CLEANUP_DUE: "true", labels::REFUSAL: refusal.to_string()});
    model.store.patch(&Kind::Service.named("db-dc-a-0"), &json!({"metadata": {"annotations": annotations}}));
    model.edit(spec(&[("a", 2)]));
    model.assert_says("Progressing", &["does not leave yet: member db-dc-a-0 has work to finish first"]);
    model.wait(700);
    assert_whole(&model);
}

#[test]
fn only_a_path_that_is_missing_makes_a_volume_lost() {
    let is_lost = |is_another_machine: bool, warning: &str| {
        let mut model = ring_of(3, 2);
        if is_another_machine {
            model.recreate_machine(TOP).unwrap();
        }
        model.delete_pod(TOP);
        model.store.remove(Kind::Pod, TOP);
        (0..3).for_each(|_| model.run_kubernetes());
        let volume =
            model.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-2").unwrap()["spec"]["volumeName"]
                .clone();
        let pod = model.store.get(Kind::Pod, TOP).unwrap()["metadata"]["uid"].as_str().unwrap().to_owned();
        let mut world = model.answered_world().unwrap();
        world.learn_warning(pod, Some(warning.replace("VOLUME", &volume.to_string())));
        match world.plan() {
            Outcome::Decided(plan) => plan.steps.iter().any(|step| step.note.reason == "MemberLost"),
            // Only a plan with steps has everything read again.
            Outcome::Ask(questions) => questions == [cluster::Question::Everything],
        }
    };
    assert!(is_lost(true, "volume VOLUME: path \"/mnt\" does not exist"));
    assert!(is_lost(false, "volume VOLUME: path \"/mnt\" does not exist"));
    assert!(!is_lost(true, "volume VOLUME: input/output error"));
    assert!(!is_lost(true, "volume \"config\": path \"/etc\" does not exist"));
}

#[test]
fn a_label_that_is_taken_back_before_the_claim_is_deleted_leaves_no_trace() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "gets a new volume");
    model.label(TOP, labels::REPLACE, false);
    model.settle();
    assert_whole(&model);
    assert_eq!((count(&model, "keeps its volume"), count(&model, "Deleted")), (1, 0));
}

#[test]
fn a_live_member_whose_claim_is_deleted_is_stopped_only_in_a_whole_ring() {
    let mut doomed = ring_of(5, 3);
    doomed.label(TOP, labels::REPLACE, true);
    run_until(&mut doomed, "Deleted PersistentVolumeClaim");
    let ring = |down| ["h0", "h1", "h2", "h3", "h4"].map(|host| json!({"hostId": host, "up": host != down}));

    let mut model = doomed.clone();
    model.view_overrides.insert("db-dc-a-0".into(), Ok(json!({"ring": ring("h1")})));
    model.settle();
    model.assert_says("Progressing", &["is not stopped yet", "sees member db-dc-a-1 down"]);
    assert_eq!(restarted(&model), NONE);

    let mut model = doomed.clone();
    model.label("db-dc-a-0", labels::MAINTENANCE, true);
    model.step_world();
    model.settle();
    model.assert_says("Progressing", &["is not stopped yet: member db-dc-a-0 is not Ready"]);
    assert_eq!(restarted(&model), NONE);

    let mut model = doomed.clone();
    give_unknown_order(&mut model, "db-dc-a-0");
    model.settle();
    model.assert_says("Progressing", &["is not stopped yet: another change to the ring is under way"]);
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn a_second_member_keeps_its_claim_until_the_first_is_replaced() {
    for (is_first_dead, is_second_dead) in [(false, false), (true, false), (true, true)] {
        let (first, mut model) = ("db-dc-a-1", ring_of(5, 3));
        for (member, is_dead) in [(first, is_first_dead), (TOP, is_second_dead)] {
            if is_dead {
                lose_node(&mut model, member);
            }
            model.label(member, labels::REPLACE, true);
        }
        model.machines.unschedulable.insert(first.into());
        model.settle();
        model.assert_says("Progressing", &["db-dc-a-2 is not replaced", "db-dc-a-1 is replaced first"]);
        assert_eq!(count(&model, "Deleted PersistentVolumeClaim"), 1);
        model.machines.unschedulable.clear();
        model.settle();
        assert_whole(&model);
    }
}

#[test]
fn a_member_that_lost_its_claim_and_its_service_replaces_the_one_dead_host_without_a_member() {
    let forget = |model: &mut Model, member: &str| {
        model.remove_claim(member);
        model.store.remove(Kind::Service, member);
    };
    let mut model = ring_of(5, 3);
    forget(&mut model, TOP);
    let mut twice = model.clone();
    model.settle();
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "Replace { old: 2 } of h5 is done"), 1);

    // Of two, neither is known to be its own.
    forget(&mut twice, "db-dc-a-1");
    twice.settle();
    twice.label(TOP, labels::REPLACE, true);
    twice.settle();
    twice.assert_says("Progressing", &["db-dc-a-2 is not replaced, and nothing is deleted"]);
}

#[test]
fn a_replacement_that_is_lost_in_turn_is_tried_again_without_a_second_consent() {
    let mut model = Model::with(with_policy(3));
    model.ring.replication_factor = 3;
    model.settle();
    lose_node(&mut model, TOP);
    model.settle();
    model.now.advance(GRACE);
    run_until(&mut model, "(db-dc-a-2): begun");
    lose_node(&mut model, TOP);
    model.edit(spec(&[("a", 3)]));
    (0..3).for_each(|_| model.wait(GRACE));
    assert_whole(&model);
}

#[test]
fn a_restart_that_would_leave_exactly_half_of_the_ring_waits() {
    let mut spec = spec(&[("a", 3)]);
    spec["externalSeeds"] = json!(["192.0.2.1"]);
    let mut model = Model::with(spec);
    model.ring.foreign = vec![true];
    model.settle();
    model.ring.foreign = vec![false];
    model.set("forceRedeploymentReason", "now");
    model.settle();
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn no_member_joins_beside_another_while_a_host_is_down() {
    let mut model = Model::with(spec(&[("a", 3)]));
    model.set("version", "2026.2.0");
    model.set("enableParallelNodeOperations", true);
    model.settle();
    model.ring.is_stalled = true;
    model.amend("grows", |spec| spec["datacenter"]["racks"][0]["members"] = 5.into());
    run_until(&mut model, "db-dc-a-3 to join");
    model.view_overrides.insert("db-dc-a-0".into(), ring_with_down("h1"));
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-4 can't join yet", "sees member db-dc-a-1 down"]);
}

#[test]
fn an_outdated_member_that_is_down_is_renewed_unless_the_new_spec_is_in_doubt() {
    let mut model = ring_of(3, 3);
    model.now.advance(60);
    model.crash_container("db-dc-a-0");
    model.step_kubelet_of("db-dc-a-0");
    model.step_ring();
    model.set("forceRedeploymentReason", "now");
    reconcile(&mut model);
    model.run_kubernetes();
    reconcile(&mut model);
    assert_eq!(restarted(&model), ["a-0"]);
}

#[test]
fn an_unready_pod_is_renewed_out_of_turn_only_if_it_is_shown_to_serve_nobody() {
    let mut unready = ring_of(3, 3);
    make_mistake(&mut unready, Flaw::AgentNeverReady);
    unready.settle();
    unready.amend("mends the spec", Flaw::take_all_out);
    let booting = |disk| Ok(json!({"phase": "Booting", "disk": disk, "ring": null}));
    let silent = || Err("timed out".to_owned());
    for (own, peers, is_in_maintenance, is_renewed) in [
        (booting("Data"), ring_with_down("h2"), false, true),
        (booting("Data"), ring_with_down("h2"), true, false),
        (booting("Data"), ring_with_down("none"), false, false),
        (booting("Joining"), ring_with_down("h2"), false, false),
        (silent(), ring_with_down("h2"), false, true),
        (silent(), silent(), false, false),
    ] {
        let mut model = unready.clone();
        model.label(TOP, labels::MAINTENANCE, is_in_maintenance);
        model.view_overrides = [("db-dc-a-0", &peers), ("db-dc-a-1", &peers), (TOP, &own)]
            .map(|(member, view)| (member.to_owned(), view.clone()))
            .into();
        reconcile(&mut model);
        model.run_kubernetes();
        reconcile(&mut model);
        assert_eq!(count(&model, "serves nobody"), usize::from(is_renewed), "{own:?} {peers:?}");
    }
}

#[test]
fn no_member_is_restarted_while_another_has_an_order() {
    let mut model = ring_of(2, 1);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "to drop the data");
    model.set("forceRedeploymentReason", "now");
    reconcile(&mut model);
    model.run_kubernetes();
    reconcile(&mut model);
    model.assert_says("Progressing", &["not restarted yet: member db-dc-a-0 has work to finish first"]);
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn the_claimed_order_of_a_silent_member_is_withdrawn_only_once_someone_gives_up_on_a_member() {
    let mut model = ring_of(2, 2);
    model.store.set_spec(spec(&[("a", 3)]));
    run_until(&mut model, "to drop the data");
    run_until(&mut model, "claims its order: Cleanup");
    model.power_off("db-dc-a-0");
    model.wait(GRACE);
    assert_eq!(count(&model, "Withdrew"), 0);
    model.label("db-dc-a-0", labels::REPLACE, true);
    model.settle();
    assert_eq!(count(&model, "it is down, and its peers see nothing under way"), 1);
}

#[test]
fn a_retired_members_volume_takes_the_peers_fresh_word_unless_it_was_shown_empty() {
    for has_joined in [true, false] {
        let mut model = ring_of(2, 1);
        model.store.set_spec(spec(&[("a", 3)]));
        if has_joined {
            model.settle();
        } else {
            run_until(&mut model, "Scaled");
            (0..9).for_each(|_| model.step_world());
        }
        model.store.set_spec(spec(&[("a", 2)]));
        run_until(&mut model, "is removed");
        model.view_overrides = ["db-dc-a-0", "db-dc-a-1"].map(|peer| (peer.into(), Err("500".into()))).into();
        model.settle();
        assert_eq!(count(&model, "Deleted PersistentVolumeClaim"), usize::from(!has_joined));
    }
}

#[test]
fn a_retired_member_below_one_that_stays_loses_its_own_claim_and_not_its_successors() {
    let mut model = ring_of(4, 1);
    model.decommission_by_hand(TOP).unwrap();
    model.settle();
    model.ring.refusal = Some("no");
    model.edit(spec(&[("a", 2)]));
    assert_eq!((count(&model, "db-dc-a-2 is removed"), count(&model, "Deleted")), (1, 0));
    model.edit(spec(&[("a", 4)]));
    assert_whole(&model);
    assert_eq!(count(&model, "Deleted PersistentVolumeClaim"), 1);
}

#[test]
fn no_claim_is_given_up_while_a_host_is_leaving_by_hand() {
    let mut model = ring_of(5, 3);
    model.ring.is_stalled = true;
    model.decommission_by_hand("db-dc-a-4").unwrap();
    lose_node(&mut model, TOP);
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    model.assert_says("Progressing", &["db-dc-a-2 is not replaced", "sees member db-dc-a-4 leaving"]);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn a_removed_rack_leaves_what_another_controller_made_under_one_of_its_names() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 0)]));
    let key = Kind::ConfigMap.named(names::user_config_copy("db-dc-b"));
    let labels = model.store.get(Kind::StatefulSet, "db-dc-b").unwrap()["metadata"]["labels"].clone();
    let owner = json!({"kind": "Copier", "name": "theirs", "uid": "theirs", "controller": true});
    model.store.create(key.clone(), json!({"metadata": {"labels": labels, "ownerReferences": [owner]}}));
    model.edit(spec(&[("a", 1)]));
    assert_eq!(model.store.names(Kind::StatefulSet), ["db-dc-a"]);
    assert_eq!(count(&model, &format!("Deleted {key}")), 0);
}

#[test]
fn a_dead_host_is_tied_only_to_the_member_whose_address_it_has() {
    for keeps_address in [true, false] {
        let mut model = ring_of(3, 2);
        model.wipe_disk(TOP);
        forget_record(&mut model, TOP);
        if !keeps_address {
            model.store.remove(Kind::Service, TOP);
        }
        model.settle();
        assert_eq!(count(&model, "the dead host h2 for member db-dc-a-2"), usize::from(keeps_address));
    }
}

#[test]
fn hosts_that_are_joining_have_no_vote() {
    for (members, joiners, has_majority) in [(3, 1, true), (3, 2, true), (4, 1, false), (4, 2, false)] {
        let mut model = ring_of(members, 2);
        (2..members).for_each(|ordinal| _ = model.power_off(&format!("db-dc-a-{ordinal}")));
        let host = |n: i32| json!({"hostId": format!("h{n}"), "address": n.to_string(), "up": n < 2 || n >= members, "joining": n >= members});
        let view = json!({"hasQuorum": null, "ring": (0..members + joiners).map(host).collect::<Vec<_>>()});
        model.view_overrides = ["db-dc-a-0", "db-dc-a-1"].map(|peer| (peer.into(), Ok(view.clone()))).into();
        model.settle();
        let said = model.condition("Progressing");
        assert_eq!(!said.contains("no Raft majority"), has_majority, "{members} and {joiners}: {said}");
    }
}

#[test]
fn a_lost_majority_is_named_though_the_dead_members_have_no_record() {
    let mut model = ring_of(3, 3);
    for member in ["db-dc-a-1", TOP] {
        model.remove_claim(member);
        model.store.remove(Kind::Service, member);
    }
    model.settle();
    model.assert_says("Progressing", &["only 1 other members of a ring of 3 are up"]);
}

#[test]
fn a_member_that_is_wanted_again_before_its_removal_begins_keeps_its_host() {
    let mut model = ring_of(3, 2);
    model.power_off(TOP);
    model.edit(spec(&[("a", 2)]));
    model.label(TOP, labels::REPLACE, true);
    reconcile(&mut model);
    assert_eq!(count(&model, "to remove the dead member"), 1);
    model.label(TOP, labels::REPLACE, false);
    model.store.set_spec(spec(&[("a", 3)]));
    model.restore_machines();
    (0..4).for_each(|_| _ = model.step_kubelet_of(TOP));
    model.step_ring();
    model.settle();
    assert_whole(&model);
    assert_eq!(model.ring.host_of(TOP).unwrap(), "h2");
    assert_eq!([count(&model, "no longer asked for"), count(&model, "keeps its volume")], [1, 1]);
}

#[test]
fn an_outdated_pod_on_a_dead_node_is_left_for_its_kubelet() {
    let mut model = ring_of(3, 3);
    model.power_off(TOP);
    model.settle();
    model.set("forceRedeploymentReason", "now");
    model.settle();
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn a_member_that_crashes_in_an_upgrade_comes_back_as_it_is_to_take_its_snapshot() {
    let mut model = ring_of(3, 3);
    model.now.advance(60);
    model.set("version", "2026.2.0");
    run_until(&mut model, "Updated StatefulSet");
    model.crash_container("db-dc-a-0");
    model.step_kubelet_of("db-dc-a-0");
    model.step_ring();
    model.run_kubernetes();
    reconcile(&mut model);
    assert_eq!(restarted(&model), NONE);
    model.settle();
    assert_whole(&model);
    assert_eq!(count(&model, "db-dc-a-0 to take the snapshot so_data"), 1);
}

#[test]
fn a_member_that_is_stopped_between_two_volumes_gets_its_pod_back() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "claim data-db-dc-a-2 is gone");
    model.set("stopped", true);
    model.settle();
    model.remove_claim(TOP);
    forget_record(&mut model, TOP);
    model.set("stopped", false);
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_successor_that_is_found_again_before_its_claim_is_deleted_is_not_given_up() {
    let mut model = ring_of(3, 2);
    model.label(TOP, labels::REPLACE, true);
    run_until(&mut model, "of h3 is done");
    model.crash_container(TOP);
    model.delete_node(TOP);
    model.settle();
    model.now.advance(GRACE);
    run_until(&mut model, "gets a new volume");
    model.store.set_spec(spec(&[("a", 2)]));
    model.restore_machines();
    reconcile(&mut model);
    assert_eq!([count(&model, "keeps its volume"), count(&model, "to remove the dead member")], [1, 0]);
}

#[test]
fn a_rack_that_leaves_the_spec_before_it_has_a_stateful_set_leaves_nothing_behind() {
    let mut model = ring_of(1, 1);
    model.set_config(Some(""));
    model.store.set_spec(spec(&[("a", 1), ("b", 1)]));
    run_until(&mut model, "Created ConfigMap db-b-snitch-config");
    assert!(model.store.get(Kind::Service, "db-dc-b-0").is_some());
    let label = json!({"metadata": {"labels": {labels::RACK: "b"}}});
    model.store.patch(&Kind::Secret.named(names::client_ca("db")), &label);
    model.edit(spec(&[("a", 1)]));
    assert_eq!(count(&model, "Deleted Secret"), 0);
    let left: Vec<_> = model.store.objects.keys().filter(|key| key.name.contains("-b-")).collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn a_removed_rack_without_a_stateful_set_keeps_the_services_of_its_hosts_and_pods() {
    for keeps_pod in [true, false] {
        let mut model = Model::settled(spec(&[("a", 2), ("b", 1)]));
        model.store.orphan(&Kind::StatefulSet.named("db-dc-b"));
        if keeps_pod {
            forget_record(&mut model, "db-dc-b-0");
        } else {
            model.store.remove(Kind::Pod, "db-dc-b-0");
        }
        (0..2).for_each(|_| model.run_kubernetes());
        model.store.set_spec(spec(&[("a", 2)]));
        reconcile(&mut model);
        assert!(model.store.get(Kind::Service, "db-dc-b-0").is_some(), "{keeps_pod}");
    }
}

#[test]
fn a_label_gives_up_no_host_that_a_claim_outside_the_spec_may_hold() {
    for has_record in [true, false] {
        let mut model = ring_of(4, 2);
        if !has_record {
            forget_record(&mut model, "db-dc-a-3");
        }
        model.delete_cluster(false);
        model.settle();
        model.store.set_spec(spec(&[("a", 3), ("b", 1)]));
        let claim = model.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-0").unwrap()["spec"].clone();
        model.store.create(Kind::PersistentVolumeClaim.named("data-db-dc-b-0"), json!({"spec": claim}));
        model.settle();
        model.label("db-dc-b-0", labels::REPLACE, true).unwrap();
        model.settle();
        model.assert_says("Progressing", &["db-dc-b-0 is not replaced, and nothing is deleted"]);
    }
}
