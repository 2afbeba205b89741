//! A member's life in one container: wait until it may start, start, keep the record, drain.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::Signal;
use operator_runtime::cache::Key;
use operator_runtime::retry::Backoff;
use reconcile_core::scylla::node::{Clearance, Launch, Start, files, plan_start};
use reconcile_core::scylla::view::{self, Disk, Phase};
use tokio::net::TcpListener;

use crate::child::{Child, Signals};
use crate::disk::Volume;
use crate::identity::Identity;
use crate::node::{Node, Stage};
use crate::{duty, image, record, server};

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The ScyllaCluster's name.
    #[arg(long)]
    cluster: String,
    /// The name of this Pod, and of its Service.
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// This Pod's namespace.
    #[arg(long, env = "POD_NAMESPACE")]
    pod_namespace: String,
    /// This Pod's UID.
    #[arg(long, env = "POD_UID")]
    pod_uid: String,
    /// The container's CPU limit, rounded up.
    #[arg(long, env = "CPU_COUNT")]
    cpu_count: u32,
    /// Start ScyllaDB in developer mode.
    #[arg(long)]
    developer_mode: bool,
    /// The Pod is in the Guaranteed QoS class.
    #[arg(long)]
    dedicated_cpus: bool,
    /// How long to go on serving once told to stop.
    #[arg(long, default_value_t = 0)]
    linger_seconds: u64,
    /// More flags for ScyllaDB.
    #[arg(last = true)]
    flags: Vec<String>,
}

/// Gives the entrypoint's exit status.
pub async fn run(settings: Settings) -> anyhow::Result<u8> {
    let mut signals = Signals::listen()?;
    let volume = Volume::new(Path::new(files::DATA_DIR), &image::write_config()?, &settings.flags);
    let disk = volume.read().context("Can't read the data volume")?;
    let node = Arc::new(Node::new(settings.pod_uid.clone(), disk));
    // The first takes both families, where the kernel has IPv6.
    let any: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, view::PORT).into(), (Ipv4Addr::UNSPECIFIED, view::PORT).into()];
    let listener = TcpListener::bind(&any[..]).await.context("Can't listen for probes")?;
    tokio::spawn(axum::serve(listener, server::routes(Arc::clone(&node))).into_future());
    let member = Key { namespace: settings.pod_namespace.clone(), name: settings.pod_name.clone() };
    let identity = Arc::new(Identity::connect(settings.cluster.clone(), member).await?);
    let watched = Arc::clone(&identity);
    tokio::spawn(async move { watched.follow().await });

    let clearance = tokio::select! {
        clearance = await_clearance(&identity, &node, disk) => clearance,
        _ = signals.forward_until_shutdown(None) => return Ok(0),
    };
    if disk == Disk::Empty {
        volume.mark_joining().context("Can't write to the data volume")?;
        node.disk.send_replace(Disk::Joining);
    }
    let linger = Duration::from_secs(settings.linger_seconds);
    let mut entrypoint = start(settings, &clearance)?;
    node.enter(Stage::Started);

    let (signal, has_failed) = tokio::select! {
        signal = signals.forward_until_shutdown(Some(entrypoint.pid)) => (signal, false),
        status = entrypoint.wait() => {
            tracing::warn!(status, "The image's entrypoint has ended by itself");
            return Ok(status);
        }
        why = record::keep(&identity, &node, &volume, &clearance) => restart(why),
        why = duty::carry_out_orders(&identity, &node, &clearance.volume) => restart(why),
        why = duty::watch_join(&identity, &node, &clearance.volume) => restart(why),
        () = await_new_seeds(&node, &identity, &clearance) => restart("its external seeds have changed"),
        () = await_failed_start(&node, &identity) => restart("it can't start"),
    };
    let status = tokio::select! {
        () = drain(&node, if has_failed { Duration::ZERO } else { linger }) => {
            entrypoint.signal(signal);
            entrypoint.wait().await
        }
        status = entrypoint.wait() => status,
    };
    // The kubelet quotes the log only of a container that has failed.
    Ok(status.max(has_failed.into()))
}

async fn await_new_seeds(node: &Node, identity: &Identity, clearance: &Clearance) {
    while *node.disk.borrow() == Disk::Joining {
        tokio::time::sleep(Duration::from_secs(5)).await;
        if let Ok(roster) = identity.read_roster().await
            && clearance.has_outdated_seeds(&roster, &node.view().await)
        {
            return;
        }
    }
    std::future::pending().await
}

/// A join has an order to hand back first, which `duty::watch_join` sees to.
async fn await_failed_start(node: &Node, identity: &Identity) {
    loop {
        image::await_giving_up().await;
        if *node.disk.borrow() == Disk::Data
            || !identity.watched_service().is_some_and(|own| own.is_ordered_to_join())
        {
            return;
        }
    }
}

/// Ending the container is how ScyllaDB is started afresh: the kubelet does the rest.
fn restart(why: &str) -> (Signal, bool) {
    tracing::warn!("Stopping ScyllaDB, since {why}");
    (Signal::SIGTERM, true)
}

async fn await_clearance(identity: &Identity, node: &Node, disk: Disk) -> Clearance {
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
    let mut has_claimed = false;
    loop {
        let change = identity.next_change();
        match try_for_clearance(identity, disk, &mut has_claimed).await {
            Ok(Ok(clearance)) => return clearance,
            Ok(Err((phase, detail))) => node.enter(Stage::Held(phase, detail.to_owned())),
            Err(error) => node.enter(Stage::Held(Phase::Preparing, format!("{error:#}"))),
        }
        _ = tokio::time::timeout(backoff.next_delay(), change).await;
    }
}

async fn try_for_clearance(
    identity: &Identity,
    disk: Disk,
    has_claimed: &mut bool,
) -> anyhow::Result<Result<Clearance, (Phase, &'static str)>> {
    // The roster is read last, so it is at least as new as the order.
    let (service, claim) = (identity.read_service().await?, identity.read_claim().await?);
    let roster = identity.read_roster().await?;
    Ok(match plan_start(&identity.member.name, &service, &claim, &roster, disk, *has_claimed) {
        Start::Go(clearance) => Ok(clearance),
        Start::Hold(phase, detail) => Err((phase, detail)),
        Start::Release(changes) => {
            identity.annotate(&service, changes).await?;
            Err((Phase::Preparing, "it is handing back the order of an earlier try"))
        }
        Start::Claim(changes) => {
            *has_claimed = true;
            identity.annotate(&service, changes).await?;
            Err((Phase::Preparing, "it is taking up its order"))
        }
    })
}

fn start(settings: Settings, clearance: &Clearance) -> anyhow::Result<Child> {
    let mut launch = Launch::default();
    launch.developer_mode = settings.developer_mode;
    launch.dedicated_cpus = settings.dedicated_cpus;
    launch.cpu_count = settings.cpu_count;
    launch.allowed_cpus = image::allowed_cpus();
    launch.io_properties = image::io_properties()?;
    launch.user_flags = settings.flags;
    let arguments = launch.arguments(clearance);
    tracing::info!("Starting {} {}", image::ENTRYPOINT, arguments.join(" "));
    Child::spawn(Command::new(image::ENTRYPOINT).args(arguments))
}

/// Only a full member has anything to drain, and ScyllaDB refuses it during a decommission.
async fn drain(node: &Node, linger: Duration) {
    if !linger.is_zero() && node.view().await.phase == Phase::Normal {
        tracing::info!(seconds = linger.as_secs(), "Serving on, until load balancers have stopped sending");
        tokio::time::sleep(linger).await;
    }
    let view = node.view().await;
    node.enter(Stage::Stopping);
    if matches!(view.phase, Phase::Normal | Phase::Unknown) {
        tracing::info!("Draining before shutdown");
        if let Err(error) = node.scylla.drain().await {
            tracing::warn!("Stopping without a drain: {error}");
        }
    }
}
