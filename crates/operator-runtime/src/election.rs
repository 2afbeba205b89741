//! Leader election, by compare-and-swap on a Lease. Each replica reads only its own monotonic clock.
//!
//! kube-runtime has no election.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use reconcile_core::Resource;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::api::{KubeApi, Objects};
use crate::error::CallError;
use crate::lease::{LeaderLease, LeaseState};
use crate::object::resource;

/// A standby takes a Lease that it has seen unchanged for this long.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader writes for this long after it sent its last good renewal. The rest of the Lease's duration
/// is for requests that are on their way.
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(400);
/// Short enough that a connection that hangs leaves time for another try.
const ROUND_DEADLINE: Duration = Duration::from_secs(4);
const LEASE: Resource = resource::<Lease>();

pub(crate) struct Election {
    /// Not bound to the lease.
    api: KubeApi,
    name: String,
    identity: String,
    lease: LeaderLease,
    /// The last version of the Lease that someone else held, and when it runs out.
    rival: Option<(String, Instant)>,
}

impl Election {
    /// From now on `api` writes only while this replica holds the Lease. No other running process may have the same `identity`.
    pub fn new(api: &KubeApi, name: String, identity: String) -> Self {
        api.lease.set(LeaseState::None);
        let unbound = KubeApi { lease: LeaderLease::new(LeaseState::Unlimited), ..api.clone() };
        Self { api: unbound, name, identity, lease: api.lease.clone(), rival: None }
    }

    fn leases(&self) -> Objects<'_> {
        self.api.objects(LEASE, self.api.own_namespace())
    }

    /// Takes the Lease whenever it can, and renews it, for ever.
    pub async fn campaign(&mut self) {
        let mut last_error = None;
        loop {
            let round = timeout(ROUND_DEADLINE, self.take_or_renew()).await;
            let (pause, error) = match round.unwrap_or(Err(CallError::Timeout(ROUND_DEADLINE))) {
                Ok(true) => (RENEW_EVERY, None),
                Err(error) if !error.is_conflict() => (LOOK_EVERY, Some(error.to_string())),
                _ => (LOOK_EVERY, None),
            };
            if let Some(why) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!("Can't take or renew the Lease {}, and will try again: {why}", self.name);
            }
            last_error = error;
            sleep(pause).await;
        }
    }

    async fn take_or_renew(&mut self) -> Result<bool, CallError> {
        let lease = self.leases().get(&self.name).await?;
        if self.is_taken(lease.as_ref()) {
            self.lease.set(LeaseState::None);
            return Ok(false);
        }
        let (sent, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": LEASE_DURATION.as_secs(), "renewTime": now});
        if lease.as_ref().is_none_or(|lease| holder(lease) != self.identity) {
            spec["acquireTime"] = now.into();
        }
        match lease {
            Some(lease) => self.leases().patch(&self.name, json!({"spec": spec}), version(&lease)).await?,
            None => {
                let lease = json!({"apiVersion": LEASE.api_version, "kind": LEASE.kind, "metadata": {"name": self.name}, "spec": spec});
                self.leases().apply_new(&self.name, lease).await?
            }
        };
        self.lease.set(LeaseState::Until(sent + TERM));
        Ok(true)
    }

    fn is_taken(&mut self, lease: Option<&Value>) -> bool {
        match lease {
            // The holder of a Lease that someone has deleted may still be writing.
            None => {}
            Some(lease) if ["", &self.identity].contains(&holder(lease)) => self.rival = None,
            Some(lease) if self.rival.as_ref().is_some_and(|(seen, _)| seen == version(lease)) => {}
            Some(lease) => {
                let seconds = lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default();
                let duration = Duration::from_secs(seconds.min(u32::MAX.into())).max(LEASE_DURATION);
                self.rival = Some((version(lease).to_owned(), Instant::now() + duration));
            }
        }
        self.rival.as_ref().is_some_and(|(_, end)| Instant::now() < *end)
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) -> Result<(), CallError> {
        self.lease.set(LeaseState::None);
        let release = async {
            while let Some(lease) =
                self.leases().get(&self.name).await?.filter(|lease| holder(lease) == self.identity)
            {
                match self
                    .leases()
                    .patch(&self.name, json!({"spec": {"holderIdentity": null}}), version(&lease))
                    .await
                {
                    // Our last renewal may have landed in between.
                    Err(error) if error.is_conflict() => {}
                    outcome => return outcome.map(drop),
                }
            }
            Ok(())
        };
        timeout(ROUND_DEADLINE, release).await.unwrap_or(Err(CallError::Timeout(ROUND_DEADLINE)))
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn version(lease: &Value) -> &str {
    lease["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    #[derive(Default)]
    struct Server {
        lease: Option<Value>,
        version: u64,
        /// The replica whose requests get no answer.
        cut_off: &'static str,
    }

    impl Server {
        fn answer(&mut self, is_read: bool, mut written: Value) -> (u16, Value) {
            match (&self.lease, is_read) {
                (None, true) => (404, json!({"code": 404, "details": {"name": "lock"}})),
                (Some(lease), true) => (200, lease.clone()),
                (Some(lease), false) if version(lease) != version(&written) => (409, json!({"code": 409})),
                (_, false) => {
                    self.version += 10;
                    written["metadata"]["resourceVersion"] = self.version.to_string().into();
                    (200, self.lease.insert(written).clone())
                }
            }
        }
    }

    fn replica(server: &Arc<Mutex<Server>>, identity: &'static str) -> (Election, LeaderLease) {
        let server = Arc::clone(server);
        let api = KubeApi::served_by(move |request, body| {
            let mut server = server.lock().unwrap();
            (server.cut_off != identity).then(|| server.answer(request.method == "GET", body))
        });
        (Election::new(&api, "lock".into(), identity.into()), api.lease)
    }

    fn campaigning(server: &Arc<Mutex<Server>>, identity: &'static str) -> LeaderLease {
        let (mut election, lease) = replica(server, identity);
        tokio::spawn(async move { election.campaign().await });
        lease
    }

    async fn within(seconds: u64, event: impl Future<Output = ()>) -> bool {
        timeout(Duration::from_secs(seconds), event).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_cut_off_drops_its_writes_well_before_the_standby_starts() {
        let server = Arc::default();
        let a = campaigning(&server, "a");
        assert!(within(1, a.begun()).await);
        let b = campaigning(&server, "b");
        assert!(!within(100, b.begun()).await && a.is_held());

        server.lock().unwrap().cut_off = "a";
        let under_way = a.guard(std::future::pending::<Result<(), _>>());
        assert!(timeout(TERM, under_way).await.unwrap().is_err());
        assert!(a.guard(async { Ok(()) }).await.is_err());
        assert!(!within(4, b.begun()).await);
        assert!(within(2, b.begun()).await);

        server.lock().unwrap().cut_off = "";
        assert!(!within(100, a.begun()).await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_release_hands_over_at_once_and_a_restart_resumes_at_once() {
        let server = Arc::default();
        within(1, replica(&server, "a").0.campaign()).await;
        let (mut restarted, a) = replica(&server, "a");
        let b = campaigning(&server, "b");
        within(1, restarted.campaign()).await;
        assert!(a.is_held() && !b.is_held());

        replica(&server, "c").0.release().await.unwrap();
        assert!(!within(1, b.begun()).await);
        restarted.release().await.unwrap();
        assert!(!a.is_held() && within(1, b.begun()).await);
    }

    #[tokio::test(start_paused = true)]
    async fn deleting_the_lease_makes_no_second_leader() {
        let server = Arc::default();
        let a = campaigning(&server, "a");
        a.begun().await;
        let b = campaigning(&server, "b");
        sleep(Duration::from_millis(2500)).await;
        server.lock().unwrap().lease = None;
        assert!(!within(100, b.begun()).await && a.is_held());
    }
}
