//! `restore`: a dry run, a question, and then a ScyllaRestore.
//!
//! The object is named after what it restores. So the same command takes a restore up wherever it is, from any
//! machine.

use anyhow::{Result, ensure};
use reconcile_core::Fingerprint;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::manager::UnusedManagerFlags;
use crate::object::{Object, count, items, text};
use crate::terminal::{Consent, say, size};
use crate::{kind, one_off};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// The ScyllaCluster to restore into
    #[arg(value_parser = object_name)]
    name: String,
    /// The snapshot, as `backups` lists it
    #[arg(long, value_name = "TAG", value_parser = tag, group = "source")]
    snapshot: Option<String>,
    /// The snapshot of this ScyllaBackup
    #[arg(long, value_name = "NAME", value_parser = object_name, group = "source")]
    backup: Option<String>,
    /// Where it is, such as s3:my-bucket; may be repeated [default: spec.backupStorage, and those of spec.backups]
    #[arg(long, value_delimiter = ',')]
    location: Vec<String>,
    /// Restore only the schema, or only rows into the tables that exist
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// What to do about a table that exists [default: refuse, or with --only tables, merge]
    #[arg(long, value_name = "POLICY")]
    existing_tables: Option<ExistingTables>,
    /// Restore only these keyspaces or tables, such as 'shop.*'; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    keyspace: Vec<String>,
    /// Restore a datacenter's rows into one of another name; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = mapping)]
    dc_mapping: Vec<(String, String)>,
    /// Begin an earlier restore of this snapshot anew
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    _manager: UnusedManagerFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Schema,
    Tables,
}

/// The names are those of `spec.existingTables`.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ExistingTables {
    Refuse,
    Skip,
    Truncate,
    Merge,
}

fn tag(text: &str) -> Result<String, &'static str> {
    crate::backups::taken(text)
        .map(|_| text.to_owned())
        .ok_or("a snapshot's tag looks like sm_20260131235959UTC")
}

fn mapping(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    pair.map(|(from, to)| (from.to_owned(), to.to_owned())).ok_or("write two datacenters, such as old=new")
}

impl Args {
    fn spec(&self) -> Value {
        let merge = (self.only == Some(Part::Tables)).then_some(ExistingTables::Merge);
        one_off::spec(json!({
            "cluster": self.name,
            "from": {"snapshot": self.snapshot, "backup": self.backup, "location": self.location},
            "keyspaces": self.keyspace,
            "datacenters": Value::from_iter(self.dc_mapping.iter().cloned()),
            "schemaOnly": self.only == Some(Part::Schema),
            "existingTables": self.existing_tables.or(merge).map(|policy| format!("{policy:?}")),
        }))
    }
}

/// A cluster of the same name that is made anew has not had the restore.
fn name_for(cluster: &Object, spec: &Value) -> String {
    let hash = Fingerprint::of(&json!([cluster.uid(), spec])).to_string();
    format!("{}-restore-{}", cluster.name(), &hash[..8])
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let (cluster, spec) = (kube.get(kind::CLUSTER, &args.name).await?, args.spec());
    let name = name_for(&cluster, &spec);
    let restore = match kube.find(kind::RESTORE, &kube.namespace, &name).await? {
        Some(earlier) if args.again => {
            let is_running = earlier.status()["phase"] == "Running" && !earlier.is("Stalled");
            ensure!(!is_running, "{earlier} is running. Leave out --again to follow it");
            if !earlier.is("Ready") {
                args.consent.ask(&format!("Give up {earlier}, which is unfinished?"))?;
            }
            one_off::delete(kube, &earlier).await?;
            begin(kube, &args, &cluster, &name, spec).await?
        }
        Some(earlier) if earlier.is("Ready") => {
            let tag = text(&earlier.status()["snapshot"]);
            return Ok(say(format!(
                "{tag} has been restored into {cluster} already. --again restores it once more."
            ))?);
        }
        Some(earlier) if earlier.status()["phase"] == "Failed" => {
            args.consent.ask(&format!("Go on with {earlier} from where its last run has ended?"))?;
            let retry = |now: &Object| Ok(json!({"spec": {"retries": count(&now.status()["failures"])}}));
            kube.edit(kind::RESTORE, &name, retry).await?
        }
        Some(earlier) => earlier,
        None => begin(kube, &args, &cluster, &name, spec).await?,
    };
    say(format!("Following {restore}. It goes on if this command ends. To give it up, delete it."))?;
    let done = one_off::finish(kube, &restore).await?;
    Ok(say(format!("{} is restored into {cluster}.", text(&done.status()["snapshot"])))?)
}

async fn begin(kube: &Connection, args: &Args, cluster: &Object, name: &str, spec: Value) -> Result<Object> {
    let checked = one_off::ask(kube, cluster, spec.clone()).await?;
    let filter = if args.keyspace.is_empty() {
        "every keyspace".to_owned()
    } else {
        format!("only {}", args.keyspace.join(", "))
    };
    say(format!(
        "To restore {filter} ({}) into {}/{}:",
        size(count(&checked["sizeBytes"])),
        kube.namespace,
        args.name
    ))?;
    items(&checked["steps"]).iter().try_for_each(|step| say(format!("  {}", text(step))))?;
    args.consent.ask("Restore it?")?;
    one_off::create(kube, kind::RESTORE, json!({"name": name}), spec).await
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn flags_become_the_spec_and_overwrite_nothing_unasked() {
        let spec = |more: &str| {
            let line =
                format!("plugin restore db --snapshot sm_20260101030000UTC --manager-url http://x {more}");
            let crate::Command::Restore(args) = crate::Cli::parse_from(line.split_whitespace()).command
            else {
                unreachable!()
            };
            args.spec()
        };
        let from = json!({"snapshot": "sm_20260101030000UTC"});
        assert_eq!(spec(""), json!({"cluster": "db", "from": from}));
        assert_eq!(spec("--only schema"), json!({"cluster": "db", "from": from, "schemaOnly": true}));
        assert_eq!(
            spec("--only tables --keyspace a,b --dc-mapping x=y"),
            json!({"cluster": "db", "from": from, "existingTables": "Merge", "keyspaces": ["a", "b"], "datacenters": {"x": "y"}})
        );
        assert_eq!(spec("--only tables --existing-tables truncate")["existingTables"], "Truncate");
    }
}
