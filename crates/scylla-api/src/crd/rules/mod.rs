//! The rules by which the API server refuses a ScyllaCluster.
//!
//! An object that was stored under a laxer CRD must still take status writes, metadata edits and
//! deletion. The API server forgives a broken rule whose node has not changed, with three exceptions
//! that shape every rule here:
//!
//! - An error is never forgiven, so a rule tests for each field before it reads it.
//! - A rule that reads `oldSelf` is never forgiven, so it holds when nothing has changed.
//! - The root changes with every write, so its rules look at `oldSelf` themselves.
//!
//! A stored value of the wrong JSON type is beyond this: the API server can't apply to such an
//! object at all, until the value is corrected.

mod alternator;
mod cluster;
mod network;
mod racks;
mod tasks;
mod updates;

use super::cel::{self, Rule};
use super::tree::Tree;
use crate::limits;

/// Bounds the cost of rules on a number, duration or quantity, far above any real one's length.
const SHORT_TEXT: usize = 64;

pub(super) fn add(tree: &mut Tree) {
    cluster::add(tree);
    racks::add(tree);
    network::add(tree);
    alternator::add(tree);
    tasks::add(tree);
    updates::add(tree);
}

/// Limits a string to `choices`. An empty one stands for unset, and passes.
fn optional_choice(tree: &mut Tree, path: &str, choices: &[&str]) {
    let rule = format!("self in ['', '{}']", choices.join("', '"));
    tree.rule(path, Rule::new(rule, format!("write {}, or leave the field out", choices.join(" or "))));
}

/// Makes a string a DNS subdomain. An empty one stands for unset, and passes.
fn optional_dns_name(tree: &mut Tree, path: &str) {
    tree.set(path, "maxLength", limits::DNS_NAME);
    tree.rule(path, Rule::new(format!("self == '' || {}", cel::is_dns_name("self")), DNS_NAME_FIX));
}

const DNS_NAME_FIX: &str = "write lower-case letters, digits, '-' or '.', with a letter or digit at each end";
