//! The controller or the API server is away.

use anyhow::{Context, ensure};
use serde_json::json;

use super::THREE;
use crate::harness::{self, Controller, cluster_manifest, eventually, settings};
use crate::ring::text;

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a join that is held")]
async fn a_controller_killed_mid_creation_finishes_and_then_stays_quiet() {
    harness::exclusive(async |test| {
        test.set_scylla_config("stand_in_hold_streaming: true\nstand_in_only_on: [b-0]\n").await?;
        test.apply(&cluster_manifest("db", &[("a", 2), ("b", 1)])).await?;
        test.says("db", "Progressing", &["db-dc-b-0 is joining"]).await?;
        test.kill_controller(Controller::Cluster).await?;
        test.member("db-dc-b-0").set_faults(json!({"hold_streaming": false})).await?;
        test.rolled_out("db").await?;
        let hosts = test.one_ring(&THREE).await?;

        // A member restarts while there is no controller.
        test.stop_controller(Controller::Cluster).await?;
        test.kubectl(&["delete", "pod", THREE[1]]).await?;
        assert_eq!(test.one_ring(&THREE).await?, hosts);
        test.kubectl(&["wait", "--for=condition=Ready", "pod", THREE[1], "--timeout=180s"]).await?;

        // Its new address is news for the certificate. After that there is none.
        let certificate =
            async || anyhow::Ok(test.get("Secret", "db-local-serving-certs").await?["data"].take());
        let old = certificate().await?;
        test.start_controller(Controller::Cluster).await?;
        eventually("the certificate follows", async || {
            ensure!(certificate().await? != old, "it is unchanged");
            Ok(())
        })
        .await?;
        test.stop_controller(Controller::Cluster).await?;

        let before = test.writes().await?.len();
        test.start_controller(Controller::Cluster).await?;
        test.stays_quiet("db", before).await
    })
    .await;
}

#[tokio::test]
async fn the_controller_runs_outside_the_cluster_with_only_a_kubeconfig() {
    harness::exclusive(async |test| {
        // Its first StatefulSet comes from the installed one, which knows the test's sidecar image.
        test.roll_out(&cluster_manifest("db", &[("a", 0)])).await?;
        test.stop_controller(Controller::Cluster).await?;
        let _controller = tokio::process::Command::new(&settings().controller_binary)
            .env_clear()
            .env("KUBECONFIG", &settings().kubeconfig)
            .stderr(std::process::Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        test.one_ring(&THREE[..2]).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn nothing_restarts_while_the_api_server_is_away_for_longer_than_the_liveness_window() {
    harness::exclusive(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let (lives, pod) = (test.pod_lives().await?, test.get("Pod", THREE[0]).await?);
        let probe = &pod["spec"]["containers"][0]["livenessProbe"];
        let (window, period) =
            probe["failureThreshold"].as_u64().zip(probe["periodSeconds"].as_u64()).context("no probe")?;
        let fetch = async |port: u16, path: &str| {
            let url = format!("http://{}:{port}{path}", text(&pod["status"]["podIP"]));
            test.on_node(
                text(&pod["spec"]["nodeName"]),
                &["curl", "--fail", "--silent", "--noproxy", "*", "--max-time", "10", &url],
            )
            .await
        };

        test.stop_api_server().await?;
        for _ in 0..=window {
            tokio::time::sleep(std::time::Duration::from_secs(period)).await;
            fetch(8080, "/healthz").await?;
            fetch(8080, "/readyz").await?;
        }
        test.start_api_server().await?;

        test.roll_out(&cluster_manifest("db", &[("a", 1), ("new", 0)])).await?;
        assert_eq!(test.pod_lives().await?, lives);
        assert_eq!(test.member(THREE[0]).log().await?.starts(), 1);
        Ok(())
    })
    .await;
}
