//! Any object under a cluster.

use std::net::IpAddr;
use std::ops::Deref;

use scylla_api::labels;
use scylla_protocol::{Order, decode, files};
use serde_json::Value;

use super::choices::Choices;
use super::config::{TlsSecret, read_token};
use super::json::text;
use super::live_config::LiveSettings;
use super::service::Service;
use super::storage::Claim;
use super::workload::{Pod, StatefulSet};
use crate::scylla::certificate::Certificate;
use crate::scylla::upgrade::{UPGRADE_KEY, Upgrade};
use crate::scylla::{Hidden, Image, Kind, Login};
use crate::{FieldManager, Fingerprint, Metadata};

/// The field manager under which the cluster plan is applied.
pub const FIELD_MANAGER: FieldManager = FieldManager::new("cluster-controller", labels::MANAGED_HASH);

/// One object under a cluster, or one that holds a name which the cluster needs.
#[derive(Debug)]
pub struct Object {
    metadata: Metadata,
    /// The cluster that its labels assign it to.
    pub(crate) cluster: Option<String>,
    pub(crate) rack: Option<Box<str>>,
    /// What it means, if it is the copy of a config.
    pub(crate) meaning: Option<Fingerprint>,
    /// Of its settings that can't change in a ring.
    pub(crate) fixed_settings: Option<Fingerprint>,
    /// Whether the Pods that mount it can tell that meaning.
    pub(crate) shows_meaning: bool,
    /// Whether a person made it, and no operator.
    pub(crate) is_users: bool,
    detail: Detail,
}

impl Deref for Object {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        &self.metadata
    }
}

#[derive(Clone, Debug)]
enum Detail {
    None,
    Token(Hidden),
    /// Or what is wrong with it.
    Login(Box<Result<Login, String>>),
    Config(Box<(Choices, Option<LiveSettings>)>),
    Tls(Box<TlsSecret>),
    Bundle(Box<[Certificate]>),
    Upgrade(Box<Upgrade>),
    Image(Image),
    /// Whether a disruption budget says that it would refuse an eviction.
    Budget {
        is_spent: bool,
        has_minimum: bool,
    },
    Service(Box<Service>),
    StatefulSet(Box<StatefulSet>),
    Pod(Box<Pod>),
    Claim(Box<Claim>),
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
            Kind::Secret => match read_token(data) {
                Some(token) => Detail::Token(token),
                None if Login::KEYS.iter().all(|key| data[key].is_null()) => Detail::None,
                None => Detail::Login(Login::read(data, Login::KEYS).into()),
            },
            Kind::ConfigMap if annotations[labels::LIVE_CONFIG].is_string() => {
                let choices = decode(&annotations[labels::CONFIG_CHOICES]).unwrap_or_default();
                Detail::Config((choices, decode(&annotations[labels::LIVE_CONFIG])).into())
            }
            Kind::ConfigMap if annotations[labels::IMAGE].is_string() => {
                Detail::Image(Image(text(&annotations[labels::IMAGE])))
            }
            Kind::ConfigMap => match data[files::BUNDLE].as_str() {
                Some(bundle) => Detail::Bundle(Certificate::read_all(bundle).into()),
                None => decode(&data[UPGRADE_KEY]).map_or(Detail::None, Detail::Upgrade),
            },
            Kind::PodDisruptionBudget => Detail::Budget {
                is_spent: object["status"]["disruptionsAllowed"] == 0,
                has_minimum: !object["spec"]["minAvailable"].is_null(),
            },
            Kind::Service => Detail::Service(Box::new(Service::read(object))),
            Kind::StatefulSet => Detail::StatefulSet(Box::new(StatefulSet::read(object))),
            Kind::Pod => Detail::Pod(Box::new(Pod::read(object))),
            Kind::PersistentVolumeClaim => Detail::Claim(Box::new(Claim::read(object))),
            _ => Detail::None,
        };
        Self {
            metadata: Metadata::read(object, FIELD_MANAGER),
            cluster: Self::cluster_of(object).map(str::to_owned),
            rack: metadata["labels"][labels::RACK].as_str().map(Box::from),
            meaning: annotations[labels::CONFIG_MEANING].as_str().and_then(|hash| hash.parse().ok()),
            fixed_settings: annotations[labels::FIXED_SETTINGS].as_str().and_then(|hash| hash.parse().ok()),
            shows_meaning: data[files::CONFIG_MEANING].is_string(),
            is_users: is_users(object),
            detail,
        }
    }

    /// The name of the ScyllaCluster that an object's labels assign it to.
    pub fn cluster_of(object: &Value) -> Option<&str> {
        let found = &object["metadata"]["labels"];
        let is_managed = found["app.kubernetes.io/managed-by"] == "scylla-operator";
        found[labels::CLUSTER].as_str().filter(|_| is_managed)
    }

    /// Whether it is a Service with the label that keeps its member live and unready.
    pub fn is_in_maintenance(&self) -> bool {
        self.service().is_some_and(|service| service.in_maintenance)
    }

    /// Its addresses, if it is a Pod.
    pub fn pod_ips(&self) -> &[IpAddr] {
        self.pod().map_or(&[], |pod| &pod.ips)
    }

    /// The address of its probes, if it is a member's Pod that runs.
    pub fn probe_ip(&self) -> Option<IpAddr> {
        self.pod().filter(|pod| pod.running && !pod.is_node_guard)?.ips.first().copied()
    }

    /// The order that its member is carrying out, if it is a Service.
    pub fn claimed_order(&self) -> Option<&Order> {
        self.service()?.order.as_ref().filter(|order| order.claimed)
    }

    /// The recovery from a lost majority that is noted on it, if it is a Service.
    pub fn recovery(&self) -> Option<&scylla_protocol::Recovery> {
        self.service()?.recovery.as_ref()
    }

    /// Whether it is a Service with an order for its member.
    pub fn has_order(&self) -> bool {
        self.service().is_some_and(|service| service.order.is_some())
    }

    /// Whether it is a Service or a claim that a host is on record for.
    pub(crate) fn tells_of_host(&self) -> bool {
        self.claim().is_some_and(Claim::tells_of_host)
            || self.service().is_some_and(|service| service.record.is_some())
    }

    pub(crate) fn is_controlled_by_go(&self) -> bool {
        let datacenter = self.controller.as_ref().filter(|owner| owner.kind == "ScyllaDBDatacenter");
        datacenter.is_some_and(|owner| Some(&owner.name) == self.cluster.as_ref())
    }

    pub(crate) fn token(&self) -> Option<&Hidden> {
        if let Detail::Token(token) = &self.detail { Some(token) } else { None }
    }

    /// The error completes "Secret NAME ...".
    pub(crate) fn login(&self) -> Result<&Login, &str> {
        match &self.detail {
            Detail::Login(login) => (**login).as_ref().map_err(String::as_str),
            _ => Err("needs the keys username and password"),
        }
    }

    /// What it decides about security, if it is the copy of a config that this release has made.
    pub(crate) fn choices(&self) -> Option<&Choices> {
        if let Detail::Config(config) = &self.detail { Some(&config.0) } else { None }
    }

    pub(crate) fn live_settings(&self) -> Option<&LiveSettings> {
        if let Detail::Config(config) = &self.detail { config.1.as_ref() } else { None }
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
        matches!(self.detail, Detail::Budget { is_spent: true, .. })
    }

    pub(crate) fn has_min_available(&self) -> bool {
        matches!(self.detail, Detail::Budget { has_minimum: true, .. })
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

/// Both operators put a hash on all that they apply.
fn is_users(object: &Value) -> bool {
    let annotations = &object["metadata"]["annotations"];
    // The chart makes the members' account for the operator to own.
    let is_charts = annotations["helm.sh/hook"].is_string() && Object::cluster_of(object).is_some();
    annotations[labels::MADE_BY_USER].is_string()
        || (annotations[labels::MANAGED_HASH].is_null() && !is_charts)
}
