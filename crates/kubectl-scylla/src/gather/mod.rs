//! `must-gather`: what it takes to understand a fault, in one archive that is safe to pass on.

mod archive;
mod redact;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures::StreamExt;
use operator_runtime::Selector;
use operator_runtime::http::encode;
use reconcile_core::scylla::schema;
use scylla_api::labels;
use scylla_protocol::ring_view;
use serde_json::Value;

use self::archive::Archive;
use self::redact::Redactor;
use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::manager::{Manager, ManagerFlags};
use crate::object::{Object, count, items, text};
use crate::terminal::{say, warn};

const CONTROLLERS: &str = "app.kubernetes.io/component in (cluster-controller,manager-controller,monitoring-controller,node-controller,schema-controller)";
const MANAGER: &str = "app.kubernetes.io/name=scylla-manager";
const MAX_LOG_BYTES: usize = 16 << 20;
const READS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster [default: all in the namespace]
    #[arg(value_parser = object_name)]
    name: Option<String>,
    /// The archive to create [default: scylla-must-gather-<time>.tar.gz]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many of each log's last lines to keep
    #[arg(long, value_name = "LINES", default_value_t = 20_000)]
    tail: u32,
    /// Where the operator runs [default: look in all namespaces]
    #[arg(long, value_name = "NAMESPACE", value_parser = object_name)]
    operator_namespace: Option<String>,
    #[command(flatten)]
    manager: ManagerFlags,
}

/// A fault is no reason to stop: the archive is wanted most when things are broken.
#[derive(Default)]
struct Gaps(Vec<String>);

impl Gaps {
    fn note<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.map_err(|error| self.0.push(format!("{error:#}"))).unwrap_or_default()
    }
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let clusters = kube.clusters(args.name.as_deref()).await?;
    let default_name =
        || jiff::Timestamp::now().strftime("scylla-must-gather-%Y%m%dT%H%M%SZ.tar.gz").to_string();
    let file = args.output.clone().unwrap_or_else(|| default_name().into());
    let (mut archive, mut gaps) = (Archive::create(&file)?, Gaps::default());

    let objects = read_objects(kube, &args, &clusters, &mut gaps).await;
    let mut redactor = Redactor::new()?;
    objects.iter().for_each(|object| redactor.learn(object));
    for name in objects
        .iter()
        .filter(|it| it.namespace() == kube.namespace)
        .flat_map(secrets_named)
        .collect::<BTreeSet<_>>()
    {
        // These are read only to know what to keep out.
        gaps.note(kube.find(kind::SECRET, &kube.namespace, name).await)
            .inspect(|secret| redactor.learn(secret));
    }

    for object in &objects {
        let yaml = scylla_api::yaml::write(&redactor.object(object))?;
        archive.add(&format!("{}.yaml", place(object)), &yaml)?;
    }
    let pods: Vec<_> = objects.iter().filter(|object| object.kind == kind::POD).collect();
    for cluster in &clusters {
        let own = pods.iter().filter(|pod| pod.label(labels::CLUSTER) == Some(cluster.name()));
        let screen = crate::status::render(
            cluster,
            &own.copied().cloned().collect::<Vec<_>>(),
            jiff::Timestamp::now(),
        );
        archive.add(&format!("{}/status.txt", place(cluster)), &redactor.text(&screen))?;
        if !cluster.status()["managerId"].is_null() {
            let tasks = async { Manager::of(kube, &args.manager, cluster).await?.tasks().await };
            let mut tasks = gaps.note(tasks.await).into_iter().map(|task| task.json).collect::<Value>();
            redactor.settings(&mut tasks);
            archive
                .add(&format!("{}/manager-tasks.yaml", place(cluster)), &scylla_api::yaml::write(&tasks)?)?;
        }
    }
    let read = async |(pod, (name, suffix)): (&&Object, (String, String))| {
        (name, kube.beside(pod).call("GET", pod.name(), &suffix, None, kube.api.deadline).await)
    };
    let sources =
        pods.iter().flat_map(|pod| sources(pod, args.tail).into_iter().map(move |source| (pod, source)));
    let mut reads = futures::stream::iter(sources).map(read).buffer_unordered(READS_AT_ONCE);
    while let Some((name, body)) = reads.next().await {
        if let Some(body) = gaps.note(body.map(Some).with_context(|| format!("can't read {name}"))) {
            if body.len() >= MAX_LOG_BYTES {
                gaps.0
                    .push(format!("{name} was cut short, and lacks its newest lines: give a smaller --tail"));
            }
            archive.add(&name, &redactor.text(&String::from_utf8_lossy(&body)))?;
        }
    }

    let missing = redactor.text(&gaps.0.join("\n"));
    if !missing.is_empty() {
        archive.add("missing.txt", &missing)?;
        warn(format!("warning: the archive lacks some parts, which its missing.txt lists too:\n{missing}"));
    }
    let files = archive.finish()?;
    Ok(say(format!("Wrote {files} files to {}.", file.display()))?)
}

async fn read_objects(kube: &Connection, args: &Args, clusters: &[Object], gaps: &mut Gaps) -> Vec<Object> {
    let mut objects = clusters.to_vec();
    for (cluster, kind) in clusters.iter().flat_map(|cluster| kind::LABELLED.map(|kind| (cluster, kind))) {
        objects.extend(gaps.note(kube.list_of(cluster, kind).await));
    }
    for kind in kind::GO {
        objects.extend(gaps.note(kube.list_go(kind, &kube.namespace).await));
    }
    for kind in [schema::ROLE, schema::KEYSPACE, kind::BACKUP, kind::RESTORE] {
        let is_asked_for =
            |own: &Object| clusters.iter().any(|cluster| own.spec()["cluster"] == cluster.name());
        objects.extend(gaps.note(kube.list_go(kind, &kube.namespace).await).into_iter().filter(is_asked_for));
    }
    let operator_namespace = args.operator_namespace.as_deref().unwrap_or_default();
    // Other projects have components of these names too.
    let is_ours = |object: &Object| {
        let mut variables = object.containers().iter().flat_map(|container| items(&container["env"]));
        variables.any(|variable| text(&variable["name"]).starts_with("SCYLLA_OPERATOR_"))
    };
    for kind in [kind::DEPLOYMENT, kind::POD] {
        let controllers =
            kube.list_where(kind, operator_namespace, &Selector::labels(CONTROLLERS), is_ours).await;
        objects.extend(gaps.note(controllers.context("looking for the operator")));
        let manager =
            kube.list(kind, &args.manager.manager_service.namespace, &Selector::labels(MANAGER)).await;
        objects.extend(gaps.note(manager.context("looking for Manager")));
    }

    let mut related = BTreeSet::new();
    for object in &objects {
        let fields = [
            (kind::NODE, "nodeName"),
            (kind::VOLUME, "volumeName"),
            (kind::STORAGE_CLASS, "storageClassName"),
        ];
        related.extend(fields.map(|(kind, field)| (kind, text(&object.spec()[field]).to_owned())));
    }
    let namespaces: BTreeSet<_> = objects.iter().map(|object| object.namespace().to_owned()).collect();
    let names: BTreeSet<_> = objects.iter().map(|object| object.name().to_owned()).collect();
    for (kind, name) in related.iter().filter(|(_, name)| !name.is_empty()) {
        objects.extend(gaps.note(kube.find(*kind, "", name).await));
    }
    // A member that is gone still has its cluster's name in its own.
    let is_about_us = |event: &Object| {
        let subject = text(&event.json["involvedObject"]["name"]);
        names.contains(subject)
            || clusters.iter().any(|cluster| subject.contains(&format!("{}-", cluster.name())))
    };
    for namespace in namespaces {
        objects.extend(
            gaps.note(kube.list_where(kind::EVENT, &namespace, &Selector::default(), is_about_us).await),
        );
    }
    objects
}

/// The users' Secrets that a ScyllaCluster or a Pod names.
fn secrets_named(object: &Object) -> Vec<&str> {
    fn walk<'a>(key: &str, value: &'a Value, found: &mut Vec<&'a str>) {
        match (key, value) {
            (
                "secretName"
                | "scyllaAgentConfig"
                | "managerCredentialsSecret"
                | "superuserSecret"
                | "passwordSecret",
                Value::String(name),
            ) => found.push(name),
            ("secret" | "secretRef" | "secretKeyRef", _) if value["name"].is_string() => {
                found.push(text(&value["name"]))
            }
            (_, Value::Object(fields)) => fields.iter().for_each(|(key, value)| walk(key, value, found)),
            (_, Value::Array(items)) => items.iter().for_each(|item| walk("", item, found)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk("", object.spec(), &mut found);
    found.extend(object.status()["binding"]["name"].as_str());
    found.retain(|name| object_name(name).is_ok());
    found
}

fn place(object: &Object) -> String {
    let namespace = Some(object.namespace()).filter(|namespace| !namespace.is_empty());
    format!(
        "{}/{}/{}",
        namespace.map_or("_cluster".into(), encode),
        object.kind.plural,
        encode(object.name())
    )
}

/// The files to fetch for a Pod, each with what follows the Pod's path in the API.
fn sources(pod: &Object, tail: u32) -> Vec<(String, String)> {
    let folder = place(pod);
    let mut sources = Vec::new();
    for container in
        ["initContainerStatuses", "containerStatuses"].iter().flat_map(|list| items(&pod.status()[list]))
    {
        let name = encode(text(&container["name"]));
        let log =
            format!("/log?container={name}&timestamps=true&tailLines={tail}&limitBytes={MAX_LOG_BYTES}");
        if count(&container["restartCount"]) > 0 || !container["lastState"]["terminated"].is_null() {
            sources.push((format!("{folder}/{name}.previous.log"), format!("{log}&previous=true")));
        }
        if container["state"]["waiting"].is_null() {
            sources.push((format!("{folder}/{name}.log"), log));
        }
    }
    if pod.label(labels::RACK).is_some() && pod.status()["phase"] == "Running" {
        sources
            .push((format!("{folder}/ring.json"), format!(":{}/proxy{}", ring_view::PORT, ring_view::PATH)));
    }
    sources
}
