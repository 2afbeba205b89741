//! The planners, run against a model of Kubernetes and ScyllaDB.
#![allow(clippy::unwrap_used, reason = "the model's helpers are test code too")]

mod certificates;
mod creating;
mod exposure;
mod forecast;
mod leaving;
mod objects;
mod replacing;
mod schedules;
mod task_schedules;
mod tasks;
mod volumes;
