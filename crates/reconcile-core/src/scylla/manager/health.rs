//! Whether a task is doing its job.

use jiff::Timestamp;

use super::declared::{BACKUP, DeclaredTask, TaskKey};
use super::wire::{Task, label};
use crate::Note;

/// How a scheduled task has fared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskHealth {
    /// Which task.
    pub key: TaskKey,
    /// When a run last succeeded.
    pub last_success: Option<Timestamp>,
    /// Whether the last run that ended was a failure.
    pub failing: bool,
    /// Whether two scheduled times have passed without a success.
    pub overdue: bool,
}

impl TaskHealth {
    pub(super) fn of(declared: &DeclaredTask, task: &Task, now: Timestamp) -> Self {
        let since = task.last_success.or_else(|| task.label(label::SINCE)?.parse().ok());
        Self {
            key: task.key.clone(),
            last_success: task.last_success,
            failing: task.last_failure > task.last_success,
            overdue: since.and_then(|since| declared.overdue_from(task, since)).is_some_and(|due| due < now),
        }
    }

    fn last_success_text(&self) -> String {
        self.last_success.map_or_else(|| "never".to_owned(), |time| format!("{time:.0}"))
    }

    /// A repair that fails is in its status and metric. A backup that fails needs a person.
    pub(super) fn problem(
        &self,
        declared: &DeclaredTask,
        task: &Task,
        cause: Option<&str>,
        now: Timestamp,
    ) -> Option<Note> {
        let (key, last) = (&self.key, self.last_success_text());
        if task.json["suspended"] == true {
            let message = format!(
                "The {key} does not run, since the cluster is suspended in Manager. Resume it with sctool."
            );
            Some(Note::new("TaskNotScheduled", message))
        } else if task.status() == "NEW" && task.next_run.is_none() && declared.has_no_time_left(task, now) {
            let message =
                format!("The {key} will never run: its schedule has no time that is still to come.");
            Some(Note::new("TaskNotScheduled", message))
        } else if key.kind != BACKUP {
            None
        } else if self.failing {
            let cause = cause.map_or_else(|| "its cause could not be read".to_owned(), with_our_remedy);
            Some(Note::new("BackupFailing", format!("The {key} is failing (last success: {last}): {cause}")))
        } else {
            let message = || format!("The {key} has missed two scheduled times (last success: {last}).");
            self.overdue.then(|| Note::new("BackupOverdue", message()))
        }
    }
}

/// Manager's advice is to run `sctool`, which users of an operator may not even have.
fn with_our_remedy(cause: &str) -> String {
    let remedy = match cause.split_once("Use 'sctool cluster update --") {
        Some((complaint, flags)) if flags.starts_with("alternator-") => format!(
            "{complaint}Alternator asks for a login, unless spec.alternator.insecureDisableAuthorization is set. Set \
             `authenticator: PasswordAuthenticator` in scylla.yaml, create a role with a password, and put its name \
             and its salted hash under alternatorAccessKeyId and alternatorSecretAccessKey"
        ),
        Some((complaint, flags)) if flags.starts_with("username") => {
            format!("{complaint}Put a role's login under username and password")
        }
        _ => return cause.to_owned(),
    };
    format!("{remedy} in a Secret, and name that in spec.managerCredentialsSecret.")
}

/// The LAST BACKUP column. It tells of the backup that is worst off.
pub(super) fn last_backup(health: &[TaskHealth]) -> String {
    let backups = health.iter().filter(|health| health.key.kind == BACKUP);
    match backups.max_by_key(|backup| (backup.failing, backup.overdue, backup.last_success)) {
        Some(backup) if backup.failing => format!("Failing (last success: {})", backup.last_success_text()),
        Some(backup) if backup.overdue => format!("Overdue (last success: {})", backup.last_success_text()),
        Some(backup) if backup.last_success.is_some() => backup.last_success_text(),
        _ => "Never".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_to_run_sctool_becomes_advice_for_the_spec() {
        for (flags, words) in
            [("alternator-access-key-id", "PasswordAuthenticator"), ("username", "username and password")]
        {
            let said = with_our_remedy(&format!(
                "no credentials. Use 'sctool cluster update --{flags}' to add them"
            ));
            assert!(
                said.starts_with("no credentials. ") && said.contains(words) && !said.contains("sctool"),
                "{said}"
            );
        }
        assert_eq!(with_our_remedy("the bucket is full"), "the bucket is full");
    }
}
