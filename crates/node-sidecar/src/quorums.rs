//! Which keyspaces lack a quorum. Counting may take minutes, and the controller asks often and can't wait, so it
//! runs in the background and its answer is kept.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};

use crate::node::Node;

const PATIENCE: Duration = Duration::from_secs(2);
const SHORTEST_USE: Duration = Duration::from_secs(5);

static LAST: LazyLock<watch::Sender<Option<Count>>> = LazyLock::new(watch::Sender::default);
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

struct Count {
    hosts: Vec<String>,
    keyspaces: Result<Vec<String>, String>,
    expires: Instant,
}

/// The keyspaces that lack one without `hosts`.
pub async fn lost(node: &Arc<Node>, hosts: Vec<String>) -> Result<Vec<String>, String> {
    let (mut last, now) = (LAST.subscribe(), Instant::now());
    let is_fresh =
        |count: &Option<Count>| count.as_ref().is_some_and(|it| it.hosts == hosts && it.expires > now);
    if !is_fresh(&last.borrow())
        && let Ok(turn) = ONE_AT_A_TIME.try_lock()
    {
        let (node, hosts) = (Arc::clone(node), hosts.clone());
        tokio::spawn(async move {
            LAST.send_replace(Some(count(&node, hosts).await));
            drop(turn);
        });
    }
    _ = timeout(PATIENCE, last.wait_for(is_fresh)).await.map(drop);
    let known =
        last.borrow().as_ref().filter(|count| count.hosts == hosts).map(|count| count.keyspaces.clone());
    known.unwrap_or_else(|| Err("it is still reading where the replicas are".to_owned()))
}

async fn count(node: &Node, hosts: Vec<String>) -> Count {
    let (began, view) = (Instant::now(), node.full_view().await);
    let foreign =
        view.hosts().iter().filter(|host| host.foreign).filter_map(|host| host.address.parse().ok());
    let foreign: Vec<_> = foreign.collect();
    let keyspaces = node.scylla.lost_quorums(&hosts, &foreign).await.map_err(|error| error.to_string());
    // So that ScyllaDB spends at most a tenth of its time on this.
    Count { hosts, keyspaces, expires: Instant::now() + SHORTEST_USE.max(began.elapsed() * 10) }
}
