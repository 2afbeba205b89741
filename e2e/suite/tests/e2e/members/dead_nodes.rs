//! Machines that die, with their local disks.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::DECOMMISSION;
use crate::harness::{self, Controller, Exclusive, cluster_manifest, eventually, name_of};
use crate::ring::text;

/// Tablets move to no rack that has a replica already, so a rack can go only if there is one to spare.
const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-b-0", "db-dc-c-0"];
/// The member that is alone on the machine which dies.
const MORTAL: &str = THREE[2];

struct Machine<'a> {
    test: &'a Exclusive,
    name: String,
}

impl<'a> Machine<'a> {
    /// Takes the last worker, and moves the operator and its neighbours off it.
    async fn vacate(test: &'a Exclusive) -> Result<Self> {
        let nodes = test.list("Node", "!node-role.kubernetes.io/control-plane").await?;
        let name = name_of(nodes.last().context("no worker")?)?.to_owned();
        test.kubectl(&[
            "drain",
            &name,
            "--force",
            "--disable-eviction",
            "--delete-emptydir-data",
            "--ignore-daemonsets",
            "--grace-period=1",
        ])
        .await?;
        let moved = eventually("they run elsewhere", async || {
            let all: Value =
                serde_json::from_str(&test.kubectl(&["get", "deployments", "-A", "-o", "json"]).await?)?;
            for deployment in harness::elements(&all["items"]) {
                ensure!(
                    deployment["status"]["readyReplicas"] == deployment["spec"]["replicas"],
                    "{}",
                    name_of(deployment)?
                );
            }
            Ok(())
        })
        .await;
        test.kubectl(&["uncordon", &name]).await?;
        moved.map(|()| Self { test, name })
    }

    fn manifest(&self, grace_seconds: u32) -> Value {
        let mut manifest = cluster_manifest("db", &[("a", 1), ("b", 1), ("c", 1)]);
        manifest["spec"]["automaticOrphanedNodeCleanup"] = true.into();
        manifest["spec"]["orphanedNodeGracePeriodSeconds"] = grace_seconds.into();
        for (rack, operator) in [(0, "NotIn"), (1, "NotIn"), (2, "In")] {
            let terms = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": operator, "values": [self.name]}]}]);
            manifest["spec"]["datacenter"]["racks"][rack]["placement"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
        }
        manifest
    }

    /// As a cloud does it: the power goes, and then the Node.
    async fn terminate(&self) -> Result<()> {
        self.test.stop_node(&self.name).await?;
        self.test.delete("Node", &self.name).await?;
        // Kubernetes does this too, but only after a minute.
        self.test.kubectl(&["delete", "pod", MORTAL, "--force", "--grace-period=0"]).await.map(drop)
    }

    /// Takes effect at the next start: mounts that exist follow the folder.
    async fn lose_disk(&self) -> Result<()> {
        self.test
            .on_node(&self.name, &["sh", "-c", "mv /mnt/volumes \"$(mktemp -d /mnt/lost.XXXXXX)\""])
            .await
            .map(drop)
    }

    async fn start(&self) -> Result<()> {
        self.test.start_node(&self.name).await
    }
}

/// The names of the claims that this namespace's volumes have, or had.
async fn volumes(test: &Exclusive) -> Result<Vec<String>> {
    let all = test.list("PersistentVolume", "").await?;
    let ours = all
        .iter()
        .map(|volume| &volume["spec"]["claimRef"])
        .filter(|claim| claim["namespace"] == *test.namespace);
    let mut names: Vec<_> = ours.map(|claim| text(&claim["name"]).to_owned()).collect();
    names.sort();
    Ok(names)
}

async fn has_volumes(test: &Exclusive, wanted: &[&str]) -> Result<()> {
    eventually("no dead volume is left", async || {
        let found = volumes(test).await?;
        ensure!(found == wanted, "{found:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_terminated_member_outlives_a_brief_scale_down_and_is_removed_only_with_consent() {
    harness::exclusive(async |test| {
        let machine = Machine::vacate(test).await?;
        let hosts = test.with_rows(&machine.manifest(3600), &THREE, 2).await?;

        machine.terminate().await?;
        test.set_members(2, 0).await?;
        test.says("db", "Progressing", &["db-dc-c-0 must be up to leave", "no longer exists"]).await?;
        test.set_members(2, 1).await?;
        machine.start().await?;
        assert_eq!(test.whole_with_rows(&THREE).await?, hosts);
        assert_eq!(test.calls_to(MORTAL, DECOMMISSION).await?, 0);

        // This time the Node stays, dead, and so does its Pod.
        test.stop_node(&machine.name).await?;
        test.set_members(2, 0).await?;
        test.says("db", "Progressing", &["label service db-dc-c-0 scylla/replace="]).await?;
        test.kubectl(&["label", "service", MORTAL, "scylla/replace="]).await?;
        test.wait_until_gone("Service", MORTAL).await?;
        assert_eq!(test.whole_with_rows(&THREE[..2]).await?, hosts[..2]);
        assert_eq!(test.calls_to(THREE[0], "remove_node").await?, 1);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn an_emptied_disk_is_given_up_once_a_new_pod_finds_it_empty_too() {
    harness::exclusive(async |test| {
        let machine = Machine::vacate(test).await?;
        let hosts = test.with_rows(&machine.manifest(0), &THREE, 3).await?;
        machine.lose_disk().await?;
        test.stop_node(&machine.name).await?;
        machine.start().await?;
        test.replaced(MORTAL, &hosts[2]).await?;
        test.whole_with_rows(&THREE).await?;
        assert!(test.cluster_events().await?.contains("a new Pod looks at its volume once more"));
        Ok(())
    })
    .await;
}

/// The provisioner's volumes make their folder anew, which a `local` one does not.
#[tokio::test]
async fn a_local_volume_whose_folder_is_gone_from_its_node_is_lost() {
    harness::exclusive(async |test| {
        let nodes = test.list("Node", "!node-role.kubernetes.io/control-plane").await?;
        let (node, path) = (name_of(nodes.first().context("no worker")?)?, format!("/mnt/{}", test.namespace));
        test.on_node(node, &["mkdir", &path]).await?;
        let terms = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}]);
        let spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": path},
            "storageClassName": "by-hand", "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        });
        let metadata = json!({"name": test.namespace});
        test.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})).await?;
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        harness::rack(&mut manifest, 0)["storage"] = json!({"capacity": "1Gi", "storageClassName": "by-hand"});
        test.roll_out(&manifest).await?;

        test.on_node(node, &["mv", &path, &format!("{path}.lost")]).await?;
        test.delete("Pod", THREE[0]).await?;
        test.says("db", "Degraded", &["MemberLost", "no longer has the disk"]).await?;
        test.on_node(node, &["mv", &format!("{path}.lost"), &path]).await?;
        test.rolled_out("db").await?;
        test.delete("PersistentVolume", &test.namespace).await
    })
    .await;
}

#[tokio::test]
async fn five_replacements_leave_one_volume_for_each_member() {
    harness::exclusive(async |test| {
        let machine = Machine::vacate(test).await?;
        let mut hosts = test.with_rows(&machine.manifest(0), &THREE, 3).await?;
        let leftovers = [("old", "data-db-dc-c-7", "Delete"), ("kept", "data-db-dc-c-8", "Retain"), ("theirs", "data-queue-0", "Delete")];
        for (name, claim, policy) in leftovers {
            let terms = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["long-gone"]}]}]);
            // A CSI driver's finalizer, which nobody is left to remove.
            let finalizers = if name == "old" { vec!["external-provisioner.volume.kubernetes.io/finalizer"] } else { vec![] };
            let metadata = json!({"name": format!("{name}-{}", test.namespace), "finalizers": finalizers, "annotations": {"pv.kubernetes.io/provisioned-by": "example.com/local"}});
            let spec = json!({
                "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/mnt/none"},
                "persistentVolumeReclaimPolicy": policy, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
                "claimRef": {"namespace": test.namespace, "name": claim, "uid": "00000000-0000-4000-8000-000000000000"},
            });
            test.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})).await?;
        }

        for round in 0..5 {
            let stays_away = round % 2 == 0;
            machine.lose_disk().await?;
            if stays_away {
                machine.terminate().await?;
                test.says("db", "Progressing", &["Pod db-dc-c-0 is not scheduled", "node affinity"]).await?;
                has_volumes(test, &["data-db-dc-a-0", "data-db-dc-b-0", "data-db-dc-c-8", "data-queue-0"]).await?;
                machine.start().await?;
            } else {
                // It is back, as another machine, before the controller has seen it gone.
                test.stop_controller(Controller::Cluster).await?;
                machine.terminate().await?;
                machine.start().await?;
                test.start_controller(Controller::Cluster).await?;
            }
            test.replaced(MORTAL, &hosts[2]).await?;
            hosts = test.whole_with_rows(&THREE).await?;
            assert_eq!(test.member(MORTAL).local_rows().await?, 60, "round {round}");
            let one_each = ["data-db-dc-a-0", "data-db-dc-b-0", "data-db-dc-c-0", "data-db-dc-c-8", "data-queue-0"];
            has_volumes(test, &one_each).await?;
        }
        assert!(test.cluster_events().await?.contains("is another machine now"));
        for name in ["kept", "theirs"] {
            test.delete("PersistentVolume", &format!("{name}-{}", test.namespace)).await?;
        }
        Ok(())
    })
    .await;
}
