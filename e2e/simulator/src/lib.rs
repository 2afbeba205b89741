//! A small world for the real planners to run in. It keeps its own truth about rings and disks.
#![allow(clippy::unwrap_used, reason = "a panic is how a schedule fails")]

mod controller;
mod kubernetes;
mod nodes;
mod tasks;

use std::collections::BTreeMap;

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};

pub use kubernetes::Store;
pub use nodes::Nodes;
pub use tasks::{Delivery, Tasks};

#[derive(Default)]
pub struct Model {
    pub store: Store,
    pub nodes: Nodes,
    pub sidecar_image: String,
    /// The words of each step taken, oldest first.
    pub log: Vec<String>,
    pub writes: usize,
    pub now: Clock,
    pub tasks: Tasks,
    /// Replaces what the named members' sidecars answer.
    pub view_overrides: BTreeMap<String, Result<Value, String>>,
}

/// Starts on a Friday, at midnight.
#[derive(Clone, Copy, Default)]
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
        let mut model = Self { sidecar_image: "sidecar:1".into(), ..Self::default() };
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

    /// Runs everything, without faults, until nothing changes any more.
    pub fn settle(&mut self) {
        for _ in 0..300 {
            let before = (self.store.version, self.nodes.changes, self.tasks.writes.len());
            self.reconcile(&self.store.clone(), usize::MAX);
            self.reconcile_tasks(&self.store.clone(), |_| Delivery::Answered);
            self.store.run_controllers();
            for pod in self.store.names(Kind::Pod) {
                self.nodes.step(&mut self.store, &pod);
            }
            if before == (self.store.version, self.nodes.changes, self.tasks.writes.len()) {
                return;
            }
        }
        panic!("it never comes to rest:\n{}", self.log.join("\n"));
    }

    /// `Status Reason: message`
    pub fn condition(&self, kind: &str) -> String {
        let conditions = self.store.cluster.as_ref().unwrap()["status"]["conditions"].as_array().unwrap();
        let found = conditions.iter().find(|condition| condition["type"] == kind).unwrap();
        let [status, reason, message] =
            ["status", "reason", "message"].map(|field| found[field].as_str().unwrap());
        format!("{status} {reason}: {message}")
    }

    pub fn is_rolled_out(&self) -> bool {
        let states = ["Available", "Progressing", "Degraded"].map(|kind| self.condition(kind));
        states == ["True AsExpected: ", "False AsExpected: ", "False AsExpected: "]
    }

    #[track_caller]
    pub fn assert_says(&self, kind: &str, words: &[&str]) {
        let said = self.condition(kind);
        assert!(said.starts_with("True") && words.iter().all(|word| said.contains(word)), "{kind}: {said}");
    }

    #[track_caller]
    pub fn assert_one_ring_of(&self, hosts: usize) {
        assert_eq!(self.nodes.ring_sizes(), [hosts]);
        assert!(self.is_rolled_out(), "{:#}", self.store.cluster.as_ref().unwrap()["status"]);
    }
}
