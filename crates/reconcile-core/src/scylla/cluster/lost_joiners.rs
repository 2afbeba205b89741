//! A join can finish in the ring while its node dies, before the sidecar has recorded it.

use scylla_api::labels;

use super::census::Census;
use super::members::{Member, Racks};
use super::pass::Pass;
use crate::scylla::protocol::{HostRecord, Rebuild, Standing, encode};
use crate::scylla::view::{Disk, Phase};

/// Ties such a host to its member, so that it is replaced or removed like any other.
pub(super) fn record<'w>(pass: &mut Pass<'w>, racks: &Racks<'w>) {
    // The Go operator's sidecar would never mark the record as joined.
    let is_ours = |member: &&Member| {
        !member.set.is_some_and(|set| set.is_go) && !member.pod.is_some_and(|pod| pod.is_go)
    };
    for member in
        racks.started().filter(is_ours).filter(|member| member.is_newcomer() && member.order().is_none())
    {
        let (name, Some(claim), census) = (&member.name, member.claim, Census::take(pass, racks)) else {
            continue;
        };
        let target = member.rebuild().and_then(|rebuild| rebuild.host.as_deref());
        let recorded = census.host_of(member);
        let found = recorded.or_else(|| census.stranger_at_address_of(member));
        let Some(host) = found.filter(|host| Some(*host) != target && !census.anyone_sees_up(host)) else {
            continue;
        };
        if census.check_quiet().is_err() {
            continue;
        }
        let is_elsewhere = pass
            .view(member)
            .is_ok_and(|view| view.phase == Phase::AwaitingOrder && view.disk == Disk::Empty);
        let as_record = |standing| {
            HostRecord { host_id: host.to_owned(), standing, volume: Some(claim.object.uid.clone()) }
                .annotations()
        };
        let changes = match member.rebuild().filter(|_| member.is_rebuilding()) {
            Some(rebuild) if is_elsewhere => {
                [(labels::REBUILD, encode(&Rebuild { host: Some(host.to_owned()), ..rebuild.clone() }))]
                    .into()
            }
            None if is_elsewhere => as_record(Standing::Joined),
            _ if recorded.is_none() => as_record(Standing::Joining),
            _ => continue,
        };
        let message =
            format!("The ring has the dead host {host} for member {name}, which never recorded its join.");
        pass.annotate_service(member, changes, "HostRecorded", message);
    }
}
