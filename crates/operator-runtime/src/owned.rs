//! The objects that a controller makes: their caches, and the writes to them. Nobody else's cost memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use kube::api::DeleteParams;
use reconcile_core::{Action, ObjectKey, ObjectKind, Resource};
use serde_json::{Value, json};

use crate::api::KubeApi;
use crate::cache::Cache;
use crate::error::{CallError, Error};
use crate::object::{Key, Selector};
use crate::queue::Queue;

/// Past this many objects of a kind, one list costs less than a request for each.
const MOST_BY_NAME: usize = 9;

pub struct OwnedObjects<K, T> {
    selector: &'static str,
    read: fn(K, &Value) -> T,
    caches: BTreeMap<K, Cache<T>>,
}

impl<K: ObjectKind + Send + Sync + 'static, T: 'static> OwnedObjects<K, T> {
    /// `selector` picks them by their labels. It ends with the label that holds their owner's name.
    pub fn new(kinds: &[K], selector: &'static str, read: fn(K, &Value) -> T) -> Self {
        let cache = |kind: K| {
            Cache::new(kind.resource(), move |object| {
                Some((owner_of(object, selector)?.to_owned(), read(kind, object)))
            })
        };
        Self { selector, read, caches: kinds.iter().map(|&kind| (kind, cache(kind))).collect() }
    }

    /// Watches one namespace, or all, for ever, and queues the owner of each object that changes.
    pub async fn follow(&self, api: &KubeApi, namespace: &str, queue: &Queue) {
        let ours = Selector::labels(self.selector);
        join_all(
            self.caches.values().map(|cache| cache.follow(api, namespace, &ours, |key| queue.wake(key))),
        )
        .await;
    }

    pub fn has_listed(&self, namespace: &str) -> bool {
        self.caches.values().all(|cache| cache.has_listed(namespace))
    }

    /// Those of one owner, as cached.
    pub fn of(&self, owner: &Key) -> BTreeMap<ObjectKey<K>, Arc<T>> {
        let groups = self.caches.iter().map(|(kind, cache)| (*kind, cache.group(owner)));
        groups
            .flat_map(|(kind, group)| {
                group.into_iter().map(move |(name, own)| (ObjectKey::new(kind, name), own))
            })
            .collect()
    }

    /// Those of one owner and one kind, as cached, by name.
    pub fn of_kind(&self, owner: &Key, kind: K) -> BTreeMap<String, Arc<T>> {
        self.caches.get(&kind).map(|cache| cache.group(owner)).unwrap_or_default()
    }

    /// Those of one owner, as the API server has them now.
    pub async fn list(&self, api: &KubeApi, owner: &Key) -> Result<BTreeMap<ObjectKey<K>, Arc<T>>, Error> {
        let mut all = BTreeMap::new();
        for &kind in self.caches.keys() {
            all.extend(self.list_kind(api, owner, kind).await?);
        }
        Ok(all)
    }

    /// Those of `keys` that the owner has now.
    pub async fn read_named(
        &self,
        api: &KubeApi,
        owner: &Key,
        keys: &BTreeSet<ObjectKey<K>>,
    ) -> Result<BTreeMap<ObjectKey<K>, Arc<T>>, Error> {
        let mut all = BTreeMap::new();
        for &kind in self.caches.keys() {
            let named = Vec::from_iter(keys.iter().filter(|key| key.kind == kind));
            if named.len() > MOST_BY_NAME {
                all.extend(self.list_kind(api, owner, kind).await?.filter(|(key, _)| keys.contains(key)));
                continue;
            }
            for key in named {
                let found = self.get(api, &owner.namespace, key).await?;
                let own = found.filter(|json| owner_of(json, self.selector) == Some(&owner.name));
                all.extend(own.map(|json| (key.clone(), Arc::new((self.read)(kind, &json)))));
            }
        }
        Ok(all)
    }

    /// The objects are read whole only if their versions show that the cache lags.
    async fn list_kind(
        &self,
        api: &KubeApi,
        owner: &Key,
        kind: K,
    ) -> Result<impl Iterator<Item = (ObjectKey<K>, Arc<T>)>, Error> {
        let (objects, selector) = (
            api.objects(kind, &owner.namespace),
            Selector::labels(format!("{}={}", self.selector, owner.name)),
        );
        let failure =
            |error: CallError| error.during(format_args!("Can't list its {}", kind.resource().plural));
        let versions = objects.versions(&selector).await.map_err(failure)?;
        let read = |json: Value| Some((Key::of(&json).name, Arc::new((self.read)(kind, &json))));
        let group = match self.caches.get(&kind).and_then(|cache| cache.group_at(owner, &versions)) {
            Some(cached) => cached,
            None => objects.list(&selector, read).await.map_err(failure)?.into_iter().collect(),
        };
        Ok(group.into_iter().map(move |(name, own)| (ObjectKey::new(kind, name), own)))
    }

    /// One by name, whatever its labels.
    pub async fn get(
        &self,
        api: &KubeApi,
        namespace: &str,
        key: &ObjectKey<K>,
    ) -> Result<Option<Value>, Error> {
        let found = api.objects(key.kind, namespace).get(&key.name).await;
        found.map_err(|error| error.during(format_args!("Can't read {key}")))
    }

    /// Gives the object as it is after the write, unless that was to delete it.
    pub async fn execute(
        &self,
        api: &KubeApi,
        namespace: &str,
        action: &Action<K>,
    ) -> Result<Option<Value>, Error> {
        let mut written = execute(api, namespace, action).await?;
        if let Action::Evict { key, .. } = action {
            // Its answer lacks the Pod, and a plan from the cache would read all its evidence to evict it again.
            written = self.get(api, namespace, key).await.unwrap_or_default();
        }
        written
            .as_ref()
            .zip(self.caches.get(&action.key().kind))
            .inspect(|(object, cache)| cache.remember(object));
        Ok(written)
    }
}

/// The same for an object that no cache holds.
pub async fn execute<K: ObjectKind>(
    api: &KubeApi,
    namespace: &str,
    action: &Action<K>,
) -> Result<Option<Value>, Error> {
    let key = action.key();
    let (objects, name) = (api.objects(key.kind, namespace), &key.name);
    let delete = async |uid, version, params| objects.delete(name, uid, version, params).await.map(|()| None);
    let (verb, written) = match action {
        Action::Create(manifest) => ("write", objects.apply_new(name, manifest.body.clone()).await.map(Some)),
        Action::Update { manifest, version } => {
            ("write", objects.apply(name, manifest.body.clone(), Some(version)).await.map(Some))
        }
        Action::Patch { version, patch, .. } => {
            ("write", objects.patch(name, patch.clone(), version).await.map(Some))
        }
        Action::Evict { uid, .. } => ("evict", objects.evict(name, uid).await.map(|()| None)),
        Action::Orphan { uid, version, .. } => ("delete", delete(uid, version, DeleteParams::orphan()).await),
        Action::Delete { uid, version, force, .. } => {
            let params = DeleteParams { grace_period_seconds: force.then_some(0), ..DeleteParams::default() };
            ("delete", delete(uid, version, params).await)
        }
    };
    written.map_err(|error| error.during(format_args!("Can't {verb} {key}")))
}

/// Applies the status of the object with this name and UID.
pub async fn apply_status(
    api: &KubeApi,
    kind: Resource,
    key: &Key,
    uid: &str,
    status: &Value,
) -> Result<Value, Error> {
    let metadata = json!({"name": key.name, "uid": uid});
    let body =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "status": status});
    let written = api.objects(kind, &key.namespace).apply_status(&key.name, body).await;
    written.map_err(|error| error.during(format_args!("Can't write the status of {kind} {}", key.name)))
}

/// Lists the objects that have the owner's name in this field, past any cache.
pub async fn list_naming(
    api: &KubeApi,
    kind: Resource,
    field: &str,
    owner: &Key,
) -> Result<Vec<Value>, Error> {
    let own = Selector::fields(format!("{field}={}", owner.name));
    let listed = api.objects(kind, &owner.namespace).list(&own, Some).await;
    listed.map_err(|error| error.during(format_args!("Can't list its {}", kind.plural)))
}

/// The answer to a write may be an object that the selector would not pick.
fn owner_of<'a>(object: &'a Value, selector: &str) -> Option<&'a str> {
    let (labels, mut requirements) = (&object["metadata"]["labels"], selector.rsplit(','));
    let owner = labels[requirements.next()?].as_str()?;
    requirements
        .all(|pair| pair.split_once('=').is_some_and(|(key, value)| labels[key] == value))
        .then_some(owner)
}
