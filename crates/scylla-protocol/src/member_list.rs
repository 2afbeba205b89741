//! Who the members are, and how their addresses are found.

use std::collections::BTreeMap;
use std::net::IpAddr;

use scylla_api::v1::BroadcastType;
use serde::{Deserialize, Serialize};

use crate::address::{Address, ServiceAddresses};

/// The key of the [`MemberList`] in the cluster's managed ConfigMap.
pub const MEMBER_LIST_KEY: &str = "members.json";

/// Enough to span racks. One live seed is all that a node needs.
const MAX_PEER_SEEDS: usize = 5;

/// The cluster's members, for sidecars to pick seeds from. Their account may not list Services.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberList {
    /// Ordered by ordinal and then by name, so that neighbours are in different racks.
    pub members: Vec<MemberListEntry>,
    pub nodes: BroadcastType,
    pub clients: BroadcastType,
    pub is_ipv6: bool,
    pub external_seeds: Vec<Address>,
    /// Pods' addresses change too often to be listed, and must be found with no controller running.
    #[serde(skip)]
    pub pod_addresses: BTreeMap<String, Option<IpAddr>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemberListEntry {
    pub name: String,
    /// The address that it broadcasts to other nodes, if its Service gives that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    /// Whether it is recorded as owning data.
    #[serde(default)]
    pub joined: bool,
}

impl MemberList {
    /// The next Pod whose address the member `own` needs. Give it to [`MemberList::learn_pod`].
    ///
    /// Its own comes first. So of two members that start together, one sees the other's new address.
    pub fn next_pod_to_read(&self, own: &str) -> Option<String> {
        let Some(own_address) = self.pod_addresses.get(own) else {
            return [self.nodes, self.clients].contains(&BroadcastType::PodIP).then(|| own.to_owned());
        };
        let found = self.pod_addresses.values().flatten().count();
        own_address.filter(|_| self.nodes == BroadcastType::PodIP && found <= MAX_PEER_SEEDS)?;
        let unread = self.members.iter().filter(|peer| !self.pod_addresses.contains_key(&peer.name));
        unread.min_by_key(|peer| !peer.joined).map(|peer| peer.name.clone())
    }

    /// Takes in the addresses of a member's Pod. It has none if it doesn't exist.
    pub fn learn_pod(&mut self, name: String, ips: &[IpAddr]) {
        self.pod_addresses.insert(name, ips.iter().copied().find(|ip| ip.is_ipv6() == self.is_ipv6));
    }

    /// Which of its Service's addresses a member takes for a broadcast of this type.
    pub fn service_address(&self, service: &ServiceAddresses, kind: BroadcastType) -> Option<Address> {
        #[warn(clippy::wildcard_enum_match_arm, reason = "a new type needs an arm of its own")]
        match kind {
            BroadcastType::ServiceClusterIP => service.cluster_ips.first().copied().map(Address::from),
            BroadcastType::ServiceLoadBalancerIngress => {
                let is_usable =
                    |address: &&Address| address.ip().is_none_or(|ip| ip.is_ipv6() == self.is_ipv6);
                service.load_balancers.iter().find(is_usable).cloned()
            }
            BroadcastType::PodIP => None,
            _ => None,
        }
    }

    pub fn pod_address(&self, name: &str) -> Option<Address> {
        self.pod_addresses.get(name).copied().flatten().map(Address::from)
    }

    pub fn peer_seeds(&self, own: &str, only_joined: bool) -> Vec<Address> {
        let peers = self.members.iter().filter(|peer| peer.name != own && (peer.joined || !only_joined));
        let address = |peer: &MemberListEntry| match self.nodes {
            BroadcastType::PodIP => self.pod_address(&peer.name),
            _ => peer.address.clone(),
        };
        peers.filter_map(address).take(MAX_PEER_SEEDS).collect()
    }
}
