//! Logging and shutdown.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Logs to standard error. Libraries are held to errors: below that, kube quotes the objects that
/// it reads, Secrets among them.
pub fn init_logging(own_crate: &'static str, level: Level) {
    let filter = Targets::new()
        .with_default(Level::ERROR)
        .with_targets([(own_crate, level), ("operator_runtime", level)]);
    let format = tracing_subscriber::fmt::layer().with_target(false).with_ansi(false).with_writer(io::stderr);
    tracing_subscriber::registry().with(format).with(filter).init();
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
