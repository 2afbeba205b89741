//! A small world for the real planners to run in. It keeps its own truth about rings and disks, and
//! panics when a promise is broken.
#![allow(clippy::unwrap_used, reason = "a panic is how a schedule fails")]

mod backups;
mod certificates;
mod changes;
mod controller;
mod coordinator;
mod database;
mod deletion;
mod edits;
mod ending;
pub mod exhaustive;
mod faults;
mod kubelet;
mod machines;
mod moves;
mod network;
mod obstacles;
mod promises;
mod recovery;
mod releases;
mod ring;
mod rollouts;
pub mod schedule;
mod schema;
mod security;
mod sidecar;
mod starts;
mod store;
mod surroundings;
mod tablets;
mod task_edits;
mod tasks;
mod template;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

pub use backups::Backups;
pub use controller::{Cache, Mishaps};
pub use machines::{Machines, Storage};
pub use ring::Ring;
pub use schema::Schema;
pub use security::{APPLICATION, Application};
pub use store::Store;
pub use tasks::{Delivery, Tasks, path_of};
pub use template::Flaw;

#[derive(Clone, Default)]
pub struct Model {
    pub store: Store,
    pub machines: Machines,
    pub ring: Ring,
    pub sidecar_image: String,
    /// The words of each step that a controller took, oldest first.
    pub log: Vec<String>,
    /// All that has happened, whoever did it.
    pub trace: Vec<String>,
    /// The states of each kind of change that this world has been through.
    pub reached: BTreeSet<&'static str>,
    pub writes: usize,
    /// A digest of the cluster controller's writes so far, with what each left in the store.
    pub written: u64,
    /// How often the cluster controller has listed all objects past its caches.
    pub lists: usize,
    pub now: Clock,
    pub tasks: Tasks,
    pub schema: Schema,
    /// Replaces what the named members' sidecars answer.
    pub view_overrides: BTreeMap<String, Result<Value, String>>,
    /// The writes that a quota or an admission policy refuses.
    pub refuses: Option<fn(&reconcile_core::scylla::Action) -> bool>,
    pub application: Option<Application>,
    /// How far the other datacenter has come with encryption.
    pub foreign_stage: Option<scylla_protocol::security::Internode>,
    pods: Vec<kubelet::Pod>,
    controller: controller::Memo,
    /// What the reconcile under way plans from, while it makes a new cluster.
    new_world: Option<reconcile_core::scylla::cluster::World>,
    consent: promises::Consent,
    issued: certificates::Issued,
}

/// Starts on a Friday, at midnight.
#[derive(Clone, Copy, Default, Hash)]
pub struct Clock {
    elapsed_seconds: i64,
}

impl Clock {
    pub fn time(self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(1_767_312_000 + self.elapsed_seconds).unwrap()
    }

    pub fn advance(&mut self, seconds: i64) {
        self.elapsed_seconds += seconds;
    }
}

/// The same in every run.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The promise that `play` broke, if any.
fn failure_of(play: impl FnOnce()) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(play)).err()?;
    let text = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
    Some(text.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default())
}

pub fn spec(racks: &[(&str, i32)]) -> Value {
    let rack = |(name, members): &(&str, i32)| {
        json!({
            "name": name,
            "members": members,
            "storage": {"capacity": "1Gi"},
            "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        })
    };
    json!({"version": "2026.1.3", "minReadySeconds": 0, "datacenter": {"name": "dc", "racks": racks.iter().map(rack).collect::<Vec<_>>()}})
}

impl Model {
    /// A world in which the cluster `db` has just been applied.
    pub fn with(spec: Value) -> Self {
        Self::within("ns", spec)
    }

    fn within(namespace: &'static str, spec: Value) -> Self {
        let mut model = Self { sidecar_image: "sidecar:1".into(), ..Self::default() };
        model.store.namespace = namespace;
        model.store.set_spec(spec);
        model
    }

    pub fn settled(spec: Value) -> Self {
        let mut model = Self::with(spec);
        model.settle();
        model
    }

    pub fn edit(&mut self, spec: Value) {
        self.store.set_spec(spec);
        self.settle();
    }

    /// Lets time pass, and then settles.
    pub fn wait(&mut self, seconds: i64) {
        self.now.advance(seconds);
        self.settle();
    }

    fn note(&mut self, event: impl Into<String>) {
        self.trace.push(event.into());
    }

    /// Differs after any change to the world.
    fn progress(&self) -> (u64, usize, u64, usize) {
        (self.store.version, self.trace.len(), self.ring.ticks, self.tasks.writes.len())
    }

    /// One step of everything but the operator's controllers.
    pub fn step_world(&mut self) {
        self.run_kubernetes();
        for index in 0..self.pods.len() {
            self.step_pod(index, sidecar::Pace::Prompt);
        }
        self.run_budget();
        self.step_ring();
        self.check_rows();
    }

    /// Runs everything, without faults and with the clock stopped, until nothing changes any more.
    pub fn settle(&mut self) {
        self.settle_with(Mishaps::default());
    }

    fn settle_with(&mut self, mishaps: Mishaps) {
        for _ in 0..300 {
            let before = self.progress();
            self.reconcile(None, Mishaps { skips_status: true, ..mishaps });
            for _ in 0..20 {
                let before = self.progress();
                self.step_world();
                if before == self.progress() {
                    break;
                }
            }
            if before == self.progress() {
                if self.see_to_replicas() {
                    continue;
                }
                self.report_last_plan();
                if self.tasks.is_installed {
                    self.make_managers_role();
                    self.reconcile_tasks(&self.store.clone(), |_| Delivery::Answered);
                } else {
                    return;
                }
                if before == self.progress() {
                    return;
                }
            }
        }
        panic!("Converge or explain: it never comes to rest");
    }

    /// `Status Reason: message`
    pub fn condition(&self, kind: &str) -> String {
        let conditions = self.store.cluster.as_ref().unwrap()["status"]["conditions"].as_array().unwrap();
        let found = conditions.iter().find(|condition| condition["type"] == kind).unwrap();
        let [status, reason, message] =
            ["status", "reason", "message"].map(|field| found[field].as_str().unwrap());
        format!("{status} {reason}: {message}")
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).starts_with("True")
    }

    pub fn is_rolled_out(&self) -> bool {
        let states = ["Available", "Progressing", "Degraded", "Ready"].map(|kind| self.condition(kind));
        states == ["True AsExpected: ", "False AsExpected: ", "False AsExpected: ", "True AsExpected: "]
    }

    #[track_caller]
    pub fn assert_says(&self, kind: &str, words: &[&str]) {
        let said = self.condition(kind);
        assert!(said.starts_with("True") && words.iter().all(|word| said.contains(word)), "{kind}: {said}");
    }

    #[track_caller]
    pub fn assert_one_ring_of(&self, hosts: usize) {
        assert_eq!(self.ring.size(), hosts);
        assert!(self.is_rolled_out(), "{:#}", self.store.cluster.as_ref().unwrap()["status"]);
    }
}
