//! Builds the objects of a cluster. Nothing here decides whether or when they are applied.

mod access;
mod alternator;
mod config;
mod pod;
mod service;
mod settings;
mod stateful_set;
mod tls;

use std::rc::Rc;

use scylla_api::json::drop_nulls;
use scylla_api::v1::{Rack, ScyllaClusterSpec};
use scylla_api::{Flag, labels, names};
use serde_json::{Value, json};

pub(crate) use config::{AGENT_CONFIG_KEY, TOKEN_KEY};
pub(crate) use pod::{INJECTION_CONTAINER, SCYLLA_CONTAINER};
pub(crate) use service::MemberServices;
pub(crate) use settings::ConfigMeanings;
pub(crate) use stateful_set::{RackShape, template_basis};
pub(crate) use tls::{BUNDLE_KEY, cql_host, secret_data};

use crate::Fingerprint;
use crate::scylla::observed::{Cluster, Strings, ValidSpec};
use crate::scylla::{Kind, Manifest};

/// What an object should be.
pub(crate) enum Form {
    Whole(Rc<Manifest>),
    /// As it is, but for this merge patch.
    Part(Option<Value>),
}

impl From<Manifest> for Form {
    fn from(manifest: Manifest) -> Self {
        Self::Whole(manifest.into())
    }
}

/// A cluster whose spec is valid.
#[derive(Clone, Copy)]
pub(crate) struct DesiredObjects<'a> {
    pub cluster: &'a Cluster,
    pub spec: &'a ScyllaClusterSpec,
    flags: &'a [Flag],
}

impl<'a> DesiredObjects<'a> {
    pub fn new(cluster: &'a Cluster, valid: &'a ValidSpec) -> Self {
        Self { cluster, spec: &valid.spec, flags: &valid.flags }
    }

    pub fn name(&self) -> &'a str {
        &self.cluster.name
    }

    pub fn stateful_set_name(&self, rack: &Rack) -> String {
        names::stateful_set(self.name(), &self.spec.datacenter.name, &rack.name)
    }

    /// Whether ScyllaDB uses IPv6, which the first family decides.
    pub fn is_ipv6(&self) -> bool {
        self.spec.network.ip_families.first().is_some_and(|family| family == "IPv6")
    }

    fn cluster_labels(&self) -> Strings {
        with(Strings::new(), labels::COMMON.into_iter().chain([(labels::CLUSTER, self.name())]))
    }

    fn rack_labels(&self, rack: &str) -> Strings {
        let place = [(labels::DATACENTER, self.spec.datacenter.name.as_str()), (labels::RACK, rack)];
        with(self.cluster_labels(), place)
    }

    pub fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": "scylla.scylladb.com/v1",
            "kind": "ScyllaCluster",
            "name": self.name(),
            "uid": self.cluster.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }

    /// Completes `body` as an object that the cluster controls, with the cluster's own metadata.
    fn object(&self, kind: Kind, name: String, own_labels: Strings, body: Value) -> Manifest {
        self.object_with(kind, name, own_labels, Strings::new(), body)
    }

    /// The operator's keys win over what the cluster passes down.
    fn object_with(
        &self,
        kind: Kind,
        name: String,
        own_labels: Strings,
        own_annotations: Strings,
        mut body: Value,
    ) -> Manifest {
        let mut all_labels = self.cluster.inherited_labels.clone();
        let mut all_annotations = self.cluster.inherited_annotations.clone();
        all_labels.extend(own_labels);
        all_annotations.extend(own_annotations);
        body["apiVersion"] = kind.api_version().into();
        body["kind"] = kind.to_string().into();
        body["metadata"] = json!({
            "name": name,
            "namespace": self.cluster.namespace,
            "ownerReferences": [self.owner_reference()],
        });
        body["metadata"]["labels"] = Value::from_iter(all_labels);
        body["metadata"]["annotations"] = Value::from_iter(all_annotations);
        drop_nulls(&mut body);
        stamp(&mut body);
        Manifest { key: kind.named(name), body }
    }
}

/// Gives `body` the fingerprint of all else in it.
fn stamp(body: &mut Value) {
    if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
        annotations.remove(labels::MANAGED_HASH);
    }
    body["metadata"]["annotations"][labels::MANAGED_HASH] = Fingerprint::of(body).to_string().into();
}

fn with<'a>(mut map: Strings, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> Strings {
    map.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
    map
}

/// Adds large fields to an object. `json!` would copy each, at every level of nesting.
fn moving_in<const N: usize>(mut object: Value, fields: [(&str, Value); N]) -> Value {
    for (name, value) in fields {
        object[name] = value;
    }
    object
}
