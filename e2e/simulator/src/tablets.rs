//! Tablets. They leave a host before its decommission or removal streams, and reach a successor only after its
//! replacement is over. No tablet moves while a host is down, unless that host is excluded.

use crate::Model;
use crate::ring::{Change, Operation, Ring};

#[derive(Clone, Hash)]
pub(crate) struct Rebuild {
    pub old: usize,
    pub successor: usize,
    steps_left: u8,
}

impl Operation {
    pub fn is_draining(&self) -> bool {
        matches!(self.change, Change::Decommission | Change::Remove) && self.steps_left == 3
    }
}

impl Ring {
    fn can_move_tablets(&self) -> bool {
        self.members().all(|(_, host)| host.is_up || host.is_banned) && !self.awaits_foreign_host()
    }

    pub fn is_rebuilding(&self) -> bool {
        !self.rebuilds.is_empty()
    }

    pub(crate) fn begin_rebuild(&mut self, old: usize, successor: usize) {
        let others = self.members().filter(|(index, host)| *index != successor && !host.is_given_up);
        let elsewhere = others.fold(0, |rows, (_, host)| rows | host.rows);
        let host = &mut self.hosts[successor];
        (host.awaited_rows, host.rows) = (host.rows & elsewhere, host.rows & !elsewhere);
        self.rebuilds.push(Rebuild { old, successor, steps_left: 4 });
    }
}

impl Model {
    /// The newest goes first, so that a second successor serves while tablets still name the first dead host.
    pub(crate) fn step_rebuilds(&mut self) -> Option<()> {
        let ring = &mut self.ring;
        if ring.is_rebuilding() && !ring.can_move_tablets() {
            self.reached.insert("tablets: a dead host stalls a rebuild");
            return None;
        }
        let rebuild = ring.rebuilds.last_mut()?;
        (rebuild.steps_left, ring.ticks) = (rebuild.steps_left - 1, ring.ticks + 1);
        let old = ring.rebuilds.pop_if(|rebuild| rebuild.steps_left == 0)?.old;
        if ring.is_rebuilding() {
            self.reached.insert("tablets: a successor serves before all are back");
        } else {
            let available =
                ring.members().filter(|(_, host)| host.is_up).fold(0, |rows, (_, host)| rows | host.rows);
            for host in &mut ring.hosts {
                let awaited = std::mem::take(&mut host.awaited_rows);
                host.rows |= if host.has_disk { awaited & available } else { 0 };
            }
        }
        self.note(format!("ring: no tablet names h{old} any more"));
        Some(())
    }

    /// An error is an operation that stays where it is.
    pub(crate) fn drain_tablets(&mut self, mut operation: Operation) -> Result<Operation, Operation> {
        if !self.ring.has_tablets || !operation.is_draining() {
            return Ok(operation);
        } else if !self.ring.can_move_tablets() {
            self.reached.insert("tablets: a dead host stalls a drain");
            return Err(operation);
        }
        if operation.change == Change::Decommission && self.ring.members().any(|(_, host)| host.is_banned) {
            operation.failure = Some("tablet draining failed");
        }
        Ok(operation)
    }

    pub(crate) fn exclude(&mut self, hosts: &[usize]) -> Result<(), &'static str> {
        if !self.ring.has_majority_without(None) {
            return Err("there is no raft quorum");
        } else if hosts.iter().any(|host| self.ring.hosts[*host].is_up || self.ring.hosts[*host].is_seen_up) {
            return Err("Cannot mark host as excluded because it's alive");
        }
        for &host in hosts {
            self.check_may_ban(host);
            self.ring.hosts[host].is_banned = true;
            self.note(format!("ring: h{host} is excluded"));
        }
        self.reached.insert("tablets: a dead host is excluded");
        Ok(())
    }
}
