//! `spec.security`.

use super::findings::Findings;
use super::syntax::DNS_NAME;
use crate::Version;
use crate::v1::{Authentication, ClientEncryption, ScyllaClusterSpec};

pub(super) fn check(findings: &mut Findings, spec: &ScyllaClusterSpec) {
    let security = &spec.security;
    for (field, name) in [
        ("superuserSecret", &security.superuser_secret),
        ("servingCertificateSecret", &security.serving_certificate_secret),
    ] {
        name.iter().for_each(|name| findings.syntax(format_args!("spec.security.{field}"), name, &DNS_NAME));
    }
    findings.require(
        security.authentication != Some(Authentication::Password)
            || spec.version.parse().ok().is_none_or(Version::keeps_roles_in_raft),
        "spec.security.authentication",
        "Password needs a spec.version of 6.0, 2024.2 or later: upgrade first, or remove this field",
    );
    let serves_http = spec
        .alternator
        .as_ref()
        .is_some_and(|own| own.port.is_some() || own.insecure_enable_http == Some(true));
    findings.require(
        security.client_encryption != Some(ClientEncryption::Required) || !serves_http,
        "spec.security.clientEncryption",
        "Required closes the plain ports: remove spec.alternator.insecureEnableHTTP and spec.alternator.port",
    );
}
