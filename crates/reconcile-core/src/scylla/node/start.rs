//! Whether ScyllaDB may start, and with which seeds.

use scylla_api::v1::BroadcastType;
use scylla_protocol::Address;
use scylla_protocol::{
    AnnotationChanges, HostRecord, MemberList, Membership, Order, OrderKind, Recovery, RecoveryStep,
};
use scylla_protocol::{Disk, Phase, RingView};

use crate::scylla::observed::Object;

/// The sidecar's next move before ScyllaDB runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// Don't start. Show this phase and detail, and decide again when something changes.
    Hold(Phase, &'static str),
    /// Claim the order by writing this to the Service, if it is unchanged. Then decide again.
    Claim(AnnotationChanges),
    /// Drop an order whose try is over by writing this, if the Service is unchanged.
    Release(AnnotationChanges),
    /// Start ScyllaDB.
    Go(Box<StartConfig>),
}

/// What ScyllaDB may start as.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StartConfig {
    pub(super) name: String,
    /// The address to broadcast to other nodes.
    pub address: Address,
    pub(super) client_address: Address,
    pub(super) is_ipv6: bool,
    pub(super) external_seeds: Vec<Address>,
    pub(super) has_load_balancer: bool,
    /// Those of the two addresses that its Service gave it.
    pub(super) from_service: Vec<Address>,
    /// The seeds. Never empty.
    pub seeds: Vec<Address>,
    /// The UID of its claim.
    pub volume: String,
    /// The flags that make it replace a dead host, if it is to.
    pub replacement_flags: Vec<String>,
    /// The host that this member is recorded to be.
    pub(super) host_id: Option<String>,
    /// The recovery that was noted on its Service, whichever host that is about.
    pub(super) recovery: Option<Recovery>,
}

impl StartConfig {
    /// ScyllaDB's `recovery_leader`. Once it has forgotten its Raft group it doesn't boot without, and a new node
    /// doesn't boot with it.
    pub fn recovery_leader(&self) -> Option<&str> {
        let own = self.recovery.as_ref().filter(|recovery| self.host_id.as_ref() == Some(&recovery.host))?;
        own.leader.as_deref().filter(|_| matches!(own.step, RecoveryStep::Recover | RecoveryStep::Recovered))
    }

    /// Whether the volume turns out to hold somebody else, as a wrong snapshot or a reused disk does.
    pub fn is_another_host(&self, view: &RingView) -> bool {
        self.host_id.as_ref().zip(view.host_id.as_ref()).is_some_and(|(recorded, found)| recorded != found)
    }

    /// Whether it is still looking for a ring, by external seeds that have since been corrected, or by addresses
    /// that its peers no longer have.
    pub fn has_outdated_seeds(&self, member_list: &MemberList, view: &RingView) -> bool {
        let peers = member_list.peer_seeds(&self.name, true);
        let have_moved = !peers.is_empty() && peers.iter().all(|peer| !self.seeds.contains(peer));
        (have_moved || self.external_seeds != member_list.external_seeds)
            && view.disk == Disk::Joining
            && view.hosts().len() <= 1
    }

    /// Whether the Service was made again, so that nobody reaches the address that is broadcast.
    pub fn has_lost_address(&self, service: &Object) -> bool {
        let Some(service) = service.service() else { return false };
        // A load balancer's status may be blank for a while, with its address still working.
        let is_blank = service.addresses.load_balancers.is_empty() && self.has_load_balancer;
        !is_blank
            && self.from_service.iter().any(|used| !service.addresses.all().any(|address| address == *used))
    }
}

/// Decides for the member `name`, from its Service, its claim and what is on its disk.
/// `has_claimed` is whether this container has sent a [`Start::Claim`].
pub fn plan_start(
    name: &str,
    service: &Object,
    claim: &Object,
    member_list: &MemberList,
    disk: Disk,
    has_claimed: bool,
) -> Start {
    let Some(own) = service.service() else { return Start::Hold(Phase::Preparing, "it has no Service") };
    let broadcasts = [member_list.nodes, member_list.clients];
    #[warn(clippy::wildcard_enum_match_arm, reason = "a new type needs an arm of its own")]
    let find = |kind| match kind {
        BroadcastType::PodIP => {
            member_list.pod_address(name).ok_or("its Pod has no address of the first IP family")
        }
        BroadcastType::ServiceClusterIP => {
            member_list.service_address(&own.addresses, kind).ok_or("its Service has no address")
        }
        BroadcastType::ServiceLoadBalancerIngress => member_list
            .service_address(&own.addresses, kind)
            .ok_or("no load balancer has given its Service an address"),
        _ => Err("its broadcast type is unknown"),
    };
    let (address, client_address) = match broadcasts.map(find) {
        [Ok(for_nodes), Ok(for_clients)] => (for_nodes, for_clients),
        [Err(why), _] | [_, Err(why)] => return Start::Hold(Phase::Preparing, why),
    };
    let record =
        HostRecord::current(own.record.as_ref(), claim.claim().and_then(|claim| claim.record.as_ref()));
    let order = own.order.as_ref().filter(|order| order.volume == claim.uid);
    // On a new volume, the record of the old one doesn't count.
    let is_on_new_volume = own
        .replacement
        .as_ref()
        .is_some_and(|replacement| replacement.volume != claim.uid || replacement.is_retry);
    let record = record.filter(|record| !is_on_new_volume || record.volume.as_ref() == Some(&claim.uid));
    // A reused address, or one list of external seeds for all datacenters, must not make it its own seed.
    let peers = |only_joined: bool| -> Vec<Address> {
        let all =
            member_list.peer_seeds(name, only_joined).into_iter().chain(member_list.external_seeds.clone());
        all.filter(|seed| *seed != address).collect()
    };
    let joined_peers = peers(true);
    let host_id =
        record.filter(|record| record.membership == Membership::Joined).map(|record| record.host_id.clone());
    let replacement_flags = order.filter(|_| disk != Disk::Data).map(replacement_flags).unwrap_or_default();
    let go = |seeds| {
        Start::Go(Box::new(StartConfig {
            name: name.to_owned(),
            address: address.clone(),
            client_address,
            is_ipv6: member_list.is_ipv6,
            external_seeds: member_list.external_seeds.clone(),
            has_load_balancer: broadcasts.contains(&BroadcastType::ServiceLoadBalancerIngress),
            from_service: broadcasts
                .into_iter()
                .filter_map(|kind| member_list.service_address(&own.addresses, kind))
                .collect(),
            seeds,
            volume: claim.uid.clone(),
            replacement_flags,
            host_id,
            recovery: own.recovery.clone(),
        }))
    };

    let is_kept_down =
        |recovery: &Recovery| recovery.stays_down() && record.is_some_and(|own| own.host_id == recovery.host);
    match (record.map(|record| record.membership), disk) {
        _ if order.is_some_and(|order| order.kind == OrderKind::Retire) => {
            return Start::Hold(Phase::Left, "");
        }
        // ScyllaDB would refuse to boot, over and over.
        (Some(Membership::Left), _) => return Start::Hold(Phase::Left, ""),
        _ if own.recovery.as_ref().is_some_and(is_kept_down) => {
            return Start::Hold(Phase::Preparing, "it is given up in a recovery from a lost majority");
        }
        (_, Disk::Data) => {
            // It knows its ring, so it may be its own seed. Others help if addresses have changed.
            let mut seeds = if joined_peers.is_empty() { peers(false) } else { joined_peers };
            seeds.push(address.clone());
            return go(seeds);
        }
        (Some(Membership::Joined), _) => return Start::Hold(Phase::DiskLost, ""),
        (Some(Membership::Joining) | None, _) => {}
    }

    if own.unreadable.is_some() {
        return Start::Hold(Phase::Preparing, "an annotation of its Service can't be read");
    }
    let Some(order) = order else {
        return Start::Hold(Phase::AwaitingOrder, "");
    };
    // An earlier container claimed this order. Its host may be in the ring by now, although the disk is empty.
    if order.claimed
        && !has_claimed
        && disk == Disk::Empty
        && matches!(order.kind, OrderKind::Join | OrderKind::Replace)
    {
        return Start::Release(Order::annotations(None));
    }
    let seeds = match order.kind {
        _ if order.starts_scylla() && !joined_peers.is_empty() => joined_peers,
        OrderKind::Found => vec![address.clone()],
        OrderKind::Join | OrderKind::Replace => {
            return Start::Hold(Phase::Preparing, "no member that could be its seed is listed");
        }
        _ => return Start::Hold(Phase::Preparing, "its order is not one that it can start on"),
    };
    if order.claimed {
        go(seeds)
    } else {
        Start::Claim(Order::annotations(Some(&Order { claimed: true, ..order.clone() })))
    }
}

fn replacement_flags(order: &Order) -> Vec<String> {
    let Some(host) = order.host.as_ref().filter(|_| order.kind == OrderKind::Replace) else {
        return Vec::new();
    };
    // Anyone who may edit a Service can write them.
    let safe = |id: &str| id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != ',', "");
    let ignored = (!order.ignore.is_empty())
        .then(|| format!("--ignore-dead-nodes-for-replace={}", safe(&order.ignore.join(","))));
    std::iter::once(format!("--replace-node-first-boot={}", safe(host))).chain(ignored).collect()
}

#[cfg(test)]
mod tests {
    use scylla_api::labels;
    use serde_json::{Value, json};

    use super::*;
    use crate::scylla::Kind;

    fn ip(last: u8) -> Address {
        std::net::IpAddr::from([10, 0, 0, last]).into()
    }

    fn start(on_service: Value, on_claim: Value, peer_has_joined: bool, disk: Disk) -> Start {
        let service = json!({"metadata": {"annotations": on_service}, "spec": {"clusterIP": "10.0.0.1"}});
        let claim = json!({"metadata": {"uid": "mine", "annotations": on_claim}});
        let member_list = json!({"members": [
            {"name": "me", "address": "10.0.0.1", "joined": false},
            {"name": "peer", "address": "10.0.0.2", "joined": peer_has_joined},
        ]});
        plan_start(
            "me",
            &Object::read(Kind::Service, &service),
            &Object::read(Kind::PersistentVolumeClaim, &claim),
            &serde_json::from_value(member_list).unwrap(),
            disk,
            true,
        )
    }

    fn go(seeds: Vec<Address>) -> Start {
        Start::Go(Box::new(StartConfig {
            name: "me".into(),
            address: ip(1),
            client_address: ip(1),
            is_ipv6: false,
            external_seeds: vec![],
            has_load_balancer: false,
            from_service: vec![ip(1), ip(1)],
            seeds,
            volume: "mine".into(),
            replacement_flags: vec![],
            host_id: None,
            recovery: None,
        }))
    }

    fn order(kind: &str, volume: &str, claimed: bool) -> Value {
        json!({labels::ORDER: json!({"task": kind, "volume": volume, "claimed": claimed}).to_string()})
    }

    #[test]
    fn an_empty_node_starts_only_on_its_own_claimed_order() {
        let awaiting = Start::Hold(Phase::AwaitingOrder, "");
        assert_eq!(start(json!({}), json!({}), false, Disk::Empty), awaiting);
        assert_eq!(start(json!({}), json!({}), true, Disk::Joining), awaiting);
        assert_eq!(start(order("Found", "predecessor", true), json!({}), false, Disk::Empty), awaiting);
        assert!(matches!(
            start(order("Found", "mine", false), json!({}), false, Disk::Empty),
            Start::Claim(_)
        ));
        let founding = start(order("Found", "mine", true), json!({}), false, Disk::Empty);
        assert_eq!(founding, go(vec![ip(1)]));
    }

    #[test]
    fn an_empty_node_is_never_its_own_seed_once_there_is_a_member() {
        for kind in ["Found", "Join"] {
            let started = start(order(kind, "mine", true), json!({}), true, Disk::Empty);
            assert_eq!(started, go(vec![ip(2)]));
        }
        let seedless = start(order("Join", "mine", true), json!({}), false, Disk::Empty);
        assert!(matches!(seedless, Start::Hold(Phase::Preparing, _)));
    }

    #[test]
    fn a_member_with_a_wiped_disk_stays_down_whatever_its_order() {
        let host = json!({labels::HOST_ID: "h"});
        assert_eq!(start(host.clone(), json!({}), true, Disk::Empty), Start::Hold(Phase::DiskLost, ""));
        assert_eq!(
            start(order("Found", "mine", true), host, false, Disk::Empty),
            Start::Hold(Phase::DiskLost, "")
        );
    }

    #[test]
    fn a_member_with_data_needs_no_order() {
        for peer_has_joined in [true, false] {
            let started = start(json!({}), json!({}), peer_has_joined, Disk::Data);
            assert_eq!(started, go(vec![ip(2), ip(1)]));
        }
    }

    #[test]
    fn a_stranger_on_the_volume_is_noticed() {
        let Start::Go(start_config) = start(json!({}), json!({labels::HOST_ID: "h"}), true, Disk::Data)
        else {
            panic!()
        };
        let view =
            |host_id: Option<&str>| RingView { host_id: host_id.map(Into::into), ..RingView::default() };
        assert_eq!(
            [None, Some("h"), Some("other")].map(|id| start_config.is_another_host(&view(id))),
            [false, false, true]
        );
    }

    #[test]
    fn corrected_seeds_restart_only_a_node_that_has_found_no_ring() {
        let Start::Go(start_config) = go(vec![]) else { panic!() };
        let corrected = MemberList { external_seeds: vec![ip(9)], ..MemberList::default() };
        let view = |disk, hosts| RingView {
            disk,
            ring: Some(vec![Default::default(); hosts].into()),
            ..RingView::default()
        };
        assert!(start_config.has_outdated_seeds(&corrected, &view(Disk::Joining, 1)));
        assert!(!start_config.has_outdated_seeds(&MemberList::default(), &view(Disk::Joining, 1)));
        assert!(!start_config.has_outdated_seeds(&corrected, &view(Disk::Joining, 2)));
        assert!(!start_config.has_outdated_seeds(&corrected, &view(Disk::Data, 1)));

        let Start::Go(start_config) = go(vec![ip(2)]) else { panic!() };
        let is_outdated = |addresses: &[&str]| {
            let peers = addresses.iter().map(|own| json!({"name": own, "address": own, "joined": true}));
            let member_list = serde_json::from_value(json!({"members": Vec::from_iter(peers)})).unwrap();
            start_config.has_outdated_seeds(&member_list, &view(Disk::Joining, 1))
        };
        assert!(is_outdated(&["10.0.0.3"]));
        assert!(!is_outdated(&["10.0.0.3", "10.0.0.2"]));
    }

    #[test]
    fn only_the_host_that_left_is_kept_down() {
        let left = json!({labels::HOST_ID: "h", labels::LEFT_HOST_ID: "h"});
        assert_eq!(start(left, json!({}), true, Disk::Data), Start::Hold(Phase::Left, ""));
        let successor = json!({labels::HOST_ID: "new", labels::LEFT_HOST_ID: "h"});
        assert!(matches!(start(successor, json!({}), true, Disk::Data), Start::Go(_)));
    }
}
