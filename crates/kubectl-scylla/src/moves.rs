//! `move` and `remove`. Both list hosts in `spec.decommissionHosts`, and the operator does the rest.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use operator_runtime::Selector;
use reconcile_core::scylla::observed::{Node, Volume};
use scylla_api::{labels, names};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::flags::object_name;
use crate::member::cluster_of;
use crate::object::{Object, count, items, text};
use crate::terminal::{Consent, say};
use crate::{kind, status};

#[derive(clap::Args)]
pub struct MoveArgs {
    /// The member, by the name of its Pod
    #[arg(value_parser = object_name, required_unless_present = "node", conflicts_with = "node")]
    member: Option<String>,
    /// Every member that runs on this Node, in any namespace. The Node must be cordoned
    #[arg(long, value_parser = object_name)]
    node: Option<String>,
    /// Follow the move until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The member, by the name of its Pod
    #[arg(value_parser = object_name)]
    member: String,
    /// Follow the removal until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

pub async fn relocate(kube: &Connection, MoveArgs { member, node, wait, consent }: MoveArgs) -> Result<()> {
    let members = match &node {
        Some(node) => members_on(kube, node).await?,
        None => Vec::from_iter(member.map(|member| (kube.namespace.clone(), member))),
    };
    if members.is_empty() {
        return Ok(say("No member has its Pod or its volume on that Node.")?);
    }
    let (mut hosts, mut names) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (namespace, member) in members {
        let service = kube.in_namespace(&namespace).get(kind::SERVICE, &member).await?;
        names.push(if namespace == kube.namespace {
            member
        } else {
            format!("{member} of namespace {namespace}")
        });
        let cluster = (namespace, cluster_of(&service)?.to_owned());
        hosts.entry(cluster).or_default().push(host_of(&service)?.to_owned());
    }
    say(
        "Each member hands its data over and leaves the ring. Its volume is then deleted, and a fresh member joins \
         under its name. Meanwhile its rack has one member more, unless spec.rollout.maxSurge is 0.",
    )?;
    consent.ask(&format!("Move {}?", names.join(", ")))?;
    for ((namespace, cluster), hosts) in &hosts {
        list_hosts(&kube.in_namespace(namespace), cluster, hosts, |_| Ok(json!({}))).await?;
    }
    say(format!("Marked for a move: {}.", names.join(", ")))?;
    for (namespace, cluster) in hosts.keys().filter(|_| wait) {
        status::await_ready(&kube.in_namespace(namespace), cluster).await?;
    }
    Ok(())
}

pub async fn remove(kube: &Connection, RemoveArgs { member, wait, consent }: RemoveArgs) -> Result<()> {
    let service = kube.get(kind::SERVICE, &member).await?;
    let (cluster, host) = (cluster_of(&service)?, host_of(&service)?.to_owned());
    let rack = service.label(labels::RACK).unwrap_or_default();
    let shrink = |now: &Object| {
        // A second run must not shrink the rack again.
        ensure!(
            !items(&now.spec()["decommissionHosts"]).contains(&json!(host)),
            "nothing was changed, since {member} is marked to leave already. If that was by `move`, lower the members of \
         rack {rack} yourself"
        );
        without_one_member(now, rack)
    };
    shrink(&kube.get(kind::CLUSTER, cluster).await?)?;
    say(format!(
        "The host {host} hands its data over and leaves the ring, and its volume is deleted. Rack {rack} ends with one \
         member less. Its Pods are numbered without gaps, so unless {member} is the last, a fresh member takes that \
         name and the last one leaves too."
    ))?;
    consent.ask(&format!("Remove {member}?"))?;
    list_hosts(kube, cluster, std::slice::from_ref(&host), shrink).await?;
    say(format!("{member} is marked for removal. Lower the members of rack {rack} in your manifest too."))?;
    if wait { status::await_ready(kube, cluster).await } else { Ok(()) }
}

fn host_of(service: &Object) -> Result<&str> {
    let host =
        service.annotation(labels::HOST_ID).filter(|_| service.annotation(labels::JOINED) != Some("false"));
    host.with_context(|| {
        format!("member {} has not joined the ring, so it has no data to hand over", service.name())
    })
}

/// The namespace and the name of each.
async fn members_on(kube: &Connection, node: &str) -> Result<Vec<(String, String)>> {
    let found = kube.find(kind::NODE, "", node).await?.with_context(|| format!("there is no Node {node}"))?;
    ensure!(
        found.spec()["unschedulable"] == true,
        "new members could be scheduled on Node {node} again. First run `kubectl cordon {node}`"
    );
    let members = Selector {
        labels: format!("{},{}=scylladb-node", labels::MANAGED_SELECTOR, labels::POD_TYPE),
        fields: format!("spec.nodeName={node}"),
    };
    // In all namespaces, since the drain that follows would cost any member its local disk.
    let pods = kube.list(kind::POD, "", &members).await.with_context(|| {
        format!("can't tell which members run on Node {node}, so move each of them by its name")
    })?;
    let claims = claims_on(kube, &found).await.with_context(|| {
        format!(
            "can't tell which members have their volumes on Node {node}, so move each of them by its name"
        )
    })?;
    for claim in claims {
        let uses_it =
            |pod: &Object| pod.namespace() == claim.namespace() && names::claim(pod.name()) == claim.name();
        ensure!(
            pods.iter().any(uses_it),
            "nothing was changed, since {claim} in {} has its volume on Node {node}, and its member does not run. \
             Uncordon the Node, start the cluster if it is stopped, and wait until it is Ready. If the cluster is \
             deleted and its data may go, delete the claim",
            claim.namespace()
        );
    }
    Ok(pods.iter().map(|pod| (pod.namespace().to_owned(), pod.name().to_owned())).collect())
}

/// The members' claims whose volumes would go with the Node.
async fn claims_on(kube: &Connection, node: &Object) -> Result<Vec<Object>> {
    let node = Node::read(&node.json);
    let is_on_it = |volume: &Object| Volume::read(&volume.json).is_on(&node);
    let volumes = kube.list_where(kind::VOLUME, "", &Selector::default(), is_on_it).await?;
    let is_at_stake = |claim: &Object| {
        !claim.is_deleting() && volumes.iter().any(|volume| claim.spec()["volumeName"] == volume.name())
    };
    kube.list_where(kind::CLAIM, "", &Selector::labels(labels::MANAGED_SELECTOR), is_at_stake).await
}

/// One write with the other changes to the spec. Hosts that have left are taken off the list.
async fn list_hosts(
    kube: &Connection,
    cluster: &str,
    hosts: &[String],
    changes: impl Fn(&Object) -> Result<Value>,
) -> Result<()> {
    let edit = |now: &Object| {
        ensure!(
            !now.is("MigrationPending"),
            "{now} still has the Go operator's Pods. Take it over and restart it first: see docs/migrate.md"
        );
        // An older CRD would drop the list and keep the rest, and the wrong member would leave.
        ensure!(
            now.status()["membersPerRack"].is_number(),
            "the operator or the CRD of {now} is too old for this: upgrade the operator's chart first"
        );
        let is_member =
            |host: &&str| items(&now.status()["memberStatuses"]).iter().any(|own| own["hostId"] == *host);
        let earlier = items(&now.spec()["decommissionHosts"]).iter().map(text).filter(is_member);
        let others = earlier.filter(|host| hosts.iter().all(|own| own != host));
        let mut spec = changes(now)?;
        spec["decommissionHosts"] = others.chain(hosts.iter().map(String::as_str)).collect();
        Ok(json!({"spec": spec}))
    };
    kube.edit(kind::CLUSTER, cluster, edit).await.map(drop)
}

fn without_one_member(cluster: &Object, name: &str) -> Result<Value> {
    ensure!(
        cluster.spec()["membersPerRack"].is_null(),
        "{cluster} has spec.membersPerRack, so its racks shrink only together. Use `kubectl scylla move` on the \
         member, and `kubectl scale`"
    );
    let mut racks = cluster.racks().to_vec();
    let rack = racks.iter_mut().find(|rack| rack["name"] == name && count(&rack["members"]) > 0);
    let rack =
        rack.with_context(|| format!("the spec of {cluster} has no members in rack {name} any more"))?;
    rack["members"] = (count(&rack["members"]) - 1).into();
    Ok(json!({"datacenter": {"racks": racks}}))
}
