//! Runs the programs that a user would, and the project's own scripts.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Api, settings};

/// Runs a program in the repository's root and returns its output. An error holds its complaint.
pub async fn run(program: &str, args: &[&str], input: &str) -> Result<String> {
    let shown = format!("`{program} {}`", args.join(" "));
    let mut child = Command::new(program)
        .args(args)
        .current_dir(&settings().root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("starting {shown}"))?;
    let mut stdin = child.stdin.take().context("the child has no input")?;
    let feed = async move { stdin.write_all(input.as_bytes()).await };
    let finish = tokio::time::timeout(settings().patience * 2, child.wait_with_output());
    let (fed, output) = tokio::join!(feed, finish);
    let output = output.with_context(|| format!("{shown} did not end"))??;
    ensure!(output.status.success(), "{shown} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    fed?;
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a script in `hack/`.
pub(super) async fn hack(script: &str, args: &[&str]) -> Result<String> {
    run(&settings().root.join("hack").join(script).to_string_lossy(), args, "").await
}

impl Api {
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_with_input(args, "").await
    }

    /// For `-f -`.
    pub async fn kubectl_with_input(&self, args: &[&str], input: &str) -> Result<String> {
        run("kubectl", &[&self.flags(), args].concat(), input).await
    }

    /// Runs a command in a member's `scylla` container.
    pub async fn exec(&self, pod: &str, command: &[&str]) -> Result<String> {
        self.kubectl(&[&["exec", pod, "--container", "scylla", "--"], command].concat()).await
    }

    /// Paths are relative to the repository's root.
    pub async fn helm(&self, args: &[&str]) -> Result<String> {
        run("helm", &[&["--namespace", &self.namespace], args].concat(), "").await
    }
}
