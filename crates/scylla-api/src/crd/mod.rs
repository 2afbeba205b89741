//! The CRD's schema: what the types derive, with defaults, bounds and CEL rules laid over it.

mod cel;
mod rules;
mod shape;
mod tree;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::v1::ScyllaCluster;
use crate::v1alpha1::{
    NodeConfig, NodeConfigSpec, NodeConfigStatus, ScyllaBackup, ScyllaBackupSpec, ScyllaBackupStatus,
    ScyllaDBManagerTask, ScyllaDBManagerTaskSpec, ScyllaDBManagerTaskStatus, ScyllaDBMonitoring,
    ScyllaDBMonitoringSpec, ScyllaDBMonitoringStatus, ScyllaKeyspace, ScyllaKeyspaceSpec,
    ScyllaKeyspaceStatus, ScyllaOperatorConfig, ScyllaOperatorConfigSpec, ScyllaRestore, ScyllaRestoreSpec,
    ScyllaRestoreStatus, ScyllaRole, ScyllaRoleSpec, ScyllaRoleStatus,
};
use shape::build_small;

/// Written out so that each kind's `crd()` is the one, complete CRD.
macro_rules! schema {
    ($kind:ident, $shape:expr, $add_rules:expr) => {
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let mut tree = $shape;
                $add_rules(&mut tree);
                tree.into_schema()
            }
        }
    };
}

schema!(ScyllaCluster, shape::build(), rules::add);
schema!(
    ScyllaRole,
    build_small::<ScyllaRoleSpec, ScyllaRoleStatus>(
        "A role in a ScyllaCluster, and the Secret that an application logs in with.",
        "role"
    ),
    rules::schema::add_for_role
);
schema!(
    ScyllaKeyspace,
    build_small::<ScyllaKeyspaceSpec, ScyllaKeyspaceStatus>(
        "A keyspace in a ScyllaCluster, and its replication.",
        "keyspace"
    ),
    rules::schema::add_for_keyspace
);
schema!(
    ScyllaBackup,
    build_small::<ScyllaBackupSpec, ScyllaBackupStatus>(
        "One backup of a ScyllaCluster, taken now.",
        "backup"
    ),
    rules::backups::add_for_backup
);
schema!(
    ScyllaRestore,
    build_small::<ScyllaRestoreSpec, ScyllaRestoreStatus>(
        "One restore of a snapshot into a ScyllaCluster.",
        "restore"
    ),
    rules::backups::add_for_restore
);
schema!(
    ScyllaDBManagerTask,
    build_small::<ScyllaDBManagerTaskSpec, ScyllaDBManagerTaskStatus>(
        "A backup or a repair that Scylla Manager runs on a schedule.",
        "task"
    ),
    rules::tasks::add_for_manager_task
);
schema!(
    NodeConfig,
    build_small::<NodeConfigSpec, NodeConfigStatus>(
        "The disks, kernel settings and tuning of the Nodes that ScyllaDB runs on.",
        "NodeConfig"
    ),
    rules::node_config::add
);
schema!(
    ScyllaDBMonitoring,
    build_small::<ScyllaDBMonitoringSpec, ScyllaDBMonitoringStatus>(
        "Scraping, alerts and a dashboard for ScyllaClusters.",
        "ScyllaDBMonitoring"
    ),
    rules::monitoring::add
);
schema!(
    ScyllaOperatorConfig,
    shape::build_without_status::<ScyllaOperatorConfigSpec>(
        "Images and the cluster domain, for the whole installation."
    ),
    rules::node_config::add_for_operator_config
);

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use serde_json::{Value, json};

    use super::*;

    fn schema() -> Value {
        json!(ScyllaCluster::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
    }

    #[test]
    fn the_crd_leaves_room_in_a_client_side_apply() {
        // kubectl keeps a copy in an annotation, and annotations may hold 256 KiB.
        let bytes = json!(ScyllaCluster::crd()).to_string().len();
        assert!(bytes < 128 * 1024, "the CRD has {bytes} bytes");
    }

    #[test]
    fn two_controllers_can_share_the_status() {
        let mut status = schema()["properties"]["status"].take();
        let conditions = status["properties"]["conditions"].take();
        assert_eq!(conditions["x-kubernetes-list-type"], "map");
        assert_eq!(conditions["x-kubernetes-list-map-keys"], json!(["type"]));
        let rest = status["properties"].to_string();
        for keyword in ["\"default\":", "\"required\":", "\"atomic\""] {
            assert!(!rest.contains(keyword), "status has {keyword}");
        }
    }

    #[test]
    fn empty_values_of_the_types_are_not_schema_defaults() {
        let schema = schema();
        let spec = &schema["properties"]["spec"]["properties"];
        assert_eq!(spec["agentVersion"]["default"], "latest");
        for field in ["version", "developerMode", "datacenter", "network", "backups"] {
            assert_eq!(spec[field].get("default"), None, "{field}");
        }
    }
}
