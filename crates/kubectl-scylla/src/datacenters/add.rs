//! `add-datacenter`: carries the Secrets over, and prints manifests with the seeds and the security to match.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use scylla_api::{labels, names, yaml};
use scylla_protocol::security::{Authentication, Internode, Security};
use scylla_protocol::{RingView, decode};
use serde_json::{Value, json};

use super::{can_be_declared, keyspace_object, read_ring};
use crate::connection::Connection;
use crate::flags::{KubeFlags, object_name};
use crate::kind;
use crate::object::{Object, text};
use crate::terminal::{say, warn};

const SEEDS: usize = 3;
/// These are about the first datacenter's own members, or would be done twice for the ring.
const NOT_COPIED: [&str; 7] =
    ["backups", "bootstrap", "decommissionHosts", "forceRedeploymentReason", "paused", "repairs", "stopped"];

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster that exists
    #[arg(value_parser = object_name)]
    cluster: String,
    /// The new datacenter's name
    #[arg(value_parser = object_name)]
    datacenter: String,
    /// The new datacenter's namespace, which must exist
    #[arg(long, value_parser = object_name, value_name = "NAMESPACE")]
    to_namespace: String,
    /// The context of its Kubernetes cluster [default: the same]
    #[arg(long, value_name = "CONTEXT")]
    to_context: Option<String>,
    /// The kubeconfig file of its Kubernetes cluster [default: the same]
    #[arg(long, value_name = "FILE")]
    to_kubeconfig: Option<PathBuf>,
}

pub async fn run(flags: &KubeFlags, args: Args) -> Result<()> {
    let Args { cluster, datacenter, to_namespace, to_context, to_kubeconfig } = args;
    let is_remote = to_context.is_some() || to_kubeconfig.is_some();
    let (here, there) =
        (flags.connect().await?, flags.elsewhere(to_namespace, to_kubeconfig, to_context).connect().await?);
    let cluster = here.get(kind::CLUSTER, &cluster).await?;
    if let Some(other) = there.find(kind::CLUSTER, &there.namespace, cluster.name()).await? {
        ensure!(
            other.uid() != cluster.uid() && other.spec()["datacenter"]["name"] == datacenter,
            "the namespace {} has {other} already. All datacenters have that name, so choose another namespace",
            there.namespace
        );
    }
    let (view, replication) = read_ring(&here, &cluster).await?;
    ensure!(
        replication.datacenter != datacenter,
        "{cluster} is the datacenter {datacenter}. Choose another name"
    );
    let mut manifests = vec![second_cluster(
        &cluster,
        &datacenter,
        &there.namespace,
        &view,
        security(&here, &cluster).await?,
    )];
    for (keyspace, replicas) in replication.local() {
        if can_be_declared(keyspace) {
            manifests.push(keyspace_object(
                cluster.name(),
                &there.namespace,
                keyspace,
                (&datacenter, replicas),
            ));
        } else {
            warn(format!("warning: no ScyllaKeyspace can name the keyspace {keyspace}. Alter it by hand."));
        }
    }
    copy_secrets(&here, &there, &cluster).await?;
    let broadcast = &cluster.spec()["exposeOptions"]["broadcastOptions"]["nodes"]["type"];
    if is_remote && matches!(text(broadcast), "" | "ServiceClusterIP") {
        warn(
            "warning: the members broadcast cluster IPs, which another Kubernetes cluster usually can't reach.",
        );
    }
    warn(
        "Check the racks' placement and storage, copy the ConfigMaps and Secrets that the spec names, and apply it.",
    );
    let documents: Result<Vec<_>, _> = manifests.iter().map(yaml::write).collect();
    Ok(say(documents?.join("---\n").trim_end())?)
}

/// What the members run with. The spec may leave that to defaults, which a cluster with seeds doesn't have.
async fn security(kube: &Connection, cluster: &Object) -> Result<Value> {
    let sets = kube.list_of(cluster, kind::STATEFUL_SET).await?;
    let of =
        |set: &Object| decode(&set.pod()["metadata"]["annotations"][labels::SECURITY]).unwrap_or_default();
    let mut all =
        Vec::from_iter(sets.iter().map(of).map(|own: Security| (own.authentication, own.internode)));
    all.dedup();
    match all[..] {
        [
            (
                authentication @ (Authentication::None | Authentication::Password),
                internode @ (Internode::None | Internode::All),
            ),
        ] => Ok(json!({"authentication": authentication, "internodeEncryption": internode})),
        _ => bail!("the security of {cluster} is between two stages. Finish that change first"),
    }
}

fn second_cluster(
    first: &Object,
    datacenter: &str,
    namespace: &str,
    view: &RingView,
    security: Value,
) -> Value {
    let mut spec = first.spec().as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| !NOT_COPIED.contains(&field.as_str()));
    let seeds = view.hosts().iter().filter(|host| host.up && !host.foreign && !host.joining && !host.leaving);
    let seeds = Vec::from_iter(seeds.take(SEEDS).map(|host| &host.address));
    let mut spec = Value::from(spec);
    let changes = json!({"datacenter": {"name": datacenter}, "externalSeeds": seeds, "security": security});
    scylla_api::json::merge(&mut spec, &changes);
    let mut metadata = json!({"name": first.name(), "namespace": namespace});
    if let Some(value) = first.annotation(labels::MANAGER_OPT_OUT) {
        metadata["annotations"] = json!({labels::MANAGER_OPT_OUT: value});
    }
    json!({
        "apiVersion": kind::CLUSTER.api_version,
        "kind": kind::CLUSTER.kind,
        "metadata": metadata,
        "spec": spec,
    })
}

/// With these, members trust each other, and one client or one Manager works with all of them.
async fn copy_secrets(here: &Connection, there: &Connection, cluster: &Object) -> Result<()> {
    let superuser = cluster.spec()["security"]["superuserSecret"].as_str().filter(|name| !name.is_empty());
    let superuser = superuser.map_or_else(|| names::superuser(cluster.name()), str::to_owned);
    let others = [names::internode_ca, names::serving_ca, names::client_ca, names::auth_token];
    let mut missing = Vec::new();
    for name in others.map(|name| name(cluster.name())).into_iter().chain([superuser]) {
        let Some(secret) = here.find(kind::SECRET, &here.namespace, &name).await? else { continue };
        match there.find(kind::SECRET, &there.namespace, &name).await? {
            Some(copy) => ensure!(
                copy.json["data"] == secret.json["data"],
                "nothing was copied, since the namespace {} has another {secret}. Delete it, if nothing uses it",
                there.namespace
            ),
            None => missing.push(secret),
        }
    }
    for secret in missing {
        let json = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": secret.name(), "namespace": there.namespace},
            "type": secret.json["type"],
            "data": secret.json["data"],
        });
        let copy = Object { kind: kind::SECRET, json };
        there.create(&copy).await.with_context(|| format!("in the namespace {}", there.namespace))?;
        warn(format!("Copied {secret} to the namespace {}.", there.namespace));
    }
    Ok(())
}
