//! `run`: starts a backup or repair now. Its schedule stays as it is.

use anyhow::{Result, bail};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::manager::{Manager, ManagerFlags};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    name: String,
    /// The task's name. Write backup/NAME or repair/NAME if there is one of each
    task: String,
    /// Follow the run to its end, and fail if it does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    manager: ManagerFlags,
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &args.name).await?;
    let manager = Manager::of(kube, &args.manager, &cluster).await?;
    let mut tasks = manager.tasks().await?;
    tasks.retain(|task| matches!(task.key.kind.as_str(), "backup" | "repair"));
    let titles: Vec<_> =
        tasks.iter().map(|task| format!("{}/{}", task.key.kind.as_str(), task.key.name.as_str())).collect();
    let named = tasks
        .iter()
        .zip(&titles)
        .filter(|(task, title)| task.key.name.as_str() == args.task || **title == args.task);
    let (task, title) = match named.collect::<Vec<_>>()[..] {
        [only] => only,
        [] if titles.is_empty() => {
            bail!("Manager has no backup or repair for {cluster}. Add one to its spec")
        }
        [] => bail!("Manager has no task {:?} for {cluster}. It has: {}", args.task, titles.join(", ")),
        _ => bail!("more than one task has that name. Write backup/{0} or repair/{0}", args.task),
    };

    let earlier_run = if task.is_running() { None } else { Some(manager.start(task).await?) };
    say(if earlier_run.is_some() {
        format!("{title} is started.")
    } else {
        format!("{title} is running already.")
    })?;
    if args.wait {
        let progress = manager.follow_run(task, title, earlier_run.as_deref()).await?;
        let snapshot = progress["snapshot_tag"].as_str().map(|tag| format!(" Its snapshot is {tag}."));
        say(format!("{title} is done.{}", snapshot.unwrap_or_default()))?;
    }
    Ok(())
}
