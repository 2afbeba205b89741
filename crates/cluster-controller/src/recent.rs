//! Volumes and Nodes that were read a moment ago. While a member is down, each poll asks whether they still exist.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use operator_runtime::Error;
use tokio::time::Instant;

const LIFETIME: Duration = Duration::from_secs(5);

pub struct Recent<K, V>(Mutex<BTreeMap<K, (Instant, V)>>);

impl<K: Clone + Ord, V: Clone> Recent<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<K, (Instant, V)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// That an object is missing is never remembered.
    pub async fn get(
        &self,
        key: &K,
        must_be_fresh: bool,
        read: impl Future<Output = Result<Option<V>, Error>>,
    ) -> Result<Option<V>, Error> {
        let is_recent = |at: &Instant| at.elapsed() < LIFETIME;
        if let Some((_, known)) = self.lock().get(key).filter(|(at, _)| !must_be_fresh && is_recent(at)) {
            return Ok(Some(known.clone()));
        }
        self.lock().retain(|other, (at, _)| other != key && is_recent(at));
        let (asked_at, found) = (Instant::now(), read.await?);
        self.lock().extend(found.clone().map(|found| (key.clone(), (asked_at, found))));
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_answer_lasts_a_moment_and_never_serves_a_step() {
        let recent = Recent::new();
        let get =
            async |must_be_fresh, now| recent.get(&"node", must_be_fresh, async { Ok(now) }).await.unwrap();
        assert_eq!(get(false, Some(1)).await, Some(1));
        assert_eq!(get(false, Some(2)).await, Some(1));
        assert_eq!(get(true, None).await, None);
        assert_eq!(get(false, Some(3)).await, Some(3));
        tokio::time::advance(LIFETIME).await;
        assert_eq!(get(false, Some(4)).await, Some(4));
    }
}
