//! Runs reconciles: each key once at a time, and each with a backoff of its own.
//!
//! kube-runtime's controller needs its own store of whole objects, and lets our own writes cut a backoff short.

use std::collections::{BTreeSet, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::metrics;
use crate::object::Key;
use crate::retry::Backoff;

/// Lets a burst of changes become one reconcile. It counts from the first, so it can't starve one.
const GATHER: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// How a reconcile ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Run again after this long, or sooner if something changes.
    After(Duration),
    /// Run again after a growing delay. Changes don't cut it short, since our own writes are among them.
    BackOff,
    /// Run again only when woken.
    Forget,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    woken: Notify,
    finished: Notify,
}

#[derive(Default)]
struct State {
    /// Whether reconciles may start. A standby's queue stays empty.
    is_open: bool,
    entries: HashMap<Key, Entry>,
    /// The entries that are due at some time and not running.
    schedule: BTreeSet<(Instant, Key)>,
}

#[derive(Default)]
struct Entry {
    due: Option<Instant>,
    running: bool,
    /// After a failure: the delays to come, and the end of this one.
    failing: Option<(Backoff, Instant)>,
}

impl State {
    fn request(&mut self, key: Key, at: Instant) {
        if !self.is_open {
            return;
        }
        let entry = self.entries.entry(key.clone()).or_default();
        let wanted = entry.due.map_or(at, |due| due.min(at));
        let due = entry.failing.as_ref().map_or(wanted, |(_, until)| wanted.max(*until));
        if let Some(old) = entry.due.replace(due) {
            self.schedule.remove(&(old, key.clone()));
        }
        if !entry.running {
            self.schedule.insert((due, key));
        }
    }

    fn take_due(&mut self) -> Option<Key> {
        self.schedule.first().filter(|(due, _)| *due <= Instant::now())?;
        let (_, key) = self.schedule.pop_first()?;
        let entry = self.entries.get_mut(&key)?;
        (entry.due, entry.running) = (None, true);
        Some(key)
    }

    fn finish(&mut self, key: Key, next: Next) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.running = false;
        let failing = entry.failing.take();
        let now = Instant::now();
        match (next, entry.due) {
            (Next::After(delay), _) => self.request(key, now + delay),
            (Next::BackOff, _) => {
                let mut backoff =
                    failing.map_or_else(|| Backoff::new(FIRST_RETRY, LONGEST_RETRY), |(backoff, _)| backoff);
                let until = now + backoff.next_delay();
                entry.failing = Some((backoff, until));
                self.request(key, until);
            }
            (Next::Forget, Some(due)) => self.request(key, due),
            (Next::Forget, None) => drop(self.entries.remove(&key)),
        }
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Something about `key` has changed.
    pub fn wake(&self, key: Key) {
        self.state().request(key, Instant::now() + GATHER);
        self.woken.notify_one();
    }

    /// The user has changed `key`, perhaps to fix what was failing, so its backoff ends.
    pub fn wake_afresh(&self, key: Key) {
        if let Some(entry) = self.state().entries.get_mut(&key) {
            entry.failing = None;
        }
        self.wake(key);
    }

    /// How many keys are in each state.
    pub(crate) fn counts(&self) -> [(&'static str, usize); 3] {
        let (state, now) = (self.state(), Instant::now());
        [
            ("waiting", state.schedule.iter().take_while(|(due, _)| *due <= now).count()),
            ("running", state.entries.values().filter(|entry| entry.running).count()),
            ("retrying", state.entries.values().filter(|entry| entry.failing.is_some()).count()),
        ]
    }

    /// Starts no more reconciles, and resolves when those that run have ended.
    pub(crate) async fn drain(&self) {
        self.state().is_open = false;
        self.state().schedule.clear();
        loop {
            let finished = self.finished.notified();
            if !self.state().entries.values().any(|entry| entry.running) {
                return;
            }
            finished.await;
        }
    }

    /// Reconciles `keys`, and then whatever is woken. Even a panic touches only its own key.
    /// Dropping this ends them all, and empties the queue.
    pub async fn run<F>(&self, concurrency: usize, keys: Vec<Key>, reconcile: impl Fn(Key) -> F)
    where
        F: Future<Output = Next>,
    {
        let (_open, mut running) = (Open::new(self), FuturesUnordered::new());
        keys.into_iter().for_each(|key| self.wake(key));
        loop {
            while running.len() < concurrency
                && let Some(key) = self.state().take_due()
            {
                let work = AssertUnwindSafe(reconcile(key.clone())).catch_unwind();
                running.push(async move {
                    let started = Instant::now();
                    let next = work.await.unwrap_or(Next::BackOff);
                    metrics::count_reconcile(next != Next::BackOff, started.elapsed());
                    (key, next)
                });
            }
            let due =
                self.state().schedule.first().map(|(due, _)| *due).filter(|_| running.len() < concurrency);
            tokio::select! {
                Some((key, next)) = running.next() => {
                    self.state().finish(key, next);
                    self.finished.notify_waiters();
                }
                () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                () = self.woken.notified() => {}
            }
        }
    }
}

/// Keeps a queue open until it is dropped.
struct Open<'a>(&'a Queue);

impl<'a> Open<'a> {
    fn new(queue: &'a Queue) -> Self {
        queue.state().is_open = true;
        Self(queue)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        *self.0.state() = State::default();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn key(name: &str) -> Key {
        Key { namespace: "ns".into(), name: name.into() }
    }

    /// Wakes `names` every 100 ms of a simulated minute, and counts the runs of each.
    async fn count_runs(names: &[&str], wake: fn(&Queue, Key)) -> HashMap<String, usize> {
        let (queue, runs) = (Queue::default(), Arc::new(Mutex::new(HashMap::new())));
        let work = queue.run(2, Vec::new(), |key| {
            *runs.lock().unwrap().entry(key.name.clone()).or_default() += 1;
            async move {
                match key.name.as_str() {
                    "failing" => Next::BackOff,
                    "hanging" => std::future::pending().await,
                    _ => Next::After(Duration::from_secs(600)),
                }
            }
        });
        let changes = async {
            for _ in 0..600 {
                names.iter().for_each(|name| wake(&queue, key(name)));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! { biased; () = work => {}, () = changes => {} }
        runs.lock().unwrap().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_or_hanging_cluster_delays_only_itself() {
        let runs = count_runs(&["failing", "hanging", "fine"], Queue::wake).await;
        assert_eq!((runs["fine"], runs["hanging"]), (600, 1));
        assert!((7..=10).contains(&runs["failing"]), "{runs:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_ends_the_backoff() {
        assert_eq!(count_runs(&["failing"], Queue::wake_afresh).await["failing"], 600);
    }

    #[tokio::test(start_paused = true)]
    async fn draining_lets_a_reconcile_end_and_dropping_does_not() {
        let (queue, (sender, ended)) = (Queue::default(), std::sync::mpsc::channel());
        let second = Duration::from_secs(1);
        let run = || {
            queue.run(1, vec![key("a"), key("b")], |key| {
                let sender = sender.clone();
                async move {
                    tokio::time::sleep(second).await;
                    sender.send(key.name).unwrap();
                    Next::After(Duration::ZERO)
                }
            })
        };
        _ = tokio::time::timeout(second / 2, run()).await;
        tokio::time::sleep(second * 5).await;
        assert_eq!(ended.try_iter().count(), 0);

        let drained = async {
            tokio::time::sleep(second / 2).await;
            queue.drain().await;
            assert_eq!(ended.try_iter().collect::<Vec<_>>(), ["a"]);
            tokio::time::sleep(second * 5).await;
        };
        tokio::select! { () = run() => {}, () = drained => {} }
        assert_eq!(ended.try_iter().count(), 0);
    }
}
