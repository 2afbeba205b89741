//! The ScyllaCluster that tests start from.

use serde_json::{Value, json};

use super::settings;

pub const OPT_OUT: &str = "scylla-operator.scylladb.com/disable-global-scylladb-manager-integration";

/// A small cluster in the datacenter `dc`, so its members are `<name>-dc-<rack>-<ordinal>`.
/// It opts out of Manager, whose controller would add a status write at a time of its own.
pub fn cluster_manifest(name: &str, racks: &[(&str, i32)]) -> Value {
    let settings = settings();
    let tiny = json!({"cpu": "1m", "memory": "8Mi"});
    let racks = racks.iter().map(|(rack, members)| {
        json!({
            "name": rack,
            "members": members,
            "storage": {"capacity": "1Gi"},
            "resources": {
                "requests": tiny,
                "limits": {"cpu": settings.member_cpu, "memory": settings.member_memory},
            },
            "agentResources": {"requests": tiny},
        })
    });
    json!({
        "apiVersion": "scylla.scylladb.com/v1",
        "kind": "ScyllaCluster",
        "metadata": {"name": name, "annotations": {OPT_OUT: "true"}},
        "spec": {
            "repository": settings.scylla_repository,
            "version": settings.scylla_version,
            "agentRepository": settings.agent_repository,
            "agentVersion": settings.agent_version,
            "developerMode": true,
            "scyllaArgs": settings.scylla_args,
            "minReadySeconds": 0,
            "minTerminationGracePeriodSeconds": 0,
            "datacenter": {"name": "dc", "racks": racks.collect::<Vec<_>>()},
        },
    })
}

/// The `spec.security` with no passwords and no encryption between members.
pub fn open_security() -> Value {
    json!({"authentication": "None", "internodeEncryption": "None"})
}

/// A rack of a manifest, to edit.
pub fn rack(manifest: &mut Value, index: usize) -> &mut Value {
    &mut manifest["spec"]["datacenter"]["racks"][index]
}

/// The `scyllaArgs` of every test, and `more`.
pub fn scylla_args(more: &str) -> Value {
    format!("{} {more}", settings().scylla_args).into()
}
