//! Builds the world that the planner sees: the caches, and then whatever it asks for.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::{StreamExt, stream};
use operator_runtime::api::{Resource, Selector};
use operator_runtime::cache::Key;
use operator_runtime::http::{CallError, parse_json};
use reconcile_core::scylla::cluster::{Question, World};
use reconcile_core::scylla::observed::{Cluster, Node, Object, Volume};
use reconcile_core::scylla::{Kind, ObjectKey};
use scylla_api::labels;
use scylla_client::Scylla;
use scylla_protocol::{Disk, RingView, ring_view};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Controller;
use crate::caches::resource;

const VIEW_DEADLINE: Duration = Duration::from_secs(5);
const VIEWS_AT_ONCE: usize = 8;

/// A live read found that the cached cluster no longer exists.
#[derive(Debug, thiserror::Error)]
#[error("the ScyllaCluster is gone")]
pub struct Gone;

type Answer = Box<dyn FnOnce(&mut World) + Send>;

impl Controller {
    pub fn cached_world(&self, key: &Key) -> anyhow::Result<World> {
        let cluster = self.caches.clusters.get(key).ok_or(Gone)?;
        let mut entropy = [0; 32];
        getrandom::fill(&mut entropy).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
        let objects = self.caches.objects_of(key);
        let mut world =
            World::new(cluster, objects, &self.settings.sidecar_image, jiff::Timestamp::now(), entropy);
        let namespace = Key { namespace: String::new(), name: key.namespace.clone() };
        world.add_released_volumes(self.caches.released_volumes.group(&namespace).into_values());
        if !self.settings.common.watch_namespaces.are_all() {
            world.confine_to_namespace();
        }
        Ok(world)
    }

    pub async fn answer_all(
        &self,
        key: &Key,
        questions: Vec<Question>,
        world: &mut World,
    ) -> anyhow::Result<()> {
        let is_for_a_pod = |question: &Question| {
            matches!(question, Question::View { .. } | Question::ViewByAgent { .. } | Question::Schema { .. })
        };
        let (for_pods, others): (Vec<_>, Vec<_>) = questions.into_iter().partition(is_for_a_pod);
        // One by one: each further request to the API server takes a TLS connection of its own.
        for question in others {
            self.answer(key, question).await?(world);
        }
        let answers = stream::iter(for_pods).map(|question| self.answer(key, question));
        let mut answers = answers.buffer_unordered(VIEWS_AT_ONCE);
        while let Some(answer) = answers.next().await {
            answer?(world);
        }
        Ok(())
    }

    async fn answer(&self, cluster: &Key, question: Question) -> anyhow::Result<Answer> {
        Ok(match question {
            Question::Everything => {
                let objects = self.list_objects(cluster).await?;
                let cluster = self.read_cluster(cluster).await?;
                Box::new(|world| world.refresh(cluster, objects))
            }
            Question::Cluster => {
                let cluster = self.read_cluster(cluster).await?;
                Box::new(|world| world.learn_cluster(cluster))
            }
            Question::Object(key) => {
                let object = self.read(cluster, &key).await?.map(|json| Object::read(key.kind, &json));
                Box::new(|world| world.learn_object(key, object))
            }
            Question::UserConfig(key) => {
                let object = self.read(cluster, &key).await?;
                Box::new(|world| world.learn_user_config(key, object))
            }
            Question::View { pod, ip } => {
                let view = self.ask_sidecar(cluster, &pod, ip, ring_view::PATH).await;
                Box::new(|world| world.learn_view(pod, view))
            }
            Question::ViewByAgent { pod, ip, token } => {
                let view = ask_agent(ip, token.expose()).await.map_err(|error| format!("its agent: {error}"));
                Box::new(|world| world.learn_view(pod, view))
            }
            Question::Schema { pod, ip } => {
                let versions = self.ask_sidecar(cluster, &pod, ip, ring_view::SCHEMA_PATH).await;
                Box::new(|world| world.learn_schema(pod, versions))
            }
            Question::Certificate(request) => {
                let issued = certificates::issue(&request).map_err(|error| error.to_string());
                Box::new(|world| world.learn_certificate(*request, issued))
            }
            Question::StorageClass(name) => {
                let class =
                    self.api.get(&Resource::new("storage.k8s.io/v1", "StorageClass").at("", &name)).await;
                let class = class.with_context(|| format!("Can't read the StorageClass {name}"))?;
                Box::new(move |world| world.learn_storage_class(name, class.as_ref()))
            }
            Question::Volume(name) => {
                let found = self.api.get(&Resource::new("v1", "PersistentVolume").at("", &name)).await;
                let volume = found
                    .with_context(|| format!("Can't read the volume {name}"))?
                    .as_ref()
                    .map(Volume::read);
                Box::new(|world| world.learn_volume(name, volume))
            }
            Question::AllVolumes => {
                let (resource, all) = (Resource::new("v1", "PersistentVolume"), Selector::default());
                let volumes =
                    self.api.list(&resource, "", &all, Volume::read).await.context("Can't list volumes")?;
                Box::new(|world| world.learn_all_volumes(volumes))
            }
            Question::Node(query) => {
                let selector = match &query.label {
                    Some(label) => Selector::labels(format!("{label}={}", query.value)),
                    None => Selector::fields(format!("metadata.name={}", query.value)),
                };
                let found = self.api.list(&Resource::new("v1", "Node"), "", &selector, Node::read).await;
                let node = found.with_context(|| format!("Can't look for the Node {}", query.value))?.pop();
                Box::new(|world| world.learn_node(query, node))
            }
            Question::Warning { uid } => {
                let warning = self.caches.warnings.latest(&self.api, &cluster.namespace, &uid).await;
                let warning = warning.context("Can't list events")?;
                Box::new(|world| world.learn_warning(uid, warning))
            }
        })
    }

    async fn read(&self, cluster: &Key, key: &ObjectKey) -> anyhow::Result<Option<Value>> {
        let path = resource(key.kind).at(&cluster.namespace, &key.name);
        self.api.get(&path).await.with_context(|| format!("Can't read {key}"))
    }

    async fn read_cluster(&self, key: &Key) -> anyhow::Result<Cluster> {
        let path = Resource::scylla_cluster().at(&key.namespace, &key.name);
        Ok(Cluster::read(&self.api.get(&path).await.context("Can't read the ScyllaCluster")?.ok_or(Gone)?))
    }

    async fn list_objects(&self, cluster: &Key) -> anyhow::Result<BTreeMap<ObjectKey, Arc<Object>>> {
        let selector = Selector::labels(format!("{}={}", labels::MANAGED_SELECTOR, cluster.name));
        let mut objects = BTreeMap::new();
        for &kind in Kind::ALL {
            let read = |json: &Value| (kind.named(Key::of(json).name), Arc::new(Object::read(kind, json)));
            let listed = self.api.list(&resource(kind), &cluster.namespace, &selector, read).await;
            objects.extend(listed.with_context(|| format!("Can't list the cluster's {kind}s"))?);
        }
        Ok(objects)
    }

    async fn ask_sidecar<T: DeserializeOwned>(
        &self,
        cluster: &Key,
        pod: &str,
        ip: IpAddr,
        path: &str,
    ) -> Result<T, String> {
        let answer = if self.settings.reaches_pods_directly() {
            self.http
                .get_json(&format!("http://{}{path}", SocketAddr::new(ip, ring_view::PORT)), VIEW_DEADLINE)
                .await
        } else {
            let body =
                self.api.get_from_pod(&cluster.namespace, pod, ring_view::PORT, path, VIEW_DEADLINE).await;
            body.and_then(|body| parse_json(&body))
        };
        answer.map_err(|error| error.to_string())
    }
}

/// Always directly, since the API server's proxy would not pass the token on.
async fn ask_agent(ip: IpAddr, token: &str) -> Result<RingView, CallError> {
    let scylla = Scylla::behind_agent(ip, token);
    scylla.ping().await?;
    Ok(scylla.read_fully().await.view(Disk::Data))
}
