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
