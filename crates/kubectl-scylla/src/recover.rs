//! `recover`: says what a ring without a Raft majority has lost, asks, and leaves the rest to the operator.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use reconcile_core::scylla::recovery::{lost_hosts, survives};
use scylla_api::labels;
use scylla_protocol::ring_view::LAST_REPLICAS_PATH;
use scylla_protocol::{Recovery, RecoveryStep, RingHost, RingView, decode};
use serde_json::json;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::object::Object;
use crate::terminal::{Consent, say, table};
use crate::wait::{Progress, follow};
use crate::{kind, sidecars, status};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster
    #[arg(value_parser = object_name)]
    cluster: String,
    /// With --yes: go ahead even if some data has no replica left
    #[arg(long)]
    accept_data_loss: bool,
    /// Follow the recovery until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

type Views = BTreeMap<String, Result<RingView>>;

pub async fn run(kube: &Connection, Args { cluster, accept_data_loss, wait, consent }: Args) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &cluster).await?;
    for field in ["paused", "stopped"] {
        ensure!(
            cluster.spec()[field] != true,
            "nothing was changed, since {cluster} is {field}. Unset spec.{field} first"
        );
    }
    let (views, services) =
        (sidecars::views(kube, &cluster).await?, kube.list_of(&cluster, kind::SERVICE).await?);
    let given =
        Vec::from_iter(views.iter().filter_map(|(name, view)| Some((name.as_str(), view.as_ref().ok()?))));
    if given.is_empty()
        && let Some(Err(error)) = views.values().next()
    {
        return Err(anyhow!("nothing was changed, since no member answers: {error:#}"));
    }
    let lost = lost_hosts(&given).map_err(|why| anyhow!("nothing was changed, since {why}"))?;
    let ids = Vec::from_iter(lost.iter().map(|host| host.host_id.clone()));
    let survivors = Vec::from_iter(given.iter().filter(|(_, view)| survives(view)));
    let (witness, host) = survivors
        .iter()
        .find_map(|(name, view)| Some((*name, view.host_id.as_ref()?)))
        .context("no member has a host ID")?;
    let path = format!("{LAST_REPLICAS_PATH}?hosts={}", ids.join(","));
    let gone: Vec<String> = sidecars::get(kube, witness, &path)
        .await
        .context("nothing was changed, since it is not known which data would be lost")?;

    let names = Vec::from_iter(survivors.iter().map(|(name, _)| *name));
    say(format!(
        "The ring has no Raft quorum. It would go on with {}, and give up these hosts:\n",
        names.join(", ")
    ))?;
    say(table(
        ["HOST", "ADDRESS", "MEMBER", "STATE"],
        lost.iter().map(|host| describe(host, &services, &views)),
    ))?;
    say(consequences(&lost, &gone))?;
    ensure!(
        gone.is_empty() || accept_data_loss || !consent.is_given(),
        "nothing was changed, since data would be lost. Add --accept-data-loss to go ahead"
    );
    consent.ask("Are these hosts gone for good, and shall the ring go on without them?")?;

    let request = |service: &Object| {
        ensure!(
            service.annotation(labels::HOST_ID) == Some(host),
            "nothing was changed, since {witness} has become another host meanwhile"
        );
        let request = Recovery::new(RecoveryStep::Asked, host, &ids);
        Ok(json!({"metadata": {"annotations": Recovery::annotations(Some(&request))}}))
    };
    kube.edit(kind::SERVICE, witness, request).await?;
    await_answer(kube, &cluster, witness).await?;
    say("The operator has begun the recovery.")?;
    if wait { await_end(kube, &cluster).await } else { Ok(()) }
}

fn describe(host: &RingHost, services: &[Object], views: &Views) -> [String; 4] {
    let member =
        services.iter().find(|own| own.annotation(labels::HOST_ID) == Some(&host.host_id)).map(Object::name);
    let state = match member.and_then(|member| views.get(member)) {
        _ if host.foreign => "down, in another datacenter".to_owned(),
        _ if host.up => "up, but it can't finish joining or leaving".to_owned(),
        Some(Ok(view)) => format!("down, and its sidecar says {:?}", view.phase),
        Some(Err(_)) => "down, and its Pod does not answer".to_owned(),
        None => "down".to_owned(),
    };
    [host.host_id.clone(), host.address.clone(), member.unwrap_or_default().to_owned(), state]
}

fn consequences(lost: &[&RingHost], gone: &[String]) -> String {
    let mut lines = vec![match gone {
        [] => "\nAll data has a replica on the members that are left. Writes that only the lost hosts have are lost."
            .to_owned(),
        _ => format!(
            "\nSome data has NO REPLICA LEFT in these keyspaces, and only a backup can bring it back: {}.",
            gone.join(", ")
        ),
    }];
    lines.push("The members that are left restart twice each. The lost members' volumes are deleted, and they are replaced.".into());
    if lost.iter().any(|host| host.foreign) {
        lines.push("The other datacenter's hosts are removed. Nothing here can keep them down, so make sure that they never start again.".into());
    }
    lines.push("If enough of these hosts can come back, bring them back instead: that loses nothing.".into());
    lines.join("\n")
}

fn step_of(service: &Object) -> Option<RecoveryStep> {
    decode::<Recovery>(&service.annotation(labels::RECOVERY)?.into()).map(|recovery| recovery.step)
}

async fn await_answer(kube: &Connection, cluster: &Object, witness: &str) -> Result<()> {
    follow(async || match step_of(&kube.get(kind::SERVICE, witness).await?) {
        Some(RecoveryStep::Asked) => Ok(Progress::Going("Waiting for the operator.".into())),
        Some(_) => Ok(Progress::Done(())),
        None => Err(anyhow!("the operator has refused. The event RecoveryRefused of {cluster} says why")),
    })
    .await
}

async fn await_end(kube: &Connection, cluster: &Object) -> Result<()> {
    follow(async || {
        if kube.list_of(cluster, kind::SERVICE).await?.iter().all(|service| step_of(service).is_none()) {
            return Ok(Progress::Done(()));
        }
        Ok(Progress::Going(status::all_news(&kube.get(kind::CLUSTER, cluster.name()).await?)))
    })
    .await?;
    status::await_ready(kube, cluster.name()).await
}
