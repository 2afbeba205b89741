//! A join can finish in the ring while its node dies, before the sidecar has recorded it. This ties such a
//! host to its member, so that it is replaced or removed like any other.

use scylla_api::labels;
use scylla_protocol::{Disk, HostRecord, Membership, Replacement, encode};

use crate::scylla::cluster::model::ReplacementState;
use crate::scylla::cluster::planner::Planner;

pub fn plan(planner: &mut Planner) {
    for member in planner.model.started().filter(|m| m.keeps_record() && m.is_new() && m.order().is_none()) {
        let (Some(volume), peers) = (member.volume(), planner.peers()) else { continue };
        let recorded = peers.host_of(member);
        let is_its_dead_host =
            |host: &&str| Some(*host) != member.replaced_host() && !peers.anyone_sees_up(host);
        let found = recorded.or_else(|| peers.unknown_host_at(member)).filter(is_its_dead_host);
        let Some(host) = found.filter(|_| peers.check_quiet().is_ok()) else { continue };
        let has_lost_data = planner.awaits_order(member) == Some(Disk::Empty);
        let record =
            |membership| HostRecord { host_id: host.into(), membership, volume: Some(volume.into()) };
        let changes = match member.replacement().filter(|_| member.replacing == ReplacementState::NewVolume) {
            // Only a replacement has consent. The retry of a join has none to give up its host.
            Some(earlier) if has_lost_data && earlier.host.is_some() => {
                let retry = Replacement::new(&earlier.volume, Some(host), earlier.banned, true);
                [(labels::REBUILD, encode(&retry))].into()
            }
            _ if has_lost_data => record(Membership::Joined).annotations(),
            _ if recorded.is_none() => record(Membership::Joining).annotations(),
            _ => continue,
        };
        let message = format!(
            "The ring has the dead host {host} for member {}, which never recorded its join.",
            member.name
        );
        planner.annotate(member, changes, "HostRecorded", message);
    }
}
