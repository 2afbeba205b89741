//! A schedule's changes to what is around the members: certificates, exposure and the other datacenter.

use fastrand::Rng;
use reconcile_core::scylla::Kind;
use serde_json::{Value, json};

use crate::Model;
use crate::certificates::{ADMIN, SERVING};

const DAY: i64 = 24 * 3600;

/// None of these is a reason to restart.
pub(crate) fn change(model: &mut Model, rng: &mut Rng) {
    match rng.u8(..8) {
        // Manager would play every run in between.
        0..3 if !model.tasks.is_installed => {
            // Past a certificate's renewal, its expiry, and the time for a new CA.
            let days = rng.choice([21, 21, 31, 2930]).unwrap();
            model.pass_time(days * DAY);
            model.reached.extend((days > 365).then_some("certificates: the CAs grew old"));
        }
        0..5 => {
            let kind = rng.choice([Kind::Secret, Kind::Secret, Kind::ConfigMap]).unwrap();
            let name =
                rng.choice([SERVING, ADMIN]).unwrap()[usize::from(kind == Kind::ConfigMap || rng.bool())];
            // What is issued at another time is another certificate.
            model.now.advance(1);
            model.store.remove(kind, name);
            model.note(format!("FAULT {kind} {name} is deleted"));
            model.reached.insert("certificates: one was deleted");
        }
        5 | 6 => {
            let domain = rng.choice([Some("one.example"), Some("other.example"), None]).unwrap();
            model.amend(&format!("exposes CQL at {domain:?}"), |spec| {
                put(spec, "dnsDomains", domain.map(|domain| json!([domain])));
                put(&mut spec["exposeOptions"], "cql", domain.map(|_| json!({"ingress": {}})));
            });
            model.reached.insert("exposure: Ingresses edited");
        }
        _ => {
            let team = rng.choice([Some("shop"), Some("search"), None]).unwrap();
            model.amend(&format!("annotates the Services {team:?}"), |spec| {
                let service = &mut spec["exposeOptions"]["nodeService"];
                put(service, "annotations", team.map(|team| json!({"team": team})));
            });
            model.reached.insert("exposure: Services edited");
        }
    }
}

/// Sets or removes a field.
pub(crate) fn put(map: &mut Value, field: &str, value: Option<Value>) {
    if map.is_null() {
        *map = json!({});
    }
    match value {
        Some(value) => map[field] = value,
        None => _ = map.as_object_mut().unwrap().remove(field),
    }
}

/// A host of the other datacenter goes down, or comes back.
pub(crate) fn flip_foreign_host(model: &mut Model, rng: &mut Rng) {
    let host = rng.usize(..model.ring.foreign.len());
    model.ring.foreign[host] ^= true;
    if !model.ring.foreign[host] {
        model.ring.break_streaming();
    }
    model.note(format!("FAULT the other datacenter's hosts are up: {:?}", model.ring.foreign));
    model.reached.insert("datacenters: another's host went down");
}
