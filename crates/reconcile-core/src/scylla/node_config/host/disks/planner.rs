//! One run of the disk planner: its questions, its plan, and the devices that it has found for the spec's names.

use std::collections::{BTreeMap, BTreeSet};

use super::super::setup::Setup;
use super::world::{Action, Content, Device, Disks, Entry, Question};
use crate::{Note, Outcome, Plan};

pub(super) const LOOPS: &str = "/dev/loops/";
pub(super) const ARRAYS: &str = "/dev/md/";

/// Each function gives `None` once it has asked, acted or told of a problem, and so its entry must wait.
pub(super) struct Planner<'w> {
    pub setup: &'w Setup,
    pub disks: &'w Disks,
    /// The device of each loop device and array of the spec, by its path under `/dev/loops` or `/dev/md`.
    pub made: BTreeMap<String, Option<&'w str>>,
    /// The devices that lack the filesystem which the spec gives them.
    pub unformatted: BTreeSet<&'w str>,
    plan: Plan<Action>,
    questions: BTreeSet<Question>,
}

impl<'w> Planner<'w> {
    pub fn new(setup: &'w Setup, disks: &'w Disks) -> Self {
        let (made, unformatted, plan, questions) = Default::default();
        Self { setup, disks, made, unformatted, plan, questions }
    }

    pub fn path(&mut self, path: &str) -> Option<&'w Entry> {
        let answer = self.disks.paths.get(path);
        self.questions.extend(answer.is_none().then(|| Question::Path(path.to_owned())));
        answer
    }

    pub fn content(&mut self, device: &str) -> Option<&'w Content> {
        let answer = self.disks.contents.get(device);
        self.questions.extend(answer.is_none().then(|| Question::Content(device.to_owned())));
        answer
    }

    /// The device that a filesystem or a mount names, and its path.
    pub fn device(&mut self, name: &str) -> Option<(&'w str, &'w Device)> {
        let spellings = [name.to_owned(), format!("{ARRAYS}{name}"), format!("{LOOPS}{name}")];
        let path = match spellings.iter().find_map(|path| self.made.get(path)) {
            Some(made) => (*made)?,
            None => {
                // After a reboot the name may be another disk's, so the filesystem that was mounted comes first.
                let (mut found, config) = (None, &self.setup.name);
                let mounted = self.disks.units.values().filter_map(|unit| unit.filesystem_of(config, name));
                let paths = mounted.chain(spellings.iter().map(String::as_str));
                for path in paths.filter(|path| path.starts_with("/dev/") && !path.contains("//")) {
                    let real = self.path(path)?.real.as_str();
                    found = found.or(self.disks.devices.contains_key(real).then_some(real));
                }
                found.or_else(|| {
                    self.problem(format!("There is no device {name}. Correct its name, or attach it."))
                })?
            }
        };
        Some((path, self.disks.devices.get(path)?))
    }

    pub fn act<T>(
        &mut self,
        group: &str,
        action: Action,
        reason: &'static str,
        message: String,
    ) -> Option<T> {
        self.plan.act_in(group.to_owned(), action, Note::new(reason, message));
        None
    }

    pub fn problem<T>(&mut self, message: String) -> Option<T> {
        self.plan.problem("DiskSetupFailed", message);
        None
    }

    /// For a device that would be written to, and isn't blank.
    pub fn refuse<T>(&mut self, device: &str, content: &Content) -> Option<T> {
        self.problem(match content {
            Content::Signature { kind, .. } => format!(
                "{device} holds {kind}, and is left alone. Pick other devices, or if its data can go, erase it with `wipefs --all`."
            ),
            Content::Unreadable(why) => format!("{device} can't be read, and is left alone: {why}."),
            Content::Blank => return None,
        })
    }

    pub fn finish(self) -> Outcome<Question, Action> {
        if self.questions.is_empty() {
            Outcome::Decided(self.plan)
        } else {
            Outcome::Ask(Vec::from_iter(self.questions))
        }
    }
}
