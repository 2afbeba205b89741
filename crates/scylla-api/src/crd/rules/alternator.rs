//! The DynamoDB-compatible API and its certificate.

use super::strings::{DNS_NAME_FIX, SHORT_TEXT, optional_choice, optional_dns_name};
use crate::crd::cel::{Rule, get, is_dns_name, text};
use crate::crd::tree::Tree;
use crate::limits;

const CERTIFICATE: &str = "spec.alternator.servingCertificate";

pub(super) fn add(tree: &mut Tree) {
    optional_choice(tree, "spec.alternator.writeIsolation", &["always", "forbid_rmw", "only_rmw_uses_lwt"]);
    let rule = Rule::new(
        format!("{} == 0 || !{}", get("self.port", "0"), get("self.insecureEnableHTTP", "false")),
        "insecureEnableHTTP already serves HTTP, on port 8000: remove one of the two",
    );
    tree.rule("spec.alternator", rule.blaming("port"));

    let rule =
        Rule::new("self in ['OperatorManaged', 'UserManaged']", "write OperatorManaged or UserManaged");
    tree.rule(&format!("{CERTIFICATE}.type"), rule);
    let secret = "userManagedOptions.secretName";
    optional_dns_name(tree, &format!("{CERTIFICATE}.{secret}"));
    let rule = Rule::new(
        format!("{} != 'UserManaged' || {} != ''", text("self.type"), text(&format!("self.{secret}"))),
        "name the Secret that holds the UserManaged certificate",
    );
    tree.rule(CERTIFICATE, rule.blaming(secret));

    for (field, length, rule) in [
        ("additionalDNSNames", limits::DNS_NAME, Rule::new(is_dns_name("self"), DNS_NAME_FIX)),
        ("additionalIPAddresses", SHORT_TEXT, Rule::new("isIP(self)", "write an IPv4 or IPv6 address")),
    ] {
        let list = format!("{CERTIFICATE}.operatorManagedOptions.{field}");
        tree.set(&list, "maxItems", limits::HOSTS);
        tree.set(&format!("{list}[]"), "maxLength", length);
        tree.rule(&format!("{list}[]"), rule);
    }
}
