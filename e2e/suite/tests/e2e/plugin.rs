//! Runs the plugin as people do: through kubectl, which finds it on the PATH.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::harness::{Api, settings};

pub fn binary() -> Result<PathBuf> {
    Ok(std::env::var_os("PLUGIN_BINARY").context("PLUGIN_BINARY is not set: run `make e2e`")?.into())
}

/// A command with no input, that has `folder` on its PATH.
pub fn command(program: &str, folder: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH")?));
    command.env("SCYLLA_MANAGER_SERVICE", format!("{}/scylla-manager", settings().manager_namespace));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    Ok(command)
}

fn with_plugin(program: &str) -> Result<Command> {
    command(program, binary()?.parent().context("the plugin is in no folder")?)
}

/// Whether it succeeded, and all that it printed.
pub async fn outcome(child: Child) -> Result<(bool, String)> {
    let ended = tokio::time::timeout(settings().patience * 2, child.wait_with_output()).await;
    let output = ended.context("the plugin did not end")??;
    Ok((output.status.success(), String::from_utf8([output.stdout, output.stderr].concat())?))
}

/// A command that is still running. Dropping it kills it.
pub struct Running {
    _child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub async fn prints(&mut self, words: &str) -> Result<()> {
        let mut seen = String::new();
        while !seen.contains(words) {
            let line = tokio::time::timeout(settings().patience, self.lines.next_line()).await;
            let line = line.ok().transpose()?.flatten();
            seen += &(line.with_context(|| format!("no {words:?} in:\n{seen}"))? + "\n");
        }
        Ok(())
    }
}

impl Api {
    /// `line` is split at its spaces.
    fn spawn_plugin(&self, line: &str) -> Result<Child> {
        let mut kubectl = with_plugin("kubectl")?;
        Ok(kubectl.arg("scylla").args(self.flags()).args(line.split(' ')).spawn()?)
    }

    pub async fn scylla(&self, line: &str) -> Result<String> {
        let (succeeded, output) = outcome(self.spawn_plugin(line)?).await?;
        ensure!(succeeded, "`{line}` failed: {output}");
        Ok(output)
    }

    /// Checks that the command fails, and says all of `words`.
    pub async fn scylla_refuses(&self, line: &str, words: &[&str]) -> Result<()> {
        let (succeeded, output) = outcome(self.spawn_plugin(line)?).await?;
        ensure!(!succeeded && words.iter().all(|word| output.contains(word)), "`{line}` gave: {output}");
        Ok(())
    }

    /// What the dry run prints. It exits with 1 when something would change.
    pub async fn plan(&self, manifest: &Value) -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, manifest.to_string())?;
        Ok(outcome(self.spawn_plugin(&format!("plan -f {}", file.path().display()))?).await?.1)
    }

    pub fn start_scylla(&self, line: &str) -> Result<Running> {
        let mut child = self.spawn_plugin(line)?;
        let lines = BufReader::new(child.stdout.take().context("it has no output")?).lines();
        Ok(Running { _child: child, lines })
    }

    /// Runs the command at a terminal, and types an answer. Gives whether it succeeded.
    pub async fn scylla_answering(&self, line: &str, answer: &str) -> Result<bool> {
        let line = format!("kubectl scylla -n {} {line}", self.namespace);
        let arguments = if cfg!(target_os = "linux") {
            vec!["-qec", &line, "/dev/null"]
        } else {
            vec!["-q", "/dev/null", "sh", "-c", &line]
        };
        let mut child = with_plugin("script")?.args(arguments).stdin(Stdio::piped()).spawn()?;
        let mut keyboard = child.stdin.take().context("it has no input")?;
        keyboard.write_all(format!("{answer}\n").as_bytes()).await?;
        let (succeeded, output) = outcome(child).await?;
        ensure!(output.contains("[y/N]"), "`{line}` did not ask: {output}");
        Ok(succeeded)
    }
}
