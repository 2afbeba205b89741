//! `retire-datacenter`: writes 0 for the datacenter's replicas and members. The operator keeps them in that order.

use anyhow::{Result, ensure};
use operator_runtime::Selector;
use scylla_api::v1alpha1::ScyllaKeyspaceSpec;
use serde_json::json;

use super::{can_be_declared, keyspace_object, read_ring};
use crate::connection::Connection;
use crate::flags::object_name;
use crate::object::{Object, text};
use crate::terminal::{Consent, say};
use crate::wait::{Progress, follow};
use crate::{kind, status};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster of the datacenter that is to go
    #[arg(value_parser = object_name)]
    cluster: String,
    /// Follow it until the last member has left
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(kube: &Connection, Args { cluster, wait, consent }: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &cluster).await?;
    let (view, replication) = read_ring(kube, &cluster).await?;
    let datacenter = replication.datacenter.as_str();
    ensure!(
        view.hosts().iter().any(|host| host.foreign),
        "nothing was changed, since {datacenter} is the only datacenter"
    );
    let keyspaces = Vec::from_iter(replication.local().map(|(name, _)| name.as_str()));
    for name in &keyspaces {
        ensure!(
            replication.keyspaces.get(*name).is_some_and(|counts| counts.len() > 1),
            "nothing was changed, since only {datacenter} has the keyspace {name}. Give it replicas elsewhere, or drop it"
        );
        ensure!(
            can_be_declared(name),
            "nothing was changed, since no ScyllaKeyspace can name the keyspace {name}. Repair it, and take its \
             replicas from {datacenter} by hand"
        );
    }
    say(format!(
        "Datacenter {datacenter} gives up its replicas, each after a repair: {}. Its members then leave the ring, and \
         their volumes are deleted. Move its clients away first, and take {datacenter} out of any other \
         datacenter's ScyllaKeyspace that names it.",
        if keyspaces.is_empty() { "it has none".to_owned() } else { keyspaces.join(", ") }
    ))?;
    consent.ask(&format!("Retire {datacenter}?"))?;

    give_no_replicas(kube, &cluster, datacenter, keyspaces).await?;
    let without_members = |now: &Object| {
        let mut racks = now.racks().to_vec();
        racks.iter_mut().filter(|rack| rack.is_object()).for_each(|rack| rack["members"] = 0.into());
        Ok(json!({"spec": {"datacenter": {"racks": racks}}}))
    };
    kube.edit(kind::CLUSTER, cluster.name(), without_members).await?;
    say(format!("{cluster} and its ScyllaKeyspaces now say 0. Make the same edits in your manifests."))?;
    if wait { await_end(kube, &cluster).await } else { Ok(()) }
}

async fn give_no_replicas(
    kube: &Connection,
    cluster: &Object,
    datacenter: &str,
    mut keyspaces: Vec<&str>,
) -> Result<()> {
    let is_its = |object: &Object| text(&object.spec()["cluster"]) == cluster.name();
    for object in kube.list_where(kind::KEYSPACE, &kube.namespace, &Selector::default(), is_its).await? {
        let spec: ScyllaKeyspaceSpec = serde_json::from_value(object.spec().clone())?;
        keyspaces.retain(|name| *name != spec.keyspace_name(object.name()));
        // The other datacenters go on using the keyspace when this object is deleted.
        let patch = json!({"spec": {"replication": {datacenter: 0}, "deletionPolicy": "Retain"}});
        kube.edit(kind::KEYSPACE, object.name(), |_| Ok(patch.clone())).await?;
    }
    for name in keyspaces {
        let json = keyspace_object(cluster.name(), &kube.namespace, name, (datacenter, 0));
        kube.create(&Object { kind: kind::KEYSPACE, json }).await?;
    }
    Ok(())
}

async fn await_end(kube: &Connection, cluster: &Object) -> Result<()> {
    follow(async || {
        let now = kube.get(kind::CLUSTER, cluster.name()).await?;
        let degraded = now.condition("Degraded");
        if text(&degraded["reason"]).contains("DatacenterRetired") {
            return Ok(Progress::Done(say(text(&degraded["message"]))?));
        }
        Ok(Progress::Going(status::all_news(&now)))
    })
    .await
}
