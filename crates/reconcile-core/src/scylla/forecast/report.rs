//! A forecast, for people and for programs.

use std::fmt;

use scylla_api::manifest::ClusterManifest;
use serde::Serialize;
use serde_json::{Value, json};

use crate::scylla::observed::text;

/// What the operator would do about one ScyllaCluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Forecast {
    /// Empty if the manifest names none, and no cluster was asked.
    pub namespace: String,
    /// The ScyllaCluster's name.
    pub name: String,
    /// Whether it would be created.
    pub is_new: bool,
    /// What the edit changes.
    pub changes: Vec<Change>,
    /// The settings of ScyllaDB and the agent that come, go or change with it.
    pub settings: Vec<Setting>,
    /// In order.
    pub steps: Vec<Step>,
    /// What would still be in the way after the last step.
    pub holds: Vec<String>,
    /// What is declared and would have no effect.
    pub ignored: Vec<String>,
    /// What the forecast takes for granted, beyond that each step succeeds.
    pub assumptions: Vec<String>,
}

/// A field whose meaning changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its path, or the kind and name of a config object.
    pub field: String,
    /// Null if it was unset.
    pub from: Value,
    /// Null if it becomes unset.
    pub to: Value,
}

/// A setting whose value changes. One that may be secret has `<hidden>` for its values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setting {
    /// The kind and name of its config object, `spec.scyllaArgs` or `spec.security`.
    pub source: String,
    /// Such as `client_encryption_options.enabled`.
    pub name: String,
    /// Null if it was unset.
    pub from: Value,
    /// Null if it becomes unset.
    pub to: Value,
    /// Whether the cluster is less safe with the new value.
    pub lowers_security: bool,
    /// Whether running members take it up, with no restart.
    pub is_live: bool,
}

/// One thing that would be done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What is done.
    pub action: Verb,
    /// A member's or a claim's name, or the kind and name of another object or of a task.
    pub subject: String,
    /// Whether it takes away data, a member, a task's history or the whole service.
    pub destructive: bool,
    /// The fields that it is owed to. With none, it was due before the edit.
    pub causes: Vec<String>,
}

/// What a step does. The manual's page on the dry run describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/plan.md has the table")]
pub enum Verb {
    Create,
    Update,
    Recreate,
    Delete,
    Found,
    Join,
    Replace,
    CleanUp,
    Leave,
    RemoveDead,
    Restart,
    Stop,
    Start,
    SnapshotSchema,
    SnapshotData,
    DropSnapshot,
    GrowVolume,
    DeleteVolume,
    CreateTask,
    UpdateTask,
    DeleteTask,
    DeleteCluster,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(json!(self).as_str().unwrap_or_default())
    }
}

impl Step {
    pub(super) fn new(action: Verb, subject: String, mut causes: Vec<String>) -> Self {
        causes.sort();
        causes.dedup();
        let destructive = matches!(
            action,
            Verb::Leave
                | Verb::RemoveDead
                | Verb::Stop
                | Verb::DeleteVolume
                | Verb::DeleteTask
                | Verb::DeleteCluster
        );
        Self { action, subject, destructive, causes }
    }
}

impl Forecast {
    /// For a cluster that the earlier manifests had, and the new ones lack.
    pub fn of_dropped(manifest: &ClusterManifest) -> Self {
        let [namespace, name] =
            ["namespace", "name"].map(|field| text(&manifest.object()["metadata"][field]));
        Self {
            steps: vec![Step::new(
                Verb::DeleteCluster,
                name.clone(),
                vec!["it is not in the new manifests".to_owned()],
            )],
            assumptions: vec![
                "What applies the manifests also prunes, as Helm does. The claims stay.".to_owned(),
            ],
            namespace,
            name,
            is_new: false,
            changes: Vec::new(),
            settings: Vec::new(),
            holds: Vec::new(),
            ignored: Vec::new(),
        }
    }

    /// Whether applying the manifest would change anything.
    pub fn differs(&self) -> bool {
        self.is_new || !self.changes.is_empty() || !self.steps.is_empty()
    }

    fn write_steps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |text: fn(&Step) -> String| {
            self.steps.iter().map(|step| text(step).len()).max().unwrap_or_default()
        };
        let (verbs, subjects) = (widest(|step| step.action.to_string()), widest(|step| step.subject.clone()));
        let digits = self.steps.len().to_string().len();
        for (Step { action, subject, destructive, causes }, number) in self.steps.iter().zip(1..) {
            let causes = if causes.is_empty() { "(already due)".to_owned() } else { causes.join(", ") };
            let (mark, action) = if *destructive {
                ('!', action.to_string().to_uppercase())
            } else {
                (' ', action.to_string())
            };
            writeln!(f, "{mark} {number:>digits$}. {action:verbs$}  {subject:subjects$}  {causes}")?;
        }
        Ok(())
    }
}

/// The whole of a value is in the JSON.
fn brief(value: &Value) -> Option<String> {
    let text = if value.is_null() { "unset".to_owned() } else { value.to_string() };
    (text.chars().count() <= 48).then_some(text)
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let state = if self.is_new { " (new)" } else { "" };
        writeln!(f, "ScyllaCluster {}{slash}{}{state}", self.namespace, self.name)?;
        for Change { field, from, to } in &self.changes {
            match brief(from).zip(brief(to)).filter(|_| from != to) {
                Some((from, to)) => writeln!(f, "  {field}: {from} -> {to}")?,
                None => writeln!(f, "  {field} changes")?,
            }
        }
        for Setting { source, name, from, to, lowers_security, is_live } in &self.settings {
            let [from, to] =
                [from, to].map(|value| brief(value).unwrap_or_else(|| "a long value".to_owned()));
            let (mark, warning) = if *lowers_security { ('!', "  LOWERS SECURITY") } else { (' ', "") };
            let live = if *is_live { "  (no restart)" } else { "" };
            writeln!(f, "{mark} {source}: {name}: {from} -> {to}{warning}{live}")?;
        }
        if !self.steps.is_empty() {
            writeln!(f)?;
            self.write_steps(f)?;
        }
        writeln!(f)?;
        self.holds.iter().try_for_each(|hold| writeln!(f, "Held: {hold}"))?;
        self.ignored.iter().try_for_each(|ignored| writeln!(f, "Ignored: {ignored}"))?;
        self.assumptions.iter().try_for_each(|assumption| writeln!(f, "Assumed: {assumption}"))?;
        match (self.steps.len(), self.steps.iter().filter(|step| step.destructive).count()) {
            (0, _) if self.differs() => write!(f, "No steps."),
            (0, _) => write!(f, "No changes."),
            (1, 0) => write!(f, "1 step, not destructive."),
            (1, _) => write!(f, "1 step, DESTRUCTIVE (marked !)."),
            (steps, 0) => write!(f, "{steps} steps, none destructive."),
            (steps, destructive) => write!(f, "{steps} steps, {destructive} DESTRUCTIVE (marked !)."),
        }
    }
}

/// What both commands print: text, or `{"clusters": [...]}`.
#[doc(hidden)]
pub fn render(forecasts: &[Forecast], as_json: bool) -> String {
    if as_json {
        // JSON escapes only the controls below the space. The others can only be in its strings.
        let escape =
            |c: char| if c.is_control() && c != '\n' { format!("\\u{:04x}", c as u32) } else { c.into() };
        format!("{:#}", json!({"clusters": forecasts})).chars().map(escape).collect()
    } else {
        printable(&forecasts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))
    }
}

/// Makes a space of each control character but the newline, since a terminal would obey it.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
