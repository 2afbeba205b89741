//! `pause` and `resume`.

use anyhow::{Result, ensure};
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
