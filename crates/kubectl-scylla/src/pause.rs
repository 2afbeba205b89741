//! `pause`, `resume` and `continue`.

use anyhow::{Context, Result, ensure};
use scylla_api::labels;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
}

pub async fn set(kube: &Connection, Args { name }: Args, paused: bool) -> Result<()> {
    let cluster =
        kube.edit(kind::CLUSTER, &name, |_| Ok(json!({"spec": {"paused": paused.then_some(true)}}))).await?;
    ensure!(
        (cluster.spec()["paused"] == true) == paused,
        "the API server dropped spec.paused. Its CRD is the Go operator's: install this operator's chart"
    );
    Ok(say(match paused {
        true => format!("{cluster} is paused. Its members keep running, and so do Manager's tasks."),
        false => format!("{cluster} is no longer paused."),
    })?)
}

pub async fn continue_rollout(kube: &Connection, Args { name }: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &name).await?;
    let id = cluster.status()["pausedRollout"].as_str().filter(|_| cluster.is_observed());
    let id = id.with_context(|| {
        format!("{cluster} has no paused rollout. `kubectl scylla status` says what it does")
    })?;
    let note = json!({"metadata": {"annotations": {labels::CONTINUE_ROLLOUT: id}}});
    kube.edit(kind::CLUSTER, &name, |_| Ok(note.clone())).await?;
    Ok(say(format!("The rollout of {cluster} goes on."))?)
}
