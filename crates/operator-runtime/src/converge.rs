//! The usual reconcile: observe, plan, execute, and again until a plan has no steps. Then report.

use reconcile_core::{Note, Outcome, Plan, Refusals, Report, Step, decide};

use crate::error::Error;
use crate::events::Severity;
use crate::metrics;
use crate::object::Key;
use crate::reconciler::Reconciler;

/// A plan's steps often lead straight to more. Past this many plans, someone is undoing them.
const MAX_PLANS: usize = 30;
/// Each refusal holds up a group and costs another plan.
const MAX_REFUSALS: usize = 100;

/// The I/O around a pure planner.
#[allow(async_fn_in_trait, reason = "a controller runs on one thread")]
pub trait Planner: Reconciler {
    /// All that the planner knows of one object.
    type World;
    type Question;
    type Action;

    /// From the caches.
    fn observe(&self, key: &Key) -> Result<Self::World, Error>;

    /// After steps have been taken.
    fn observe_again(&self, key: &Key, world: &mut Self::World) -> Result<(), Error> {
        self.observe(key).map(|observed| *world = observed)
    }

    /// Steps of a refused group are skipped, whether or not it leaves them out.
    fn plan(world: &mut Self::World, refusals: &Refusals) -> Outcome<Self::Question, Self::Action>;

    async fn answer(
        &self,
        key: &Key,
        world: &mut Self::World,
        questions: Vec<Self::Question>,
    ) -> Result<(), Error>;

    async fn execute(&self, key: &Key, world: &mut Self::World, action: &Self::Action) -> Result<(), Error>;

    /// Whether a step deserves an event. The others are only logged.
    fn is_news(_: &Step<Self::Action>) -> bool {
        true
    }

    /// From the last world and plan, and the requests that failed.
    fn report(
        &self,
        world: Self::World,
        plan: &Plan<Self::Action>,
        failures: Vec<Note>,
    ) -> Report<Self::Status>;
}

/// What a reconcile has got to, also when it fails.
struct Progress<P: Planner> {
    world: P::World,
    plan: Plan<P::Action>,
    refusals: Refusals,
    done: Vec<Note>,
}

pub async fn converge<P: Planner>(planner: &P, key: &Key) -> Result<Report<P::Status>, Error> {
    let mut progress = Progress::<P> {
        world: planner.observe(key)?,
        plan: Plan::default(),
        refusals: Refusals::default(),
        done: Vec::new(),
    };
    let error = progress.take_steps(planner, key).await.err();
    let mut failures = progress.refusals.notes();
    failures.extend(
        error.iter().map(|error| Note::new("RequestFailed", format!("{error}. It will be tried again."))),
    );
    let has_failed = !failures.is_empty();
    let mut report = planner.report(progress.world, &progress.plan, failures);
    report.backs_off |= has_failed;
    planner.context().publish(key, &report.uid, Severity::Normal, &progress.done).await;
    error.filter(|error| matches!(error, Error::Gone) || error.is_conflict()).map_or(Ok(report), Err)
}

impl<P: Planner> Progress<P> {
    async fn take_steps(&mut self, planner: &P, key: &Key) -> Result<(), Error> {
        let (mut plans, mut refused) = (0, 0);
        while plans < MAX_PLANS + refused.min(MAX_REFUSALS) {
            let answer = async |world: &mut P::World, questions| planner.answer(key, world, questions).await;
            self.plan = decide(&mut self.world, |world| P::plan(world, &self.refusals), answer).await?;
            self.plan.steps.retain(|step| !self.refusals.holds(&step.group));
            if self.plan.steps.is_empty() {
                return Ok(());
            }
            for step in std::mem::take(&mut self.plan.steps) {
                match planner.execute(key, &mut self.world, &step.action).await {
                    // Later steps may rely on this one. The next plan knows which don't.
                    Err(error) if error.is_refusal() => {
                        self.refusals.record(&step, error);
                        refused += 1;
                        break;
                    }
                    outcome => outcome?,
                }
                metrics::count_action(step.note.reason);
                if P::is_news(&step) {
                    self.done.push(step.note);
                } else {
                    tracing::info!(cluster = %key, reason = step.note.reason, "{}", step.note.message);
                }
            }
            planner.observe_again(key, &mut self.world)?;
            plans += 1;
        }
        Err(Error::Other("Writes don't last, so something else may be managing the same objects".into()))
    }
}
