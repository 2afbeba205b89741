//! A member that can't start as it was told to says why, and serves nobody.

use anyhow::ensure;

use crate::harness::{self, cluster_manifest, eventually};

const MEMBER: &str = "db-dc-a-0";

#[tokio::test]
async fn a_first_member_with_a_bad_file_quotes_the_reason_and_starts_once_it_is_mended() {
    harness::shared(async |test| {
        for (file, words) in [
            ("workdir: /proc/none", ["can't start", "/proc/none"]),
            ("authenticator: NoSuchAuthenticator", ["would run without", "authenticator"]),
            ("read_request_timeout_in_ms: soon", ["would run without", "read_request_timeout_in_ms"]),
            (
                "client_encryption_options: {enabled: true, certificate: /no-such.pem, keyfile: /no-such.pem}",
                ["can't start", "/no-such.pem"],
            ),
        ] {
            test.set_scylla_config(file).await?;
            test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
            test.says("db", "Progressing", &words).await?;
            assert!(test.member(MEMBER).cql().await.is_err(), "it serves with {file}");
        }
        test.set_scylla_config("").await?;
        test.rolled_out("db").await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_hangup_reaches_scylladb_and_ends_nothing() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let lives = test.pod_lives().await?;
        test.exec(MEMBER, &["bash", "-c", "kill -HUP 1"]).await?;
        eventually("ScyllaDB has read its file again", async || {
            let log = test.member(MEMBER).log().await?;
            ensure!(log.0.contains("re-reading configuration file") && log.starts() == 1, "{}", log.0);
            Ok(())
        })
        .await?;
        test.one_ring(&[MEMBER]).await?;
        assert_eq!(test.pod_lives().await?, lives);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_hung_database_does_not_take_its_whole_grace_period_to_end() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let hosts = test.one_ring(&[MEMBER]).await?;
        test.signal_scylla(MEMBER, "STOP").await?;
        // The grace period is longer than any wait of the suite.
        test.renews(MEMBER, test.delete("Pod", MEMBER)).await?;
        test.rolled_out("db").await?;
        assert_eq!(test.one_ring(&[MEMBER]).await?, hosts);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a founder that stays in its first boot")]
async fn a_founder_that_is_killed_in_its_first_boot_starts_again_on_a_new_volume() {
    harness::shared(async |test| {
        test.set_scylla_config("stand_in_hold_founding: true\n").await?;
        test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
        test.has_logged(MEMBER, "founding a new cluster").await?;
        let claim = format!("data-{MEMBER}");
        let first = test.get("PersistentVolumeClaim", &claim).await?["metadata"]["uid"].take();
        test.signal_scylla(MEMBER, "KILL").await?;
        harness::eventually("it has another claim", async || {
            anyhow::ensure!(test.get("PersistentVolumeClaim", &claim).await?["metadata"]["uid"] != first);
            Ok(())
        })
        .await?;
        test.has_logged(MEMBER, "founding a new cluster").await?;
        test.member(MEMBER).set_faults(serde_json::json!({"hold_founding": false})).await?;
        test.rolled_out("db").await?;
        assert!(test.cluster_events().await?.contains("its first boot was cut short"));
        Ok(())
    })
    .await;
}
