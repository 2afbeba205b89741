//! The harness's faults and counts are real. Otherwise the tests that rely on them couldn't fail.

use anyhow::{Context, ensure};

use crate::harness::{self, Controller, Writer, cluster_manifest, eventually, settings};

#[tokio::test]
async fn the_operators_writes_are_counted_and_the_tests_are_not() {
    harness::shared(async |test| {
        test.kubectl(&["create", "configmap", "by-the-test"]).await?;
        assert_eq!(test.writes().await?, []);

        test.apply(&cluster_manifest("db", &[("a", 0)])).await?;
        eventually("the status write is in the audit log", async || {
            let writes = test.writes().await?;
            let mut ours = writes.iter().filter(|write| write.by == Writer::Operator);
            ensure!(ours.any(|write| write.resource == "scyllaclusters/status"), "{writes:?}");
            Ok(())
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn the_controller_can_be_killed_stopped_and_started() {
    harness::exclusive(async |test| {
        test.kill_controller(Controller::Cluster).await?;
        let restarted = test.operator().running_controller(Controller::Cluster).await?;
        assert_ne!(restarted["status"]["containerStatuses"][0]["restartCount"], 0);

        test.stop_controller(Controller::Cluster).await?;
        test.start_controller(Controller::Cluster).await?;
        assert_ne!(
            test.operator().running_controller(Controller::Cluster).await?["metadata"]["uid"],
            restarted["metadata"]["uid"]
        );
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_api_server_can_be_stopped_and_started() {
    harness::exclusive(async |test| {
        test.stop_api_server().await?;
        assert!(test.get("Namespace", &test.namespace).await.is_err());

        test.start_api_server().await?;
        test.get("Namespace", &test.namespace).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_node_can_be_stopped_and_started() {
    harness::exclusive(async |test| {
        let operator = test.operator();
        let before = operator.running_controller(Controller::Cluster).await?;
        let node = before["spec"]["nodeName"].as_str().context("the controller has no node")?;
        let kubelet_health = format!("/api/v1/nodes/{node}/proxy/healthz");

        test.stop_node(node).await?;
        assert!(test.kubectl(&["get", "--raw", &kubelet_health, "--request-timeout", "3s"]).await.is_err());

        test.start_node(node).await?;
        eventually("the node's containers have started anew", async || {
            let pods = [&before, &operator.running_controller(Controller::Cluster).await?];
            let [old, new] = pods.map(|pod| &pod["status"]["containerStatuses"][0]["containerID"]);
            ensure!(old != new, "the controller is still {old}");
            Ok(())
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn the_client_notices_two_members_down_and_a_lost_quorum() {
    harness::shared(async |test| {
        let members = ["db-dc-a-0", "db-dc-a-1"];
        let complaint_about = async |command: &[&str]| {
            test.rolled_out("db").await?;
            let outcome = test.while_serving(&members, async || {
                test.kubectl(command).await?;
                tokio::time::sleep(settings().patience).await;
                Ok(())
            });
            anyhow::Ok(format!("{:#}", outcome.await.err().context("nothing was noticed")?))
        };
        test.apply(&cluster_manifest("db", &[("a", 2)])).await?;

        let said =
            complaint_about(&["label", "services", "--selector=scylla/rack", "scylla/node-maintenance="])
                .await?;
        assert!(said.contains("more than one member is down"), "{said}");
        test.kubectl(&["label", "services", "--selector=scylla/rack", "scylla/node-maintenance-"]).await?;
        test.kubectl(&["wait", "--for=condition=Ready", "pods", "--all", "--timeout=180s"]).await?;

        // Both replicas make the quorum of two.
        let said =
            complaint_about(&["exec", members[1], "--container=scylla", "--", "nodetool", "drain"]).await?;
        assert!(said.contains("Cannot achieve consistency level"), "{said}");
        Ok(())
    })
    .await;
}
