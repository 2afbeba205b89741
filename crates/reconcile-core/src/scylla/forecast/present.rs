//! What exists before the edit.

use std::collections::BTreeMap;

use scylla_api::manifest::ClusterManifest;
use serde_json::Value;

use crate::scylla::observed::{Cluster, Node, Volume, config_sources, text};
use crate::scylla::{Kind, ObjectKey};

/// What exists before the edit. By default nothing does.
#[derive(Default)]
pub struct Present {
    pub(super) cluster: Option<Value>,
    /// Whether `cluster` and the rest were read from an API server, so that what they lack doesn't exist.
    pub(super) is_live: bool,
    pub(super) objects: Vec<(Kind, Value)>,
    /// Those without the cluster's labels, which the planner finds only by name.
    pub(super) others: BTreeMap<ObjectKey, Value>,
    pub(super) configs: BTreeMap<ObjectKey, Value>,
    pub(super) classes: BTreeMap<String, Value>,
    pub(super) volumes: BTreeMap<String, Volume>,
    pub(super) nodes: Vec<Node>,
}

impl Present {
    /// What an API server has: the ScyllaCluster if it exists, and the objects with its labels.
    pub fn live(cluster: Option<Value>, objects: Vec<(Kind, Value)>) -> Self {
        Self { cluster, objects, is_live: true, ..Self::default() }
    }

    /// The user's ConfigMaps and Secrets that matter to `manifest`. Give those that exist to
    /// [`Present::add_config`].
    pub fn config_keys(&self, manifest: &ClusterManifest) -> Vec<ObjectKey> {
        let specs = self
            .cluster
            .iter()
            .chain([manifest.object()])
            .filter_map(|object| Cluster::read(object).spec.ok());
        let mut keys: Vec<_> = specs
            .flat_map(|valid| valid.spec.datacenter.racks)
            .flat_map(|rack| config_sources(&rack))
            .collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Adds a user's ConfigMap or Secret.
    pub fn add_config(&mut self, key: ObjectKey, object: Value) {
        self.configs.insert(key, object);
    }

    /// Adds an object that lacks the cluster's labels, and may have a name that it needs.
    pub fn add_other(&mut self, kind: Kind, object: Value) {
        self.others.insert(kind.named(text(&object["metadata"]["name"])), object);
    }

    /// Adds a StorageClass. One that isn't added is taken to allow expansion.
    pub fn add_storage_class(&mut self, class: Value) {
        self.classes.insert(text(&class["metadata"]["name"]), class);
    }

    /// Adds the members' PersistentVolumes and the Nodes. Without them, every volume is taken to suit the placement.
    pub fn add_machines(&mut self, volumes: &[Value], nodes: &[Value]) {
        self.nodes.extend(nodes.iter().map(Node::read));
        // A volume whose Node is gone is left out, since no labels are there to hold the placement against.
        let has_place =
            |volume: &Volume| volume.home.is_none() || self.nodes.iter().any(|node| volume.is_on(node));
        let volumes = volumes.iter().map(Volume::read).filter(has_place);
        self.volumes.extend(volumes.map(|volume| (volume.name.clone(), volume)));
    }
}
