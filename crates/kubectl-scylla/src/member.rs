//! `replace` and `maintenance`: the two labels that a person puts on a member's Service.

use anyhow::{Context, Result, ensure};
use scylla_api::{labels, names};
use serde_json::json;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::object::Object;
use crate::status;
use crate::terminal::{Consent, say};
use crate::wait::{Progress, follow};

#[derive(clap::Args)]
pub struct ReplaceArgs {
    /// The member, by the name of its Pod
    #[arg(value_parser = object_name)]
    member: String,
    /// Follow the replacement until the cluster is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct MaintenanceArgs {
    /// The member, by the name of its Pod
    #[arg(value_parser = object_name)]
    member: String,
    /// While it is on, the member is unready and no probe restarts it
    state: Switch,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

pub fn cluster_of(service: &Object) -> Result<&str> {
    let cluster =
        service.label(labels::CLUSTER).filter(|_| service.label(labels::SERVICE_TYPE) == Some("member"));
    cluster.with_context(|| format!("{service} is not a member's. `kubectl scylla status` lists the members"))
}

fn host_of(service: &Object) -> &str {
    service.annotation(labels::HOST_ID).unwrap_or("none")
}

pub async fn replace(kube: &Connection, ReplaceArgs { member, wait, consent }: ReplaceArgs) -> Result<()> {
    let service = kube.get(kind::SERVICE, &member).await?;
    let cluster = kube.get(kind::CLUSTER, cluster_of(&service)?).await?;
    let old_host = host_of(&service);
    if service.label(labels::REPLACE).is_none() {
        // The Service of a member that is lost, or in the midst of a change, has no owner for that time.
        let is_disowned = service.controller().is_none() && service.annotation(labels::DISOWNED_BY).is_some();
        let is_ours = service.is_controlled_by(&cluster) || is_disowned;
        // The label would lie in wait, and take the volume at some later time.
        ensure!(
            is_ours && !cluster.is("MigrationPending"),
            "{cluster} still has the Go operator's Pods. Take it over and restart it first: see docs/migrate.md"
        );
        say(format!(
            "This deletes the claim {} with all data of the host {old_host}. A new member then streams that data \
             from the other replicas. If there are none, a live member hands its data over first, and for a dead one \
             you are asked again, in the cluster's status.",
            names::claim(&member)
        ))?;
        consent.ask(&format!("Replace {member}?"))?;
        let label = |now: &Object| {
            let is_same = now.uid() == service.uid() && host_of(now) == old_host;
            ensure!(is_same, "nothing was changed, since {member} has become another host meanwhile");
            Ok(json!({"metadata": {"labels": {labels::REPLACE: ""}}}))
        };
        kube.edit(kind::SERVICE, &member, label).await?;
    }
    say(format!("{member} is marked for replacement."))?;
    if !wait {
        return Ok(());
    }
    let new_host = follow(async || {
        // A member that hands its data over gets a new Service too.
        let is_done = |now: &Object| {
            now.label(labels::REPLACE).is_none()
                && (now.uid() == service.uid() || now.annotation(labels::JOINED) == Some("true"))
        };
        if let Some(now) = kube.find(kind::SERVICE, &kube.namespace, &member).await?.filter(is_done) {
            return Ok(Progress::Done(host_of(&now).to_owned()));
        }
        let news = status::all_news(&kube.get(kind::CLUSTER, cluster.name()).await?);
        Ok(Progress::Going(if news.is_empty() { "Waiting for the operator.".into() } else { news }))
    })
    .await?;
    ensure!(new_host != old_host, "the label {} was removed, and {member} is the same host", labels::REPLACE);
    status::await_ready(kube, cluster.name()).await?;
    Ok(say(format!("{member} is now the host {new_host}."))?)
}

pub async fn maintenance(
    kube: &Connection,
    MaintenanceArgs { member, state }: MaintenanceArgs,
) -> Result<()> {
    let label = |service: &Object| {
        cluster_of(service)?;
        Ok(json!({"metadata": {"labels": {labels::MAINTENANCE: (state == Switch::On).then_some("")}}}))
    };
    kube.edit(kind::SERVICE, &member, label).await?;
    Ok(say(match state {
        Switch::On => format!("{member} is in maintenance: it is unready, and no probe restarts it."),
        Switch::Off => format!("{member} is out of maintenance."),
    })?)
}
