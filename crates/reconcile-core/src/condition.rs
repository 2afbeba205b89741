use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Note;

/// Keeps a condition readable, and far below the API's limit of 32 KiB.
const MAX_MESSAGE_BYTES: usize = 4096;

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// Its writer could not tell.
    Unknown,
}

/// A status condition, in the standard Kubernetes form.
///
/// ```
/// # use reconcile_core::{Condition, Note};
/// let problems = [Note::new("NameTaken", "Rename the check.")];
/// let stored = [Condition::new("Degraded", true, &problems, 1, "2027-01-01T00:00:00Z".parse()?)];
/// let later = Condition::new("Degraded", true, &problems, 1, "2027-06-01T00:00:00Z".parse()?);
/// assert_eq!(later.following(&stored), stored[0]); // So there is nothing to write.
/// # Ok::<(), jiff::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// Its name, such as `Available`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// One CamelCase word.
    #[serde(default)]
    pub reason: String,
    /// The explanation for people.
    #[serde(default)]
    pub message: String,
    /// The generation of the spec that it describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// When `status` last changed.
    pub last_transition_time: Timestamp,
}

impl Condition {
    /// A condition that takes its reason from the first note and a line of its message from each.
    /// With no notes, the reason is `AsExpected`.
    pub fn new(kind: &str, holds: bool, notes: &[Note], generation: i64, now: Timestamp) -> Self {
        let mut message = notes.iter().map(|note| note.message.as_str()).collect::<Vec<_>>().join("\n");
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push('…');
        }
        Self {
            kind: kind.to_owned(),
            status: if holds { ConditionStatus::True } else { ConditionStatus::False },
            reason: notes.first().map_or("AsExpected", |note| note.reason).to_owned(),
            message,
            observed_generation: generation,
            // Kubernetes' times have whole seconds.
            last_transition_time: Timestamp::from_second(now.as_second()).unwrap_or(now),
        }
    }

    /// Makes it hold if `part` does, and then adds that one's words to its own.
    #[must_use]
    pub fn folding(mut self, part: Option<&Condition>) -> Self {
        match part.filter(|part| part.holds()) {
            Some(part) if self.holds() => self.message.extend(["\n", &part.message]),
            Some(part) => {
                (self.status, self.reason, self.message) =
                    (part.status, part.reason.clone(), part.message.clone())
            }
            None => {}
        }
        self
    }

    /// Keeps the transition time from `previous` if the status is as it was there, so that an
    /// unchanged condition compares equal and needs no write.
    #[must_use]
    pub fn following(mut self, previous: &[Condition]) -> Self {
        if let Some(old) = previous.iter().find(|old| old.kind == self.kind && old.status == self.status) {
            self.last_transition_time = old.last_transition_time;
        }
        self
    }

    /// Those of `notes` that this condition shows and its predecessor in `previous` did not. They
    /// are the ones that deserve an event.
    pub fn news(&self, previous: &[Condition], mut notes: Vec<Note>) -> Vec<Note> {
        let shown = previous.iter().find(|old| old.kind == self.kind).map_or("", |old| &old.message);
        notes.retain(|note| self.message.contains(&note.message) && !shown.contains(&note.message));
        notes
    }

    /// Whether the status is `True`.
    pub fn holds(&self) -> bool {
        self.status == ConditionStatus::True
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let before = [Condition::new("Ready", true, &[], 1, at(10))];
        let reworded = Condition::new("Ready", true, &[Note::new("Other", "words")], 2, at(20));
        assert_eq!(reworded.following(&before).last_transition_time, at(10));
        let flipped = Condition::new("Ready", false, &[], 2, at(20));
        assert_eq!(flipped.following(&before).last_transition_time, at(20));
    }

    #[test]
    fn notes_fold_into_one_bounded_message() {
        let notes = [Note::new("First", "ab"), Note::new("Second", "é".repeat(9000))];
        let condition = Condition::new("Degraded", true, &notes, 1, at(0));
        assert_eq!(condition.reason, "First");
        assert!(condition.message.starts_with("ab\né") && condition.message.ends_with("é…"));
        assert!(condition.message.len() < 4200);
    }
}
