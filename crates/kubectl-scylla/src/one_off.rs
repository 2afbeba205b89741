//! Making and following a ScyllaBackup or a ScyllaRestore. manager-controller does the work, so a command that is
//! cut off loses nothing.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reconcile_core::Resource;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::object::{Object, count, text};
use crate::terminal::{progress_bar, size};
use crate::wait::{Progress, follow_aside};

/// For a failed request to pass, and for manager-controller to take the object up.
const PATIENCE: Duration = Duration::from_secs(30);

/// Leaves out what is null or an empty list.
pub fn spec(mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.values_mut().for_each(|value| *value = spec(value.take()));
        fields.retain(|_, value| ![json!(null), json!([]), json!({}), json!(false)].contains(value));
    }
    fields
}

pub async fn create(kube: &Connection, kind: Resource, metadata: Value, spec: Value) -> Result<Object> {
    let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec});
    let created = kube.api.objects(kind, &kube.namespace).create(body).await;
    Ok(Object { kind, json: created.with_context(|| format!("can't create a {kind}"))? })
}

/// Deletes it as it is now, since its status changes all the time.
pub async fn delete(kube: &Connection, object: &Object) -> Result<()> {
    follow_aside(async || match kube.find(object.kind, object.namespace(), object.name()).await? {
        Some(now) if now.uid() == object.uid() => {
            let deleted = if now.is_deleting() { Ok(()) } else { kube.delete(&now, false).await };
            deleted
                .or_else(|error| if crate::connection::is_conflict(&error) { Ok(()) } else { Err(error) })?;
            let is_held = now.finalizers().next().is_some();
            let is_gone = !is_held && kube.find(now.kind, now.namespace(), now.name()).await?.is_none();
            Ok(if is_gone {
                Progress::Done(())
            } else {
                Progress::Going(format!("Waiting for {now} to be deleted"))
            })
        }
        _ => Ok(Progress::Done(())),
    })
    .await
}

/// Shows its progress until it is complete or checked, and fails if it needs a person.
pub async fn finish(kube: &Connection, object: &Object) -> Result<Object> {
    let mut last_good = Instant::now();
    follow_aside(async || {
        let now = kube.get(object.kind, object.name()).await?;
        let (ready, is_patient) = (now.condition("Ready"), last_good.elapsed() < PATIENCE);
        let (words, is_taken_up) = (text(&ready["message"]), now.is_observed() && !ready.is_null());
        match (is_taken_up, now.is("Stalled")) {
            (true, _) if now.is("Ready") => return Ok(Progress::Done(now)),
            (true, false) => last_good = Instant::now(),
            (true, true) if ready["reason"] != "RequestFailed" || !is_patient => bail!("{now}: {words}"),
            (false, _) if !is_patient => {
                return Ok(Progress::Going(format!(
                    "manager-controller has yet to take up {now}. Is it running?"
                )));
            }
            _ => return Ok(Progress::Going(String::new())),
        }
        let status = now.status();
        Ok(Progress::Going(match status["progressPercent"].as_u64() {
            Some(percent) => {
                format!("{} of {}. {words}", progress_bar(percent), size(count(&status["sizeBytes"])))
            }
            None => words.to_owned(),
        }))
    })
    .await
}

/// Gives the status of a dry run, and deletes that.
pub async fn ask(kube: &Connection, cluster: &Object, mut spec: Value) -> Result<Value> {
    spec["dryRun"] = true.into();
    let metadata = json!({"generateName": format!("{}-dry-run-", cluster.name())});
    let dry_run = create(kube, crate::kind::RESTORE, metadata, spec).await?;
    let checked = finish(kube, &dry_run).await;
    delete(kube, &dry_run).await?;
    Ok(checked?.json["status"].take())
}
