//! supervisord with its default policy, for the one program `scylla`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::{Json, Router, routing::post};
use jiff::Timestamp;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::http::ApiError;

pub const ADDRESS: &str = "127.0.0.1:9001";
/// An exit before this counts as a failure to start, whatever its status.
const START_TIME: Duration = Duration::from_secs(1);
const START_RETRIES: u64 = 3;
const STOP_TIME: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    Starting,
    Running,
    Backoff,
    Fatal,
    Exited,
    Stopped,
}

#[derive(Clone, Copy)]
struct Status {
    phase: Phase,
    since: Instant,
    pid: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Order {
    Start,
    Stop,
}

#[derive(Clone)]
pub struct Handle {
    orders: mpsc::UnboundedSender<(Order, oneshot::Sender<()>)>,
    status: watch::Receiver<Status>,
}

impl Handle {
    pub fn phase(&self) -> Phase {
        let Status { phase, since, .. } = *self.status.borrow();
        if phase == Phase::Running && since.elapsed() < START_TIME { Phase::Starting } else { phase }
    }

    /// The last column of `supervisorctl status`.
    fn description(&self) -> String {
        let Status { since, pid, .. } = *self.status.borrow();
        let seconds = since.elapsed().as_secs();
        match self.phase() {
            Phase::Starting => String::new(),
            Phase::Running => format!(
                "pid {}, uptime {}:{:02}:{:02}",
                pid.unwrap_or_default(),
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ),
            Phase::Backoff | Phase::Fatal => "Exited too quickly (process log may have details)".into(),
            Phase::Exited | Phase::Stopped => {
                (Timestamp::now() - since.elapsed()).strftime("%b %d %I:%M %p").to_string()
            }
        }
    }

    /// Returns once the order is carried out.
    pub async fn order(&self, order: Order) -> Result<()> {
        let (done, finished) = oneshot::channel();
        self.orders.send((order, done)).ok().context("shutting down")?;
        finished.await.context("shutting down")
    }
}

pub struct Supervisor {
    orders: mpsc::UnboundedReceiver<(Order, oneshot::Sender<()>)>,
    status: watch::Sender<Status>,
    child: Option<Child>,
    spawned: Instant,
    quick_failures: u64,
}

pub fn new() -> (Supervisor, Handle) {
    let (order_sender, orders) = mpsc::unbounded_channel();
    let (status, status_receiver) =
        watch::channel(Status { phase: Phase::Stopped, since: Instant::now(), pid: None });
    let supervisor = Supervisor { orders, status, child: None, spawned: Instant::now(), quick_failures: 0 };
    (supervisor, Handle { orders: order_sender, status: status_receiver })
}

impl Supervisor {
    pub async fn run(mut self, termination: impl Future<Output = ()>) -> Result<()> {
        let mut termination = Box::pin(termination);
        self.spawn()?;
        loop {
            let backing_off = self.status.borrow().phase == Phase::Backoff;
            tokio::select! {
                () = &mut termination => return self.stop().await,
                Some(status) = async { Some(self.child.as_mut()?.wait().await) } => {
                    let status = status?;
                    let verdict = if status.success() { "expected" } else { "not expected" };
                    log(&format!("exited: scylla ({}; {verdict})", status.to_string().replace(':', "")));
                    self.after_exit(status.success())?;
                }
                () = sleep(Duration::from_secs(self.quick_failures)), if backing_off => self.spawn()?,
                Some((order, done)) = self.orders.recv() => {
                    self.obey(order).await?;
                    done.send(()).ok();
                }
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match (order, &mut self.child) {
            (Order::Start, None) => {
                self.quick_failures = 0;
                self.spawn()
            }
            (Order::Stop, _) => self.stop().await,
            (Order::Start, Some(_)) => Ok(()),
        }
    }

    fn spawn(&mut self) -> Result<()> {
        self.child = Some(Command::new("/scylla-service.sh").spawn().context("spawning scylla")?);
        self.spawned = Instant::now();
        self.enter(Phase::Running);
        Ok(())
    }

    fn after_exit(&mut self, clean: bool) -> Result<()> {
        self.child = None;
        self.quick_failures = if self.spawned.elapsed() < START_TIME { self.quick_failures + 1 } else { 0 };
        match self.quick_failures {
            0 if clean => self.enter(Phase::Exited),
            0 => self.spawn()?,
            1..=START_RETRIES => self.enter(Phase::Backoff),
            _ => self.enter(Phase::Fatal),
        }
        Ok(())
    }

    async fn stop(&mut self) -> Result<()> {
        if let Some(mut child) = self.child.take()
            && let Some(pid) = child.id()
        {
            kill(Pid::from_raw(pid.try_into()?), Signal::SIGTERM)?;
            if timeout(STOP_TIME, child.wait()).await.is_err() {
                child.kill().await?;
            }
        }
        self.enter(Phase::Stopped);
        Ok(())
    }

    fn enter(&self, phase: Phase) {
        let pid = self.child.as_ref().and_then(Child::id);
        match phase {
            Phase::Running => log(&format!("spawned: 'scylla' with pid {}", pid.unwrap_or_default())),
            Phase::Fatal => log("gave up: scylla entered FATAL state, too many start retries too quickly"),
            Phase::Stopped => log("stopped: scylla"),
            Phase::Starting | Phase::Backoff | Phase::Exited => {}
        }
        self.status.send_replace(Status { phase, since: Instant::now(), pid });
    }
}

fn log(message: &str) {
    println!("{} INFO {message}", Timestamp::now().strftime("%Y-%m-%d %H:%M:%S,%3f"));
}

/// What `supervisorctl` talks to. The real port speaks XML-RPC.
pub fn router(handle: Handle) -> Router {
    Router::new().route("/{verb}", post(command)).with_state(handle)
}

async fn command(State(handle): State<Handle>, Path(verb): Path<String>) -> Result<Json<Value>, ApiError> {
    let orders: &[Order] = match verb.as_str() {
        "status" => &[],
        "start" => &[Order::Start],
        "stop" => &[Order::Stop],
        "restart" => &[Order::Stop, Order::Start],
        _ => return Err(ApiError::not_found()),
    };
    for order in orders {
        handle.order(*order).await?;
    }
    Ok(Json(json!({"state": handle.phase(), "description": handle.description()})))
}
