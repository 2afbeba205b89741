//! The ports and paths in a member's Pod.

/// The address of ScyllaDB's REST API, which has no authentication. It is the same with IPv6.
pub const API_ADDRESS: &str = "127.0.0.1";
/// The port of that API.
pub const API_PORT: u16 = 10000;
/// The port of the Manager agent, which also passes calls on to that API.
pub const AGENT_PORT: u16 = 10001;

/// CQL's port without TLS, and with it.
pub const CQL_PORT: u16 = 9042;
pub const CQL_TLS_PORT: u16 = 9142;
/// The port that members reach each other at without TLS, and with it.
pub const INTERNODE_PORT: u16 = 7000;
pub const INTERNODE_TLS_PORT: u16 = 7001;

/// Where the Pod template puts things, and the sidecar finds them.
pub mod files {
    /// The data volume.
    pub const DATA_DIR: &str = "/var/lib/scylla";
    /// The sidecar's binary, and the config files as they were when the Pod was made. So an edit reaches
    /// one member at a time.
    pub const SHARED_DIR: &str = "/mnt/shared";
    /// The same for the agent's config, which holds credentials, and so is in memory.
    pub const PINNED_DIR: &str = "/var/run/operator/pinned";
    /// The operator's config files.
    pub const MANAGED_DIR: &str = "/var/run/operator/scylla";
    /// The operator's ScyllaDB settings, in [`MANAGED_DIR`].
    pub const MANAGED_CONFIG: &str = "scylladb-managed-config.yaml";
    /// The datacenter and rack, in [`MANAGED_DIR`] and optionally [`USER_DIR`].
    pub const SNITCH_CONFIG: &str = "cassandra-rackdc.properties";
    /// The user's ConfigMap, where the Go operator has it too.
    pub const USER_DIR: &str = "/mnt/scylla-config";
    /// The user's ScyllaDB settings, in [`USER_DIR`].
    pub const USER_CONFIG: &str = "scylla.yaml";
    /// The fingerprint of the user's config, in [`USER_DIR`] and [`AGENT_DIR`]. A Pod's status tells which it got.
    pub const CONFIG_MEANING: &str = ".operator-meaning";
    /// ScyllaDB's home folder. It holds the superuser's login for `cqlsh`, and so is in memory.
    pub const RUN_DIR: &str = "/var/run/operator/home";
    /// The config files that ScyllaDB reads, in [`RUN_DIR`].
    pub const CONF_DIR: &str = "/var/run/operator/home/conf";
    /// The superuser's `username` and `password`, if the cluster has one.
    pub const SUPERUSER_DIR: &str = "/var/run/operator/superuser";
    /// The certificate that members show each other, and the bundle that they trust it by.
    pub const INTERNODE_DIR: &str = "/var/run/operator/internode";
    /// The bundle that the operator's serving certificate is trusted by.
    pub const SERVING_CA_DIR: &str = "/var/run/operator/serving-ca";
    /// CQL's serving certificate. This path and the next two are the Go operator's, whose Pods read our config for a
    /// while after a takeover.
    pub const SERVING_DIR: &str = "/var/run/secrets/scylla-operator.scylladb.com/scylladb/serving-certs";
    /// The client certificate of `admin`.
    pub const ADMIN_DIR: &str = "/var/run/secrets/scylla-operator.scylladb.com/scylladb/user-admin";
    /// The bundle that clients' certificates are trusted by.
    pub const CLIENT_CA_DIR: &str = "/var/run/configmaps/scylla-operator.scylladb.com/scylladb/client-ca";
    /// The name of a bundle in its folder, and its key in a ConfigMap.
    pub const BUNDLE: &str = "ca-bundle.crt";
    /// The agent's settings for the bucket, which hold its keys, and so are in memory.
    pub const STORAGE_DIR: &str = "/var/run/operator/storage";
    /// The Secret with those keys.
    pub const STORAGE_CREDENTIALS_DIR: &str = "/var/run/operator/storage-credentials";
    /// The agent's config files.
    pub const AGENT_DIR: &str = "/var/run/operator/agent";
    /// The operator's agent settings, in [`AGENT_DIR`].
    pub const AGENT_MANAGED_CONFIG: &str = "managed.yaml";
    /// The user's agent settings, in [`AGENT_DIR`].
    pub const AGENT_USER_CONFIG: &str = "user.yaml";
    /// The agent's token, in [`AGENT_DIR`].
    pub const AGENT_TOKEN: &str = "auth-token.yaml";
}

/// How a container's termination message begins if its sidecar has meant to restart ScyllaDB.
pub const STOPPED_BY_SIDECAR: &str = "ScyllaDB was stopped";
