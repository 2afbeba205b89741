//! The checks of a ScyllaRole and a ScyllaKeyspace.

use super::findings::Findings;
use super::syntax::{DNS_NAME, Syntax};
use crate::v1alpha1::{DeletionPolicy, Permission, ScyllaKeyspaceSpec, ScyllaRoleSpec};
use crate::{FieldError, limits};

const ROLE_NAME: Syntax = Syntax {
    accepts: |text| {
        (1..=limits::ROLE_NAME).contains(&text.chars().count())
            && !text.contains(char::is_control)
            && !text.starts_with("scylla-operator:")
    },
    description: "1 to 128 printable characters that don't start with scylla-operator:",
};
const KEYSPACE_NAME: Syntax = Syntax {
    accepts: |text| {
        (1..=limits::KEYSPACE_NAME).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    },
    description: "1 to 48 letters, digits or '_'",
};
/// Alternator's tables may have `-` and `.` too.
const GRANTED_NAME: Syntax = Syntax {
    accepts: |text| {
        (1..=limits::TABLE_NAME).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    },
    description: "1 to 256 letters, digits, '_', '-' or '.'",
};

/// Lists the mistakes in the ScyllaRole called `name`.
pub fn validate_role(name: &str, spec: &ScyllaRoleSpec) -> Vec<FieldError> {
    let mut findings = Findings::default();
    findings.syntax("spec.name", spec.name.as_deref().unwrap_or(name), &ROLE_NAME);
    for (field, secret) in [("secretName", &spec.secret_name), ("passwordSecret", &spec.password_secret)] {
        secret.iter().for_each(|secret| findings.syntax(format_args!("spec.{field}"), secret, &DNS_NAME));
    }
    findings.require(
        spec.password_secret.as_deref() != Some(spec.secret_name.as_deref().unwrap_or(name)),
        "spec.passwordSecret",
        "is the Secret that the operator writes for this role: give spec.secretName another name",
    );
    findings.at_most("spec.memberOf", &spec.member_of, limits::GRANTS);
    findings.each("spec.memberOf", &spec.member_of, &ROLE_NAME);
    findings.at_most("spec.grants", &spec.grants, limits::GRANTS);
    for (index, grant) in spec.grants.iter().enumerate() {
        let field = format!("spec.grants[{index}]");
        if grant.keyspace != "*" || grant.table.is_some() {
            findings.syntax(format_args!("{field}.keyspace"), &grant.keyspace, &GRANTED_NAME);
        }
        if let Some(table) = &grant.table {
            findings.syntax(format_args!("{field}.table"), table, &GRANTED_NAME);
            findings.require(
                !grant.permissions.contains(&Permission::Create),
                format_args!("{field}.permissions"),
                "Create is granted on a keyspace: remove it, or the table",
            );
        }
    }
    findings.require(
        spec.service_level
            .as_ref()
            .is_none_or(|level| level.timeout.is_some() == level.timeout_ms().is_some()),
        "spec.serviceLevel.timeout",
        "write a whole number with ms, s or m, such as 500ms",
    );
    findings.0
}

/// Lists the mistakes in the ScyllaKeyspace called `name`.
pub fn validate_keyspace(name: &str, spec: &ScyllaKeyspaceSpec) -> Vec<FieldError> {
    let (mut findings, name) = (Findings::default(), spec.keyspace_name(name));
    findings.syntax("spec.name", &name, &KEYSPACE_NAME);
    findings.require(
        !spec.replication.is_empty()
            && spec.replication.values().all(|count| (0..=limits::REPLICAS).contains(count)),
        "spec.replication",
        format_args!("name at least one datacenter, and give each 0 to {} replicas", limits::REPLICAS),
    );
    findings.require(
        spec.deletion_policy != Some(DeletionPolicy::Delete)
            || !(name == "system" || name.starts_with("system_")),
        "spec.deletionPolicy",
        "ScyllaDB needs its system keyspaces: write Retain",
    );
    findings.0
}
