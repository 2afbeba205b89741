//! The writes that the API server received, from its audit log.

use anyhow::{Context, Result};
use serde_json::Value;

use super::commands::hack;
use super::{Api, settings};

/// One request to change something, whether or not it did.
#[derive(Debug, PartialEq, Eq)]
pub struct Write {
    pub by: Writer,
    pub verb: String,
    /// Such as `services` or `scyllaclusters/status`.
    pub resource: String,
    pub name: String,
    /// The HTTP status of the reply.
    pub code: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Writer {
    Operator,
    /// An account of the namespace itself, such as a cluster's `<name>-member`.
    Account(String),
}

impl Api {
    /// All that the operator and this namespace's own accounts have written here, oldest first.
    pub async fn writes(&self) -> Result<Vec<Write>> {
        let log = hack("cluster", &["audit-log"]).await?;
        let mut writes = Vec::new();
        // A line without its end is still being written.
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            if line.contains(&self.namespace) {
                let entry =
                    serde_json::from_str(line).with_context(|| format!("in the audit log: {line}"))?;
                writes.extend(write_in(&self.namespace, &entry));
            }
        }
        Ok(writes)
    }
}

fn write_in(namespace: &str, entry: &Value) -> Option<Write> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let target = &entry["objectRef"];
    let account = entry["user"]["username"].as_str()?.strip_prefix("system:serviceaccount:")?;
    let by = match account.split_once(':')? {
        _ if target["namespace"] != namespace => return None,
        (home, _) if home == settings().operator_namespace => Writer::Operator,
        (home, name) if home == namespace => Writer::Account(name.to_owned()),
        _ => return None,
    };
    let resource = match target["subresource"].as_str() {
        Some(part) => format!("{}/{part}", text(&target["resource"])),
        None => text(&target["resource"]),
    };
    let code = entry["responseStatus"]["code"].as_u64().unwrap_or_default();
    Some(Write { by, verb: text(&entry["verb"]), resource, name: text(&target["name"]), code })
}
