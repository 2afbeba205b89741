//! Watches the members' readiness probes. Kubernetes takes most of a minute to notice a dead machine, and never
//! notices a partition.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::{StreamExt, stream};
use operator_runtime::Key;
use reconcile_core::scylla::Kind;
use scylla_protocol::ring_view::READY_PATH;
use tokio::time::{MissedTickBehavior, interval};

use crate::answer::call_sidecar;
use crate::controller::Controller;

/// With a view's deadline, these leave `Serving` at most 15 seconds behind.
const PERIOD: Duration = Duration::from_secs(4);
const DEADLINE: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 64;

/// Runs for ever, and queues the cluster of each member whose answer changes.
pub async fn follow(controller: &Controller) {
    let (mut ticks, mut last, hasher) = (interval(PERIOD), HashMap::new(), RandomState::new());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let members = controller.context.cache.keys().into_iter().flat_map(|cluster| {
            let pods = controller.objects.of_kind(&cluster, Kind::Pod).into_iter();
            pods.filter_map(move |(name, pod)| Some((cluster.clone(), name, pod.probe_ip()?)))
        });
        let probes = stream::iter(members).map(|(cluster, pod, ip): (Key, String, _)| async move {
            let answer = call_sidecar(controller, &cluster.namespace, &pod, ip, READY_PATH, DEADLINE).await;
            (cluster, pod, answer.ok())
        });
        // Boxed, or each kept socket's waker would hold on to the memory of a whole call.
        let (mut probes, mut answers) = (probes.map(Box::pin).buffer_unordered(AT_ONCE), HashMap::new());
        while let Some((cluster, pod, answer)) = probes.next().await {
            let (member, answer) = (hasher.hash_one((&cluster, pod)), hasher.hash_one(answer));
            if last.get(&member) != Some(&answer) {
                // Past any backoff, since a refused write must not hide an outage.
                controller.context.queue.wake_afresh(cluster);
            }
            answers.insert(member, answer);
        }
        last = answers;
        controller.sidecars.close_idle();
    }
}
