//! The state that the probes, the view and the run share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use reconcile_core::scylla::node::{Answers, may_become_ready};
use scylla_client::Scylla;
use scylla_protocol::ring_view::{FILLING, Space};
use scylla_protocol::{Disk, LiveConfig, Phase, Progress, RingView, files};
use tokio::sync::watch;

use crate::{disk, peers};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// ScyllaDB is not started, or not trusted, for the given reason.
    Held(Phase, String),
    /// The same, since a NodeConfig can't prepare the Node.
    SetupFailed(String),
    Started,
    Stopping,
}

/// How this member reaches CQL.
pub struct CqlRoute {
    /// Its own, since a Pod may be unable to reach its own Service.
    pub local_address: String,
    /// The client Service's name, unless TLS can't be used.
    pub tls_name: Option<String>,
}

pub struct Node {
    pub scylla: Scylla,
    pub disk: watch::Sender<Disk>,
    pub in_maintenance: watch::Sender<bool>,
    /// Whether a recovery from a lost majority has ended since ScyllaDB started.
    pub has_recovered: watch::Sender<bool>,
    pub progress: watch::Sender<Option<Progress>>,
    pub live_config: watch::Sender<Option<LiveConfig>>,
    pub cql_route: OnceLock<CqlRoute>,
    /// Whether its log says that a topology change waits for this node.
    pub holds_barrier: AtomicBool,
    stage: watch::Sender<Stage>,
    pod_uid: String,
    has_answered: AtomicBool,
    serving_since: OnceLock<Instant>,
    has_been_ready: AtomicBool,
}

impl Node {
    pub fn new(pod_uid: String, disk: Disk) -> Self {
        Self {
            scylla: Scylla::on_loopback(),
            disk: watch::Sender::new(disk),
            in_maintenance: watch::Sender::new(false),
            has_recovered: watch::Sender::new(false),
            progress: watch::Sender::default(),
            live_config: watch::Sender::default(),
            cql_route: OnceLock::new(),
            holds_barrier: AtomicBool::new(false),
            stage: watch::Sender::new(Stage::Held(Phase::Preparing, String::new())),
            pod_uid,
            has_answered: AtomicBool::new(false),
            serving_since: OnceLock::new(),
            has_been_ready: AtomicBool::new(false),
        }
    }

    /// Logs a stage once, however long it lasts.
    pub fn enter(&self, stage: Stage) {
        let is_news = self.stage.send_replace(stage.clone()) != stage;
        let (phase, detail) = match stage {
            Stage::Held(phase, detail) if is_news => (phase, detail),
            Stage::SetupFailed(detail) if is_news => (Phase::Preparing, detail),
            _ => return,
        };
        tracing::info!(?phase, detail, "Not starting ScyllaDB for now");
    }

    /// Whether ScyllaDB has served clients since the container started.
    pub fn has_served(&self) -> bool {
        self.serving_since.get().is_some()
    }

    /// Once it has been, no peer makes it unready.
    pub async fn is_ready(&self, view: &RingView) -> bool {
        if view.phase != Phase::Normal {
            return false;
        }
        if !self.has_been_ready.load(Ordering::Relaxed) {
            let served_for = self.serving_since.get().map(Instant::elapsed).unwrap_or_default();
            let may = may_become_ready(view, peers::count_listening(view).await, served_for);
            self.has_been_ready.fetch_or(may, Ordering::Relaxed);
        }
        self.has_been_ready.load(Ordering::Relaxed)
    }

    /// Cheap enough for the probes.
    pub async fn view(&self) -> RingView {
        self.view_with(self.scylla.read()).await
    }

    /// For decisions about the ring.
    pub async fn full_view(&self) -> RingView {
        let view = self.view_with(self.scylla.read_fully()).await;
        let (progress, live_config) = (*self.progress.borrow(), self.live_config.borrow().clone());
        let load = if view.phase == Phase::Normal { self.scylla.load().await } else { None };
        let space =
            load.zip(disk::room_until(FILLING, files::DATA_DIR)).map(|(load, room)| Space { load, room });
        RingView {
            disk_used_percent: disk::used_percent(files::DATA_DIR),
            space,
            progress,
            live_config,
            holds_barrier: self.holds_barrier.load(Ordering::Relaxed),
            ..view
        }
    }

    async fn view_with(&self, answers: impl Future<Output = Answers>) -> RingView {
        let (stage, disk) = (self.stage.borrow().clone(), *self.disk.borrow());
        let mut view = RingView::default();
        match stage {
            Stage::Held(phase, detail) => (view.phase, view.detail) = (phase, detail),
            Stage::SetupFailed(detail) => {
                (view.phase, view.detail, view.has_setup_failed) = (Phase::Preparing, detail, true);
            }
            Stage::Stopping => view.phase = Phase::Drained,
            Stage::Started => {
                let answers = answers.await;
                self.has_answered.fetch_or(answers.mode.is_some(), Ordering::Relaxed);
                view = answers.view(disk);
                if view.phase == Phase::Normal {
                    self.serving_since.get_or_init(Instant::now);
                }
            }
        }
        (view.pod_uid, view.disk) = (self.pod_uid.clone(), disk);
        view
    }

    /// A boot may take any time. A database that has stopped answering is not live.
    pub async fn is_live(&self) -> bool {
        if *self.stage.borrow() != Stage::Started || *self.in_maintenance.borrow() {
            return true;
        }
        let answers = self.scylla.ping().await.is_ok();
        let has_answered = self.has_answered.fetch_or(answers, Ordering::Relaxed);
        answers || !has_answered
    }
}
