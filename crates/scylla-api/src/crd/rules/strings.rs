//! Rules that many string fields share.

use crate::crd::cel::{self, Rule};
use crate::crd::tree::Tree;
use crate::limits;

/// Bounds the cost of rules on a number, duration or quantity, far above any real one's length.
pub(super) const SHORT_TEXT: usize = 64;

/// Limits a string to `choices`. An empty one stands for unset, and passes.
pub(super) fn optional_choice(tree: &mut Tree, path: &str, choices: &[&str]) {
    let rule = format!("self in ['', '{}']", choices.join("', '"));
    tree.rule(path, Rule::new(rule, format!("write {}, or leave the field out", choices.join(" or "))));
}

/// Makes a string a DNS subdomain. An empty one stands for unset, and passes.
pub(super) fn optional_dns_name(tree: &mut Tree, path: &str) {
    tree.set(path, "maxLength", limits::DNS_NAME);
    tree.rule(path, Rule::new(format!("self == '' || {}", cel::is_dns_name("self")), DNS_NAME_FIX));
}

pub(super) const DNS_NAME_FIX: &str =
    "write lower-case letters, digits, '-' or '.', with a letter or digit at each end";

/// Refuses a list in which two entries have the same `key`.
pub(super) fn unique(tree: &mut Tree, list: &str, key: &str) {
    let rule =
        format!("self.all(a, !has(a.{key}) || self.exists_one(b, has(b.{key}) && a.{key} == b.{key}))");
    tree.rule(list, Rule::new(rule, format!("give each entry its own {key}")));
}

/// Limits the name of a new object, which becomes a label's value and a part of other names.
pub(super) fn name_within(tree: &mut Tree, length: usize) {
    let rule = format!("oldSelf.hasValue() || size(self.metadata.name) <= {length}");
    tree.rule("", Rule::new(rule, format!("shorten metadata.name to {length} characters")).also_on_create());
}
