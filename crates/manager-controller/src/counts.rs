//! The counts of restored rows, which run in the background.

use std::sync::{Arc, OnceLock};

use operator_runtime::Error;
use reconcile_core::scylla::backup::Count;
use scylla_client::Session;
use tokio::task::JoinHandle;

/// Each query's row, or ScyllaDB's refusal of one.
type Rows = Result<Vec<String>, String>;

/// Dropping it ends it.
pub struct Counting {
    id: String,
    rows: Arc<OnceLock<Rows>>,
    task: JoinHandle<()>,
}

impl Counting {
    pub fn begin(count: Count) -> Self {
        let (id, rows) = (count.id.clone(), Arc::new(OnceLock::new()));
        let outcome = Arc::clone(&rows);
        let task = tokio::spawn(async move {
            match read(&count).await {
                Ok(rows) => _ = outcome.set(rows),
                Err(error) => tracing::warn!(restore = count.restore, "{error}. The count will begin anew."),
            }
        });
        Self { id, rows, task }
    }

    /// Whether it is this one, and has not lost its connection.
    pub fn stands_for(&self, count: &Count) -> bool {
        self.id == count.id && (self.rows.get().is_some() || !self.task.is_finished())
    }

    pub fn rows(&self) -> Option<Rows> {
        self.rows.get().cloned()
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn read(count: &Count) -> Result<Rows, Error> {
    let (mut session, mut rows) = (Session::default(), Vec::new());
    let connected = session.read(count.endpoint.clone(), &[]).await;
    connected.map_err(|why| Error::Other(format!("Can't connect to CQL: {why:?}")))?;
    for query in &count.queries {
        match session.scan(query).await? {
            Ok(found) => rows.extend(found),
            Err(words) => return Ok(Err(format!("ScyllaDB refuses `{query}`: {words}"))),
        }
    }
    Ok(Ok(rows))
}
