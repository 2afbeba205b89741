//! The end-to-end suite. `make e2e` starts a cluster, installs the operator and runs it.

mod client;
mod harness;
mod plugin;
mod ring;

mod admission;
mod backups;
mod change;
mod chaos;
mod charts;
mod compat;
mod conformance;
mod create;
mod datacenters;
mod example;
mod faults;
mod health;
mod manager;
mod manual;
mod members;
mod monitoring;
mod nodes;
mod operate;
mod schema;
mod security;
