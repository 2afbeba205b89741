//! The members' account, and what it may do.

use scylla_api::names;
use scylla_api::v1::BroadcastType;
use serde_json::{Value, json};

use super::desired::DesiredObjects;
use crate::scylla::{Kind, Manifest};

impl DesiredObjects<'_> {
    pub fn service_account(&self) -> Manifest {
        let storage = self.spec.backup_storage.as_ref();
        let annotations =
            storage.map(|storage| storage.service_account_annotations.clone()).unwrap_or_default();
        let name = names::member_account(self.name());
        self.object_with(Kind::ServiceAccount, name, self.cluster_labels(), annotations, json!({}))
    }

    /// Lists every object by name, since RBAC can't select by label.
    pub fn role(&self, members: &[String]) -> Manifest {
        let claims: Vec<_> = members.iter().map(|member| names::claim(member)).collect();
        let broadcasts = [self.spec.nodes_broadcast_type(), self.spec.clients_broadcast_type()];
        let pods = if broadcasts.contains(&BroadcastType::PodIP) { members } else { &[] };
        let rules: Vec<_> = [
            ("configmaps", &[names::managed_config(self.name())][..], &["get"][..]),
            ("services", members, &["get", "list", "watch", "patch"]),
            ("persistentvolumeclaims", &claims, &["get"]),
            ("pods", pods, &["get"]),
        ]
        .into_iter()
        // A rule without names would grant them all.
        .filter(|(_, names, _)| !names.is_empty())
        .map(|(resource, names, verbs)| {
            json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": verbs})
        })
        .collect();
        self.access_object(Kind::Role, json!({"rules": rules}))
    }

    pub fn role_binding(&self, own_name: String) -> Manifest {
        let name = names::member_account(self.name());
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.cluster.namespace}],
        });
        self.object(Kind::RoleBinding, own_name, self.cluster_labels(), binding)
    }

    fn access_object(&self, kind: Kind, body: Value) -> Manifest {
        self.object(kind, names::member_account(self.name()), self.cluster_labels(), body)
    }
}
