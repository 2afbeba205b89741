//! A new cluster is secure, a running one keeps what it has, and each change goes by its stages.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use scylla_protocol::security::{Authentication, Internode, PlainPorts, User};
use serde_json::json;
use simulator::{APPLICATION, Application, Mishaps, Model, spec};

use crate::config::set_scylla_config;
use crate::leaving::ring_of;
use crate::rolling::{NONE, restarted};

fn with_config(file: &str) -> Model {
    let mut model = Model::with(spec(&[("a", 2)]));
    set_scylla_config(&mut model, file);
    model
}

fn assert_open_because(model: &Model, reason: &str) {
    let said = model.condition("Secure");
    assert!(said.starts_with("False") && said.contains(reason), "{said}");
}

#[test]
fn a_new_cluster_is_secure_from_its_first_boot() {
    let model = Model::settled(spec(&[("a", 2), ("b", 1)]));
    for own in model.security_of_pods() {
        assert_eq!(
            (own.authentication, own.internode, own.user),
            (Authentication::Password, Internode::All, User::NonRoot)
        );
    }
    assert!(model.holds("Secure"));
    assert_eq!(crate::leaving::count(&model, "Updated StatefulSet"), 0);
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn an_open_cluster_stays_so_through_an_operator_upgrade_growth_and_being_applied_again() {
    let mut model = ring_of(2, 2).open();
    model.upgrade_operator(true);
    model.edit(spec(&[("a", 2), ("b", 1)]));
    assert_eq!(restarted(&model), NONE);
    let deleted = model.delete_cluster(false);
    model.settle();
    model.apply_again(&deleted);
    model.settle();
    assert_eq!(model.security_of_pods(), [Default::default(); 3]);
    for reason in ["NoPasswords", "internodeEncryption", "runAsNonRoot"] {
        assert_open_because(&model, reason);
    }
}

#[test]
fn the_change_of_user_shares_its_rounds_with_those_that_need_new_secrets() {
    let mut model = ring_of(3, 3).open();
    model
        .store
        .objects
        .retain(|key, _| !["superuser", "internode"].iter().any(|part| key.name.contains(part)));
    model.log.clear();
    let mut secured = spec(&[("a", 3)]);
    secured["security"] =
        json!({"authentication": "Password", "internodeEncryption": "All", "runAsNonRoot": true});
    model.edit(secured);
    assert_eq!((model.holds("Secure"), restarted(&model).len()), (true, 9));
}

#[test]
fn an_open_cluster_is_secured_and_opened_again_whatever_write_a_crash_follows() {
    let mut model = ring_of(3, 3).open();
    model.application = Some(Application { has_credentials: true, has_role: true, has_tls: true });
    for is_strong in [true, false] {
        model.secure_all(is_strong);
        for _ in 0..600 {
            model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
            model.step_world();
        }
        model.settle();
        model.check_converged();
        assert_eq!((model.holds("Secure"), restarted(&model).len()), (is_strong, 9));
        model.log.clear();
    }
}

#[test]
fn passwords_wait_for_a_client_without_credentials_and_then_for_its_role() {
    let stages =
        |model: &Model| Vec::from_iter(model.security_of_pods().iter().map(|own| own.authentication));
    let mut model = ring_of(3, 3).open();
    let mut application = Application { has_credentials: false, has_role: false, has_tls: false };
    model.application = Some(application);
    model.secure("authentication", "Password");
    model.settle();
    model.assert_says("Progressing", &["WaitingForClients", APPLICATION, "a user name and a password"]);
    assert_eq!(restarted(&model), ["a-2"]);

    application.has_credentials = true;
    model.application = Some(application);
    model.settle();
    model.assert_says("Progressing", &["WaitingForClients", APPLICATION, "are anonymous"]);
    assert_eq!(stages(&model), [Authentication::Transitional; 3]);
    assert_open_because(&model, "NoPasswords");

    model.application = Some(Application { has_role: true, ..application });
    model.settle();
    assert_eq!(stages(&model), [Authentication::Password; 3]);
}

#[test]
fn the_plain_ports_wait_for_their_clients_unless_a_person_says_otherwise() {
    let mut model = ring_of(2, 2);
    model.application = Some(Application { has_credentials: true, has_role: true, has_tls: false });
    model.secure("clientEncryption", "Required");
    model.settle();
    model
        .assert_says("Progressing", &["WaitingForClients", APPLICATION, labels::ALLOW_DISCONNECTING_CLIENTS]);
    assert_eq!(restarted(&model), NONE);
    model.annotate(labels::ALLOW_DISCONNECTING_CLIENTS, "true");
    model.reconcile(None, Mishaps::default());
    assert!(model.log.iter().any(|line| line.contains("StatefulSet")), "{:?}", model.log);
    model.application = None;
    model.settle();
    assert!(model.security_of_pods().iter().all(|own| own.plain_ports == PlainPorts::Closed));
}

#[test]
fn encryption_is_never_more_than_a_stage_ahead_of_another_datacenter() {
    let mut model = Model::with(spec(&[("a", 2)]));
    (model.ring.foreign, model.foreign_stage) = (vec![true], Some(Internode::None));
    model.set("externalSeeds", json!(["192.0.2.1"]));
    model.settle();
    assert_open_because(&model, "NoPasswords");
    model.secure("internodeEncryption", "All");
    model.settle();
    model.assert_says("Degraded", &["db-internode-ca"]);
    let theirs = ring_of(1, 1).store.get(Kind::Secret, "db-internode-ca").unwrap()["data"].clone();
    model
        .store
        .create(Kind::Secret.named("db-internode-ca"), json!({"type": "kubernetes.io/tls", "data": theirs}));
    for (theirs, ours) in
        [(Internode::None, Internode::Listening), (Internode::Listening, Internode::Transitional)]
    {
        model.foreign_stage = Some(theirs);
        model.settle();
        model.assert_says("Progressing", &["WaitingForDatacenters"]);
        assert!(model.security_of_pods().iter().all(|own| own.internode == ours), "beside {theirs:?}");
    }
    model.foreign_stage = Some(Internode::Transitional);
    model.settle();
    model.check_converged();
}

#[test]
fn no_missing_field_file_key_or_secret_lowers_security() {
    let mut model = ring_of(2, 2).open();
    model.secure_all(true);
    model.settle();
    model.log.clear();
    model.amend("drops the fields", |spec| _ = spec.as_object_mut().unwrap().remove("security"));
    model.store.remove(Kind::Secret, "db-superuser");
    model.store.remove(Kind::Secret, "db-internode-certs");
    model.settle();
    model.check_converged();
    for file in [
        "authenticator: AllowAllAuthenticator",
        "server_encryption_options: {internode_encryption: none}",
        "server_encryption_options: {require_client_auth: false}",
        "authorizer: AllowAllAuthorizer",
    ] {
        set_scylla_config(&mut model, file);
        model.assert_says("Degraded", &["InvalidConfig", "spec.security"]);
    }
    assert_eq!(restarted(&model), NONE);

    let mut model = with_config("authenticator: PasswordAuthenticator");
    assert!(model.holds("Secure") && model.store.get(Kind::Secret, "db-superuser").is_none());
    set_scylla_config(&mut model, "concurrent_reads: 1");
    model.assert_says("Degraded", &["InvalidConfig", "anyone could connect"]);
    assert_eq!(restarted(&model), NONE);
    model.secure("authentication", "None");
    model.settle();
    assert_open_because(&model, "NoPasswords");
}

#[test]
fn a_live_setting_restarts_nothing_and_taking_it_out_does() {
    let mut model = with_config("concurrent_reads: 1");
    for timeout in [7000, 8000] {
        set_scylla_config(&mut model, &format!("concurrent_reads: 1\nread_request_timeout_in_ms: {timeout}"));
        let copy = model.store.get(Kind::ConfigMap, "db-dc-a-user-config").unwrap();
        assert!(copy["data"]["scylla.yaml"].as_str().unwrap().contains(&timeout.to_string()));
    }
    assert_eq!(restarted(&model), NONE);
    let shown = json!({"liveConfig": {"fingerprint": "earlier", "refused": []}});
    model.view_overrides.insert("db-dc-a-0".into(), Ok(shown));
    model.settle();
    model.assert_says("Progressing", &["ReloadingConfig"]);
    model.view_overrides.clear();
    set_scylla_config(&mut model, "concurrent_reads: 1");
    assert_eq!(restarted(&model), ["a-1", "a-0"]);
}

#[test]
fn the_first_member_waits_for_a_named_superuser_and_starts_with_that_name() {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.secure("superuserSecret", "root");
    model.settle();
    model.assert_says("Degraded", &["SuperuserUnusable", "Secret root"]);
    let login = json!({"username": "cm9vdA==", "password": "Z2l2ZW4="});
    model.store.create(Kind::Secret.named("root"), json!({"data": login}));
    model.settle();
    model.assert_one_ring_of(1);
    assert_eq!(model.store.get(Kind::Secret, "db-superuser-applied").unwrap()["data"], login);
}

#[test]
fn a_field_that_would_lock_clients_out_beside_the_users_config_restarts_nothing() {
    let own_tls = "client_encryption_options: {certificate: a, keyfile: b}";
    for (file, field, value, words) in [
        (
            "authenticator: PasswordAuthenticator",
            "authentication",
            json!("Password"),
            "TransitionalAuthorizer",
        ),
        (own_tls, "requireClientCertificates", json!(true), "servingCertificateSecret"),
        (own_tls, "clientEncryption", json!("Required"), "servingCertificateSecret"),
    ] {
        let mut model = with_config(file);
        model.secure(field, value);
        model.settle();
        model.assert_says("Degraded", &[words]);
        assert_eq!(restarted(&model), NONE);
    }
}

#[test]
fn a_users_own_encryption_goes_only_by_its_stages() {
    let file = |mode| format!("server_encryption_options: {{internode_encryption: {mode}, certificate: a}}");
    let mut model = with_config(&file("all"));
    model.secure("internodeEncryption", "None");
    for next in [file("transitional"), file("none")] {
        set_scylla_config(&mut model, "");
        model.assert_says("Degraded", &["split the ring"]);
        set_scylla_config(&mut model, &next);
    }
    set_scylla_config(&mut model, "");
    assert_eq!((model.is_rolled_out(), restarted(&model).len()), (true, 6));
}

#[test]
fn a_ca_that_other_datacenters_trust_is_not_made_anew() {
    let mut model = ring_of(1, 1);
    model.ring.foreign = vec![true];
    model.store.remove(Kind::Secret, "db-internode-ca");
    model.settle();
    model.assert_says("Degraded", &["db-internode-ca does not exist"]);
}

#[test]
fn a_rack_that_asks_for_root_is_held_and_no_restart_is_announced() {
    let mut model = Model::settled(spec(&[("a", 1), ("b", 1)]));
    let mut as_root = spec(&[("a", 1), ("b", 1)]);
    as_root["datacenter"]["racks"][0]["podSecurityContext"] = json!({"runAsUser": 0});
    model.edit(as_root);
    model.assert_says("Degraded", &["SecurityConflict", "Rack a", "runAsNonRoot"]);
    assert_eq!(restarted(&model), NONE);
    assert!(
        !model.condition("Progressing").contains("more are to come"),
        "{}",
        model.condition("Progressing")
    );
}
