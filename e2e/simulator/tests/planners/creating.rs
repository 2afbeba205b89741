//! Creating and growing: one ring, one member at a time.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use serde_json::json;
use simulator::{Mishaps, Model, spec};

fn orders(model: &Model) -> Vec<&str> {
    model
        .log
        .iter()
        .filter_map(|line| line.strip_prefix("Told member db-dc-")?.split(':').next())
        .filter(|order| !order.contains("drop the data"))
        .collect()
}

fn delete_cluster(model: &mut Model) {
    model.store.cluster = None;
    model.settle();
    assert_eq!(model.store.names(Kind::Pod), [""; 0]);
}

#[test]
fn one_member_founds_and_the_others_join_rack_by_rack() {
    let model = Model::settled(spec(&[("empty", 0), ("a", 2), ("b", 2)]));
    model.assert_one_ring_of(4);
    assert_eq!(orders(&model), ["a-0 to found the ring", "b-0 to join", "a-1 to join", "b-1 to join"]);
}

#[test]
fn a_rack_put_in_front_of_one_that_is_still_starting_joins_it() {
    let mut model = Model::with(spec(&[("b", 1)]));
    model.machines.unschedulable.insert("db-dc-b-0".into());
    model.settle();
    model.edit(spec(&[("a", 1), ("b", 1)]));
    model.assert_says("Progressing", &["WaitingForScheduling", "db-dc-b-0", "0/3 nodes are available."]);
    assert_eq!(model.store.names(Kind::Pod), ["db-dc-b-0"]);

    model.machines.unschedulable.clear();
    model.settle();
    model.assert_one_ring_of(2);
}

#[test]
fn growth_waits_unless_every_member_sees_the_whole_ring_up() {
    let mut model = Model::settled(spec(&[("a", 2)]));
    let [first, second] = ["db-dc-a-0", "db-dc-a-1"].map(|name| {
        model.store.get(Kind::Service, name).unwrap()["metadata"]["annotations"][labels::HOST_ID].clone()
    });
    let up = json!({"hostId": second, "up": true});
    for (view, words) in [
        (Err("timed out".to_owned()), "gives no view of the ring: timed out"),
        (Ok(json!({"podUid": "another"})), "another Pod answers"),
        (Ok(json!({"ring": null})), "not in a normal state"),
        (Ok(json!({"phase": "OfALaterRelease"})), "not in a normal state"),
        (Ok(json!({"ring": [up]})), "does not have member db-dc-a-0 in its ring"),
        (Ok(json!({"ring": [up, {"hostId": first, "up": false}]})), "sees member db-dc-a-0 down"),
        (
            Ok(json!({"ring": [up, {"hostId": first, "up": true, "leaving": true}]})),
            "sees member db-dc-a-0 leaving",
        ),
    ] {
        model.view_overrides.insert("db-dc-a-1".into(), view);
        model.edit(spec(&[("a", 3)]));
        model.assert_says("Progressing", &["db-dc-a-2 is not added yet", words]);
    }
    model.view_overrides.clear();
    model.settle();
    model.assert_one_ring_of(3);
}

#[test]
fn a_member_counts_only_after_min_ready_seconds() {
    let mut patient = spec(&[("a", 2)]);
    patient["minReadySeconds"] = 3.into();
    let mut model = Model::settled(patient);
    assert_eq!(model.ring.size(), 1);
    model.assert_says("Progressing", &["db-dc-a-0 is not available", "minReadySeconds"]);
    model.wait(3);
    assert_eq!(model.ring.size(), 2);
}

#[test]
fn members_with_data_return_together_and_need_no_order() {
    let mut model = Model::settled(spec(&[("a", 2), ("b", 1)]));
    delete_cluster(&mut model);
    model.log.clear();
    model.machines.unschedulable.insert("db-dc-a-0".into());
    model.edit(spec(&[("a", 2), ("b", 1)]));
    assert_eq!(model.condition("Available"), "False MembersNotReady: 2 of 3 members are available.");
    model.machines.unschedulable.clear();
    model.settle();
    model.assert_one_ring_of(3);
    assert_eq!(orders(&model), [""; 0]);
}

#[test]
fn an_empty_first_member_never_founds_beside_old_volumes() {
    for (has_record, has_labels) in [(true, true), (false, true), (false, false)] {
        let mut model = Model::settled(spec(&[("a", 2)]));
        delete_cluster(&mut model);
        model.remove_claim("db-dc-a-0");
        model.store.modify(&Kind::PersistentVolumeClaim.named("data-db-dc-a-1"), |claim| {
            for (part, keep) in [("annotations", has_record), ("labels", has_labels)] {
                if !keep {
                    claim["metadata"][part].take();
                }
            }
        });
        model.machines.unschedulable.insert("db-dc-a-1".into());
        model.edit(spec(&[("a", 2)]));
        model.assert_says("Progressing", &["WaitingForRing", "db-dc-a-0 can't", "db-dc-a-1"]);
        model.machines.unschedulable.clear();
        model.settle();
        model.assert_says("Progressing", &["db-dc-a-0 can't join yet", "no member has that host's volume"]);
        assert_eq!(model.ring.size(), 2);
    }
}

#[test]
fn claims_restored_without_labels_all_start() {
    let mut model = Model::settled(spec(&[("a", 3)]));
    delete_cluster(&mut model);
    for name in model.store.names(Kind::PersistentVolumeClaim) {
        model.store.modify(&Kind::PersistentVolumeClaim.named(name), |claim| {
            claim["metadata"]["labels"].take();
            claim["metadata"]["annotations"].take();
        });
    }
    model.edit(spec(&[("a", 3)]));
    model.assert_one_ring_of(3);
}

#[test]
fn a_member_that_had_begun_to_join_never_founds() {
    let mut model = Model::with(spec(&[("a", 1)]));
    let begun = json!({labels::HOST_ID: "h", labels::JOINED: "false"});
    model.store.create(
        Kind::PersistentVolumeClaim.named("data-db-dc-a-0"),
        json!({"metadata": {"annotations": begun}}),
    );
    model.settle();
    model.assert_says("Progressing", &["can't found a new ring", "host h"]);
}

#[test]
fn a_leftover_claim_of_the_wrong_class_is_named() {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.machines.unschedulable.insert("db-dc-a-0".into());
    model.settle();
    delete_cluster(&mut model);
    let mut corrected = spec(&[("a", 1)]);
    corrected["datacenter"]["racks"][0]["storage"]["storageClassName"] = "right".into();
    model.edit(corrected);
    model.assert_says("Degraded", &["VolumeMismatch", "data-db-dc-a-0", "delete it and the Pod"]);
}

#[test]
fn volumes_outside_the_spec_block_a_new_ring() {
    let mut model = Model::settled(spec(&[("old", 1)]));
    delete_cluster(&mut model);
    model.edit(spec(&[("new", 1)]));
    model.assert_says("Progressing", &["can't found a new ring", "data-db-dc-old-0"]);
    model.assert_says("Degraded", &["UnusedVolume", "data-db-dc-old-0"]);
    assert_eq!(model.ring.size(), 1);
}

#[test]
fn a_new_claim_does_not_inherit_its_predecessors_host() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    model.remove_claim("db-dc-a-0");
    model.settle();
    model.assert_says("Degraded", &["MemberLost", "its volume is empty"]);
    let claim = model.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-0").unwrap();
    assert!(claim["metadata"]["annotations"][labels::HOST_ID].is_null());
    assert_eq!(model.ring.size(), 1);
}

#[test]
fn a_lagging_cache_of_a_deleted_cluster_touches_nothing_of_its_successor() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let old_cluster = model.cache().cluster;
    delete_cluster(&mut model);
    let all_gone = model.cache();
    model.edit(spec(&[("a", 2)]));
    let before = model.store.version;
    for mut cache in [model.cache(), all_gone] {
        cache.cluster = old_cluster.clone();
        model.reconcile(Some(cache), Mishaps { skips_status: true, ..Mishaps::default() });
    }
    assert_eq!(model.store.version, before);
}

#[test]
fn a_claim_outside_the_spec_is_reported_even_without_a_record() {
    let mut model = Model::settled(spec(&[("a", 3)])).open();
    model.pretend_go_built_it();
    delete_cluster(&mut model);
    model.edit(spec(&[("a", 2)]));
    model.assert_says("Degraded", &["UnusedVolume", "data-db-dc-a-2"]);
}

#[test]
fn a_member_that_was_yet_to_leave_is_adopted_too_and_leaves() {
    let mut model = Model::settled(spec(&[("a", 3)]));
    model.set("stopped", true);
    model.settle();
    model.delete_cluster(true);
    model.edit(spec(&[("a", 2)]));
    crate::leaving::assert_whole(&model);
}

#[test]
fn a_new_cluster_is_made_without_a_list_and_an_old_one_never_is() {
    let mut model = Model::with(spec(&[("a", 3)]));
    let empty = model.cache();
    model.reconcile(None, Mishaps::default());
    assert_eq!((model.store.names(Kind::StatefulSet).len(), model.lists), (1, 0));

    // Caches from before the cluster had anything, with a spec that has since shrunk.
    model.edit(spec(&[("a", 1)]));
    model.store.remove(Kind::ServiceAccount, "db-member");
    model.lists = 0;
    model.reconcile(Some(empty), Mishaps::default());
    assert_eq!(model.store.names(Kind::ServiceAccount), ["db-member"]);
    assert_eq!(model.store.names(Kind::Service), ["db-client", "db-dc-a-0"]);
    assert!(model.lists > 0);
}

#[test]
fn a_new_cluster_is_made_from_its_live_spec() {
    let mut model = Model::with(spec(&[("a", 1)]));
    let stale = model.cache();
    model.set("paused", true);
    model.reconcile(Some(stale), Mishaps { skips_status: true, ..Mishaps::default() });
    assert_eq!(model.writes, 0);
}
