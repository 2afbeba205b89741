//! The state that the probes, the view and the run share.

use std::sync::atomic::{AtomicBool, Ordering};

use reconcile_core::scylla::node::{Answers, Liveness};
use scylla_client::Scylla;
use scylla_protocol::{Disk, Phase, Progress, RingView, files};
use tokio::sync::watch;

use crate::{disk, image};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// ScyllaDB is not started, or not trusted, for the given reason.
    Held(Phase, String),
    Started,
    Stopping,
}

pub struct Node {
    pub scylla: Scylla,
    pub disk: watch::Sender<Disk>,
    pub in_maintenance: watch::Sender<bool>,
    pub progress: watch::Sender<Option<Progress>>,
    stage: watch::Sender<Stage>,
    pod_uid: String,
    has_answered: AtomicBool,
    has_served: AtomicBool,
}

impl Node {
    pub fn new(pod_uid: String, disk: Disk) -> Self {
        Self {
            scylla: Scylla::on_loopback(),
            disk: watch::Sender::new(disk),
            in_maintenance: watch::Sender::new(false),
            progress: watch::Sender::default(),
            stage: watch::Sender::new(Stage::Held(Phase::Preparing, String::new())),
            pod_uid,
            has_answered: AtomicBool::new(false),
            has_served: AtomicBool::new(false),
        }
    }

    /// Logs a stage once, however long it lasts.
    pub fn enter(&self, stage: Stage) {
        if self.stage.send_replace(stage.clone()) != stage
            && let Stage::Held(phase, detail) = stage
        {
            tracing::info!(?phase, detail, "Not starting ScyllaDB for now");
        }
    }

    /// Whether ScyllaDB has served clients since the container started.
    pub fn has_served(&self) -> bool {
        self.has_served.load(Ordering::Relaxed)
    }

    /// Cheap enough for the probes.
    pub async fn view(&self) -> RingView {
        self.view_with(self.scylla.read()).await
    }

    /// For decisions about the ring.
    pub async fn full_view(&self) -> RingView {
        let view = self.view_with(self.scylla.read_fully()).await;
        let progress = *self.progress.borrow();
        RingView { disk_used_percent: disk::used_percent(files::DATA_DIR), progress, ..view }
    }

    async fn view_with(&self, answers: impl Future<Output = Answers>) -> RingView {
        let (stage, disk) = (self.stage.borrow().clone(), *self.disk.borrow());
        let mut view = RingView::default();
        match stage {
            Stage::Held(phase, detail) => (view.phase, view.detail) = (phase, detail),
            Stage::Stopping => view.phase = Phase::Drained,
            Stage::Started => {
                let answers = answers.await;
                self.has_answered.fetch_or(answers.mode.is_some(), Ordering::Relaxed);
                view = answers.view(disk);
                self.has_served.fetch_or(view.phase == Phase::Normal, Ordering::Relaxed);
            }
        }
        (view.pod_uid, view.disk) = (self.pod_uid.clone(), disk);
        view
    }

    pub async fn is_live(&self) -> bool {
        if *self.stage.borrow() != Stage::Started || *self.in_maintenance.borrow() {
            return true;
        }
        let mut liveness = Liveness::default();
        liveness.answers = self.scylla.ping().await.is_ok();
        liveness.has_answered = self.has_answered.fetch_or(liveness.answers, Ordering::Relaxed);
        if !liveness.answers {
            liveness.is_supervised = image::supervisor_runs().await;
            liveness.process_exists = image::scylla_process().is_some();
        }
        liveness.is_live()
    }
}
