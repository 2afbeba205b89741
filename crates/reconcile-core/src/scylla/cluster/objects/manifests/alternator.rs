//! The DynamoDB-compatible API.

use serde::Serialize;
use serde_json::{Value, json};

use super::desired::{DesiredObjects, key_files};

pub(super) const ALTERNATOR_DIR: &str =
    "/var/run/secrets/scylla-operator.scylladb.com/scylladb/alternator-serving-certs";

const HTTPS_PORT: i32 = 8043;
const HTTP_PORT: i32 = 8000;

/// `spec.alternator`, with its defaults filled in.
#[derive(Serialize)]
pub(crate) struct AlternatorSettings<'a> {
    http_port: Option<i32>,
    write_isolation: &'a str,
    pub needs_credentials: bool,
    /// The Secret with the user's own certificate.
    pub users_certificate: Option<&'a str>,
}

impl AlternatorSettings<'_> {
    pub(super) fn ports(&self) -> impl Iterator<Item = (&'static str, i32)> + use<> {
        [("alternator-tls", HTTPS_PORT)].into_iter().chain(self.http_port.map(|port| ("alternator", port)))
    }

    pub(super) fn config(&self) -> Value {
        json!({
            "alternator_port": self.http_port,
            "alternator_https_port": HTTPS_PORT,
            "alternator_encryption_options": key_files(ALTERNATOR_DIR),
            "alternator_write_isolation": self.write_isolation,
            "alternator_enforce_authorization": self.needs_credentials,
        })
    }
}

impl<'a> DesiredObjects<'a> {
    pub fn alternator(&self) -> Option<AlternatorSettings<'a>> {
        let spec = self.spec.alternator.as_ref()?;
        Some(AlternatorSettings {
            http_port: spec.port.or((spec.insecure_enable_http == Some(true)).then_some(HTTP_PORT)),
            write_isolation: spec.write_isolation.as_deref().unwrap_or("always_use_lwt"),
            needs_credentials: !spec.insecure_disable_authorization.unwrap_or(spec.port.is_some()),
            users_certificate: self.cluster.alternator_certificate(),
        })
    }
}
