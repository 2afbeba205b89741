use serde_json::{Value, json};

use crate::{FieldError, decode_spec, validate};

fn rack(name: &str) -> Value {
    json!({"name": name, "members": 1, "storage": {"capacity": "1Gi"}, "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}})
}

/// The mistakes in a valid spec after each of `edits` has set a dotted path. `rack` is the first rack.
fn mistakes_in(name: &str, edits: &Value) -> Vec<FieldError> {
    let mut spec = json!({"version": "2026.2.4", "datacenter": {"name": "dc", "racks": [rack("a")]}});
    for (path, value) in edits.as_object().unwrap() {
        let place = path.split('.').fold(&mut spec, |place, key| match key {
            "rack" => &mut place["datacenter"]["racks"][0],
            key => &mut place[key],
        });
        *place = value.clone();
    }
    validate(name, &decode_spec(&spec).unwrap())
}

/// Each case must give exactly one mistake: in that field, with those words.
fn assert_refused(prefix: &str, cases: &[(Value, &str, &str)]) {
    for (edits, field, words) in cases {
        let mistakes = mistakes_in("db", edits);
        let [mistake] = &mistakes[..] else { panic!("{edits} gave {mistakes:?}") };
        assert_eq!(mistake.field, format!("{prefix}{field}"), "{edits}");
        assert!(mistake.message.contains(words), "{edits} gave {mistake}");
    }
}

#[test]
#[rustfmt::skip]
fn specs_that_run_are_accepted() {
    for edits in [
        json!({}),
        json!({"datacenter": null}),
        json!({"version": "latest", "agentVersion": "3.12.0@sha256:0a1b"}),
        json!({"version": "2026.2.0@sha256:0a1b", "enableParallelNodeOperations": true}),
        json!({"rack.agentResources": {}, "rack.members": 0, "rack.storage.storageClassName": ""}),
        json!({"rack.name": "r".repeat(46), "rack.scyllaConfig": ""}),
        json!({"rack.resources.requests": {"cpu": "1000m", "memory": "1024Mi"}, "rack.storage.capacity": "0.5Gi"}),
        json!({"rack.volumes": [{"name": "x"}], "rack.volumeMounts": [{"name": "x", "mountPath": "/x"}, {"name": "data", "mountPath": "/d"}]}),
        json!({"podMetadata": {"labels": {"a.io/B_c": ""}, "annotations": {"Example.com/x": "any text"}}}),
        json!({"scyllaArgs": "--rpc-address 0.0.0.0 --listen-address=fd00::1", "network.ipFamilies": ["IPv6"]}),
        json!({"dnsDomains": ["db.example.com."], "exposeOptions.cql.ingress": {}, "externalSeeds": ["fd00::1", "A.b"]}),
        json!({"alternator": {"port": 0, "insecureEnableHTTP": true, "writeIsolation": ""}}),
        json!({"backups": [{"name": "Every night", "interval": "1d", "startDate": "now", "retryWait": "10m0s"}]}),
        json!({"repairs": [{"name": "r", "cron": "@weekly", "interval": "0", "timezone": "Asia/Tokyo", "intensity": "0.5"}]}),
    ] {
        assert_eq!(mistakes_in("db", &edits), [], "{edits}");
    }
}

#[test]
fn a_cluster_name_must_suit_a_service() {
    for name in ["1db", "my.db", "DB", "", &"d".repeat(57)] {
        let mistakes = mistakes_in(name, &json!({"datacenter": null}));
        assert_eq!(
            Vec::from_iter(mistakes.iter().map(|mistake| &mistake.field)),
            ["metadata.name"],
            "{name}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn mistakes_in_shared_settings_are_named() {
    assert_refused("spec.", &[
        (json!({"version": null}), "version", "image tag"),
        (json!({"agentVersion": "scylladb/agent:3"}), "agentVersion", "image tag"),
        (json!({"repository": ""}), "repository", "leave the field out"),
        (json!({"version": "2026.2.0-rc1", "enableParallelNodeOperations": true}), "enableParallelNodeOperations", "2026.2.0"),
        (json!({"minReadySeconds": -1}), "minReadySeconds", "0 or more"),
        (json!({"genericUpgrade.failureStrategy": "Stop"}), "genericUpgrade.failureStrategy", "Retry"),
        (json!({"sysctls": ["fs.aio-max-nr"]}), "sysctls[0]", "key=value"),
        (json!({"readinessGates": [{}]}), "readinessGates[0].conditionType", "letters"),
        (json!({"scyllaArgs": "--seeds x"}), "scyllaArgs", "--seeds"),
        (json!({"scyllaArgs": "--rpc-address"}), "scyllaArgs", "needs an address"),
        (json!({"scyllaArgs": "--rpc-address fd00::1"}), "scyllaArgs", "not IPv4"),
        (json!({"podMetadata.labels": {"a b": "c"}}), "podMetadata.labels", "\"a b\""),
        (json!({"podMetadata.labels.team": "a b"}), "podMetadata.labels[team]", "\"a b\""),
        (json!({"podMetadata.annotations": {"a/b/c": ""}}), "podMetadata.annotations", "a/b/c"),
        (json!({"podMetadata.annotations.a": "x".repeat(300_000)}), "podMetadata.annotations", "256 KiB"),
        (json!({"datacenter.name": "DC_1"}), "datacenter.name", "lower-case"),
        (json!({"datacenter.name": null}), "datacenter.name", "lower-case"),
        (json!({"datacenter.racks": [rack("a"), rack("a")]}), "datacenter.racks[1].name", "twice"),
        (json!({"datacenter.racks": Vec::from_iter((0..65).map(|n| rack(&n.to_string())))}), "datacenter.racks", "at most 64"),
    ]);
}

#[test]
#[rustfmt::skip]
fn mistakes_in_a_rack_are_named() {
    let mount = |path| json!({"name": "data", "mountPath": path});
    assert_refused("spec.datacenter.racks[0].", &[
        (json!({"rack.name": "Rack_1"}), "name", "lower-case"),
        (json!({"rack.name": "r".repeat(47)}), "name", "53 characters"),
        (json!({"rack.members": -1}), "members", "0 to 1000"),
        (json!({"rack.members": i32::MAX}), "members", "0 to 1000"),
        (json!({"rack.storage": null}), "storage.capacity", "100Gi"),
        (json!({"rack.storage.capacity": "20GB"}), "storage.capacity", "write 20G"),
        (json!({"rack.storage.capacity": "0"}), "storage.capacity", "above zero"),
        (json!({"rack.storage.storageClassName": "Fast"}), "storage.storageClassName", "lower-case"),
        (json!({"rack.storage.metadata.labels.a": "-"}), "storage.metadata.labels[a]", "each end"),
        (json!({"rack.resources.limits.cpu": null}), "resources.limits.cpu", "above zero"),
        (json!({"rack.resources.limits.memory": "0Gi"}), "resources.limits.memory", "above zero"),
        (json!({"rack.resources.limits.cpu": -1}), "resources.limits.cpu", "negative"),
        (json!({"rack.resources.requests.memory": "1025Mi"}), "resources.requests.memory", "limit of 1Gi"),
        (json!({"rack.agentResources.limits.memory": "1MB"}), "agentResources.limits.memory", "write 1M"),
        (json!({"rack.volumes": [{"name": "data"}]}), "volumes[0].name", "rename"),
        (json!({"rack.volumes": [{"name": "shared"}]}), "volumes[0].name", "rename"),
        (json!({"rack.volumes": [{"name": "operator-x"}]}), "volumes[0].name", "rename"),
        (json!({"rack.volumes": [{"name": "x"}, {"name": "x"}]}), "volumes[1].name", "twice"),
        (json!({"rack.agentVolumeMounts": [{"name": "x", "mountPath": "/x"}]}), "agentVolumeMounts[0].name", "add it"),
        (json!({"rack.volumeMounts": [mount("/x"), mount("/x/")]}), "volumeMounts[1].mountPath", "twice"),
        (json!({"rack.volumeMounts": [mount("")]}), "volumeMounts[0].mountPath", "write the path"),
        (json!({"rack.scyllaConfig": "my config"}), "scyllaConfig", "lower-case"),
    ]);
}

#[test]
#[rustfmt::skip]
fn mistakes_in_networking_are_named() {
    assert_refused("spec.", &[
        (json!({"network.dnsPolicy": "None"}), "network.dnsPolicy", "ClusterFirst"),
        (json!({"network.ipFamilies": ["ipv6"]}), "network.ipFamilies[0]", "IPv6"),
        (json!({"network.ipFamilies": ["IPv4", "IPv6"]}), "network.ipFamilyPolicy", "PreferDualStack"),
        (json!({"dnsDomains": ["local"]}), "dnsDomains[0]", "fully qualified"),
        (json!({"externalSeeds": ["a b"]}), "externalSeeds[0]", "host name"),
        (json!({"exposeOptions.cql.ingress": {}}), "dnsDomains", "add a domain"),
    ]);
    assert_refused("spec.exposeOptions.", &[
        (json!({"exposeOptions.nodeService.type": "Headless", "exposeOptions.broadcastOptions.nodes.type": "PodIP"}), "broadcastOptions.clients.type", "write PodIP"),
        (json!({"exposeOptions.broadcastOptions.nodes.type": "ServiceLoadBalancerIngress"}), "broadcastOptions.nodes.type", "LoadBalancer"),
        (json!({"exposeOptions.broadcastOptions.nodes": {"type": "PodIP", "podIP": {"source": "x"}}}), "broadcastOptions.nodes.podIP.source", "Status"),
        (json!({"exposeOptions.nodeService.loadBalancerClass": "a b"}), "nodeService.loadBalancerClass", "prefix"),
        (json!({"exposeOptions.nodeService.internalTrafficPolicy": "x"}), "nodeService.internalTrafficPolicy", "Local"),
        (json!({"dnsDomains": ["a.b"], "exposeOptions.cql.ingress.ingressClassName": "A"}), "cql.ingress.ingressClassName", "lower-case"),
    ]);
}

#[test]
#[rustfmt::skip]
fn mistakes_in_alternator_are_named() {
    let extra = |options| json!({"alternator.servingCertificate": {"type": "OperatorManaged", "operatorManagedOptions": options}});
    assert_refused("spec.alternator.", &[
        (json!({"alternator.writeIsolation": "never"}), "writeIsolation", "forbid_rmw"),
        (json!({"alternator.port": 70000}), "port", "65535"),
        (json!({"alternator": {"port": 8000, "insecureEnableHTTP": true}}), "port", "remove one"),
        (json!({"alternator.servingCertificate": {}}), "servingCertificate.type", "OperatorManaged"),
        (json!({"alternator.servingCertificate.type": "UserManaged"}), "servingCertificate.userManagedOptions.secretName", "lower-case"),
        (extra(json!({"additionalDNSNames": ["a b"]})), "servingCertificate.operatorManagedOptions.additionalDNSNames[0]", "lower-case"),
        (extra(json!({"additionalIPAddresses": ["1.2.3"]})), "servingCertificate.operatorManagedOptions.additionalIPAddresses[0]", "IPv4"),
    ]);
}

#[test]
#[rustfmt::skip]
fn mistakes_in_tasks_are_named() {
    assert_refused("spec.", &[
        (json!({"backups": [{}]}), "backups[0].name", "1 to 253"),
        (json!({"backups": [{"name": "123e4567-e89b-12d3-a456-426614174000"}]}), "backups[0].name", "UUID"),
        (json!({"backups": [{"name": "123e4567e89b12d3a456426614174000"}]}), "backups[0].name", "32 hex"),
        (json!({"repairs": [{"name": "a"}, {"name": "a"}]}), "repairs[1].name", "twice"),
        (json!({"backups": [{"name": "a", "cron": "0 25 * * *"}]}), "backups[0].cron", "the hour"),
        (json!({"backups": [{"name": "a", "cron": "@daily", "interval": "1d"}]}), "backups[0].interval", "remove interval"),
        (json!({"backups": [{"name": "a", "interval": "1w"}]}), "backups[0].interval", "7d"),
        (json!({"backups": [{"name": "a", "retryWait": "10"}]}), "backups[0].retryWait", "units"),
        (json!({"backups": [{"name": "a", "startDate": "soon"}]}), "backups[0].startDate", "now+3d2h"),
        (json!({"backups": [{"name": "a", "timezone": "UTC"}]}), "backups[0].timezone", "set cron"),
        (json!({"repairs": [{"name": "a", "cron": "@daily", "timezone": "Nowhere"}]}), "repairs[0].timezone", "IANA"),
        (json!({"repairs": [{"name": "a", "intensity": "NaN"}]}), "repairs[0].intensity", "number"),
        (json!({"repairs": [{"name": "a", "smallTableThreshold": "1G"}]}), "repairs[0].smallTableThreshold", "1GiB"),
    ]);
}

#[test]
fn members_are_counted_over_all_racks() {
    let with = |first: i32| json!({"datacenter.racks": [rack("a"), rack("b")], "rack.members": first});
    assert_eq!(mistakes_in("db", &with(999)), []);
    assert_refused("spec.datacenter.", &[(with(1000), "racks", "1001 members in all")]);
}
