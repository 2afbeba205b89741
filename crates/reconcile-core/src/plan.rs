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

/// An action, and why it is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step<A> {
    /// What to do.
    pub action: A,
    /// The words for its event and log line.
    pub note: Note,
}

/// What to do now, and what stands in the way of the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan<A> {
    /// To be taken in order, stopping at the first that fails: later steps rely on earlier ones.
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
        self.steps.push(Step { action, note: Note::new(reason, message) });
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

fn push_once(notes: &mut Vec<Note>, note: Note) {
    if !notes.contains(&note) {
        notes.push(note);
    }
}
