//! The template of a member's Pod.

use scylla_api::{labels, names};
use scylla_protocol::ring_view;
use scylla_protocol::security::User;
use scylla_protocol::{AGENT_PORT, encode, files};
use serde_json::{Value, json};

use super::desired::{moving_in, with};
use super::settings::{DEFAULT_DNS_POLICY, PodSettings};
use super::tls;
use super::user::{chown_context, container_context, pod_context};
use crate::scylla::image::with_registry;
use crate::scylla::observed::{
    AGENT_CONFIG_KEY, AUTOSCALER_GUARDS, INJECTION_CONTAINER, SCYLLA_CONTAINER, Strings, TOKEN_KEY, items,
};

pub(super) const MEMBER_POD: (&str, &str) = (labels::POD_TYPE, "scylladb-node");

const SIDECAR: &str = "/mnt/shared/node-sidecar";
const SHUTDOWN_SECONDS: i64 = 900;
/// A container that has failed its liveness probe answers nothing, so it has no drain to finish.
const HUNG_SHUTDOWN_SECONDS: i64 = 30;
const SCYLLA_PORTS: [(&str, i32); 8] = [
    ("intra-node", 7000),
    ("tls-intra-node", 7001),
    ("cql", 9042),
    ("cql-ssl", 9142),
    ("jmx", 7199),
    ("prometheus", 9180),
    ("node-exporter", 9100),
    ("thrift", 9160),
];

/// What never changes about a rack.
pub(super) struct RackNames<'a> {
    pub cluster: &'a str,
    pub rack: &'a str,
    pub set: &'a str,
}

impl PodSettings<'_> {
    /// Its init containers lack the sidecar's image.
    pub(super) fn template(&self, names: &RackNames, own_labels: &Strings) -> Value {
        let mut metadata = self.metadata.cloned().unwrap_or_default();
        metadata.labels.extend(own_labels.clone());
        let scraping = [("prometheus.io/scrape", "true"), ("prometheus.io/port", "9180")];
        let mut annotations = with(with(Strings::new(), scraping), AUTOSCALER_GUARDS);
        annotations.extend(metadata.annotations);
        annotations.insert(labels::POD_SETTINGS.to_owned(), self.fingerprint().to_string());
        annotations.extend(encode(&self.security()).map(|stage| (labels::SECURITY.to_owned(), stage)));
        let annotations = with(
            annotations,
            self.redeployment_reason.map(|reason| (labels::FORCE_REDEPLOYMENT_REASON, reason)),
        );

        let placement = self.placement.cloned().unwrap_or_default();
        let (certificates, certificate_mounts): (Vec<_>, Vec<_>) = tls::volumes(names.cluster, self)
            .into_iter()
            .map(|(volume, path)| (volume.clone(), mount(volume["name"].as_str().unwrap_or_default(), path)))
            .unzip();
        let spec = json!({
            "serviceAccountName": names::member_account(names.cluster),
            "securityContext": pod_context(self.security().user, &self.pod_security),
            "terminationGracePeriodSeconds": SHUTDOWN_SECONDS + i64::from(self.linger_seconds),
            // Each member's Service would add dozens of variables to every container.
            "enableServiceLinks": false,
            "hostNetwork": self.host_network.then_some(true),
            "dnsPolicy": self.dns_policy.unwrap_or(DEFAULT_DNS_POLICY),
            "imagePullSecrets": unless_empty(items(&self.pull_secrets)),
            "readinessGates": unless_empty(items(&self.readiness_gates)),
            "priorityClassName": self.priority_class,
            "affinity": {
                "nodeAffinity": placement.node_affinity,
                "podAffinity": placement.pod_affinity,
                "podAntiAffinity": placement.pod_anti_affinity,
            },
            "tolerations": unless_empty(&placement.tolerations),
            "topologySpreadConstraints": unless_empty(&placement.topology_spread_constraints),
        });
        let containers =
            vec![self.scylla_container(names.cluster, &certificate_mounts), self.agent_container()];
        let storage = self.storage_volumes().into_iter().map(|(volume, _)| volume);
        let volumes = own_volumes(names).into_iter().chain(certificates).chain(storage);
        let volumes = volumes.chain(items(&self.volumes).iter().cloned());
        let lists = [
            ("initContainers", Value::Array(self.init_containers())),
            ("containers", Value::Array(containers)),
            ("volumes", volumes.collect()),
        ];
        let template = json!({"metadata": {"labels": metadata.labels, "annotations": annotations}});
        moving_in(template, [("spec", moving_in(spec, lists))])
    }

    /// Equal requests and limits leave the Pod's QoS class to the other containers.
    fn init_resources(&self) -> Value {
        let size = json!({"cpu": "50m", "memory": "100Mi"});
        or(&self.sidecar_resources, json!({"requests": size, "limits": size}))
    }

    fn init_containers(&self) -> Vec<Value> {
        let container = |name: &str, args: Value, security: &Value, mounts: Value| {
            json!({
                "name": name,
                "imagePullPolicy": "IfNotPresent",
                "args": args,
                "resources": self.init_resources(),
                "securityContext": security,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": mounts,
            })
        };
        let mounts = json!([
            {"name": "shared", "mountPath": files::SHARED_DIR},
            {"name": "operator-pinned", "mountPath": files::PINNED_DIR},
            mount("operator-config", files::MANAGED_DIR),
            mount("operator-user-config", files::USER_DIR),
            mount("operator-agent-config", files::AGENT_DIR),
        ]);
        let security = container_context(self.security().user, &self.sidecar_security);
        let mut containers =
            vec![container(INJECTION_CONTAINER, json!(["install", SIDECAR]), &security, mounts)];
        if self.security().user == User::Chown {
            // The config may have put some of the data on the rack's own volumes.
            let mounts = all_mounts(&[], &self.mounts);
            let args = [json!("chown"), json!(self.user_id.to_string()), json!("--")].into_iter();
            let args = args.chain(self.flags.iter().map(|flag| json!(flag))).collect();
            containers.push(container("chown", args, &chown_context(), mounts.into()));
        }
        if !self.sysctls.is_empty() {
            // Kubernetes would take `$(NAME)` for a variable.
            let settings = self.sysctls.iter().map(|setting| setting.replace('$', "$$"));
            let args = ["sysctl".to_owned()].into_iter().chain(settings).collect();
            let as_root = json!({"privileged": true, "runAsUser": 0, "runAsNonRoot": false});
            containers.push(container("sysctl-buddy", args, &as_root, Value::Null));
        }
        containers
    }

    fn scylla_container(&self, cluster: &str, certificate_mounts: &[Value]) -> Value {
        let has_own_cpus =
            [&self.resources, &self.agent_resources, &self.init_resources()].into_iter().all(is_guaranteed);
        let mut command = vec![SIDECAR.to_owned(), "run".to_owned(), format!("--cluster={cluster}")];
        command.extend(encode(&self.security()).map(|stage| format!("--security={stage}")));
        command.extend(self.developer_mode.then(|| "--developer-mode".to_owned()));
        command.extend(has_own_cpus.then(|| "--dedicated-cpus".to_owned()));
        command
            .extend((self.linger_seconds > 0).then(|| format!("--linger-seconds={}", self.linger_seconds)));
        command.push("--".to_owned());
        command.extend_from_slice(&self.flags);

        let from_pod = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let probe = |path, period, failures| {
            let target = json!({"path": path, "port": ring_view::PORT});
            json!({"httpGet": target, "periodSeconds": period, "timeoutSeconds": 10, "failureThreshold": failures})
        };
        let mut liveness = probe("/healthz", 10, 12);
        liveness["terminationGracePeriodSeconds"] = HUNG_SHUTDOWN_SECONDS.into();
        let ports =
            SCYLLA_PORTS.into_iter().chain(self.alternator.iter().flat_map(|alternator| alternator.ports()));
        let own = [
            mount("operator-user-config", files::USER_DIR),
            mount("operator-superuser", files::SUPERUSER_DIR),
            json!({"name": "operator-home", "mountPath": files::RUN_DIR}),
        ];
        let mounts = [&own, certificate_mounts, self.tmp_mount("scylla", &self.mounts).as_slice()].concat();
        let security = match self.security().user {
            User::Root => or(&self.security, json!({"capabilities": {"add": ["SYS_NICE"]}})),
            user => container_context(user, &self.security),
        };
        let container = json!({
            "name": SCYLLA_CONTAINER,
            "image": with_registry(&self.image.0),
            "imagePullPolicy": "IfNotPresent",
            "command": command,
            "env": [
                from_pod("POD_NAME", "metadata.name"),
                from_pod("POD_NAMESPACE", "metadata.namespace"),
                from_pod("POD_UID", "metadata.uid"),
                from_pod("NODE_NAME", "spec.nodeName"),
                {"name": "CPU_COUNT", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1"}}},
                // For ScyllaDB, and for the tools that people run beside it.
                {"name": "HOME", "value": files::RUN_DIR},
                {"name": "SCYLLA_CONF", "value": files::CONF_DIR},
            ],
            "resources": self.resources,
            "securityContext": security,
            // No start-up probe: the sidecar counts a booting node as live for as long as it takes.
            "livenessProbe": liveness,
            "readinessProbe": probe("/readyz", 2, 2),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let ports = ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect();
        moving_in(container, [("ports", ports), ("volumeMounts", all_mounts(&mounts, &self.mounts).into())])
    }

    /// For a container whose root filesystem is read-only, unless the user has mounted their own.
    fn tmp_mount(&self, folder: &str, users: &Value) -> Option<Value> {
        let is_needed = self.security().user != User::Root
            && items(users).iter().all(|mount| mount["mountPath"] != "/tmp");
        is_needed.then(|| json!({"name": "operator-tmp", "mountPath": "/tmp", "subPath": folder}))
    }

    /// Each with its mount. A member starts without the Secret, since only its backups need that.
    fn storage_volumes(&self) -> Vec<(Value, Value)> {
        let Some(storage) = &self.storage else { return Vec::new() };
        let (config, credentials) = ("operator-storage", "operator-storage-credentials");
        let secret = storage.credentials_secret.iter().map(|name| {
            let volume = json!({"name": credentials, "secret": {"secretName": name, "optional": true}});
            (volume, mount(credentials, files::STORAGE_CREDENTIALS_DIR))
        });
        let in_memory = json!({"name": config, "emptyDir": {"medium": "Memory"}});
        secret.chain([(in_memory, json!({"name": config, "mountPath": files::STORAGE_DIR}))]).collect()
    }

    fn agent_container(&self) -> Value {
        let mut command = vec![SIDECAR.to_owned(), "agent".to_owned()];
        // Kubernetes would take `$(NAME)` for a variable.
        let storage = self.storage.as_ref().and_then(encode).map(|storage| storage.replace('$', "$$"));
        command.extend(storage.map(|storage| format!("--storage={storage}")));
        let mut mounts = vec![
            mount("operator-agent-config", files::AGENT_DIR),
            mount("operator-pinned", files::PINNED_DIR),
        ];
        mounts.extend(self.tmp_mount("agent", &self.agent_mounts));
        mounts.extend(self.storage_volumes().into_iter().map(|(_, mount)| mount));
        json!({
            "name": "scylla-manager-agent",
            "image": with_registry(&self.agent_image),
            "imagePullPolicy": "IfNotPresent",
            "command": command,
            "ports": [{"name": "agent-rest-api", "containerPort": AGENT_PORT}],
            "resources": self.agent_resources,
            "securityContext": container_context(self.security().user, &self.agent_security),
            // Patient, so that agents restarting for a new token take no database out of service.
            // The agent logs a TLS error for each probe that only connects.
            "readinessProbe": {
                "httpGet": {"scheme": "HTTPS", "path": "/ping", "port": AGENT_PORT},
                "periodSeconds": 2,
                "timeoutSeconds": 5,
                "failureThreshold": 30,
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": all_mounts(&mounts, &self.agent_mounts),
        })
    }
}

fn own_volumes(&RackNames { cluster, rack, set }: &RackNames) -> Vec<Value> {
    let copy = names::user_config_copy(set);
    let file = |name: &str, key, path| json!({"name": name, "items": [{"key": key, "path": path}]});
    let user_agent_config = json!({"name": copy, "optional": true, "items": [
        {"key": AGENT_CONFIG_KEY, "path": files::AGENT_USER_CONFIG},
        {"key": files::CONFIG_MEANING, "path": files::CONFIG_MEANING},
    ]});
    vec![
        json!({"name": "shared", "emptyDir": {}}),
        json!({"name": "operator-pinned", "emptyDir": {"medium": "Memory"}}),
        json!({"name": "operator-home", "emptyDir": {"medium": "Memory"}}),
        json!({"name": "operator-tmp", "emptyDir": {}}),
        json!({"name": "operator-superuser", "secret": {"secretName": names::applied_superuser(cluster), "optional": true}}),
        json!({"name": "operator-config", "projected": {"sources": [
            {"configMap": file(&names::managed_config(cluster), files::MANAGED_CONFIG, files::MANAGED_CONFIG)},
            {"configMap": {"name": names::snitch_config(cluster, rack)}},
        ]}}),
        json!({"name": "operator-user-config", "configMap": {"name": copy, "optional": true}}),
        json!({"name": "operator-agent-config", "projected": {"sources": [
            {"configMap": file(&names::managed_agent_config(cluster), AGENT_CONFIG_KEY, files::AGENT_MANAGED_CONFIG)},
            {"secret": user_agent_config},
            {"secret": file(&names::auth_token(cluster), TOKEN_KEY, files::AGENT_TOKEN)},
        ]}}),
    ]
}

fn or(users: &Value, default: Value) -> Value {
    if users.is_null() { default } else { users.clone() }
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

fn mount(name: &str, path: &str) -> Value {
    json!({"name": name, "mountPath": path, "readOnly": true})
}

fn all_mounts(ours: &[Value], users: &Value) -> Vec<Value> {
    let common = [json!({"name": "data", "mountPath": files::DATA_DIR}), mount("shared", files::SHARED_DIR)];
    [&common, ours, items(users)].concat()
}

/// Kubernetes' rule for the Guaranteed QoS class, on canonical amounts. A missing request is the limit.
fn is_guaranteed(requirements: &Value) -> bool {
    ["cpu", "memory"].into_iter().all(|resource| {
        let (request, limit) = (&requirements["requests"][resource], &requirements["limits"][resource]);
        !limit.is_null() && (request.is_null() || request == limit)
    })
}
