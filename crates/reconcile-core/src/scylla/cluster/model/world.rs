//! All that the planner knows of one cluster, and the questions by which it learns more.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use scylla_protocol::ring_view::{Outage, Replication};
use scylla_protocol::security::{Client, ForeignLinks};
use scylla_protocol::{RingHost, RingView, Topology};
use serde_json::Value;

use crate::Refusals;
use crate::scylla::certificate::{Credential, KeyPair, Request};
use crate::scylla::observed::{Cluster, Node, NodeQuery, Object, UserConfig, Volume, Warning};
use crate::scylla::{Hidden, Kind, ObjectKey};

/// Something that the planner needs and no cache holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// Read the ScyllaCluster and list its objects past the cache. Answer with [`World::refresh`].
    Everything,
    /// Read the ScyllaCluster and these of its objects past the cache. Answer with [`World::refresh_named`].
    Named(BTreeSet<ObjectKey>),
    /// Read only the ScyllaCluster past the cache. Answer with [`World::learn_cluster`].
    Cluster,
    /// Read an object that isn't cached, in case it exists without our labels. Answer with
    /// [`World::learn_object`].
    Object(ObjectKey),
    /// Read a user's ConfigMap or Secret. Answer with [`World::learn_user_config`].
    UserConfig(ObjectKey),
    /// Ask a member's sidecar for its view. Answer with [`World::learn_view`].
    View {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
    },
    /// Read the ring through the agent of a Pod that has no sidecar of ours. Answer with [`World::learn_view`].
    ViewByAgent {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
        /// The agent's token.
        token: Hidden,
    },
    /// Ask a member's sidecar for the ring's schema versions. Answer with [`World::learn_schema`].
    Schema {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
    },
    /// Ask a member which keyspaces would lose data without some hosts. Answer with [`World::learn_last_replicas`].
    LastReplicas {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
        /// The IDs of those hosts.
        hosts: Vec<String>,
        /// The agent's token, in case the sidecar can't tell.
        token: Option<Hidden>,
    },
    /// Ask a member's sidecar which keyspaces lack a quorum without some hosts. Answer with [`World::learn_quorums`].
    Quorums {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
        /// The IDs of those hosts.
        hosts: Vec<String>,
    },
    /// Ask a member's sidecar what the ring is left with while some hosts are down. Answer with [`World::learn_outage`].
    Outage {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
        /// The IDs of those hosts.
        hosts: Vec<String>,
    },
    /// Ask a member's sidecar which datacenters each keyspace names. Answer with [`World::learn_replication`].
    Replication {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
    },
    /// Ask the agent of a Pod whose sidecar can't tell what coordinates the ring. Answer with [`World::learn_topology`].
    Topology {
        /// The Pod's address.
        ip: IpAddr,
        /// The agent's token.
        token: Hidden,
    },
    /// Ask a member's sidecar who is connected to CQL. Answer with [`World::learn_clients`].
    Clients {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
    },
    /// Ask a member's sidecar how it can talk to other datacenters. Answer with [`World::learn_foreign_links`].
    ForeignLinks {
        /// The Pod's name.
        pod: String,
        /// The Pod's address.
        ip: IpAddr,
    },
    /// Make a key and a certificate for it. Answer with [`World::learn_certificate`].
    Certificate(Box<Request>),
    /// Read a StorageClass by name. Answer with [`World::learn_storage_class`].
    StorageClass(String),
    /// Read a PersistentVolume by name. Answer with [`World::learn_volume`].
    Volume(String),
    /// List the PersistentVolumes past the cache. Answer with [`World::learn_all_volumes`].
    AllVolumes,
    /// Find a Node. Answer with [`World::learn_node`].
    Node(NodeQuery),
    /// Find the latest warning event about an object. Answer with [`World::learn_warning`].
    Warning {
        /// The object's UID.
        uid: String,
    },
}

/// Their names, or why there is no answer.
type Keyspaces = Result<Vec<String>, String>;

/// How much of a world was read past the cache.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Freshness {
    Cached,
    /// The ScyllaCluster, and this many objects that have since been created for it.
    Cluster {
        created: usize,
    },
    /// The ScyllaCluster, and these of its objects.
    Named(BTreeSet<ObjectKey>),
    Everything,
}

/// Which objects an earlier plan found as it would have built them. That spares building them again, and
/// changes no decision.
#[derive(Clone, Default)]
pub struct UpToDate(pub(crate) BTreeSet<u64>);

/// All that the planner knows of one cluster. It has no `Debug`, since it holds users' secrets.
#[derive(Clone)]
pub struct World {
    /// The writes that were refused during this reconcile.
    pub refusals: Refusals,
    /// From the last plan for this cluster, if there was one.
    pub up_to_date: UpToDate,
    /// The end of each Service's full name.
    pub cluster_domain: String,
    /// Whether admission gives each Pod its user ID, as OpenShift's does.
    pub assigns_user_ids: bool,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) objects: BTreeMap<ObjectKey, Arc<Object>>,
    pub(crate) now: Timestamp,
    pub(crate) sidecar_image: String,
    pub(crate) entropy: [u8; 32],
    pub(crate) freshness: Freshness,
    /// Whether Nodes, PersistentVolumes and StorageClasses may be read.
    pub(crate) sees_machines: bool,
    /// Off for a forecast, which has no keys to issue them with.
    pub(in crate::scylla) has_certificates: bool,
    pub(crate) certificates: BTreeMap<Request, Result<Credential, String>>,
    pub(crate) schemas: BTreeMap<String, Result<Vec<String>, String>>,
    /// By the Pod that was asked, and the hosts.
    pub(crate) last_replicas: BTreeMap<(String, Vec<String>), Keyspaces>,
    /// By the hosts that are down.
    pub(crate) lost_quorums: BTreeMap<Vec<String>, Keyspaces>,
    pub(crate) outages: BTreeMap<Vec<String>, Result<Outage, String>>,
    pub(crate) replication: Option<Result<Replication, String>>,
    pub(crate) topology: Option<Result<Topology, String>>,
    pub(crate) clients: Option<Result<Vec<Client>, String>>,
    pub(crate) foreign_links: Option<Result<ForeignLinks, String>>,
    pub(crate) expandable_classes: BTreeMap<String, bool>,
    pub(crate) looked_up: BTreeSet<ObjectKey>,
    pub(crate) user_configs: BTreeMap<ObjectKey, Option<UserConfig>>,
    pub(crate) views: BTreeMap<String, Result<RingView, String>>,
    /// The distinct rings among the views.
    rings: Vec<Arc<[RingHost]>>,
    pub(crate) volumes: BTreeMap<String, Option<Volume>>,
    pub(crate) nodes: BTreeMap<NodeQuery, Option<Node>>,
    pub(crate) all_volumes: Option<Vec<Volume>>,
    pub(crate) released_volumes: Vec<Arc<Volume>>,
    pub(crate) warnings: BTreeMap<String, Option<Warning>>,
}

impl World {
    /// A world as cached: a cluster and the objects that carry its labels.
    ///
    /// `entropy` must be secret and random. The agents' token and the superuser's password are made from it.
    pub fn new(
        cluster: Arc<Cluster>,
        objects: BTreeMap<ObjectKey, Arc<Object>>,
        sidecar_image: &str,
        now: Timestamp,
        entropy: [u8; 32],
    ) -> Self {
        Self {
            refusals: Refusals::default(),
            up_to_date: UpToDate::default(),
            cluster_domain: "cluster.local".to_owned(),
            assigns_user_ids: false,
            cluster,
            objects,
            now,
            sidecar_image: sidecar_image.to_owned(),
            entropy,
            freshness: Freshness::Cached,
            sees_machines: true,
            has_certificates: true,
            certificates: BTreeMap::new(),
            schemas: BTreeMap::new(),
            last_replicas: BTreeMap::new(),
            lost_quorums: BTreeMap::new(),
            outages: BTreeMap::new(),
            replication: None,
            topology: None,
            clients: None,
            foreign_links: None,
            expandable_classes: BTreeMap::new(),
            looked_up: BTreeSet::new(),
            user_configs: BTreeMap::new(),
            views: BTreeMap::new(),
            rings: Vec::new(),
            volumes: BTreeMap::new(),
            nodes: BTreeMap::new(),
            all_volumes: None,
            released_volumes: Vec::new(),
            warnings: BTreeMap::new(),
        }
    }

    /// Says that nothing outside of the namespace may be read. The planner then asks about no Node,
    /// PersistentVolume or StorageClass, and says which features are off.
    pub fn confine_to_namespace(&mut self) {
        self.sees_machines = false;
    }

    /// The cluster that is planned for.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// An object with the cluster's labels and no owner was orphaned, and counts as the cluster's.
    pub(crate) fn owns(&self, object: &Object) -> bool {
        let is_orphan = object.controller.is_none() && object.cluster.as_ref() == Some(&self.cluster.name);
        is_orphan || object.is_controlled_by(&self.cluster.uid)
    }

    /// Whether it is a CA that the user keeps. We read such a one, and never write it.
    pub(crate) fn is_users_authority(&self, key: &ObjectKey, object: &Object) -> bool {
        let is_ours = object.controller.as_ref().is_some_and(|owner| owner.kind == "ScyllaCluster");
        object.is_users && !is_ours && self.cluster.is_authority(key)
    }

    /// Whether the object exists, and has the cluster for its owner.
    pub(crate) fn controls(&self, key: &ObjectKey) -> bool {
        self.objects.get(key).is_some_and(|object| object.is_controlled_by(&self.cluster.uid))
    }

    /// The objects of one kind whose names start with `prefix`.
    pub(crate) fn of_kind(&self, kind: Kind, prefix: &str) -> impl Iterator<Item = (&ObjectKey, &Object)> {
        let from = self.objects.range(kind.named(prefix)..);
        from.take_while(move |(key, _)| key.kind == kind && key.name.starts_with(prefix))
            .map(|(key, object)| (key, &**object))
    }

    /// Whether any Service or claim tells of a host.
    pub(crate) fn has_had_members(&self) -> bool {
        self.objects.values().any(|object| object.tells_of_host())
    }

    /// Answers [`Question::Everything`].
    pub fn refresh(&mut self, cluster: impl Into<Arc<Cluster>>, objects: BTreeMap<ObjectKey, Arc<Object>>) {
        self.cluster = cluster.into();
        self.objects = objects;
        self.freshness = Freshness::Everything;
        self.looked_up.clear();
        self.user_configs.clear();
        self.forget_evidence();
    }

    /// Answers [`Question::Named`]. `found` has those of the objects that exist with the cluster's labels.
    pub fn refresh_named(
        &mut self,
        cluster: impl Into<Arc<Cluster>>,
        keys: BTreeSet<ObjectKey>,
        found: BTreeMap<ObjectKey, Arc<Object>>,
    ) {
        self.cluster = cluster.into();
        self.objects.retain(|key, _| !keys.contains(key));
        self.objects.extend(found);
        self.looked_up.retain(|key| !keys.contains(key));
        self.freshness = Freshness::Named(keys);
        if self.needs_fresh_configs() {
            self.user_configs.clear();
        }
        self.forget_evidence();
    }

    /// Evidence must be newer than the objects that it is about.
    fn forget_evidence(&mut self) {
        self.views.clear();
        self.rings.clear();
        self.schemas.clear();
        self.last_replicas.clear();
        self.lost_quorums.clear();
        self.outages.clear();
        self.replication = None;
        self.topology = None;
        self.clients = None;
        self.foreign_links = None;
        self.volumes.clear();
        self.nodes.clear();
        self.all_volumes = None;
    }

    /// Whether it is all from the caches. No step is taken from such a world, so its answers may be a little old.
    pub fn is_cached(&self) -> bool {
        self.freshness == Freshness::Cached
    }

    /// Whether a step could copy a user's config, or restart a member for a template that follows from one. Then
    /// [`Question::UserConfig`] must be answered past any cache.
    pub fn needs_fresh_configs(&self) -> bool {
        match &self.freshness {
            Freshness::Everything | Freshness::Cluster { .. } => true,
            Freshness::Named(keys) => keys.iter().any(|key| key.kind == Kind::StatefulSet),
            Freshness::Cached => self.objects.is_empty(),
        }
    }

    /// Answers [`Question::Cluster`].
    pub fn learn_cluster(&mut self, cluster: impl Into<Arc<Cluster>>) {
        self.cluster = cluster.into();
        self.freshness = Freshness::Cluster { created: 0 };
    }

    /// Whether the cluster has nothing but what was created from this world. Then the next plan is
    /// made from it too, with [`World::learn_created`], and needs no list of objects.
    pub fn is_new(&self) -> bool {
        self.freshness == Freshness::Cluster { created: self.objects.len() }
    }

    /// Takes in the answer to an [`Action::Create`](crate::Action::Create).
    pub fn learn_created(&mut self, key: ObjectKey, object: impl Into<Arc<Object>>) {
        if let Freshness::Cluster { created } = &mut self.freshness {
            *created += 1;
            self.objects.insert(key, object.into());
        }
    }

    /// Answers [`Question::Object`].
    pub fn learn_object(&mut self, key: ObjectKey, object: Option<impl Into<Arc<Object>>>) {
        self.objects.extend(object.map(|object| (key.clone(), object.into())));
        self.looked_up.insert(key);
    }

    /// Answers [`Question::UserConfig`].
    pub fn learn_user_config(&mut self, key: ObjectKey, config: Option<UserConfig>) {
        self.user_configs.insert(key, config);
    }

    /// Answers [`Question::View`], or says why the sidecar gave none.
    pub fn learn_view(&mut self, pod: String, mut view: Result<RingView, String>) {
        // Members mostly agree, and a ring that they share is stored and looked through only once.
        if let Ok(RingView { ring: Some(ring), .. }) = &mut view {
            match self.rings.iter().find(|earlier| Arc::ptr_eq(ring, earlier) || ring == *earlier) {
                Some(earlier) => *ring = Arc::clone(earlier),
                None => self.rings.push(Arc::clone(ring)),
            }
        }
        self.views.insert(pod, view);
    }

    /// Answers [`Question::Schema`], or says why the sidecar gave no versions.
    pub fn learn_schema(&mut self, pod: String, versions: Result<Vec<String>, String>) {
        self.schemas.insert(pod, versions);
    }

    /// Answers [`Question::LastReplicas`], or says why the member named no keyspaces.
    pub fn learn_last_replicas(&mut self, pod: String, hosts: Vec<String>, keyspaces: Keyspaces) {
        self.last_replicas.insert((pod, hosts), keyspaces);
    }

    /// Answers [`Question::Quorums`], or says why the member named no keyspaces.
    pub fn learn_quorums(&mut self, hosts: Vec<String>, lost: Keyspaces) {
        self.lost_quorums.insert(hosts, lost);
    }

    /// Answers [`Question::Outage`], or says why the member couldn't tell.
    pub fn learn_outage(&mut self, hosts: Vec<String>, outage: Result<Outage, String>) {
        self.outages.insert(hosts, outage);
    }

    /// Answers [`Question::Replication`], or says why the sidecar couldn't tell.
    pub fn learn_replication(&mut self, replication: Result<Replication, String>) {
        self.replication = Some(replication);
    }

    /// Answers [`Question::Topology`], or says why the agent gave none.
    pub fn learn_topology(&mut self, topology: Result<Topology, String>) {
        self.topology = Some(topology);
    }

    /// Answers [`Question::Clients`], or says why the sidecar listed none.
    pub fn learn_clients(&mut self, clients: Result<Vec<Client>, String>) {
        self.clients = Some(clients);
    }

    /// Answers [`Question::ForeignLinks`], or says why the sidecar couldn't tell.
    pub fn learn_foreign_links(&mut self, links: Result<ForeignLinks, String>) {
        self.foreign_links = Some(links);
    }

    /// Answers [`Question::Certificate`], or says why none can be made.
    pub fn learn_certificate(&mut self, request: Request, issued: Result<KeyPair, String>) {
        let read = |pair| Credential::read(pair).ok_or_else(|| "the new one can't be read".to_owned());
        self.certificates.insert(request, issued.and_then(read));
    }

    /// Answers [`Question::StorageClass`], with the object as the API server returns it.
    pub fn learn_storage_class(&mut self, name: String, class: Option<&Value>) {
        self.expandable_classes
            .insert(name, class.is_some_and(|class| class["allowVolumeExpansion"] == true));
    }

    /// Answers [`Question::Volume`].
    pub fn learn_volume(&mut self, name: String, volume: Option<Volume>) {
        self.volumes.insert(name, volume);
    }

    /// Answers [`Question::AllVolumes`].
    pub fn learn_all_volumes(&mut self, volumes: Vec<Volume>) {
        self.all_volumes = Some(volumes);
    }

    /// Answers [`Question::Node`].
    pub fn learn_node(&mut self, query: NodeQuery, node: Option<Node>) {
        self.nodes.insert(query, node);
    }

    /// Adds the PersistentVolumes that claims in the cluster's namespace have abandoned.
    pub fn add_released_volumes(&mut self, volumes: impl IntoIterator<Item = Arc<Volume>>) {
        self.released_volumes.extend(volumes);
    }

    /// Answers [`Question::Warning`].
    pub fn learn_warning(&mut self, uid: String, message: Option<String>) {
        self.warnings.insert(uid, message.map(Warning::read));
    }
}
