//! Backups and repairs. The values in a cron schedule, and time zones, are left to `validate`.

use super::strings::SHORT_TEXT;
use crate::crd::cel::{Rule, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

pub(super) fn add(tree: &mut Tree) {
    for list in ["spec.backups", "spec.repairs"] {
        add_names(tree, list);
        add_schedule(tree, &format!("{list}[]"));
    }
    let number = matches("self", "[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?");
    tree.set("spec.repairs[].intensity", "maxLength", SHORT_TEXT);
    tree.rule(
        "spec.repairs[].intensity",
        Rule::new(number, "write a number that is not negative, such as \"1\""),
    );
}

fn add_names(tree: &mut Tree, list: &str) {
    tree.set(list, "maxItems", limits::TASKS);
    let unique = "self.all(task, !has(task.name) || self.exists_one(other, has(other.name) && other.name == task.name))";
    tree.rule(list, Rule::new(unique, "a name is used twice: give each task in this list its own"));

    tree.set(&format!("{list}[].name"), "maxLength", limits::TASK_NAME);
    let blank_or_uuid = matches(&text("self.name"), "(?i) *|(-*[0-9a-f]{2}){16}-*");
    let rule =
        Rule::new(format!("!{blank_or_uuid}"), "give the task a name that is not a UUID or 32 hex digits");
    tree.rule(&format!("{list}[]"), rule.blaming("name"));
}

fn add_schedule(tree: &mut Tree, task: &str) {
    let cron = format!("{task}.cron");
    tree.set(&cron, "maxLength", 1024);
    tree.rule(&cron, Rule::new("!self.contains('TZ')", "put the zone in the task's timezone field"));
    let shape = r"self.matches(r'^(|@(hourly|daily|midnight|weekly|monthly|yearly|annually|every \S+)|\s*\S+(\s+\S+){4,5}\s*)$')";
    let fix = "write five fields, such as \"0 2 * * SAT\", or a form such as @daily or @every 6h";
    tree.rule(&cron, Rule::new(shape, fix));

    tree.set(&format!("{task}.interval"), "maxLength", SHORT_TEXT);
    let (cron, zone) = (text("self.cron"), text("self.timezone"));
    let no_interval = matches(&text("self.interval"), "0|(0+([.]0*)?[a-z]+)*");
    let rule = Rule::new(
        format!("{cron} == '' || {no_interval}"),
        "cron already sets the schedule: remove interval",
    );
    tree.rule(task, rule.blaming("interval"));
    let rule =
        Rule::new(format!("{zone} == '' || {cron} != ''"), "applies only to cron: set cron, or remove it");
    tree.rule(task, rule.blaming("timezone"));
}

/// The Go operator makes these too, from any ScyllaCluster that it has taken. So the rest is left to the controller.
pub fn add_for_manager_task(tree: &mut Tree) {
    // The Go operator would leave our conditions as they are.
    tree.at("status").as_object_mut().map(|status| status.remove("default"));
    let kind = text("self.type");
    let rule = format!(
        "has(self.backup) == ({kind} == 'Backup') && has(self.repair) == ({kind} == 'Repair') \
         && has(self.backup) != has(self.repair)"
    );
    let fix = "write Backup and only spec.backup, or Repair and only spec.repair";
    tree.rule("spec", Rule::new(rule, fix).blaming("type"));
    tree.set("spec.type", "maxLength", SHORT_TEXT);
    tree.rule(
        "spec.type",
        Rule::new("self == oldSelf", "can't change: restore it, or create another object"),
    );
}
