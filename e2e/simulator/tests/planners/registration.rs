//! A cluster's entry in Manager: made once, kept current, and left alone if it is another installation's.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::manager::{Registration, abandoned};
use serde_json::json;
use simulator::{Delivery, Model, spec};

use crate::tasks::{HOUR, NO_WRITES, backup, registered, scheduled, with_tasks, writes};

#[test]
fn a_registration_that_is_sent_twice_is_one_cluster() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    model.tasks.is_installed = true;
    model.reconcile_tasks(&model.store.clone(), |_| Delivery::Late);
    model.restart_task_controller();
    model.settle();
    let before = model.registrations();
    model.land_late_writes();
    assert_eq!((before.len(), model.registrations()), (1, before));
}

#[test]
fn another_installations_entries_are_neither_changed_nor_removed() {
    let mut model = scheduled(backup(json!({"cron": "@daily"})));
    let registration = Registration::read(&model.registrations()[0]);
    assert!(abandoned(&registration, "here").is_some() && abandoned(&registration, "elsewhere").is_none());
    model.tasks.installation = "elsewhere";
    model.edit(with_tasks(json!([]), json!([{"name": "other"}])));
    assert_eq!(writes(&mut model), NO_WRITES);
    model.assert_says("Degraded", &["OwnedByAnotherInstallation", "here"]);
}

#[test]
fn credentials_are_sent_when_their_secret_changes_and_managers_own_role_follows_them() {
    let mut named = backup(json!({"cron": "@daily"}));
    named["managerCredentialsSecret"] = "login".into();
    let mut model = scheduled(named);
    model.assert_says("Degraded", &["CredentialsUnusable", "login does not exist"]);
    for password in ["first", "second"] {
        let data = json!({"username": BASE64_STANDARD.encode("admin"), "password": BASE64_STANDARD.encode(password)});
        model.store.create(Kind::Secret.named("login"), json!({"data": data}));
        model.settle();
        assert_eq!(writes(&mut model), ["PUT ns/db"]);
    }
    model.edit(backup(json!({"cron": "@daily"})));
    assert_eq!((writes(&mut model).len(), &model.registrations()[0]["password"]), (1, &json!("set")));
}

#[test]
fn of_two_entries_with_the_clusters_name_ours_is_used() {
    let mut model = registered();
    let ours = model.registrations()[0].clone();
    let theirs = json!({"id": "theirs", "name": "ns/db"});
    let all = [&theirs, &ours].map(Registration::read);
    assert_eq!(Registration::find(&all, "ns/db", "here").unwrap().id, ours["id"]);
}

#[test]
fn a_cluster_is_not_registered_until_manager_can_reach_a_member() {
    let mut model = Model::with(backup(json!({"cron": "@daily"})));
    model.tasks.is_installed = true;
    model.machines.unschedulable.insert("db-dc-a-0".into());
    model.settle();
    assert_eq!(writes(&mut model), NO_WRITES);
    model.assert_says("Progressing", &["once a member is ready"]);
}

#[test]
fn a_manager_that_drops_labels_is_tried_ever_less_often_and_its_upgrade_is_noticed() {
    let mut model = Model::with(backup(json!({"cron": "@daily"})));
    model.tasks.is_installed = true;
    model.tasks.mangle = |body| _ = body["labels"].take();
    model.settle();
    writes(&mut model);
    (0..30).for_each(|_| model.wait(1));
    assert_eq!(writes(&mut model), ["PUT ns/db"; 4]);
    model.tasks.mangle = |_| {};
    model.wait(120);
    assert_eq!(writes(&mut model), ["PUT ns/db", "POST daily"]);
}

#[test]
fn an_update_of_the_registration_that_a_late_create_undoes_is_sent_once_more() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    model.tasks.is_installed = true;
    model.reconcile_schema(usize::MAX);
    for delivery in [Delivery::Late, Delivery::Answered] {
        model.restart_task_controller();
        model.reconcile_tasks(&model.store.clone(), |_| delivery);
    }
    let token = json!({"auth-token.yaml": BASE64_STANDARD.encode("auth_token: newer")});
    model.store.patch(&Kind::Secret.named("db-auth-token"), &json!({"data": token}));
    model.reconcile_tasks(&model.store.clone(), |_| Delivery::Answered);
    model.land_late_writes();
    model.reconcile_tasks(&model.store.clone(), |_| Delivery::Answered);
    assert_eq!(model.registrations()[0]["auth_token"], "newer");

    model.edit(backup(json!({})));
    writes(&mut model);
    model.tasks.mangle = |entry| entry["auth_token"] = "newer".into();
    model.store.remove(Kind::Secret, "db-auth-token");
    model.settle();
    model.wait(HOUR);
    model.assert_says("Degraded", &["did not keep its token"]);
    assert_eq!(writes(&mut model), ["PUT ns/db"; 2]);
}
