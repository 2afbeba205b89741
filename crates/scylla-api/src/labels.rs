//! Keys of the labels and annotations that the operator reads and writes.
//!
//! Those of its own bookkeeping are hidden.

/// Label on every object of a cluster: the ScyllaCluster's name.
pub const CLUSTER: &str = "scylla/cluster";
/// Label on a rack's objects: the datacenter's name.
pub const DATACENTER: &str = "scylla/datacenter";
/// Label on a rack's objects: the rack's name.
pub const RACK: &str = "scylla/rack";
/// Label on a StatefulSet and its Pods: the rack's place in the spec when it was created.
pub const RACK_ORDINAL: &str = "scylla/rack-ordinal";
/// Label on a StatefulSet and its Pods: ScyllaDB's image tag.
pub const SCYLLA_VERSION: &str = "scylla/scylla-version";
/// Label on a member's Pod, with the value `scylladb-node`. On a stopped member's guard it is `node-guard`.
pub const POD_TYPE: &str = "scylla-operator.scylladb.com/pod-type";
/// Label on a Service: `member`, or `identity` for the client Service.
pub const SERVICE_TYPE: &str = "scylla-operator.scylladb.com/scylla-service-type";

/// Label on a NodeConfig's DaemonSet and its Pods: the NodeConfig's name.
pub const NODE_CONFIG: &str = "scylla-operator.scylladb.com/node-config-name";
/// Label on every object of a ScyllaDBMonitoring: its name.
pub const MONITORING: &str = "scylla-operator.scylladb.com/scylladbmonitoring-name";

/// Labels that every object of every cluster carries, beside [`CLUSTER`].
#[doc(hidden)]
pub const COMMON: [(&str, &str); 3] = [
    ("app", "scylla"),
    ("app.kubernetes.io/managed-by", "scylla-operator"),
    ("app.kubernetes.io/name", "scylla"),
];
/// Selects the objects of all clusters.
pub const MANAGED_SELECTOR: &str = "app.kubernetes.io/managed-by=scylla-operator,scylla/cluster";

/// Annotation on a ScyllaCluster: `true` keeps it out of Scylla Manager.
pub const MANAGER_OPT_OUT: &str = "scylla-operator.scylladb.com/disable-global-scylladb-manager-integration";
/// Annotation on an applied object: the fingerprint of what was applied.
#[doc(hidden)]
pub const MANAGED_HASH: &str = "scylla-operator.scylladb.com/managed-hash";
/// Annotation on an applied object that a user had made: the cluster never owns or deletes it.
#[doc(hidden)]
pub const MADE_BY_USER: &str = "internal.scylla-operator.scylladb.com/made-by-user";
/// Annotation on a StatefulSet: the fingerprint of its Pod template, the sidecar's image aside.
#[doc(hidden)]
pub const TEMPLATE_HASH: &str = "internal.scylla-operator.scylladb.com/template-hash";
/// Annotation on a StatefulSet: the fingerprint of what its owner had asked for when its template was made.
#[doc(hidden)]
pub const TEMPLATE_BASIS: &str = "internal.scylla-operator.scylladb.com/template-basis";
/// Annotation on a Pod: the fingerprint of the settings that it was made from.
/// On a claim: those that its member was last Ready with.
#[doc(hidden)]
pub const POD_SETTINGS: &str = "internal.scylla-operator.scylladb.com/pod-settings";
/// Annotation on the copy of a user's config: the fingerprint of its settings that can't change in a ring.
#[doc(hidden)]
pub const FIXED_SETTINGS: &str = "internal.scylla-operator.scylladb.com/fixed-settings";
/// Annotation on the copy of a user's config: the fingerprint of what it means.
#[doc(hidden)]
pub const CONFIG_MEANING: &str = "internal.scylla-operator.scylladb.com/config-meaning";
/// Annotation on a cluster's managed ConfigMap: the ScyllaDB image that its StatefulSets are given.
/// On a claim: the one that its member was last Ready with.
#[doc(hidden)]
pub const IMAGE: &str = "internal.scylla-operator.scylladb.com/image";
/// Annotation on a claim: how many shards its member was last Ready with.
#[doc(hidden)]
pub const SHARDS: &str = "internal.scylla-operator.scylladb.com/shards";
/// Annotation on a Pod: the passwords, encryption and user that it runs with, as JSON.
/// On a claim: those that its member last ran with.
#[doc(hidden)]
pub const SECURITY: &str = "internal.scylla-operator.scylladb.com/security";
/// Annotation on a claim: the ID of the user who owns its files. Without it they are root's.
#[doc(hidden)]
pub const FILE_OWNER: &str = "internal.scylla-operator.scylladb.com/file-owner";
/// Annotation on a claim: `true` if a StatefulSet made it, empty, for a member that doesn't run as root.
#[doc(hidden)]
pub const MADE_EMPTY: &str = "internal.scylla-operator.scylladb.com/made-empty";
/// Annotation on the copy of a user's config: what it chooses about security, as JSON.
#[doc(hidden)]
pub const CONFIG_CHOICES: &str = "internal.scylla-operator.scylladb.com/config-choices";
/// Annotation on a claim: what the user's own config has protected its member with, as JSON.
#[doc(hidden)]
pub const PROTECTION: &str = "internal.scylla-operator.scylladb.com/protection";
/// Annotation on the copy of a user's config: its settings that ScyllaDB takes as it runs, as JSON.
#[doc(hidden)]
pub const LIVE_CONFIG: &str = "internal.scylla-operator.scylladb.com/live-config";
/// Annotation on the agents' token: what it takes to connect to CQL, as JSON.
#[doc(hidden)]
pub const CQL_ACCESS: &str = "internal.scylla-operator.scylladb.com/cql-access";
/// Annotation on a role's Secret: `true` once ScyllaDB has been seen to have its password.
#[doc(hidden)]
pub const PASSWORD_IS_SET: &str = "internal.scylla-operator.scylladb.com/password-is-set";
/// Annotation on a role's Secret: the `passwordRotation` that its password was generated for.
#[doc(hidden)]
pub const PASSWORD_ROTATION: &str = "internal.scylla-operator.scylladb.com/password-rotation";
/// Annotation on a ScyllaKeyspace: the repair or cleanup that must follow a change of replication, as JSON.
#[doc(hidden)]
pub const UPKEEP_DUE: &str = "internal.scylla-operator.scylladb.com/upkeep-due";
/// Annotation on a ScyllaKeyspace: how near other datacenters' replicas have come to the spec's numbers, as JSON.
#[doc(hidden)]
pub const NEAREST_REPLICATION: &str = "internal.scylla-operator.scylladb.com/nearest-replication";
/// Annotation on a ScyllaBackup or a ScyllaRestore: how far it has got, as JSON.
#[doc(hidden)]
pub const RUN_RECORD: &str = "internal.scylla-operator.scylladb.com/run-record";
/// Annotation on a claim: `true` once its cluster has the rows of `spec.bootstrap`.
#[doc(hidden)]
pub const BOOTSTRAPPED: &str = "internal.scylla-operator.scylladb.com/bootstrapped";
/// Annotation on a scratch cluster and its ScyllaRestore: the name of the backup that they verify.
pub const VERIFIES: &str = "scylla-operator.scylladb.com/verifies";
/// Annotation on a ScyllaCluster: the other namespaces that may restore its snapshots, with commas between them.
pub const SHARE_BACKUPS_WITH: &str = "scylla-operator.scylladb.com/share-backups-with";
/// Annotation that `kubectl rollout restart` puts on a StatefulSet's Pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// Label on an Ingress: `AnyNode` or `Node`.
pub const INGRESS_TYPE: &str = "scylla-operator.scylladb.com/scylla-ingress-type";
/// Annotation on a Pod: the spec's `forceRedeploymentReason`.
pub const FORCE_REDEPLOYMENT_REASON: &str = "scylla-operator.scylladb.com/force-redeployment-reason";

/// Annotation on a member's Service and claim: its host ID.
pub const HOST_ID: &str = "internal.scylla-operator.scylladb.com/host-id";
/// Annotation beside [`HOST_ID`]: the UID of the claim whose volume holds that host.
#[doc(hidden)]
pub const HOST_VOLUME: &str = "internal.scylla-operator.scylladb.com/host-volume";
/// Annotation beside [`HOST_ID`]: `false` until that host has finished joining.
#[doc(hidden)]
pub const JOINED: &str = "internal.scylla-operator.scylladb.com/node-joined-scylladb-cluster";
/// Annotation beside [`HOST_ID`]: the same host ID again, once that host has left the ring.
#[doc(hidden)]
pub const LEFT_HOST_ID: &str = "internal.scylla-operator.scylladb.com/left-host-id";
/// Annotation on a member's Service: the controller's order to its sidecar, as JSON.
#[doc(hidden)]
pub const ORDER: &str = "internal.scylla-operator.scylladb.com/order";
/// Annotation on a member's Service: when the last order was given.
#[doc(hidden)]
pub const ORDER_TIME: &str = "internal.scylla-operator.scylladb.com/order-time";
/// Annotation on a member's Service: the last order that it could not carry out, as JSON.
#[doc(hidden)]
pub const REFUSAL: &str = "internal.scylla-operator.scylladb.com/refusal";
/// Annotation on a member's Service: the volume that it is giving up for a new one, as JSON.
#[doc(hidden)]
pub const REBUILD: &str = "internal.scylla-operator.scylladb.com/rebuild";
/// Annotation on a member's Service: since when its volume is lost, as JSON.
#[doc(hidden)]
pub const LOST: &str = "internal.scylla-operator.scylladb.com/lost";
/// Annotation on a member's Service: a member has joined since its last cleanup.
#[doc(hidden)]
pub const CLEANUP_DUE: &str = "internal.scylla-operator.scylladb.com/cleanup-due";
/// Annotation on a member's Service: which snapshots of an upgrade it has taken or dropped, as JSON.
#[doc(hidden)]
pub const SNAPSHOTS: &str = "internal.scylla-operator.scylladb.com/snapshots";
/// Annotation on a member's Service: the UID of the ScyllaCluster that last let go of it, for an unfinished change.
#[doc(hidden)]
pub const DISOWNED_BY: &str = "internal.scylla-operator.scylladb.com/disowned-by";
/// Annotation on a member's Service: why its volume can't follow the spec, and the UID of that volume's claim.
#[doc(hidden)]
pub const MOVE: &str = "internal.scylla-operator.scylladb.com/move";
/// Annotation on a claim: the class and size that its StatefulSet asked for, whatever admission made of them.
#[doc(hidden)]
pub const ASKED_STORAGE: &str = "internal.scylla-operator.scylladb.com/asked-storage";
/// Annotation on a member's Service: the ID of a rollout that pauses after its first members, and this is one.
#[doc(hidden)]
pub const CANARY: &str = "internal.scylla-operator.scylladb.com/canary";
/// Annotation on a member's Service: its part in a recovery from a lost majority, as JSON.
#[doc(hidden)]
pub const RECOVERY: &str = "internal.scylla-operator.scylladb.com/recovery";
/// Annotation on a member's Service: a person's request to begin or call off such a recovery, as JSON.
#[doc(hidden)]
pub const RECOVERY_REQUEST: &str = "internal.scylla-operator.scylladb.com/recovery-request";

/// Label that a person puts on a member's Service, with any value: give up this member's volume.
pub const REPLACE: &str = "scylla/replace";
/// Label that a person puts on a member's Service, with its host ID: give it up even if it has a last replica.
pub const ACCEPT_DATA_LOSS: &str = "scylla/accept-data-loss";
/// Label that a person puts on a member's Service, with any value: keep it live and unready.
pub const MAINTENANCE: &str = "scylla/node-maintenance";
/// Annotation on a ScyllaCluster: `true` lets it shrink below a keyspace's replication factor.
pub const ALLOW_UNDER_REPLICATION: &str = "scylla-operator.scylladb.com/allow-under-replication";
/// Annotation on a ScyllaCluster: a `spec.version` that it may go to, although that path is not supported.
pub const ALLOW_UNSUPPORTED_UPGRADE: &str = "scylla-operator.scylladb.com/allow-unsupported-upgrade";
/// Annotation on a ScyllaCluster: `true` lets members restart with fewer shards, which only those without tablets can.
pub const ALLOW_FEWER_SHARDS: &str = "scylla-operator.scylladb.com/allow-fewer-shards";
/// Annotation on a ScyllaCluster: `true` lets passwords or TLS become required while clients without them are connected.
pub const ALLOW_DISCONNECTING_CLIENTS: &str = "scylla-operator.scylladb.com/allow-disconnecting-clients";
/// Annotation on a ScyllaCluster: `true` lets a member leave although its data may not fit on the others.
pub const ALLOW_FILLING_DISKS: &str = "scylla-operator.scylladb.com/allow-filling-disks";
/// Annotation on a ScyllaCluster: the `status.pausedRollout` that may go on.
pub const CONTINUE_ROLLOUT: &str = "scylla-operator.scylladb.com/continue-rollout";
