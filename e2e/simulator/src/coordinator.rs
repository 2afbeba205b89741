//! ScyllaDB's topology coordinator: which changes to the ring it admits, and their steps.

use scylla_protocol::Topology;

use crate::Model;
use crate::ring::{Change, Membership, Operation, Rows};

impl Model {
    pub(crate) fn found_ring(&mut self, host: usize) {
        self.check_may_found();
        self.ring
            .hosts
            .iter_mut()
            .filter(|host| host.is_listed())
            .for_each(|host| host.membership = Membership::Out);
        (self.ring.hosts[host].membership, self.ring.owed) = (Membership::Normal, 0);
        self.ring.rebuilds.clear();
        self.ring.features = None;
        self.ring.seat_voters();
        self.note(format!("ring: h{host} founds it"));
    }

    /// Starts an operation, or refuses it in ScyllaDB's words.
    pub(crate) fn request(
        &mut self,
        change: Change,
        host: usize,
        ignored: &[usize],
    ) -> Result<(), &'static str> {
        let result = self.admit(change, host, ignored);
        let [begun, refused, ..] = states(change);
        self.reached.insert(if result.is_ok() { begun } else { refused });
        self.note(format!(
            "ring: {change:?} of h{host} ({}): {}",
            self.ring.hosts[host].member,
            result.err().unwrap_or("begun")
        ));
        result
    }

    fn admit(&mut self, change: Change, host: usize, ignored: &[usize]) -> Result<(), &'static str> {
        let may_overlap = |other: &&Operation| {
            [change, other.change] == [Change::Join; 2] && self.consent.allows_parallel_joins
        };
        if let Some(operation) = self.ring.operations.iter().find(|other| !may_overlap(other)) {
            assert!(
                operation.is_by_hand || operation.host == host,
                "One at a time: {change:?} of h{host} during {:?} of h{}",
                operation.change,
                operation.host
            );
            return Err(if operation.host == host {
                "Operation is in progress, try again"
            } else {
                "Another request is queued"
            });
        }
        let ring = &self.ring;
        let dead = match change {
            Change::Replace { old } => Some(old),
            Change::Remove => Some(host),
            Change::Join | Change::Decommission => None,
        };
        let rack = |host: usize| ring.hosts[host].rack();
        let is_address_taken = || ring.members().any(|(_, other)| other.address == ring.hosts[host].address);
        match dead.map(|dead| &ring.hosts[dead]) {
            _ if !ring.has_majority_without(None) => return Err("there is no raft quorum"),
            Some(dead) if dead.membership != Membership::Normal => return Err("Host ID not found"),
            Some(dead) if dead.is_seen_up || dead.is_up => return Err("the node is alive"),
            Some(_) if dead.is_some_and(|dead| rack(dead) != rack(host)) => {
                return Err("it is in another rack");
            }
            None if change == Change::Join && is_address_taken() => {
                return Err("already exists, cancelling join");
            }
            None if change == Change::Join
                && ring.has_rack_rule
                && ring.members().all(|(other, _)| rack(other) != rack(host)) =>
            {
                return Err("its addition would make some existing keyspace RF-rack-invalid");
            }
            None if change == Change::Decommission && ring.size() + ring.foreign.len() == 1 => {
                return Err("Cannot decommission last node");
            }
            None if change == Change::Decommission => ring.refusal.map_or(Ok(()), Err)?,
            _ => {}
        }
        for banned in dead.into_iter().chain(ignored.iter().copied()) {
            self.check_may_ban(banned);
            let banned = &mut self.ring.hosts[banned];
            (banned.is_banned, banned.is_up) = (true, false);
        }
        if self
            .ring
            .members()
            .any(|(index, other)| !other.is_up && Some(index) != dead && !ignored.contains(&index))
            || self.ring.awaits_foreign_host()
        {
            return Err("Canceled. Dead nodes");
        }
        if !ignored.is_empty() {
            self.reached.insert("replace: another dead host is ignored");
        }
        if self.ring.is_changing() {
            self.reached.insert("join: beside another");
        }
        let subject = &mut self.ring.hosts[host];
        match change {
            Change::Join | Change::Replace { .. } => {
                (subject.membership, subject.is_up) = (Membership::Joining, true)
            }
            Change::Decommission => subject.says_leaving = self.ring.shows_leaving,
            Change::Remove => {}
        }
        self.ring.operations.push(Operation {
            change,
            host,
            steps_left: 3,
            failure: None,
            is_by_hand: false,
        });
        Ok(())
    }

    /// One round of gossip, and one step of the topology coordinator.
    pub fn step_ring(&mut self) {
        for host in self.ring.hosts.iter_mut().filter(|host| host.is_seen_up != host.is_up) {
            host.is_seen_up = host.is_up;
            self.ring.ticks += 1;
        }
        if self.ring.is_stalled || !self.ring.has_majority_without(None) {
            return;
        }
        if self.ring.topology == Topology::Changing {
            (self.ring.topology, self.ring.ticks) = (Topology::Raft, self.ring.ticks + 1);
        }
        self.step_rebuilds();
        for operation in std::mem::take(&mut self.ring.operations) {
            match self.drain_tablets(operation) {
                Ok(operation) => self.step_operation(operation),
                Err(stalled) => self.ring.operations.push(stalled),
            }
        }
        self.ring.seat_voters();
        self.ring.replicate_log();
        self.ring.enable_features();
    }

    fn step_operation(&mut self, mut operation: Operation) {
        let (Operation { change, host, .. }, [.., rolled_back, finished]) =
            (operation.clone(), states(operation.change));
        self.ring.ticks += 1;
        operation.steps_left -= 1;
        if let Some(why) = operation.failure {
            let subject = &mut self.ring.hosts[host];
            if subject.membership == Membership::Joining {
                (subject.membership, subject.is_banned, subject.is_up) = (Membership::Out, true, false);
            }
            self.reached.insert(rolled_back);
            return self.note(format!("ring: {change:?} of h{host}: {why}"));
        }
        if operation.steps_left > 0 {
            return self.ring.operations.push(operation);
        }
        self.finish(change, host);
        self.reached.insert(finished);
        self.note(format!("ring: {change:?} of h{host} is done"));
    }

    fn finish(&mut self, change: Change, host: usize) {
        let ring = &mut self.ring;
        let mut available =
            ring.members().filter(|(_, host)| !host.is_banned).fold(0, |rows, (_, host)| rows | host.rows);
        if ring.size() == 0 {
            // A datacenter's first member gets every row from the other.
            (available, ring.owed) = (Rows::MAX, Rows::MAX);
        }
        for other in ring.hosts.iter_mut().filter(|other| other.membership == Membership::Normal) {
            // Raft topology cleans dirty nodes itself before one leaves.
            other.needs_cleanup =
                change == Change::Join || (other.needs_cleanup && matches!(change, Change::Replace { .. }));
        }
        let subject = &mut ring.hosts[host];
        match change {
            Change::Join => subject.membership = Membership::Normal,
            Change::Replace { old } => {
                (subject.membership, subject.is_replacement) = (Membership::Normal, true);
                ring.hosts[old].membership = Membership::Out;
            }
            Change::Decommission => {
                (subject.membership, subject.is_decommissioned) = (Membership::Out, true);
                if !subject.is_up {
                    self.reached.insert("decommission: finished after its node died");
                }
            }
            Change::Remove => subject.membership = Membership::Out,
        }
        ring.stream(available);
        if ring.size() == 0 {
            // The other datacenter has every row.
            ring.owed = 0;
        }
        if let (true, Change::Replace { old }) = (ring.has_tablets, change) {
            ring.begin_rebuild(old, host);
        }
        // Rows that went to a disk which a fault had taken meanwhile are that fault's doing.
        if ring.members().any(|(_, host)| !host.has_disk || host.is_given_up) {
            self.write_off_lost_rows();
        }
    }
}

fn states(change: Change) -> [&'static str; 4] {
    match change {
        Change::Join => ["join: begun", "join: refused", "join: rolled back", "join: finished"],
        Change::Replace { .. } => {
            ["replace: begun", "replace: refused", "replace: rolled back", "replace: finished"]
        }
        Change::Decommission => [
            "decommission: begun",
            "decommission: refused",
            "decommission: rolled back",
            "decommission: finished",
        ],
        Change::Remove => {
            ["removenode: begun", "removenode: refused", "removenode: rolled back", "removenode: finished"]
        }
    }
}
