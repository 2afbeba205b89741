//! Certificates, read back and verified as a client would.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::Kind;
use serde_json::{Value, json};
use simulator::{Model, spec};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::Pem;
use x509_parser::time::ASN1Time;

const DAY: i64 = 24 * 3600;
const SERVING: &str = "db-local-serving-certs";
const SERVING_CA: &str = "db-local-serving-ca";

fn file(model: &Model, secret: &str, name: &str) -> String {
    let encoded = model.store.get(Kind::Secret, secret).unwrap()["data"][name].as_str().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

fn blocks(text: &str) -> Vec<Pem> {
    Pem::iter_from_buffer(text.as_bytes()).map(Result::unwrap).collect()
}

fn bundle(model: &Model, name: &str) -> Vec<Pem> {
    blocks(model.store.get(Kind::ConfigMap, name).unwrap()["data"]["ca-bundle.crt"].as_str().unwrap())
}

fn is_trusted(model: &Model, secret: &str, bundle: &[Pem]) -> bool {
    let (own, now) = (
        blocks(&file(model, secret, "tls.crt")),
        ASN1Time::from_timestamp(model.now.time().as_second()).unwrap(),
    );
    let own = own[0].parse_x509().unwrap();
    let mut authorities = bundle.iter().map(|block| block.parse_x509().unwrap());
    own.validity().is_valid_at(now)
        && authorities
            .any(|ca| ca.validity().is_valid_at(now) && own.verify_signature(Some(ca.public_key())).is_ok())
}

fn names(model: &Model, secret: &str) -> Vec<String> {
    let own = blocks(&file(model, secret, "tls.crt"));
    let own = own[0].parse_x509().unwrap();
    let name = |name: &GeneralName| match name {
        GeneralName::DNSName(name) => name.to_string(),
        GeneralName::IPAddress(bytes) => bytes.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        other => panic!("{other}"),
    };
    own.subject_alternative_name().unwrap().unwrap().value.general_names.iter().map(name).collect()
}

fn pod_uids(model: &Model) -> Vec<u64> {
    model.store.of_kind(Kind::Pod).map(|(_, pod)| pod.uid).collect()
}

#[test]
fn the_serving_certificate_follows_the_members() {
    let with_domain = |members| {
        let mut spec = spec(&[("a", members)]);
        spec["dnsDomains"] = json!(["example.com"]);
        spec
    };
    let mut model = Model::settled(with_domain(4));
    let service = model.store.get(Kind::Service, "db-dc-a-3").unwrap();
    let host = service["metadata"]["annotations"][scylla_api::labels::HOST_ID].as_str().unwrap();
    let own = [
        "db-dc-a-3.ns.svc",
        service["spec"]["clusterIP"].as_str().unwrap(),
        &format!("{host}.cql.example.com"),
    ]
    .map(str::to_owned);
    assert!(own.iter().all(|name| names(&model, SERVING).contains(name)), "{:?}", names(&model, SERVING));
    assert!(is_trusted(&model, SERVING, &bundle(&model, SERVING_CA)));
    assert!(is_trusted(&model, "db-local-user-admin", &bundle(&model, "db-local-client-ca")));
    assert!(!is_trusted(&model, "db-local-user-admin", &bundle(&model, SERVING_CA)));
    let config =
        scylla_api::yaml::read_map(&file(&model, "db-local-cql-connection-configs-admin", "example.com"))
            .unwrap();
    assert_eq!(
        config["authInfos"]["admin"]["clientKeyData"],
        model.store.get(Kind::Secret, "db-local-user-admin").unwrap()["data"]["tls.key"]
    );

    model.edit(with_domain(3));
    let names = names(&model, SERVING);
    assert!(!own.iter().any(|name| names.contains(name)), "{names:?}");
    assert!(["db-client.ns.svc", "cql.example.com"].iter().all(|name| names.contains(&name.to_string())));
}

#[test]
fn it_renews_at_twenty_days_even_when_paused_or_invalid() {
    for (field, value) in
        [("developerMode", json!(false)), ("paused", json!(true)), ("scyllaArgs", json!("--seeds=x"))]
    {
        let mut model = Model::settled(spec(&[("a", 1)]));
        let (first, hosts, pods) =
            (file(&model, SERVING, "tls.crt"), names(&model, SERVING), pod_uids(&model));
        let mut edited = spec(&[("a", 1)]);
        edited[field] = value;
        model.edit(edited);
        model.wait(19 * DAY);
        assert_eq!(file(&model, SERVING, "tls.crt"), first, "{field}");
        model.wait(DAY);
        model.now.advance(19 * DAY);
        assert!(is_trusted(&model, SERVING, &bundle(&model, SERVING_CA)), "{field}");
        assert_eq!((names(&model, SERVING), pod_uids(&model)), (hosts, pods), "{field}");
    }
}

#[test]
fn a_client_that_reads_the_bundle_every_six_days_never_meets_an_unknown_ca() {
    for is_paused in [false, true] {
        let mut edited = spec(&[("a", 1)]);
        let mut model = Model::settled(edited.clone());
        edited["paused"] = is_paused.into();
        model.edit(edited);
        let (first, pods) = (bundle(&model, SERVING_CA), pod_uids(&model));
        model.wait(2910 * DAY);
        for _ in 0..5 {
            let known = [SERVING_CA, "db-local-client-ca"].map(|name| bundle(&model, name));
            for _ in 0..6 {
                model.wait(DAY);
                assert!(
                    is_trusted(&model, SERVING, &known[0])
                        && is_trusted(&model, "db-local-user-admin", &known[1])
                );
            }
        }
        assert!(!is_trusted(&model, SERVING, &first), "the CA has not rolled over");
        assert!(model.store.get(Kind::Secret, SERVING_CA).unwrap()["data"]["next.key"].is_null());
        assert_eq!(bundle(&model, SERVING_CA).len(), 2);
        model.wait(800 * DAY);
        assert_eq!((bundle(&model, SERVING_CA).len(), pod_uids(&model)), (1, pods));
    }
}

#[test]
fn a_broken_ca_is_named_and_kept_and_holds_up_nothing_else() {
    for (name, words) in
        [("tls.crt", "is not a kubernetes.io/tls Secret with a CA"), ("tls.key", "does not belong")]
    {
        let mut model = Model::settled(spec(&[("a", 1)]));
        let value = model.store.get(Kind::Secret, "db-local-client-ca").unwrap()["data"]["tls.key"].clone();
        model.store.patch(&Kind::Secret.named(SERVING_CA), &json!({"data": {name: value}}));
        model.edit(spec(&[("a", 2)]));
        model.assert_says("Degraded", &["InvalidCertificate", SERVING_CA, words]);
        assert_eq!(
            (model.ring.size(), &model.store.get(Kind::Secret, SERVING_CA).unwrap()["data"][name]),
            (2, &value)
        );

        model.store.remove(Kind::Secret, SERVING_CA);
        model.settle();
        assert!(model.is_rolled_out() && is_trusted(&model, SERVING, &bundle(&model, SERVING_CA)));
    }
}

#[test]
fn alternator_has_a_ca_of_its_own_unless_the_user_brings_a_certificate() {
    let with_certificate = |certificate: Value| {
        let mut spec = spec(&[("a", 1)]);
        spec["alternator"] = json!({"servingCertificate": certificate});
        spec["dnsDomains"] = json!(["db.example.com"]);
        Model::settled(spec)
    };
    let more = json!({"additionalDNSNames": ["dynamo.example.com"], "additionalIPAddresses": ["192.0.2.1"]});
    let (model, secret) = (
        with_certificate(json!({"type": "OperatorManaged", "operatorManagedOptions": more})),
        "db-alternator-local-serving-certs",
    );
    assert!(is_trusted(&model, secret, &bundle(&model, "db-alternator-local-serving-ca")));
    assert!(
        ["dynamo.example.com", "192.0.2.1", "cql.db.example.com"]
            .iter()
            .all(|name| names(&model, secret).contains(&name.to_string()))
    );

    let model =
        with_certificate(json!({"type": "UserManaged", "userManagedOptions": {"secretName": "mine"}}));
    assert!(model.store.get(Kind::Secret, secret).is_none());
    let volumes =
        model.store.get(Kind::StatefulSet, "db-dc-a").unwrap()["spec"]["template"]["spec"]["volumes"]
            .to_string();
    assert!(volumes.contains(r#""secretName":"mine""#), "{volumes}");
}

#[test]
fn any_deleted_file_is_made_again_although_a_connection_config_is_built_from_it() {
    let mut with_domain = spec(&[("a", 1)]);
    with_domain["dnsDomains"] = json!(["example.com"]);
    let settled = Model::settled(with_domain);
    for key in settled.store.objects.keys().filter(|key| key.name.contains("-local-")) {
        let mut model = settled.clone();
        model.store.remove(key.kind, &key.name);
        model.wait(DAY);
        assert!(model.store.objects.contains_key(key), "{key}");
        model.check_converged();
    }
}

#[test]
fn new_keys_are_p256() {
    let model = Model::settled(spec(&[("a", 1)]));
    for secret in [SERVING, SERVING_CA] {
        let own = blocks(&file(&model, secret, "tls.crt"));
        assert_eq!(own[0].parse_x509().unwrap().public_key().parsed().unwrap().key_size(), 256, "{secret}");
    }
}
