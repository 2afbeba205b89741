//! The objects under a cluster: what they hold, and when they are written.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::Kind;
use serde_json::{Value, json};
use simulator::{Mishaps, Model, spec};

use crate::config::{set_agent_config, set_scylla_config};

fn template(model: &Model) -> Value {
    model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["spec"]["template"].clone()
}

fn token_file(model: &Model) -> String {
    let encoded =
        model.store.get(Kind::Secret, "db-auth-token").unwrap()["data"]["auth-token.yaml"].as_str().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

#[test]
fn another_spelling_order_or_operator_release_writes_nothing() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    model.log.clear();
    let mut respelled = spec(&[("b", 1), ("a", 1)]);
    respelled["datacenter"]["racks"][0]["resources"]["limits"] = json!({"cpu": "1000m", "memory": "1024Mi"});
    respelled["datacenter"]["racks"][1]["resources"]["limits"]["cpu"] = 1.into();
    respelled["datacenter"]["racks"][1]["storage"]["capacity"] = "1024Mi".into();
    let cluster = Rc::make_mut(model.store.cluster.as_mut().unwrap());
    cluster["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "app", "helm.sh/chart": "scylla-2"});
    cluster["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}", "argocd.argoproj.io/tracking-id": "x"});
    model.sidecar_image = "sidecar:2".into();
    model.edit(respelled);
    assert_eq!(model.log, [""; 0]);
    model.assert_one_ring_of(2);
}

#[test]
fn the_clusters_labels_reach_its_objects_but_no_pod_or_claim() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let before = template(&model);
    Rc::make_mut(model.store.cluster.as_mut().unwrap())["metadata"]["labels"] =
        json!({"team": "shop", "app": "mine"});
    model.settle();
    let labels = &model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["metadata"]["labels"];
    assert_eq!([&labels["team"], &labels["app"]], ["shop", "scylla"]);
    assert_eq!(template(&model), before);
}

#[test]
fn a_real_change_takes_the_new_sidecar_and_restarts_the_pods() {
    let mut labelled = spec(&[("a", 1)]);
    labelled["podMetadata"] = json!({"labels": {"team": "shop"}});
    let mut model = Model::settled(labelled);
    assert_eq!(template(&model)["metadata"]["labels"]["team"], "shop");
    model.sidecar_image = "sidecar:2".into();
    model.edit(spec(&[("a", 1)]));
    assert!(template(&model)["metadata"]["labels"]["team"].is_null());
    assert_eq!(template(&model)["spec"]["initContainers"][0]["image"], "sidecar:2");
    assert!(model.is_rolled_out() && model.log.iter().any(|line| line.starts_with("Evicted Pod")));
}

#[test]
fn a_container_that_a_webhook_adds_causes_no_write() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let add = |containers: &mut Value| {
        containers.as_array_mut().unwrap().insert(0, json!({"name": "mesh", "image": "mesh:9"}))
    };
    model.store.modify(&Kind::Pod.named("db-dc-a-0"), |pod| add(&mut pod["spec"]["containers"]));
    let before = model.writes;
    model.settle();
    assert_eq!(model.writes, before);
}

#[test]
fn a_version_with_a_digest_is_a_valid_label_and_still_the_wanted_version() {
    let mut pinned = spec(&[("a", 1)]);
    pinned["repository"] = "registry.example:5000/scylla".into();
    pinned["version"] = format!("2026.1.3@sha256:{}", "a".repeat(64)).into();
    let model = Model::settled(pinned);
    assert_eq!(template(&model)["metadata"]["labels"]["scylla/scylla-version"], "2026.1.3");
    model.assert_one_ring_of(1);
}

#[test]
fn cpus_are_dedicated_only_in_the_guaranteed_class() {
    let is_dedicated = |agent: Value| {
        let mut sized = spec(&[("a", 0)]);
        sized["datacenter"]["racks"][0]["agentResources"] = agent;
        template(&Model::settled(sized))["spec"]["containers"][0]["command"]
            .to_string()
            .contains("--dedicated-cpus")
    };
    assert!(is_dedicated(json!({"limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"cpu": "1000m"}})));
    assert!(!is_dedicated(json!({"requests": {"cpu": "1", "memory": "1Gi"}})));
}

#[test]
fn the_token_is_made_once_and_the_users_replaces_it() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let made = token_file(&model);
    model.edit(spec(&[("a", 2)]));
    assert_eq!(token_file(&model), made);

    set_agent_config(&mut model, "auth_token: 'a: b'");
    assert_eq!(token_file(&model), "auth_token: 'a: b'\n");
    set_agent_config(&mut model, "auth_token: hidden\n hidden: 1\n");
    model.assert_says("Degraded", &["InvalidConfig", "last good copy"]);
    assert!(!model.condition("Degraded").contains("hidden"));
    assert_eq!(token_file(&model), "auth_token: 'a: b'\n");
}

#[test]
fn no_member_starts_without_a_config_that_parses_and_the_last_good_one_stays() {
    let mut model = Model::with(spec(&[("a", 1)]));
    set_scylla_config(&mut model, "a: 1\n  b: 2\n");
    model.assert_says("Degraded", &["InvalidConfig", "line 2", "No member is added"]);
    assert_eq!(model.store.names(Kind::Pod), [""; 0]);

    set_scylla_config(&mut model, "a: 1\n");
    model.assert_one_ring_of(1);
    model.store.remove(Kind::ConfigMap, "scylla-config");
    model.settle();
    model.assert_says("Degraded", &["ConfigMissing"]);
    assert_eq!(
        model.store.get(Kind::ConfigMap, "db-dc-a-user-config").unwrap()["data"]["scylla.yaml"],
        "a: 1\n"
    );
}

#[test]
fn a_missing_config_is_reported_unless_its_name_is_a_usual_one() {
    let degraded = |name: &str| {
        let mut named = spec(&[("a", 0)]);
        named["datacenter"]["racks"][0]["scyllaConfig"] = name.into();
        Model::settled(named).condition("Degraded")
    };
    assert!(degraded("my-confg").starts_with("True ConfigMissing: ConfigMap my-confg"));
    assert!(degraded("scylla-config").starts_with("False"));
}

#[test]
fn an_invalid_spec_changes_nothing_and_the_members_still_show() {
    let mut model = Model::settled(spec(&[("a", 2)]));
    model.log.clear();
    model.edit(spec(&[("a", -1)]));
    model.assert_says("Degraded", &["InvalidSpec", "spec.datacenter.racks[0].members"]);
    assert_eq!(model.store.cluster.as_ref().unwrap()["status"]["racks"]["a"]["readyMembers"], 2);
    assert_eq!(model.log, [""; 0]);
}

#[test]
fn what_belongs_to_others_is_left_alone() {
    let ours = json!({"app.kubernetes.io/managed-by": "scylla-operator", "scylla/cluster": "db"});
    let theirs = json!({"app.kubernetes.io/managed-by": "scylla-operator", "scylla/cluster": "db-dc"});
    let go = json!([{"kind": "ScyllaDBDatacenter", "name": "db", "uid": "go", "controller": true}]);
    for (key, metadata, reason) in [
        (Kind::Role.named("db-member"), json!({}), "NameCollision"),
        (Kind::PersistentVolumeClaim.named("data-db-dc-a-0"), json!({"labels": theirs}), "NameCollision"),
        (
            Kind::StatefulSet.named("db-dc-a"),
            json!({"labels": ours, "ownerReferences": go}),
            "ControlledByGoOperator",
        ),
    ] {
        let mut model = Model::with(spec(&[("a", 1)]));
        model.store.create(key, json!({"metadata": metadata}));
        model.reconcile(None, Mishaps::default());
        model.assert_says("Degraded", &[reason]);
        assert_eq!(model.store.objects.len(), 1);
    }
}

#[test]
fn a_cluster_without_members_is_available_only_once_its_racks_exist() {
    let mut model = Model::with(spec(&[("a", 0)]));
    model.store.create(Kind::Service.named("db-client"), json!({}));
    model.settle();
    assert!(model.condition("Available").starts_with("False RacksNotCreated"));
    model.store.remove(Kind::Service, "db-client");
    model.settle();
    assert!(model.is_rolled_out());
}

#[test]
fn orphans_are_adopted_with_their_addresses_and_token() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let (token, pod) = (token_file(&model), model.store.get(Kind::Pod, "db-dc-a-0").cloned());
    for key in model.store.objects.keys().filter(|key| key.kind != Kind::Pod).cloned().collect::<Vec<_>>() {
        model.store.modify(&key, |object| _ = object["metadata"]["ownerReferences"].take());
    }
    model.store.cluster = None;
    model.edit(spec(&[("a", 1)]));
    model.assert_one_ring_of(1);
    assert!(model.log.iter().any(|line| line.starts_with("Adopted StatefulSet")));
    assert_eq!((token_file(&model), model.store.get(Kind::Pod, "db-dc-a-0").cloned()), (token, pod));
}

#[test]
fn an_orphaned_rack_is_adopted_whoever_built_it_and_removed_if_the_spec_lacks_it() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 0)]));
    model.upgrade_operator(true);
    model.delete_cluster(true);
    model.edit(spec(&[("a", 1)]));
    model.check_converged();
    let mut objects = model.store.objects.iter().filter(|(key, _)| {
        key.kind != Kind::PersistentVolumeClaim
            && !key.name.ends_with("-ca")
            && !key.name.contains("-superuser")
    });
    assert_eq!(objects.find(|(_, object)| object.owner.is_none()).map(|(key, _)| key), None);
}
