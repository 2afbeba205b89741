//! Carries out one change of membership: majority, turn, checks, streaming, commit.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::sleep;

use super::node::{Mode, Node};
use super::ring::{HostId, Kind, Operation, Ring, Status, Step, new_uuid};
use super::{gossip, log, rows, rules, tablets};

const POLL: Duration = Duration::from_millis(100);
/// A member that has only just returned is not held against the operation.
const DEAD_AFTER: Duration = Duration::from_secs(3);
/// A new Service can take a while to be routed on every machine.
const UNREACHABLE_AFTER: Duration = Duration::from_secs(30);

pub struct Change {
    id: String,
    kind: Kind,
    outgoing: Option<HostId>,
    /// Dead members that the change bans for good, even if it then fails.
    excluded: Vec<HostId>,
}

impl Change {
    pub fn new(kind: Kind, outgoing: Option<HostId>, mut ignored: Vec<HostId>) -> Self {
        ignored.extend(outgoing.clone().filter(|_| kind != Kind::Decommission));
        Self { id: new_uuid(), kind, outgoing, excluded: ignored }
    }

    pub fn enqueue(&self, driver: &HostId, ring: &mut Ring) {
        let operation = Operation {
            kind: self.kind,
            driver: driver.clone(),
            driver_generation: ring.members[driver].generation,
            outgoing: self.outgoing.clone(),
            step: Step::Queued,
            revision: 0,
            error: String::new(),
        };
        ring.operations.insert(self.id.clone(), operation);
    }

    /// Runs a change that is in the queue.
    pub async fn run(&self, node: &Node) -> Result<()> {
        let outcome = self.prepare_and_stream(node).await;
        let mut ring = node.ring();
        match &outcome {
            Ok(()) => ring.complete(&self.id),
            Err(error) => ring.roll_back(&self.id, &format!("{error:#}")),
        }
        // Peers first: if we die in between, they hold the outcome and tell us on our return.
        gossip::announce(node, ring.clone()).await;
        node.edit_ring(|ours| ours.merge(&ring));
        outcome
    }

    async fn prepare_and_stream(&self, node: &Node) -> Result<()> {
        await_majority(node).await?;
        node.edit_ring(|ring| self.excluded.iter().for_each(|id| ring.advance(id, Status::Excluded)));
        self.take_turn(node).await?;
        self.await_everyone(node).await?;
        let ring = node.ring();
        rules::check(&ring, &ring.operations[&self.id], node.config.enforces_rack_rule)?;
        if matches!(self.kind, Kind::Decommission | Kind::Remove) {
            rows::clean_up_everywhere(node).await.context("Rolled back: cleanup failed")?;
        }
        self.stream(node).await.context("Rolled back: Failed stream ranges")
    }

    /// Claims first and looks afterwards, so that of two rivals at least one sees the other and yields.
    async fn take_turn(&self, node: &Node) -> Result<()> {
        let must_yield = || {
            let ring = node.ring();
            let mut rivals = ring.operations.iter().filter(|(id, rival)| **id != self.id && !rival.is_over());
            rivals.any(|(_, rival)| rival.is_running() || rival.kind < self.kind)
        };
        loop {
            self.check_not_cancelled(node)?;
            if !must_yield() {
                node.edit_ring(|ring| ring.set_step(&self.id, Step::Claimed));
                await_majority(node).await?;
                if !must_yield() {
                    return Ok(());
                }
                node.edit_ring(|ring| ring.set_step(&self.id, Step::Queued));
            }
            sleep(POLL * fastrand::u32(1..5)).await;
        }
    }

    async fn await_everyone(&self, node: &Node) -> Result<()> {
        let began = Instant::now();
        loop {
            let survey = gossip::survey(node).await;
            let ring = node.ring();
            let is_down = |id: &&HostId| !survey.reached.contains(*id) || survey.doubted.contains(*id);
            let mut dead: BTreeSet<_> = ring.with_status(Status::Normal).filter(is_down).collect();
            if matches!(self.kind, Kind::Join | Kind::Decommission) {
                dead.extend(ring.with_status(Status::Excluded));
            }
            let patience = if dead.is_empty() { UNREACHABLE_AFTER } else { DEAD_AFTER };
            dead.extend(Some(&node.id).filter(is_down));
            if dead.is_empty() {
                return Ok(());
            }
            if began.elapsed() > patience {
                bail!(
                    "Canceled. Dead nodes: {{{}}}",
                    dead.into_iter().cloned().collect::<Vec<_>>().join(", ")
                );
            }
            sleep(POLL).await;
        }
    }

    async fn stream(&self, node: &Node) -> Result<()> {
        if self.kind == Kind::Decommission && node.ring().has_tablets() {
            log::info("raft_topology", format_args!("draining tablets"));
            self.spend_time_in(node, Step::MovingTablets).await?;
            while !tablets::can_move(node) {
                self.check_not_cancelled(node)?;
                sleep(POLL).await;
            }
            ensure!(node.ring().with_status(Status::Excluded).next().is_none(), "tablet draining failed");
        }
        match self.kind {
            Kind::Join | Kind::Replace => node.enter(Mode::Bootstrap),
            // Nothing resets this mode if the rest fails.
            Kind::Decommission => node.enter(Mode::Leaving),
            Kind::Remove => {}
        }
        self.spend_time_in(node, Step::Streaming).await?;

        let (faults, ring) = (node.faults.current(), node.ring());
        if faults.fail_next_stream {
            node.faults.set([("fail_next_stream".to_owned(), false.into())].into_iter().collect())?;
            bail!("the fault fail_next_stream is set");
        }
        let is_new = matches!(self.kind, Kind::Join | Kind::Replace);
        if is_new && faults.fail_first_join && !has_failed_before(&ring, &node.id) {
            bail!("the fault fail_first_join is set");
        }
        rows::stream(node, &ring, &ring.projected()).await?;
        self.check_not_cancelled(node)
    }

    async fn spend_time_in(&self, node: &Node, step: Step) -> Result<()> {
        node.edit_ring(|ring| ring.set_step(&self.id, step));
        gossip::survey(node).await;
        let began = Instant::now();
        while !node.faults.current().streaming_is_over(began) {
            self.check_not_cancelled(node)?;
            sleep(POLL).await;
        }
        self.check_not_cancelled(node)
    }

    fn check_not_cancelled(&self, node: &Node) -> Result<()> {
        let state = node.state();
        let operation = &state.stored.ring.operations[&self.id];
        ensure!(!operation.is_over(), "{}", operation.error);
        ensure!(state.gossip.is_some(), "the node was drained");
        Ok(())
    }
}

pub async fn await_majority(node: &Node) -> Result<()> {
    await_majority_for(node, None).await
}

pub async fn await_majority_for(node: &Node, timeout: Option<Duration>) -> Result<()> {
    let began = Instant::now();
    loop {
        let reached = gossip::survey(node).await.reached;
        if node.ring().has_majority(&node.id, &reached) {
            return Ok(());
        }
        let patience = timeout.unwrap_or(Duration::from_millis(node.faults.current().quorum_timeout_ms));
        ensure!(
            began.elapsed() < patience,
            "raft operation [read_barrier] timed out, there is no raft quorum"
        );
        sleep(POLL * 5).await;
    }
}

/// Goes by host name, which unlike the host ID survives a wiped disk.
fn has_failed_before(ring: &Ring, id: &HostId) -> bool {
    let failed = ring.operations.values().filter(|operation| operation.step == Step::Failed);
    failed
        .filter_map(Operation::incoming)
        .any(|other| ring.members[other].host_name == ring.members[id].host_name)
}
