use std::fmt;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::yaml::{self, YamlError};
use scylla_api::{Quantity, labels};
use serde_json::Value;

use super::{FIELD_MANAGER, Pod, StatefulSet, items, optional_text, text};
use crate::scylla::Kind;
use crate::scylla::build::{AGENT_CONFIG_KEY, TOKEN_KEY};
use crate::scylla::protocol::{HostRecord, Order};
use crate::{Fingerprint, OwnedFields, managed_fields};

/// One object under a cluster, or one that holds a name which the cluster needs.
#[derive(Clone, Debug)]
pub struct Object {
    pub(crate) uid: String,
    pub(crate) version: String,
    pub(crate) deleting: bool,
    pub(crate) controller: Option<Controller>,
    /// The cluster that its labels assign it to.
    pub(crate) cluster: Option<String>,
    pub(crate) applied: Option<Fingerprint>,
    pub(crate) owned: OwnedFields,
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
}

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    /// False only while no volume was ever assigned, so that it can't hold data.
    pub bound: bool,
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
                order: Order::read(annotations),
            })),
            Kind::StatefulSet => Detail::StatefulSet(Box::new(StatefulSet::read(object))),
            Kind::Pod => Detail::Pod(Box::new(Pod::read(object))),
            Kind::PersistentVolumeClaim => Detail::Claim(Box::new(Claim {
                bound: optional_text(&object["spec"]["volumeName"]).is_some(),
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
