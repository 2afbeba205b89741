//! `backups`: the snapshots in a cluster's backup locations.

use anyhow::Result;
use jiff::civil::DateTime;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::manager::UnusedManagerFlags;
use crate::object::{count, items, text};
use crate::terminal::{say, size, table, warn};
use crate::{kind, one_off};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster, whose agents read the locations
    #[arg(value_parser = object_name)]
    name: String,
    /// Where to look, such as s3:my-bucket; may be repeated [default: spec.backupStorage, and those of spec.backups]
    #[arg(long, value_delimiter = ',')]
    location: Vec<String>,
    /// Also list the snapshots of other clusters, and of deleted ones
    #[arg(long)]
    all_clusters: bool,
    /// How to print the list
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    _manager: UnusedManagerFlags,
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
    let spec = one_off::spec(json!({"cluster": args.name, "from": {"location": args.location}}));
    let mut snapshots = items(&one_off::ask(kube, &cluster, spec).await?["snapshots"]).to_vec();
    snapshots.retain(|snapshot| args.all_clusters || snapshot["clusterId"] == cluster.status()["managerId"]);
    snapshots.sort_by(|one, other| text(&other["snapshot"]).cmp(text(&one["snapshot"])));

    let row = |snapshot: &Value| {
        let (tag, owner) = (
            text(&snapshot["snapshot"]),
            snapshot["cluster"].as_str().unwrap_or(text(&snapshot["clusterId"])),
        );
        let keyspaces: Vec<_> = items(&snapshot["keyspaces"]).iter().map(text).collect();
        [
            tag.to_owned(),
            taken(tag).map(|at| at.strftime("%F %R UTC").to_string()).unwrap_or_default(),
            size(count(&snapshot["bytes"])),
            count(&snapshot["nodes"]).to_string(),
            owner.strip_prefix(&format!("{}/", kube.namespace)).unwrap_or(owner).to_owned(),
            text(&snapshot["task"]).to_owned(),
            keyspaces.join(","),
        ]
    };
    match args.output {
        Format::Json => say(format!("{:#}", Value::from(snapshots)))?,
        Format::Table if snapshots.is_empty() => {
            let hint =
                if args.all_clusters { "" } else { " for this cluster. --all-clusters lists others' too" };
            warn(format!("No snapshot was found{hint}."));
        }
        Format::Table => {
            let header = ["SNAPSHOT", "TAKEN", "SIZE", "NODES", "CLUSTER", "TASK", "KEYSPACES"];
            say(table(header, snapshots.iter().map(row)))?;
        }
    }
    Ok(())
}
