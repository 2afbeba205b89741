//! Lists Manager's clusters from time to time, and queues ours: those in Kubernetes, and those that only Manager has.

use std::time::Duration;

use operator_runtime::Key;
use operator_runtime::retry::Backoff;
use reconcile_core::scylla::manager;
use tokio::time::Instant;

use crate::controller::Controller;
use crate::writes;

pub async fn for_ever(controller: &Controller) {
    let (Controller { context, installation, settings, .. }, resync) =
        (controller, controller.settings.resync());
    let (mut backoff, mut last_error) = (Backoff::new(Duration::from_secs(1), resync), None);
    // Those that are remembered from an earlier turn as the leader may have been deleted since.
    controller.memory.all(|all| all.keys().for_each(|key| context.queue.wake(key.clone())));
    loop {
        let listing = controller.cluster_list.list(&controller.manager, Some(Instant::now())).await;
        let entries = listing.as_deref().unwrap_or_default();
        let owners = entries.iter().filter_map(|entry| entry.owner(installation));
        // Another operator of this installation may look after the other namespaces.
        let watched = owners.filter(|(namespace, _)| settings.common.watch_namespaces.contains(namespace));
        let registered = watched.map(|(namespace, name)| Key::new(namespace, name));
        registered.chain(context.cache.keys()).for_each(|key| context.queue.wake(key));

        for call in manager::leftovers(entries, installation) {
            match writes::call(controller, &call).await {
                Ok(()) => tracing::info!(?call, "Removed an entry that stands for no cluster"),
                Err(error) => {
                    tracing::warn!(?call, "Can't remove an entry that stands for no cluster: {error}")
                }
            }
        }

        let error = listing.err();
        match &error {
            Some(why) if error != last_error => tracing::warn!("Scylla Manager gives no answer: {why}"),
            Some(_) => {}
            None => backoff.reset(),
        }
        tokio::time::sleep(if error.is_some() { backoff.next_delay() } else { resync }).await;
        last_error = error;
    }
}
