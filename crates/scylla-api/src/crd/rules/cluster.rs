//! The cluster's name, and the settings that all members share.

use crate::crd::cel::{Rule, get, has, matches, text};
use crate::crd::tree::Tree;
use crate::limits;

pub(super) fn add(tree: &mut Tree) {
    let name = "self.metadata.name";
    let limit = limits::CLUSTER_NAME;
    let rule = Rule::new(
        format!("oldSelf.hasValue() || size({name}) <= {limit} && {}", matches(name, "[a-z][-a-z0-9]*")),
        format!(
            "Services are named after the cluster: write up to {limit} lower-case letters, digits or '-', \
             starting with a letter"
        ),
    );
    tree.rule("", rule.blaming("metadata.name").also_on_create());
    let rule = Rule::new("has(self.spec) || oldSelf.hasValue() && !has(oldSelf.value().spec)", "add a spec");
    tree.rule("", rule.blaming("spec").also_on_create());

    tree.set("spec.version", "maxLength", 512);
    let rule = Rule::new(format!("{} != ''", text("self.version")), "write an image tag, such as 2026.2.4");
    tree.rule("spec", rule.blaming("version"));
    for field in ["spec.minReadySeconds", "spec.minTerminationGracePeriodSeconds"] {
        tree.rule(field, Rule::new("self >= 0", "write 0 or more"));
    }
    tree.set("spec.podDisruptionBudget.maxUnavailable", "pattern", "^(100|[0-9]{1,2})%$");
    tree.rule(
        "spec.podDisruptionBudget.maxUnavailable",
        Rule::new("type(self) == string || self >= 0", "write 0 or more"),
    );
    tree.rule("spec.genericUpgrade.failureStrategy", Rule::new("self == 'Retry'", "write Retry"));
    tree.rule("spec", parallel_operations_need_2026_2());
    tree.set("spec.scyllaArgs", "maxLength", 16 * 1024);
    tree.rule("spec", bind_addresses_match_the_ip_family());

    tree.rule("spec.rollout.pauseAfter", Rule::new("self >= 1", "write 1 or more, or remove it"));
    tree.rule("spec.rollout.maxSurge", Rule::new("self == 0 || self == 1", "write 0 or 1"));
    tree.set("spec.decommissionHosts", "maxItems", limits::HOSTS);
    tree.set("spec.decommissionHosts[]", "maxLength", 36);
    let rule = Rule::new(
        matches("self", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        "write a host ID in lower case, as status.memberStatuses has it",
    );
    tree.rule("spec.decommissionHosts[]", rule);
}

fn parallel_operations_need_2026_2() -> Rule {
    let part = |index: usize| format!("int(self.version.split('.')[{index}])");
    let (major, minor) = (part(0), part(1));
    let is_version = matches(&text("self.version"), "[0-9]{1,9}([.][0-9]{1,9}){2}([-+@].*)?");
    let rule = format!(
        "!{} || {is_version} && ({major} > 2026 || {major} == 2026 && {minor} >= 2) \
         && !self.version.startsWith('2026.2.0-')",
        get("self.enableParallelNodeOperations", "false")
    );
    Rule::new(rule, "needs a spec.version of 2026.2.0 or later: upgrade first, or remove this field")
        .blaming("enableParallelNodeOperations")
}

fn bind_addresses_match_the_ip_family() -> Rule {
    let families = "self.network.ipFamilies";
    let flag = r"(^|\s)--(rpc|listen)-address(=|\s+)[\x22\x27]?";
    // `0.0.0.0` and `::` suit either family.
    let binds_ipv4 = format!(r"self.scyllaArgs.replace('0.0.0.0', '::').matches(r'{flag}\w[^\s:]*(\s|$)')");
    let binds_ipv6 = format!(r"self.scyllaArgs.matches(r'{flag}[\w:]*(\w:|:\w)')");
    let rule = format!(
        "!has(self.scyllaArgs) || !({} && size({families}) > 0 && {families}[0] == 'IPv6' ? {binds_ipv4} : {binds_ipv6})",
        has(families)
    );
    let fix =
        "write --rpc-address and --listen-address in the first of spec.network.ipFamilies (IPv4 when unset)";
    Rule::new(rule, fix).blaming("scyllaArgs")
}
