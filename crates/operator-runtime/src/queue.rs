//! Runs reconciles: each key once at a time, and each with a backoff of its own.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cache::Key;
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
}

#[derive(Default)]
struct State {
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

    /// Reconciles for ever. Each run is a task, so even a panic touches only its own key.
    pub async fn run<F>(&self, concurrency: usize, reconcile: impl Fn(Key) -> F)
    where
        F: Future<Output = Next> + Send + 'static,
    {
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < concurrency
                && let Some(key) = self.state().take_due()
            {
                let task = tokio::spawn(reconcile(key.clone()));
                running.push(async move { (key, task.await.unwrap_or(Next::BackOff)) });
            }
            let due =
                self.state().schedule.first().map(|(due, _)| *due).filter(|_| running.len() < concurrency);
            tokio::select! {
                Some((key, next)) = running.next() => self.state().finish(key, next),
                () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                () = self.woken.notified() => {}
            }
        }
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
        let work = queue.run(2, |key| {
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
        tokio::select! { () = work => {}, () = changes => {} }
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
}
