//! The cluster controller's loop, over the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use reconcile_core::scylla::ObjectKey;
use reconcile_core::scylla::cluster::{self, Action, Outcome, Question, World};
use reconcile_core::scylla::observed::{Cluster, Object};
use serde_json::json;

use super::{Model, Store};

fn labelled(store: &Store) -> BTreeMap<ObjectKey, Arc<Object>> {
    let ours = store.objects.iter().filter(|(_, json)| Object::cluster_of(json) == Some("db"));
    ours.map(|(key, json)| (key.clone(), Arc::new(Object::read(key.kind, json)))).collect()
}

impl Model {
    /// Plans once from `cache`, and dies after `max_writes`.
    pub fn reconcile(&mut self, cache: &Store, max_writes: usize) -> Option<()> {
        let cluster = Arc::new(Cluster::read(cache.cluster.as_ref()?));
        let entropy = *blake3::hash(&self.store.version.to_le_bytes()).as_bytes();
        let mut world = World::new(cluster, labelled(cache), &self.sidecar_image, self.now.time(), entropy);
        let mut rounds = 0;
        let plan = loop {
            match cluster::plan(&world) {
                Outcome::Ask(questions) => {
                    questions.into_iter().try_for_each(|question| self.answer(question, &mut world))?
                }
                Outcome::Decided(plan) => break plan,
            }
            rounds += 1;
            assert!(rounds < 20, "the planner keeps asking");
        };
        for step in plan.steps.iter().take(max_writes) {
            self.execute(&step.action)?;
            self.log.push(step.note.message.clone());
        }
        if plan.steps.is_empty() && max_writes > 0 {
            let status = cluster::report(&world, &plan, None).status?;
            self.writes += 1;
            self.store.set_status("cluster-controller", &world.cluster().uid, status);
        }
        Some(())
    }

    fn answer(&self, question: Question, world: &mut World) -> Option<()> {
        let live = |key: &ObjectKey| self.store.get(key.kind, &key.name);
        match question {
            Question::Cluster => world.confirm_cluster(Cluster::read(self.store.cluster.as_ref()?)),
            Question::Everything => {
                world.refresh(Cluster::read(self.store.cluster.as_ref()?), labelled(&self.store))
            }
            Question::Object(key) => {
                world.learn_object(key.clone(), live(&key).map(|json| Object::read(key.kind, json)))
            }
            Question::UserConfig(key) => world.learn_user_config(key.clone(), live(&key).cloned()),
            Question::View { pod, .. } => {
                let view = match self.view_overrides.get(&pod) {
                    Some(Ok(changes)) => {
                        let mut view = json!(self.nodes.view(&self.store, &pod).unwrap());
                        view.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
                        Ok(serde_json::from_value(view).unwrap())
                    }
                    Some(Err(error)) => Err(error.clone()),
                    None => self.nodes.view(&self.store, &pod).ok_or("connection refused".to_owned()),
                };
                world.learn_view(pod, view);
            }
            Question::Warning { uid } => world.learn_warning(uid, None),
            other => panic!("the model can't answer {other:?}"),
        }
        Some(())
    }

    /// `None` is a conflict.
    fn execute(&mut self, action: &Action) -> Option<()> {
        self.writes += 1;
        let store = &mut self.store;
        match action {
            Action::Create(manifest) => (!store.objects.contains_key(&manifest.key))
                .then(|| store.apply(&manifest.key, &manifest.body)),
            // Like the real one, an apply creates whatever version it names.
            Action::Update { manifest, version } => (!store.objects.contains_key(&manifest.key)
                || store.is_at(&manifest.key, version))
            .then(|| store.apply(&manifest.key, &manifest.body)),
            Action::Patch { key, version, patch } => {
                store.is_at(key, version).then(|| store.annotate(key, &patch["metadata"]["annotations"]))
            }
            Action::Delete { key, version, .. } => {
                store.is_at(key, version).then(|| store.remove(key.kind, &key.name))
            }
            other => panic!("the model can't do {other:?}"),
        }
    }
}
