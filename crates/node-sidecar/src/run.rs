//! A member's life in one container: wait until it may start, start, keep the record, drain.

use std::io::PipeReader;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::Signal;
use operator_runtime::Key;
use operator_runtime::retry::Backoff;
use reconcile_core::scylla::node::{Failure, Launch, Start, StartConfig, plan_start};
use scylla_protocol::files;
use scylla_protocol::{Disk, Phase, ring_view};
use tokio::net::TcpListener;

use crate::child::{Child, Signals};
use crate::disk::Volume;
use crate::identity::Identity;
use crate::log::Log;
use crate::node::{Node, Stage};
use crate::{image, orders, progress, record, server, watchdog};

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

const ABORT_DEADLINE: Duration = Duration::from_secs(10);
/// Several times the period at which ScyllaDB syncs its commit log.
const STALL: Duration = Duration::from_secs(60);

/// Ending the container is how ScyllaDB is started afresh: the kubelet does the rest.
enum End {
    Shutdown(Signal),
    Restart(&'static str),
    Failed(Failure),
    EntrypointEnded,
}

/// Gives the container's exit status.
pub async fn run(settings: Settings) -> anyhow::Result<u8> {
    // As long as the liveness probe waits. It logs nothing, since a full log may be what blocks the runtime.
    watchdog::watch(Duration::from_secs(10), 12, || {
        image::write_termination_message("The sidecar has hung for two minutes");
        std::process::exit(1)
    })?;
    let mut signals = Signals::listen()?;
    let volume = Volume::new(Path::new(files::DATA_DIR), &image::write_config()?, &settings.flags);
    let disk = volume.read().context("Can't read the data volume")?;
    let node = Arc::new(Node::new(settings.pod_uid.clone(), disk));
    // The first takes both families, where the kernel has IPv6.
    let any: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, ring_view::PORT).into(), (Ipv4Addr::UNSPECIFIED, ring_view::PORT).into()];
    let listener = TcpListener::bind(&any[..]).await.context("Can't listen for probes")?;
    tokio::spawn(axum::serve(listener, server::routes(Arc::clone(&node))).into_future());
    let member = Key { namespace: settings.pod_namespace.clone(), name: settings.pod_name.clone() };
    let identity = Arc::new(Identity::connect(settings.cluster.clone(), member).await?);
    let (watched, measured) = (Arc::clone(&identity), Arc::clone(&node));
    tokio::spawn(async move { tokio::join!(watched.follow(), progress::follow(&watched, &measured)) });

    let start_config = tokio::select! {
        start_config = await_start_config(&identity, &node, disk) => start_config,
        _ = signals.forward_until_shutdown(|| None) => return Ok(0),
    };
    if disk == Disk::Empty {
        volume.mark_joining().context("Can't write to the data volume")?;
        node.disk.send_replace(Disk::Joining);
    } else if disk == Disk::Joining {
        volume.forget_seeds().context("Can't write to the data volume")?;
    }
    let linger = Duration::from_secs(settings.linger_seconds);
    let (mut entrypoint, output) = start(settings, &start_config)?;
    let mut log = Log::follow(output, Arc::clone(&node));
    node.enter(Stage::Started);

    // Any signal but those that stop it kills the entrypoint, and ScyllaDB too until it has booted.
    let scylla = || image::scylla_process().filter(|_| node.has_served());
    let end = tokio::select! {
        signal = signals.forward_until_shutdown(scylla) => End::Shutdown(signal),
        _ = entrypoint.wait() => End::EntrypointEnded,
        failure = log.failure() => End::Failed(failure),
        why = record::keep(&identity, &node, &volume, &start_config) => End::Restart(why),
        why = orders::carry_out_orders(&identity, &node, &start_config.volume) => End::Restart(why),
        () = await_new_seeds(&node, &identity, &start_config) => End::Restart("its seeds have changed"),
    };
    let reason = match end {
        End::Shutdown(signal) => {
            let status = stop(&node, entrypoint, signal, linger).await;
            log.end().await;
            return Ok(status);
        }
        End::Restart(why) => {
            tracing::warn!("Stopping ScyllaDB, since {why}");
            stop(&node, entrypoint, Signal::SIGTERM, Duration::ZERO).await;
            log.end().await;
            image::write_termination_message(&format!("ScyllaDB was stopped, since {why}"));
            return Ok(1);
        }
        End::Failed(failure) => {
            abort(entrypoint, &failure).await;
            log.end().await;
            Some(failure)
        }
        End::EntrypointEnded => log.end().await,
    };
    let reason = reason.as_ref().map_or("The image's entrypoint has ended by itself", Failure::reason);
    tracing::error!("{reason}");
    image::write_termination_message(reason);
    if *node.disk.borrow() == Disk::Joining {
        tokio::select! {
            () = orders::report_failed_join(&identity, &start_config.volume, reason) => {}
            _ = signals.forward_until_shutdown(|| None) => {}
        }
    }
    Ok(1)
}

async fn stop(node: &Node, mut entrypoint: Child, signal: Signal, linger: Duration) -> u8 {
    let shut_down = async {
        tokio::select! {
            () = drain(node, linger) => {
                entrypoint.signal(signal);
                // The entrypoint may swallow a signal during its set-up. supervisord signals once, and a
                // process that it has only just forked misses that.
                let own = entrypoint.pid;
                entrypoint.wait_signalling(Signal::SIGTERM, || image::scylla_process().or(Some(own))).await
            }
            status = entrypoint.wait() => status,
        }
    };
    tokio::select! {
        status = shut_down => status,
        () = await_stall(linger) => {
            // What is left ends with the container.
            tracing::warn!("Ending ScyllaDB, which has not used its disk for {} s of its shutdown", STALL.as_secs());
            128 + Signal::SIGKILL as u8
        }
    }
}

/// A drain that is getting somewhere writes its tables out.
async fn await_stall(linger: Duration) {
    tokio::time::sleep(linger).await;
    loop {
        let before = image::scylla_disk_bytes();
        tokio::time::sleep(STALL).await;
        if (before.is_some() || image::scylla_process().is_none()) && before == image::scylla_disk_bytes() {
            return;
        }
    }
}

async fn abort(mut entrypoint: Child, failure: &Failure) {
    entrypoint.signal(Signal::SIGTERM);
    // Asked to stop, ScyllaDB may finish its boot first. It reads its config before it opens any data.
    let signal =
        if matches!(failure, Failure::IgnoredSetting(_)) { Signal::SIGKILL } else { Signal::SIGTERM };
    // What is left ends with the container.
    _ = tokio::time::timeout(ABORT_DEADLINE, entrypoint.wait_signalling(signal, image::scylla_process)).await;
}

async fn await_new_seeds(node: &Node, identity: &Identity, start_config: &StartConfig) {
    while *node.disk.borrow() == Disk::Joining {
        tokio::time::sleep(Duration::from_secs(5)).await;
        if let Ok(member_list) = identity.read_member_list().await
            && start_config.has_outdated_seeds(&member_list, &node.view().await)
        {
            return;
        }
    }
    std::future::pending().await
}

async fn await_start_config(identity: &Identity, node: &Node, disk: Disk) -> StartConfig {
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
    let mut has_claimed = false;
    loop {
        let change = identity.next_change();
        match try_for_start_config(identity, disk, &mut has_claimed).await {
            Ok(Ok(start_config)) => return start_config,
            Ok(Err((phase, detail))) => node.enter(Stage::Held(phase, detail.to_owned())),
            Err(error) => node.enter(Stage::Held(Phase::Preparing, format!("{error:#}"))),
        }
        _ = tokio::time::timeout(backoff.next_delay(), change).await;
    }
}

async fn try_for_start_config(
    identity: &Identity,
    disk: Disk,
    has_claimed: &mut bool,
) -> anyhow::Result<Result<StartConfig, (Phase, &'static str)>> {
    // The member list is read last, so it is at least as new as the order.
    let (service, claim) = (identity.read_service().await?, identity.read_claim().await?);
    let member_list = identity.read_member_list().await?;
    Ok(match plan_start(&identity.member.name, &service, &claim, &member_list, disk, *has_claimed) {
        Start::Go(start_config) => Ok(start_config),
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

/// Gives the entrypoint, and all that it and its children print.
fn start(settings: Settings, start_config: &StartConfig) -> anyhow::Result<(Child, PipeReader)> {
    let mut launch = Launch::default();
    launch.developer_mode = settings.developer_mode;
    launch.dedicated_cpus = settings.dedicated_cpus;
    launch.cpu_count = settings.cpu_count;
    launch.allowed_cpus = image::allowed_cpus();
    launch.io_properties = image::io_properties()?;
    launch.user_flags = settings.flags;
    let arguments = launch.arguments(start_config);
    tracing::info!("Starting {} {}", image::ENTRYPOINT, arguments.join(" "));
    // One pipe keeps ScyllaDB's last words before supervisord's news of its exit.
    let (output, input) = std::io::pipe()?;
    let mut command = Command::new(image::ENTRYPOINT);
    Ok((Child::spawn(command.args(arguments).stdout(input.try_clone()?).stderr(input))?, output))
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
