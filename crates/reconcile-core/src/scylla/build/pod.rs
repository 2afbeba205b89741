//! The template of a member's Pod.

use scylla_api::v1::Rack;
use scylla_api::{labels, names};
use serde_json::{Value, json};

use super::config::{AGENT_CONFIG_KEY, TOKEN_KEY};
use super::stateful_set::canonical_quantity;
use super::{Blueprint, unless_empty, with};
use crate::scylla::node::files;
use crate::scylla::observed::Strings;
use crate::scylla::view;

pub(crate) const SCYLLA_CONTAINER: &str = "scylla";
pub(crate) const INJECTION_CONTAINER: &str = "sidecar-injection";
pub(super) const MEMBER_POD: (&str, &str) = (labels::POD_TYPE, "scylladb-node");

const SHARED_DIR: &str = "/mnt/shared";
const SIDECAR: &str = "/mnt/shared/node-sidecar";
const AGENT_PORT: u16 = 10001;
const SCYLLA_PORTS: [(&str, u16); 8] = [
    ("intra-node", 7000),
    ("tls-intra-node", 7001),
    ("cql", 9042),
    ("cql-ssl", 9142),
    ("jmx", 7199),
    ("prometheus", 9180),
    ("node-exporter", 9100),
    ("thrift", 9160),
];

impl Blueprint<'_> {
    pub(super) fn pod_labels(&self, rack: &Rack, rack_ordinal: u32) -> Strings {
        let (ordinal, version) = (rack_ordinal.to_string(), version_label(&self.spec.version));
        with(
            self.rack_labels(&rack.name),
            [MEMBER_POD, (labels::RACK_ORDINAL, &ordinal), (labels::SCYLLA_VERSION, &version)],
        )
    }

    /// Lacks the sidecar's image, and takes nothing from the ScyllaCluster's own metadata: a change
    /// to either must not make Pods outdated.
    pub(super) fn pod_template(&self, rack: &Rack, own_labels: &Strings) -> Value {
        let mut metadata = self.spec.pod_metadata.clone().unwrap_or_default();
        metadata.labels.extend(own_labels.clone());
        let mut annotations =
            with(Strings::new(), [("prometheus.io/scrape", "true"), ("prometheus.io/port", "9180")]);
        annotations.extend(metadata.annotations);
        let reason = self.spec.force_redeployment_reason.as_deref().filter(|reason| !reason.is_empty());
        let annotations = with(annotations, reason.map(|reason| (labels::FORCE_REDEPLOYMENT_REASON, reason)));

        let placement = rack.placement.clone().unwrap_or_default();
        json!({
            "metadata": {"labels": metadata.labels, "annotations": annotations},
            "spec": {
                "serviceAccountName": names::member_account(self.name()),
                // The official image writes under /etc as it starts, and existing data is root's.
                "securityContext": {"runAsUser": 0, "runAsGroup": 0},
                "terminationGracePeriodSeconds": 900,
                // Each member's Service would add dozens of variables to every container.
                "enableServiceLinks": false,
                "dnsPolicy": self.spec.network.dns_policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("ClusterFirstWithHostNet"),
                "imagePullSecrets": unless_empty(&self.spec.image_pull_secrets),
                "affinity": {
                    "nodeAffinity": placement.node_affinity,
                    "podAffinity": placement.pod_affinity,
                    "podAntiAffinity": placement.pod_anti_affinity,
                },
                "tolerations": unless_empty(&placement.tolerations),
                "initContainers": [injection_container()],
                "containers": [self.scylla_container(rack), self.agent_container(rack)],
                "volumes": self.volumes(rack),
            },
        })
    }

    fn scylla_container(&self, rack: &Rack) -> Value {
        let (own, agent) = (resources(json!(rack.resources)), resources(json!(rack.agent_resources)));
        let mut command = vec![SIDECAR.to_owned(), "run".to_owned(), format!("--cluster={}", self.name())];
        command.extend(self.spec.developer_mode.then(|| "--developer-mode".to_owned()));
        command.extend((is_guaranteed(&own) && is_guaranteed(&agent)).then(|| "--dedicated-cpus".to_owned()));
        command.push("--".to_owned());
        command.extend(self.flags.iter().map(ToString::to_string));

        let from_pod = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let probe = |path, period, failures| {
            let target = json!({"path": path, "port": view::PORT});
            json!({"httpGet": target, "periodSeconds": period, "timeoutSeconds": 10, "failureThreshold": failures})
        };
        let mounts =
            [mount("operator-config", files::MANAGED_DIR), mount("operator-user-config", files::USER_DIR)];
        json!({
            "name": SCYLLA_CONTAINER,
            "image": format!("{}:{}", self.spec.repository, self.spec.version),
            "imagePullPolicy": "IfNotPresent",
            "command": command,
            "env": [
                from_pod("POD_NAME", "metadata.name"),
                from_pod("POD_NAMESPACE", "metadata.namespace"),
                from_pod("POD_UID", "metadata.uid"),
                {"name": "CPU_COUNT", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1"}}},
            ],
            "ports": SCYLLA_PORTS.map(|(name, port)| json!({"name": name, "containerPort": port})),
            "resources": own,
            "securityContext": {"capabilities": {"add": ["SYS_NICE"]}},
            // No start-up probe: the sidecar counts a booting node as live for as long as it takes.
            "livenessProbe": probe("/healthz", 10, 12),
            "readinessProbe": probe("/readyz", 2, 2),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": all_mounts(&mounts, json!(rack.volume_mounts)),
        })
    }

    fn agent_container(&self, rack: &Rack) -> Value {
        let mounts = [mount("operator-agent-config", files::AGENT_DIR)];
        json!({
            "name": "scylla-manager-agent",
            "image": format!("{}:{}", self.spec.agent_repository, self.spec.agent_version),
            "imagePullPolicy": "IfNotPresent",
            "command": [SIDECAR, "agent"],
            "ports": [{"name": "agent-rest-api", "containerPort": AGENT_PORT}],
            "resources": resources(json!(rack.agent_resources)),
            // Patient, so that agents restarting for a new token take no database out of service.
            "readinessProbe": {"tcpSocket": {"port": AGENT_PORT}, "periodSeconds": 2, "failureThreshold": 30},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": all_mounts(&mounts, json!(rack.agent_volume_mounts)),
        })
    }

    fn volumes(&self, rack: &Rack) -> Vec<Value> {
        let copy = names::user_config_copy(&self.stateful_set_name(rack));
        let file = |name: &str, key, path| json!({"name": name, "items": [{"key": key, "path": path}]});
        let mut user_agent_config = file(&copy, AGENT_CONFIG_KEY, files::AGENT_USER_CONFIG);
        user_agent_config["optional"] = true.into();
        let mut volumes = vec![
            json!({"name": "shared", "emptyDir": {}}),
            json!({"name": "operator-config", "projected": {"sources": [
                {"configMap": file(&names::managed_config(self.name()), files::MANAGED_CONFIG, files::MANAGED_CONFIG)},
                {"configMap": {"name": names::snitch_config(self.name(), &rack.name)}},
            ]}}),
            json!({"name": "operator-user-config", "configMap": {"name": copy, "optional": true}}),
            json!({"name": "operator-agent-config", "projected": {"sources": [
                {"configMap": file(&names::managed_agent_config(self.name()), AGENT_CONFIG_KEY, files::AGENT_MANAGED_CONFIG)},
                {"secret": user_agent_config},
                {"secret": file(&names::auth_token(self.name()), TOKEN_KEY, files::AGENT_TOKEN)},
            ]}}),
        ];
        volumes.extend(rack.volumes.iter().map(|volume| json!(volume)));
        volumes
    }
}

fn injection_container() -> Value {
    // Equal requests and limits leave the Pod's QoS class to the user's containers.
    let size = json!({"cpu": "50m", "memory": "100Mi"});
    json!({
        "name": INJECTION_CONTAINER,
        "imagePullPolicy": "IfNotPresent",
        "args": ["install", SIDECAR],
        "resources": {"requests": size, "limits": size},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "shared", "mountPath": SHARED_DIR}],
    })
}

fn mount(name: &str, path: &str) -> Value {
    json!({"name": name, "mountPath": path, "readOnly": true})
}

fn all_mounts(ours: &[Value], users: Value) -> Vec<Value> {
    let mut mounts = vec![json!({"name": "data", "mountPath": files::DATA_DIR}), mount("shared", SHARED_DIR)];
    mounts.extend_from_slice(ours);
    if let Value::Array(users) = users {
        mounts.extend(users);
    }
    mounts
}

fn resources(mut requirements: Value) -> Value {
    for part in ["requests", "limits"] {
        for amount in requirements
            .get_mut(part)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|map| map.values_mut())
        {
            *amount = canonical_quantity(amount.as_str().unwrap_or_default()).into();
        }
    }
    requirements
}

/// Kubernetes' rule for the Guaranteed QoS class, on canonical amounts. A missing request is the limit.
fn is_guaranteed(requirements: &Value) -> bool {
    ["cpu", "memory"].into_iter().all(|resource| {
        let (request, limit) = (&requirements["requests"][resource], &requirements["limits"][resource]);
        !limit.is_null() && (request.is_null() || request == limit)
    })
}

/// An image tag may have a digest, be longer than a label's value, or end in punctuation.
fn version_label(version: &str) -> String {
    let tag: String =
        version.chars().take_while(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).take(63).collect();
    tag.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}
