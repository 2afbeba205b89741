//! What users made beforehand is used, and stays theirs.

use reconcile_core::scylla::{Kind, ObjectKey};
use serde_json::{Value, json};
use simulator::{Model, spec};

use crate::health::status;

const CA: &str = "db-local-serving-ca";
const DAY: i64 = 24 * 3600;

fn our_labels() -> Value {
    json!({"app.kubernetes.io/managed-by": "scylla-operator", "scylla/cluster": "db"})
}

fn with_own_ca(metadata: Value) -> Model {
    let data = Model::settled(spec(&[("a", 0)])).store.get(Kind::Secret, CA).unwrap()["data"].clone();
    let mut model = Model::with(spec(&[("a", 1)]));
    model.store.create(
        Kind::Secret.named(CA),
        json!({"metadata": metadata, "type": "kubernetes.io/tls", "data": data}),
    );
    model
}

fn delete_cluster(model: &mut Model) {
    model.delete_cluster(false);
    (0..20).for_each(|_| model.step_world());
}

#[test]
fn their_ca_signs_and_is_never_written_even_when_it_grows_old() {
    let of_cert_manager = json!([{"kind": "Certificate", "name": "ca", "uid": "other", "controller": true}]);
    for metadata in [json!({}), json!({"labels": our_labels()}), json!({"ownerReferences": of_cert_manager})]
    {
        let mut model = with_own_ca(metadata);
        let before = model.store.get(Kind::Secret, CA).cloned();
        model.wait(DAY);
        model.check_converged();
        model.wait(3640 * DAY);
        assert_eq!(status(&model)["nextCertificateExpiry"]["secret"], CA);
        model.wait(20 * DAY);
        model.assert_says("Degraded", &["InvalidCertificate", "has expired"]);
        delete_cluster(&mut model);
        assert_eq!(model.store.get(Kind::Secret, CA).cloned(), before);
    }
}

#[test]
fn certificates_from_their_ca_renew_in_a_pause() {
    let mut model = with_own_ca(json!({}));
    model.settle();
    model.set("paused", true);
    model.wait(25 * DAY);
    assert!(model.log.iter().any(|line| line == "Renewed Secret db-local-serving-certs."));
}

#[test]
fn their_other_objects_are_used_and_outlive_the_cluster() {
    let by_name = [
        Kind::ServiceAccount.named("db-member"),
        Kind::RoleBinding.named("db-member"),
        Kind::PodDisruptionBudget.named("db"),
        Kind::Secret.named("db-auth-token"),
        Kind::ConfigMap.named(CA),
    ];
    let by_label = (Kind::Service.named("db-client"), json!({"labels": our_labels()}));
    let theirs: Vec<(ObjectKey, _)> =
        by_name.into_iter().map(|key| (key, json!({}))).chain([by_label]).collect();
    let mut model = Model::with(spec(&[("a", 1)]));
    for (key, metadata) in &theirs {
        model.store.create(key.clone(), json!({"metadata": metadata}));
        model.store.patch(key, &json!({"metadata": {"annotations": {"team": "shop"}}}));
    }
    model.settle();
    model.check_converged();
    delete_cluster(&mut model);
    for (key, _) in &theirs {
        assert_eq!(model.store.objects[key].json["metadata"]["annotations"]["team"], "shop", "{key}");
    }
    assert_eq!(model.store.names(Kind::Role), [""; 0]);
}

#[test]
fn their_binding_keeps_its_role_and_their_budget_gets_only_one_size() {
    let mut model = Model::with(spec(&[("a", 1)]));
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"name": "ops"}]});
    model.store.create(Kind::RoleBinding.named("db-member"), binding.clone());
    model.store.create(Kind::PodDisruptionBudget.named("db"), json!({"spec": {"minAvailable": 2}}));
    model.settle();
    assert!(model.is_rolled_out());
    let get = |kind, name| model.store.get(kind, name).unwrap();
    for field in ["roleRef", "subjects"] {
        assert_eq!(get(Kind::RoleBinding, "db-member")[field], binding[field]);
    }
    assert_eq!(get(Kind::RoleBinding, "db-member-role")["roleRef"]["name"], "db-member");
    assert!(model.log.iter().any(|line| line.starts_with("Replaced the minAvailable")));
    assert!(get(Kind::PodDisruptionBudget, "db")["spec"]["minAvailable"].is_null());
}
