//! A TCP connection that starts inside a member's Pod, so that it works on either back end.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::{Join, join};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::Api;

/// The connection ends when this is dropped.
pub struct Tunnel {
    pub stream: Join<ChildStdout, ChildStdin>,
    _kubectl: Child,
}

impl Api {
    /// A refused connection reads as one that was closed at once.
    pub fn tunnel(&self, pod: &str, address: &str, port: u16) -> Result<Tunnel> {
        let mut kubectl = Command::new("kubectl")
            .args(["--namespace", &self.namespace, "exec", "--stdin", pod, "--container", "scylla"])
            .args(["--", "nc", address, &port.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (output, input) =
            kubectl.stdout.take().zip(kubectl.stdin.take()).context("kubectl has no pipes")?;
        Ok(Tunnel { stream: join(output, input), _kubectl: kubectl })
    }
}
