//! The checks of `spec.backupStorage`, `spec.bootstrap`, `verify`, a ScyllaBackup and a ScyllaRestore.

use super::findings::Findings;
use super::syntax::{DNS_NAME, Syntax, is_dns_label};
use crate::v1::{BackupStorage, RestoreSource, ScyllaClusterSpec, StorageProvider, Verify};
use crate::v1alpha1::{ScyllaBackupSpec, ScyllaRestoreSpec};
use crate::{Cron, FieldError, Quantity, TaskDuration, limits, names};

const LOCATION: Syntax = Syntax {
    accepts: |text| {
        let mut parts = text.rsplit(':');
        parts.next().is_some_and(DNS_NAME.accepts)
            && parts.next().is_some_and(|provider| ["s3", "gcs", "azure", "localstorage"].contains(&provider))
            && parts.next().is_none_or(is_dns_label)
            && parts.next().is_none()
    },
    description: "s3, gcs or azure, a colon and a bucket, such as s3:my-backups",
};
/// Manager takes a list of them with commas between.
const PATTERN: Syntax = Syntax {
    accepts: |text| {
        let pattern = text.strip_prefix('!').unwrap_or(text);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.*?[]!".contains(c);
        !pattern.is_empty() && !pattern.starts_with('.') && pattern.chars().all(is_allowed)
    },
    description: "one keyspace or keyspace.table, which may have * and ?, such as shop or logs.2026_*",
};
const TAG: Syntax = Syntax {
    accepts: |text| jiff::civil::DateTime::strptime("sm_%Y%m%d%H%M%SUTC", text).is_ok(),
    description: "a tag such as sm_20260131030000UTC",
};
const CLUSTER: Syntax = Syntax {
    accepts: |text| text.splitn(2, '/').all(is_dns_label),
    description: "a ScyllaCluster's name, or namespace/name",
};
const ENDPOINT: Syntax = Syntax {
    accepts: |text| {
        let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
        rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_graphic() && c != '@'))
    },
    description: "a URL without credentials, such as https://minio.example.com:9000",
};

pub(super) fn check(findings: &mut Findings, name: &str, spec: &ScyllaClusterSpec) {
    if let Some(storage) = &spec.backup_storage {
        check_storage(findings, storage);
    }
    if let Some(bootstrap) = &spec.bootstrap {
        check_source(findings, "spec.bootstrap", &bootstrap.from, &bootstrap.keyspaces, false);
        findings.require(
            spec.external_seeds.is_empty(),
            "spec.bootstrap",
            "a datacenter that joins others gets its data from them: remove this, or spec.externalSeeds",
        );
    }
    for (index, backup) in spec.backups.iter().enumerate() {
        if let Some(verify) = &backup.verify {
            check_verify(findings, &format!("spec.backups[{index}].verify"), (name, spec), verify);
        }
    }
}

fn check_storage(findings: &mut Findings, storage: &BackupStorage) {
    let field = |name: &str| format!("spec.backupStorage.{name}");
    findings.require(storage.provider.is_some(), field("provider"), "write S3, GCS or Azure");
    findings.syntax(field("bucket"), &storage.bucket, &DNS_NAME);
    storage.endpoint.iter().for_each(|url| findings.syntax(field("endpoint"), url, &ENDPOINT));
    storage
        .credentials_secret
        .iter()
        .for_each(|name| findings.syntax(field("credentialsSecret"), name, &DNS_NAME));
    findings.require(
        (storage.provider == Some(StorageProvider::Azure)) == storage.account.is_some(),
        field("account"),
        "name the storage account for Azure, and for no other provider",
    );
    findings.require(
        storage.provider == Some(StorageProvider::S3) || storage.region.is_none(),
        field("region"),
        "applies only to S3: remove it",
    );
    findings.annotations_at(field("serviceAccountAnnotations"), &storage.service_account_annotations);
}

fn check_verify(
    findings: &mut Findings,
    path: &str,
    (name, spec): (&str, &ScyllaClusterSpec),
    verify: &Verify,
) {
    findings.parse::<Cron>(format_args!("{path}.cron"), &verify.cron);
    if let Some(timeout) = &verify.timeout {
        let (field, fix) = (format!("{path}.timeout"), "write a time above zero, such as 12h");
        let is_zero = findings.parse::<TaskDuration>(&field, timeout).is_some_and(TaskDuration::is_zero);
        findings.require(!is_zero, field, fix);
    }
    if let Some(capacity) = &verify.capacity {
        findings.parse::<Quantity>(format_args!("{path}.capacity"), capacity);
    }
    let has_rack =
        spec.datacenter.racks.iter().any(|rack| verify.rack.as_ref().is_none_or(|name| *name == rack.name));
    findings.require(has_rack, format_args!("{path}.rack"), "name one of spec.datacenter.racks");
    let set = names::stateful_set(&names::scratch_cluster(name), &spec.datacenter.name, names::SCRATCH_RACK);
    findings.require(
        set.len() <= limits::STATEFUL_SET_NAME,
        path,
        format_args!("the scratch cluster's StatefulSet {set} would have too long a name: remove verify"),
    );
}

fn check_source(
    findings: &mut Findings,
    parent: &str,
    from: &RestoreSource,
    keyspaces: &[String],
    may_list: bool,
) {
    let ways = [
        ("backup", &from.backup, DNS_NAME),
        ("snapshot", &from.snapshot, TAG),
        ("cluster", &from.cluster, CLUSTER),
    ];
    let named = ways.iter().filter(|(_, text, _)| text.is_some()).count();
    findings.require(
        named == 1 || (named == 0 && may_list),
        format_args!("{parent}.from"),
        "name exactly one of backup, snapshot and cluster",
    );
    for (way, text, syntax) in ways {
        text.iter().for_each(|text| findings.syntax(format_args!("{parent}.from.{way}"), text, &syntax));
    }
    findings.each(format_args!("{parent}.from.location"), &from.location, &LOCATION);
    findings.each(format_args!("{parent}.keyspaces"), keyspaces, &PATTERN);
}

/// Lists the mistakes in a ScyllaBackup.
pub fn validate_backup(spec: &ScyllaBackupSpec) -> Vec<FieldError> {
    let mut findings = Findings::default();
    findings.each("spec.location", &spec.location, &LOCATION);
    findings.each("spec.keyspaces", &spec.keyspaces, &PATTERN);
    findings.0
}

/// Lists the mistakes in a ScyllaRestore.
pub fn validate_restore(spec: &ScyllaRestoreSpec) -> Vec<FieldError> {
    let mut findings = Findings::default();
    check_source(&mut findings, "spec", &spec.from, &spec.keyspaces, spec.dry_run);
    let targets: std::collections::BTreeSet<_> = spec.datacenters.values().collect();
    findings.require(
        targets.len() == spec.datacenters.len(),
        "spec.datacenters",
        "two go to the same datacenter: keep one of them",
    );
    findings.0
}
