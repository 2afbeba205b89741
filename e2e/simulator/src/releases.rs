//! ScyllaDB's releases, its schema and its snapshots, and the promises of an upgrade.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use scylla_protocol::{Order, OrderKind, Topology};

use crate::Model;
use crate::ring::{Host, Ring};
use crate::template::Series;

/// Every host has these: Manager's, and one that looks like ours.
pub(crate) const OTHERS_SNAPSHOTS: [&str; 2] = ["sm_20250101000000UTC", "so_data_2025-01-01T00:00:00ZUTC"];

/// A step that ScyllaDB doesn't support, and the series that must come between.
pub(crate) const SKIPPING: [Series; 3] = [(2025, 1), (2025, 2), (2025, 3)];

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub tag: String,
    /// What it is a whole copy of. One that was cut short has only taken up space.
    pub holds: Option<OrderKind>,
}

impl Hash for Snapshot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.tag, self.holds.as_ref().map(discriminant)).hash(state);
    }
}

impl Host {
    fn has_snapshot(&self, of: OrderKind) -> bool {
        self.snapshots.iter().any(|snapshot| snapshot.holds == Some(of))
    }

    /// An empty tag stands for all.
    pub fn drop_snapshot(&mut self, tag: &str) {
        self.snapshots.retain(|snapshot| !tag.is_empty() && snapshot.tag != tag);
    }
}

impl Ring {
    /// The series that the members last ran, but for those that can never run again.
    fn series(&self) -> BTreeSet<Series> {
        let lasting = self.members().filter(|(_, host)| host.has_disk && !host.is_given_up);
        lasting.filter_map(|(_, host)| host.series).collect()
    }

    /// Once every member has run a release, its features are on for good.
    pub(crate) fn enable_features(&mut self) {
        self.features = self.features.max(self.members().map(|(_, host)| host.series).min().flatten());
    }

    pub fn snapshots_of(&self, member: &str) -> Vec<&str> {
        let hosts = self.members().filter(|(_, host)| host.member == member);
        hosts.flat_map(|(_, host)| &host.snapshots).map(|snapshot| snapshot.tag.as_str()).collect()
    }

    pub(crate) fn schema_versions(&self) -> Vec<String> {
        let versions = [if self.has_rack_rule { "with an index" } else { "one" }, "another"]
            .into_iter()
            .take(1 + usize::from(self.has_two_schemas));
        let is_silent = self.members().any(|(_, host)| host.is_seen_up && !host.is_up);
        versions.chain(is_silent.then_some("UNREACHABLE")).map(str::to_owned).collect()
    }
}

impl Model {
    /// ScyllaDB of this series opens the host's data.
    pub(crate) fn boot(&mut self, index: usize, series: Option<Series>) {
        let (ring, Some(series)) = (&mut self.ring, series) else { return };
        let host = &mut ring.hosts[index];
        let Some(before) = host.series.replace(series).filter(|before| *before != series && host.is_listed())
        else {
            return;
        };
        // A host that came after the snapshots has nothing of its own to go back to.
        let is_covered = host.has_snapshot(OrderKind::SnapshotSystem) || host.has_missed_snapshots;
        assert!(
            series < before || is_covered,
            "Upgrades: h{index} goes to {series:?} with no system snapshot"
        );
        assert!(
            series < before || ring.topology == Topology::Raft,
            "Upgrades: h{index} goes to {series:?} on gossip topology"
        );
        assert_ne!([before, series], [SKIPPING[0], SKIPPING[2]], "Upgrades: h{index} skips a release");
        assert!(ring.series().len() <= 2, "Upgrades: the ring runs {:?} at once", ring.series());
        ring.hosts.iter_mut().for_each(|host| host.has_seen_upgrade |= host.is_listed());
        ring.enable_features();
        self.reached.insert(if series < before {
            "upgrade: a member goes back"
        } else {
            "upgrade: a member goes forward"
        });
        self.note(format!("ring: h{index} goes from {before:?} to {series:?}"));
    }

    pub(crate) fn judge_order_in_upgrade(&self, member: &str, order: &Order) -> Result<(), String> {
        let ring = &self.ring;
        let has_place = |host: &Host| host.member == member && (host.has_seen_upgrade || host.is_listed());
        match order.kind {
            OrderKind::SnapshotSystem
                if ring.has_two_schemas || ring.members().any(|(_, host)| !host.is_up) =>
            {
                Err(format!("Upgrades: {member} is told to snapshot a schema that not all agree on"))
            }
            // The upgrade can't end while the place of a member that left by hand is empty, or a join is half done.
            OrderKind::Join
                if ring.hosts.iter().any(has_place) || self.is_labelled_for_replacement(member) =>
            {
                Ok(())
            }
            OrderKind::Join | OrderKind::Decommission if ring.series().len() > 1 => {
                Err(format!("Upgrades: {member} gets the order {:?} in a ring of two releases", order.kind))
            }
            _ => Ok(()),
        }
    }

    /// For a member that serves, and whose next Pod will have this series.
    pub(crate) fn judge_restart_in_upgrade(&self, host: &Host, next: Option<Series>) -> Result<(), String> {
        if host.series.is_some() && next > host.series && !host.has_snapshot(OrderKind::SnapshotData) {
            return Err(format!("Upgrades: {} is restarted for {next:?} with no data snapshot", host.member));
        }
        Ok(())
    }

    pub(crate) fn check_snapshots(&self) {
        for (_, host) in self.ring.members() {
            let found = self.ring.snapshots_of(&host.member);
            assert_eq!(found, OTHERS_SNAPSHOTS, "Upgrades: the snapshots left on {}", host.member);
        }
    }
}
