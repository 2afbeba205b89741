//! `plan`: the dry run against a live cluster. It only reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use operator_runtime::Selector;
use reconcile_core::ObjectKind;
use reconcile_core::scylla as core;
use reconcile_core::scylla::forecast::{Forecast, Present, forecast, render};
use scylla_api::manifest::{ClusterManifest, Manifests};
use scylla_api::{FieldError, names};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::KubeFlags;
use crate::kind;
use crate::object::{Object, items, text};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 after an error.")]
pub struct Args {
    /// A file of manifests, or - for standard input. It may be given more than once
    #[arg(short, long, required = true, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The format to print
    #[arg(short, long, default_value = "text", value_parser = ["text", "json"])]
    output: String,
}

pub async fn run(kube: KubeFlags, args: Args) -> ExitCode {
    match plan(kube, &args).await {
        Ok(differs) => u8::from(differs).into(),
        Err(error) => {
            terminal::warn(format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn plan(kube: KubeFlags, args: &Args) -> Result<bool> {
    let mut files = read(&args.filename)?;
    for manifest in files.clusters() {
        let written = manifest.object()["metadata"]["namespace"].as_str();
        if let Some((written, asked)) = written.zip(kube.namespace.as_deref()).filter(|(a, b)| a != b) {
            let message = format!("is {written}, but --namespace is {asked}: make them agree");
            manifest.blame(vec![FieldError::new("metadata.namespace", message)])?;
        }
    }
    let connection = kube.connect().await?;
    add_users_of_configs(&connection, &mut files).await?;
    let (now, mut forecasts) = (connection.now().await?, Vec::new());
    for manifest in files.clusters() {
        let namespace = manifest.object()["metadata"]["namespace"].as_str().unwrap_or(&connection.namespace);
        let mut forecast = forecast(manifest, &files, observe(&connection, namespace, manifest).await?, now)?;
        namespace.clone_into(&mut forecast.namespace);
        forecasts.push(forecast);
    }
    match terminal::say(render(&forecasts, args.output == "json")) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(forecasts.iter().any(Forecast::differs)),
    }
}

fn read(paths: &[PathBuf]) -> Result<Manifests> {
    let mut files = Manifests::default();
    for (path, name) in paths.iter().map(|path| (path, path.display().to_string())) {
        if name == "-" {
            files.read("standard input", std::io::stdin().lock())?;
        } else {
            files.read(&name, File::open(path).with_context(|| format!("can't open {name}"))?)?;
        }
    }
    let has_content = !files.clusters().is_empty() || !files.configs().is_empty();
    ensure!(has_content, "the input has no ScyllaCluster, ConfigMap or Secret");
    Ok(files)
}

/// A config is an edit to each cluster that uses it, so those that the input lacks are added as they are.
async fn add_users_of_configs(connection: &Connection, files: &mut Manifests) -> Result<()> {
    let place = |object: &Value| {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&connection.namespace);
        (namespace.to_owned(), text(&object["metadata"]["name"]).to_owned())
    };
    let mut keys_by_namespace = BTreeMap::<_, Vec<_>>::new();
    for config in files.configs() {
        let kind = if config["kind"] == "Secret" { core::Kind::Secret } else { core::Kind::ConfigMap };
        let (namespace, name) = place(config);
        keys_by_namespace.entry(namespace).or_default().push(kind.named(name));
    }
    for (namespace, keys) in keys_by_namespace {
        for Object { json: live, .. } in
            connection.list(kind::CLUSTER, &namespace, &Selector::default()).await?
        {
            let is_given = files.clusters().iter().any(|given| place(given.object()) == place(&live));
            if !is_given && keys.iter().any(|key| core::observed::Cluster::read(&live).uses_config(key)) {
                let metadata = ["name", "namespace", "labels", "annotations"]
                    .map(|field| (field, live["metadata"][field].clone()));
                let manifest = json!({
                    "apiVersion": kind::CLUSTER.api_version, "kind": kind::CLUSTER.kind,
                    "metadata": Value::from_iter(metadata), "spec": live["spec"],
                });
                files.read(&format!("ScyllaCluster {}", place(&live).1), manifest.to_string().as_bytes())?;
            }
        }
    }
    ensure!(
        !files.clusters().is_empty(),
        "the input has no ScyllaCluster, and no ScyllaCluster uses its configs"
    );
    Ok(())
}

async fn observe(connection: &Connection, namespace: &str, manifest: &ClusterManifest) -> Result<Present> {
    let name = text(&manifest.object()["metadata"]["name"]);
    let prefixes = [name.to_owned(), names::claim(name)];
    let may_matter = |object: &Object| prefixes.iter().any(|prefix| object.name().starts_with(prefix));
    let mut found = Vec::new();
    for &kind in core::Kind::ALL {
        let listed =
            connection.list_where(kind.resource(), namespace, &Selector::default(), may_matter).await?;
        found.extend(listed.into_iter().map(|object| (kind, object.json)));
    }
    let (labelled, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(_, object)| core::observed::Object::cluster_of(object) == Some(name));
    let cluster = connection.find(kind::CLUSTER, namespace, name).await?;
    let mut present = Present::live(cluster.map(|cluster| cluster.json), labelled);
    others.into_iter().for_each(|(kind, object)| present.add_other(kind, object));
    for key in present.config_keys(manifest) {
        if let Some(config) = connection.find(key.kind.resource(), namespace, &key.name).await? {
            present.add_config(key, config.json);
        }
    }
    // Few users may read these. The forecast then says what it assumes of them.
    let classes = connection.list(kind::STORAGE_CLASS, "", &Selector::default()).await.unwrap_or_default();
    classes.into_iter().for_each(|class| present.add_storage_class(class.json));
    let is_placed = |rack: &Value| rack["allowMove"] == true || rack["placement"].is_object();
    if items(&manifest.object()["spec"]["datacenter"]["racks"]).iter().any(is_placed) {
        let is_near = |volume: &Object| volume.spec()["claimRef"]["namespace"] == namespace;
        let volumes = connection.list_where(kind::VOLUME, "", &Selector::default(), is_near).await;
        if let (Ok(volumes), Ok(nodes)) =
            (volumes, connection.list(kind::NODE, "", &Selector::default()).await)
        {
            let [volumes, nodes] =
                [volumes, nodes].map(|all| Vec::from_iter(all.into_iter().map(|own| own.json)));
            present.add_machines(&volumes, &nodes);
        }
    }
    Ok(present)
}
