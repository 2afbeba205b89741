//! The dry run from files alone.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use reconcile_core::scylla::forecast::{Forecast, Present, forecast, printable, render};
use scylla_api::manifest::{ClusterManifest, Manifests};

/// Prints what the operator would do about a manifest, with no cluster.
///
/// Exits with 0 if nothing would change, 1 if something would, and 2 after an error.
#[derive(Parser)]
#[command(name = "scylla-plan", version)]
struct Cli {
    /// The manifests to apply, or - for standard input
    new: PathBuf,
    /// The manifests that were applied before. Without them, every cluster is new
    #[arg(long, value_name = "OLD")]
    from: Option<PathBuf>,
    /// The format to print
    #[arg(short, long, default_value = "text", value_parser = ["text", "json"])]
    output: String,
}

fn read(path: &Path) -> Result<Manifests> {
    let (mut manifests, name) = (Manifests::default(), path.display().to_string());
    if name == "-" {
        manifests.read("standard input", io::stdin().lock())?;
    } else {
        manifests.read(&name, File::open(path).with_context(|| format!("can't open {name}"))?)?;
    }
    let has_content = !manifests.clusters().is_empty() || !manifests.configs().is_empty();
    ensure!(has_content, "{name} has no ScyllaCluster, ConfigMap or Secret");
    Ok(manifests)
}

/// A manifest with no namespace goes wherever kubectl is pointed, so it fits any.
fn earlier<'a>(old: &'a Manifests, new: &ClusterManifest) -> Option<&'a ClusterManifest> {
    let field = |manifest: &ClusterManifest, name: &str| {
        manifest.object()["metadata"][name].as_str().map(str::to_owned)
    };
    let namesakes = || old.clusters().iter().filter(|old| field(old, "name") == field(new, "name"));
    let namespace = field(new, "namespace");
    let same = namesakes().find(|old| field(old, "namespace") == namespace);
    same.or_else(|| namesakes().find(|old| field(old, "namespace").is_none() || namespace.is_none()))
}

fn run(cli: &Cli) -> Result<bool> {
    ensure!(
        cli.new != Path::new("-") || cli.from.as_ref() != Some(&cli.new),
        "only one of the two can be standard input"
    );
    let (new, now) = (read(&cli.new)?, jiff::Timestamp::now());
    let old = cli.from.as_deref().map(read).transpose()?.unwrap_or_default();
    let mut forecasts = Vec::new();
    // Configs alone are an edit to the clusters that were there.
    let clusters = if new.clusters().is_empty() { old.clusters() } else { new.clusters() };
    ensure!(
        !clusters.is_empty(),
        "{} has no ScyllaCluster. For configs alone, give the cluster with --from",
        cli.new.display()
    );
    for manifest in clusters {
        let present =
            earlier(&old, manifest).map(|earlier| Present::settled(earlier, &old, now)).transpose()?;
        forecasts.push(forecast(manifest, &new, present.unwrap_or_default(), now)?);
    }
    let is_kept =
        |before| clusters.iter().filter_map(|own| earlier(&old, own)).any(|kept| std::ptr::eq(kept, before));
    forecasts.extend(old.clusters().iter().filter(|before| !is_kept(*before)).map(Forecast::of_dropped));
    match writeln!(io::stdout(), "{}", render(&forecasts, cli.output == "json")) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("can't write the plan"),
        _ => Ok(forecasts.iter().any(Forecast::differs)),
    }
}

fn main() -> ExitCode {
    run(&Cli::parse()).map_or_else(
        |error| {
            _ = writeln!(io::stderr(), "{}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        },
        |differs| u8::from(differs).into(),
    )
}
