//! What every object of a cluster is built from, and has in common.

use std::rc::Rc;

use scylla_api::json::drop_nulls;
use scylla_api::v1::{Rack, ScyllaClusterSpec};
use scylla_api::{labels, names, yaml};
use serde_json::{Value, json};

use crate::scylla::observed::{Cluster, FIELD_MANAGER, Spec, Strings};
use crate::scylla::{CLUSTER, Kind, Manifest};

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

/// The objects that a cluster's spec asks for.
#[derive(Clone, Copy)]
pub(crate) struct DesiredObjects<'a> {
    pub cluster: &'a Cluster,
    pub spec: &'a ScyllaClusterSpec,
    pub parsed: &'a Spec,
}

impl<'a> DesiredObjects<'a> {
    /// `None` if the spec is unusable.
    pub fn of(cluster: &'a Cluster) -> Option<Self> {
        let parsed = cluster.spec.as_ref().ok()?;
        Some(Self { cluster, spec: &parsed.spec, parsed })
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

    pub(super) fn cluster_labels(&self) -> Strings {
        with(Strings::new(), labels::COMMON.into_iter().chain([(labels::CLUSTER, self.name())]))
    }

    pub(super) fn rack_labels(&self, rack: &str) -> Strings {
        let place = [(labels::DATACENTER, self.spec.datacenter.name.as_str()), (labels::RACK, rack)];
        with(self.cluster_labels(), place)
    }

    /// Completes `body` as an object that the cluster controls, with the cluster's own metadata.
    pub(super) fn object(&self, kind: Kind, name: String, own_labels: Strings, body: Value) -> Manifest {
        self.object_with(kind, name, own_labels, Strings::new(), body)
    }

    /// The operator's keys win over what the cluster passes down.
    pub(super) fn object_with(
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
        body["metadata"] = self.cluster.metadata_of_owned(CLUSTER);
        if outlives_cluster(self.name(), kind, &name) && !self.cluster.is_scratch {
            body["metadata"]["ownerReferences"].take();
        }
        body["metadata"]["labels"] = Value::from_iter(all_labels);
        body["metadata"]["annotations"] = Value::from_iter(all_annotations);
        drop_nulls(&mut body);
        Manifest::new(kind.named(name), body, FIELD_MANAGER)
    }
}

/// Nothing owns the CAs and the superuser's logins, which the data of a cluster that is made again still needs, nor
/// an unfinished upgrade.
pub(crate) fn outlives_cluster(cluster: &str, kind: Kind, name: &str) -> bool {
    let kept = [
        names::client_ca,
        names::serving_ca,
        names::alternator_ca,
        names::internode_ca,
        names::superuser,
        names::applied_superuser,
        names::upgrade_context,
    ];
    matches!(kind, Kind::Secret | Kind::ConfigMap) && kept.iter().any(|of| of(cluster) == name)
}

pub(super) fn with<'a>(mut map: Strings, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> Strings {
    map.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
    map
}

/// Adds large fields to an object. `json!` would copy each, at every level of nesting.
pub(super) fn moving_in<const N: usize>(mut object: Value, fields: [(&str, Value); N]) -> Value {
    for (name, value) in fields {
        object[name] = value;
    }
    object
}

/// JSON is YAML too, should the YAML writer ever refuse a value.
pub(super) fn yaml_file(settings: &Value) -> String {
    yaml::write(settings).unwrap_or_else(|_| settings.to_string())
}

/// ScyllaDB's settings for the certificate and key in this folder.
pub(super) fn key_files(folder: &str) -> Value {
    json!({"certificate": format!("{folder}/tls.crt"), "keyfile": format!("{folder}/tls.key")})
}
