//! The tables. Each case is a set of edits to a valid cluster, in the form that `edited` takes.

use serde_json::{Value, json};

use super::fixture::{edited, rack};

/// The end of the blamed field's path, and words of the message.
pub type Refusal = (&'static str, &'static str);

fn racks(count: usize) -> Vec<Value> {
    (0..count).map(|index| rack(&format!("rack-{index}"), 0)).collect()
}

fn tasks(count: usize) -> Vec<Value> {
    (0..count).map(|index| json!({"name": format!("task {index}")})).collect()
}

#[rustfmt::skip]
pub fn accepted() -> Vec<Value> {
    vec![
        json!({"spec.datacenter": null}),
        json!({"spec.datacenter": {"name": "", "racks": []}}),
        json!({"spec.version": "latest", "spec.enableParallelNodeOperations": false}),
        json!({"spec.version": "2026.2.0@sha256:0a1b", "spec.enableParallelNodeOperations": true}),
        json!({"spec.version": "2027.1.0-rc1", "spec.enableParallelNodeOperations": true}),
        json!({"spec.membersPerRack": 1000, "spec.rollout": {"pauseAfter": 1, "restartBy": "Rack", "maxSurge": 0}}),
        json!({"spec.decommissionHosts": ["3f2a9c1e-7b4d-4e8a-9c0f-5d6e7f8a9b0c"], "rack.allowMove": true}),
        json!({"spec.minReadySeconds": 0, "spec.genericUpgrade": {}}),
        json!({"spec.paused": true, "spec.stopped": true, "spec.podDisruptionBudget.maxUnavailable": 0}),
        json!({"spec.podDisruptionBudget.maxUnavailable": "25%", "rack.priorityClassName": "db.high"}),
        json!({"rack.podSecurityContext.fsGroup": 7, "rack.securityContext.capabilities.drop": ["ALL"], "rack.sidecarResources.limits.cpu": "0.1"}),
        json!({"rack.name": "r".repeat(46), "rack.members": 0, "rack.agentResources": {}}),
        json!({"rack.storage": {"capacity": "0.5Gi", "storageClassName": ""}, "rack.scyllaConfig": ""}),
        json!({"rack.storage.capacity": "4e10", "rack.resources.limits": {"cpu": "1000m", "memory": "40G"}}),
        json!({"racks": racks(64), "spec.backups": tasks(128), "spec.repairs": tasks(128)}),
        json!({"spec.scyllaArgs": "--rpc-address=:: --listen-address '10.0.0.1' --logger-log-level a=b:c=d"}),
        json!({"spec.scyllaArgs": "--rpc-address 0.0.0.0 --listen-address=fd00::1", "spec.network.ipFamilies": ["IPv6"]}),
        json!({"spec.dnsDomains": ["db.example.com."], "spec.exposeOptions.cql.ingress.ingressClassName": "haproxy"}),
        json!({"spec.exposeOptions": {
            "nodeService": {"type": "Headless"},
            "broadcastOptions": {"nodes": {"type": "PodIP"}, "clients": {"type": "PodIP"}},
        }}),
        json!({"spec.exposeOptions": {
            "nodeService": {"type": "LoadBalancer", "loadBalancerClass": "example.com/lb", "externalTrafficPolicy": "Local"},
            "broadcastOptions": {"clients": {"type": "ServiceLoadBalancerIngress"}},
        }}),
        json!({"spec.alternator": {"port": 0, "insecureEnableHTTP": true, "writeIsolation": "always"}}),
        json!({"spec.alternator.servingCertificate": {"type": "UserManaged", "userManagedOptions": {"secretName": "tls"}}}),
        certificate_for(json!({"additionalDNSNames": ["a.b"], "additionalIPAddresses": ["10.0.0.1", "fd00::1"]})),
        json!({"spec.backups": [{"name": "Every night", "interval": "1d", "startDate": "now"}]}),
        json!({"spec.backups": [{"name": "a", "cron": "0 0 2 * * SAT", "interval": "0s", "timezone": "Asia/Tokyo"}]}),
        json!({"spec.repairs": [{"name": "a", "cron": "@every 6h", "intensity": "0.5"}, {"name": "b", "cron": "@weekly"}]}),
    ]
}

fn certificate_for(hosts: Value) -> Value {
    json!({"spec.alternator.servingCertificate": {"type": "OperatorManaged", "operatorManagedOptions": hosts}})
}

/// Edits, then the parts of a [`Refusal`].
#[rustfmt::skip]
pub fn refused() -> Vec<(Value, &'static str, &'static str)> {
    let parallel = |version| json!({"spec.version": version, "spec.enableParallelNodeOperations": true});
    let mut cases = vec![
        (json!({"metadata.name": "my.db"}), "metadata.name", "starting with a letter"),
        (json!({"spec.backupStorage": {"provider": "Azure", "bucket": "b"}}), "backupStorage.account", "name the storage account"),
        (json!({"spec.bootstrap.from": {"backup": "a", "cluster": "b"}}), "bootstrap.from", "exactly one of"),
        (json!({"spec.bootstrap.from.snapshot": "latest"}), "from.snapshot", "a tag such as"),
        (json!({"metadata.name": "1db"}), "metadata.name", "starting with a letter"),
        (json!({"metadata.name": "d".repeat(57), "racks": []}), "metadata.name", "up to 56"),
        (json!({"spec": null}), "spec", "add a spec"),
        (json!({"spec.version": null}), "spec.version", "write an image tag"),
        (parallel("2026.1.9"), "spec.enableParallelNodeOperations", "2026.2.0 or later"),
        (parallel("2026.2.0-rc1"), "spec.enableParallelNodeOperations", "2026.2.0 or later"),
        (parallel("latest"), "spec.enableParallelNodeOperations", "2026.2.0 or later"),
        (json!({"spec.minReadySeconds": -1}), "spec.minReadySeconds", "0 or more"),
        (json!({"spec.minTerminationGracePeriodSeconds": -1}), "spec.minTerminationGracePeriodSeconds", "0 or more"),
        (json!({"spec.podDisruptionBudget.maxUnavailable": -1}), "maxUnavailable", "0 or more"),
        (json!({"spec.podDisruptionBudget.maxUnavailable": "101%"}), "maxUnavailable", "should match"),
        (json!({"spec.genericUpgrade.failureStrategy": "Stop"}), "failureStrategy", "write Retry"),
        (json!({"spec.scyllaArgs": "--smp 1 --rpc-address \"fd00::1\""}), "spec.scyllaArgs", "ipFamilies"),
        (json!({"spec.scyllaArgs": "--listen-address=10.0.0.1", "spec.network.ipFamilies": ["IPv6"]}), "spec.scyllaArgs", "ipFamilies"),

        (json!({"spec.datacenter.name": "DC_1"}), "spec.datacenter.name", "lower-case letters, digits or '-', with"),
        (json!({"spec.datacenter.name": null}), "spec.datacenter.name", "lower-case letters, digits or '-', with"),
        (json!({"rack.name": "Rack_1"}), "racks[0].name", "lower-case letters, digits or '-', with"),
        (json!({"rack.name": null}), "racks[0].name", "lower-case letters, digits or '-', with"),
        (json!({"rack.name": "r".repeat(47)}), "spec.datacenter.racks", "may have 52 characters"),
        (json!({"racks": [rack("a", 1), rack("b", 1), rack("b", 1)]}), "spec.datacenter.racks", "give each rack its own"),
        (json!({"racks": racks(65)}), "spec.datacenter.racks", "at most 64"),
        (json!({"racks": [rack("a", 500), rack("b", 501)]}), "spec.datacenter.racks", "more than 1000 members in all"),
        (json!({"spec.membersPerRack": 0}), "spec.membersPerRack", "set spec.stopped"),
        (json!({"racks": [rack("a", 1), rack("b", 1)], "spec.membersPerRack": 501}), "spec.membersPerRack", "more than 1000 members in all"),
        (json!({"spec.rollout.pauseAfter": 0}), "spec.rollout.pauseAfter", "1 or more"),
        (json!({"spec.rollout.maxSurge": 2}), "spec.rollout.maxSurge", "0 or 1"),
        (json!({"spec.decommissionHosts": ["db-dc-a-0"]}), "spec.decommissionHosts[0]", "write a host ID"),
        (json!({"rack.members": -1}), "racks[0].members", "0 to 1000"),
        (json!({"rack.members": 1001}), "racks[0].members", "0 to 1000"),
        (json!({"rack.storage": null}), "racks[0].storage.capacity", "such as 100Gi"),
        (json!({"rack.storage.capacity": ""}), "racks[0].storage.capacity", "such as 100Gi"),
        (json!({"rack.storage.capacity": "20GB"}), "racks[0].storage.capacity", "no B at the end"),
        (json!({"rack.storage.capacity": "0Gi"}), "racks[0].storage.capacity", "a size above zero"),
        (json!({"rack.storage.capacity": "1e30"}), "racks[0].storage.capacity", "such as 100Gi"),
        (json!({"rack.storage.storageClassName": "Fast"}), "storageClassName", "digits, '-' or '.'"),
        (json!({"rack.scyllaConfig": "my config"}), "scyllaConfig", "digits, '-' or '.'"),
        (json!({"rack.scyllaAgentConfig": "my config"}), "scyllaAgentConfig", "digits, '-' or '.'"),
        (json!({"rack.priorityClassName": "High"}), "priorityClassName", "digits, '-' or '.'"),
        (json!({"rack.sidecarResources.limits.memory": "1GB"}), "sidecarResources.limits.memory", "should match"),
        (json!({"rack.resources": null}), "racks[0].resources.limits", "the cpu limit"),
        (json!({"rack.resources.limits.cpu": 0}), "racks[0].resources.limits", "the cpu limit"),
        (json!({"rack.resources.limits.memory": "0"}), "racks[0].resources.limits", "the memory limit"),
        (json!({"rack.resources.limits.memory": "1GB"}), "resources.limits.memory", "should match"),

        (json!({"spec.dnsDomains": ["local"]}), "spec.dnsDomains[0]", "fully qualified"),
        (json!({"spec.exposeOptions.cql.ingress": {}}), "spec.dnsDomains", "add a domain"),
        (json!({"spec.dnsDomains": ["a.b"], "spec.exposeOptions.cql.ingress.ingressClassName": "A"}), "ingressClassName", "digits, '-' or '.'"),
        (json!({"spec.exposeOptions.nodeService": {}}), "nodeService.type", "Required"),
        (json!({"spec.exposeOptions.nodeService.type": "NodePort"}), "nodeService.type", "\"Headless\""),
        (json!({"spec.exposeOptions.nodeService": {"type": "LoadBalancer", "loadBalancerClass": "a b"}}), "loadBalancerClass", "example.com/internal"),
        (json!({"spec.exposeOptions.nodeService": {"type": "ClusterIP", "internalTrafficPolicy": "x"}}), "internalTrafficPolicy", "Cluster or Local"),
        (json!({"spec.exposeOptions.nodeService": {"type": "LoadBalancer", "externalTrafficPolicy": "x"}}), "externalTrafficPolicy", "Cluster or Local"),
        (json!({"spec.exposeOptions.nodeService.type": "Headless"}), "nodes.type", "write PodIP"),
        (json!({"spec.exposeOptions.nodeService.type": "Headless"}), "clients.type", "write PodIP"),
        (json!({"spec.exposeOptions.broadcastOptions.nodes.type": "HostIP"}), "nodes.type", "\"PodIP\""),
        (json!({"spec.exposeOptions.broadcastOptions.nodes.type": "ServiceLoadBalancerIngress"}), "nodes.type", "needs a load balancer"),
        (json!({"spec.exposeOptions.broadcastOptions.clients.type": "ServiceLoadBalancerIngress"}), "clients.type", "needs a load balancer"),

        (json!({"spec.alternator.writeIsolation": "never"}), "writeIsolation", "forbid_rmw"),
        (json!({"spec.alternator": {"port": 8000, "insecureEnableHTTP": true}}), "alternator.port", "remove one of the two"),
        (json!({"spec.alternator.servingCertificate": {}}), "servingCertificate.type", "Required"),
        (json!({"spec.alternator.servingCertificate.type": ""}), "servingCertificate.type", "OperatorManaged or UserManaged"),
        (json!({"spec.alternator.servingCertificate.type": "UserManaged"}), "secretName", "name the Secret"),
        (json!({"spec.alternator.servingCertificate": {"type": "UserManaged", "userManagedOptions": {"secretName": "A"}}}), "secretName", "digits, '-' or '.'"),
        (certificate_for(json!({"additionalDNSNames": ["a b"]})), "additionalDNSNames[0]", "digits, '-' or '.'"),
        (certificate_for(json!({"additionalIPAddresses": ["1.2.3"]})), "additionalIPAddresses[0]", "IPv4 or IPv6 address"),

        (json!({"spec.repairs": [{"name": "a", "intensity": "high"}]}), "repairs[0].intensity", "not negative"),
    ];
    for list in ["spec.backups", "spec.repairs"] {
        cases.extend([
            (json!({list: [{}]}), "[0].name", "give the task a name"),
            (json!({list: [{"name": "123e4567-e89b-12d3-a456-426614174000"}]}), "[0].name", "not a UUID"),
            (json!({list: [{"name": "123e4567e89b12d3a456426614174000"}]}), "[0].name", "32 hex digits"),
            (json!({list: [{"name": "a"}, {"name": "a"}]}), list, "give each task"),
            (json!({list: [{"name": "a", "cron": "TZ=UTC 0 0 * * *"}]}), "[0].cron", "timezone field"),
            (json!({list: [{"name": "a", "cron": "0 0 *"}]}), "[0].cron", "five fields"),
            (json!({list: [{"name": "a", "cron": "@daily", "interval": "10d"}]}), "[0].interval", "remove interval"),
            (json!({list: [{"name": "a", "timezone": "UTC"}]}), "[0].timezone", "set cron"),
        ]);
    }
    cases
}

/// Edits that make the stored cluster, edits to try on it, and the refusal if there is to be one.
#[rustfmt::skip]
pub fn updates() -> Vec<(Value, Value, Option<Refusal>)> {
    const RACKS: &str = "spec.datacenter.racks";
    let valid = || json!({});
    let big = edited(rack("b", 1), &json!({"storage": {"capacity": "2Gi", "metadata": {"labels": {"a": "b"}}}}));
    let with_b = |members, status: Value| json!({"racks": [rack("a", 1), rack("b", members)], "status": status});
    let raised_over = |existing: &str| json!({"rack.storage.capacity": "3Gi", "status": {"racks": {"a": {"capacity": existing}}}});
    let without_b = || json!({"racks": [rack("a", 1)]});
    let invalid = json!({
        "type": "Degraded", "status": "True", "reason": "InvalidSpec", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z",
    });
    vec![
        (valid(), json!({"rack.members": 3, "spec.version": "5.0.0", "rack.resources.limits.cpu": 2}), None),
        (valid(), json!({"racks": [rack("b", 1), rack("a", 1)]}), None),
        (json!({"racks": [rack("a", 1), big]}), json!({"racks": [big, rack("a", 1)]}), None),
        (json!({"racks": racks(64)}), json!({"racks": Vec::from_iter(racks(63).into_iter().rev())}), None),
        (json!({"spec.datacenter": null}), json!({"spec.datacenter": {"name": "dc", "racks": [rack("a", 1)]}}), None),
        (valid(), json!({"racks": [rack("a", 1), rack(&"r".repeat(47), 1)]}), Some((RACKS, "may have 52 characters"))),
        (valid(), json!({"spec": null}), Some(("spec", "add a spec"))),
        (valid(), json!({"spec.datacenter.name": "other"}), Some(("spec.datacenter.name", "members store it"))),

        (valid(), json!({"rack.storage.capacity": "1024Mi"}), None),
        (valid(), json!({"rack.storage.capacity": "2Gi"}), None),
        (valid(), json!({"rack.storage": {"capacity": "1G", "storageClassName": "b"}, "rack.allowMove": true}), None),
        (json!({"rack.allowMove": true}), json!({"rack.storage": {"capacity": "1G", "storageClassName": "b"}, "rack.allowMove": null}), None),
        (json!({"spec.membersPerRack": 5}), json!({"spec.membersPerRack": null}), Some(("spec.membersPerRack", "would shrink a rack"))),
        (json!({"spec.membersPerRack": 5}), json!({"spec.membersPerRack": null, "rack.members": 5}), None),
        (valid(), json!({"rack.storage.capacity": "1GB"}), Some(("storage.capacity", "no B at the end"))),
        (valid(), json!({"rack.storage.capacity": "1G"}), Some((RACKS, "rack a: storage.capacity can't go below"))),
        (raised_over("1Gi"), json!({"rack.storage.capacity": "1024Mi"}), None),
        (raised_over("0"), json!({"rack.storage.capacity": "1Mi"}), None),
        (raised_over("2Gi"), json!({"rack.storage.capacity": "1Gi"}), Some((RACKS, "can't go below the volumes that exist"))),
        (valid(), json!({"rack.storage.storageClassName": ""}), Some((RACKS, "storage.storageClassName can't change"))),
        (json!({"rack.storage.storageClassName": "a"}), json!({"rack.storage.storageClassName": "b"}), Some((RACKS, "storage.storageClassName can't change"))),
        (valid(), json!({"rack.storage.metadata.labels.a": "b"}), Some((RACKS, "storage.metadata can't change"))),
        (json!({"rack": big}), json!({"rack.storage.metadata.labels.a": "c"}), Some((RACKS, "storage.metadata can't change"))),

        (valid(), json!({"spec.exposeOptions.broadcastOptions": {}}), None),
        (valid(), json!({"spec.exposeOptions.nodeService.type": "LoadBalancer"}), Some(("nodeService.type", "members' addresses"))),
        (valid(), json!({"spec.exposeOptions.broadcastOptions.nodes.type": "PodIP"}), Some(("nodes.type", "members' addresses"))),
        (json!({"spec.exposeOptions.broadcastOptions.clients.type": "PodIP"}), json!({"spec.exposeOptions": null}), Some(("clients.type", "members' addresses"))),

        (valid(), json!({"spec.bootstrap.from.cluster": "a"}), Some(("spec.bootstrap", "is for a new cluster"))),
        (json!({"spec.bootstrap.from.cluster": "a"}), json!({"spec.bootstrap": null}), None),

        (valid(), json!({"rack.members": null}), Some((RACKS, "members is missing"))),
        (json!({"rack.members": 0}), json!({"rack.members": null}), None),
        (with_b(0, json!({})), without_b(), None),
        (with_b(0, json!({"racks": {"b": {"members": 0, "stale": false}}})), without_b(), None),
        (with_b(1, json!({})), without_b(), Some((RACKS, "rack b: can't be removed while it has members"))),
        (with_b(0, json!({"racks": {"b": {"members": 1}}})), without_b(), Some((RACKS, "set members to 0"))),
        (valid(), json!({"racks": null}), Some((RACKS, "set members to 0"))),
        (valid(), json!({"rack.name": "renamed"}), Some((RACKS, "set members to 0"))),
        (with_b(0, json!({"racks": {"b": {"stale": true}}})), without_b(), Some((RACKS, "status is stale"))),
        (with_b(0, json!({"racks": {"b": {"stale": true}}, "conditions": [invalid]})), without_b(), None),
    ]
}
