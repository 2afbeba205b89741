//! `spec.backupStorage`, `spec.bootstrap`, and the rules for a ScyllaBackup and a ScyllaRestore.

use super::strings::{SHORT_TEXT, optional_dns_name};
use crate::crd::cel::{Rule, get, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

pub(super) fn add(tree: &mut Tree) {
    let storage = "spec.backupStorage";
    tree.set(storage, "required", ["provider", "bucket"]);
    optional_dns_name(tree, "spec.backupStorage.credentialsSecret");
    optional_dns_name(tree, "spec.backupStorage.bucket");
    tree.set("spec.backupStorage.bucket", "minLength", 1);
    let rule = format!("({} == 'Azure') == ({} != '')", text("self.provider"), text("self.account"));
    tree.rule(
        storage,
        Rule::new(rule, "name the storage account for Azure, and for no other provider").blaming("account"),
    );

    tree.set("spec.backups[].verify", "required", ["cron"]);

    tree.set("spec.bootstrap", "required", ["from"]);
    add_source(tree, "spec.bootstrap");
    tree.rule("spec.bootstrap", Rule::new(format!("{} == 1", ways_named()), ONE_SOURCE).blaming("from"));
    let fix = "is for a new cluster: remove it, and apply a ScyllaRestore";
    tree.rule("spec", Rule::new("!has(self.bootstrap) || has(oldSelf.bootstrap)", fix).blaming("bootstrap"));
}

const ONE_SOURCE: &str = "name exactly one of backup, snapshot and cluster";

fn ways_named() -> String {
    ["backup", "snapshot", "cluster"]
        .map(|way| format!("({} != '' ? 1 : 0)", text(&format!("self.from.{way}"))))
        .join(" + ")
}

/// `parent` has `from` and `keyspaces`.
fn add_source(tree: &mut Tree, parent: &str) {
    optional_dns_name(tree, &format!("{parent}.from.backup"));
    tree.set(&format!("{parent}.from.cluster"), "maxLength", limits::DNS_NAME);
    let tag = format!("{parent}.from.snapshot");
    tree.set(&tag, "maxLength", SHORT_TEXT);
    tree.rule(
        &tag,
        Rule::new(matches("self", "|sm_[0-9]{14}UTC"), "write a tag such as sm_20260131030000UTC"),
    );
    add_list(tree, &format!("{parent}.from.location"), limits::DATACENTERS);
    add_list(tree, &format!("{parent}.keyspaces"), limits::PATTERNS);
}

fn add_list(tree: &mut Tree, path: &str, length: usize) {
    tree.set(path, "maxItems", length);
    tree.set(&format!("{path}[]"), "maxLength", limits::PATTERN);
}

pub fn add_for_backup(tree: &mut Tree) {
    add_for_both(tree, &["cluster", "location", "keyspaces"]);
    add_list(tree, "spec.location", limits::DATACENTERS);
    add_list(tree, "spec.keyspaces", limits::PATTERNS);
    tree.set("spec.deletionPolicy", "default", "Retain");
}

pub fn add_for_restore(tree: &mut Tree) {
    add_for_both(tree, &["cluster", "from", "keyspaces", "datacenters", "schemaOnly", "countRows"]);
    add_source(tree, "spec");
    tree.set("spec.datacenters", "maxProperties", limits::DATACENTERS);
    tree.set("spec.datacenters{}", "maxLength", limits::DNS_NAME);
    let (ways, [is_dry, was_dry]) =
        (ways_named(), ["self", "oldSelf"].map(|spec| get(&format!("{spec}.dryRun"), "false")));
    tree.rule(
        "spec",
        Rule::new(format!("{ways} == 1 || {ways} == 0 && {is_dry}"), ONE_SOURCE).blaming("from"),
    );
    let fix = "can only be unset: to stop a restore, delete it";
    tree.rule("spec", Rule::new(format!("!{is_dry} || {was_dry}"), fix).blaming("dryRun"));
}

fn add_for_both(tree: &mut Tree, fixed: &[&str]) {
    tree.set("", "required", ["spec"]);
    tree.set("spec", "required", ["cluster"]);
    optional_dns_name(tree, "spec.cluster");
    tree.set("spec.cluster", "minLength", 1);
    tree.set("spec.retries", "minimum", 0);
    for field in fixed {
        let rule = format!(
            "has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})"
        );
        tree.rule(
            "spec",
            Rule::new(rule, "can't change: restore it, or create another object").blaming(field),
        );
    }
}
