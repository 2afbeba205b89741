//! The planners, run against a model of Kubernetes and ScyllaDB.
#![allow(clippy::unwrap_used, reason = "the model's helpers are test code too")]

mod certificates;
mod config;
mod creating;
mod datacenters;
mod deleting;
mod expanding;
mod exposure;
mod forecast;
mod garbled;
mod guards;
mod health;
mod holding;
mod independence;
mod interleavings;
mod last_replicas;
mod leaving;
mod node_guards;
mod objects;
mod placement;
mod replacing;
mod rolling;
mod schedules;
mod settings;
mod shards;
mod snapshots;
mod tablets;
mod takeover;
mod task_schedules;
mod tasks;
mod upgrading;
mod users_objects;
mod volumes;
mod voters;
