//! What the last release made is secured in place.

use super::*;

#[tokio::test]
async fn an_open_cluster_of_the_last_release_is_secured_while_no_request_fails() {
    harness::exclusive(async |test| {
        test.install_last_release().await?;
        let mut manifest = cluster_manifest("db", &[("a", 3)]);
        test.roll_out(&manifest).await?;
        let (hosts, lives) = (test.one_ring(&THREE).await?, test.pod_lives().await?);

        test.restore_operator().await?;
        let cluster = test.wait_for_condition("db", "Secure", "False").await?;
        let said = text(&condition(&cluster, "Secure")["message"]);
        assert!(["authentication", "internodeEncryption", "runAsNonRoot"].iter().all(|field| said.contains(field)), "{said}");
        test.stays_quiet("db", test.writes().await?.len()).await?;
        assert_eq!(test.pod_lives().await?, lives);

        manifest["spec"]["security"] = json!({
            "authentication": "Password", "internodeEncryption": "All", "clientEncryption": "Optional", "runAsNonRoot": true,
        });
        let restarted = test.while_serving(&THREE, async || {
            test.apply(&manifest).await?;
            // Each of these waits has its own patience.
            for member in THREE.iter().rev().cycle().take(9) {
                test.renews(member, async { Ok(()) }).await?;
            }
            test.rolled_out("db").await.map(drop)
        });
        assert_eq!(restarted.await?.len(), 9);
        test.assert_secure(MEMBER).await?;
        assert_eq!(test.one_ring(&THREE).await?, hosts);
        Ok(())
    })
    .await;
}
