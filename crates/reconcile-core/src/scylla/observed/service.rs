//! A Service, and what its labels and annotations say about its member.

use jiff::Timestamp;
use scylla_api::labels;
use scylla_protocol::{
    Address, HostRecord, Loss, Order, OrderKind, Recovery, RecoveryRequest, Refusal, Replacement,
    ServiceAddresses, Snapshots, decode,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::{items, optional_text, time};

/// Why a member needs a new volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum MoveReason {
    Listed,
    FewerShards,
    Placement,
    OtherClass,
    SmallerVolume,
    LargerVolume,
}

/// A reason that only a Node or a StorageClass shows. It is noted on the Service, since no cache holds those.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MoveDue {
    pub reason: MoveReason,
    /// The UID of the claim.
    pub volume: String,
}

/// No Pod has a port of this name, so a Service refuses connections to each port that targets it.
pub(crate) const CLOSED_PORT: &str = "no-replicas-yet";

#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub addresses: ServiceAddresses,
    pub is_dual_stack: bool,
    pub is_closed_to_clients: bool,
    pub record: Option<HostRecord>,
    pub order: Option<Order>,
    pub order_time: Option<Timestamp>,
    pub refusal: Option<Refusal>,
    pub replacement: Option<Replacement>,
    pub loss: Option<Loss>,
    pub recovery: Option<Recovery>,
    pub recovery_request: Option<RecoveryRequest>,
    pub snapshots: Option<Snapshots>,
    /// The annotation of an order or a replacement that doesn't parse. It must not be taken for none.
    pub unreadable: Option<&'static str>,
    pub cleanup_due: bool,
    pub move_due: Option<MoveDue>,
    /// The ID of the rollout that it was last among the first of.
    pub canary_of: Option<String>,
    pub replace_requested: bool,
    /// The host whose last replicas a person has agreed to lose.
    pub accepted_loss: Option<String>,
    pub in_maintenance: bool,
    pub disowned_by: Option<String>,
}

impl Service {
    pub fn read(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let annotations = &metadata["annotations"];
        let cluster_ips = [&spec["clusterIP"]].into_iter().chain(items(&spec["clusterIPs"]).iter().skip(1));
        let ingresses = items(&object["status"]["loadBalancer"]["ingress"]).iter();
        let load_balancers = ingresses.flat_map(|ingress| [&ingress["ip"], &ingress["hostname"]]);
        let (order, replacement) =
            (decode(&annotations[labels::ORDER]), decode(&annotations[labels::REBUILD]));
        let unreadable = [(labels::ORDER, order.is_none()), (labels::REBUILD, replacement.is_none())]
            .into_iter()
            .find_map(|(key, is_unread)| (is_unread && !annotations[key].is_null()).then_some(key));
        Self {
            unreadable,
            addresses: ServiceAddresses {
                cluster_ips: cluster_ips.filter_map(|ip| ip.as_str()?.parse().ok()).collect(),
                load_balancers: load_balancers
                    .filter_map(|address| Address::parse(address.as_str()?))
                    .collect(),
            },
            is_dual_stack: items(&spec["ipFamilies"]).len() > 1,
            is_closed_to_clients: items(&spec["ports"]).iter().any(|port| port["targetPort"] == CLOSED_PORT),
            record: HostRecord::read(annotations),
            order,
            order_time: time(&annotations[labels::ORDER_TIME]),
            refusal: decode(&annotations[labels::REFUSAL]),
            replacement,
            recovery: decode(&annotations[labels::RECOVERY]),
            recovery_request: decode(&annotations[labels::RECOVERY_REQUEST]),
            loss: decode(&annotations[labels::LOST]),
            snapshots: decode(&annotations[labels::SNAPSHOTS]),
            cleanup_due: annotations[labels::CLEANUP_DUE].is_string(),
            move_due: decode(&annotations[labels::MOVE]),
            canary_of: optional_text(&annotations[labels::CANARY]),
            replace_requested: metadata["labels"][labels::REPLACE].is_string(),
            accepted_loss: optional_text(&metadata["labels"][labels::ACCEPT_DATA_LOSS]),
            in_maintenance: metadata["labels"][labels::MAINTENANCE].is_string(),
            disowned_by: optional_text(&annotations[labels::DISOWNED_BY]),
        }
    }

    /// Whether it tells of something that a cluster which is deleted and applied again must go on with.
    pub fn has_unfinished_change(&self) -> bool {
        // A founder's disk tells for itself.
        self.order.as_ref().is_some_and(|order| order.kind != OrderKind::Found)
            || self.replacement.is_some()
            || self.unreadable.is_some()
            || self.cleanup_due
            || self.replace_requested
            || self.loss.is_some()
            || self.recovery.is_some()
            || self.snapshots.is_some()
    }
}
