//! The joined members' views, indexed once, so that asking about every member takes no more than linear time.

use std::collections::BTreeMap;
use std::fmt;

use crate::scylla::cluster::model::member::{Place, Racks};
use crate::scylla::cluster::planner::Planner;
use scylla_protocol::{Phase, RingHost};

#[derive(Default)]
pub(crate) struct RingViews<'w> {
    /// Members in a normal state.
    pub reporters: Vec<Place>,
    pub silent: Vec<(Place, Silence<'w>)>,
    /// One for each group of reporters that agree.
    pub rings: Vec<Ring<'w>>,
    /// The member that each host is recorded as.
    pub owners: BTreeMap<&'w str, Place>,
}

/// Completes "member x ...".
#[derive(Clone, Copy)]
pub(crate) enum Silence<'w> {
    Abnormal,
    NoView(&'w str),
}

impl fmt::Display for Silence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Abnormal => f.write_str("is not in a normal state"),
            Self::NoView(why) => write!(f, "gives no view of the ring: {why}"),
        }
    }
}

pub(crate) struct Ring<'w> {
    pub hosts: &'w [RingHost],
    pub reporters: Vec<Place>,
    /// The first host that is joining or leaving.
    pub moving: Option<&'w RingHost>,
    /// Hosts of this datacenter that no member is recorded as.
    pub unknown_hosts: Vec<&'w str>,
    is_up: BTreeMap<&'w str, bool>,
}

impl<'w> Ring<'w> {
    fn index(hosts: &'w [RingHost], owners: &BTreeMap<&str, Place>) -> Self {
        let mut is_up = BTreeMap::new();
        hosts.iter().for_each(|host| *is_up.entry(host.host_id.as_str()).or_default() |= host.up);
        let local = hosts.iter().filter(|host| !host.foreign).map(|host| host.host_id.as_str());
        Self {
            hosts,
            reporters: Vec::new(),
            moving: hosts.iter().find(|host| host.joining || host.leaving),
            unknown_hosts: local.filter(|host| !owners.contains_key(host)).collect(),
            is_up,
        }
    }

    pub fn lists(&self, host_id: &str) -> bool {
        self.is_up.contains_key(host_id)
    }

    pub fn has_up(&self, host_id: &str) -> bool {
        self.is_up.get(host_id) == Some(&true)
    }
}

impl<'w> RingViews<'w> {
    pub fn hear(planner: &mut Planner<'w>, racks: &Racks<'w>) -> Self {
        let hosts = racks.members().flat_map(|member| member.hosts().map(|host| (host, member.place)));
        let mut heard = Self { owners: hosts.collect(), ..Self::default() };
        // Members that agree share one ring in memory.
        let mut indexes = BTreeMap::new();
        for member in racks.members().filter(|member| member.is_joined()) {
            let view = match planner.view(member) {
                Ok(view) => view,
                Err(why) => {
                    heard.silent.push((member.place, Silence::NoView(why)));
                    continue;
                }
            };
            let index = view.ring.as_deref().filter(|_| view.phase == Phase::Normal).map(|hosts| {
                *indexes.entry(hosts.as_ptr()).or_insert_with(|| {
                    heard.rings.push(Ring::index(hosts, &heard.owners));
                    heard.rings.len() - 1
                })
            });
            // A ring that lacks the reporter itself is an empty or a foreign answer.
            let is_own = |ring: &&mut Ring| member.record().is_some_and(|own| ring.lists(&own.host_id));
            match index.and_then(|index| heard.rings.get_mut(index)).filter(is_own) {
                Some(ring) => {
                    ring.reporters.push(member.place);
                    heard.reporters.push(member.place);
                }
                None => heard.silent.push((member.place, Silence::Abnormal)),
            }
        }
        heard
    }
}
