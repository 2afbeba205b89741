//! The rules for a NodeConfig and a ScyllaOperatorConfig.

use super::strings::{SHORT_TEXT, name_within, optional_dns_name, unique};
use crate::crd::cel::{Rule, get, is_capacity, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

const PATH: &str = "(/[-a-zA-Z0-9_.:+@=]+)+/?";
const PATH_FIX: &str = "write an absolute path of letters, digits and '-_.:+@='";

pub fn add(tree: &mut Tree) {
    name_within(tree, limits::DNS_LABEL);
    tree.set("", "required", ["spec"]);
    tree.set("spec", "required", ["placement"]);
    tree.set("spec.placement", "required", ["nodeSelector"]);
    tree.embed(&["spec.placement.affinity", "spec.placement.tolerations"]);
    let [is_dry, was_dry] = ["self", "oldSelf"].map(|own| get(&format!("{own}.spec.dryRun"), "false"));
    let rule = format!("!{is_dry} || {was_dry} || {} == 0", get("oldSelf.status.readyNodes", "0"));
    let fix =
        "would stop the daemons that prepare its Nodes after a reboot: try the edit in a second NodeConfig";
    tree.rule("", Rule::new(rule, fix).blaming("spec.dryRun"));

    tree.set("spec.sysctls", "maxItems", limits::SYSCTLS);
    tree.set("spec.sysctls[]", "required", ["name", "value"]);
    tree.set("spec.sysctls[].value", "maxLength", limits::PATH);
    shaped(
        tree,
        "spec.sysctls[].name",
        "[a-zA-Z0-9][-a-zA-Z0-9_]*([./][a-zA-Z0-9][-a-zA-Z0-9_]*)*",
        "write a name such as fs.aio-max-nr",
    );
    unique(tree, "spec.sysctls", "name");
    add_disks(tree);
}

fn add_disks(tree: &mut Tree) {
    let at = |field: &str| format!("spec.localDiskSetup.{field}");
    let lists: [(&str, &[&str]); 4] = [
        ("loopDevices", &["name", "imagePath", "size"]),
        ("raids", &["name", "type", "RAID0"]),
        ("filesystems", &["device", "type"]),
        ("mounts", &["mountPoint", "device"]),
    ];
    for (list, required) in lists {
        tree.set(&at(list), "maxItems", limits::DISKS);
        tree.set(&at(&format!("{list}[]")), "required", required);
        unique(tree, &at(list), required[0]);
    }
    unique(tree, &at("loopDevices"), "imagePath");
    for name in ["loopDevices[].name", "raids[].name"] {
        shaped(tree, &at(name), "[a-zA-Z0-9][-a-zA-Z0-9_.]*", "write letters, digits, '-', '_' or '.'");
    }
    tree.set(&at("raids[].name"), "maxLength", limits::ARRAY_NAME);
    for path in ["loopDevices[].imagePath", "mounts[].mountPoint"] {
        shaped(tree, &at(path), PATH, PATH_FIX);
    }
    for device in ["filesystems[].device", "mounts[].device"] {
        let fix = "write a path under /dev, or the name of an array or loop device";
        shaped(tree, &at(device), &format!("/dev{PATH}|[a-zA-Z0-9][-a-zA-Z0-9_.]*"), fix);
    }
    tree.set(&at("loopDevices[].size"), "maxLength", SHORT_TEXT);
    let is_size = format!("type(self) == int ? self > 0 : {}", is_capacity("self"));
    tree.rule(&at("loopDevices[].size"), Rule::new(is_size, "write a size such as 80Gi"));
    let rule = "self.all(own, oldSelf.all(old, !has(old.name) || !has(old.size) || !has(own.name) || !has(own.size) \
                || old.name != own.name || old.size == own.size))";
    tree.rule(
        &at("loopDevices"),
        Rule::new(rule, "a size can't change: restore it, or add another loop device"),
    );

    shaped(tree, &at("raids[].type"), "RAID0", "write RAID0");
    shaped(tree, &at("filesystems[].type"), "xfs", "write xfs");
    shaped(tree, &at("mounts[].fsType"), "[a-z0-9]*", "write a type such as xfs, or leave the field out");
    tree.set(&at("raids[].RAID0"), "required", ["devices"]);
    for regex in ["nameRegex", "modelRegex"] {
        tree.set(&at(&format!("raids[].RAID0.devices.{regex}")), "maxLength", limits::PATH);
    }
    let rule = format!("{} != '' || {} != ''", text("self.nameRegex"), text("self.modelRegex"));
    tree.rule(&at("raids[].RAID0.devices"), Rule::new(rule, "write nameRegex, modelRegex or both"));
    for list in ["filesystems[].flags", "mounts[].unsupportedOptions"] {
        tree.set(&at(list), "maxItems", limits::DISKS);
    }
    tree.set(&at("filesystems[].flags[]"), "maxLength", limits::PATH);
    shaped(
        tree,
        &at("mounts[].unsupportedOptions[]"),
        "[-a-zA-Z0-9_.:=,/+@\"]+",
        "write an option such as prjquota",
    );
}

fn shaped(tree: &mut Tree, path: &str, pattern: &str, fix: &str) {
    tree.set(path, "maxLength", limits::PATH);
    tree.rule(path, Rule::new(matches("self", pattern), fix));
}

pub fn add_for_operator_config(tree: &mut Tree) {
    let rule = Rule::new(
        "oldSelf.hasValue() || self.metadata.name == 'cluster'",
        "only the one named cluster counts: use that name",
    );
    tree.rule("", rule.also_on_create());
    optional_dns_name(tree, "spec.configuredClusterDomain");
}
