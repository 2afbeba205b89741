mod model;

use anyhow::Result;
use scylla_api::labels;
use serde_json::{Value, json};

use self::model::{Fault, MEMBERS, Model};
use super::{Store, checks, hand_over, plan};
use crate::kind;
use crate::migration::go;
use crate::object::{Object, items};
use reconcile_core::Resource;

async fn take_over(model: &Model) -> Result<()> {
    hand_over(model, "db", "ScyllaCluster/db").await
}

fn contents(model: &Model) -> Vec<Object> {
    let mut objects = model.objects.borrow().clone();
    objects.iter_mut().for_each(|object| object.json["metadata"]["resourceVersion"] = Value::Null);
    objects
}

fn is_gos(object: &Object) -> bool {
    object.owners().iter().any(|owner| owner["kind"] == "ScyllaDBDatacenter")
}

/// What must hold after every single write.
fn check_moment(objects: &[Object]) {
    let find = |kind, name: &str| objects.iter().find(|it| it.kind == kind && it.name() == name);
    let grants = |binding: &Object| {
        let kind = if binding.json["roleRef"]["kind"] == "Role" { kind::ROLE } else { kind::CLUSTER_ROLE };
        let role = find(kind, binding.json["roleRef"]["name"].as_str().unwrap());
        binding.json["subjects"][0]["name"] == "db-member"
            && role.is_some_and(|it| !items(&it.json["rules"]).is_empty())
    };
    assert!(objects.iter().filter(|it| it.kind == kind::ROLE_BINDING).any(grants), "the Pods have no rights");
    let controller_starts =
        !objects.iter().any(|it| is_gos(it) && it.kind != kind::JOB && !kind::GO.contains(&it.kind));
    for member in MEMBERS {
        assert_eq!(find(kind::POD, member).unwrap().version(), "2", "a Pod was written to");
        let ignition = find(kind::SERVICE, member).unwrap().annotation(go::FORCE_IGNITION);
        assert!(!controller_starts || ignition == Some("true"));
        let image = find(kind::CLAIM, &format!("data-{member}")).unwrap().annotation(labels::IMAGE);
        assert!(!controller_starts || image == Some("scylla:2026.1.3"));
    }
    assert!(!controller_starts || find(kind::ROLE_BINDING, "db-member").is_none());
}

#[tokio::test]
async fn the_cluster_is_handed_over_and_outlives_the_go_operator() {
    let model = Model::go_built();
    let before = contents(&model);
    take_over(&model).await.unwrap();

    let find = |kind, name| model.find(kind, name);
    let cluster = find(kind::CLUSTER, "db").unwrap();
    assert_eq!(
        cluster.status()["conditions"],
        json!([{"type": "Available"}, {"type": "ManagerControllerDegraded"}])
    );
    assert_eq!(
        find(kind::ROLE, "db-go-member").unwrap().json["rules"],
        json!([{"resources": ["pods"], "verbs": ["get"]}])
    );
    assert_eq!(find(kind::VALIDATING_WEBHOOKS, "scylla-operator"), None);
    assert_eq!(items(&find(kind::MUTATING_WEBHOOKS, "mixed").unwrap().json["webhooks"]).len(), 1);
    let go_objects = contents(&model).into_iter().filter(|it| kind::GO.contains(&it.kind));
    let left: Vec<_> = go_objects.map(|it| format!("{} {}", it.name(), it.finalizers().count())).collect();
    assert_eq!(left, ["by-hand 0", "neighbour-backup 1", "neighbour-registration 1"]);

    model.remove(|it| kind::GO.contains(&it.kind) || it.kind == kind::CLUSTER_ROLE);
    check_moment(&model.objects.borrow());
    let stays = |it: &&Object| {
        kind::LABELLED.contains(&it.kind) && ![kind::JOB, kind::ROLE_BINDING].contains(&it.kind)
    };
    for old in before.iter().filter(stays) {
        let new = find(old.kind, old.name()).unwrap_or_else(|| panic!("{old} is gone"));
        assert_eq!((new.spec(), &new.json["data"]), (old.spec(), &old.json["data"]));
        assert_eq!(new.annotation(labels::HOST_ID), old.annotation(labels::HOST_ID));
        assert!(
            if is_gos(old) { new.is_controlled_by(&cluster) } else { new.owners() == old.owners() },
            "{old}"
        );
    }
}

#[tokio::test]
async fn a_failure_at_any_step_is_made_good_by_running_again() {
    let clean = Model::go_built();
    take_over(&clean).await.unwrap();
    assert!(clean.writes.get() > 20);
    for at in 0..clean.writes.get() {
        for fault in [Fault::Refused, Fault::ReplyLost, Fault::Raced] {
            let model = Model::go_built();
            model.fault.set(Some((at, fault)));
            assert_eq!(take_over(&model).await.is_ok(), matches!(fault, Fault::Raced), "{fault:?} at {at}");
            take_over(&model).await.unwrap();
            assert_eq!(contents(&model), contents(&clean), "{fault:?} at {at}");
            model.history.borrow().iter().for_each(|objects| check_moment(objects));
        }
    }
}

#[tokio::test]
async fn a_go_operator_that_comes_back_stops_the_handover_at_any_step() {
    let clean = Model::go_built();
    take_over(&clean).await.unwrap();
    for at in 0..clean.writes.get() {
        let model = Model::go_built();
        model.fault.set(Some((at, Fault::Refused)));
        take_over(&model).await.unwrap_err();
        model.set(kind::LEASE, go::LEASE, lease("laptop", "11:59:50"));
        assert!(take_over(&model).await.unwrap_err().to_string().contains("laptop"));
        assert_eq!(model.writes.get(), at + 1);
    }
}

#[tokio::test]
async fn once_a_stateful_set_has_moved_an_unready_member_is_no_reason_to_stop() {
    let model = Model::go_built();
    while is_gos(&model.find(kind::STATEFUL_SET, "db-dc-a").unwrap()) {
        model.fault.set(Some((model.writes.get(), Fault::ReplyLost)));
        take_over(&model).await.unwrap_err();
    }
    assert!(is_gos(&model.find(kind::SECRET, "db-auth-token").unwrap()));
    model.set(kind::POD, MEMBERS[0], json!({"status": {"conditions": []}}));
    take_over(&model).await.unwrap();
    assert!(!contents(&model).iter().any(is_gos));
}

#[tokio::test]
async fn a_cluster_that_has_migrated_needs_nothing() {
    let model = Model::go_built();
    take_over(&model).await.unwrap();
    let ours = json!({"spec": {"containers": [{"name": "scylla"}]}});
    model.set(kind::STATEFUL_SET, "db-dc-a", json!({"spec": {"template": ours}}));
    MEMBERS.iter().for_each(|member| model.set(kind::POD, member, ours.clone()));
    model.remove(|it| it.name() == "db-go-member");
    model.add_child(
        kind::ROLE_BINDING,
        "db-member",
        json!({"metadata": {"ownerReferences": []}, "roleRef": {"kind": "Role"}}),
    );
    model.set(kind::VALIDATING_WEBHOOKS, "again", json!({"webhooks": [model::go_webhook()]}));
    assert!(plan(&model.observe("db").await.unwrap()).unwrap().is_empty());
}

#[tokio::test]
async fn the_pods_get_their_rights_back_if_the_go_operator_was_uninstalled_first() {
    let model = Model::go_built();
    model.remove(|it| it.kind == kind::CLUSTER_ROLE);
    let notes = checks::notes(&model.observe("db").await.unwrap()).join("\n");
    assert!(notes.contains("has not reported") && notes.contains("ScyllaDBManagerTask by-hand"), "{notes}");
    take_over(&model).await.unwrap();
    assert_eq!(model.find(kind::ROLE, "db-go-member").unwrap().json["rules"], go::member_rules());
}

#[tokio::test]
async fn the_first_handover_waits_until_every_cluster_could_follow() {
    let model = Model::go_built();
    let spec = model.find(kind::CLUSTER, "db").unwrap().spec().clone();
    model.set(kind::CLUSTER, "other", json!({"spec": spec}));
    let said = take_over(&model).await.unwrap_err().to_string();
    assert!(
        said.contains("ns/other must be ready too") && said.contains("Let the Go operator finish"),
        "{said}"
    );
    assert_eq!(model.writes.get(), 0);
}

#[tokio::test]
async fn after_the_first_handover_nobody_is_told_to_start_the_go_operator() {
    let model = Model::go_built();
    let owner = json!({"kind": "ScyllaCluster", "name": "first", "controller": true});
    model.set(kind::STATEFUL_SET, "first-dc-a", json!({"metadata": {"ownerReferences": [owner]}}));
    model.set(kind::POD, MEMBERS[0], json!({"status": {"conditions": []}}));
    model.set(kind::SERVICE, MEMBERS[1], json!({"metadata": {"labels": {labels::REPLACE: ""}}}));
    let said = take_over(&model).await.unwrap_err().to_string();
    assert!(said.contains("Do not start the Go operator") && !said.contains("Let the Go"), "{said}");

    // The unready member may be waiting for the Go operator, and so for this very handover.
    model.set(kind::SERVICE, MEMBERS[1], json!({"metadata": {"labels": {labels::REPLACE: null}}}));
    assert!(checks::notes(&model.observe("db").await.unwrap()).concat().contains("db-dc-a-0 is not ready"));
    take_over(&model).await.unwrap();
}

#[tokio::test]
async fn on_openshift_the_right_to_start_outlasts_the_migration() {
    let model = Model::go_built();
    model.set(kind::CLUSTER_ROLE, go::MEMBER_ROLE, json!({"rules": go::member_rules()}));
    take_over(&model).await.unwrap();
    // cluster-controller sees only what has the cluster's label.
    model.remove(|it| {
        [kind::ROLE, kind::ROLE_BINDING].contains(&it.kind) && it.label(labels::CLUSTER).is_some()
    });
    let rules = model.find(kind::ROLE, "db-member-scc").unwrap().json["rules"].clone();
    assert_eq!(json!([rules[0]["resourceNames"], rules[1]]), json!([["privileged"], null]));
    assert_eq!(
        model.find(kind::ROLE_BINDING, "db-member-scc").unwrap().json["subjects"][0]["name"],
        "db-member"
    );
}

fn lease(holder: &str, renewed: &str) -> Value {
    json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 60, "renewTime": format!("2026-01-01T{renewed}.000000Z")}})
}

#[tokio::test]
async fn an_smp_that_the_go_operator_ignored_must_not_take_shards_away() {
    let mut spec = Model::go_built().find(kind::CLUSTER, "db").unwrap().spec().clone();
    spec["datacenter"]["racks"][0]["resources"]["limits"]["cpu"] = "4".into();
    for (smp, is_refused) in [(3, true), (4, false)] {
        spec["scyllaArgs"] = format!("--smp {smp}").into();
        let said = refusal(kind::CLUSTER, "db", json!({"spec": spec})).await;
        assert_eq!(
            said.as_ref().is_some_and(|said| said.contains("runs with 4 shards")),
            is_refused,
            "{said:?}"
        );
    }
}

async fn refusal(kind: Resource, name: &str, patch: Value) -> Option<String> {
    let model = Model::go_built();
    if [kind::JOB, kind::CONFIG_MAP, kind::STATEFUL_SET].contains(&kind) {
        model.add_child(kind, name, json!({}));
    }
    model.set(kind, name, patch);
    let error = take_over(&model).await.err()?;
    assert_eq!(model.writes.get(), 0, "{error}");
    Some(error.to_string())
}

#[tokio::test]
async fn nothing_is_written_while_something_is_half_done() {
    let label = |key: &str| json!({"metadata": {"labels": {key: "false"}}});
    let annotation = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let partition = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}});
    let foreign = json!({"metadata": {"ownerReferences": [{"kind": "ScyllaDBCluster", "name": "big", "controller": true}]}});
    let unseen = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}});
    let (member, set) = (MEMBERS[1], "db-dc-a");
    for (kind, name, patch, words) in [
        (kind::SERVICE, member, label(go::DECOMMISSIONED), "db-dc-a-1 is being decommissioned"),
        (kind::SERVICE, member, label(labels::REPLACE), "being replaced"),
        (kind::SERVICE, member, label(go::REPLACING), "being replaced"),
        (kind::SERVICE, member, label(labels::MAINTENANCE), "in maintenance"),
        (kind::SERVICE, member, annotation(go::RING_HASH, "new"), "due for a cleanup"),
        (kind::SERVICE, member, annotation(go::FORCE_IGNITION, "false"), "kept from starting"),
        (kind::SERVICE, member, annotation(labels::HOST_ID, ""), "no host ID"),
        (kind::SERVICE, member, annotation(labels::JOINED, "false"), "not joined"),
        (kind::POD, member, json!({"status": {"conditions": []}}), "not ready"),
        (kind::POD, member, json!({"metadata": {"deletionTimestamp": model::NOW}}), "not ready"),
        (kind::CONFIG_MAP, "db-upgrade-context", json!({}), "upgrade is under way"),
        (kind::JOB, "cleanup-db-dc-a-1", json!({}), "Job cleanup-db-dc-a-1 has not completed"),
        (
            kind::STATEFUL_SET,
            set,
            json!({"spec": {"replicas": 1}, "status": {"replicas": 1}}),
            "1 of 2 members",
        ),
        (kind::STATEFUL_SET, set, json!({"status": {"updatedReplicas": 1}}), "rolling out"),
        (kind::STATEFUL_SET, set, json!({"metadata": {"generation": 2}}), "rolling out"),
        (kind::STATEFUL_SET, set, partition, "rolling out"),
        (kind::STATEFUL_SET, "db-dc-old", json!({}), "has left the spec"),
        (kind::CLUSTER, "db", json!({"spec": {"version": "2026.1.4"}}), "rolling out"),
        (
            kind::CLUSTER,
            "db",
            json!({"spec": {"datacenter": {"name": "other"}}}),
            "Rack a has no StatefulSet",
        ),
        (kind::CLUSTER, "db", json!({"spec": {"scyllaArgs": "--seeds=x"}}), "refuse spec.scyllaArgs"),
        (kind::CLUSTER, "db", json!({"metadata": {"deletionTimestamp": model::NOW}}), "being deleted"),
        (kind::CLUSTER, "db", unseen.clone(), "last edit of ScyllaCluster db"),
        (kind::GO_DATACENTER, "db", unseen, "last edit of ScyllaDBDatacenter db"),
        (kind::GO_DATACENTER, "db", foreign, "ScyllaDBCluster big"),
        (kind::LEASE, go::LEASE, lease("laptop", "11:59:30"), "runs out in 31 s"),
    ] {
        let said = refusal(kind, name, patch).await.unwrap_or_default();
        assert!(said.contains(words), "{words}: {said}");
    }
    for over in [lease("", "11:59:59"), lease("laptop", "11:58:00")] {
        assert_eq!(refusal(kind::LEASE, go::LEASE, over).await, None);
    }
}

#[tokio::test]
async fn the_go_operator_is_told_from_all_that_looks_like_it() {
    let (image, mirror) = ("docker.io/scylladb/scylla-operator:1.21.1", "mirror:5000/renamed@sha256:ab");
    let named = json!({"app.kubernetes.io/name": "scylla-operator"});
    let ours = json!({"app.kubernetes.io/name": "scylla-operator", "app.kubernetes.io/component": "manager-controller"});
    let variable = json!([{"name": "SCYLLA_OPERATOR_IMAGE"}]);
    for (labels, container, is_it) in [
        (json!({}), json!({"image": image, "args": ["operator", "--loglevel=2"]}), true),
        (json!({}), json!({"image": "scylla-operator@sha256:ab"}), true),
        (
            json!({}),
            json!({"image": mirror, "command": ["sh", "-c", "exec /bin/scylla-operator operator"]}),
            true,
        ),
        (json!({}), json!({"image": mirror, "args": ["operator"], "env": variable}), true),
        (named.clone(), json!({"image": mirror}), true),
        (named, json!({"image": image, "args": ["run-webhook-server"]}), false),
        (json!({}), json!({"image": image, "args": ["node-setup-daemon"]}), false),
        (
            json!({}),
            json!({"image": image, "command": ["bash", "-c", "# the operator binary\nscylla-operator node-setup-daemon"]}),
            false,
        ),
        (json!({labels::CLUSTER: "other"}), json!({"image": image}), false),
        (ours, json!({"image": "host/scylla-operator/manager-controller:1"}), false),
        (json!({}), json!({"image": "another-operator", "args": ["operator"]}), false),
    ] {
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let deployment = |replicas: u32| json!({"spec": {"replicas": replicas, "template": pod}});
        assert_eq!(refusal(kind::POD, "it", pod.clone()).await.is_some(), is_it, "{pod}");
        assert_eq!(refusal(kind::DEPLOYMENT, "it", deployment(2)).await.is_some(), is_it, "{pod}");
        assert_eq!(refusal(kind::DEPLOYMENT, "it", deployment(0)).await, None);
    }
}
