//! The Pod that keeps autoscalers from a stopped member's Node.

use scylla_api::json::drop_nulls;
use scylla_api::v1::Rack;
use scylla_api::{labels, names};
use serde_json::json;

use super::desired::{DesiredObjects, with};
use super::user::{restricted_container, restricted_pod};
use crate::scylla::observed::{AUTOSCALER_GUARDS, FIELD_MANAGER, NODE_GUARD, Strings};
use crate::scylla::{CLUSTER, Image, Kind, Manifest};

impl DesiredObjects<'_> {
    /// It names the member's claim, which has it scheduled where the volume is, and does not mount it.
    pub fn node_guard(&self, rack: &Rack, member: &str, image: &str) -> Manifest {
        let mut metadata = self.cluster.metadata_of_owned(CLUSTER);
        // Without the cluster's other labels, its Services and its disruption budget don't select it.
        metadata["labels"] = json!({
            "app.kubernetes.io/managed-by": "scylla-operator",
            labels::CLUSTER: self.name(),
            labels::POD_TYPE: NODE_GUARD,
        });
        metadata["annotations"] = json!(with(Strings::new(), AUTOSCALER_GUARDS));
        let size = json!({"cpu": "10m", "memory": "32Mi"});
        let container = json!({
            "name": NODE_GUARD,
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["pause"],
            "resources": {"requests": size, "limits": size},
            "securityContext": restricted_container(),
        });
        let members_image = Image::of(self.spec);
        let settings = self.pod_settings(rack, &members_image, Default::default(), Default::default());
        let mut pod = json!({"metadata": metadata, "spec": {
            "serviceAccountName": names::member_account(self.name()),
            "securityContext": restricted_pod(),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            // It has nothing to finish, and on a dead Node it would hold the claim.
            "terminationGracePeriodSeconds": 0,
            "imagePullSecrets": settings.pull_secrets,
            "priorityClassName": settings.priority_class,
            "tolerations": settings.placement.map(|placement| &placement.tolerations),
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": names::claim(member)}}],
        }});
        drop_nulls(&mut pod);
        Manifest::new(Kind::Pod.named(names::node_guard(member)), pod, FIELD_MANAGER)
    }
}
