//! What tests ask of a running cluster as a whole.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Api, Rows, Writer, cluster_manifest, condition, eventually, name_of};

pub const HOST_ID: &str = "internal.scylla-operator.scylladb.com/host-id";

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_up(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
}

pub fn some_rows() -> Rows {
    (0..60).map(|n| (format!("key-{n}"), format!("value-{n}"))).collect()
}

impl Api {
    /// Applies a cluster, and waits until it is rolled out.
    pub async fn roll_out(&self, manifest: &Value) -> Result<Value> {
        self.apply(manifest).await?;
        self.rolled_out(name_of(manifest)?).await
    }

    pub async fn rolled_out(&self, name: &str) -> Result<Value> {
        eventually(&format!("{name} is rolled out"), async || {
            let cluster = self.get("ScyllaCluster", name).await?;
            let states = ["Available", "Progressing", "Degraded"]
                .map(|kind| text(&condition(&cluster, kind)["status"]));
            let is_current = cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"];
            ensure!(is_current && states == ["True", "False", "False"], "{:#}", cluster["status"]);
            Ok(cluster)
        })
        .await
    }

    /// Waits until a condition is true, and its reason or message has all of `words`.
    pub async fn says(&self, name: &str, kind: &str, words: &[&str]) -> Result<Value> {
        eventually(&format!("{name}'s {kind} says {words:?}"), async || {
            let cluster = self.get("ScyllaCluster", name).await?;
            let found = condition(&cluster, kind);
            let said = format!("{}: {}", text(&found["reason"]), text(&found["message"]));
            ensure!(
                found["status"] == "True" && words.iter().all(|word| said.contains(word)),
                "{:#}",
                cluster["status"]
            );
            Ok(cluster)
        })
        .await
    }

    /// Waits until exactly these members form one ring and see each other up. Gives their host IDs.
    pub async fn one_ring(&self, members: &[&str]) -> Result<Vec<String>> {
        eventually(&format!("{members:?} form one ring"), async || {
            let mut states = Vec::new();
            for member in members {
                states.push(self.member(member).state().await?);
            }
            let hosts: Vec<_> = states.iter().map(|state| state.host_id.clone()).collect();
            for state in &states {
                let up = state.members.iter().filter(|host| host.live && host.status == "normal");
                let up: BTreeSet<_> = up.map(|host| &host.host_id).collect();
                ensure!(state.mode == "NORMAL", "{states:#?}");
                ensure!(state.members.len() == members.len() && up == hosts.iter().collect(), "{state:#?}");
            }
            Ok(hosts)
        })
        .await
    }

    pub async fn has_rows(&self, member: &str, rows: &Rows) -> Result<()> {
        let found =
            eventually(&format!("{member} reads at quorum"), async || self.member(member).read_rows().await)
                .await?;
        ensure!(found == *rows, "{member} reads {} of {} rows", found.len(), rows.len());
        Ok(())
    }

    pub async fn signal_scylla(&self, member: &str, signal: &str) -> Result<()> {
        let find = r#"for p in /proc/[0-9]*; do [ "$(<$p/comm)" = scylla ] && kill -$0 "${p#/proc/}" && exit; done; exit 1"#;
        self.exec(member, &["bash", "-c", find, signal]).await.map(drop)
    }

    /// Its container stays until the member's maintenance ends.
    pub async fn stop_scylla_in_maintenance(&self, member: &str) -> Result<()> {
        self.kubectl(&["label", "service", member, "scylla/node-maintenance=", "--overwrite"]).await?;
        eventually("the sidecar knows", async || {
            ensure!(
                self.pod_http(http::Method::GET, member, 8080, "/readyz", None)
                    .await?
                    .body
                    .contains("Maintenance")
            );
            Ok(())
        })
        .await?;
        self.signal_scylla(member, "TERM").await?;
        eventually("ScyllaDB has ended", async || {
            ensure!(
                !self
                    .exec(member, &["sh", "-c", "cat /proc/[0-9]*/comm; true"])
                    .await?
                    .lines()
                    .any(|name| name == "scylla")
            );
            Ok(())
        })
        .await
    }

    /// Runs a script on the member's files, and then lets it start again.
    pub async fn edit_files(&self, member: &str, script: &str) -> Result<()> {
        self.stop_scylla_in_maintenance(member).await?;
        self.exec(member, &["sh", "-c", &format!("cd /var/lib/scylla && {script}")]).await?;
        self.kubectl(&["label", "service", member, "scylla/node-maintenance-"]).await.map(drop)
    }

    pub async fn has_logged(&self, member: &str, words: &str) -> Result<()> {
        eventually(&format!("{member} logs {words:?}"), async || {
            ensure!(self.member(member).log().await?.0.contains(words));
            Ok(())
        })
        .await
    }

    /// The user's ConfigMap under its default name. It is also how the stand-in is given faults.
    pub async fn set_scylla_config(&self, file: &str) -> Result<()> {
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "scylla-config"}, "data": {"scylla.yaml": file}});
        self.apply(&config).await.map(drop)
    }

    /// Runs `change`, and waits until `pod` is up again as a new Pod.
    pub async fn renews(&self, pod: &str, change: impl Future<Output = Result<impl Sized>>) -> Result<()> {
        let old = self.get("Pod", pod).await?["metadata"]["uid"].take();
        change.await?;
        eventually(&format!("{pod} has a new Pod"), async || {
            let now = self.get("Pod", pod).await?;
            let is_back = now["metadata"]["uid"] != old && is_up(&now);
            ensure!(is_back, "{:#}", self.get("ScyllaCluster", "db").await?["status"]);
            Ok(())
        })
        .await
    }

    pub async fn restart_pod(&self, pod: &str) -> Result<()> {
        self.renews(pod, self.delete("Pod", pod)).await
    }

    /// The UID and container restarts of each Pod: equal if nothing has restarted.
    pub async fn pod_lives(&self) -> Result<Vec<Value>> {
        let pods = self.list("Pod", "app=scylla").await?;
        let restarts =
            |pod: &Value, index: usize| pod["status"]["containerStatuses"][index]["restartCount"].clone();
        Ok(pods
            .iter()
            .map(|pod| json!([pod["metadata"]["uid"], restarts(pod, 0), restarts(pod, 1)]))
            .collect())
    }

    /// The token that the operator has for the agents of `db`, once a member's agent takes it and no other.
    pub async fn agent_token(&self, member: &str) -> Result<String> {
        let file = self.get("Secret", "db-auth-token").await?["data"]["auth-token.yaml"].take();
        let file: Value = serde_yaml::from_slice(&BASE64_STANDARD.decode(text(&file))?)?;
        let (token, member) = (text(&file["auth_token"]), self.member(member));
        member.agent_accepts(token).await?;
        ensure!(member.agent_accepts("another").await.is_err(), "the agent takes any token");
        Ok(token.to_owned())
    }

    /// The messages of the events about ScyllaClusters, each after its reason.
    pub async fn cluster_events(&self) -> Result<String> {
        let events = self.list("Event", "").await?;
        let ours = events.iter().filter(|event| event["involvedObject"]["kind"] == "ScyllaCluster");
        Ok(ours.map(|event| format!("{}: {}\n", text(&event["reason"]), text(&event["message"]))).collect())
    }

    /// Makes the controller look at `cluster` again, and checks that nothing has been written here
    /// since there were `before` writes.
    pub async fn stays_quiet(&self, cluster: &str, before: usize) -> Result<()> {
        let poke = json!({"metadata": {"annotations": {"argocd.argoproj.io/poke": before.to_string()}}});
        self.patch("ScyllaCluster", cluster, &poke).await?;
        // The queue is in order of arrival, so once a later cluster is through, ours has had its turn.
        let elsewhere = self.in_namespace("default");
        let marker = format!("m{}", self.namespace.rsplit('-').next().unwrap_or_default());
        elsewhere.roll_out(&cluster_manifest(&marker, &[("a", 0)])).await?;
        elsewhere.delete("ScyllaCluster", &marker).await?;
        elsewhere.wait_until_gone("StatefulSet", &format!("{marker}-dc-a")).await?;
        let writes = self.writes().await?;
        ensure!(
            writes.iter().any(|write| write.by == Writer::Operator),
            "the audit log shows no write at all"
        );
        ensure!(writes.len() == before, "new writes: {:#?}", writes.get(before..));
        Ok(())
    }
}
