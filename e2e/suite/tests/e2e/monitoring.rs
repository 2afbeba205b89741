//! ScyllaDBMonitoring. The Prometheus operator and Grafana don't run here, so these tests read what they are given.

mod queries;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{
    self, Api, Controller, Writer, cluster_manifest, condition, elements, eventually, settings,
};
use crate::nodes::object;
use crate::ring::{is_up, text};

const MONITORING: &str = "ScyllaDBMonitoring";
const LABEL: &str = "scylla-operator.scylladb.com/scylladbmonitoring-name";
const KINDS: [(&str, &str); 3] = [
    ("Prometheus", "prometheuses"),
    ("PrometheusRule", "prometheusrules"),
    ("ServiceMonitor", "servicemonitors"),
];

fn monitoring(components: Value) -> Value {
    object(
        MONITORING,
        "m",
        json!({"endpointsSelector": {"matchLabels": {"scylla/cluster": "db"}}, "components": components}),
    )
}

impl Api {
    /// `PROMETHEUS_CRDS` may name a file with the real ones, which check every field. Ours take any.
    async fn install_prometheus_crds(&self) -> Result<()> {
        if let Ok(file) = std::env::var("PROMETHEUS_CRDS") {
            return self
                .kubectl(&["apply", "--server-side", "--force-conflicts", "--filename", &file])
                .await
                .map(drop);
        }
        for (kind, plural) in KINDS {
            let schema =
                json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
            let spec = json!({"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
            let metadata = json!({"name": format!("{plural}.monitoring.coreos.com")});
            self.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})).await?;
        }
        self.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await.map(drop)
    }

    async fn remove_prometheus_crds(&self) -> Result<()> {
        let names = KINDS.map(|(_, plural)| format!("crd/{plural}.monitoring.coreos.com"));
        self.kubectl(&["delete", "--ignore-not-found", &names[0], &names[1], &names[2]]).await.map(drop)
    }

    /// Waits for an object, whose kind may be newer than the harness's list.
    async fn made(&self, what: &str) -> Result<Value> {
        eventually(&format!("{what} exists"), async || {
            Ok(serde_json::from_str(&self.kubectl(&["get", what, "--output=json"]).await?)?)
        })
        .await
    }

    /// The files that Grafana would find, in a Pod of its template that runs no Grafana.
    async fn grafanas_files(&self) -> Result<String> {
        let mut pod = self.made("deployment/m-grafana").await?["spec"]["template"]["spec"].take();
        let container = &mut pod["containers"][0];
        (container["image"], container["command"], container["readinessProbe"]) =
            (json!(settings().tools_image), json!(["sleep", "600"]), Value::Null);
        pod["terminationGracePeriodSeconds"] = 0.into();
        self.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "look"}, "spec": pod}))
            .await?;
        eventually("the Pod runs", async || {
            let pod = self.get("Pod", "look").await?;
            ensure!(is_up(&pod), "{:#}", pod["status"]);
            Ok(())
        })
        .await?;
        let script = "cd /var/run; head -qn1 dashboards/*/*.json inputs/*/tls.* inputs/admin/username; cat /etc/grafana/provisioning/*/*.yaml; ls dashboards/*/* inputs/*/*";
        self.kubectl(&["exec", "look", "--container=grafana", "--", "sh", "-c", script]).await
    }

    async fn operator_writes(&self) -> Result<usize> {
        Ok(self.writes().await?.iter().filter(|write| write.by == Writer::Operator).count())
    }
}

#[tokio::test]
async fn a_managed_stack_follows_late_crds_and_the_operator_config_and_is_quiet_at_rest() {
    harness::exclusive(async |test| {
        test.remove_prometheus_crds().await?;
        let config = json!({"unsupportedGrafanaImageOverride": "localhost/grafana:1", "unsupportedPrometheusVersionOverride": "v3.0.0", "configuredClusterDomain": "k8s.example"});
        test.apply(&object("ScyllaOperatorConfig", "cluster", config)).await?;
        test.kubectl(&["label", "namespace", &test.namespace, "pod-security.kubernetes.io/enforce=restricted"]).await?;
        test.kubectl(&["create", "configmap", "mine", "--from-literal=mine.json=from a ConfigMap"]).await?;
        let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
        let sources = json!([{"name": "a", "configMap": "mine"}, {"name": "b", "image": settings().tools_image, "path": "/etc"}]);
        let ingress = json!({"webInterface": {"ingress": {"dnsDomains": ["grafana.example"]}}});
        test.apply(&monitoring(json!({"prometheus": {"storage": {"volumeClaimTemplate": claim}}, "grafana": {"dashboards": sources, "exposeOptions": ingress}}))).await?;
        test.reports(MONITORING, "m", "Degraded", &["PrometheusOperatorMissing"]).await?;

        test.install_prometheus_crds().await?;
        let waiting = test.reports(MONITORING, "m", "Progressing", &["PrometheusNotAvailable", "Grafana is not ready"]).await?;
        assert_eq!(condition(&waiting, "Degraded")["status"], "False", "{waiting:#}");
        eventually("the operator config is followed", async || {
            let (prometheus, grafana) = (test.made("prometheus/m").await?, test.made("deployment/m-grafana").await?);
            ensure!(prometheus["spec"]["version"] == "v3.0.0" && grafana.to_string().contains("localhost/grafana:1"));
            Ok(())
        })
        .await?;
        let scrapes = test.secret_text("m-prometheus-scrape-configs", "scrape-configs.yaml").await?;
        ensure!(scrapes.contains("scylla-operator-metrics.scylla-operator.svc.k8s.example"), "{scrapes}");
        test.roll_out(&cluster_manifest("db", &[("a", 0)])).await?;
        eventually("the members' certificate has the domain", async || {
            let certificate = pem::parse(test.secret_text("db-local-serving-certs", "tls.crt").await?)?;
            ensure!(String::from_utf8_lossy(certificate.contents()).contains(".svc.k8s.example"));
            Ok(())
        })
        .await?;
        test.kubectl(&["delete", "scyllacluster", "db", "--cascade=foreground"]).await?;
        test.made("ingress/m-grafana").await?;
        let files = test.grafanas_files().await?;
        for words in ["from a ConfigMap", "dashboards/b/passwd", "ScyllaDB/scylladb-health.json", "BEGIN PRIVATE KEY", "https://m-prometheus:9090", "inputs/prometheus-ca/ca-bundle.crt"] {
            ensure!(files.contains(words), "no {words} in {files}");
        }
        let account = format!("--as=system:serviceaccount:{}:m-prometheus", test.namespace);
        test.kubectl(&["get", "endpoints,endpointslices,pods,services", &account]).await?;

        // A new controller looks at everything, and then restores the one thing that is missing.
        test.stop_controller(Controller::Monitoring).await?;
        let before = test.operator_writes().await?;
        test.delete("Service", "m-grafana").await?;
        test.start_controller(Controller::Monitoring).await?;
        eventually("it has made the Service and told so", async || {
            ensure!(test.operator_writes().await? == before + 2, "{:#?}", test.writes().await?.get(before..));
            Ok(())
        })
        .await?;
        test.forget_node_configs().await?;
        test.remove_prometheus_crds().await
    })
    .await;
}

#[tokio::test]
async fn with_a_stack_of_ones_own_only_monitors_rules_and_a_dashboard_are_made() {
    harness::shared(async |test| {
        test.install_prometheus_crds().await?;
        let own = |grafana: Value| monitoring(json!({"prometheus": {"mode": "External", "labels": {"release": "mine"}}, "grafana": grafana}));
        let made = async || test.kubectl(&["get", "all,configmaps,prometheuses,prometheusrules,servicemonitors", "--selector", LABEL, "--output=name"]).await;
        let token = json!({"type": "BearerToken", "bearerTokenOptions": {"secretRef": {"name": "token", "key": "token"}}});
        test.apply(&own(json!({"datasources": [{"url": "https://thanos:9091", "prometheusOptions": {"auth": token}}]}))).await?;
        test.reports(MONITORING, "m", "Degraded", &["MissingReference", "Secret token"]).await?;
        test.kubectl(&["create", "secret", "generic", "token", "--from-literal=token=hidden"]).await?;
        let files = test.grafanas_files().await?;
        ensure!(files.contains("Bearer $__file{/var/run/inputs/prometheus-token/token}") && !files.contains("hidden"), "{files}");

        test.apply(&own(json!({"mode": "External"}))).await?;
        test.reports(MONITORING, "m", "Available", &[]).await?;
        assert_eq!(test.get("ConfigMap", "m-grafana-dashboard").await?["metadata"]["labels"]["grafana_dashboard"], "1");
        test.apply(&own(json!({"mode": "Disabled"}))).await?;
        test.reports(MONITORING, "m", "Ready", &[]).await?;
        let left = ["configmap/m-grafana-serving-ca", "prometheusrule.monitoring.coreos.com/m-scylladb-alerts", "servicemonitor.monitoring.coreos.com/m-scylladb"];
        assert_eq!(Vec::from_iter(made().await?.lines()), left);
        assert_eq!(test.made("servicemonitor/m-scylladb").await?["metadata"]["labels"]["release"], "mine");

        for (manifest, words) in [
            (monitoring(json!({"prometheus": {"mode": "Managed"}})), "can't change"),
            (own(json!({"mode": "Managed"})), "write one entry"),
            (own(json!({"mode": "Disabled", "dashboards": [{"name": "a", "configMap": "a"}]})), "only a managed Grafana"),
            (own(json!({"datasources": [{"url": "thanos:9091"}]})), "starts with http"),
            (own(json!({"datasources": [{"url": "http://a"}], "dashboards": [{"name": "a", "image": "a"}]})), "an absolute path"),
        ] {
            let refusal = test.apply(&manifest).await.err().map(|error| error.to_string());
            assert!(refusal.as_ref().is_some_and(|own| own.contains(words)), "{words}: {refusal:?}");
        }
        Ok(())
    })
    .await;
}

/// The objects that matter of those that the Go operator makes, written as it writes them.
async fn make_as_the_go_operator(test: &Api, owner: &Value) -> Result<()> {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": MONITORING, "name": "m", "uid": owner["metadata"]["uid"], "controller": true});
    let pods = json!({"scylla-operator.scylladb.com/deployment-name": "m-grafana"});
    let container = |name: &str| json!({"name": name, "image": "localhost/theirs:1", "command": ["theirs"]});
    let template = json!({"metadata": {"labels": pods}, "spec": {"initContainers": [container("gzip")], "containers": [container("grafana")]}});
    let packed = harness::run("sh", &["-c", "echo their dashboard | gzip | base64"], "").await?;
    for (version, kind, name, mut body) in [
        (
            "apps/v1",
            "Deployment",
            "m-grafana",
            json!({"spec": {"selector": {"matchLabels": pods}, "template": template}}),
        ),
        (
            "v1",
            "Service",
            "m-grafana",
            json!({"spec": {"selector": pods, "ports": [{"port": 3000, "targetPort": "grafana"}]}}),
        ),
        (
            "v1",
            "Secret",
            "m-grafana-admin-credentials",
            json!({"stringData": {"username": "admin", "password": "theirs"}}),
        ),
        (
            "v1",
            "ConfigMap",
            "m-grafana-scylladb-dashboards-new",
            json!({"data": {"overview.json.gz.base64": packed}}),
        ),
        ("monitoring.coreos.com/v1", "PrometheusRule", "m-latency", json!({"spec": {"groups": []}})),
        ("monitoring.coreos.com/v1", "Prometheus", "m", json!({"spec": {"web": {"pageTitle": "theirs"}}})),
    ] {
        (body["apiVersion"], body["kind"]) = (version.into(), kind.into());
        let annotations = json!({"internal.scylla-operator.scylladb.com/dashboard-name": "scylladb-2026.1"});
        body["metadata"] = json!({"name": name, "labels": {LABEL: "m"}, "annotations": annotations, "ownerReferences": [reference]});
        test.kubectl_with_input(
            &["create", "--field-manager=scylla-operator", "--filename=-"],
            &body.to_string(),
        )
        .await?;
    }
    test.mark_as_gos(MONITORING, "m", &["GrafanaControllerProgressing"]).await
}

#[tokio::test]
async fn a_takeover_keeps_the_password_the_dashboards_and_the_rules() {
    harness::exclusive(async |test| {
        test.install_prometheus_crds().await?;
        test.apply(&object(
            "ScyllaOperatorConfig",
            "cluster",
            json!({"unsupportedBashToolsImageOverride": settings().tools_image}),
        ))
        .await?;
        test.stop_controller(Controller::Monitoring).await?;
        make_as_the_go_operator(test, &test.apply(&monitoring(json!({}))).await?).await?;
        test.start_controller(Controller::Monitoring).await?;
        test.reports(MONITORING, "m", "Degraded", &["ControlledByGoOperator"]).await?;
        ensure!(test.get("Deployment", "m-grafana").await?["metadata"]["generation"] == 1);
        test.scylla_refuses("remove-go-operator --yes", &["kubectl scylla takeover"]).await?;

        test.scylla("takeover --yes").await?;
        let taken = test.reports(MONITORING, "m", "Progressing", &["Grafana is not ready"]).await?;
        assert_eq!(condition(&taken, "Degraded")["status"], "False", "{taken:#}");
        for what in ["deployment/m-grafana", "prometheus/m"] {
            let spec = test.made(what).await?["spec"].to_string();
            ensure!(!spec.contains("theirs"), "{spec}");
        }
        assert_eq!(test.secret_text("m-grafana-admin-credentials", "password").await?, "theirs");
        let files = test.grafanas_files().await?;
        ensure!(
            files.contains("their dashboard") && files.contains("dashboards/scylladb-2026.1/overview.json"),
            "{files}"
        );
        let rules = test.made("prometheusrules").await?;
        let names =
            Vec::from_iter(elements(&rules["items"]).iter().map(|rule| text(&rule["metadata"]["name"])));
        assert_eq!(names, ["m-latency", "m-scylladb-alerts"]);
        test.forget_node_configs().await?;
        test.remove_prometheus_crds().await
    })
    .await;
}
