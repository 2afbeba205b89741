//! What the controller has tried lately, so that a write is neither doubled nor hammered.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::request::{Call, Subject, Write};
use crate::{Fingerprint, Note, Plan};

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(120);
/// How often to look whether an unanswered write has taken effect.
const UNANSWERED_POLL: Duration = Duration::from_secs(5);

const UNDER_WAY: &str = "Scylla Manager is being brought in line with the spec.";
/// How many of a cluster's tasks are written at once. Retries get half, so that they hold up no first try.
pub(super) const MAX_WRITES: usize = 8;

/// A write that changes nothing is repeated only if it has this reason. Upgrading Manager cures that, and
/// only another try shows whether someone has.
pub(super) const TOO_OLD: &str = "ManagerTooOld";

/// What the planner decided.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Decision {
    /// Its steps don't depend on each other, and should be taken side by side.
    pub plan: Plan<Write>,
    /// The write log to keep if the steps are taken.
    pub write_log: WriteLog,
    /// Earlier steps that got no answer, and have turned out to have taken effect.
    pub confirmed: Vec<Note>,
}

/// How a write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteResult {
    /// Manager accepted it.
    Done,
    /// Manager refused it, in these words.
    Refused(String),
    /// No answer came, so it may yet take effect.
    Unanswered {
        /// What went wrong.
        why: String,
        /// How long to wait for the effect before writing again.
        patience: Duration,
    },
}

/// The writes that haven't yet been seen to have had their effect.
#[derive(Clone, Debug, Default)]
pub struct WriteLog(BTreeMap<Subject, Attempt>);

#[derive(Clone, Debug)]
struct Attempt {
    intent: Fingerprint,
    note: Note,
    /// When the first of these attempts in a row was made.
    began: Timestamp,
    /// Absent while the write is under way.
    ended: Option<(WriteResult, Timestamp)>,
    failures: u32,
    /// Earlier attempts with this intent that Manager accepted, to no effect.
    ineffective_repeats: u32,
    /// Outlasts a retry, so that the status doesn't flicker.
    error: Option<String>,
    /// Whether that error is for lack of an answer.
    is_timeout: bool,
}

impl WriteLog {
    /// Records how the write to `subject` ended.
    pub fn record(&mut self, subject: &Subject, outcome: WriteResult, now: Timestamp) {
        let Some(attempt) = self.0.get_mut(subject) else { return };
        (attempt.failures, attempt.error) = match &outcome {
            WriteResult::Done => (0, None),
            WriteResult::Refused(why) | WriteResult::Unanswered { why, .. } => {
                (attempt.failures.saturating_add(1), Some(why.clone()))
            }
        };
        attempt.is_timeout = matches!(outcome, WriteResult::Unanswered { .. });
        attempt.ended = Some((outcome, now));
    }

    /// Whether a write is under way.
    pub fn is_busy(&self) -> bool {
        self.0.values().any(|attempt| attempt.ended.is_none())
    }

    pub(super) fn has_open_tasks(&self) -> bool {
        self.0.keys().any(|subject| *subject != Subject::Cluster)
    }

    pub(super) fn error(&self, subject: &Subject) -> Option<&str> {
        self.0.get(subject)?.error.as_deref()
    }
}

/// A write that would bring Manager in line.
pub(super) struct DesiredWrite {
    pub subject: Subject,
    /// Of what is wanted and what was found, without what changes with the time.
    pub intent: Fingerprint,
    pub calls: Vec<Call>,
    /// For the event once it is done.
    pub note: Note,
    /// The reason, and the start of the message, if it fails.
    pub failing: Note,
    /// How many failures in a row are no news yet.
    pub expected_failures: u32,
    /// What to say if it succeeds and changes nothing. `None` simply repeats it.
    pub ineffective: Option<Note>,
}

/// One run of the planner.
pub(super) struct Planner<'a> {
    pub plan: Plan<Write>,
    before: &'a WriteLog,
    after: WriteLog,
    now: Timestamp,
    /// How many more writes to tasks may begin.
    room: usize,
}

impl<'a> Planner<'a> {
    pub fn new(before: &'a WriteLog, now: Timestamp, max_writes: usize) -> Self {
        // One that has just failed still counts, or a Manager that refuses at once would be hammered.
        let counts = |attempt: &&Attempt| match &attempt.ended {
            None => true,
            Some((WriteResult::Done, _)) => false,
            Some((_, at)) => now.duration_since(*at).unsigned_abs() < FIRST_RETRY,
        };
        let room = max_writes.saturating_sub(before.0.values().filter(counts).count());
        Self { plan: Plan::default(), before, after: WriteLog::default(), now, room }
    }

    /// Counts the write as begun, if there is room for it.
    fn make_room(&mut self, write: &DesiredWrite, is_retry: bool) -> bool {
        let has_room =
            write.subject == Subject::Cluster || self.room > if is_retry { MAX_WRITES / 2 } else { 0 };
        if has_room {
            self.room = self.room.saturating_sub(1);
        } else {
            self.plan.recheck_within(FIRST_RETRY);
        }
        has_room
    }

    /// When the write with this reason was first tried, if it has yet to succeed. Else now.
    pub fn began(&self, subject: &Subject, reason: &str) -> Timestamp {
        let is_open = |earlier: &&Attempt| {
            earlier.note.reason == reason && !matches!(earlier.ended, Some((WriteResult::Done, _)))
        };
        self.before.0.get(subject).filter(is_open).map_or(self.now, |earlier| earlier.began)
    }

    /// Whether a write to `subject` that has this reason is under way.
    pub fn is_writing(&self, subject: &Subject, reason: &str) -> bool {
        self.before
            .0
            .get(subject)
            .is_some_and(|earlier| earlier.note.reason == reason && earlier.ended.is_none())
    }

    /// Plans the write, unless an earlier attempt says not now.
    pub fn write(&mut self, write: DesiredWrite) {
        let earlier = self.before.0.get(&write.subject);
        let again = earlier.filter(|earlier| earlier.intent == write.intent);
        let attempt = match (earlier, again) {
            (Some(earlier), _) if self.holds_back(earlier, &write) => earlier.clone(),
            (_, Some(again)) if !self.make_room(&write, true) => again.clone(),
            (_, None) if !self.make_room(&write, false) => {
                self.after.0.extend(earlier.map(|earlier| (write.subject, earlier.clone())));
                return self.plan.wait("WaitingForManager", UNDER_WAY);
            }
            _ => {
                let (failures, error) =
                    again.map_or((0, None), |earlier| (earlier.failures, earlier.error.clone()));
                let ineffective_repeats = again.map_or(0, |earlier| {
                    earlier.ineffective_repeats.saturating_add(earlier.error.is_none().into())
                });
                let action = Write {
                    subject: write.subject.clone(),
                    calls: write.calls,
                    is_probe: ineffective_repeats > 0 && write.ineffective.is_some(),
                };
                self.plan.act(action, write.note.reason, write.note.message.clone());
                Attempt {
                    intent: write.intent,
                    began: self.began(&write.subject, write.note.reason),
                    note: write.note,
                    ended: None,
                    failures,
                    ineffective_repeats,
                    error,
                    is_timeout: again.is_some_and(|earlier| earlier.is_timeout),
                }
            }
        };
        match (&attempt.error, attempt.ended.is_some() || attempt.ineffective_repeats > 0, write.ineffective)
        {
            (Some(error), ..) if attempt.failures > write.expected_failures => {
                let reason = if attempt.is_timeout { "ManagerTimeout" } else { write.failing.reason };
                self.plan.problem(reason, format!("{}: {error}", write.failing.message))
            }
            (None, true, Some(ineffective)) => self.plan.problem(ineffective.reason, ineffective.message),
            _ => self.plan.wait("WaitingForManager", UNDER_WAY),
        }
        if matches!(attempt.ended, Some((WriteResult::Unanswered { .. }, _))) {
            self.plan
                .wait("WaitingForManager", "A write that Scylla Manager didn't answer may yet take effect.");
        }
        self.after.0.insert(write.subject, attempt);
    }

    fn holds_back(&mut self, earlier: &Attempt, write: &DesiredWrite) -> bool {
        let Some((outcome, ended)) = &earlier.ended else { return true };
        let is_repeat = earlier.intent == write.intent;
        let doubled = |times: u32| FIRST_RETRY.saturating_mul(1 << times.min(16)).min(LONGEST_RETRY);
        let backoff = doubled(earlier.failures.saturating_sub(1));
        let is_too_old = write.ineffective.as_ref().is_some_and(|ineffective| ineffective.reason == TOO_OLD);
        let (delay, poll) = match outcome {
            WriteResult::Done if is_repeat && is_too_old => {
                (doubled(earlier.ineffective_repeats), Duration::MAX)
            }
            // A registration is an upsert, so one that landed late may have undone the update.
            WriteResult::Done if write.subject == Subject::Cluster && earlier.ineffective_repeats == 0 => {
                return false;
            }
            WriteResult::Done => return is_repeat && write.ineffective.is_some(),
            WriteResult::Refused(_) if !is_repeat => return false,
            WriteResult::Refused(_) => (backoff, Duration::MAX),
            WriteResult::Unanswered { patience, .. } => (backoff.max(*patience), UNANSWERED_POLL),
        };
        let left = delay.saturating_sub(self.now.duration_since(*ended).try_into().unwrap_or_default());
        if !left.is_zero() {
            self.plan.recheck_within(left.min(poll));
        }
        !left.is_zero()
    }

    /// Ends a run that has seen Manager. What is no longer asked for has been reached.
    pub fn finish(mut self) -> Decision {
        let mut confirmed = Vec::new();
        for (subject, attempt) in &self.before.0 {
            match &attempt.ended {
                _ if self.after.0.contains_key(subject) => {}
                None => _ = self.after.0.insert(subject.clone(), attempt.clone()),
                Some((WriteResult::Unanswered { .. }, _)) => confirmed.push(attempt.note.clone()),
                Some(_) => {}
            }
        }
        Decision { plan: self.plan, write_log: self.after, confirmed }
    }

    /// Ends a run that has learned nothing about earlier writes.
    pub fn abandon(self) -> Decision {
        Decision { plan: self.plan, write_log: self.before.clone(), confirmed: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_busy_from_a_write_being_planned_until_it_has_ended() {
        let (empty, now, note) = (WriteLog::default(), Timestamp::UNIX_EPOCH, Note::new("Any", ""));
        let mut planner = Planner::new(&empty, now, MAX_WRITES);
        planner.write(DesiredWrite {
            subject: Subject::Cluster,
            intent: Fingerprint::of(&"register".into()),
            calls: Vec::new(),
            note: note.clone(),
            failing: note,
            expected_failures: 0,
            ineffective: None,
        });
        // A later run that asks for nothing must not forget it.
        let mut write_log = Planner::new(&planner.finish().write_log, now, MAX_WRITES).finish().write_log;
        assert!(write_log.is_busy() && !empty.is_busy());
        write_log.record(&Subject::Cluster, WriteResult::Done, now);
        assert!(!write_log.is_busy());
    }
}
