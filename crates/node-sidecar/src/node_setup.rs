//! Waits until the daemons on this Node have prepared it for this container. No controller takes part.

use std::time::{Duration, Instant};

use anyhow::Result;
use reconcile_core::scylla::node_config::{LONGEST_WAIT_WITH_DATA, NodeWait, Unprepared};
use scylla_protocol::node_report::member_id;
use scylla_protocol::{Disk, Phase};

use crate::identity::Identity;
use crate::node::{Node, Stage};

const POLL: Duration = Duration::from_secs(1);

pub async fn wait(identity: &Identity, node: &Node, node_name: &str, pod_uid: &str) {
    let (began, mut wait) = (Instant::now(), NodeWait::default());
    let mut look = async || -> Result<Option<Unprepared>> {
        let own = member_id(pod_uid, procfs::process::Process::myself()?.stat()?.starttime);
        let (daemons, boot_id) =
            (identity.read_daemons(node_name).await?, procfs::sys::kernel::random::boot_id()?);
        Ok(wait.awaited(&daemons, &boot_id, &own, began.elapsed()))
    };
    loop {
        let stage = match look().await {
            Ok(None) => return,
            Ok(Some(Unprepared::Pending(why))) => Stage::Held(Phase::Preparing, why),
            Ok(Some(Unprepared::Failed(why))) => Stage::SetupFailed(why),
            Err(error) => Stage::Held(Phase::Preparing, format!("{error:#}")),
        };
        if let Stage::Held(_, detail) | Stage::SetupFailed(detail) = &stage
            && *node.disk.borrow() == Disk::Data
            && began.elapsed() > LONGEST_WAIT_WITH_DATA
        {
            return tracing::warn!(detail, "Starting ScyllaDB on a Node that is not prepared");
        }
        node.enter(stage);
        tokio::time::sleep(POLL).await;
    }
}
