//! Writes as data, and how they are shown and made.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use operator_runtime::Key;
use serde_json::{Value, json};

use super::world::World;
use crate::connection::{Connection, is_conflict, is_not_found};
use crate::kind;
use crate::object::{Object, items, text};
use crate::terminal::{Consent, say};

/// A round ends early when someone else has written to one of its objects.
const MAX_ROUNDS: usize = 20;

pub struct Stage {
    pub purpose: &'static str,
    pub steps: Vec<Step>,
}

pub struct Step {
    /// As it was read, or as it is to be created.
    pub object: Object,
    pub write: Write,
    verb: &'static str,
}

pub enum Write {
    Create,
    Patch(Value),
    PatchStatus(Value),
    Delete { orphan: bool },
}

impl Step {
    pub fn new(verb: &'static str, object: &Object, write: Write) -> Self {
        Self { object: object.clone(), write, verb }
    }

    /// What holds a database is deleted without the objects that it owns.
    pub fn delete(object: &Object) -> Self {
        let orphan = [kind::GO_DATACENTER, kind::STATEFUL_SET].contains(&object.kind);
        Self::new("delete", object, Write::Delete { orphan })
    }

    /// `None` if the cluster has no condition of such a type.
    pub fn drop_conditions(cluster: &Object, is_dropped: fn(&str) -> bool) -> Option<Self> {
        let conditions = items(&cluster.status()["conditions"]);
        let kept: Vec<_> =
            conditions.iter().filter(|condition| !is_dropped(text(&condition["type"]))).collect();
        let patch = Write::PatchStatus(json!({"status": {"conditions": kept}}));
        (kept.len() < conditions.len()).then(|| Self::new("edit the status of", cluster, patch))
    }

    pub fn set_metadata(verb: &'static str, object: &Object, metadata: Value) -> Self {
        Self::new(verb, object, Write::Patch(json!({"metadata": metadata})))
    }
}

impl Stage {
    /// Those that have something to do.
    pub fn needed(stages: impl IntoIterator<Item = (&'static str, Vec<Step>)>) -> Vec<Self> {
        let stages = stages.into_iter().filter(|(_, steps)| !steps.is_empty());
        stages.map(|(purpose, steps)| Self { purpose, steps }).collect()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.object)?;
        match self.object.namespace() {
            "" => Ok(()),
            namespace => write!(f, " in {namespace}"),
        }
    }
}

/// Kubernetes, or a model of it.
pub trait Store {
    async fn observe(&self, cluster: &str) -> Result<World>;
    /// Gives the object's new version, if it was patched.
    async fn write(&self, object: &Object, write: &Write) -> Result<Option<String>>;
}

impl Store for Connection {
    async fn observe(&self, cluster: &str) -> Result<World> {
        World::read(self, cluster).await
    }

    async fn write(&self, object: &Object, write: &Write) -> Result<Option<String>> {
        let (part, patch) = match write {
            Write::Create => return self.create(object).await.map(|()| None),
            Write::Delete { orphan } => return self.delete(object, *orphan).await.map(|()| None),
            Write::Patch(patch) => ("", patch),
            Write::PatchStatus(patch) => ("/status", patch),
        };
        Ok(Some(self.patch(object, part, patch.clone()).await?.version().to_owned()))
    }
}

#[derive(clap::Args)]
pub struct Review {
    /// Check, and print the steps, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Review {
    /// Prints the steps and the notes, and asks. Says whether to go ahead.
    pub fn approves(&self, stages: &[Stage], notes: &[String], question: &str) -> Result<bool> {
        for (number, stage) in (1..).zip(stages) {
            say(format!("{number}. {}", stage.purpose))?;
            stage.steps.iter().try_for_each(|step| say(format!("     {step}")))?;
        }
        notes.iter().try_for_each(|note| say(format!("\nNote: {note}")))?;
        say(if self.dry_run { "\nThis was a dry run, and nothing was changed." } else { "" })?;
        if !self.dry_run {
            self.consent.ask(question)?;
        }
        Ok(!self.dry_run)
    }
}

/// Plans and writes until a fresh look shows nothing left to do.
pub async fn take_steps(store: &impl Store, plan: impl AsyncFn() -> Result<Vec<Stage>>) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let stages = plan().await?;
        if stages.is_empty() {
            return Ok(());
        }
        match write_all(store, stages).await {
            Err(error) if !is_conflict(&error) && !is_not_found(&error) => return Err(error),
            _ => {}
        }
    }
    bail!("something keeps changing the objects. Is an operator still running somewhere?")
}

async fn write_all(store: &impl Store, stages: Vec<Stage>) -> Result<()> {
    // A second write to an object is conditional on the version that our first one left.
    let mut versions = BTreeMap::new();
    for mut step in stages.into_iter().flat_map(|stage| stage.steps) {
        let path = (step.object.kind, Key::of(&step.object.json));
        if let Some(version) = versions.remove(&path) {
            step.object.json["metadata"]["resourceVersion"] = serde_json::Value::String(version);
        }
        versions.extend(store.write(&step.object, &step.write).await?.map(|version| (path, version)));
    }
    Ok(())
}
