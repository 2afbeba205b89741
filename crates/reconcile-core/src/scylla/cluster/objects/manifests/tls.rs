//! Where certificates are kept and mounted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::names;
use scylla_protocol::CQL_TLS_PORT;
use scylla_protocol::files::{ADMIN_DIR, BUNDLE, CLIENT_CA_DIR, INTERNODE_DIR, SERVING_CA_DIR, SERVING_DIR};
use scylla_protocol::security::Internode;
use serde_json::{Map, Value, json};

use super::alternator::ALTERNATOR_DIR;
use super::desired::{DesiredObjects, key_files, yaml_file};
use super::settings::PodSettings;
use crate::scylla::certificate::KeyPair;
use crate::scylla::{Kind, Login, Manifest, ObjectKey};

pub(crate) fn cql_config() -> Value {
    let mut options = key_files(SERVING_DIR);
    options["enabled"] = true.into();
    options["optional"] = false.into();
    options["require_client_auth"] = true.into();
    options["truststore"] = format!("{CLIENT_CA_DIR}/{BUNDLE}").into();
    json!({
        "native_transport_port_ssl": CQL_TLS_PORT,
        "native_shard_aware_transport_port_ssl": 19142,
        "client_encryption_options": options,
    })
}

/// Each volume, and where it is mounted. Whole folders are, so that renewals reach a running Pod.
pub(super) fn volumes(cluster: &str, settings: &PodSettings) -> Vec<(Value, &'static str)> {
    let secret = |name: &str, secret: String| json!({"name": name, "secret": {"secretName": secret}});
    let serving =
        settings.serving_certificate.map_or_else(|| names::serving_certificate(cluster), str::to_owned);
    let mut volumes = vec![
        (secret("operator-serving-certs", serving), SERVING_DIR),
        (
            json!({"name": "operator-serving-ca", "configMap": {"name": names::serving_ca(cluster)}}),
            SERVING_CA_DIR,
        ),
        (secret("operator-user-admin", names::admin_certificate(cluster)), ADMIN_DIR),
        (
            json!({"name": "operator-client-ca", "configMap": {"name": names::client_ca(cluster)}}),
            CLIENT_CA_DIR,
        ),
    ];
    if settings.security().internode > Internode::None {
        let sources = json!([
            {"secret": {"name": names::internode_certificate(cluster)}},
            {"configMap": {"name": names::internode_ca(cluster)}},
        ]);
        volumes
            .push((json!({"name": "operator-internode", "projected": {"sources": sources}}), INTERNODE_DIR));
    }
    volumes.extend(settings.alternator.as_ref().map(|alternator| {
        let name = alternator
            .users_certificate
            .map_or_else(|| names::alternator_certificate(cluster), str::to_owned);
        (secret("operator-alternator-certs", name), ALTERNATOR_DIR)
    }));
    volumes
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

    /// A driver's config for each domain, with the superuser's login, or else ScyllaDB's built-in one.
    pub fn connection_configs(
        &self,
        serving_bundle: &str,
        admin: &KeyPair,
        login: Option<&Login>,
    ) -> Map<String, Value> {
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
                    "username": login.map_or("cassandra", |login| &login.username),
                    "password": login.map_or("cassandra", |login| login.password.expose()),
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
