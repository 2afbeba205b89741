//! `restore`: Manager's schema restore, and then its table restore.
//!
//! The two tasks are named after the snapshot, and they are the only record. So the same command
//! takes a restore up wherever it is, from any machine.

use anyhow::{Context, Result, bail, ensure};
use scylla_api::Version;
use serde_json::{Map, Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind::Kind;
use crate::manager::{Manager, ManagerFlags, Task, locations};
use crate::object::{items, text};
use crate::terminal::{Consent, say};
use crate::wait::{Progress, follow};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster to restore into
    #[arg(value_parser = object_name)]
    name: String,
    /// The snapshot, as `backups` lists it
    #[arg(long, value_name = "TAG", value_parser = tag)]
    snapshot: String,
    /// Where it is, such as s3:my-bucket; may be repeated [default: those of spec.backups]
    #[arg(long, value_delimiter = ',')]
    location: Vec<String>,
    /// Restore only this part
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// Restore the rows of only these keyspaces or tables, such as 'shop.*'; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    keyspace: Vec<String>,
    /// Restore a datacenter's rows into one of another name; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = mapping)]
    dc_mapping: Vec<(String, String)>,
    /// Forget an earlier restore of this snapshot, and begin anew
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    manager: ManagerFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Part {
    Schema,
    Tables,
}

/// What a part still needs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Need {
    Create,
    Resume,
    Follow,
    Nothing,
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

impl Part {
    fn word(self) -> &'static str {
        if self == Self::Schema { "schema" } else { "tables" }
    }
}

impl Args {
    fn parts(&self) -> Vec<Part> {
        self.only.map_or(vec![Part::Schema, Part::Tables], |part| vec![part])
    }

    fn task_name(&self, part: Part) -> String {
        format!("{}-{}", part.word(), self.snapshot)
    }

    fn task<'a>(&self, part: Part, tasks: &'a [Task]) -> Option<&'a Task> {
        tasks.iter().find(|task| task.kind() == "restore" && task.name() == self.task_name(part))
    }

    fn properties(&self, part: Part) -> Value {
        let mut properties = json!({"location": self.location, "snapshot_tag": self.snapshot});
        properties[format!("restore_{}", part.word())] = true.into();
        if part == Part::Tables && !self.keyspace.is_empty() {
            properties["keyspace"] = json!(self.keyspace);
        }
        if part == Part::Tables && !self.dc_mapping.is_empty() {
            let pairs = self.dc_mapping.iter().map(|(from, to)| (from.clone(), json!(to)));
            properties["dc_mapping"] = pairs.collect::<Map<_, _>>().into();
        }
        properties
    }

    fn need(&self, part: Part, tasks: &[Task]) -> Result<Need> {
        let is_later_part_begun = part == Part::Schema && self.task(Part::Tables, tasks).is_some();
        let Some(task) = self.task(part, tasks) else {
            ensure!(
                self.again || !is_later_part_begun,
                "a restore of this snapshot's tables was begun without its schema. Add --only tables to go on \
                 with it, or --again to begin anew"
            );
            return Ok(Need::Create);
        };
        if self.again {
            ensure!(
                !task.is_running() && !self.task(Part::Tables, tasks).is_some_and(Task::is_running),
                "a restore of this snapshot is running. Leave out --again to follow it"
            );
            return Ok(Need::Create);
        }
        let (wanted, begun) = (self.properties(part), &task.0["properties"]);
        if let Some(key) =
            ["location", "keyspace", "dc_mapping"].into_iter().find(|key| wanted[key] != begun[key])
        {
            let flag = key.replace('_', "-");
            let how = if begun[key].is_null() {
                format!("without --{flag}")
            } else {
                format!("with --{flag} {}", begun[key])
            };
            bail!(
                "a restore of this snapshot was begun {how}. Give the same to go on with it, or --again to begin anew"
            );
        }
        Ok(match task.status() {
            "DONE" => Need::Nothing,
            _ if task.is_running() => Need::Follow,
            _ => Need::Resume,
        })
    }
}

/// Before 6.0 and 2024.2, a restored schema takes effect only after a restart.
fn needs_restart_after_schema(version: &str) -> bool {
    version
        .parse()
        .map(Version::series)
        .is_ok_and(|series| series < (6, 0) || ((2000, 0)..(2024, 2)).contains(&series))
}

pub async fn run(kube: &Connection, mut args: Args) -> Result<()> {
    let cluster = kube.get(Kind::CLUSTER, &args.name).await?;
    args.location = locations(&cluster, args.location)?;
    ensure!(
        args.only != Some(Part::Schema) || args.keyspace.is_empty() && args.dc_mapping.is_empty(),
        "--keyspace and --dc-mapping apply to tables, and Manager restores a schema whole"
    );
    ensure!(
        args.only.is_some() || !needs_restart_after_schema(text(&cluster.spec()["version"])),
        "this ScyllaDB must restart between the two parts. Run with --only schema, then `kubectl scylla restart`, \
         then with --only tables"
    );
    let manager = Manager::of(kube, &args.manager, &cluster).await?;
    let (tasks, tag) = (manager.tasks().await?, &args.snapshot);
    let needs = args
        .parts()
        .into_iter()
        .map(|part| Ok((part, args.need(part, &tasks)?)))
        .collect::<Result<Vec<_>>>()?;
    if needs.iter().all(|(_, need)| *need == Need::Nothing) {
        return Ok(say(format!(
            "{tag} has been restored into {cluster} already. --again restores it once more."
        ))?);
    }

    if needs.iter().any(|(_, need)| matches!(need, Need::Create | Need::Resume)) {
        let groups = manager.snapshots(&args.location, true).await?;
        let mut listed = groups.iter().flat_map(|group| items(&group["snapshot_info"]));
        let places = args.location.join(", ");
        ensure!(listed.any(|info| info["snapshot_tag"] == **tag), "--snapshot: {tag} is not in {places}");
        say(format!("To restore {tag} from {places} into {}/{}:", kube.namespace, args.name))?;
        for (part, need) in &needs {
            let what = match (need, part) {
                (Need::Create, Part::Schema) => {
                    "create its keyspaces and tables, none of which may exist yet"
                }
                (Need::Create, Part::Tables) => {
                    "write its rows into the tables, which should be new or truncated"
                }
                (Need::Resume, _) => "go on from where the last run ended",
                (Need::Follow, _) => "running already",
                (Need::Nothing, _) => "done already",
            };
            say(format!("  {}: {what}", part.word()))?;
        }
        args.consent.ask("Restore it?")?;
    }
    if args.again {
        // The later part goes first: left alone, it would pass for the end of the new restore.
        let schema = args.task(Part::Schema, &tasks).filter(|_| args.only != Some(Part::Tables));
        for task in args.task(Part::Tables, &tasks).into_iter().chain(schema) {
            manager.delete(task).await?;
        }
        args.again = false;
    }
    for part in args.parts() {
        let outcome = restore_part(&manager, &args, part).await;
        outcome
            .context("the restore is not finished. The same command, without --again, goes on from here")?;
    }
    Ok(say(format!("{} is restored into {cluster}.", args.snapshot))?)
}

async fn restore_part(manager: &Manager<'_>, args: &Args, part: Part) -> Result<()> {
    let title = format!("Restoring the {}", part.word());
    // Manager doesn't queue runs. It fails a restore that starts beside any of these.
    let need = follow(async || {
        let tasks = manager.tasks().await?;
        let need = args.need(part, &tasks)?;
        let busy = tasks
            .iter()
            .find(|task| task.is_running() && matches!(task.kind(), "backup" | "repair" | "restore"));
        Ok(match busy.filter(|_| matches!(need, Need::Create | Need::Resume)) {
            Some(task) => {
                Progress::Going(format!("{title}: waiting for {}/{} to end", task.kind(), task.name()))
            }
            None => Progress::Done(need),
        })
    })
    .await?;
    if need == Need::Nothing {
        return Ok(());
    }
    if need == Need::Create {
        // With no start date it runs at once. With no retries, only a person starts it again.
        let task = json!({
            "type": "restore", "name": args.task_name(part), "enabled": true,
            "schedule": {"num_retries": 0}, "properties": args.properties(part),
        });
        manager.create(&task).await?;
    }
    let tasks = manager.tasks().await?;
    let task = args.task(part, &tasks).context("its task is gone from Manager")?;
    let earlier_run = if need == Need::Resume { Some(manager.start(task, true).await?) } else { None };
    manager.follow_run(task, &title, earlier_run.as_deref()).await?;
    Ok(say(format!("{title}: done"))?)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn args(more: &str) -> Args {
        let line = format!("plugin restore db --snapshot sm_20260101030000UTC --location s3:b {more}");
        match crate::Cli::parse_from(line.split_whitespace()).command {
            crate::Command::Restore(args) => args,
            _ => unreachable!(),
        }
    }

    fn task(part: Part, status: &str) -> Task {
        let args = args("");
        Task(
            json!({"type": "restore", "name": args.task_name(part), "status": status, "properties": args.properties(part)}),
        )
    }

    #[test]
    fn a_part_is_taken_up_where_manager_has_it() {
        assert_eq!(args("").need(Part::Tables, &[task(Part::Schema, "DONE")]).unwrap(), Need::Create);
        for (status, need) in [
            ("NEW", Need::Resume),
            ("RUNNING", Need::Follow),
            ("ERROR", Need::Resume),
            ("STOPPED", Need::Resume),
            ("ABORTED", Need::Resume),
            ("DONE", Need::Nothing),
        ] {
            assert_eq!(args("").need(Part::Tables, &[task(Part::Tables, status)]).unwrap(), need, "{status}");
        }
        assert_eq!(args("--again").need(Part::Tables, &[task(Part::Tables, "DONE")]).unwrap(), Need::Create);
    }

    #[test]
    fn another_restore_of_the_same_snapshot_is_not_taken_for_this_one() {
        for (more, part, status, words) in [
            ("--keyspace shop", Part::Tables, "DONE", "without --keyspace"),
            ("--dc-mapping a=b", Part::Tables, "ERROR", "without --dc-mapping"),
            ("--location s3:c", Part::Tables, "ERROR", r#"with --location ["s3:b"]"#),
            ("--again", Part::Tables, "RUNNING", "is running"),
            ("", Part::Schema, "DONE", "--only tables"),
        ] {
            let error = args(more).need(part, &[task(Part::Tables, status)]).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn only_old_releases_restart_between_the_parts() {
        let versions = ["5.4.9", "2024.1.8", "6.0.0", "2024.2.0", "2026.1.3", "latest"];
        assert_eq!(versions.map(needs_restart_after_schema), [true, true, false, false, false, false]);
    }
}
