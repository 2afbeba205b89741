//! `backups`: the snapshots in a cluster's backup locations.

use anyhow::Result;
use jiff::civil::DateTime;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::manager::{Manager, ManagerFlags, locations};
use crate::object::{count, items, text};
use crate::terminal::{say, size, table, warn};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster, whose agents read the locations
    #[arg(value_parser = object_name)]
    name: String,
    /// Where to look, such as s3:my-bucket; may be repeated [default: those of spec.backups]
    #[arg(long, value_delimiter = ',')]
    location: Vec<String>,
    /// Also list the snapshots of other clusters, and of deleted ones
    #[arg(long)]
    all_clusters: bool,
    /// How to print the list
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    manager: ManagerFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// When a snapshot was taken, in UTC. `None` if this is no snapshot's tag.
pub fn taken(tag: &str) -> Option<DateTime> {
    DateTime::strptime("sm_%Y%m%d%H%M%SUTC", tag).ok()
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &args.name).await?;
    let locations = locations(&cluster, args.location)?;
    let manager = Manager::of(kube, &args.manager, &cluster).await?;
    let tasks = manager.tasks().await?;
    let mut snapshots = Vec::new();
    for group in manager.snapshots(&locations, args.all_clusters).await? {
        let task =
            tasks.iter().find(|task| task.json["id"] == group["task_id"]).map(|task| task.key.name.as_str());
        let keyspaces: Vec<_> = items(&group["units"]).iter().map(|unit| &unit["keyspace"]).collect();
        snapshots.extend(items(&group["snapshot_info"]).iter().map(|info| {
            json!({
                "snapshot": info["snapshot_tag"], "bytes": info["size"], "nodes": info["nodes"], "keyspaces": keyspaces,
                "task": task, "taskId": group["task_id"], "clusterId": group["cluster_id"],
            })
        }));
    }
    snapshots.sort_by(|one, other| text(&other["snapshot"]).cmp(text(&one["snapshot"])));

    let row = |snapshot: &Value| {
        let (tag, owner) = (text(&snapshot["snapshot"]), text(&snapshot["clusterId"]));
        let keyspaces = items(&snapshot["keyspaces"]).iter().map(text);
        let keyspaces: Vec<_> =
            keyspaces.filter(|name| *name != "system" && !name.starts_with("system_")).collect();
        [
            tag.to_owned(),
            taken(tag).map(|at| at.strftime("%F %R UTC").to_string()).unwrap_or_default(),
            size(count(&snapshot["bytes"])),
            count(&snapshot["nodes"]).to_string(),
            if owner == manager.cluster_id { cluster.name() } else { owner }.to_owned(),
            text(&snapshot["task"]).to_owned(),
            keyspaces.join(","),
        ]
    };
    match args.output {
        Format::Json => say(format!("{:#}", Value::from(snapshots)))?,
        Format::Table if snapshots.is_empty() => {
            let hint =
                if args.all_clusters { "" } else { " for this cluster. --all-clusters lists others' too" };
            warn(format!("No snapshot is in {}{hint}.", locations.join(", ")));
        }
        Format::Table => {
            let header = ["SNAPSHOT", "TAKEN", "SIZE", "NODES", "CLUSTER", "TASK", "KEYSPACES"];
            say(table(header, snapshots.iter().map(row)))?;
        }
    }
    Ok(())
}
