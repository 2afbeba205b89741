//! What ScyllaDB's answers mean for the view, the probes and the host record.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use scylla_protocol::{AnnotationChanges, HostRecord, Membership, Order, OrderKind};
use scylla_protocol::{Disk, Phase, RingHost, RingView, Topology};

use crate::scylla::observed::Object;

/// One round of answers from ScyllaDB's REST API. `None` is an error, or a route not yet there.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answers {
    /// The operation mode, such as `NORMAL`.
    pub mode: Option<String>,
    /// This node's host ID.
    pub host_id: Option<String>,
    /// The address and host ID of every host. An address repeats during a replacement.
    pub hosts: Option<Vec<(IpAddr, String)>>,
    /// The addresses that gossip has alive.
    pub live: Option<BTreeSet<IpAddr>>,
    /// The addresses that are joining.
    pub joining: Option<BTreeSet<IpAddr>>,
    /// The addresses that are leaving.
    pub leaving: Option<BTreeSet<IpAddr>>,
    /// The hosts with an unfinished task to join or to replace. Nothing else shows a replacement.
    pub incoming: BTreeSet<String>,
    /// The hosts with an unfinished task to leave or be removed. While tablets move, nothing else shows it.
    pub outgoing: BTreeSet<String>,
    /// Whether a read barrier found a Raft quorum.
    pub has_quorum: Option<bool>,
    /// Whether it can found a new Raft group, if it has no quorum.
    pub can_recover: Option<bool>,
    /// The hosts that are banned as dead.
    pub excluded: Option<Vec<String>>,
    /// What coordinates changes to the ring.
    pub topology: Option<Topology>,
    /// The hosts that are known to be in another datacenter.
    pub foreign: BTreeSet<String>,
    /// Whether it listens for CQL.
    pub serves_clients: Option<bool>,
}

impl Answers {
    /// The view of a node whose ScyllaDB has been started. It is ready in [`Phase::Normal`] only.
    pub fn view(&self, disk: Disk) -> RingView {
        let ring = self.ring();
        let own = ring.iter().flatten().find(|host| Some(&host.host_id) == self.host_id.as_ref());
        let (phase, detail) = match (self.mode.as_deref(), own) {
            (None, _) => {
                (Phase::Booting, "its API does not answer; if this lasts, see the scylla container's log")
            }
            (Some("DECOMMISSIONED"), _) => (Phase::Left, ""),
            (Some("DRAINING" | "DRAINED"), _) => (Phase::Drained, ""),
            (Some("LEAVING"), _) => (Phase::Leaving, ""),
            // A restart passes through JOINING too.
            (Some("JOINING" | "BOOTSTRAP"), _) if disk != Disk::Data => (Phase::Joining, ""),
            (Some("STARTING" | "JOINING" | "BOOTSTRAP"), _) => (Phase::Booting, ""),
            (Some("NORMAL"), None) => (Phase::Unknown, "ScyllaDB gives no ring with this node in it"),
            (Some("NORMAL"), Some(own)) if own.leaving => (Phase::Leaving, ""),
            (Some("NORMAL"), Some(own)) if own.joining => (Phase::Joining, ""),
            (Some("NORMAL"), Some(own)) if own.up && self.serves_clients == Some(true) => (Phase::Normal, ""),
            (Some("NORMAL"), Some(_)) => (Phase::Booting, "it does not serve CQL yet"),
            (Some(_), _) => {
                (Phase::Unknown, "ScyllaDB is in maintenance mode, or one unknown to this release")
            }
        };
        let ring = own.and(ring.as_deref()).map(Into::into);
        RingView {
            phase,
            disk,
            detail: detail.to_owned(),
            host_id: self.host_id.clone(),
            ring,
            has_quorum: self.has_quorum,
            can_recover: self.can_recover,
            excluded: self.excluded.clone(),
            topology: self.topology,
            ..RingView::default()
        }
    }

    fn ring(&self) -> Option<Vec<RingHost>> {
        let (live, joining, leaving) = (self.live.as_ref()?, self.joining.as_ref()?, self.leaving.as_ref()?);
        let host = |(address, host_id): &(IpAddr, String)| RingHost {
            host_id: host_id.clone(),
            address: address.to_string(),
            up: live.contains(address),
            joining: joining.contains(address) || self.incoming.contains(host_id),
            leaving: leaving.contains(address) || self.outgoing.contains(host_id),
            foreign: self.foreign.contains(host_id),
        };
        let mut hosts: Vec<_> = self.hosts.as_ref()?.iter().map(host).collect();
        // Each node has an order of its own, and equal rings should compare equal.
        hosts.sort_by(|a, b| a.host_id.cmp(&b.host_id));
        Some(hosts)
    }
}

/// Whether a node that serves CQL may get clients for the first time. ScyllaDB serves before it has heard from
/// its peers, and refuses every request at quorum until it has. It doesn't wait for ever, since they may be down.
///
/// `listening` counts the peers that it sees as down, but that take a connection. Those may still be dialling the
/// Pod that it had before, which Linux gives up after 127 seconds.
pub fn may_become_ready(view: &RingView, listening: usize, has_served_for: Duration) -> bool {
    let own = || view.hosts().iter().filter(|host| !host.foreign);
    let (up, is_majority) = (own().filter(|host| host.up).count(), |count| count * 2 > own().count());
    let limit = Duration::from_secs(if is_majority(up + listening) { 150 } else { 30 });
    is_majority(up) || has_served_for >= limit
}

/// What to write on the Service so that it tells of the host in `view`, on the claim `volume`.
pub fn record_changes(view: &RingView, service: &Object, volume: &str) -> Option<AnnotationChanges> {
    let is_retiring = |order: &Order| order.kind == OrderKind::Retire;
    let service = service.service().filter(|service| !service.order.as_ref().is_some_and(is_retiring))?;
    let membership = match (view.phase, view.disk) {
        (Phase::Left, _) => Membership::Left,
        (Phase::Normal, Disk::Data) => Membership::Joined,
        // A founder is recorded only once it has founded the ring, so any record proves that a ring existed.
        (_, Disk::Joining) if service.order.as_ref()?.kind != OrderKind::Found => Membership::Joining,
        _ => return None,
    };
    let record = HostRecord { host_id: view.host_id.clone()?, membership, volume: Some(volume.to_owned()) };
    let is_carried_out = membership != Membership::Joining
        && service.order.as_ref().is_some_and(|order| order.claimed && order.starts_scylla());
    let mut changes = record.annotations();
    if is_carried_out {
        changes.extend(Order::annotations(None));
        changes.insert(scylla_api::labels::REFUSAL, None);
    }
    (is_carried_out || service.record.as_ref() != Some(&record)).then_some(changes)
}

#[cfg(test)]
mod tests {
    use scylla_api::labels;
    use serde_json::json;

    use super::*;
    use crate::scylla::Kind;

    fn healthy() -> Answers {
        let (own, peer) = ("10.0.0.1".parse().unwrap(), "10.0.0.2".parse().unwrap());
        Answers {
            mode: Some("NORMAL".into()),
            host_id: Some("me".into()),
            hosts: Some(vec![(own, "me".into()), (peer, "peer".into())]),
            live: Some([own].into()),
            joining: Some([].into()),
            leaving: Some([].into()),
            serves_clients: Some(true),
            ..Answers::default()
        }
    }

    #[test]
    fn a_dead_peer_does_not_make_a_node_unready() {
        let view = healthy().view(Disk::Data);
        assert_eq!(view.phase, Phase::Normal);
        assert_eq!(view.ring.unwrap().iter().map(|host| host.up).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn a_node_that_has_just_started_waits_a_while_for_its_peers() {
        let all = healthy().hosts.map(|hosts| hosts.into_iter().map(|(address, _)| address).collect());
        let [alone, together] =
            [healthy(), Answers { live: all, ..healthy() }].map(|own| own.view(Disk::Data));
        for (view, listening, seconds, is_ready) in [
            (&alone, 0, 29, false),
            (&alone, 0, 30, true),
            (&alone, 1, 149, false),
            (&alone, 1, 150, true),
            (&together, 0, 0, true),
        ] {
            assert_eq!(
                may_become_ready(view, listening, Duration::from_secs(seconds)),
                is_ready,
                "{seconds}"
            );
        }
    }

    #[test]
    fn a_partial_or_empty_answer_is_no_ring() {
        for answers in [Answers { hosts: Some(vec![]), ..healthy() }, Answers { leaving: None, ..healthy() }]
        {
            let view = answers.view(Disk::Data);
            assert_eq!((view.phase, view.ring), (Phase::Unknown, None));
        }
    }

    #[test]
    fn the_mode_alone_does_not_make_a_node_ready() {
        assert_eq!(
            Answers { serves_clients: Some(false), ..healthy() }.view(Disk::Data).phase,
            Phase::Booting
        );
        assert_eq!(Answers { leaving: healthy().live, ..healthy() }.view(Disk::Data).phase, Phase::Leaving);
    }

    #[test]
    fn a_peer_with_an_unfinished_task_is_joining_or_leaving() {
        let peer = || ["peer".into()].into();
        let ring = Answers { outgoing: peer(), ..healthy() }.view(Disk::Data).ring.unwrap();
        assert_eq!([ring[0].leaving, ring[1].leaving], [false, true]);
        let ring = Answers { incoming: peer(), ..healthy() }.view(Disk::Data).ring.unwrap();
        assert_eq!([ring[0].joining, ring[1].joining], [false, true]);
    }

    #[test]
    fn a_restart_never_demotes_the_record_and_a_join_ends_its_order() {
        let order = json!({"task": "Join", "volume": "v", "claimed": true}).to_string();
        let service =
            Object::read(Kind::Service, &json!({"metadata": {"annotations": {labels::ORDER: order}}}));
        let booting = Answers { mode: Some("JOINING".into()), ..healthy() };
        assert_eq!(record_changes(&booting.view(Disk::Data), &service, "v"), None);

        let joining = record_changes(&booting.view(Disk::Joining), &service, "v").unwrap();
        assert_eq!((joining[labels::JOINED].as_deref(), joining.get(labels::ORDER)), (Some("false"), None));
        let joined = record_changes(&healthy().view(Disk::Data), &service, "v").unwrap();
        assert_eq!((joined[labels::JOINED].as_deref(), &joined[labels::ORDER]), (Some("true"), &None));

        let recorded = Object::read(Kind::Service, &json!({"metadata": {"annotations": joined}}));
        assert_eq!(record_changes(&healthy().view(Disk::Data), &recorded, "v"), None);
    }
}
