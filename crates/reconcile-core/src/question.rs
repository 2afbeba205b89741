//! Planners that ask for what no cache holds.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use crate::plan::Plan;

/// Leaves room for a planner that learns of a thousand objects one by one, twice.
const MAX_ROUNDS: usize = 2500;

/// What one run of a planner came to.
#[derive(Debug)]
pub enum Outcome<Q, A> {
    /// It needs these answers first.
    Ask(Vec<Q>),
    /// The plan. Once its steps are taken, observe and plan again.
    Decided(Plan<A>),
}

/// A planner went on asking, although it had its answers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The planner still has questions after {MAX_ROUNDS} rounds of answers")]
#[non_exhaustive]
pub struct EndlessQuestions;

/// Runs `plan` until it decides. In between, `answer` adds what it asked for to the world.
pub async fn decide<W, Q, A, E: From<EndlessQuestions>>(
    world: &mut W,
    plan: impl Fn(&mut W) -> Outcome<Q, A>,
    mut answer: impl AsyncFnMut(&mut W, Vec<Q>) -> Result<(), E>,
) -> Result<Plan<A>, E> {
    for _ in 0..MAX_ROUNDS {
        match plan(world) {
            Outcome::Ask(questions) => answer(world, questions).await?,
            Outcome::Decided(plan) => return Ok(plan),
        }
    }
    Err(EndlessQuestions.into())
}

/// Like [`decide`], for a test or a dry run that has every answer at hand.
///
/// ```
/// use reconcile_core::{Outcome, Plan, decide_now};
///
/// let plan = |is_free: &mut Option<bool>| match is_free {
///     None => Outcome::Ask(vec!["Is the name free?"]),
///     Some(_) => Outcome::Decided(Plan::<()>::default()),
/// };
/// assert!(decide_now(&mut None, plan, |is_free, _| *is_free = Some(true)).is_ok());
/// assert!(decide_now(&mut None, plan, |_, _| {}).is_err());
/// ```
pub fn decide_now<W, Q, A>(
    world: &mut W,
    plan: impl Fn(&mut W) -> Outcome<Q, A>,
    mut answer: impl FnMut(&mut W, Vec<Q>),
) -> Result<Plan<A>, EndlessQuestions> {
    let deciding = pin!(decide(world, plan, async |world, questions| {
        answer(world, questions);
        Ok(())
    }));
    match deciding.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(decided) => decided,
        Poll::Pending => Err(EndlessQuestions),
    }
}
