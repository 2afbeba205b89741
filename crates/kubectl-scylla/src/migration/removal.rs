//! `remove-go-operator`: deletes what is left of the Go operator, and nothing that is still in use.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use operator_runtime::Selector;
use reconcile_core::Resource;

use super::step::{Review, Stage, Step, take_steps};
use super::takeover::remove_webhooks;
use super::{go, standalone, world};
use crate::connection::Connection;
use crate::kind;
use crate::object::{Object, text};
use crate::terminal::say;
use crate::wait::{Progress, follow};

/// Deleting the CRD of these would delete databases.
const WITH_MEMBERS: [Resource; 2] = [kind::GO_DATACENTER, kind::go("ScyllaDBCluster", "scylladbclusters")];
const OTHER_KINDS: [Resource; 4] = [
    kind::GO_REGISTRATION,
    kind::GO_STATUS_REPORT,
    kind::go("RemoteKubernetesCluster", "remotekubernetesclusters"),
    kind::go("RemoteOwner", "remoteowners"),
];

/// The garbage collector may take half a minute to learn of a kind.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    review: Review,
}

pub async fn run(kube: &Connection, Args { review }: Args) -> Result<()> {
    await_deletions(kube).await?;
    let (stages, notes) = plan(kube).await?;
    if stages.is_empty() {
        say("Nothing to do.")?;
        return Ok(notes.iter().try_for_each(|note| say(format!("Note: {note}")))?);
    }
    if review.approves(&stages, &notes, "Remove the Go operator?")? {
        let outcome = take_steps(kube, async || Ok(plan(kube).await?.0)).await;
        outcome.context("the removal is not finished. It is safe to run the same command again")?;
        say("The Go operator is removed.")?;
    }
    Ok(())
}

/// A ScyllaDBDatacenter that `takeover` has just deleted stays until the garbage collector has seen to it.
async fn await_deletions(kube: &Connection) -> Result<()> {
    let began = Instant::now();
    follow(async || {
        let datacenters = kube.list_go(kind::GO_DATACENTER, "").await?;
        let Some(left) = datacenters.iter().find(|it| it.is_deleting()) else {
            return Ok(Progress::Done(()));
        };
        let left = format!("{left} in {}", left.namespace());
        ensure!(
            began.elapsed() < PATIENCE,
            "{left} is still being deleted. See to its finalizers, and run this again"
        );
        Ok(Progress::Going(format!("Waiting for {left} to be deleted.")))
    })
    .await
}

/// The steps that are left, and notes on what stays.
async fn plan(kube: &Connection) -> Result<(Vec<Stage>, Vec<String>)> {
    let global = world::read_global(kube).await?;
    let mut blockers = go::signs_of_life(&global, kube.now().await?);
    for kind in WITH_MEMBERS {
        let left = kube.list_go(kind, "").await?.into_iter();
        blockers.extend(
            left.map(|it| format!("{it} in {} still needs it. Hand that cluster over.", it.namespace())),
        );
    }
    if !standalone::Remains::read(kube, &global).await?.stages().is_empty() {
        blockers.push(
            "A NodeConfig or ScyllaDBMonitoring is still the Go operator's. Run `kubectl scylla takeover`."
                .to_owned(),
        );
    }
    ensure!(blockers.is_empty(), "the Go operator can't be removed yet:\n- {}", blockers.join("\n- "));

    let (mut crds, mut in_use) = (Vec::new(), Vec::new());
    for kind in WITH_MEMBERS.into_iter().chain(OTHER_KINDS) {
        if kube.list_go(kind, "").await?.is_empty() {
            crds.extend(kube.find(kind::CRD, "", &format!("{}.{}", kind.plural, go::GROUP)).await?);
        } else {
            in_use.push(kind);
        }
    }
    // Where our controllers are left out, the Go operator's daemons and Prometheus go on with their rights.
    let has_daemons = !standalone::go_daemons(kube, kind::DAEMON_SET).await?.is_empty();
    let has_monitoring = !kube.list_go(kind::MONITORING, "").await?.is_empty();
    let mut rights = Vec::new();
    for kind in [kind::CLUSTER_ROLE_BINDING, kind::CLUSTER_ROLE] {
        let is_unused = |role: &Object| {
            is_go_role(role.name(), has_monitoring) || (role.name() == go::NODE_CONFIG_APP && !has_daemons)
        };
        rights.extend(kube.list_where(kind, "", &Selector::default(), is_unused).await?);
    }
    let is_gos = |it: &&Object| it.kind == kind::DEPLOYMENT && !go::is_our_controller(it);
    let mut workloads = Vec::new();
    for deployment in global.iter().filter(is_gos) {
        workloads.extend(with_companions(kube, deployment).await?);
    }

    let mut notes: Vec<_> = (in_use.iter().map(|kind| kind.kind))
        .map(|kind| {
            format!("The CRD of {kind} stays, since it has objects. Delete those, and run this again.")
        })
        .collect();
    if let Some(release) = workloads.iter().find_map(|it| it.annotation("meta.helm.sh/release-name")) {
        notes.push(format!("Helm still lists the Go operator's release {release}. Uninstall it afterwards."));
    }
    let delete =
        |objects: &[Object]| objects.iter().filter(|it| !it.is_deleting()).map(Step::delete).collect();
    let stages = Stage::needed([
        ("Remove its webhooks", remove_webhooks(&global)),
        ("Remove its Deployments", delete(&workloads)),
        ("Remove its ClusterRoles", delete(&rights)),
        ("Remove its unused CRDs. Those that are now this operator's stay", delete(&crds)),
    ]);
    Ok((stages, notes))
}

/// `scyllacluster-edit` and `scyllacluster-view` stay, since people may be bound to them.
fn is_go_role(name: &str, has_monitoring: bool) -> bool {
    let is_for_monitoring = name.starts_with("scylladb:") && name.contains("monitoring");
    name == go::MEMBER_ROLE
        || ["scylladb:controller:", "scylladb:aggregate-to-scyllacluster-member"]
            .iter()
            .any(|it| name.starts_with(it))
        || (is_for_monitoring && !has_monitoring)
}

/// The budgets and Services that select just its Pods, and its account. It comes last, so that a second
/// run still finds the others.
async fn with_companions(kube: &Connection, deployment: &Object) -> Result<Vec<Object>> {
    let (namespace, labels) = (deployment.namespace(), &deployment.spec()["selector"]["matchLabels"]);
    let selects_it = |it: &Object| {
        labels.is_object()
            && [&it.spec()["selector"], &it.spec()["selector"]["matchLabels"]].contains(&labels)
    };
    let mut found = Vec::new();
    for kind in [kind::DISRUPTION_BUDGET, kind::SERVICE] {
        found.extend(kube.list_where(kind, namespace, &Selector::default(), selects_it).await?);
    }
    let account = text(&deployment.pod()["spec"]["serviceAccountName"]);
    let is_shared = |other: &Object| {
        other.uid() != deployment.uid() && other.pod()["spec"]["serviceAccountName"] == account
    };
    let sharers = kube.list_where(kind::DEPLOYMENT, namespace, &Selector::default(), is_shared).await?;
    if !["", "default"].contains(&account) && sharers.is_empty() {
        found.extend(kube.find(kind::SERVICE_ACCOUNT, namespace, account).await?);
    }
    found.push(deployment.clone());
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_roles_that_nothing_uses_are_removed() {
        for (name, with_monitoring, without) in [
            ("scylladb:controller:operator", true, true),
            ("scylladb:aggregate-to-scyllacluster-member-openshift", true, true),
            ("scylladb:monitoring:prometheus", false, true),
            ("scyllacluster-edit", false, false),
            ("scylla-operator-cluster-controller", false, false),
        ] {
            assert_eq!(
                [true, false].map(|used| is_go_role(name, used)),
                [with_monitoring, without],
                "{name}"
            );
        }
    }
}
