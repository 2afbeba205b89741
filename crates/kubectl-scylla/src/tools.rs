//! `nodetool`, `cqlsh` and `logs`. Each finds its Pods, and leaves the rest to kubectl.

use std::io::{IsTerminal, stdin};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use scylla_api::labels;

use crate::connection::Connection;
use crate::flags::{KubeFlags, object_name};
use crate::kind;
use crate::object::Object;

/// The commands of nodetool that do the same on any member.
const FOR_ANY_MEMBER: [&str; 10] = [
    "describecluster",
    "describering",
    "excludenode",
    "getendpoints",
    "gossipinfo",
    "help",
    "removenode",
    "ring",
    "status",
    "version",
];

#[derive(clap::Args)]
pub struct Args {
    /// A member, or a ScyllaCluster for any of its ready members
    #[arg(value_parser = object_name)]
    name: String,
    /// The tool's arguments. Put -- before its first flag
    arguments: Vec<String>,
}

#[derive(clap::Args)]
pub struct LogsArgs {
    /// A member, or a ScyllaCluster for all of its members
    #[arg(value_parser = object_name)]
    name: String,
    /// Show the Manager agent's log, not ScyllaDB's
    #[arg(long)]
    agent: bool,
    /// Keep running, and show new lines
    #[arg(short, long)]
    follow: bool,
    /// Show the log from before the container's last restart
    #[arg(short, long)]
    previous: bool,
    /// How many of the last lines to show of each member, or -1 for all
    #[arg(long, default_value_t = 100, allow_negative_numbers = true, value_name = "LINES")]
    tail: i64,
}

/// The Pods that `name` stands for, and whether it is a cluster's.
async fn members(kube: &Connection, name: &str) -> Result<(Vec<Object>, bool)> {
    let is_member = |pod: &Object| pod.label(labels::POD_TYPE) == Some("scylladb-node");
    if let Some(cluster) = kube.find(kind::CLUSTER, &kube.namespace, name).await? {
        let pods: Vec<_> = kube.list_of(&cluster, kind::POD).await?.into_iter().filter(is_member).collect();
        ensure!(!pods.is_empty(), "{cluster} has no Pod. See why with: kubectl scylla status {name}");
        return Ok((pods, true));
    }
    let pod = kube.find(kind::POD, &kube.namespace, name).await?.filter(is_member);
    let pod = pod.with_context(|| {
        format!("there is no ScyllaCluster or member {name} in the namespace {}", kube.namespace)
    })?;
    Ok((vec![pod], false))
}

pub async fn exec(flags: &KubeFlags, tool: &str, Args { name, arguments }: Args) -> Result<ExitCode> {
    let kube = flags.connect().await?;
    let (pods, is_cluster) = members(&kube, &name).await?;
    if let Some(command) = arguments.first().filter(|_| is_cluster && tool == "nodetool") {
        ensure!(
            FOR_ANY_MEMBER.contains(&command.as_str()),
            "`nodetool {command}` is about one member, so name that member, such as {}",
            pods[0].name()
        );
    }
    let pod = pods.iter().find(|pod| !is_cluster || (pod.is_ready() && !pod.is_deleting()));
    let pod =
        pod.with_context(|| format!("no member of {name} is ready. To try one all the same, name it"))?;
    let mut kubectl = kubectl(flags, &kube);
    kubectl.args(["exec", pod.name(), "--container", "scylla"]);
    // nodetool reads no input, and must not swallow that of a script's loop.
    if tool == "cqlsh" {
        kubectl.arg("--stdin").args(stdin().is_terminal().then_some("--tty"));
    }
    run(kubectl.args(["--", tool]).args(arguments))
}

pub async fn logs(flags: &KubeFlags, args: LogsArgs) -> Result<ExitCode> {
    let kube = flags.connect().await?;
    let (pods, is_cluster) = members(&kube, &args.name).await?;
    let mut kubectl = kubectl(flags, &kube);
    kubectl.args(["logs", "--container", if args.agent { "scylla-manager-agent" } else { "scylla" }]);
    kubectl.arg(format!("--tail={}", args.tail));
    kubectl.args(args.follow.then_some("--follow")).args(args.previous.then_some("--previous"));
    if is_cluster {
        let selector =
            format!("--selector={}={},{}=scylladb-node", labels::CLUSTER, args.name, labels::POD_TYPE);
        kubectl.args([
            &selector,
            "--prefix",
            "--ignore-errors",
            &format!("--max-log-requests={}", pods.len()),
        ]);
    } else {
        kubectl.arg(&args.name);
    }
    run(&mut kubectl)
}

fn kubectl(flags: &KubeFlags, kube: &Connection) -> Command {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["--namespace", &kube.namespace]).args(flags.for_kubectl());
    kubectl
}

fn run(kubectl: &mut Command) -> Result<ExitCode> {
    let status = kubectl.status().context("can't run kubectl")?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}
