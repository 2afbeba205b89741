//! A join can finish in the ring while its node dies, before the sidecar has recorded it.

use scylla_api::labels;

use crate::scylla::cluster::model::member::{Member, Racks};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety::peers::Peers;
use scylla_protocol::{Disk, Phase};
use scylla_protocol::{HostRecord, Membership, Replacement, encode};

/// Ties such a host to its member, so that it is replaced or removed like any other.
pub(crate) fn record<'w>(planner: &mut Planner<'w>, racks: &Racks<'w>) {
    // The Go operator's sidecar would never mark the record as joined.
    let is_ours = |member: &&Member| {
        !member.set.is_some_and(|set| set.is_go) && !member.pod.is_some_and(|pod| pod.is_go)
    };
    for member in
        racks.started().filter(is_ours).filter(|member| member.is_newcomer() && member.order().is_none())
    {
        let (name, Some(claim), peers) = (&member.name, member.claim, Peers::take(planner, racks)) else {
            continue;
        };
        let target = member.replacement().and_then(|replacement| replacement.host.as_deref());
        let recorded = peers.host_of(member);
        let found = recorded.or_else(|| peers.unknown_host_at_address_of(member));
        let Some(host) = found.filter(|host| Some(*host) != target && !peers.anyone_sees_up(host)) else {
            continue;
        };
        if peers.check_quiet().is_err() {
            continue;
        }
        let is_elsewhere = planner
            .view(member)
            .is_ok_and(|view| view.phase == Phase::AwaitingOrder && view.disk == Disk::Empty);
        let as_record = |membership| {
            HostRecord { host_id: host.to_owned(), membership, volume: Some(claim.object.uid.clone()) }
                .annotations()
        };
        let changes = match member.replacement().filter(|_| member.is_rebuilding()) {
            Some(replacement) if is_elsewhere => [(
                labels::REBUILD,
                encode(&Replacement { host: Some(host.to_owned()), ..replacement.clone() }),
            )]
            .into(),
            None if is_elsewhere => as_record(Membership::Joined),
            _ if recorded.is_none() => as_record(Membership::Joining),
            _ => continue,
        };
        let message =
            format!("The ring has the dead host {host} for member {name}, which never recorded its join.");
        planner.annotate_service(member, changes, "HostRecorded", message);
    }
}
