//! Where certificates are kept and mounted.
//!
//! The paths are the Go operator's, since its Pods read our config for a while after a takeover.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::names;
use serde_json::{Map, Value, json};

use super::alternator::{ALTERNATOR_DIR, AlternatorSettings};
use super::desired::{DesiredObjects, key_files, yaml_file};
use crate::scylla::certificate::KeyPair;
use crate::scylla::observed::BUNDLE_KEY;
use crate::scylla::{Kind, Manifest, ObjectKey};

const SERVING_DIR: &str = "/var/run/secrets/scylla-operator.scylladb.com/scylladb/serving-certs";
const ADMIN_DIR: &str = "/var/run/secrets/scylla-operator.scylladb.com/scylladb/user-admin";
const CLIENT_CA_DIR: &str = "/var/run/configmaps/scylla-operator.scylladb.com/scylladb/client-ca";

pub(crate) fn cql_config() -> Value {
    let mut options = key_files(SERVING_DIR);
    options["enabled"] = true.into();
    options["optional"] = false.into();
    options["require_client_auth"] = true.into();
    options["truststore"] = format!("{CLIENT_CA_DIR}/{BUNDLE_KEY}").into();
    json!({
        "native_transport_port_ssl": 9142,
        "native_shard_aware_transport_port_ssl": 19142,
        "client_encryption_options": options,
    })
}

/// Each volume, and where it is mounted. Whole folders are, so that renewals reach a running Pod.
pub(super) fn volumes(cluster: &str, alternator: Option<&AlternatorSettings>) -> Vec<(Value, &'static str)> {
    let secret = |name: &str, secret: String| json!({"name": name, "secret": {"secretName": secret}});
    let mut volumes = vec![
        (secret("operator-serving-certs", names::serving_certificate(cluster)), SERVING_DIR),
        (secret("operator-user-admin", names::admin_certificate(cluster)), ADMIN_DIR),
        (
            json!({"name": "operator-client-ca", "configMap": {"name": names::client_ca(cluster)}}),
            CLIENT_CA_DIR,
        ),
    ];
    volumes.extend(alternator.map(|alternator| {
        let name = alternator
            .users_certificate
            .map_or_else(|| names::alternator_certificate(cluster), str::to_owned);
        (secret("operator-alternator-certs", name), ALTERNATOR_DIR)
    }));
    volumes
}

/// The `data` of a Secret with these files.
pub(crate) fn secret_data<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    files.into_iter().map(|(name, text)| (name.to_owned(), BASE64_STANDARD.encode(text).into())).collect()
}

/// The host that reaches any member through an Ingress. A member's own has its host ID in front.
pub(crate) fn cql_host(domain: &str) -> String {
    format!("cql.{domain}")
}

impl DesiredObjects<'_> {
    pub fn tls_object(&self, key: ObjectKey, data: Map<String, Value>) -> Manifest {
        let secret_type =
            if data.contains_key("tls.key") && key.name != names::connection_configs(self.name()) {
                "kubernetes.io/tls"
            } else {
                "Opaque"
            };
        let body = json!({"type": (key.kind == Kind::Secret).then_some(secret_type), "data": data});
        self.object(key.kind, key.name, self.cluster_labels(), body)
    }

    /// A driver's config for each domain, with the login that a new cluster has.
    pub fn connection_configs(&self, serving_bundle: &str, admin: &KeyPair) -> Map<String, Value> {
        let (encode, datacenter) = (|text: &str| BASE64_STANDARD.encode(text), &self.spec.datacenter.name);
        let file = |domain: &String| {
            let config = json!({
                "apiVersion": "cqlclient.scylla.scylladb.com/v1alpha1",
                "kind": "CQLConnectionConfig",
                "datacenters": {datacenter: {
                    "server": cql_host(domain),
                    "nodeDomain": cql_host(domain),
                    "certificateAuthorityData": encode(serving_bundle),
                }},
                "authInfos": {"admin": {
                    "clientCertificateData": encode(&admin.certificate),
                    "clientKeyData": encode(admin.key.expose()),
                    "username": "cassandra",
                    "password": "cassandra",
                }},
                "contexts": {"default": {"datacenterName": datacenter, "authInfoName": "admin"}},
                "currentContext": "default",
                "parameters": {"defaultConsistency": "QUORUM", "defaultSerialConsistency": "SERIAL"},
            });
            (domain.clone(), encode(&yaml_file(&config)).into())
        };
        self.spec.dns_domains.iter().map(file).collect()
    }
}
