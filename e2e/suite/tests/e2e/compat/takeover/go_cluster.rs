//! The cluster `db`, in the shape that the Go operator gives one.
//!
//! Shell scripts play its sidecars. Like those, they start ScyllaDB only once the API server has
//! shown them either a ConfigMap for this very Pod, or the annotation that overrides that.

use anyhow::{Result, ensure};
use http::Method;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P384_SHA384,
};
use serde_json::{Value, json};

use super::go_operator::{GROUP, MEMBER_ROLE};
use crate::harness::{Api, cluster_manifest, condition, eventually, settings};
use crate::ring::{HOST_ID, text};

pub const MEMBERS: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0"];
const RACKS: [(&str, i32); 2] = [("a", 2), ("b", 1)];
const TOKEN: &str = "theTokenThatTheGoOperatorMade";
const PREFIX: &str = "scylla-operator.scylladb.com";

const IGNITION: &str = r#"
trap exit TERM
account=/var/run/secrets/kubernetes.io/serviceaccount
get() {
  timeout 5 wget -q -O - --header "Authorization: Bearer $(cat $account/token)" \
    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat $account/namespace)/$1"
}
until get "services/$POD_NAME" | grep -q 'force-ignition-value": *"true"' || get "configmaps/nodeconfig-podinfo-$POD_UID"
do sleep 1; done
touch /mnt/shared/ignition.done
sleep 1000000 & wait
"#;

const SCYLLA: &str = r#"
until [ -e /mnt/shared/ignition.done ]; do sleep 1; done
managed=/mnt/managed/scylladb-managed-config.yaml
for key in $(grep -o '^[a-z_]*:' $managed); do sed -i "/^$key/d" /etc/scylla/scylla.yaml; done
cat $managed >>/etc/scylla/scylla.yaml
cp /mnt/snitch/cassandra-rackdc.properties /etc/scylla/
address=$(env | sed -n "s/^$(echo "$POD_NAME" | tr a-z- A-Z_)_SERVICE_HOST=//p")
exec /docker-entrypoint.py --developer-mode=1 --smp=1 --listen-address=0.0.0.0 --api-address=127.0.0.1 \
  --broadcast-address="$address" --broadcast-rpc-address="$address" --seeds="$DB_DC_A_0_SERVICE_HOST"
"#;

fn labels(rack: Option<&str>) -> Value {
    let mut labels = json!({
        "app": "scylla", "app.kubernetes.io/name": "scylla", "app.kubernetes.io/managed-by": "scylla-operator",
        "scylla/cluster": "db",
    });
    if let Some(rack) = rack {
        (labels["scylla/datacenter"], labels["scylla/rack"]) = ("dc".into(), rack.into());
    }
    labels
}

fn controlled_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    }])
}

/// Makes the children of the ScyllaDBDatacenter.
struct Builder<'a> {
    test: &'a Api,
    datacenter: Value,
}

/// A POST, not an apply: the Go operator's fields belong to no applier.
async fn create(test: &Api, object: &Value) -> Result<Value> {
    let created =
        test.kubectl_with_input(&["create", "--filename=-", "--output=json"], &object.to_string()).await?;
    Ok(serde_json::from_str(&created)?)
}

impl Builder<'_> {
    fn child(&self, api_version: &str, kind: &str, name: &str, labels: Value, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({
            "name": name, "labels": labels, "annotations": {format!("{PREFIX}/managed-hash"): "b3BhcXVl"},
            "ownerReferences": controlled_by(&self.datacenter),
        });
        body
    }

    fn plain(&self, kind: &str, name: &str, body: Value) -> Value {
        self.child("v1", kind, name, labels(None), body)
    }

    fn configs(&self) -> Vec<Value> {
        let file = |name: &str, key: &str, content: &str| {
            self.plain("ConfigMap", name, json!({"data": {key: content}}))
        };
        let scylla = "cluster_name: db\nendpoint_snitch: GossipingPropertyFileSnitch\n";
        let agent =
            &format!("scylla: {{api_address: 127.0.0.1, api_port: 10000}}\n{}\n", settings().agent_storage);
        let snitch = |(rack, _)| {
            file(
                &format!("db-{rack}-snitch-config"),
                "cassandra-rackdc.properties",
                &format!("dc=dc\nrack={rack}\n"),
            )
        };
        let mut configs = Vec::from(RACKS.map(snitch));
        configs.extend([
            file("db-managed-config", "scylladb-managed-config.yaml", scylla),
            file("db-manager-agent-config", "scylla-manager-agent.yaml", agent),
            self.plain(
                "Secret",
                "db-auth-token",
                json!({"stringData": {"auth-token.yaml": format!("auth_token: {TOKEN}\n")}}),
            ),
        ]);
        configs
    }

    fn certificates(&self) -> Result<Vec<Value>> {
        let encode = |label: &str, der: &[u8]| pem::encode(&pem::Pem::new(label, der)).replace('\r', "");
        let secret = |name: &str, certificate: &[u8], key: &KeyPair| {
            let data = json!({"tls.crt": encode("CERTIFICATE", certificate), "tls.key": encode("PRIVATE KEY", key.serialized_der())});
            self.plain("Secret", name, json!({"type": "kubernetes.io/tls", "stringData": data}))
        };
        let mut objects = Vec::new();
        for (ca, leaf, subject) in [
            ("db-local-client-ca", "db-local-user-admin", "admin"),
            ("db-local-serving-ca", "db-local-serving-certs", "db"),
        ] {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.distinguished_name.push(DnType::CommonName, ca);
            let issuer =
                CertifiedIssuer::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384)?)?;
            let key = KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384)?;
            let issued = CertificateParams::new([subject.to_owned()])?.signed_by(&key, &issuer)?;
            let bundle = json!({"data": {"ca-bundle.crt": encode("CERTIFICATE", issuer.der())}});
            objects.extend([secret(ca, issuer.der(), issuer.key()), self.plain("ConfigMap", ca, bundle)]);
            objects.push(secret(leaf, issued.der(), &key));
        }
        Ok(objects)
    }

    fn access(&self) -> Vec<Value> {
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": MEMBER_ROLE},
            "subjects": [{"kind": "ServiceAccount", "name": "db-member", "namespace": self.test.namespace}],
        });
        let budget = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": labels(None)}}});
        vec![
            self.plain("ServiceAccount", "db-member", json!({})),
            self.child("rbac.authorization.k8s.io/v1", "RoleBinding", "db-member", labels(None), binding),
            self.child("policy/v1", "PodDisruptionBudget", "db", labels(None), budget),
            self.child(
                &format!("{GROUP}/v1alpha1"),
                "ScyllaDBDatacenterNodesStatusReport",
                "db-report",
                labels(None),
                json!({}),
            ),
        ]
    }

    fn services(&self) -> Vec<Value> {
        let service = |name: &str, rack: Option<&str>, selector: Value| {
            let mut labels = labels(rack);
            labels[format!("{PREFIX}/scylla-service-type")] =
                if rack.is_some() { "member" } else { "identity" }.into();
            let ports = [("inter-node-communication", 7000), ("cql", 9042), ("agent-api", 10001)];
            let ports = ports.map(|(name, port)| json!({"name": name, "port": port}));
            let spec =
                json!({"selector": selector, "ports": ports, "publishNotReadyAddresses": rack.is_some()});
            self.child("v1", "Service", name, labels, json!({"spec": spec}))
        };
        let member = |name: &str| {
            service(name, name.split('-').nth(2), json!({"statefulset.kubernetes.io/pod-name": name}))
        };
        MEMBERS.map(member).into_iter().chain([service("db-client", None, labels(None))]).collect()
    }

    fn stateful_set(&self, ordinal: usize, (rack, members): (&str, i32)) -> Value {
        let mut pod_labels = labels(Some(rack));
        pod_labels[format!("{PREFIX}/pod-type")] = "scylladb-node".into();
        pod_labels["scylla/rack-ordinal"] = ordinal.to_string().into();
        pod_labels["scylla/scylla-version"] = settings().scylla_version.clone().into();
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let spec = json!({
            "replicas": members, "serviceName": "db-client", "selector": {"matchLabels": labels(Some(rack))},
            "podManagementPolicy": "OrderedReady", "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
            "template": {"metadata": {"labels": pod_labels}, "spec": pod(rack)},
            "volumeClaimTemplates": [{"metadata": {"name": "data", "labels": labels(Some(rack))}, "spec": claim}],
        });
        self.child("apps/v1", "StatefulSet", &format!("db-dc-{rack}"), pod_labels, json!({"spec": spec}))
    }
}

fn pod(rack: &str) -> Value {
    let settings = settings();
    let image = format!("{}:{}", settings.scylla_repository, settings.scylla_version);
    let env = [("POD_NAME", "metadata.name"), ("POD_UID", "metadata.uid")];
    let env = env.map(|(name, path)| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
    let mount = |name: &str| json!({"name": name, "mountPath": format!("/mnt/{name}")});
    let listens = |port: u16| json!({"tcpSocket": {"port": port}, "periodSeconds": 1});

    let mut volumes = vec![
        json!({"name": "shared", "emptyDir": {}}),
        json!({"name": "managed", "configMap": {"name": "db-managed-config"}}),
        json!({"name": "snitch", "configMap": {"name": format!("db-{rack}-snitch-config")}}),
        json!({"name": "agent", "configMap": {"name": "db-manager-agent-config"}}),
        json!({"name": "token", "secret": {"secretName": "db-auth-token"}}),
        json!({"name": "client-ca", "configMap": {"name": "db-local-client-ca"}}),
    ];
    let mut mounts = Vec::from(["shared", "managed", "snitch"].map(mount));
    let data = json!({"name": "data", "mountPath": "/var/lib/scylla"});
    mounts.push(data.clone());
    mounts.push(
        json!({"name": "client-ca", "mountPath": format!("/var/run/configmaps/{PREFIX}/scylladb/client-ca")}),
    );
    for name in ["serving-certs", "user-admin"] {
        volumes.push(json!({"name": name, "secret": {"secretName": format!("db-local-{name}")}}));
        mounts.push(json!({"name": name, "mountPath": format!("/var/run/secrets/{PREFIX}/scylladb/{name}")}));
    }
    json!({
        "serviceAccountName": "db-member", "securityContext": {"runAsUser": 0, "runAsGroup": 0}, "volumes": volumes,
        "containers": [
            {
                "name": "scylla", "image": image, "command": ["/usr/bin/bash", "-ec", format!("{} {}", SCYLLA.trim_end(), settings.scylla_args)], "env": env, "volumeMounts": mounts,
                "readinessProbe": listens(9042), "lifecycle": {"preStop": {"exec": {"command": ["nodetool", "drain"]}}},
            },
            {"name": "scylladb-ignition", "image": settings.tools_image, "command": ["sh", "-c", IGNITION], "env": env, "volumeMounts": [mount("shared")]},
            {
                "name": "scylla-manager-agent", "image": format!("{}:{}", settings.agent_repository, settings.agent_version),
                "command": ["/usr/bin/bash", "-c", "exec scylla-manager-agent -c /mnt/agent/*.yaml -c /mnt/token/auth-token.yaml"],
                "volumeMounts": [mount("agent"), mount("token"), data], "readinessProbe": listens(10001),
            },
        ],
    })
}

/// Starts the members, and registers them and a backup that has run. There is no ScyllaCluster yet,
/// or the operator under test would have built its own.
pub async fn build(test: &Api) -> Result<()> {
    let datacenter = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "ScyllaDBDatacenter", "metadata": {"name": "db", "labels": labels(None)}});
    let builder = Builder { test, datacenter: create(test, &datacenter).await? };
    let sets = (0..).zip(RACKS).map(|(ordinal, rack)| builder.stateful_set(ordinal, rack)).collect();
    let children =
        [builder.configs(), builder.certificates()?, builder.access(), builder.services(), sets].concat();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": children});
    test.kubectl_with_input(&["create", "--filename=-"], &list.to_string()).await?;

    for member in MEMBERS {
        let pod = eventually("the Pod exists", async || test.get("Pod", member).await).await?;
        let name = format!("nodeconfig-podinfo-{}", text(&pod["metadata"]["uid"]));
        let metadata = json!({"name": name, "ownerReferences": controlled_by(&pod)});
        test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await?;
        eventually(&format!("{member} is ready"), async || {
            let pod = test.get("Pod", member).await?;
            ensure!(condition(&pod, "Ready")["status"] == "True", "{:#}", pod["status"]);
            Ok(())
        })
        .await?;
    }
    for (member, host) in MEMBERS.into_iter().zip(test.one_ring(&MEMBERS).await?) {
        test.patch("Service", member, &json!({"metadata": {"annotations": {HOST_ID: host}}})).await?;
    }
    test.kubectl(&["wait", "statefulset", "db-dc-b", "--for=jsonpath={.status.availableReplicas}=1"]).await?;
    register(test).await
}

async fn register(test: &Api) -> Result<()> {
    let manager = test.manager("db");
    let labels = json!({format!("{PREFIX}/owner-uid"): "6f0e3c1a-52b7-4d08-8c11-3a9d7e5b2c40", format!("{PREFIX}/managed-hash"): "b3BhcXVl"});
    let entry = json!({
        "name": manager.cluster, "labels": labels, "host": format!("db-client.{}.svc", test.namespace), "auth_token": TOKEN,
        "force_tls_disabled": true, "force_non_ssl_session_port": true, "without_repair": true,
    });
    eventually("Manager takes the cluster", async || {
        manager.sctool(Method::POST, "/clusters", Some(&entry)).await
    })
    .await?;
    let task = json!({
        "type": "backup", "name": "daily", "labels": labels, "enabled": true,
        "schedule": {"cron": "@daily", "start_date": "2099-01-01T00:00:00Z", "num_retries": 3},
        "properties": {"location": ["s3:backups"], "retention": 3},
    });
    let path = format!("/cluster/{}/tasks", text(&manager.entry().await?["id"]));
    manager.sctool(Method::POST, &path, Some(&task)).await?;
    manager.run("daily").await
}

/// Adds the ScyllaCluster, and the Go operator's objects for Manager.
pub async fn declare(test: &Api) -> Result<()> {
    let mut cluster = cluster_manifest("db", &RACKS);
    cluster["metadata"] = json!({"name": "db"});
    cluster["spec"]["backups"] = json!([{"name": "daily", "cron": "@daily", "startDate": "2099-01-01T00:00:00Z", "location": ["s3:backups"]}]);
    let owners = controlled_by(&test.apply(&cluster).await?);
    let adopt = json!({"metadata": {"ownerReferences": owners}}).to_string();
    test.kubectl(&["patch", "scylladbdatacenter", "db", "--type=merge", "--patch", &adopt]).await?;

    let conditions = [
        ("Available", "True"),
        ("Progressing", "False"),
        ("Degraded", "False"),
        ("CertControllerDegraded", "False"),
    ];
    let conditions = conditions.map(|(kind, status)| {
        json!({
            "type": kind, "status": status, "reason": "AsExpected", "message": "", "observedGeneration": 1,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    });
    let status = json!({"status": {"observedGeneration": 1, "members": 3, "readyMembers": 3, "conditions": conditions}});
    let status = status.to_string();
    test.kubectl(&[
        "patch",
        "scyllacluster",
        "db",
        "--subresource=status",
        "--type=merge",
        "--patch",
        &status,
    ])
    .await?;

    for (kind, owners) in [("ScyllaDBManagerTask", owners), ("ScyllaDBManagerClusterRegistration", json!([]))]
    {
        let finalizer = format!("{PREFIX}/{}-deletion", kind.to_lowercase());
        let mut object = json!({
            "apiVersion": format!("{GROUP}/v1alpha1"), "kind": kind,
            "metadata": {"name": "db-1x2y3", "finalizers": [finalizer], "ownerReferences": owners},
            "spec": {"scyllaDBClusterRef": {"kind": "ScyllaDBDatacenter", "name": "db"}},
        });
        if kind == "ScyllaDBManagerTask" {
            (object["spec"]["type"], object["spec"]["repair"]) = ("Repair".into(), json!({}));
        }
        create(test, &object).await?;
    }
    Ok(())
}
