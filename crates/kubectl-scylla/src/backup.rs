//! `backup`: a ScyllaBackup.

use anyhow::Result;
use serde_json::json;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::object::{count, text};
use crate::terminal::{say, size};
use crate::{kind, one_off};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
    /// The ScyllaBackup's name [default: the cluster's, and the time]
    #[arg(long = "name", id = "backup_name", value_name = "NAME", value_parser = object_name)]
    backup_name: Option<String>,
    /// Where it goes, such as s3:my-bucket; may be repeated [default: spec.backupStorage, or the first of spec.backups]
    #[arg(long, value_delimiter = ',')]
    location: Vec<String>,
    /// Back up only these keyspaces or tables, such as 'shop.*'; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    keyspace: Vec<String>,
    /// Follow it to its end, and fail if it does
    #[arg(long)]
    wait: bool,
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    kube.get(kind::CLUSTER, &args.name).await?;
    let time = kube.now().await?.strftime("%Y%m%d-%H%M%S");
    let name = args.backup_name.unwrap_or_else(|| format!("{}-{time}", args.name));
    let spec =
        one_off::spec(json!({"cluster": args.name, "location": args.location, "keyspaces": args.keyspace}));
    let backup = one_off::create(kube, kind::BACKUP, json!({"name": name}), spec).await?;
    say(format!("{backup} is created."))?;
    if args.wait {
        let done = one_off::finish(kube, &backup).await?;
        let (tag, bytes) = (text(&done.status()["snapshot"]), count(&done.status()["sizeBytes"]));
        say(format!("{backup} is complete. Its snapshot is {tag}, of {}.", size(bytes)))?;
    }
    Ok(())
}
