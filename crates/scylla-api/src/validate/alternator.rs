//! The DynamoDB-compatible API and its certificate.

use super::findings::Findings;
use super::syntax::{DNS_NAME, IP_ADDRESS};
use crate::limits;
use crate::v1::{Alternator, ServingCertificate};

pub(super) fn check(findings: &mut Findings, alternator: &Alternator) {
    if let Some(isolation) = &alternator.write_isolation {
        let choices = ["always", "forbid_rmw", "only_rmw_uses_lwt"];
        findings.one_of("spec.alternator.writeIsolation", isolation, &choices);
    }
    if let Some(port) = alternator.port {
        findings.require(u16::try_from(port).is_ok(), "spec.alternator.port", "write a port from 1 to 65535");
        findings.require(
            alternator.insecure_enable_http != Some(true),
            "spec.alternator.port",
            "insecureEnableHTTP already serves HTTP, on port 8000: remove one of the two",
        );
    }
    if let Some(certificate) = &alternator.serving_certificate {
        check_certificate(findings, certificate);
    }
}

fn check_certificate(findings: &mut Findings, certificate: &ServingCertificate) {
    let path = "spec.alternator.servingCertificate";
    findings.one_of(format_args!("{path}.type"), &certificate.type_, &["OperatorManaged", "UserManaged"]);
    if certificate.type_ == "UserManaged" {
        let secret = certificate.user_managed_options.as_ref().map_or("", |options| &options.secret_name);
        findings.syntax(format_args!("{path}.userManagedOptions.secretName"), secret, &DNS_NAME);
    }
    if let Some(options) = &certificate.operator_managed_options {
        for (key, hosts, syntax) in [
            ("additionalDNSNames", &options.additional_dns_names, &DNS_NAME),
            ("additionalIPAddresses", &options.additional_ip_addresses, &IP_ADDRESS),
        ] {
            let field = format!("{path}.operatorManagedOptions.{key}");
            findings.at_most(&field, hosts, limits::HOSTS);
            findings.each(field, hosts, syntax);
        }
    }
}
