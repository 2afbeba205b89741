//! Runs a program to its end.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// Discarding terabytes takes minutes.
const DEADLINE: Duration = Duration::from_secs(30 * 60);
const MAX_COMPLAINT_BYTES: usize = 400;

/// Gives what it printed. An error has the end of its complaint.
pub async fn run(program: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<String> {
    run_accepting(&[0], program, arguments).await
}

/// The same for a program that has several good exit statuses.
pub async fn run_accepting(
    statuses: &[i32],
    program: &str,
    arguments: &[impl AsRef<std::ffi::OsStr>],
) -> Result<String> {
    let mut command = Command::new(program);
    // The Node's udev may have no rules for arrays, so mdadm must not wait for it.
    command.args(arguments).env("MDADM_NO_UDEV", "1").stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(DEADLINE, command.output())
        .await
        .with_context(|| format!("{program} does not end"))?;
    let output = output.with_context(|| format!("{program} can't be run"))?;
    let complaint =
        String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let complaint = Vec::from_iter(complaint.split_whitespace()).join(" ");
    let end = &complaint[complaint.ceil_char_boundary(complaint.len().saturating_sub(MAX_COMPLAINT_BYTES))..];
    ensure!(
        output.status.code().is_some_and(|code| statuses.contains(&code)),
        "{program} ended with {}: {end}",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
