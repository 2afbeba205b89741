//! The ScyllaDB process that a sidecar starts: its modes, and what its API answers.

use std::rc::Rc;

use reconcile_core::scylla::node::{Answers, StartConfig};
use scylla_protocol::{Disk, RingView, Topology};

use crate::Model;
use crate::ring::{Change, Membership, Ring, Rows};
use crate::template::Flaw;

#[derive(Clone)]
pub(crate) struct Database {
    pub start_config: Rc<StartConfig>,
    pub host: usize,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Starting,
    Bootstrap,
    Serving,
    Exited,
    /// It has ended, with these words.
    Refused(&'static str),
    /// It exits at once, with these words.
    Fatal(&'static str),
}

impl Database {
    pub fn view(&self, ring: &Ring, disk: Disk) -> RingView {
        let (own, mut answers) = (&ring.hosts[self.host], Answers::default());
        let mode = match self.mode {
            _ if own.is_banned && !own.is_cut_off => None,
            Mode::Exited | Mode::Refused(_) | Mode::Fatal(_) => None,
            Mode::Starting => Some("STARTING"),
            Mode::Bootstrap => Some("BOOTSTRAP"),
            Mode::Serving if own.is_decommissioned => Some("DECOMMISSIONED"),
            Mode::Serving if own.says_leaving => Some("LEAVING"),
            Mode::Serving => Some("NORMAL"),
        };
        answers.mode = mode.map(str::to_owned);
        answers.host_id = mode.map(|_| own.id.clone());
        if mode.is_some() && self.mode != Mode::Starting {
            let listed = || ring.hosts.iter().enumerate().filter(|(_, host)| host.is_listed());
            let addresses = |test: &dyn Fn(usize) -> bool| {
                Some(listed().filter(|(index, _)| test(*index)).map(|(_, host)| host.address).collect())
            };
            answers.hosts = Some(listed().map(|(_, host)| (host.address, host.id.clone())).collect());
            answers.live =
                addresses(&|host| (ring.hosts[host].is_seen_up && !own.is_cut_off) || host == self.host);
            answers.joining = addresses(&|host| ring.hosts[host].membership == Membership::Joining);
            answers.leaving = addresses(&|host| ring.is_leaving(host));
            answers.serves_clients = Some(self.mode == Mode::Serving);
            for (address, is_up) in ring.foreign_hosts() {
                answers.hosts.get_or_insert_default().push((address, address.to_string()));
                answers.live.get_or_insert_default().extend((is_up && !own.is_cut_off).then_some(address));
                answers.foreign.insert(address.to_string());
            }
            let is_one_down = answers.view(disk).hosts().iter().any(|host| !host.up);
            answers.has_quorum = is_one_down
                .then(|| ring.has_majority_without(None) && !own.is_cut_off && own.group == Some(ring.group));
            answers.can_recover =
                (answers.has_quorum == Some(false)).then_some(ring.topology == Topology::Raft);
            let excluded = listed().filter(|(_, host)| host.is_banned).map(|(_, host)| host.id.clone());
            let excluded =
                excluded.chain(answers.foreign.clone().into_iter().filter(|_| ring.has_excluded_foreign));
            (answers.excluded, answers.topology) =
                (is_one_down.then(|| excluded.collect()), Some(ring.topology));
        }
        answers.view(disk)
    }
}

impl Model {
    pub(crate) fn step_database(&mut self, pod: usize, database: &mut Database) {
        if database.mode == Mode::Starting
            && self.ring.hosts[database.host].group.is_none()
            && let Some(mode) = self.find_new_group(database)
        {
            database.mode = mode;
            return;
        }
        let (host, template) = (&self.ring.hosts[database.host], self.pods[pod].template);
        let mode = match (database.mode, host.membership) {
            (Mode::Starting, _) if template.flaw == Some(Flaw::BadFlag) => {
                Mode::Fatal("error: unrecognised option '--no-such-flag=1'")
            }
            (Mode::Refused(why), _) => Mode::Refused(why),
            _ if host.is_banned && !host.is_cut_off => Mode::Exited,
            // A new ring has no features of an earlier one.
            (Mode::Starting, Membership::New)
                if database.start_config.seeds == [database.start_config.address.clone()] =>
            {
                self.found_ring(database.host);
                Mode::Bootstrap
            }
            (Mode::Starting, _) if template.series.is_some() && template.series < self.ring.features => {
                Mode::Fatal("error: Feature was previously enabled in the cluster")
            }
            (Mode::Starting, Membership::New) => self.ask_to_join(database),
            (Mode::Starting, Membership::Out) => Mode::Exited,
            (Mode::Starting, Membership::Normal) if !host.has_booted => {
                self.reached.insert("join: a first boot was cut short for good");
                Mode::Refused("no entry for request id")
            }
            (Mode::Bootstrap, _) if self.ring.rebuilds.iter().any(|own| own.successor == database.host) => {
                Mode::Bootstrap
            }
            (Mode::Starting | Mode::Bootstrap, Membership::Normal) => {
                let is_founder = !host.has_booted && self.ring.size() == 1 && self.ring.foreign.is_empty();
                let host = &mut self.ring.hosts[database.host];
                (host.is_up, host.has_booted) = (!host.is_cut_off, true);
                if is_founder {
                    (host.rows, self.ring.owed) = (Rows::MAX, Rows::MAX);
                }
                self.boot(database.host, template.series);
                Mode::Serving
            }
            (mode, _) => mode,
        };
        if std::mem::replace(&mut database.mode, mode) != mode {
            self.ring.ticks += 1;
            if mode == Mode::Bootstrap {
                self.ring.hosts[database.host].series = template.series;
            } else if matches!(mode, Mode::Exited | Mode::Refused(_) | Mode::Fatal(_)) {
                self.note(format!("{}: ScyllaDB exits", self.pods[pod].keys.pod.name));
            }
        }
    }

    /// A node with no ring waits for a seed that is up.
    fn ask_to_join(&mut self, Database { start_config, host, .. }: &Database) -> Mode {
        let mut peers =
            self.ring.members().map(|(_, peer)| (peer.address, peer.is_up)).chain(self.ring.foreign_hosts());
        let has_seed = peers.any(|(address, is_up)| is_up && start_config.seeds.contains(&address.into()));
        drop(peers);
        if !has_seed {
            return Mode::Starting;
        }
        let flag = |name| start_config.replacement_flags.iter().find_map(|flag| flag.strip_prefix(name));
        let ignored = flag("--ignore-dead-nodes-for-replace=").into_iter().flat_map(|ids| ids.split(','));
        let ignored: Vec<_> = ignored.filter_map(|id| self.ring.find(id)).collect();
        let old = flag("--replace-node-first-boot=").map(|id| self.ring.find(id).unwrap());
        let Err(why) = self.request(old.map_or(Change::Join, |old| Change::Replace { old }), *host, &ignored)
        else {
            return Mode::Bootstrap;
        };
        (self.ring.hosts[*host].membership, self.ring.hosts[*host].is_banned) = (Membership::Out, true);
        Mode::Refused(why)
    }
}
