//! The CRD's schema: what the types derive, with defaults, bounds and CEL rules laid over it.

mod cel;
mod rules;
mod shape;
mod tree;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::v1::ScyllaCluster;
use crate::v1alpha1::{
    ScyllaKeyspace, ScyllaKeyspaceSpec, ScyllaKeyspaceStatus, ScyllaRole, ScyllaRoleSpec, ScyllaRoleStatus,
};

// Written out so that `ScyllaCluster::crd()` is the one, complete CRD.
impl JsonSchema for ScyllaCluster {
    fn schema_name() -> Cow<'static, str> {
        "ScyllaCluster".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut tree = shape::build();
        rules::add(&mut tree);
        tree.into_schema()
    }
}

impl JsonSchema for ScyllaRole {
    fn schema_name() -> Cow<'static, str> {
        "ScyllaRole".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "A role in a ScyllaCluster, and the Secret that an application logs in with.";
        let mut tree = shape::build_small::<ScyllaRoleSpec, ScyllaRoleStatus>(description, "role");
        rules::schema::add_for_role(&mut tree);
        tree.into_schema()
    }
}

impl JsonSchema for ScyllaKeyspace {
    fn schema_name() -> Cow<'static, str> {
        "ScyllaKeyspace".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "A keyspace in a ScyllaCluster, and its replication.";
        let mut tree =
            shape::build_small::<ScyllaKeyspaceSpec, ScyllaKeyspaceStatus>(description, "keyspace");
        rules::schema::add_for_keyspace(&mut tree);
        tree.into_schema()
    }
}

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
