//! What the actors of one run share.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use tokio::time::{Instant, sleep, sleep_until};

use super::database::Database;
use super::journal::Journal;
use crate::harness::{Exclusive, settings};
use crate::ring::text;

/// How long a fault may hold back for an operation to interrupt.
const AMBUSH: Duration = Duration::from_secs(15);

pub struct Run<'a> {
    pub test: &'a Exclusive,
    pub databases: [Database; 2],
    pub journal: Journal,
    /// Manager's node. It never loses power, since the stand-in keeps its store in memory.
    pub haven: String,
    pub api_is_down: Cell<bool>,
    end: Instant,
}

impl<'a> Run<'a> {
    pub async fn prepare(test: &'a Exclusive, minutes: u64) -> Result<Self> {
        // As the chart has it by default, so that a standby takes over from a leader that dies.
        test.operator().kubectl(&["scale", "deployments", "--all", "--replicas=2"]).await?;
        let manager = test.managers_home().list("Pod", "app.kubernetes.io/name=scylla-manager").await?;
        let haven = text(&manager.first().context("Manager has no Pod")?["spec"]["nodeName"]).to_owned();
        let databases = [
            Database::create(test, "east", &[("a", 2), ("b", 1)]).await?,
            Database::create(test, "west", &[("a", 1), ("b", 1), ("c", 1)]).await?,
        ];
        let end = Instant::now().checked_add(Duration::from_secs(minutes.saturating_mul(60)));
        Ok(Self {
            test,
            databases,
            journal: Journal::begin(&settings().artifacts.join("timeline.txt"))?,
            haven,
            api_is_down: Cell::new(false),
            end: end.context("MINUTES is too large")?,
        })
    }

    /// Sleeps for some of these seconds, but not past the run's end. Says whether the run goes on.
    pub async fn rest(&self, rng: &mut Rng, seconds: Range<u64>) -> bool {
        sleep_until(self.end.min(Instant::now() + Duration::from_secs(rng.u64(seconds)))).await;
        Instant::now() < self.end
    }

    /// Orders are brief, and a fault at a random time would seldom meet one.
    pub async fn await_an_order(&self) {
        self.await_up_to(AMBUSH, || self.databases.iter().any(|db| !db.busy_members().is_empty())).await;
    }

    pub async fn await_up_to(&self, limit: Duration, has_come: impl Fn() -> bool) {
        let give_up = self.end.min(Instant::now() + limit);
        while Instant::now() < give_up && !has_come() {
            sleep(Duration::from_millis(200)).await;
        }
    }

    pub fn under_way(&self) -> BTreeSet<String> {
        self.databases.iter().flat_map(Database::under_way).collect()
    }

    /// Makes a fault, and counts it if it landed. Another fault may have taken its target away.
    pub async fn strike(&self, kind: &str, fault: impl Future<Output = Result<String>>) -> bool {
        let under_way = self.under_way();
        let outcome = fault.await;
        match &outcome {
            Ok(target) => self.journal.fault(kind, target, &under_way),
            Err(error) => self.journal.miss(kind, error),
        }
        outcome.is_ok()
    }

    pub async fn print_counts(&self) -> Result<()> {
        for db in &self.databases {
            self.journal.add("Seen", "rows acknowledged", db.rows.borrow().len());
            self.journal.add("Seen", "hosts that became members", db.hosts.borrow().len());
        }
        let from_servers = self.count_what_the_operator_did().await;
        self.journal.print_counts();
        from_servers
    }

    async fn count_what_the_operator_did(&self) -> Result<()> {
        for (reason, _) in self.test.cluster_events().await?.lines().filter_map(|line| line.split_once(": "))
        {
            self.journal.add("The operator's events", reason, 1);
        }
        for db in &self.databases {
            for call in self.test.manager(db.name).calls().await?.iter().filter(|call| call.took_effect) {
                self.journal.add("Writes that Manager took", &format!("{} {}", call.method, call.route), 1);
            }
        }
        Ok(())
    }
}
