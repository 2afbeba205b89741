//! Answers the planner's questions.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::{StreamExt, stream};
use operator_runtime::api::KubeApi;
use operator_runtime::http::{encode, parse_json};
use operator_runtime::{CallError, Error, Key, Selector, resource};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::cluster::{Question, World};
use reconcile_core::scylla::observed::{Cluster, Node, NodeQuery, Object, Volume};
use scylla_api::k8s_openapi::api::{core::v1 as core, storage::v1 as storage};
use scylla_client::Scylla;
use scylla_protocol::{Disk, RingView, ring_view, security};
use serde::de::DeserializeOwned;

use crate::controller::Controller;

const VIEW_DEADLINE: Duration = Duration::from_secs(5);
/// A cluster may have thousands of tables.
const REPLICAS_DEADLINE: Duration = Duration::from_secs(120);
/// The sidecar connects to each member.
const PROBES_DEADLINE: Duration = Duration::from_secs(60);
/// Each member of a dead zone takes a whole deadline.
const VIEWS_AT_ONCE: usize = 32;

type Answer = Box<dyn FnOnce(&mut World)>;

pub async fn answer_all(
    controller: &Controller,
    key: &Key,
    questions: Vec<Question>,
    world: &mut World,
) -> Result<(), Error> {
    let is_for_a_pod = |question: &Question| {
        matches!(question, Question::View { .. } | Question::ViewByAgent { .. } | Question::Schema { .. })
    };
    let (for_pods, others): (Vec<_>, Vec<_>) = questions.into_iter().partition(is_for_a_pod);
    let is_for_steps = !world.is_cached();
    if world.needs_fresh_configs() {
        controller.user_configs.expire(key);
    }
    // One by one: each further request to the API server takes a TLS connection of its own.
    for question in others {
        answer(controller, key, question, is_for_steps).await?(world);
    }
    // Boxed, or each kept socket's waker would hold on to the memory of a whole call.
    let mut answers = stream::iter(for_pods)
        .map(|question| Box::pin(answer(controller, key, question, is_for_steps)))
        .buffer_unordered(VIEWS_AT_ONCE);
    while let Some(answer) = answers.next().await {
        answer?(world);
    }
    Ok(())
}

/// `is_for_steps` is whether steps may be taken on the answer.
async fn answer(
    controller: &Controller,
    cluster: &Key,
    question: Question,
    is_for_steps: bool,
) -> Result<Answer, Error> {
    let (api, objects, namespace) = (&controller.context.api, &controller.objects, &cluster.namespace);
    let read_cluster =
        async || Ok::<_, Error>(Cluster::read(&controller.context.get(cluster).await?.ok_or(Error::Gone)?));
    Ok(match question {
        Question::Everything => {
            let (objects, cluster) = (objects.list(api, cluster).await?, read_cluster().await?);
            Box::new(|world| world.refresh(cluster, objects))
        }
        Question::Named(keys) => {
            let (found, cluster) = (objects.read_named(api, cluster, &keys).await?, read_cluster().await?);
            Box::new(|world| world.refresh_named(cluster, keys, found))
        }
        Question::Cluster => {
            let cluster = read_cluster().await?;
            Box::new(|world| world.learn_cluster(cluster))
        }
        Question::Object(key) => {
            let object = objects.get(api, namespace, &key).await?.map(|json| Object::read(key.kind, &json));
            Box::new(|world| world.learn_object(key, object))
        }
        Question::UserConfig(key) => {
            let config =
                controller.user_configs.read(cluster, &key, objects.get(api, namespace, &key)).await?;
            Box::new(|world| world.learn_user_config(key, config))
        }
        Question::View { pod, ip } => {
            let view = ask_sidecar(controller, namespace, &pod, ip, ring_view::PATH, VIEW_DEADLINE)
                .await
                .map_err(|error| error.to_string());
            Box::new(|world| world.learn_view(pod, view))
        }
        Question::ViewByAgent { pod, ip, token } => {
            let view = ask_agent(ip, token.expose()).await.map_err(|error| format!("its agent: {error}"));
            Box::new(|world| world.learn_view(pod, view))
        }
        Question::Schema { pod, ip } => {
            let versions =
                ask_sidecar(controller, namespace, &pod, ip, ring_view::SCHEMA_PATH, VIEW_DEADLINE)
                    .await
                    .map_err(|error| error.to_string());
            Box::new(|world| world.learn_schema(pod, versions))
        }
        Question::LastReplicas { pod, ip, hosts, token } => {
            let path = with_hosts(ring_view::LAST_REPLICAS_PATH, &hosts);
            let found =
                match (ask_sidecar(controller, namespace, &pod, ip, &path, REPLICAS_DEADLINE).await, token) {
                    // The Go operator's sidecar lacks the route, and so does that of an earlier release.
                    (Err(error), Some(token)) if error.is_not_found() => {
                        let scylla = Scylla::behind_agent(ip, token.expose());
                        let found =
                            tokio::time::timeout(REPLICAS_DEADLINE, scylla.last_replicas(&hosts)).await;
                        found.unwrap_or(Err(CallError::Timeout(REPLICAS_DEADLINE)))
                    }
                    (found, _) => found,
                };
            Box::new(|world| world.learn_last_replicas(pod, hosts, found.map_err(|error| error.to_string())))
        }
        Question::Quorums { pod, ip, hosts } => {
            let path = with_hosts(ring_view::QUORUMS_PATH, &hosts);
            let lost = ask_sidecar(controller, namespace, &pod, ip, &path, VIEW_DEADLINE).await;
            Box::new(|world| world.learn_quorums(hosts, lost.map_err(|error| error.to_string())))
        }
        Question::Outage { pod, ip, hosts } => {
            let path = with_hosts(ring_view::OUTAGE_PATH, &hosts);
            let outage = ask_sidecar(controller, namespace, &pod, ip, &path, REPLICAS_DEADLINE).await;
            Box::new(|world| world.learn_outage(hosts, outage.map_err(|error| error.to_string())))
        }
        Question::Replication { pod, ip } => {
            let found =
                ask_sidecar(controller, namespace, &pod, ip, ring_view::REPLICATION_PATH, VIEW_DEADLINE)
                    .await;
            Box::new(|world| world.learn_replication(found.map_err(|error| error.to_string())))
        }
        Question::Topology { ip, token } => {
            let topology = Scylla::behind_agent(ip, token.expose()).topology().await;
            Box::new(move |world| {
                world.learn_topology(topology.ok_or("its agent gives no answer".to_owned()))
            })
        }
        Question::Clients { pod, ip } => {
            let clients =
                ask_sidecar(controller, namespace, &pod, ip, security::CLIENTS_PATH, PROBES_DEADLINE).await;
            Box::new(|world| world.learn_clients(clients.map_err(|error| error.to_string())))
        }
        Question::ForeignLinks { pod, ip } => {
            let links =
                ask_sidecar(controller, namespace, &pod, ip, security::FOREIGN_LINKS_PATH, PROBES_DEADLINE)
                    .await;
            Box::new(|world| world.learn_foreign_links(links.map_err(|error| error.to_string())))
        }
        Question::Certificate(request) => {
            let issued = certificates::issue(&request).map_err(|error| error.to_string());
            Box::new(|world| world.learn_certificate(*request, issued))
        }
        Question::StorageClass(name) => {
            let class = api.objects(resource::<storage::StorageClass>(), "").get(&name).await;
            let class =
                class.map_err(|error| error.during(format_args!("Can't read the StorageClass {name}")))?;
            Box::new(move |world| world.learn_storage_class(name, class.as_ref()))
        }
        Question::Volume(name) => {
            let read = async {
                Ok(objects
                    .get(api, "", &Kind::PersistentVolume.named(&name))
                    .await?
                    .as_ref()
                    .map(Volume::read))
            };
            let volume = controller.volumes.get(&name, is_for_steps, read).await?;
            Box::new(|world| world.learn_volume(name, volume))
        }
        Question::AllVolumes => {
            let volumes = api.objects(Kind::PersistentVolume, "");
            let volumes = volumes.list(&Selector::default(), |json| Some(Volume::read(&json))).await;
            let volumes = volumes.map_err(|error| error.during("Can't list volumes"))?;
            Box::new(|world| world.learn_all_volumes(volumes))
        }
        Question::Node(query) => {
            let node = controller.nodes.get(&query, is_for_steps, find_node(api, &query)).await?;
            Box::new(|world| world.learn_node(query, node))
        }
        Question::Warning { uid } => {
            let warning = controller.warnings.latest(namespace, &uid).await;
            let warning = warning.map_err(|error| error.during("Can't list events"))?;
            Box::new(|world| world.learn_warning(uid, warning))
        }
    })
}

async fn find_node(api: &KubeApi, query: &NodeQuery) -> Result<Option<Node>, Error> {
    let selector = match &query.label {
        Some(label) => Selector::labels(format!("{label}={}", query.value)),
        None => Selector::fields(format!("metadata.name={}", query.value)),
    };
    let found =
        api.objects(resource::<core::Node>(), "").list(&selector, |json| Some(Node::read(&json))).await;
    Ok(found.map_err(|error| error.during(format_args!("Can't look for the Node {}", query.value)))?.pop())
}

async fn ask_sidecar<T: DeserializeOwned>(
    controller: &Controller,
    namespace: &str,
    pod: &str,
    ip: IpAddr,
    path: &str,
    deadline: Duration,
) -> Result<T, CallError> {
    parse_json(&call_sidecar(controller, namespace, pod, ip, path, deadline).await?)
}

pub async fn call_sidecar(
    controller: &Controller,
    namespace: &str,
    pod: &str,
    ip: IpAddr,
    path: &str,
    deadline: Duration,
) -> Result<Vec<u8>, CallError> {
    if controller.settings.reaches_pods_directly() {
        Ok(controller.sidecars.get(SocketAddr::new(ip, ring_view::PORT), path, deadline).await?.into())
    } else {
        let (pods, proxy) = (
            controller.context.api.objects(Kind::Pod, namespace),
            format!(":{}/proxy{path}", ring_view::PORT),
        );
        Ok(pods.call("GET", pod, &proxy, None, deadline).await?.into())
    }
}

fn with_hosts(path: &str, hosts: &[String]) -> String {
    format!("{path}?hosts={}", Vec::from_iter(hosts.iter().map(|host| encode(host))).join(","))
}

/// Always directly, since the API server's proxy would not pass the token on.
async fn ask_agent(ip: IpAddr, token: &str) -> Result<RingView, CallError> {
    let scylla = Scylla::behind_agent(ip, token);
    scylla.ping().await?;
    Ok(scylla.read_fully().await.view(Disk::Data))
}
