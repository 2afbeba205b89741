//! Passes ScyllaDB's log on, and watches it for a start that has failed, and for a topology change that is held up.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use reconcile_core::scylla::node::LogReader;
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;

/// A longer line is passed on in parts.
const MAX_LINE: u64 = 64 * 1024;

pub struct Log {
    ignored_settings: mpsc::Receiver<String>,
    reader: oneshot::Receiver<LogReader>,
}

impl Log {
    /// On a thread of its own, since ScyllaDB stalls while nobody takes its lines.
    pub fn follow(output: PipeReader, node: Arc<Node>) -> Self {
        let ((report, ignored_settings), (report_end, reader)) = (mpsc::channel(1), oneshot::channel());
        std::thread::spawn(move || {
            let (mut output, mut reader, mut line) =
                (BufReader::new(output), LogReader::default(), Vec::new());
            while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                _ = io::stdout().write_all(&line);
                let text = String::from_utf8_lossy(&line);
                if let Some(reason) = reader.read(&text, node.has_served()) {
                    _ = report.try_send(reason);
                }
                node.holds_barrier.store(reader.holds_barrier(), Ordering::Relaxed);
                line.clear();
            }
            _ = report_end.send(reader);
        });
        Self { ignored_settings, reader }
    }

    /// Says which setting ScyllaDB is booting without.
    pub async fn ignored_setting(&mut self) -> String {
        match self.ignored_settings.recv().await {
            Some(reason) => reason,
            None => std::future::pending().await,
        }
    }

    /// Waits until the last line is passed on, once ScyllaDB has ended. An orphan may hold the
    /// pipe open, so it doesn't wait for long.
    pub async fn end(self) -> LogReader {
        tokio::time::timeout(std::time::Duration::from_secs(2), self.reader)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    }
}
