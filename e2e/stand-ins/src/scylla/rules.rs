//! What the ring's shape and its keyspaces forbid.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::ring::{Kind, Operation, Ring};

/// Checks the operation whose turn it is. Keyspaces with vnodes are never in the way.
pub fn check(ring: &Ring, operation: &Operation, enforces_rack_rule: bool) -> Result<()> {
    let future = ring.projected();
    ensure!(future.token_owners().count() > 0, "Cannot decommission last node in the cluster");
    if let Some(outgoing) = &operation.outgoing {
        ensure!(ring.find(outgoing).is_some(), "node {outgoing} has already left the cluster");
    }

    let dc = &ring.members[operation.outgoing.as_ref().unwrap_or(&operation.driver)].dc;
    let racks_of_members = |ring: &Ring| -> Vec<String> {
        ring.token_owners()
            .filter(|(_, member)| member.dc == *dc)
            .map(|(_, member)| member.rack.clone())
            .collect()
    };
    let rack_count = |ring: &Ring| BTreeSet::from_iter(racks_of_members(ring)).len();
    let shrinks = matches!(operation.kind, Kind::Decommission | Kind::Remove);
    for (name, keyspace) in ring.keyspaces.iter().filter(|(_, keyspace)| keyspace.tablets) {
        let (replicas, racks) = (keyspace.replicas_in(dc), rack_count(&future));
        ensure!(
            !(enforces_rack_rule || keyspace.has_index)
                || racks == rack_count(ring)
                || replicas <= 1
                || replicas == racks,
            "the change would make keyspace '{name}' RF-rack-invalid"
        );
        ensure!(
            !shrinks || replicas <= racks_of_members(&future).len(),
            "Rolled back: Failed to drain tablets: Unable to find new replica for tablet of keyspace '{name}'. \
             Consider adding new nodes or reducing replication factor"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scylla::ring::{Keyspace, Step, everywhere, tests::ring_of};

    /// Decommissions the only member of the second rack, leaving two in the first.
    fn refusal(replication_factor: usize, tablets: bool, enforces_rack_rule: bool) -> Option<String> {
        let mut ring = ring_of(&["a", "b", "c"]);
        ring.members.get_mut("c").unwrap().rack = "second".into();
        ring.keyspaces.insert(
            "ks".into(),
            Keyspace {
                revision: 1,
                replication: everywhere(replication_factor),
                tablets,
                ..Keyspace::default()
            },
        );
        let operation = Operation {
            kind: Kind::Decommission,
            driver: "c".into(),
            driver_generation: 1,
            outgoing: Some("c".into()),
            step: Step::Claimed,
            revision: 1,
            error: String::new(),
        };
        ring.operations.insert("operation".into(), operation.clone());
        check(&ring, &operation, enforces_rack_rule).err().map(|error| error.to_string())
    }

    #[test]
    fn only_tablets_hold_back_a_shrinking_ring() {
        assert_eq!(refusal(3, false, true), None);
        assert!(refusal(3, true, false).unwrap().contains("Unable to find new replica for tablet"));
    }

    #[test]
    fn the_rack_rule_applies_only_when_enforced() {
        assert_eq!(refusal(2, true, false), None);
        assert_eq!(refusal(1, true, true), None);
        assert!(refusal(2, true, true).unwrap().contains("RF-rack-invalid"));
    }
}
