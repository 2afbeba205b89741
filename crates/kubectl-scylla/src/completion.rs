//! Shell completion: scripts for `kubectl-scylla`, and answers for kubectl's own completion.
//!
//! kubectl runs `kubectl_complete-scylla` with the words so far, the unfinished one last. It reads
//! one candidate a line, and then a directive.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Command, FromArgMatches};
use operator_runtime::Selector;
use scylla_api::labels;

use crate::flags::KubeFlags;
use crate::kind;
use crate::object::{items, text};
use crate::terminal::say;

const PROGRAM: &str = "kubectl_complete-scylla";
const OFFER_FILES: &str = ":0";
const OFFER_NO_FILES: &str = ":4";
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn print_script(args: &Args, mut root: Command) -> std::io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "kubectl-scylla", &mut script);
    std::io::stdout().write_all(&script)
}

/// The words to complete, if this was run through a link of kubectl's name or with `__complete`.
pub fn words_from_kubectl() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let is_link = Path::new(&words.next()?).file_stem()? == PROGRAM;
    (is_link || words.next()? == "__complete").then(|| words.collect())
}

pub async fn answer_kubectl(words: &[String], mut root: Command) -> Result<()> {
    let (last, before) = words.split_last().map_or(("", &[][..]), |(last, before)| (last, before));
    root.build();
    let place = Place::after(&root, before);
    let flag_with_value = last.split_once('=').and_then(|(flag, value)| Some((place.flag(flag)?, value)));
    let (argument, start) = match flag_with_value {
        Some((flag, value)) => (Some(flag), value),
        None if place.open_flag.is_none() && last.starts_with('-') => (None, last),
        None => (place.open_flag.or(place.command.get_positionals().nth(place.positionals.len())), last),
    };
    let mut candidates: Vec<String> = match argument {
        Some(argument) if argument.get_possible_values().is_empty() => {
            let looked_up = tokio::time::timeout(PATIENCE, look_up(argument.get_id().as_str(), &place)).await;
            looked_up.ok().and_then(Result::ok).unwrap_or_default()
        }
        Some(argument) => {
            argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()
        }
        None if last.starts_with('-') => {
            place.command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect()
        }
        None => place.command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
    };
    candidates.retain(|candidate| candidate.starts_with(start));
    let is_file =
        argument.and_then(Arg::get_value_names).is_some_and(|names| names.iter().any(|it| it == "FILE"));
    candidates.push(if is_file { OFFER_FILES } else { OFFER_NO_FILES }.to_owned());
    Ok(say(candidates.join("\n"))?)
}

/// Where on the command line the unfinished word is.
struct Place<'a> {
    command: &'a Command,
    positionals: Vec<&'a str>,
    /// A flag that still lacks its value.
    open_flag: Option<&'a Arg>,
    /// kubectl's own flags among the words, with their values.
    kube_words: Vec<&'a str>,
}

impl<'a> Place<'a> {
    fn after(root: &'a Command, words: &'a [String]) -> Self {
        let mut place =
            Self { command: root, positionals: Vec::new(), open_flag: None, kube_words: Vec::new() };
        for word in words {
            let flag = place.open_flag.take().or_else(|| {
                let flag = place.flag(word)?;
                let is_bare = !word.contains('=') && (word.starts_with("--") || word.len() == 2);
                let needs_value = flag.get_action().takes_values() && !flag.is_require_equals_set();
                place.open_flag = Some(flag).filter(|_| is_bare && needs_value);
                Some(flag)
            });
            match (flag, place.command.find_subcommand(word)) {
                (Some(flag), _) => place.kube_words.extend(flag.is_global_set().then_some(word.as_str())),
                (None, Some(command)) => place.command = command,
                (None, None) => place.positionals.push(word),
            }
        }
        if place.open_flag.is_some_and(Arg::is_global_set) {
            place.kube_words.pop();
        }
        place
    }

    fn flag(&self, word: &str) -> Option<&'a Arg> {
        let name = word.strip_prefix('-')?.split('=').next()?;
        self.command.get_arguments().find(|flag| match name.strip_prefix('-') {
            Some(long) => flag.get_long() == Some(long),
            None => flag.get_short().is_some_and(|short| name.starts_with(short)),
        })
    }
}

/// The names that exist for the argument of this ID.
async fn look_up(id: &str, place: &Place<'_>) -> Result<Vec<String>> {
    let parser = <KubeFlags as clap::Args>::augment_args(Command::new(PROGRAM).no_binary_name(true));
    let flags = KubeFlags::from_arg_matches(&parser.try_get_matches_from(&place.kube_words)?)?;
    let names = async |kind, selector: String| {
        let kube = flags.connect().await?;
        let namespace = if kind == kind::NAMESPACE { "" } else { &kube.namespace };
        let found = kube.list(kind, namespace, &Selector::labels(selector)).await?;
        anyhow::Ok(found.iter().map(|object| object.name().to_owned()).collect())
    };
    match (id, place.positionals.first()) {
        ("context", _) => Ok(flags.read_kubeconfig()?.contexts.into_iter().map(|it| it.name).collect()),
        ("namespace", _) => names(kind::NAMESPACE, String::new()).await,
        ("name", _) => names(kind::CLUSTER, String::new()).await,
        ("member", _) => names(kind::SERVICE, format!("{}=member", labels::SERVICE_TYPE)).await,
        ("rack" | "task", Some(cluster)) => {
            let cluster = flags.connect().await?.get(kind::CLUSTER, cluster).await?;
            let tasks = ["backups", "repairs"].map(|list| items(&cluster.spec()[list])).concat();
            let entries = if id == "rack" { cluster.racks() } else { &tasks };
            Ok(entries.iter().map(|entry| text(&entry["name"]).to_owned()).collect())
        }
        _ => Ok(Vec::new()),
    }
}
