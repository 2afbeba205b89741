//! A member's life in one container: wait until it may start, start, keep the record, drain.

use std::io::PipeReader;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use operator_runtime::Key;
use operator_runtime::retry::Backoff;
use reconcile_core::scylla::node::{Launch, Start, StartConfig, plan_start};
use scylla_api::{Flag, names};
use scylla_protocol::files;
use scylla_protocol::security::{Authentication, Security};
use scylla_protocol::{Disk, Phase, STOPPED_BY_SIDECAR, ring_view};
use tokio::net::TcpListener;

use crate::child::{Child, Signals};
use crate::config::Config;
use crate::disk::Volume;
use crate::identity::Identity;
use crate::log::Log;
use crate::node::{CqlRoute, Node, Stage};
use crate::{image, iotune, node_setup, orders, progress, record, recovery, secrets, server, watchdog};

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
    /// Its Node's name.
    #[arg(long, env = "NODE_NAME")]
    node_name: Option<String>,
    /// The container's CPU limit, rounded up.
    #[arg(long, env = "CPU_COUNT")]
    cpu_count: u32,
    /// The passwords and encryption to run with, as JSON.
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Security>(json))]
    security: Security,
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
    #[arg(last = true, value_parser = parse_flag)]
    flags: Vec<Flag>,
}

/// One word of the controller's, which has checked it.
pub fn parse_flag(word: &str) -> Result<Flag, &'static str> {
    let (name, value) =
        word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.to_owned())));
    name.starts_with("--")
        .then(|| Flag { name: name.to_owned(), value })
        .ok_or("write --name or --name=value")
}

/// Several times the period at which ScyllaDB syncs its commit log.
const STALL: Duration = Duration::from_secs(60);
const REMINDER: Duration = Duration::from_millis(500);

/// Ending the container is how ScyllaDB is started afresh: the kubelet does the rest.
enum End {
    Shutdown(Signal),
    Restart(&'static str),
    IgnoredSetting(String),
    Exited(u8),
}

/// Gives the container's exit status.
pub async fn run(settings: Settings) -> anyhow::Result<u8> {
    // As long as the liveness probe waits. It logs nothing, since a full log may be what blocks the runtime.
    watchdog::watch(Duration::from_secs(10), 12, || {
        image::write_termination_message("The sidecar has hung for two minutes");
        std::process::exit(1)
    })?;
    let mut signals = Signals::listen()?;
    let mut config = Config::read(settings.flags.clone(), settings.security)?;
    let volume = Volume::new(Path::new(files::DATA_DIR), &config.settings(), &settings.flags);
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

    let prepared = async {
        if let Some(node_name) = &settings.node_name {
            node_setup::wait(&identity, &node, node_name, &settings.pod_uid).await;
        }
        await_start_config(&identity, &node, disk, settings.security).await
    };
    let start_config = tokio::select! {
        start_config = prepared => start_config,
        _ = signals.forward_until_shutdown(|| None) => return Ok(0),
    };
    node.enter(Stage::Started);
    let started = tokio::select! {
        started = start(&settings, &start_config, &mut config, (&node, &volume)) => started,
        _ = signals.forward_until_shutdown(|| None) => return Ok(0),
    };
    let (mut scylla, output) = match started {
        Ok(started) => started,
        Err(error) => return Ok(fail(&format!("{error:#}"), &identity, &node, &start_config, signals).await),
    };
    let (mut log, pid) = (Log::follow(output, Arc::clone(&node)), scylla.pid);
    let end = tokio::select! {
        // Until it has booted, any signal ends it.
        signal = signals.forward_until_shutdown(|| node.has_served().then_some(pid)) => End::Shutdown(signal),
        status = await_exit(&mut scylla, &node) => End::Exited(status),
        reason = log.ignored_setting() => End::IgnoredSetting(reason),
        why = record::keep(&identity, &node, &volume, &start_config) => End::Restart(why),
        why = orders::carry_out_orders(&identity, &node, &start_config.volume) => End::Restart(why),
        why = recovery::take_part(&identity, &node, &start_config) => End::Restart(why),
        () = await_new_seeds(&node, &identity, &start_config) => End::Restart("its seeds have changed"),
        never = config.follow(&node, pid) => match never {},
    };
    let reason = match end {
        End::Shutdown(signal) => {
            let status = stop(&node, scylla, signal, Duration::from_secs(settings.linger_seconds)).await;
            log.end().await;
            return Ok(status);
        }
        End::Restart(why) => {
            tracing::warn!("Stopping ScyllaDB, since {why}");
            stop(&node, scylla, Signal::SIGTERM, Duration::ZERO).await;
            log.end().await;
            image::write_termination_message(&format!("{STOPPED_BY_SIDECAR}, since {why}"));
            return Ok(1);
        }
        End::IgnoredSetting(reason) => {
            // Asked to stop, ScyllaDB may finish its boot first. It reads its config before it opens any data.
            scylla.signal(Signal::SIGKILL);
            log.end().await;
            reason
        }
        End::Exited(status) => log.end().await.reason_of_exit(status),
    };
    Ok(fail(&reason, &identity, &node, &start_config, signals).await)
}

/// In maintenance the container outlasts ScyllaDB, so that a person can work on its files.
async fn await_exit(scylla: &mut Child, node: &Node) -> u8 {
    let status = scylla.wait().await;
    _ = node.in_maintenance.subscribe().wait_for(|is_on| !is_on).await;
    status
}

/// Says why the container ends, and hands back the order of a join.
async fn fail(
    reason: &str,
    identity: &Identity,
    node: &Node,
    start_config: &StartConfig,
    mut signals: Signals,
) -> u8 {
    tracing::error!("{reason}");
    image::write_termination_message(reason);
    if *node.disk.borrow() != Disk::Data {
        tokio::select! {
            () = orders::report_failed_join(identity, &start_config.volume, reason) => {}
            _ = signals.forward_until_shutdown(|| None) => {}
        }
    }
    1
}

async fn stop(node: &Node, mut scylla: Child, signal: Signal, linger: Duration) -> u8 {
    let pid = scylla.pid;
    let ask_to_stop = async {
        drain(node, linger).await;
        // Early in its boot, ScyllaDB may miss a signal.
        while kill(pid, signal).is_ok() && !node.has_served() {
            tokio::time::sleep(REMINDER).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        status = scylla.wait() => status,
        status = ask_to_stop => status,
        () = await_stall(pid, linger) => {
            // What is left ends with the container.
            tracing::warn!("Ending ScyllaDB, which has not used its disk for {} s of its shutdown", STALL.as_secs());
            128 + Signal::SIGKILL as u8
        }
    }
}

/// A drain that is getting somewhere writes its tables out.
async fn await_stall(scylla: Pid, linger: Duration) {
    tokio::time::sleep(linger).await;
    loop {
        let before = image::disk_bytes(scylla);
        tokio::time::sleep(STALL).await;
        if before.is_some() && before == image::disk_bytes(scylla) {
            return;
        }
    }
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

async fn await_start_config(identity: &Identity, node: &Node, disk: Disk, security: Security) -> StartConfig {
    // Without a login of ours, a ring's first password would be `cassandra`.
    let may_set_password = security.authentication == Authentication::Transitional
        || (security.authentication == Authentication::Password && disk != Disk::Data);
    while may_set_password && secrets::superuser().is_none() {
        node.enter(Stage::Held(
            Phase::Preparing,
            "the Secret with the superuser's login is missing".to_owned(),
        ));
        tokio::time::sleep(REMINDER).await;
    }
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
        Start::Go(start_config) => Ok(*start_config),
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

/// Gives ScyllaDB, and all that it prints.
async fn start(
    settings: &Settings,
    start_config: &StartConfig,
    config: &mut Config,
    (node, volume): (&Node, &Volume),
) -> anyhow::Result<(Child, PipeReader)> {
    let unwritable = "Can't write to the data volume. If it ignores fsGroup, as a hostPath does, let the members' user \
                      write to it, or set spec.security.runAsNonRoot to false";
    let disk = *node.disk.borrow();
    if disk == Disk::Empty {
        volume.mark_joining().context(unwritable)?;
        node.disk.send_replace(Disk::Joining);
    } else if disk == Disk::Joining {
        volume.forget_seeds().context(unwritable)?;
    }
    let mut launch = Launch::default();
    launch.developer_mode = settings.developer_mode;
    launch.dedicated_cpus = settings.dedicated_cpus;
    launch.cpu_count = settings.cpu_count;
    launch.allowed_cpus = image::allowed_cpus();
    launch.io_properties = iotune::properties();
    launch.user_flags = settings.flags.clone();
    if launch.must_measure_disk() {
        iotune::measure(&volume.to_measure(), launch.cpuset()).await?;
        launch.io_properties = iotune::properties();
    }
    let local_address = launch.local_address(start_config);
    config.recovery_leader = start_config.recovery_leader().map(str::to_owned);
    config.write_all(&local_address)?;
    let service = format!("{}.{}.svc", names::client_service(&settings.cluster), settings.pod_namespace);
    let tls_name = (!config.files.choices().has_own_tls).then_some(service);
    _ = node.cql_route.set(CqlRoute { local_address, tls_name });

    image::start_node_exporter();
    let arguments = launch.arguments(start_config);
    tracing::info!("Starting {} {}", image::SCYLLA, arguments.join(" "));
    let (output, input) = std::io::pipe()?;
    let mut command = Command::new(image::SCYLLA);
    command.env("SCYLLA_HOME", files::DATA_DIR).env("SCYLLA_CONF", files::CONF_DIR).args(arguments);
    Ok((Child::spawn(command.stdout(input.try_clone()?).stderr(input))?, output))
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
