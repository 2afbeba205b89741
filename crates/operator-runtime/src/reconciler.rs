//! What a controller implements, and what the runtime does around each reconcile: finalizer, status, events.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use reconcile_core::{Owner, Report};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::Error;
use crate::events::Severity;
use crate::metrics::Scrape;
use crate::object::{Key, Selector};
use crate::queue::Next;

#[allow(async_fn_in_trait, reason = "a controller runs on one thread")]
pub trait Reconciler: Send + Sync + 'static {
    /// The custom resource.
    type Kind: kube::Resource<DynamicType = ()>;
    /// As much of one as is cached.
    type Object: Deref<Target = Owner> + Send + Sync;
    /// This controller's part of its status.
    type Status: Serialize;

    /// It starts the names of the metrics, and of the Lease.
    const OPERATOR: &str;
    /// The program, which is also the field manager of its writes.
    const NAME: &str;
    /// If there is one, it is added before the first reconcile, and stays until [`Self::finalize`] is done.
    const FINALIZER: Option<&str> = None;

    /// It must take any JSON, so that one broken object delays no other.
    fn read(object: &Value) -> Self::Object;

    fn context(&self) -> &Context<Self::Object>;

    /// Keeps the controller's other caches current for ever, for one namespace, or with an empty one for all.
    /// A standby does this too, so that it can take over at once.
    async fn watch(&self, namespace: &str);

    /// Whether those caches can be planned from.
    fn has_listed(&self, namespace: &str) -> bool;

    async fn reconcile(
        self: &Arc<Self>,
        key: &Key,
        object: &Self::Object,
    ) -> Result<Report<Self::Status>, Error>;

    /// For an object that is being deleted: whether it may go. Until then it is still reconciled.
    async fn finalize(&self, _: &Key, _: &Self::Object) -> Result<bool, Error> {
        Ok(true)
    }

    /// For a key that was queued, and has no object in the cache.
    async fn forget(&self, _: &Key) -> Result<(), Error> {
        Ok(())
    }

    /// Runs beside the reconciles, for as long as this replica leads.
    async fn lead(&self) {}

    /// Adds the leader's own metrics.
    fn describe(&self, _: &mut Scrape) {}
}

/// Whether a reconcile in this namespace has all its caches.
pub(crate) fn has_listed(reconciler: &impl Reconciler, namespace: &str) -> bool {
    reconciler.context().cache.has_listed(namespace) && reconciler.has_listed(namespace)
}

/// Watches the reconciled kind for ever, and queues each object that changes.
pub(crate) async fn watch(reconciler: &impl Reconciler, namespace: &str) {
    let (Context { api, cache, queue, .. }, mut generations) = (reconciler.context(), HashMap::new());
    let wake = |key: Key| {
        let is_edit = match cache.get(&key) {
            Some(object) => generations.insert(key.clone(), object.generation) != Some(object.generation),
            None => generations.remove(&key).is_some(),
        };
        if is_edit { queue.wake_afresh(key) } else { queue.wake(key) }
    };
    cache.follow(api, namespace, &Selector::default(), wake).await;
}

pub(crate) async fn reconcile(reconciler: &Arc<impl Reconciler>, key: Key) -> Next {
    if !has_listed(&**reconciler, &key.namespace) {
        return Next::BackOff;
    }
    try_reconcile(reconciler, &key).await.unwrap_or_else(|error| {
        match error {
            Error::Gone => return Next::Forget,
            _ if error.is_conflict() => tracing::debug!(cluster = %key, "{error}"),
            _ => tracing::warn!(cluster = %key, "{error}. It will be tried again."),
        }
        Next::BackOff
    })
}

async fn try_reconcile<R: Reconciler>(reconciler: &Arc<R>, key: &Key) -> Result<Next, Error> {
    let context = reconciler.context();
    let Some(object) = context.cache.get(key) else {
        return reconciler.forget(key).await.map(|()| Next::Forget);
    };
    if let Some(finalizer) = R::FINALIZER {
        let others = || object.finalizers.iter().map(String::as_str).filter(|other| *other != finalizer);
        let finalizers: Option<Vec<_>> = match (object.deleting, others().count() < object.finalizers.len()) {
            (false, false) => Some(others().chain([finalizer]).collect()),
            (true, false) => return Ok(Next::Forget),
            (true, true) => reconciler.finalize(key, &object).await?.then(|| others().collect()),
            (false, true) => None,
        };
        if let Some(finalizers) = finalizers {
            let (objects, patch) = (
                context.api.objects(context.resource, &key.namespace),
                json!({"metadata": {"finalizers": finalizers}}),
            );
            objects
                .patch(&key.name, patch, &object.version)
                .await
                .map_err(|error| error.during("Can't write the finalizers"))?;
            // The watch brings that write back.
            return Ok(Next::Forget);
        }
    }

    let Report { uid, status, new_problems, good_news, recheck_after, backs_off, .. } =
        reconciler.reconcile(key, &object).await?;
    if let Some(status) = status {
        let (resource, metadata) = (context.resource, json!({"name": key.name, "uid": uid}));
        let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
        let written = context.api.objects(resource, &key.namespace).apply_status(&key.name, body).await;
        // If the status can't be written, only the events tell.
        context.publish(key, &uid, Severity::Warning, &new_problems).await;
        context.cache.remember(&written.map_err(|error| error.during("Can't write the status"))?);
        context.publish(key, &uid, Severity::Normal, &good_news).await;
    }
    Ok(if backs_off { Next::BackOff } else { recheck_after.map_or(Next::Forget, Next::After) })
}
