//! NodeConfig. Only the tests in `vm` let a daemon change anything, since the other Nodes share this machine's kernel.

mod vm;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, condition, elements, eventually, name_of};
use crate::ring::text;

const NODE_CONFIG: &str = "NodeConfig";
const DAEMONS: &str = "scylla-operator-node-tuning";

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "scylla.scylladb.com/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// It picks no Node.
fn idle_config(name: &str, mut spec: Value) -> Value {
    spec["placement"] = json!({"nodeSelector": {"no": "node"}});
    object(NODE_CONFIG, name, spec)
}

impl Api {
    /// Waits until a condition is true for the current spec, and its reason or message has all of `words`.
    pub async fn reports(&self, kind: &str, name: &str, which: &str, words: &[&str]) -> Result<Value> {
        eventually(&format!("{kind} {name} has {which} with {words:?}"), async || {
            let object = self.get(kind, name).await?;
            let found = condition(&object, which);
            let said = format!("{}: {}", text(&found["reason"]), text(&found["message"]));
            let is_current = found["observedGeneration"] == object["metadata"]["generation"];
            ensure!(
                is_current && found["status"] == "True" && words.iter().all(|word| said.contains(word)),
                "{:#}",
                object["status"]
            );
            Ok(object)
        })
        .await
    }

    /// A failed test leaves these, and they belong to no namespace.
    pub async fn forget_node_configs(&self) -> Result<()> {
        self.kubectl(&["delete", "nodeconfigs,scyllaoperatorconfigs", "--all"]).await.map(drop)
    }

    /// Gives it the conditions that the Go operator writes.
    pub async fn mark_as_gos(&self, kind: &str, name: &str, kinds: &[&str]) -> Result<()> {
        let condition = |kind| json!({"type": kind, "status": "False", "reason": "AsExpected", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let patch =
            json!({"status": {"conditions": Vec::from_iter(kinds.iter().map(condition))}}).to_string();
        self.kubectl(&["patch", kind, name, "--subresource=status", "--type=merge", "--patch", &patch])
            .await
            .map(drop)
    }
}

#[tokio::test]
async fn the_api_server_refuses_a_node_config_that_could_not_be_carried_out() {
    harness::shared(async |test| {
        let disks = |setup: Value| json!({"localDiskSetup": setup});
        let image = |size: &str| {
            disks(json!({"loopDevices": [{"name": "a", "imagePath": "/var/a.img", "size": size}]}))
        };
        let mount = |point: &str| json!({"device": "a", "mountPoint": point});
        let array = |kind: &str, devices: Value| {
            disks(json!({"raids": [{"name": "a", "type": kind, "RAID0": {"devices": devices}}]}))
        };
        let name = &test.namespace;
        test.apply(&idle_config(name, image("1Gi"))).await?;
        test.reports(NODE_CONFIG, name, "Progressing", &["NoNodes"]).await?;
        for (spec, words) in [
            (image("2Gi"), "can't change"),
            (image("1GB"), "a size such as"),
            (disks(json!({"mounts": [mount("/a"), mount("/a")]})), "its own mountPoint"),
            (disks(json!({"mounts": [mount("a")]})), "absolute path"),
            (disks(json!({"mounts": [mount("/a\nWhat=/dev/sda")]})), "absolute path"),
            (disks(json!({"filesystems": [{"device": "a", "type": "ext4"}]})), "write xfs"),
            (array("RAID1", json!({"nameRegex": "a"})), "write RAID0"),
            (array("RAID0", json!({})), "nameRegex, modelRegex or both"),
            (json!({"sysctls": [{"name": "../a", "value": "1"}]}), "fs.aio-max-nr"),
        ] {
            let refusal = test.apply(&idle_config(name, spec)).await.err().map(|error| error.to_string());
            assert!(refusal.as_ref().is_some_and(|own| own.contains(words)), "{words}: {refusal:?}");
        }
        let refusal = test.apply(&object("ScyllaOperatorConfig", "mine", json!({}))).await;
        assert!(refusal.is_err_and(|error| error.to_string().contains("named cluster")));

        test.apply(&idle_config(name, array("RAID0", json!({"nameRegex": "nvme("})))).await?;
        test.reports(
            NODE_CONFIG,
            name,
            "Degraded",
            &["InvalidSpec", "raids[0].RAID0.devices.nameRegex", "unclosed"],
        )
        .await?;
        test.delete(NODE_CONFIG, name).await
    })
    .await;
}

#[tokio::test]
async fn a_dry_run_lists_its_steps_and_a_daemon_writes_only_to_its_own_pod() {
    harness::shared(async |test| {
        let (name, daemons) = (&test.namespace, test.in_namespace(DAEMONS));
        let image = format!("/{name}.img");
        let spec = json!({
            "dryRun": true,
            "disableOptimizations": true,
            "placement": {"nodeSelector": {}},
            "localDiskSetup": {
                "loopDevices": [{"name": "dry", "imagePath": image, "size": "1Gi"}],
                "filesystems": [{"device": "dry", "type": "xfs"}],
            },
        });
        test.apply(&object(NODE_CONFIG, name, spec)).await?;
        let nodes = test.list("Node", "").await?.len();
        let steps = eventually("every Node has reported", async || {
            let status = test.get(NODE_CONFIG, name).await?["status"].take();
            let outcomes = elements(&status["dryRun"]);
            ensure!(
                outcomes.iter().filter_map(|own| own["count"].as_u64()).sum::<u64>() == nodes as u64,
                "{status:#}"
            );
            Ok(outcomes[0]["steps"].to_string())
        })
        .await?;
        ensure!(
            steps.contains(&format!("Create the file {image}")) && steps.contains("Format dry as XFS"),
            "{steps}"
        );

        let pods =
            daemons.list("Pod", &format!("scylla-operator.scylladb.com/node-config-name={name}")).await?;
        // Its reports show that it may write to its own.
        let account = format!("--as=system:serviceaccount:{DAEMONS}:node-daemon");
        let edit = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name_of(&pods[0])?, "labels": {"a": "b"}}});
        let apply = ["apply", "--server-side", "--field-manager=another", "--filename=-", &account];
        let refusal = daemons.kubectl_with_input(&apply, &edit.to_string()).await;
        assert!(refusal.is_err_and(|error| error.to_string().contains("only to its own Pod")));
        test.delete(NODE_CONFIG, name).await
    })
    .await;
}
