//! Passes the image's log on, and watches it for a start that has failed.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::sync::Arc;

use reconcile_core::scylla::node::{Failure, LogReader};
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;

/// A longer line is passed on in parts.
const MAX_LINE: u64 = 64 * 1024;

pub struct Log {
    failures: mpsc::Receiver<Failure>,
    last_words: oneshot::Receiver<Failure>,
}

impl Log {
    /// On a thread of its own, since ScyllaDB stalls while nobody takes its lines.
    pub fn follow(output: PipeReader, node: Arc<Node>) -> Self {
        let ((report, failures), (report_end, last_words)) = (mpsc::channel(1), oneshot::channel());
        std::thread::spawn(move || {
            let (mut output, mut reader, mut line) =
                (BufReader::new(output), LogReader::default(), Vec::new());
            while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                _ = io::stdout().write_all(&line);
                let text = String::from_utf8_lossy(&line);
                if let Some(failure) = reader.read(&text, node.has_served(), jiff::Timestamp::now()) {
                    _ = report.try_send(failure);
                }
                line.clear();
            }
            _ = report_end.send(reader.set_up_failure());
        });
        Self { failures, last_words }
    }

    pub async fn failure(&mut self) -> Failure {
        match self.failures.recv().await {
            Some(failure) => failure,
            None => std::future::pending().await,
        }
    }

    /// Waits until the last line is passed on, once the entrypoint has ended. An orphan may hold the
    /// pipe open, so it doesn't wait for long.
    pub async fn end(self) -> Option<Failure> {
        tokio::time::timeout(std::time::Duration::from_secs(2), self.last_words).await.ok()?.ok()
    }
}
