//! `recover`: says what a ring without a Raft majority has lost, asks, and leaves the rest to the operator.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reconcile_core::scylla::recovery::{lost_hosts, survives};
use scylla_api::labels;
use scylla_protocol::ring_view::LAST_REPLICAS_PATH;
use scylla_protocol::{Disk, Phase, Recovery, RecoveryRequest, RingHost, RingView, decode, encode};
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
    /// Call a recovery off that has given nothing up yet
    #[arg(long, conflicts_with_all = ["accept_data_loss", "wait"])]
    cancel: bool,
    /// Follow the recovery until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

type Views = BTreeMap<String, Result<RingView>>;

pub async fn run(
    kube: &Connection,
    Args { cluster, accept_data_loss, cancel, wait, consent }: Args,
) -> Result<()> {
    let cluster = kube.get(kind::CLUSTER, &cluster).await?;
    for field in ["paused", "stopped"] {
        ensure!(
            cluster.spec()[field] != true,
            "nothing was changed, since {cluster} is {field}. Unset spec.{field} first"
        );
    }
    let services = kube.list_of(&cluster, kind::SERVICE).await?;
    if cancel {
        // A request that the operator has yet to answer is overwritten, or it would be taken up later.
        let asker = services.iter().find(|own| own.annotation(labels::RECOVERY_REQUEST).is_some());
        let member = asker.or_else(|| services.iter().find(|own| part_of(own).is_some()));
        let member = member.with_context(|| format!("no recovery of {cluster} is under way"))?;
        ensure!(
            ask(kube, member.name(), &RecoveryRequest::Cancel).await?.is_none(),
            "it is too late to call it off"
        );
        return Ok(say("The recovery is called off.")?);
    }
    // A recovery restarts its members, which must not be taken for lost.
    let survivors =
        Vec::from_iter(services.iter().filter(|own| part_of(own).is_some_and(|own| !own.stays_down())));
    let is_under_way = survivors.iter().any(|own| part_of(own).is_some_and(|own| own.is_under_way()));
    if is_under_way && !survivors.iter().any(|own| is_given_up(own)) {
        say("A recovery is under way already. The cluster's status says what it waits for.")?;
    } else {
        begin(kube, &cluster, &services, accept_data_loss, &consent).await?;
    }
    if wait { await_end(kube, &cluster).await } else { Ok(()) }
}

async fn begin(
    kube: &Connection,
    cluster: &Object,
    services: &[Object],
    accept_data_loss: bool,
    consent: &Consent,
) -> Result<()> {
    let views = sidecars::views(kube, cluster).await?;
    let given =
        Vec::from_iter(views.iter().filter_map(|(name, view)| Some((name.as_str(), view.as_ref().ok()?))));
    if given.is_empty()
        && let Some(Err(error)) = views.values().next()
    {
        bail!("nothing was changed, since no member answers: {error:#}");
    }
    let lost = lost_hosts(&given).map_err(|why| anyhow!("nothing was changed, since {why}"))?;
    let ids = Vec::from_iter(lost.iter().map(|host| host.host_id.clone()));
    for (name, view) in
        given.iter().filter(|(_, view)| view.phase == Phase::Booting && view.disk == Disk::Data)
    {
        ensure!(
            view.host_id.is_none() || services.iter().any(|own| own.name() == *name && is_given_up(own)),
            "nothing was changed, since member {name} is starting. If it never will, run `kubectl scylla replace {name}` first"
        );
    }
    let survivors = Vec::from_iter(given.iter().filter(|(_, view)| survives(view)).map(|(name, _)| *name));
    let witness = survivors.first().context("no member is up")?;
    let gone: Vec<String> =
        sidecars::get(kube, witness, &format!("{LAST_REPLICAS_PATH}?hosts={}", ids.join(",")))
            .await
            .context("nothing was changed, since it is not known which data would be lost")?;

    say(format!(
        "The ring has no Raft quorum. It would go on with {}, and give up these hosts:\n",
        survivors.join(", ")
    ))?;
    say(table(
        ["HOST", "ADDRESS", "MEMBER", "STATE"],
        lost.iter().map(|host| describe(host, services, &views)),
    ))?;
    say(consequences(&lost, &gone))?;
    ensure!(
        gone.is_empty() || accept_data_loss || !consent.is_given(),
        "nothing was changed, since data would be lost. Add --accept-data-loss to go ahead"
    );
    consent.ask("Are these hosts gone for good, and shall the ring go on without them?")?;
    let part = ask(kube, witness, &RecoveryRequest::Without(ids.clone())).await?;
    ensure!(
        part.is_some_and(|own| own.lost == ids),
        "the operator has refused. The event RecoveryRefused of {cluster} says why"
    );
    Ok(say("The operator has begun the recovery.")?)
}

fn is_given_up(service: &Object) -> bool {
    service.label(labels::REPLACE).is_some()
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

fn part_of(service: &Object) -> Option<Recovery> {
    decode(&service.annotation(labels::RECOVERY)?.into())
}

/// Gives the member's part in a recovery, once the operator has decided.
async fn ask(kube: &Connection, member: &str, request: &RecoveryRequest) -> Result<Option<Recovery>> {
    let patch = json!({"metadata": {"annotations": {labels::RECOVERY_REQUEST: encode(request)}}});
    kube.edit(kind::SERVICE, member, |_| Ok(patch.clone())).await?;
    follow(async || {
        let service = kube.get(kind::SERVICE, member).await?;
        Ok(match service.annotation(labels::RECOVERY_REQUEST) {
            Some(_) => Progress::Going("Waiting for the operator.".into()),
            None => Progress::Done(part_of(&service)),
        })
    })
    .await
}

async fn await_end(kube: &Connection, cluster: &Object) -> Result<()> {
    follow(async || {
        if kube.list_of(cluster, kind::SERVICE).await?.iter().all(|service| part_of(service).is_none()) {
            return Ok(Progress::Done(()));
        }
        Ok(Progress::Going(status::all_news(&kube.get(kind::CLUSTER, cluster.name()).await?)))
    })
    .await?;
    status::await_ready(kube, cluster.name()).await
}
