//! `spec.security`.

use super::strings::optional_dns_name;
use crate::crd::cel::{Rule, get, text};
use crate::crd::tree::Tree;

pub(super) fn add(tree: &mut Tree) {
    optional_dns_name(tree, "spec.security.superuserSecret");
    optional_dns_name(tree, "spec.security.servingCertificateSecret");
    let rule = format!(
        "{} != 'Required' || {} == 0 && !{}",
        text("self.security.clientEncryption"),
        get("self.alternator.port", "0"),
        get("self.alternator.insecureEnableHTTP", "false")
    );
    let fix =
        "Required closes the plain ports: remove spec.alternator.insecureEnableHTTP and spec.alternator.port";
    tree.rule("spec", Rule::new(rule, fix).blaming("security.clientEncryption"));
}
