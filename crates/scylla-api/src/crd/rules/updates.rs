//! What may not change. A stored value that never could have worked may always be corrected.

use super::racks::is_too_long;
use super::strings::SHORT_TEXT;
use crate::crd::cel::{DNS_LABEL, Rule, get, has, is_capacity, is_dns_name, matches, text};
use crate::crd::tree::Tree;

const MOVE_FIX: &str = "restore it, or set allowMove to move the members to new volumes";

pub(super) fn add(tree: &mut Tree) {
    let (name, old_name) = (text("self.datacenter.name"), text("oldSelf.datacenter.name"));
    let rule = Rule::new(
        format!("{name} == {old_name} || !{}", matches(&old_name, DNS_LABEL)),
        "can't change, since members store it: restore it, or create another cluster",
    );
    tree.rule("spec", rule.blaming("datacenter.name"));

    let broadcasts = ["ServiceClusterIP", "PodIP", "ServiceLoadBalancerIngress"];
    tree.rule(
        "spec",
        fixed_choice("exposeOptions.nodeService.type", ["ClusterIP", "Headless", "LoadBalancer"]),
    );
    tree.rule("spec", fixed_choice("exposeOptions.broadcastOptions.nodes.type", broadcasts));
    tree.rule("spec", fixed_choice("exposeOptions.broadcastOptions.clients.type", broadcasts));

    add_fixed_storage(tree);
    add_members_stay_written(tree);
    add_members_per_rack_stays(tree);
    add_no_shrinking(tree);
    add_rack_removal(tree);
}

/// The first of `choices` is the default. Spelling it out is no change.
fn fixed_choice(field: &str, choices: [&str; 3]) -> Rule {
    let [new, old] =
        ["self", "oldSelf"].map(|spec| get(&format!("{spec}.{field}"), &format!("'{}'", choices[0])));
    Rule::new(
        format!("{new} == {old} || !({old} in ['{}'])", choices.join("', '")),
        "can't change, since it decides the members' addresses: restore it, or create another cluster",
    )
    .blaming(field)
}

/// The old consent counts too, so that the edit which began a move can be reverted as a whole.
fn may_move() -> String {
    format!("{} || {}", get("r.allowMove", "false"), get("old.allowMove", "false"))
}

/// Racks are matched by name, so they may be reordered.
fn add_fixed_storage(tree: &mut Tree) {
    // No class's name has a space, and an unset class differs from an empty one.
    let [class, old_class] = ["r", "old"].map(|rack| get(&format!("{rack}.storage.storageClassName"), "' '"));
    let same_class =
        format!("{class} == {old_class} || !({old_class} in ['', ' '] || {})", is_dns_name(&old_class));
    let same_class = format!("{same_class} || {}", may_move());
    let (metadata, old_metadata) = (has("r.storage.metadata"), has("old.storage.metadata"));
    let same_metadata = format!(
        "{metadata} ? {old_metadata} && r.storage.metadata == old.storage.metadata : !{old_metadata}"
    );

    for (same, fix) in [
        (same_class, format!("storage.storageClassName can't change in place: {MOVE_FIX}")),
        (same_metadata, "storage.metadata can't change: restore it, and edit the claims instead".to_owned()),
    ] {
        let namesake = "has(old.name) && old.name == r.name";
        let changed = format!("has(r.name) && oldSelf.exists(old, {namesake} && !({same}))");
        tree.rule("spec.datacenter.racks", Rule::no_rack("self == oldSelf", "self", &changed, &fix));
    }
}

/// An absent count reads as 0, which would decommission the rack.
fn add_members_stay_written(tree: &mut Tree) {
    let had_members = "has(old.name) && old.name == r.name && has(old.members) && old.members > 0";
    let left_out = format!("has(r.name) && !has(r.members) && oldSelf.exists(old, {had_members})");
    let fix = "members is missing, and the rack has some: write their number, or 0 to remove them all";
    tree.rule("spec.datacenter.racks", Rule::no_rack("self == oldSelf", "self", &left_out, fix));
}

/// Without it each rack would go back to a count that may be years old.
fn add_members_per_rack_stays(tree: &mut Tree) {
    let racks = "self.datacenter.racks";
    let shrinks = "has(r.members) && r.members > 0 && r.members < oldSelf.membersPerRack";
    let rule = Rule::new(
        format!(
            "has(self.membersPerRack) || !has(oldSelf.membersPerRack) || !{} || !{racks}.exists(r, {shrinks})",
            has(racks)
        ),
        "can't be removed while that would shrink a rack: first write its value as each rack's members",
    );
    tree.rule("spec", rule.blaming("membersPerRack"));
}

/// A raise that the volumes never followed may be taken back, so the status has a say.
fn add_no_shrinking(tree: &mut Tree) {
    tree.set("status.racks{}.capacity", "maxLength", SHORT_TEXT);
    let (racks, old_racks) = ("self.spec.datacenter.racks", "oldSelf.spec.datacenter.racks");
    let (capacity, old_capacity) = ("r.storage.capacity", "old.storage.capacity");
    let is_below = |size: &str| format!("quantity({capacity}).isLessThan(quantity({size}))");
    let existing = "oldSelf.status.racks[r.name].capacity";
    let still_fits = format!(
        "{} && r.name in oldSelf.status.racks && has({existing}) && isQuantity({existing}) && !{}",
        has("oldSelf.status.racks"),
        is_below(existing)
    );
    let lowered = format!(
        "has(old.name) && old.name == r.name && !({}) && {} && {old_capacity} != {capacity} && {} && {} && {}",
        may_move(),
        has(old_capacity),
        is_capacity(old_capacity),
        is_capacity(capacity),
        is_below(old_capacity)
    );
    let shrunk =
        format!("has(r.name) && {} && {old_racks}.exists(old, {lowered}) && !({still_fits})", has(capacity));
    let fix = format!("storage.capacity can't go below the volumes that exist: {MOVE_FIX}");
    let no_racks = format!("!{} || !{}", has(racks), has(old_racks));
    tree.rule("", Rule::no_rack(&no_racks, racks, &shrunk, &fix).blaming("spec.datacenter.racks"));
}

/// CEL can't read `metadata.generation`, so these rules can't tell that a status is out of date.
/// They guard against slips: a planner must not rely on them.
fn add_rack_removal(tree: &mut Tree) {
    let (racks, old_racks) = ("self.spec.datacenter.racks", "oldSelf.spec.datacenter.racks");
    let removed =
        format!("has(r.name) && !({} && {racks}.exists(k, has(k.name) && k.name == r.name))", has(racks));
    // Not `?.`, which the CEL library behind `scylla-plan` can't read.
    let has_rack = format!("{} && r.name in oldSelf.status.racks", has("oldSelf.status.racks"));
    let status = |field: &str, fallback: &str| {
        let value = format!("oldSelf.status.racks[r.name].{field}");
        format!("({has_rack} && has({value}) ? {value} : {fallback})")
    };
    let never_ran = format!(
        "(!{} || {}) && {} == 0",
        matches("r.name", DNS_LABEL),
        is_too_long("oldSelf"),
        status("readyMembers", "0")
    );
    let no_racks = format!("!{}", has(old_racks));
    // Nothing moves under an invalid spec, and removing the rack may be what mends it.
    let invalid = format!(
        "{no_racks} || {} && oldSelf.status.conditions.exists(c, has(c.reason) && c.reason == 'InvalidSpec')",
        has("oldSelf.status.conditions")
    );
    for (unless, blocked, fix) in [
        (
            &no_racks,
            format!("{} > 0 || {} > 0", get("r.members", "0"), status("members", "0")),
            "can't be removed while it has members: set members to 0, and wait until its status shows 0",
        ),
        (&invalid, status("stale", "false"), "can't be removed while its status is stale: try again shortly"),
    ] {
        let wrong = format!("{removed} && ({blocked}) && !({never_ran})");
        tree.rule("", Rule::no_rack(unless, old_racks, &wrong, fix).blaming("spec.datacenter.racks"));
    }
}
