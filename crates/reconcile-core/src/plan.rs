use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

/// Something a planner has to say: a reason for programs and a message for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// One CamelCase word, as in conditions and events.
    pub reason: &'static str,
    /// A sentence or two.
    pub message: String,
}

impl Note {
    /// A note with the given reason and message.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// The name of some steps that rely on each other, and on no others. It completes "That holds up ...".
pub type Group = Cow<'static, str>;

/// The group of steps that were given none.
const UNGROUPED: &str = "the rest of the plan";

/// An action, and why it is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step<A> {
    /// What to do.
    pub action: A,
    /// The words for its event and log line.
    pub note: Note,
    /// What can't go on if it is refused.
    pub group: Group,
}

/// What to do now, and what stands in the way of the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan<A> {
    /// To be taken in order, stopping at the first that fails: later steps rely on earlier ones. If that
    /// one was refused, add it to the [`Refusals`] and plan again, so that other groups go on.
    pub steps: Vec<Step<A>>,
    /// What should pass by itself.
    pub waits: Vec<Note>,
    /// What needs a person.
    pub problems: Vec<Note>,
    /// When to plan again even if no watch fires.
    pub recheck_after: Option<Duration>,
}

impl<A> Default for Plan<A> {
    fn default() -> Self {
        Self { steps: Vec::new(), waits: Vec::new(), problems: Vec::new(), recheck_after: None }
    }
}

impl<A> Plan<A> {
    /// Adds a step.
    pub fn act(&mut self, action: A, reason: &'static str, message: impl Into<String>) {
        self.act_in(UNGROUPED, action, Note::new(reason, message));
    }

    /// Adds a step to a group.
    pub fn act_in(&mut self, group: impl Into<Group>, action: A, note: Note) {
        self.steps.push(Step { action, note, group: group.into() });
    }

    /// Says what the plan waits for.
    pub fn wait(&mut self, reason: &'static str, message: impl Into<String>) {
        push_once(&mut self.waits, Note::new(reason, message));
    }

    /// Says what is wrong, and what a person can do about it.
    pub fn problem(&mut self, reason: &'static str, message: impl Into<String>) {
        push_once(&mut self.problems, Note::new(reason, message));
    }

    /// Asks to be run again within `delay`. The earliest request wins.
    pub fn recheck_within(&mut self, delay: Duration) {
        self.recheck_after = Some(self.recheck_after.map_or(delay, |earlier| earlier.min(delay)));
    }

    /// Whether there is nothing to do and nothing to wait for. Problems may remain.
    pub fn is_at_rest(&self) -> bool {
        self.steps.is_empty() && self.waits.is_empty()
    }
}

/// The steps that were refused during one reconcile. Each holds up its group until the next.
///
/// ```
/// # use reconcile_core::{Note, Plan, Refusals};
/// let mut plan = Plan::default();
/// plan.act_in("the budget", "update", Note::new("Updated", "Updated the budget."));
/// plan.act_in("restarts", "evict", Note::new("Evicted", "Evicted a Pod."));
/// let mut refusals = Refusals::default();
/// refusals.record(&plan.steps[0], "Can't write the budget: a policy denies it");
///
/// plan.steps.retain(|step| !refusals.holds(&step.group));
/// assert_eq!(plan.steps[0].action, "evict");
/// assert!(refusals.notes()[0].message.contains("denies it. That holds up the budget"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Refusals(Vec<(Group, String)>);

impl Refusals {
    /// Notes that `step` was refused, and why.
    pub fn record<A>(&mut self, step: &Step<A>, why: impl Display) {
        self.0.push((step.group.clone(), why.to_string()));
    }

    /// Whether a step of this group was refused.
    pub fn holds(&self, group: &str) -> bool {
        self.reason(group).is_some()
    }

    /// Why a step of this group was refused, if one was.
    pub fn reason(&self, group: &str) -> Option<&str> {
        self.0.iter().find(|(refused, _)| refused == group).map(|(_, why)| why.as_str())
    }

    /// For the status: each refusal, and what it holds up.
    pub fn notes(&self) -> Vec<Note> {
        let words =
            |(group, why): &(Group, String)| format!("{why}. That holds up {group}. It will be tried again.");
        self.0.iter().map(|refusal| Note::new("RequestFailed", words(refusal))).collect()
    }
}

fn push_once(notes: &mut Vec<Note>, note: Note) {
    if !notes.contains(&note) {
        notes.push(note);
    }
}
