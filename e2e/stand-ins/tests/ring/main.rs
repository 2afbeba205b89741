//! Rings of real database processes, each on a loopback address of its own.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod clients;
mod database;
mod joining;
mod leaving;
mod manager_server;
mod manager_store;
mod rest;
