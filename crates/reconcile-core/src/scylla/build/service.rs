//! Services and the disruption budget.

use scylla_api::{labels, names};
use serde_json::{Value, json};

use super::pod::MEMBER_POD;
use super::{Blueprint, with};
use crate::scylla::{Kind, Manifest};

const PORTS: [(&str, u16); 12] = [
    ("inter-node-communication", 7000),
    ("ssl-inter-node-communication", 7001),
    ("cql", 9042),
    ("cql-ssl", 9142),
    ("cql-shard-aware", 19042),
    ("cql-ssl-shard-aware", 19142),
    ("jmx-monitoring", 7199),
    ("agent-api", 10001),
    ("prometheus", 9180),
    ("agent-prometheus", 5090),
    ("node-exporter", 9100),
    ("thrift", 9160),
];

fn ports() -> Value {
    PORTS.iter().map(|(name, port)| json!({"name": name, "port": port})).collect()
}

impl Blueprint<'_> {
    pub fn client_service(&self) -> Manifest {
        let spec = json!({"type": "ClusterIP", "ipFamilies": ["IPv4"], "selector": with(self.cluster_labels(), [MEMBER_POD]), "ports": ports()});
        let labels = with(self.cluster_labels(), [(labels::SERVICE_TYPE, "identity")]);
        self.object(Kind::Service, names::client_service(self.name()), labels, json!({"spec": spec}))
    }

    pub fn member_service(&self, rack: &str, member: &str) -> Manifest {
        let spec = json!({
            "type": "ClusterIP",
            "ipFamilies": ["IPv4"],
            "selector": {"statefulset.kubernetes.io/pod-name": member},
            // Peers must reach a node for it to become ready.
            "publishNotReadyAddresses": true,
            "ports": ports(),
        });
        let labels = with(self.rack_labels(rack), [(labels::SERVICE_TYPE, "member")]);
        self.object(Kind::Service, member.to_owned(), labels, json!({"spec": spec}))
    }

    pub fn disruption_budget(&self) -> Manifest {
        let spec = json!({
            "maxUnavailable": 1,
            "selector": {
                "matchLabels": self.cluster_labels(),
                "matchExpressions": [{"key": "batch.kubernetes.io/job-name", "operator": "DoesNotExist"}],
            },
        });
        self.object(
            Kind::PodDisruptionBudget,
            self.name().to_owned(),
            self.cluster_labels(),
            json!({"spec": spec}),
        )
    }
}
