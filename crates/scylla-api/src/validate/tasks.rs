//! Backups and repairs.
//!
//! What only Scylla Manager can judge (locations, keyspaces) is left to it, so that its refusal of
//! one task holds up nothing else.

use super::findings::Findings;
use super::syntax::{DNS_NAME, Syntax};
use crate::v1::ScyllaClusterSpec;
use crate::v1alpha1::ScyllaDBManagerTaskSpec;
use crate::{ByteSize, Cron, FieldError, StartDate, TaskDuration, TimeZoneName, limits};

/// Manager would take a UUID for a task's ID.
const TASK_NAME: Syntax = Syntax {
    accepts: |name| !name.trim().is_empty() && name.chars().count() <= limits::TASK_NAME && !is_uuid(name),
    description: "a name of 1 to 253 characters that is not a UUID or 32 hex digits",
};

/// The fields that both kinds of task have.
struct Schedule<'a> {
    name: &'a str,
    start_date: Option<&'a str>,
    interval: Option<&'a str>,
    cron: Option<&'a str>,
    timezone: Option<&'a str>,
    retry_wait: Option<&'a str>,
}

macro_rules! shared_fields {
    ($tasks:expr) => {
        Vec::from_iter($tasks.iter().map(|task| Schedule {
            name: &task.name,
            start_date: task.start_date.as_deref(),
            interval: task.interval.as_deref(),
            cron: task.cron.as_deref(),
            timezone: task.timezone.as_deref(),
            retry_wait: task.retry_wait.as_deref(),
        }))
    };
}

pub(super) fn check(findings: &mut Findings, spec: &ScyllaClusterSpec) {
    if let Some(name) = &spec.manager_credentials_secret {
        findings.syntax(format_args!("spec.managerCredentialsSecret"), name, &DNS_NAME);
    }
    check_list(findings, "spec.backups", &shared_fields!(spec.backups));
    check_list(findings, "spec.repairs", &shared_fields!(spec.repairs));
    for (index, repair) in spec.repairs.iter().enumerate() {
        let path = format!("spec.repairs[{index}]");
        findings.require(
            repair
                .intensity
                .parse::<f64>()
                .is_ok_and(|number| number.is_finite() && number.is_sign_positive()),
            format_args!("{path}.intensity"),
            "write a number that is not negative, such as \"1\"",
        );
        if !repair.small_table_threshold.is_empty() {
            findings
                .parse::<ByteSize>(format_args!("{path}.smallTableThreshold"), &repair.small_table_threshold);
        }
    }
}

/// Lists the mistakes in the ScyllaDBManagerTask called `name`.
pub fn validate_manager_task(name: &str, spec: &ScyllaDBManagerTaskSpec) -> Vec<FieldError> {
    let (mut findings, mut cluster) = (Findings::default(), ScyllaClusterSpec::default());
    cluster.backups.extend(spec.as_backup(name));
    cluster.repairs.extend(spec.as_repair(name));
    findings.require(
        cluster.backups.len() + cluster.repairs.len() == 1,
        "spec.type",
        "write Backup and only spec.backup, or Repair and only spec.repair",
    );
    findings.one_of(
        "spec.scyllaDBClusterRef.kind",
        &spec.cluster_ref.kind,
        &["ScyllaDBDatacenter", "ScyllaCluster"],
    );
    check(&mut findings, &cluster);
    for mistake in &mut findings.0 {
        let field = mistake.field.replace("s[0]", "");
        mistake.field = if field.ends_with(".name") { "metadata.name".to_owned() } else { field };
    }
    findings.0
}

fn check_list(findings: &mut Findings, list: &str, tasks: &[Schedule]) {
    findings.at_most(list, tasks, limits::TASKS);
    findings.unique(list, "name", tasks.iter().map(|task| task.name));
    for (index, task) in tasks.iter().enumerate() {
        check_task(findings, &format!("{list}[{index}]"), task);
    }
}

fn check_task(findings: &mut Findings, path: &str, task: &Schedule) {
    let field = |key: &str| format!("{path}.{key}");
    findings.syntax(field("name"), task.name, &TASK_NAME);
    if let Some(date) = task.start_date {
        findings.parse::<StartDate>(field("startDate"), date);
    }
    if let Some(wait) = task.retry_wait {
        findings.parse::<TaskDuration>(field("retryWait"), wait);
    }
    let interval = task.interval.and_then(|text| findings.parse::<TaskDuration>(field("interval"), text));
    if let Some(cron) = task.cron {
        findings.parse::<Cron>(field("cron"), cron);
        let unused = interval.is_none_or(TaskDuration::is_zero);
        findings.require(unused, field("interval"), "cron already sets the schedule: remove interval");
    }
    if let Some(zone) = task.timezone {
        findings.parse::<TimeZoneName>(field("timezone"), zone);
        findings.require(
            task.cron.is_some(),
            field("timezone"),
            "applies only to cron: set cron, or remove it",
        );
    }
}

/// As Manager sees it: 32 hex digits, with or without dashes between their pairs.
fn is_uuid(name: &str) -> bool {
    let is_pairs = |part: &str| part.len().is_multiple_of(2) && part.chars().all(|c| c.is_ascii_hexdigit());
    name.split('-').all(is_pairs) && name.split('-').map(str::len).sum::<usize>() == 32
}
