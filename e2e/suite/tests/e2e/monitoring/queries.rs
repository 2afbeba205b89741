//! Every query of the dashboard and the alerts, in a real Prometheus that scrapes real ScyllaDB under load.
//!
//! The test does the part of the Prometheus operator and of service discovery, and turns the ServiceMonitor into
//! scrape settings.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use operator_runtime::http::{HttpClient, encode, parse_json};
use serde_json::{Map, Value, json};

use super::monitoring;
use crate::harness::{self, Api, cluster_manifest, elements, eventually, name_of};
use crate::ring::{some_rows, text};

const ADDRESS: &str = "127.0.0.1:19090";

fn in_snake_case(rule: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| (name.replace("Label", "_label"), value.clone());
    Map::from_iter(rule.as_object().into_iter().flatten().map(field)).into()
}

/// The targets and labels that Prometheus's discovery would give. Debian builds it without that of Kubernetes.
async fn discover(test: &Api) -> Result<Vec<Value>> {
    let mut targets = Vec::new();
    for service in test.list("Service", "").await? {
        let endpoints = test.get("Endpoints", name_of(&service)?).await?;
        let subset = &endpoints["subsets"][0];
        for address in elements(&subset["addresses"]) {
            let pod = test.get("Pod", text(&address["targetRef"]["name"])).await?;
            for port in elements(&subset["ports"]) {
                let mut labels = json!({
                    "__meta_kubernetes_namespace": test.namespace,
                    "__meta_kubernetes_service_name": name_of(&service)?,
                    "__meta_kubernetes_pod_name": name_of(&pod)?,
                    "__meta_kubernetes_endpoint_port_name": port["name"],
                });
                for (kind, object) in [("service", &service), ("pod", &pod)] {
                    for (key, value) in object["metadata"]["labels"].as_object().into_iter().flatten() {
                        labels[meta_label(kind, key)] = value.clone();
                    }
                }
                targets.push(json!({"targets": [format!("{}:{}", text(&address["ip"]), port["port"])], "labels": labels}));
            }
        }
    }
    Ok(targets)
}

fn meta_label(kind: &str, key: &str) -> String {
    format!("__meta_kubernetes_{kind}_label_{}", key.replace(['/', '.', '-'], "_"))
}

fn scrape_config(targets: &[Value], monitor: &Value, endpoint: &Value) -> Value {
    let meta = |name: &str| [format!("__meta_kubernetes_{name}")];
    let selector = monitor["selector"]["matchLabels"].as_object().into_iter().flatten();
    let mut rules = Vec::from_iter(selector.map(
        |(key, value)| json!({"action": "keep", "source_labels": [meta_label("service", key)], "regex": value}),
    ));
    rules.extend([
        json!({"action": "keep", "source_labels": meta("endpoint_port_name"), "regex": endpoint["port"]}),
        json!({"source_labels": meta("namespace"), "target_label": "namespace"}),
        json!({"source_labels": meta("service_name"), "target_label": "service"}),
        json!({"source_labels": meta("pod_name"), "target_label": "pod"}),
        json!({"source_labels": [meta_label("service", text(&monitor["jobLabel"]))], "target_label": "job"}),
        json!({"target_label": "endpoint", "replacement": endpoint["port"]}),
    ]);
    rules.extend(elements(&endpoint["relabelings"]).iter().map(in_snake_case));
    json!({
        "job_name": endpoint["port"],
        "static_configs": targets,
        "relabel_configs": rules,
        "metric_relabel_configs": Vec::from_iter(elements(&endpoint["metricRelabelings"]).iter().map(in_snake_case)),
    })
}

/// Outside of a Pod the cluster's DNS is not at hand, so the controllers' Service is looked up here.
async fn operator_scrape_config(test: &Api) -> Result<Value> {
    let mut config = serde_json::from_str::<Value>(
        &test.secret_text("m-prometheus-scrape-configs", "scrape-configs.yaml").await?,
    )?[0]
        .take();
    let lookup =
        config.as_object_mut().and_then(|own| own.remove("dns_sd_configs")).context("it looks nothing up")?;
    let service = text(&lookup[0]["names"][0]).split('.').next().unwrap_or_default();
    let endpoints = test.operator().get("Endpoints", service).await?;
    let target = |address: &Value| format!("{}:{}", text(&address["ip"]), lookup[0]["port"]);
    config["static_configs"] = json!([{"targets": Vec::from_iter(elements(&endpoints["subsets"][0]["addresses"]).iter().map(target))}]);
    Ok(config)
}

async fn ask(path: &str) -> Result<Value> {
    let reply = HttpClient::default()
        .call("GET", &format!("http://{ADDRESS}/api/v1/{path}"), None, Duration::from_secs(20))
        .await?;
    Ok(parse_json::<Value>(reply.body())?["data"].take())
}

async fn query(expression: &str) -> Result<Vec<Value>> {
    let series =
        ask(&format!("query?query={}", encode(expression))).await.with_context(|| expression.to_owned())?;
    Ok(elements(&series["result"]).iter().filter(|own| own["value"][1] != "NaN").cloned().collect())
}

/// An alert's expression, without the threshold at its end.
fn measured_by(alert: &Value) -> &str {
    let expression = text(&alert["expr"]);
    expression
        .rsplit_once(" > ")
        .or(expression.rsplit_once(" == "))
        .map_or(expression, |(measured, _)| measured)
}

#[tokio::test]
#[cfg_attr(
    not(all(feature = "real", feature = "local")),
    ignore = "needs the real ScyllaDB's metrics, on the local back end"
)]
async fn no_query_of_the_dashboard_or_the_alerts_is_empty() {
    harness::shared(async |test| {
        test.install_prometheus_crds().await?;
        test.apply(&monitoring(json!({}))).await?;
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        manifest["metadata"] = json!({"name": "db"});
        manifest["spec"]["backups"] = json!([{"name": "hourly", "interval": "1h", "location": ["s3:backups"]}]);
        test.roll_out(&manifest).await?;
        let members = ["db-dc-a-0", "db-dc-a-1"];
        test.member(members[0]).write_copies(&some_rows(), 2).await?;

        let (monitor, rules) = (test.made("servicemonitor/m-scylladb").await?, test.made("prometheusrule/m-scylladb-alerts").await?);
        let (folder, targets) = (tempfile::tempdir()?, discover(test).await?);
        let mut scrapes = Vec::from_iter(elements(&monitor["spec"]["endpoints"]).iter().map(|own| scrape_config(&targets, &monitor["spec"], own)));
        scrapes.push(operator_scrape_config(test).await?);
        let config = json!({"global": {"scrape_interval": "3s", "evaluation_interval": "3s"}, "rule_files": ["rules.yml"], "scrape_configs": scrapes});
        std::fs::write(folder.path().join("prometheus.yml"), config.to_string())?;
        std::fs::write(folder.path().join("rules.yml"), rules["spec"].to_string())?;
        let _prometheus = tokio::process::Command::new("prometheus")
            .args(["--log.level=error", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", ADDRESS])
            .current_dir(&folder)
            .kill_on_drop(true)
            .spawn()?;

        let dashboard: Value = serde_json::from_str(text(&test.get("ConfigMap", "m-grafana-dashboard").await?["data"]["scylladb-health.json"]))?;
        let panels = elements(&dashboard["panels"]).iter().flat_map(|panel| elements(&panel["targets"])).map(|target| text(&target["expr"]));
        let variables = elements(&dashboard["templating"]["list"]).iter().filter_map(|own| Some(text(&own["query"]).strip_prefix("label_values(")?.rsplit_once(", ")?.0));
        let alerts = elements(&rules["spec"]["groups"]).iter().flat_map(|group| elements(&group["rules"])).map(measured_by);
        let fill = |own: &str| own.replace("$namespace", &test.namespace).replace("$cluster", "db").replace("$__rate_interval", "1m");
        let mut empty = Vec::from_iter(panels.chain(variables).chain(alerts).map(fill));
        ensure!(empty.len() > 30, "{empty:#?}");

        // Some series exist only once something has gone wrong: a request that fails, and a cluster that is Degraded.
        let cql = test.member(members[0]).cql().await?;
        cql.run("CREATE KEYSPACE short WITH replication = {'class': 'NetworkTopologyStrategy', 'dc': 5} AND tablets = {'enabled': false}").await?;
        cql.run("CREATE TABLE short.rows (key int PRIMARY KEY)").await?;
        test.set_scylla_config("not: [yaml").await?;
        eventually("every query has an answer", async || {
            cql.write(&some_rows()).await?;
            cql.read().await?;
            ensure!(cql.run("SELECT * FROM short.rows WHERE key = 1").await.is_err(), "a quorum of five was found");
            for expression in empty.clone() {
                if !query(&expression).await?.is_empty() {
                    empty.retain(|other| *other != expression);
                }
            }
            ensure!(empty.is_empty(), "these are empty: {empty:#?}");
            Ok(())
        })
        .await?;

        // The selector picks the client Service too, and each member is still one target.
        let versions = query(r#"scylla_scylladb_current_version{job="db", cluster="db", dc="dc", rack="a", svr=~"\\d+\\.\\d+.*", CQL="cql", instance!~".*:9180"}"#).await?;
        assert_eq!(versions.len(), members.len(), "{versions:#?}");
        let groups = ask("rules").await?;
        ensure!(elements(&groups["groups"]).iter().flat_map(|own| elements(&own["rules"])).all(|rule| rule["health"] == "ok"), "{groups:#}");
        Ok(())
    })
    .await;
}
