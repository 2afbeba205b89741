//! The cluster's name, its images, and the settings that all members share.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::findings::Findings;
use super::syntax::{IMAGE_REPOSITORY, IMAGE_TAG, QUALIFIED_NAME, is_dns_label};
use crate::scylla_args::BIND_FLAGS;
use crate::v1::ScyllaClusterSpec;
use crate::{Flag, Sysctl, Version, limits, parse_scylla_args};

const FIRST_WITH_PARALLEL_OPERATIONS: Version = Version::new(2026, 2, 0);

pub(super) fn check(findings: &mut Findings, name: &str, spec: &ScyllaClusterSpec) {
    findings.require(
        is_dns_label(name) && name.starts_with(char::is_alphabetic) && name.len() <= limits::CLUSTER_NAME,
        "metadata.name",
        format_args!(
            "Services are named after the cluster: create it under a name of up to {} lower-case letters, \
             digits or '-' that starts with a letter",
            limits::CLUSTER_NAME
        ),
    );
    findings.syntax("spec.version", &spec.version, &IMAGE_TAG);
    findings.syntax("spec.repository", &spec.repository, &IMAGE_REPOSITORY);
    findings.syntax("spec.agentVersion", &spec.agent_version, &IMAGE_TAG);
    findings.syntax("spec.agentRepository", &spec.agent_repository, &IMAGE_REPOSITORY);
    findings.meta("spec.podMetadata", spec.pod_metadata.as_ref());

    if spec.enable_parallel_node_operations == Some(true) {
        findings.require(
            spec.version.parse::<Version>().is_ok_and(|version| version >= FIRST_WITH_PARALLEL_OPERATIONS),
            "spec.enableParallelNodeOperations",
            "needs a spec.version of 2026.2.0 or later: upgrade first, or remove this field",
        );
    }
    for (field, seconds) in [
        ("spec.minReadySeconds", spec.min_ready_seconds),
        ("spec.minTerminationGracePeriodSeconds", spec.min_termination_grace_period_seconds),
    ] {
        findings.require(seconds.is_none_or(|seconds| seconds >= 0), field, "write 0 or more");
    }
    let is_budget =
        match spec.pod_disruption_budget.as_ref().and_then(|budget| budget.max_unavailable.as_ref()) {
            Some(IntOrString::Int(count)) => *count >= 0,
            Some(IntOrString::String(text)) => text
                .strip_suffix('%')
                .and_then(|number| number.parse::<u8>().ok())
                .is_some_and(|share| share <= 100),
            None => true,
        };
    findings.require(
        is_budget,
        "spec.podDisruptionBudget.maxUnavailable",
        "write 0 or more, or a percentage such as 25%",
    );
    check_scaling(findings, spec);
    if let Some(upgrade) = &spec.generic_upgrade {
        findings.one_of("spec.genericUpgrade.failureStrategy", &upgrade.failure_strategy, &["Retry"]);
    }
    for (index, sysctl) in spec.sysctls.iter().enumerate() {
        if let Err(error) = sysctl.parse::<Sysctl>() {
            findings.add(format_args!("spec.sysctls[{index}]"), error);
        }
    }
    for (index, gate) in spec.readiness_gates.iter().enumerate() {
        let field = format!("spec.readinessGates[{index}].conditionType");
        findings.syntax(field, &gate.condition_type, &QUALIFIED_NAME);
    }
    match parse_scylla_args(spec.scylla_args.as_deref().unwrap_or_default()) {
        Ok(flags) => check_bind_addresses(findings, &flags, spec),
        Err(error) => findings.0.push(error),
    }
}

fn check_scaling(findings: &mut Findings, spec: &ScyllaClusterSpec) {
    if let Some(count) = spec.members_per_rack {
        let racks = spec.datacenter.racks.iter().filter(|rack| rack.members > 0).count();
        let most = limits::MEMBERS / i32::try_from(racks.max(1)).unwrap_or(i32::MAX);
        findings.require(
            (1..=most).contains(&count),
            "spec.membersPerRack",
            format_args!("is {count}: write a number from 1 to {most}"),
        );
    }
    findings.at_most("spec.decommissionHosts", &spec.decommission_hosts, limits::HOSTS);
    let (pause, surge) = (spec.rollout.pause_after, spec.rollout.max_surge);
    findings.require(
        pause.is_none_or(|count| count >= 1),
        "spec.rollout.pauseAfter",
        "write 1 or more, or remove it",
    );
    findings.require(matches!(surge, None | Some(0 | 1)), "spec.rollout.maxSurge", "write 0 or 1");
}

fn check_bind_addresses(findings: &mut Findings, flags: &[Flag], spec: &ScyllaClusterSpec) {
    let family = spec.network.ip_families.first().map_or("IPv4", String::as_str);
    for flag in flags.iter().filter(|flag| BIND_FLAGS.contains(&flag.name.as_str())) {
        let Some(address) = flag.value.as_deref() else {
            findings
                .add("spec.scyllaArgs", format_args!("{flag} needs an address: give it one, or remove it"));
            continue;
        };
        findings.require(
            matches!(address, "0.0.0.0" | "::") || address.contains(':') == (family == "IPv6"),
            "spec.scyllaArgs",
            format_args!("{flag} is not {family}: change it, or the first of spec.network.ipFamilies"),
        );
    }
}
