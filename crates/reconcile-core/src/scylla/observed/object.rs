use std::net::IpAddr;
use std::sync::atomic::AtomicU64;

use scylla_api::{Quantity, labels};
use serde_json::Value;

use super::config::read_token;
use super::{FIELD_MANAGER, Pod, StatefulSet, TlsSecret, items, optional_text, text};
use crate::scylla::certificate::Certificate;
use crate::scylla::cluster::objects::manifests::BUNDLE_KEY;
use crate::scylla::upgrade::{UPGRADE_KEY, Upgrade};
use crate::scylla::{Hidden, Image, Kind};
use crate::{Fingerprint, OwnedFields, managed_fields};
use scylla_protocol::Address;
use scylla_protocol::{HostRecord, Loss, Order, Refusal, Replacement, ServiceAddresses, Snapshots, decode};

/// One object under a cluster, or one that holds a name which the cluster needs.
#[derive(Debug)]
pub struct Object {
    pub(crate) uid: String,
    pub(crate) version: String,
    pub(crate) deleting: bool,
    pub(crate) controller: Option<Controller>,
    /// The cluster that its labels assign it to.
    pub(crate) cluster: Option<String>,
    pub(crate) rack: Option<Box<str>>,
    pub(crate) applied: Option<Fingerprint>,
    pub(crate) owned: OwnedFields,
    /// What it means, if it is the copy of a config.
    pub(crate) meaning: Option<Fingerprint>,
    /// The inputs of the last manifest that it was found to match. It spares building that again.
    pub(crate) matches_inputs: AtomicU64,
    detail: Detail,
}

#[derive(Clone, Debug)]
pub(crate) struct Controller {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug)]
enum Detail {
    None,
    Token(Hidden),
    Tls(Box<TlsSecret>),
    Bundle(Vec<Certificate>),
    Upgrade(Box<Upgrade>),
    Image(Image),
    /// Whether a disruption budget says that it would refuse an eviction.
    Budget {
        is_spent: bool,
    },
    Service(Box<Service>),
    StatefulSet(Box<StatefulSet>),
    Pod(Box<Pod>),
    Claim(Box<Claim>),
}

#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub addresses: ServiceAddresses,
    pub is_dual_stack: bool,
    pub record: Option<HostRecord>,
    pub order: Option<Order>,
    pub refusal: Option<Refusal>,
    pub replacement: Option<Replacement>,
    pub loss: Option<Loss>,
    pub snapshots: Option<Snapshots>,
    pub cleanup_due: bool,
    pub replace_requested: bool,
    pub in_maintenance: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    /// Absent only while no volume was ever assigned, so that it can't hold data.
    pub volume: Option<String>,
    pub record: Option<HostRecord>,
    pub storage_class: Option<String>,
    /// What it asks for.
    pub capacity: Option<Quantity>,
    /// What its volume has so far.
    pub actual_capacity: Option<Quantity>,
    /// What Kubernetes says about its growth.
    pub resize_news: Option<String>,
}

impl Service {
    fn read(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let annotations = &metadata["annotations"];
        let cluster_ips = [&spec["clusterIP"]].into_iter().chain(items(&spec["clusterIPs"]).iter().skip(1));
        let ingresses = items(&object["status"]["loadBalancer"]["ingress"]).iter();
        let load_balancers = ingresses.flat_map(|ingress| [&ingress["ip"], &ingress["hostname"]]);
        Self {
            addresses: ServiceAddresses {
                cluster_ips: cluster_ips.filter_map(|ip| ip.as_str()?.parse().ok()).collect(),
                load_balancers: load_balancers
                    .filter_map(|address| Address::parse(address.as_str()?))
                    .collect(),
            },
            is_dual_stack: items(&spec["ipFamilies"]).len() > 1,
            record: HostRecord::read(annotations),
            order: decode(&annotations[labels::ORDER]),
            refusal: decode(&annotations[labels::REFUSAL]),
            replacement: decode(&annotations[labels::REBUILD]),
            loss: decode(&annotations[labels::LOST]),
            snapshots: decode(&annotations[labels::SNAPSHOTS]),
            cleanup_due: annotations[labels::CLEANUP_DUE].is_string(),
            replace_requested: metadata["labels"][labels::REPLACE].is_string(),
            in_maintenance: metadata["labels"][labels::MAINTENANCE].is_string(),
        }
    }
}

impl Claim {
    fn read(object: &Value) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        Self {
            volume: optional_text(&spec["volumeName"]),
            record: HostRecord::read(&object["metadata"]["annotations"]),
            storage_class: optional_text(&spec["storageClassName"]),
            capacity: text(&spec["resources"]["requests"]["storage"]).parse().ok(),
            actual_capacity: text(&status["capacity"]["storage"]).parse().ok(),
            resize_news: items(&status["conditions"])
                .iter()
                .find_map(|found| optional_text(&found["message"])),
        }
    }
}

impl Object {
    /// Reads an object as the API server returns it, `managedFields` included.
    pub fn read(kind: Kind, object: &Value) -> Self {
        let (metadata, data) = (&object["metadata"], &object["data"]);
        let annotations = &metadata["annotations"];
        let detail = match kind {
            Kind::Secret if object["type"] == "kubernetes.io/tls" => {
                Detail::Tls(Box::new(TlsSecret::read(data)))
            }
            Kind::Secret => read_token(data).map_or(Detail::None, Detail::Token),
            Kind::ConfigMap if annotations[labels::IMAGE].is_string() => {
                Detail::Image(Image(text(&annotations[labels::IMAGE])))
            }
            Kind::ConfigMap => match data[BUNDLE_KEY].as_str() {
                Some(bundle) => Detail::Bundle(Certificate::read_all(bundle)),
                None => decode(&data[UPGRADE_KEY]).map_or(Detail::None, Detail::Upgrade),
            },
            Kind::PodDisruptionBudget => {
                Detail::Budget { is_spent: object["status"]["disruptionsAllowed"] == 0 }
            }
            Kind::Service => Detail::Service(Box::new(Service::read(object))),
            Kind::StatefulSet => Detail::StatefulSet(Box::new(StatefulSet::read(object))),
            Kind::Pod => Detail::Pod(Box::new(Pod::read(object))),
            Kind::PersistentVolumeClaim => Detail::Claim(Box::new(Claim::read(object))),
            _ => Detail::None,
        };
        let controller = items(&metadata["ownerReferences"]).iter().find(|owner| owner["controller"] == true);
        Self {
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            deleting: !metadata["deletionTimestamp"].is_null(),
            controller: controller.map(|owner| Controller {
                kind: text(&owner["kind"]),
                name: text(&owner["name"]),
                uid: text(&owner["uid"]),
            }),
            cluster: Self::cluster_of(object).map(str::to_owned),
            rack: metadata["labels"][labels::RACK].as_str().map(Box::from),
            applied: annotations[labels::MANAGED_HASH].as_str().and_then(|hash| hash.parse().ok()),
            owned: managed_fields(object, FIELD_MANAGER, None).map(OwnedFields::read).unwrap_or_default(),
            meaning: annotations[labels::CONFIG_MEANING].as_str().and_then(|hash| hash.parse().ok()),
            matches_inputs: AtomicU64::new(0),
            detail,
        }
    }

    /// The name of the ScyllaCluster that an object's labels assign it to.
    pub fn cluster_of(object: &Value) -> Option<&str> {
        let found = &object["metadata"]["labels"];
        let is_managed = found["app.kubernetes.io/managed-by"] == "scylla-operator";
        found[labels::CLUSTER].as_str().filter(|_| is_managed)
    }

    /// Its resource version, for a conditional write.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether it is a Service with the label that keeps its member live and unready.
    pub fn is_in_maintenance(&self) -> bool {
        self.service().is_some_and(|service| service.in_maintenance)
    }

    /// Its addresses, if it is a Pod.
    pub fn pod_ips(&self) -> &[IpAddr] {
        self.pod().map_or(&[], |pod| &pod.ips)
    }

    /// Whether it is a Service with an order for its member.
    pub fn has_order(&self) -> bool {
        self.service().is_some_and(|service| service.order.is_some())
    }

    pub(crate) fn is_controlled_by(&self, uid: &str) -> bool {
        self.controller.as_ref().is_some_and(|controller| controller.uid == uid)
    }

    pub(crate) fn is_controlled_by_go(&self) -> bool {
        let is_datacenter = |owner: &Controller| {
            owner.kind == "ScyllaDBDatacenter" && Some(&owner.name) == self.cluster.as_ref()
        };
        self.controller.as_ref().is_some_and(is_datacenter)
    }

    pub(crate) fn token(&self) -> Option<&Hidden> {
        if let Detail::Token(token) = &self.detail { Some(token) } else { None }
    }

    pub(crate) fn tls(&self) -> Option<&TlsSecret> {
        if let Detail::Tls(secret) = &self.detail { Some(secret) } else { None }
    }

    pub(crate) fn bundle(&self) -> &[Certificate] {
        if let Detail::Bundle(certificates) = &self.detail { certificates } else { &[] }
    }

    pub(crate) fn upgrade(&self) -> Option<&Upgrade> {
        if let Detail::Upgrade(upgrade) = &self.detail { Some(upgrade) } else { None }
    }

    pub(crate) fn image(&self) -> Option<&Image> {
        if let Detail::Image(image) = &self.detail { Some(image) } else { None }
    }

    pub(crate) fn is_spent_budget(&self) -> bool {
        matches!(self.detail, Detail::Budget { is_spent: true })
    }

    pub(crate) fn service(&self) -> Option<&Service> {
        if let Detail::Service(service) = &self.detail { Some(service) } else { None }
    }

    pub(crate) fn stateful_set(&self) -> Option<&StatefulSet> {
        if let Detail::StatefulSet(set) = &self.detail { Some(set) } else { None }
    }

    pub(crate) fn pod(&self) -> Option<&Pod> {
        if let Detail::Pod(pod) = &self.detail { Some(pod) } else { None }
    }

    pub(crate) fn claim(&self) -> Option<&Claim> {
        if let Detail::Claim(claim) = &self.detail { Some(claim) } else { None }
    }
}
