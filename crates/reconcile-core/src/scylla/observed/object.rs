use std::fmt;
use std::net::IpAddr;
use std::sync::atomic::AtomicU64;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::yaml::{self, YamlError};
use scylla_api::{Quantity, labels};
use serde_json::Value;

use super::{FIELD_MANAGER, Pod, StatefulSet, items, optional_text, text};
use crate::scylla::Kind;
use crate::scylla::build::{AGENT_CONFIG_KEY, TOKEN_KEY};
use crate::scylla::protocol::{HostRecord, Loss, Order, Rebuild, Refusal, decode};
use crate::{Fingerprint, OwnedFields, managed_fields};

/// One object under a cluster, or one that holds a name which the cluster needs.
#[derive(Debug)]
pub struct Object {
    pub(crate) uid: String,
    pub(crate) version: String,
    pub(crate) deleting: bool,
    pub(crate) controller: Option<Controller>,
    /// The cluster that its labels assign it to.
    pub(crate) cluster: Option<String>,
    pub(crate) applied: Option<Fingerprint>,
    pub(crate) owned: OwnedFields,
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
    Token(Token),
    Service(Box<Service>),
    StatefulSet(Box<StatefulSet>),
    Pod(Box<Pod>),
    Claim(Box<Claim>),
}

#[derive(Clone)]
struct Token(String);

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub address: Option<IpAddr>,
    pub record: Option<HostRecord>,
    pub order: Option<Order>,
    pub refusal: Option<Refusal>,
    pub rebuild: Option<Rebuild>,
    pub loss: Option<Loss>,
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
    pub capacity: Option<Quantity>,
}

impl Object {
    /// Reads an object as the API server returns it, `managedFields` included.
    pub fn read(kind: Kind, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let annotations = &metadata["annotations"];
        let detail = match kind {
            Kind::Secret => read_token(&object["data"]).map_or(Detail::None, Detail::Token),
            Kind::Service => Detail::Service(Box::new(Service {
                address: object["spec"]["clusterIP"].as_str().and_then(|ip| ip.parse().ok()),
                record: HostRecord::read(annotations),
                order: decode(&annotations[labels::ORDER]),
                refusal: decode(&annotations[labels::REFUSAL]),
                rebuild: decode(&annotations[labels::REBUILD]),
                loss: decode(&annotations[labels::LOST]),
                cleanup_due: annotations[labels::CLEANUP_DUE].is_string(),
                replace_requested: metadata["labels"][labels::REPLACE].is_string(),
                in_maintenance: metadata["labels"][labels::MAINTENANCE].is_string(),
            })),
            Kind::StatefulSet => Detail::StatefulSet(Box::new(StatefulSet::read(object))),
            Kind::Pod => Detail::Pod(Box::new(Pod::read(object))),
            Kind::PersistentVolumeClaim => Detail::Claim(Box::new(Claim {
                volume: optional_text(&object["spec"]["volumeName"]),
                record: HostRecord::read(annotations),
                storage_class: optional_text(&object["spec"]["storageClassName"]),
                capacity: text(&object["spec"]["resources"]["requests"]["storage"]).parse().ok(),
            })),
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
            applied: annotations[labels::MANAGED_HASH].as_str().and_then(|hash| hash.parse().ok()),
            owned: managed_fields(object, FIELD_MANAGER, None).map(OwnedFields::read).unwrap_or_default(),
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

    /// Whether it is a Service with an order for its member.
    pub fn has_order(&self) -> bool {
        self.service().is_some_and(|service| service.order.is_some())
    }

    pub(crate) fn is_controlled_by(&self, uid: &str) -> bool {
        self.controller.as_ref().is_some_and(|controller| controller.uid == uid)
    }

    pub(crate) fn token(&self) -> Option<&str> {
        if let Detail::Token(token) = &self.detail { Some(&token.0) } else { None }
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

fn read_token(data: &Value) -> Option<Token> {
    let encoded = [TOKEN_KEY, AGENT_CONFIG_KEY].into_iter().find_map(|key| data[key].as_str())?;
    agent_token(encoded).ok()?.map(Token)
}

/// The `auth_token` in an agent config file, given as a Secret holds it.
pub(crate) fn agent_token(encoded: &str) -> Result<Option<String>, YamlError> {
    let file = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    Ok(match yaml::read_map(&String::from_utf8_lossy(&file))?.get("auth_token") {
        Some(Value::Number(number)) => Some(number.to_string()),
        other => other.and_then(optional_text),
    })
}
