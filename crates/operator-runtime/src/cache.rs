//! Watched objects of one kind, kept only as what a planner reads, and grouped by their owner.
//!
//! kube-runtime's store keeps whole objects, which for a fleet takes several times the memory that we allow.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube_runtime::watcher::Event;
use reconcile_core::Resource;
use serde_json::Value;

use crate::api::KubeApi;
use crate::object::{Key, Selector};
use crate::watch::watch;

/// Gives the name of an object's group and what to keep of it, or nothing if it isn't ours.
type Reader<T> = Box<dyn Fn(&Value) -> Option<(String, T)> + Send + Sync>;

pub struct Cache<T> {
    resource: Resource,
    read: Reader<T>,
    /// By the namespace that was listed, which is empty for all. Each watch has versions of its own.
    shards: Mutex<BTreeMap<String, Contents<T>>>,
}

struct Contents<T> {
    groups: BTreeMap<Key, Group<T>>,
    /// Each object's group and resource version.
    places: HashMap<Arc<Key>, (Box<str>, u64)>,
    /// The newest resource version that the watch has delivered.
    watched_up_to: u64,
}

/// Most groups have a few objects, and even the smallest `BTreeMap` takes room for eleven.
type Group<T> = Vec<(Arc<Key>, Arc<T>)>;

fn by_name<T>(group: Option<&Group<T>>) -> BTreeMap<String, Arc<T>> {
    group.into_iter().flatten().map(|(key, object)| (key.name.clone(), Arc::clone(object))).collect()
}

impl<T> Default for Contents<T> {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), places: HashMap::new(), watched_up_to: 0 }
    }
}

/// Versions of one kind compare as numbers. If they ever didn't, all would be 0 and the watch alone
/// would fill the cache.
fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
}

impl<T> Contents<T> {
    /// Stores or removes an object, unless a newer state of it is there. Gives the groups it touched.
    fn put(&mut self, object: &Value, entry: Option<(String, T)>) -> Vec<Key> {
        let (key, version) = (Arc::new(Key::of(object)), version_of(object));
        if self.places.get(&key).is_some_and(|(_, stored)| *stored > version) {
            return Vec::new();
        }
        let group_key = |name: String| Key { namespace: key.namespace.clone(), name };
        let mut touched = Vec::new();
        if let Some(old) = self.places.remove(&key).map(|(group, _)| group_key(group.into())) {
            if let Some(members) = self.groups.get_mut(&old) {
                members.retain(|(other, _)| other.name != key.name);
                if members.is_empty() {
                    self.groups.remove(&old);
                }
            }
            touched.push(old);
        }
        if let Some((group, value)) = entry {
            let members = self.groups.entry(group_key(group.clone())).or_default();
            members.reserve_exact(1);
            members.push((Arc::clone(&key), Arc::new(value)));
            touched.push(group_key(group.clone()));
            self.places.insert(key, (group.into(), version));
        }
        touched.dedup();
        touched
    }

    /// Gives its group, if this very version is stored. That is still news: others' edits came with it.
    fn note_echo(&mut self, object: &Value) -> Option<Key> {
        let (key, version) = (Key::of(object), version_of(object));
        let (group, _) = self.places.get(&key).filter(|(_, stored)| *stored == version && version != 0)?;
        self.watched_up_to = self.watched_up_to.max(version);
        Some(Key { namespace: key.namespace, name: group.to_string() })
    }

    fn put_watched(&mut self, object: &Value, entry: Option<(String, T)>) -> Vec<Key> {
        self.watched_up_to = self.watched_up_to.max(version_of(object));
        self.put(object, entry)
    }
}

impl<T> Cache<T> {
    pub fn new(
        resource: Resource,
        read: impl Fn(&Value) -> Option<(String, T)> + Send + Sync + 'static,
    ) -> Self {
        Self { resource, read: Box::new(read), shards: Mutex::default() }
    }

    fn shards(&self) -> MutexGuard<'_, BTreeMap<String, Contents<T>>> {
        self.shards.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does nothing until the namespace has been listed.
    fn within<R>(&self, namespace: &str, act: impl FnOnce(&mut Contents<T>) -> R) -> Option<R> {
        let mut shards = self.shards();
        let scope = if shards.contains_key(namespace) { namespace } else { "" };
        shards.get_mut(scope).map(act)
    }

    /// The objects of one group, by name.
    pub fn group(&self, key: &Key) -> BTreeMap<String, Arc<T>> {
        self.within(&key.namespace, |contents| by_name(contents.groups.get(key))).unwrap_or_default()
    }

    /// The same, if the group has just these objects, at these resource versions.
    pub fn group_at(
        &self,
        key: &Key,
        versions: &BTreeMap<String, String>,
    ) -> Option<BTreeMap<String, Arc<T>>> {
        self.within(&key.namespace, |contents| {
            let group = by_name(contents.groups.get(key));
            let is_stored = |(name, version): (&String, &String)| {
                let place = contents.places.get(&Key::new(&key.namespace, name));
                place.is_some_and(|(_, stored)| version.parse() == Ok(*stored))
            };
            (group.keys().eq(versions.keys()) && versions.iter().all(is_stored)).then_some(group)
        })?
    }

    /// The key of every group.
    pub fn keys(&self) -> Vec<Key> {
        self.shards().values().flat_map(|contents| contents.groups.keys().cloned()).collect()
    }

    /// The key of every group in one namespace.
    pub fn keys_in(&self, namespace: &str) -> Vec<Key> {
        let first = Key { namespace: namespace.to_owned(), name: String::new() };
        let keys = self.within(namespace, |contents| {
            let onwards = contents.groups.range(first..).map(|(key, _)| key);
            onwards.take_while(|key| key.namespace == namespace).cloned().collect()
        });
        keys.unwrap_or_default()
    }

    /// The object whose group is named after it.
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.within(&key.namespace, |contents| {
            let (_, object) = contents.groups.get(key)?.iter().find(|(own, _)| own.name == key.name)?;
            Some(Arc::clone(object))
        })?
    }

    /// Takes in the answer to a write, so that the next plan needn't wait for the watch.
    pub fn remember(&self, object: &Value) {
        self.within(&Key::of(object).namespace, |contents| {
            // Once the watch is past this version, it may also have delivered the object's deletion.
            if version_of(object) > contents.watched_up_to {
                contents.put(object, (self.read)(object));
            }
        });
    }

    /// Drops an object that we have deleted at `version`. Should it live on, the watch has or brings it.
    pub fn forget(&self, namespace: &str, name: &str, version: &str) {
        let deleted = serde_json::json!({"metadata": {"namespace": namespace, "name": name, "resourceVersion": version}});
        self.within(namespace, |contents| contents.put(&deleted, None));
    }

    pub fn has_listed(&self, namespace: &str) -> bool {
        self.within(namespace, |_| ()).is_some()
    }

    /// Keeps one namespace, or with an empty one all, current for ever, and names each group that may have changed.
    pub async fn follow(
        &self,
        api: &KubeApi,
        scope: &str,
        selector: &Selector,
        mut changed: impl FnMut(Key),
    ) {
        let mut relisted = Contents::default();
        watch(api, self.resource, scope, selector, |event| {
            let touched = match event {
                Event::Apply(object) => self.deliver_new(scope, &object.json),
                Event::Delete(object) => self.deliver(scope, &object.json, None),
                Event::Init => return relisted = Contents::default(),
                Event::InitApply(object) => {
                    return drop(relisted.put_watched(&object.json, (self.read)(&object.json)));
                }
                Event::InitDone => self.replace(scope, std::mem::take(&mut relisted)),
            };
            touched.into_iter().for_each(&mut changed);
        })
        .await;
    }

    /// The echo of our own write is not read again.
    fn deliver_new(&self, scope: &str, object: &Value) -> Vec<Key> {
        let echoed = self.within(scope, |contents| contents.note_echo(object)).flatten();
        echoed.map_or_else(|| self.deliver(scope, object, (self.read)(object)), |group| vec![group])
    }

    fn deliver(&self, scope: &str, object: &Value, entry: Option<(String, T)>) -> Vec<Key> {
        self.within(scope, |contents| contents.put_watched(object, entry)).unwrap_or_default()
    }

    /// What vanished between two lists gets no event, so every group counts as touched.
    fn replace(&self, scope: &str, new: Contents<T>) -> Vec<Key> {
        let mut touched: BTreeSet<_> = new.groups.keys().cloned().collect();
        touched.extend(self.shards().insert(scope.to_owned(), new).unwrap_or_default().groups.into_keys());
        touched.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, group: &str, version: u64) -> Value {
        json!({"metadata": {"namespace": "ns", "name": name, "resourceVersion": version.to_string()}, "group": group})
    }

    fn key(name: &str) -> Key {
        Key { namespace: "ns".into(), name: name.into() }
    }

    fn cache() -> Cache<u64> {
        let cache = Cache::new(Resource::new("v1", "Pod", "pods"), |object| {
            Some((object["group"].as_str()?.into(), version_of(object)))
        });
        cache.replace("ns", Contents::default());
        cache
    }

    fn deliver(cache: &Cache<u64>, object: &Value) -> Vec<Key> {
        cache.deliver_new("ns", object)
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let cache = cache();
        cache.remember(&object("a", "a", 9));
        deliver(&cache, &object("a", "a", 5));
        cache.deliver("ns", &object("a", "a", 6), None);
        assert_eq!(cache.get(&key("a")).as_deref(), Some(&9));
    }

    #[test]
    fn an_echo_is_news_but_is_not_read_again() {
        let cache = cache();
        cache.remember(&object("a", "a", 9));
        let first = cache.get(&key("a")).unwrap();
        assert_eq!(deliver(&cache, &object("a", "a", 9)), [key("a")]);
        assert!(Arc::ptr_eq(&first, &cache.get(&key("a")).unwrap()));
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let cache = cache();
        cache.deliver("ns", &object("a", "a", 9), None);
        cache.remember(&object("a", "a", 8));
        assert_eq!(cache.get(&key("a")), None);
    }

    #[test]
    fn a_group_is_current_only_with_the_same_objects_at_the_same_versions() {
        let cache = cache();
        deliver(&cache, &object("x", "a", 1));
        deliver(&cache, &object("y", "a", 2));
        let is_current = |listed: &[(&str, &str)]| {
            let versions = listed.iter().map(|(name, version)| (name.to_string(), version.to_string()));
            cache.group_at(&key("a"), &versions.collect()).is_some()
        };
        assert!(is_current(&[("x", "1"), ("y", "2")]));
        assert!(!is_current(&[("x", "1"), ("y", "3")]));
        assert!(!is_current(&[("x", "1")]));
        assert!(!is_current(&[("x", "1"), ("y", "2"), ("z", "3")]));
    }

    #[test]
    fn a_relabelled_object_leaves_its_old_group() {
        let cache = cache();
        deliver(&cache, &object("x", "old", 1));
        assert_eq!(deliver(&cache, &object("x", "new", 2)), [key("old"), key("new")]);
        assert_eq!((cache.group(&key("old")).len(), cache.group(&key("new")).len()), (0, 1));
    }

    #[test]
    fn a_relist_reports_what_vanished() {
        let cache = cache();
        deliver(&cache, &object("x", "gone", 1));
        assert_eq!(cache.replace("ns", Contents::default()), [key("gone")]);
    }

    #[test]
    fn each_namespace_is_listed_by_itself() {
        let cache = cache();
        deliver(&cache, &object("a", "a", 1));
        assert!(cache.has_listed("ns") && !cache.has_listed("other"));
        assert_eq!(cache.replace("other", Contents::default()), []);
        assert_eq!((cache.keys_in("ns"), cache.keys_in("other")), (vec![key("a")], vec![]));
    }
}
