//! Every interleaving of a few edits and faults with the steps of the controller, the Pods, the ring
//! and Kubernetes: a breadth-first search over fingerprints of the model.

mod scenarios;
mod state;

use std::collections::{HashMap, VecDeque};

pub use scenarios::{SCENARIOS, Scenario};
use state::{Move, State};

use crate::failure_of;

/// A search that gets this far has met something that grows without end.
const MOST_STATES: usize = 20_000_000;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub states: usize,
    pub transitions: usize,
    /// Those in which nothing moves without another edit or fault. Each was run to convergence.
    pub resting: usize,
}

/// A broken promise, and a shortest way to it.
#[derive(Debug)]
pub struct Counterexample {
    pub failure: String,
    pub trace: Vec<String>,
}

struct Search<'a> {
    scenario: &'a Scenario,
    start: State,
    numbers: HashMap<u64, usize>,
    /// By number, how each state but the first was first reached.
    origins: Vec<Option<(usize, Move)>>,
    /// By number, the states that lead to each without an edit or a fault.
    sources: Vec<Vec<usize>>,
    resting: Vec<usize>,
    transitions: usize,
}

/// Explores the scenario with any `faults` of its faults, each at any moment.
pub fn explore(scenario: &Scenario, faults: u8) -> Result<Counts, Counterexample> {
    let start = State::new(scenario, faults);
    let mut search = Search {
        scenario,
        numbers: [(start.fingerprint(), 0)].into(),
        start,
        origins: vec![None],
        sources: vec![Vec::new()],
        resting: Vec::new(),
        transitions: 0,
    };
    search.visit_all()?;
    search.check_rest_is_reachable()?;
    Ok(Counts {
        states: search.origins.len(),
        transitions: search.transitions,
        resting: search.resting.len(),
    })
}

impl Search<'_> {
    fn visit_all(&mut self) -> Result<(), Counterexample> {
        let mut queue = VecDeque::from([(0, self.start.clone())]);
        while let Some((number, state)) = queue.pop_front() {
            if self.origins.len() > MOST_STATES {
                return Err(self.replay(number, None, "Converge or explain: the states never end".into()));
            }
            let mut is_resting = true;
            for step in state.moves(self.scenario) {
                let next = self.try_move(number, &state, step)?;
                let new = self.origins.len();
                let reached = *self.numbers.entry(next.fingerprint()).or_insert(new);
                if reached == new {
                    self.origins.push(Some((number, step)));
                    self.sources.push(Vec::new());
                    queue.push_back((new, next));
                }
                self.transitions += usize::from(reached != number);
                if reached != number && step.needs_no_cause() {
                    self.sources[reached].push(number);
                    is_resting = false;
                }
            }
            if is_resting {
                self.resting.push(number);
                self.try_move(number, &state, Move::Ending)?;
            }
        }
        Ok(())
    }

    fn try_move(&self, number: usize, state: &State, step: Move) -> Result<State, Counterexample> {
        let mut next = state.clone();
        if let Some(failure) = failure_of(|| next.make(self.scenario, step)) {
            return Err(self.replay(number, Some(step), failure));
        }
        (next.model.trace, next.model.log) = Default::default();
        Ok(next)
    }

    /// Finds loops with no way out, such as an order that is given and withdrawn by turns.
    fn check_rest_is_reachable(&self) -> Result<(), Counterexample> {
        let (mut can_rest, mut open) = (vec![false; self.origins.len()], self.resting.clone());
        while let Some(number) = open.pop() {
            if !std::mem::replace(&mut can_rest[number], true) {
                open.extend(&self.sources[number]);
            }
        }
        match can_rest.iter().position(|can_rest| !can_rest) {
            Some(number) => {
                Err(self.replay(number, None, "Converge or explain: it can never rest again".into()))
            }
            None => Ok(()),
        }
    }

    fn replay(&self, number: usize, last: Option<Move>, failure: String) -> Counterexample {
        let origins = std::iter::successors(self.origins[number], |(earlier, _)| self.origins[*earlier]);
        let steps: Vec<_> = last.into_iter().chain(origins.map(|(_, step)| step)).collect();
        let mut state = self.start.clone();
        failure_of(|| steps.iter().rev().for_each(|step| state.make(self.scenario, *step)));
        Counterexample { failure, trace: state.model.trace }
    }
}
