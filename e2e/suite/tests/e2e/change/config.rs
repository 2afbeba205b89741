//! Edits to the user's config files.

use http::Method;
use serde_json::json;

use super::{THREE, TWO_RACKS};
use crate::harness::{self, cluster_manifest, rack};

const CLEAN: &str = "read_request_timeout_in_ms: 7000\ncounter_write_request_timeout_in_ms: 7000\n";
const AS_SAVED: &str = "\u{feff}---\r\n# Tuned.\r\ncounter_write_request_timeout_in_ms: &long 7000\r\nread_request_timeout_in_ms: *long\r\n";

#[tokio::test]
async fn an_edit_rolls_the_racks_that_use_the_file_and_only_if_it_means_something_else() {
    harness::shared(async |test| {
        let [a_1, a_0, b_0] = THREE;
        let mut manifest = cluster_manifest("db", &TWO_RACKS);
        rack(&mut manifest, 1)["scyllaConfig"] = "other-config".into();
        rack(&mut manifest, 1)["scyllaAgentConfig"] = "agent-of-b".into();
        let set_file = async |kind: &str, name: &str, key: &str, file: &str| {
            let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
            object[if kind == "Secret" { "stringData" } else { "data" }] = json!({key: file});
            test.apply(&object).await
        };
        let timeout_of = async |member| test.member(member).setting("read_request_timeout_in_ms").await;
        test.set_scylla_config(CLEAN).await?;
        set_file("ConfigMap", "other-config", "scylla.yaml", "").await?;
        set_file("Secret", "agent-of-b", "scylla-manager-agent.yaml", "").await?;
        test.roll_out(&manifest).await?;

        // The complaint comes and goes, which shows that the controller has read each file.
        let restarted = test.while_serving(&THREE, async || {
            set_file("ConfigMap", "other-config", "scylla.yaml", "# Nothing yet.\n").await?;
            test.set_scylla_config("a: 1\n\nb: c: d\n").await?;
            test.says("db", "Degraded", &["InvalidConfig", "ConfigMap scylla-config", "line 3"]).await?;
            test.set_scylla_config(AS_SAVED).await?;
            test.rolled_out("db").await.map(drop)
        });
        assert_eq!(restarted.await?, [""; 0]);

        let lives = test.pod_lives().await?;
        test.set_scylla_config(&CLEAN.replace("7000", "7500")).await?;
        for member in [a_1, a_0] {
            let has_taken_it = async || {
                anyhow::ensure!(timeout_of(member).await? == 7500);
                Ok(())
            };
            test.once_mounted(member, "a live setting has reached ScyllaDB", has_taken_it).await?;
        }
        test.rolled_out("db").await?;
        assert_eq!(test.pod_lives().await?, lives);

        // ScyllaDB would keep the setting that leaves the file.
        let edit = test.set_scylla_config("read_request_timeout_in_ms: 8000\n");
        let restarted = test.while_serving(&THREE, async || test.rolls_through(a_0, edit).await);
        assert_eq!(restarted.await?, [a_1, a_0]);
        assert_eq!(
            [timeout_of(a_1).await?, timeout_of(a_0).await?, timeout_of(b_0).await?],
            [8000, 8000, 5000]
        );

        let edit = set_file("Secret", "agent-of-b", "scylla-manager-agent.yaml", "prometheus: ':5091'\n");
        let restarted = test.while_serving(&THREE, async || test.rolls_through(b_0, edit).await);
        assert_eq!(restarted.await?, [b_0]);
        test.pod_http(Method::GET, b_0, 5091, "/metrics", None).await?.text()?;

        let restarted = test.while_serving(&THREE, async || {
            test.delete("ConfigMap", "scylla-config").await?;
            test.says("db", "Degraded", &["ConfigMap scylla-config"]).await?;
            test.restart_pod(a_0).await
        });
        assert_eq!(restarted.await?, [a_0]);
        assert_eq!(timeout_of(a_0).await?, 8000);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_file_that_opens_scylladb_or_kills_it_late_in_its_boot_stops_the_rollout_until_it_is_reverted() {
    harness::shared(async |test| {
        let first = THREE[0];
        test.set_scylla_config(CLEAN).await?;
        test.roll_out(&cluster_manifest("db", &TWO_RACKS)).await?;

        for (bad, words) in [
            ("authenticator: NoSuchAuthenticator\n", "authenticator"),
            (
                "stand_in_boot_ms: 3000\nclient_encryption_options: {enabled: true, certificate: /no-such.pem, keyfile: /no-such.pem}\n",
                "/no-such.pem",
            ),
        ] {
            let restarted = test.while_serving(&THREE, async || {
                test.set_scylla_config(bad).await?;
                test.says("db", "Degraded", &["RolloutBlocked", first, "ScyllaDB ", words]).await?;
                test.set_scylla_config(CLEAN).await?;
                test.rolled_out("db").await.map(drop)
            });
            assert_eq!(restarted.await?, [first, first], "{words}");
        }
        Ok(())
    })
    .await;
}
