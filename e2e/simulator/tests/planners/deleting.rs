//! A cluster that is deleted and applied again goes on where it was.

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};
use simulator::Model;

use crate::leaving::{assert_whole, count, ring_of, run_until};

fn make_again(model: &mut Model, edit: impl FnOnce(&mut Value)) {
    let mut deleted = Value::clone(&model.delete_cluster(false));
    (0..20).for_each(|_| model.step_world());
    assert!(model.store.names(Kind::StatefulSet).is_empty() && model.store.names(Kind::Pod).is_empty());
    edit(&mut deleted["spec"]);
    model.apply_again(&deleted);
    model.settle();
}

#[test]
fn it_keeps_its_cas_even_if_a_takeover_made_it_their_owner() {
    let mut model = ring_of(1, 1);
    let names = ["db-local-client-ca", "db-local-serving-ca"];
    let keys = || names.iter().flat_map(|name| [Kind::Secret.named(*name), Kind::ConfigMap.named(*name)]);
    let stored =
        |model: &Model| Vec::from_iter(keys().map(|key| model.store.objects[&key].json["data"].clone()));
    let (before, owners) = (
        stored(&model),
        model.store.get(Kind::Service, "db-client").unwrap()["metadata"]["ownerReferences"].clone(),
    );
    model.store.patch(&Kind::Secret.named(names[0]), &json!({"metadata": {"ownerReferences": owners}}));
    model.settle();
    make_again(&mut model, |_| {});
    assert_whole(&model);
    assert_eq!(stored(&model), before);
}

#[test]
fn no_older_version_boots_on_its_data_and_a_newer_one_comes_by_an_upgrade() {
    let mut model = ring_of(2, 2);
    make_again(&mut model, |spec| spec["version"] = "2025.4.0".into());
    model.assert_says("Degraded", &["UnsupportedUpgrade", "stay on 2026.1.3"]);
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["readyMembers"], 2);

    make_again(&mut model, |spec| spec["version"] = "2026.2.0".into());
    assert_whole(&model);
    assert_eq!(count(&model, "Began the upgrade"), 1);
}

#[test]
fn it_does_not_come_back_with_fewer_shards() {
    let mut model = ring_of(1, 1);
    model.set("scyllaArgs", "--smp 2");
    model.settle();
    make_again(&mut model, |spec| spec["scyllaArgs"] = "".into());
    model.assert_says("Degraded", &["FewerShards"]);
    assert_eq!(model.store.names(Kind::Pod), [""; 0]);
}

#[test]
fn an_upgrade_goes_on_unless_the_volumes_are_gone_too() {
    let mut model = ring_of(2, 2);
    model.set("version", "2026.2.0");
    run_until(&mut model, "Evicted");
    let mut afresh = model.clone();
    make_again(&mut model, |_| {});
    assert_whole(&model);

    let deleted = afresh.delete_cluster(false);
    (0..20).for_each(|_| afresh.step_world());
    ["db-dc-a-0", "db-dc-a-1"].into_iter().for_each(|member| afresh.remove_claim(member));
    afresh.apply_again(&deleted);
    afresh.set("version", "2025.4.0");
    afresh.settle();
    afresh.assert_one_ring_of(2);
}
