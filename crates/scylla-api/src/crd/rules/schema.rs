//! The rules for a ScyllaRole and a ScyllaKeyspace.

use super::strings::{SHORT_TEXT, optional_dns_name};
use crate::crd::cel::{Rule, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

const CQL_NAME: &str = "[a-zA-Z0-9_]+";

pub fn add_for_role(tree: &mut Tree) {
    add_for_both(tree, limits::ROLE_NAME);
    optional_dns_name(tree, "spec.secretName");
    optional_dns_name(tree, "spec.passwordSecret");
    tree.set("spec.login", "default", true);
    tree.set("spec.memberOf", "maxItems", limits::GRANTS);
    tree.set("spec.memberOf[]", "maxLength", limits::ROLE_NAME);
    tree.set("spec.grants", "maxItems", limits::GRANTS);
    tree.set("spec.grants[]", "required", ["keyspace", "permissions"]);
    tree.set("spec.grants[].keyspace", "maxLength", limits::TABLE_NAME);
    tree.set("spec.grants[].table", "maxLength", limits::TABLE_NAME);
    tree.set("spec.grants[].permissions", "minItems", 1);
    tree.set("spec.grants[].permissions", "maxItems", 7);
    let rule = Rule::new(
        "!has(self.table) || self.keyspace != '*'",
        "name the table's keyspace, or remove the table",
    );
    tree.rule("spec.grants[]", rule.blaming("keyspace"));
    let rule = Rule::new(
        "!has(self.table) || !('Create' in self.permissions)",
        "Create is granted on a keyspace: remove it, or the table",
    );
    tree.rule("spec.grants[]", rule.blaming("permissions"));
    tree.set("spec.serviceLevel.timeout", "maxLength", SHORT_TEXT);
    tree.rule(
        "spec.serviceLevel.timeout",
        Rule::new(
            matches("self", "[1-9][0-9]{0,5}(ms|s|m)"),
            "write a whole number with ms, s or m, such as 500ms",
        ),
    );
}

pub fn add_for_keyspace(tree: &mut Tree) {
    add_for_both(tree, limits::KEYSPACE_NAME);
    tree.set("spec", "required", ["cluster", "replication"]);
    tree.rule("spec.name", Rule::new(matches("self", CQL_NAME), "write only letters, digits and '_'"));
    tree.set("spec.replication", "minProperties", 1);
    tree.set("spec.replication", "maxProperties", limits::DATACENTERS);
    tree.set("spec.replication{}", "minimum", 0);
    tree.set("spec.replication{}", "maximum", limits::REPLICAS);
    tree.set("spec.deletionPolicy", "default", "Retain");
}

fn add_for_both(tree: &mut Tree, name_length: usize) {
    tree.set("", "required", ["spec"]);
    tree.set("spec", "required", ["cluster"]);
    optional_dns_name(tree, "spec.cluster");
    tree.set("spec.cluster", "minLength", 1);
    tree.set("spec.name", "maxLength", name_length);
    for field in ["cluster", "name"] {
        let [new, old] = ["self", "oldSelf"].map(|spec| text(&format!("{spec}.{field}")));
        let rule = Rule::new(format!("{new} == {old}"), "can't change: restore it, or create another object");
        tree.rule("spec", rule.blaming(field));
    }
}
