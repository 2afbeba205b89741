//! The right to write, which a leader has for as long as it renews its Lease.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{RwLock, watch};
use tokio::time::Instant;

use crate::error::CallError;

#[derive(Clone, Copy, Debug)]
pub(crate) enum LeaseState {
    /// There is no election.
    Unlimited,
    Until(Instant),
    None,
}

impl LeaseState {
    fn holds(&self) -> bool {
        match *self {
            Self::Unlimited => true,
            Self::Until(end) => Instant::now() < end,
            Self::None => false,
        }
    }
}

/// Clones share their state.
#[derive(Clone)]
pub struct LeaderLease {
    state: watch::Sender<LeaseState>,
    /// Each write under way holds this to read.
    writes: Arc<RwLock<()>>,
}

impl LeaderLease {
    pub(crate) fn new(state: LeaseState) -> Self {
        Self { state: watch::Sender::new(state), writes: Arc::default() }
    }

    pub(crate) fn set(&self, state: LeaseState) {
        self.state.send_replace(state);
    }

    pub(crate) fn is_held(&self) -> bool {
        self.state.borrow().holds()
    }

    /// How long it lasts unless renewed, if it has an end.
    pub(crate) fn remaining(&self) -> Option<Duration> {
        let LeaseState::Until(end) = *self.state.borrow() else { return None };
        Some(end.saturating_duration_since(Instant::now()))
    }

    pub(crate) async fn begun(&self) {
        _ = self.state.subscribe().wait_for(LeaseState::holds).await;
    }

    pub(crate) async fn ended(&self) {
        let mut state = self.state.subscribe();
        while state.borrow_and_update().holds() {
            _ = tokio::time::timeout(self.remaining().unwrap_or(Duration::MAX), state.changed()).await;
        }
    }

    /// Resolves when no write is under way.
    pub(crate) async fn quiet(&self) {
        drop(self.writes.write().await);
    }

    /// Makes a write only while the lease lasts. Its end drops the call, and so closes its connection.
    pub async fn guard<T>(&self, write: impl Future<Output = Result<T, CallError>>) -> Result<T, CallError> {
        let _under_way = self.writes.read().await;
        let (mut ended, mut write) = (pin!(self.ended()), pin!(write));
        poll_fn(|context| {
            // The clock itself is asked too: a process that was frozen may get here before its timers fire.
            if ended.as_mut().poll(context).is_ready() || !self.is_held() {
                return Poll::Ready(Err(CallError::Transport("this replica is not the leader".into())));
            }
            write.as_mut().poll(context)
        })
        .await
    }
}
