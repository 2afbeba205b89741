//! `restore`: Manager's schema restore, and then its table restore.
//!
//! The two tasks are named after the snapshot, and they are the only record. So the same command
//! takes a restore up wherever it is, from any machine.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use scylla_api::Version;
use serde_json::{Map, Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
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
    /// Begin an earlier restore of this snapshot anew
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
    /// Its task has the only record of the tables' own settings, so the same task begins anew.
    Repeat,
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
        tasks.iter().find(|task| {
            task.key.kind.as_str() == "restore" && task.key.name.as_str() == self.task_name(part)
        })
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
        let is_begun = |task: &Task| {
            task.json["properties"]["continue"] != false || task.status() == "DONE" || task.is_running()
        };
        let is_later_part_begun =
            part == Part::Schema && self.task(Part::Tables, tasks).is_some_and(is_begun);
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
        }
        let (wanted, begun) = (self.properties(part), &task.json["properties"]);
        if self.again {
            let keeps_task = is_unfinished_table_restore(task);
            ensure!(
                !keeps_task || wanted["keyspace"] == begun["keyspace"],
                "Manager can begin the unfinished restore anew only for the same tables. Give the --keyspace that \
                 it had ({}), and restore others once it is done",
                begun["keyspace"]
            );
            return Ok(if keeps_task { Need::Repeat } else { Need::Create });
        }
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

/// Such a restore has dropped views and disabled `tombstone_gc`, and puts them back only as it ends.
fn is_unfinished_table_restore(task: &Task) -> bool {
    task.key.kind.as_str() == "restore"
        && task.json["properties"]["restore_tables"] == true
        && !matches!(task.status(), "NEW" | "DONE")
}

/// A second restore would take the half-restored settings for the tables' own.
fn check_no_other_is_unfinished(args: &Args, tasks: &[Task]) -> Result<()> {
    let is_other =
        |task: &&Task| task.key.name.as_str() != args.task_name(Part::Tables) && !task.is_running();
    let Some(other) = tasks.iter().filter(is_other).find(|task| is_unfinished_table_restore(task)) else {
        return Ok(());
    };
    bail!(
        "the restore of {} is unfinished, and has the only record of the tables' views and tombstone_gc. Finish it \
         first. If it can't be finished, put back what `sctool progress --details restore/{1}` lists, and then \
         delete it with `sctool stop --delete restore/{1}`",
        text(&other.json["properties"]["snapshot_tag"]),
        text(&other.json["id"])
    )
}

/// Those of the locations that hold the snapshot. Manager refuses any other, and picks a snapshot's files
/// by its tag alone.
async fn locate(manager: &Manager, tag: &str, locations: &[String]) -> Result<Vec<String>> {
    let (mut holders, mut clusters) = (Vec::new(), BTreeSet::new());
    for location in locations {
        let mut groups = manager.snapshots(std::slice::from_ref(location), true).await?;
        groups.retain(|group| items(&group["snapshot_info"]).iter().any(|info| info["snapshot_tag"] == tag));
        holders.extend((!groups.is_empty()).then(|| location.clone()));
        clusters.extend(groups.iter().map(|group| text(&group["cluster_id"]).to_owned()));
    }
    ensure!(!holders.is_empty(), "--snapshot: {tag} is not in {}", locations.join(", "));
    ensure!(
        clusters.len() == 1,
        "--snapshot: in {}, the clusters {} each have a snapshot {tag}, and Manager would mix their rows. Give a \
         --location that has only the one, or choose another snapshot",
        holders.join(", "),
        Vec::from_iter(clusters).join(" and ")
    );
    Ok(holders)
}

/// Before 6.0 and 2024.2, a restored schema takes effect only after a restart.
fn needs_restart_after_schema(version: &str) -> bool {
    version
        .parse()
        .map(Version::series)
        .is_ok_and(|series| series < (6, 0) || ((2000, 0)..(2024, 2)).contains(&series))
}

pub async fn run(kube: &Connection, mut args: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &args.name).await?;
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
    args.location = locate(&manager, &args.snapshot, &args.location).await?;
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

    if needs.iter().any(|(_, need)| matches!(need, Need::Create | Need::Repeat | Need::Resume)) {
        if args.only != Some(Part::Schema) {
            check_no_other_is_unfinished(&args, &tasks)?;
        }
        let places = args.location.join(", ");
        say(format!("To restore {tag} from {places} into {}/{}:", kube.namespace, args.name))?;
        for (part, need) in &needs {
            let what = match (need, part) {
                (Need::Create, Part::Schema) => {
                    "create its keyspaces and tables, none of which may exist yet"
                }
                (Need::Create, Part::Tables) | (Need::Repeat, _) => {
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
        match args.task(Part::Tables, &tasks) {
            Some(task) if is_unfinished_table_restore(task) => {
                let is_asked_for = args.only != Some(Part::Schema);
                let mut properties = if is_asked_for {
                    args.properties(Part::Tables)
                } else {
                    task.json["properties"].clone()
                };
                // Stored, so that no later run skips the files that an earlier one had loaded.
                properties["continue"] = false.into();
                manager.update(task, |whole| whole["properties"] = properties).await?;
            }
            Some(task) => manager.delete(task).await?,
            None => {}
        }
        if let Some(task) = args.task(Part::Schema, &tasks).filter(|_| args.only != Some(Part::Tables)) {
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

async fn restore_part(manager: &Manager, args: &Args, part: Part) -> Result<()> {
    let title = format!("Restoring the {}", part.word());
    // Manager doesn't queue runs. It fails a restore that starts beside any of these.
    let need = follow(async || {
        let tasks = manager.tasks().await?;
        let need = args.need(part, &tasks)?;
        let busy = tasks.iter().find(|task| {
            task.is_running() && matches!(task.key.kind.as_str(), "backup" | "repair" | "restore")
        });
        Ok(match busy.filter(|_| matches!(need, Need::Create | Need::Resume)) {
            Some(task) => Progress::Going(format!(
                "{title}: waiting for {}/{} to end",
                task.key.kind.as_str(),
                task.key.name.as_str()
            )),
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
        manager.create(task).await?;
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
        Task::read(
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
    fn an_unfinished_table_restore_keeps_its_task_and_holds_up_any_other() {
        let failed = [task(Part::Tables, "ERROR")];
        assert_eq!(args("--again").need(Part::Tables, &failed).unwrap(), Need::Repeat);
        let error = args("--again --keyspace shop").need(Part::Tables, &failed).unwrap_err().to_string();
        assert!(error.contains("only for the same tables"), "{error}");

        let other = Args { snapshot: "sm_20270101030000UTC".into(), ..args("") };
        assert!(
            check_no_other_is_unfinished(&other, &failed).unwrap_err().to_string().contains("only record")
        );
        check_no_other_is_unfinished(&other, &[task(Part::Tables, "DONE")]).unwrap();
        check_no_other_is_unfinished(&args(""), &failed).unwrap();
    }

    #[test]
    fn only_old_releases_restart_between_the_parts() {
        let versions = ["5.4.9", "2024.1.8", "6.0.0", "2024.2.0", "2026.1.3", "latest"];
        assert_eq!(versions.map(needs_restart_after_schema), [true, true, false, false, false, false]);
    }
}
