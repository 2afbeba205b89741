//! The datacenter and its racks, as they are written.

use super::strings::{SHORT_TEXT, optional_dns_name};
use crate::crd::cel::{DNS_LABEL, Rule, get, has, is_capacity, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

const RACK: &str = "spec.datacenter.racks[]";
const NAME_FIX: &str = "write lower-case letters, digits or '-', with a letter or digit at each end";
const QUANTITY: &str = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";

pub(super) fn add(tree: &mut Tree) {
    add_names(tree);
    add_name_length(tree);
    let (members, limit) = (format!("{RACK}.members"), limits::MEMBERS);
    tree.rule(
        &members,
        Rule::new(format!("self >= 0 && self <= {limit}"), format!("write a number from 0 to {limit}")),
    );
    // A rack that is over the limit by itself has the rule above to speak for it.
    let counted = format!("self.map(r, has(r.members) && r.members <= {limit} ? r.members : 0)");
    let fix =
        format!("the racks have more than {limit} members in all: lower some, or use a second ScyllaCluster");
    tree.rule("spec.datacenter.racks", Rule::new(format!("{counted}.sum() <= {limit}"), fix));
    add_members_per_rack(tree);

    tree.set(&format!("{RACK}.storage.capacity"), "maxLength", SHORT_TEXT);
    let rule = Rule::new(
        format!("{} && {}", has("self.storage.capacity"), is_capacity("self.storage.capacity")),
        "write a size above zero, such as 100Gi or 500G (no B at the end)",
    );
    tree.rule(RACK, rule.blaming("storage.capacity"));
    for field in ["storage.storageClassName", "scyllaConfig", "scyllaAgentConfig", "priorityClassName"] {
        optional_dns_name(tree, &format!("{RACK}.{field}"));
    }

    for resources in ["resources", "agentResources", "sidecarResources"] {
        for amounts in ["limits", "requests"] {
            tree.set(&format!("{RACK}.{resources}.{amounts}{{}}"), "pattern", QUANTITY);
        }
    }
    tree.rule(RACK, limit_is_set("cpu", "2"));
    tree.rule(RACK, limit_is_set("memory", "8Gi"));
}

fn add_members_per_rack(tree: &mut Tree) {
    let (limit, racks) = (limits::MEMBERS, "self.datacenter.racks");
    let fix =
        format!("write a number from 1 to {limit}. To stop the cluster and keep its data, set spec.stopped");
    tree.rule("spec.membersPerRack", Rule::new(format!("self >= 1 && self <= {limit}"), fix));
    let rule = Rule::new(
        format!(
            "!has(self.membersPerRack) || self.membersPerRack > {limit} || !{} \
             || size({racks}.filter(r, has(r.members) && r.members > 0)) * self.membersPerRack <= {limit}",
            has(racks)
        ),
        format!("gives the racks more than {limit} members in all: lower it, or use a second ScyllaCluster"),
    );
    tree.rule("spec", rule.blaming("membersPerRack"));
}

fn add_names(tree: &mut Tree) {
    tree.set("spec.datacenter.name", "maxLength", limits::DNS_LABEL);
    let name = text("self.name");
    let unused = format!("{name} == '' && size({}) == 0", get("self.racks", "[]"));
    let rule = Rule::new(format!("{unused} || {}", matches(&name, DNS_LABEL)), NAME_FIX);
    tree.rule("spec.datacenter", rule.blaming("name"));

    tree.set("spec.datacenter.racks", "maxItems", limits::RACKS);
    tree.set(&format!("{RACK}.name"), "maxLength", limits::DNS_LABEL);
    tree.rule(RACK, Rule::new(matches(&name, DNS_LABEL), NAME_FIX).blaming("name"));
    let repeated = "has(r.name) && !self.exists_one(other, has(other.name) && other.name == r.name)";
    let fix = "the name is used twice: give each rack its own";
    tree.rule("spec.datacenter.racks", Rule::no_rack("size(self) < 2", "self", repeated, fix));
}

/// These are two rules because the cost estimate knows no bounds inside an optional `oldSelf`.
fn add_name_length(tree: &mut Tree) {
    let (racks, old_racks) = ("self.spec.datacenter.racks", "oldSelf.spec.datacenter.racks");
    let no_racks = format!("!{}", has(racks));
    let too_long = format!("has(r.name) && {}", is_too_long("self"));
    let fix = format!(
        "<cluster>-<datacenter>-<rack> may have {} characters: shorten one of these names",
        limits::STATEFUL_SET_NAME
    );
    let on_create = Rule::no_rack(&format!("oldSelf.hasValue() || {no_racks}"), racks, &too_long, &fix);
    tree.rule("", on_create.blaming("spec.datacenter.racks").also_on_create());

    let stored = format!(
        "{} && {} && {old_racks}.exists(old, has(old.name) && old.name == r.name)",
        has(old_racks),
        is_too_long("oldSelf")
    );
    let on_update = Rule::no_rack(&no_racks, racks, &format!("{too_long} && !({stored})"), &fix);
    tree.rule("", on_update.blaming("spec.datacenter.racks"));
}

/// Whether the StatefulSet of the rack `r` in `cluster` has too long a name.
pub(super) fn is_too_long(cluster: &str) -> String {
    let datacenter = text(&format!("{cluster}.spec.datacenter.name"));
    format!(
        "size(self.metadata.name) + size({datacenter}) + size(r.name) + 2 > {}",
        limits::STATEFUL_SET_NAME
    )
}

/// An int-or-string has no length that the cost estimate trusts, so this can't parse the limit.
/// It knows the usual ways to write zero, and leaves the others to `validate`.
fn limit_is_set(resource: &str, example: &str) -> Rule {
    let limit = format!("self.resources.limits.{resource}");
    let not_zero = ["0", "'0'", "'0m'", "'0Mi'", "'0G'", "'0Gi'"].map(|zero| format!("{limit} != {zero}"));
    Rule::new(
        format!("{} && {}", has(&limit), not_zero.join(" && ")),
        format!("ScyllaDB sizes itself by the {resource} limit: set it above zero, such as {example}"),
    )
    .blaming("resources.limits")
}
