//! Logging, the limit on open files, and shutdown.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Logs text to standard error.
pub fn init_logging(own_crate: &str, level: Level) {
    init_logging_as(own_crate, level, LogFormat::Text);
}

/// Libraries are held to errors: below that, kube quotes the objects that it reads, Secrets among them.
pub(crate) fn init_logging_as(own_crate: &str, level: Level, format: LogFormat) {
    let filter = Targets::new()
        .with_default(Level::ERROR)
        .with_targets([(own_crate, level), ("operator_runtime", level)]);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_ansi(false).with_writer(io::stderr);
    let registry = tracing_subscriber::registry().with(filter);
    match format {
        LogFormat::Text => registry.with(lines).init(),
        LogFormat::Json => registry.with(lines.json().flatten_event(true)).init(),
    }
}

/// A controller keeps a connection to each member, and a container may start with a soft limit of 1,024 files.
pub(crate) fn raise_open_files_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("Can't raise the limit on open files: {error}");
    }
}

/// Whether Kubernetes is reached through a Pod's account.
pub fn is_in_pod() -> bool {
    let is_set = |variable| std::env::var_os(variable).is_some();
    is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG")
}

/// Starts listening at once, and resolves at the first SIGTERM or SIGINT.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
