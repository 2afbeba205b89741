//! The CRD's rules about what may change. They are CEL there, which only an API server runs.

use serde_json::Value;

use crate::v1::{Rack, ScyllaClusterSpec};
use crate::{FieldError, Quantity};

const RACKS: &str = "spec.datacenter.racks";

pub(super) fn check(old: &ScyllaClusterSpec, status: &Value, new: &ScyllaClusterSpec) -> Vec<FieldError> {
    let fixed = [
        ("datacenter.name", old.datacenter.name == new.datacenter.name || old.datacenter.name.is_empty()),
        ("exposeOptions.nodeService.type", old.node_service_type() == new.node_service_type()),
        (
            "exposeOptions.broadcastOptions.nodes.type",
            old.nodes_broadcast_type() == new.nodes_broadcast_type(),
        ),
        (
            "exposeOptions.broadcastOptions.clients.type",
            old.clients_broadcast_type() == new.clients_broadcast_type(),
        ),
    ];
    let changed = fixed.into_iter().filter(|(_, is_same)| !is_same);
    let mut errors: Vec<_> = changed
        .map(|(field, _)| {
            FieldError::new(format!("spec.{field}"), "can't change: restore it, or create another cluster")
        })
        .collect();
    for rack in &old.datacenter.racks {
        let status = &status["racks"][&rack.name];
        match new.datacenter.racks.iter().enumerate().find(|(_, kept)| kept.name == rack.name) {
            Some((index, kept)) => errors.extend(check_storage(index, rack, status, kept)),
            None if rack.members > 0 || status["members"].as_i64() > Some(0) => {
                let fix = "can't be removed while it has members: set members to 0, and wait until its status shows 0";
                errors.push(FieldError::new(RACKS, format!("rack {}: {fix}", rack.name)));
            }
            None => {}
        }
    }
    errors
}

fn check_storage(index: usize, old: &Rack, status: &Value, new: &Rack) -> impl Iterator<Item = FieldError> {
    let (old, new, size) = (&old.storage, &new.storage, |text: &str| text.parse::<Quantity>().ok());
    let existing = status["capacity"].as_str().and_then(size);
    let is_shrunk = size(&new.capacity) < size(&old.capacity)
        && existing.is_none_or(|has| size(&new.capacity) < Some(has));
    let broken = [
        ("capacity", "can't go below the volumes that exist", is_shrunk),
        ("storageClassName", "can't change", old.storage_class_name != new.storage_class_name),
        ("metadata", "can't change", old.metadata != new.metadata),
    ];
    broken.into_iter().filter(|(.., is_broken)| *is_broken).map(move |(field, rule, _)| {
        let message = format!("{rule}: restore it, or add a new rack and scale this one to 0");
        FieldError::new(format!("{RACKS}[{index}].storage.{field}"), message)
    })
}
