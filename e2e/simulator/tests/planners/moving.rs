//! Moving members to new volumes.

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};
use simulator::{Mishaps, Model, spec};

use crate::leaving::{assert_whole, count, ring_of, run_until};
use crate::rolling::{NONE, restarted, template_of};

/// Such as `+a-2` for a join and `-a-1` for a decommission, oldest first.
pub fn ring_changes(model: &Model) -> String {
    let change = |line: &String| {
        let (member, order) = line.strip_prefix("Told member db-dc-")?.split_once(" to ")?;
        let sign = [("join", '+'), ("leave", '-')].into_iter().find(|(word, _)| order.starts_with(word))?.1;
        Some(format!("{sign}{member}"))
    };
    Vec::from_iter(model.log.iter().filter_map(change)).join(" ")
}

fn set_class(model: &mut Model, rack: usize, class: &str) {
    model.move_rack(rack, class, |rack| rack["storage"]["storageClassName"] = class.into());
}

fn set_cpus(model: &mut Model, cpus: &str) {
    model.move_rack(0, "other CPUs", |rack| rack["resources"]["limits"]["cpu"] = cpus.into());
}

fn move_to_new_machines(model: &mut Model) {
    let placement = model.placement_on_new_machines();
    model.move_rack(0, "new machines", |rack| rack["placement"] = placement);
}

/// Two members with two CPUs and 2Gi each, and one replica of each row.
fn pair() -> Model {
    let mut spec = spec(&[("a", 2)]);
    let rack = &mut spec["datacenter"]["racks"][0];
    rack["storage"] = json!({"capacity": "2Gi", "storageClassName": "standard"});
    rack["resources"]["limits"]["cpu"] = "2".into();
    let mut model = Model::settled(spec);
    model.log.clear();
    model
}

fn hosts(model: &Model) -> [Option<String>; 2] {
    ["db-dc-a-0", "db-dc-a-1"].map(|member| model.ring.host_of(member))
}

const EDITS: [fn(&mut Model); 5] = [
    |model| set_class(model, 0, "fast"),
    |model| model.move_rack(0, "smaller volumes", |rack| rack["storage"]["capacity"] = "1Gi".into()),
    |model| model.move_rack(0, "larger volumes", |rack| rack["storage"]["capacity"] = "3Gi".into()),
    |model| set_cpus(model, "1"),
    move_to_new_machines,
];

#[test]
fn each_kind_of_edit_brings_a_member_in_first_and_moves_the_others_with_no_restart() {
    for (index, edit) in EDITS.into_iter().enumerate() {
        let mut model = pair();
        edit(&mut model);
        model.settle();
        assert_whole(&model);
        assert_eq!(ring_changes(&model), "+a-2 -a-1 +a-1 -a-0 +a-0 -a-2", "edit {index}");
        assert!(!model.log.iter().any(|line| line.contains("gets the new spec")), "{:#?}", model.log);
    }
}

#[test]
fn a_controller_that_is_killed_after_every_write_moves_each_member_once() {
    for edit in EDITS {
        let mut model = pair();
        edit(&mut model);
        for _ in 0..300 {
            model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
            model.step_world();
        }
        model.settle();
        assert_whole(&model);
        assert_eq!(ring_changes(&model), "+a-2 -a-1 +a-1 -a-0 +a-0 -a-2");
    }
}

#[test]
fn consent_alone_moves_nothing_and_nor_does_an_edit_alone() {
    let mut model = pair();
    model.move_rack(0, "nowhere", |_| {});
    model.settle();
    assert_whole(&model);
    for edit in EDITS {
        let mut model = pair();
        edit(&mut model);
        model.amend("takes the consent out", |spec| {
            spec["datacenter"]["racks"][0]["allowMove"] = false.into()
        });
        model.wait(700);
        model.assert_says("Degraded", &["allowMove"]);
        assert_eq!(ring_changes(&model), "");
    }
    assert_eq!(ring_changes(&model), "");
}

#[test]
fn a_move_that_is_taken_back_half_way_leaves_the_unmoved_member_alone() {
    for (index, edit) in EDITS.into_iter().enumerate() {
        let mut model = pair();
        let (mut before, [first, _]) = (model.spec().clone(), hosts(&model));
        edit(&mut model);
        run_until(&mut model, "Told member db-dc-a-1 to join");
        before["datacenter"]["racks"][0]["allowMove"] = true.into();
        model.edit(before);
        assert_whole(&model);
        assert_eq!(hosts(&model)[0], first, "edit {index}: {}", ring_changes(&model));
    }
}

#[test]
fn nothing_leaves_while_the_surge_member_cannot_be_scheduled() {
    let mut model = pair();
    let (before, old) = (model.spec().clone(), hosts(&model));
    model.machines.unschedulable.insert("db-dc-a-2".into());
    set_class(&mut model, 0, "typo");
    model.wait(0);
    model.wait(700);
    model.assert_says("Degraded", &["Unschedulable", "db-dc-a-2"]);
    model.assert_says("Progressing", &["still to move to a new volume: 2"]);
    assert_eq!(ring_changes(&model), "");

    let mut mended = model.clone();
    model.edit(before);
    assert_whole(&model);
    assert_eq!(hosts(&model), old);
    let template = &model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["spec"]["volumeClaimTemplates"][0];
    assert_eq!(template["spec"]["storageClassName"], "standard");

    set_class(&mut mended, 0, "fast");
    mended.settle();
    let claim = mended.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-2").unwrap();
    assert_eq!(claim["spec"]["storageClassName"], "fast");
    mended.machines.unschedulable.clear();
    mended.settle();
    assert_whole(&mended);
}

#[test]
fn racks_move_in_turn_and_without_a_surge_each_is_one_short() {
    for (surge, changes) in [(1, "+a-1 -a-0 +a-0 -a-1 +b-1 -b-0 +b-0 -b-1"), (0, "-a-0 +a-0 -b-0 +b-0")] {
        let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
        model.log.clear();
        model.set("rollout", json!({"maxSurge": surge}));
        (0..2).for_each(|rack| set_class(&mut model, rack, "fast"));
        model.settle();
        assert_whole(&model);
        assert_eq!(ring_changes(&model), changes);
    }
}

#[test]
fn a_pod_that_could_not_start_again_is_neither_evicted_nor_stopped() {
    let mut model = pair();
    model.machines.unschedulable.insert("db-dc-a-2".into());
    set_cpus(&mut model, "1");
    model.set("stopped", true);
    model.wait(700);
    model.assert_says("Progressing", &["has moved, since it could not start again"]);
    assert_eq!(model.store.get(Kind::PodDisruptionBudget, "db").unwrap()["spec"]["maxUnavailable"], 0);
    assert_eq!(restarted(&model), NONE);

    // The model's ScyllaDB would boot with fewer shards, so the next Pod is kept from running.
    model.machines.unschedulable.insert("db-dc-a-0".into());
    model.delete_pod("db-dc-a-0");
    model.wait(700);
    model.assert_says("Degraded", &["FewerShards", "db-dc-a-0", "moves only from the Pod that it had"]);
}

#[test]
fn the_budget_stays_closed_if_only_the_consent_is_taken_out() {
    let mut model = pair();
    set_cpus(&mut model, "1");
    run_until(&mut model, "Updated StatefulSet");
    model.amend("takes the consent out", |spec| spec["datacenter"]["racks"][0]["allowMove"] = false.into());
    model.wait(700);
    model.assert_says("Degraded", &["FewerShards"]);
    assert_eq!(model.store.get(Kind::PodDisruptionBudget, "db").unwrap()["spec"]["maxUnavailable"], 0);
}

#[test]
fn members_that_the_placement_allows_only_restart() {
    let mut model = pair();
    let rule = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["node-1"]});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
    let placement = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    model.move_rack(0, "fewer machines", |rack| rack["placement"] = placement);
    model.settle();
    assert_whole(&model);
    assert_eq!(ring_changes(&model), "+a-2 -a-1 +a-1 -a-2");
    assert_eq!(count(&model, "Pod db-dc-a-0, so that it gets the new spec"), 1, "{:#?}", model.log);
}

#[test]
fn nothing_leaves_for_a_template_that_is_refused() {
    let mut model = pair();
    model.set("rollout", json!({"maxSurge": 0}));
    set_class(&mut model, 0, "fast");
    model.settle();
    model.log.clear();
    model.refuses = Some(|action| action.key().kind == Kind::StatefulSet);
    set_cpus(&mut model, "1");
    model.wait(700);
    assert_eq!(ring_changes(&model), "");
}

#[test]
fn a_listed_host_lets_no_setting_of_the_next_version_in_early() {
    let mut model = ring_of(2, 1);
    let template = template_of(&model, "db-dc-a");
    model.set("decommissionHosts", vec![model.ring.host_of("db-dc-a-0").unwrap()]);
    model.set("version", "2026.2.0");
    model.set("scyllaArgs", "--new-in-this-version");
    run_until(&mut model, "Told member db-dc-a-0 to leave");
    assert_eq!(template_of(&model, "db-dc-a"), template);
    model.settle();
    assert_whole(&model);
}

#[test]
fn a_stopped_rack_is_not_started_with_fewer_shards() {
    let mut model = pair();
    model.set("stopped", true);
    model.settle();
    set_cpus(&mut model, "1");
    model.set("stopped", false);
    model.wait(700);
    model.assert_says("Degraded", &["FewerShards"]);
    assert!(model.store.get(Kind::Pod, "db-dc-a-0").is_none());
}

#[test]
fn an_upgrade_waits_for_a_move() {
    for edit in EDITS {
        let mut model = pair();
        edit(&mut model);
        model.set("version", "2026.2.0");
        model.settle();
        assert_whole(&model);
        let at = |words: &str| model.log.iter().position(|line| line.contains(words)).unwrap();
        assert!(at("Told member db-dc-a-0 to leave") < at("Began the upgrade"));
    }
}

#[test]
fn a_claim_that_admission_changes_is_not_moved_for_ever() {
    let mut model = pair();
    set_class(&mut model, 0, "fast");
    model.settle();
    let claim = Kind::PersistentVolumeClaim.named("data-db-dc-a-0");
    model.store.patch(&claim, &json!({"spec": {"storageClassName": "enforced"}}));
    model.log.clear();
    model.wait(700);
    assert_eq!(ring_changes(&model), "");
    model.assert_says("Degraded", &["VolumeMismatch"]);
}

#[test]
fn a_listed_host_leaves_with_its_rows_and_a_smaller_rack_needs_no_surge() {
    for (members, member, changes) in [
        (3, "db-dc-a-0", "+a-3 -a-0 +a-0 -a-3"),
        (2, "db-dc-a-0", "-a-0 +a-0 -a-2"),
        (2, "db-dc-a-2", "-a-2"),
    ] {
        let mut model = ring_of(3, 1);
        let host = model.ring.host_of(member).unwrap();
        model.set("datacenter", spec(&[("a", members)])["datacenter"].take());
        model.set("decommissionHosts", vec![host.as_str()]);
        model.settle();
        assert_whole(&model);
        assert_eq!(ring_changes(&model), changes);
        model.assert_says("SettingsIgnored", &["can be taken out", &host]);
    }
}

#[test]
fn a_host_that_is_taken_off_the_list_in_time_stays() {
    let mut model = ring_of(2, 1);
    let old = hosts(&model);
    model.set("decommissionHosts", vec![old[0].clone().unwrap()]);
    run_until(&mut model, "Told member db-dc-a-0 to leave");
    model.set("decommissionHosts", Value::Array(Vec::new()));
    model.settle();
    assert_whole(&model);
    assert_eq!((hosts(&model), count(&model, "Withdrew the order to member db-dc-a-0")), (old, 1));
}
