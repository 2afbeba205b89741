//! Services, addresses and config, where a test cluster can't show it cheaply.

use reconcile_core::scylla::Kind;
use serde_json::json;
use simulator::{Model, spec};

#[test]
fn a_family_that_kubernetes_has_added_is_kept() {
    for (policy, expected) in [("PreferDualStack", json!(["IPv4", "IPv6"])), ("SingleStack", json!(["IPv4"]))]
    {
        let mut edited = spec(&[("a", 1)]);
        edited["network"] = json!({"ipFamilies": ["IPv4"], "ipFamilyPolicy": policy});
        let mut model = Model::settled(edited.clone());
        let services = model.store.names(Kind::Service);
        for name in &services {
            model.store.patch(&Kind::Service.named(name), &json!({"spec": {"ipFamilies": ["IPv4", "IPv6"]}}));
        }
        edited["alternator"] = json!({});
        model.edit(edited);
        for name in &services {
            assert_eq!(
                model.store.get(Kind::Service, name).unwrap()["spec"]["ipFamilies"],
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn a_members_service_has_nothing_of_its_neighbours() {
    let mut edited = spec(&[("a", 3)]);
    edited["network"] = json!({"ipFamilies": ["IPv4"], "ipFamilyPolicy": "PreferDualStack"});
    let mut model = Model::settled(edited.clone());
    let service = |model: &Model, name| model.store.get(Kind::Service, name).unwrap().clone();
    model.store.patch(&Kind::Service.named("db-dc-a-1"), &json!({"spec": {"ipFamilies": ["IPv4", "IPv6"]}}));
    edited["alternator"] = json!({});
    model.edit(edited);
    for (name, families) in [("db-dc-a-0", 1), ("db-dc-a-1", 2), ("db-dc-a-2", 1)] {
        let spec = &service(&model, name)["spec"];
        assert_eq!(spec["selector"], json!({"statefulset.kubernetes.io/pod-name": name}));
        assert_eq!(spec["ipFamilies"].as_array().unwrap().len(), families, "{name}");
    }

    // Built alone, it has the fingerprint that it had when built after another.
    let annotations = service(&model, "db-dc-a-2")["metadata"]["annotations"].clone();
    let stale = json!({"metadata": {"annotations": {scylla_api::labels::MANAGED_HASH: "stale"}}});
    model.store.patch(&Kind::Service.named("db-dc-a-2"), &stale);
    model.settle();
    assert_eq!(service(&model, "db-dc-a-2")["metadata"]["annotations"], annotations);
}

#[test]
fn an_order_in_every_services_metadata_is_refused() {
    let mut edited = spec(&[("a", 3)]);
    let mut model = Model::settled(edited.clone());
    edited["datacenter"]["racks"][0]["exposeOptions"] =
        json!({"nodeService": {"labels": {"scylla/replace": ""}}});
    model.log.clear();
    model.edit(edited);
    model.assert_says("Degraded", &["InvalidSpec", "racks[0].exposeOptions.nodeService", "scylla/replace"]);
    assert_eq!(model.log, [""; 0]);
}

#[test]
fn a_new_rack_waits_for_a_deleted_config_that_the_others_have() {
    let (key, mut model) = (Kind::ConfigMap.named("scylla-config"), Model::with(spec(&[("a", 1)])));
    let config = json!({"data": {"scylla.yaml": "audit: syslog"}});
    model.store.create(key.clone(), config.clone());
    model.settle();
    model.store.remove(key.kind, &key.name);
    model.edit(spec(&[("a", 1), ("b", 1)]));
    model.assert_says("Progressing", &["db-dc-b-0 is not added until its config"]);
    model.store.create(key, config);
    model.settle();
    model.assert_one_ring_of(2);
}

#[test]
fn a_name_collision_does_not_let_a_certificate_expire() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    model.store.create(Kind::Service.named("db-dc-a-1"), json!({}));
    model.edit(spec(&[("a", 2)]));
    model.log.clear();
    model.wait(21 * 24 * 3600);
    model.assert_says("Degraded", &["NameCollision"]);
    assert_eq!(model.log, ["Renewed Secret db-local-serving-certs."]);
}
