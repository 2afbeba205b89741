//! What happens to the operator doesn't happen to the databases.

use anyhow::ensure;

use super::{THREE, TWO_RACKS};
use crate::harness::{self, Controller, cluster_manifest, eventually, rack, settings};
use crate::ring::text;

#[tokio::test]
async fn neither_a_helm_upgrade_nor_a_crash_while_volumes_grow_restarts_a_database() {
    harness::exclusive(async |test| {
        let [a_1, _, b_0] = THREE;
        let mut manifest = cluster_manifest("db", &TWO_RACKS);
        for index in 0..TWO_RACKS.len() {
            rack(&mut manifest, index)["storage"]["storageClassName"] = "expandable".into();
        }
        test.roll_out(&manifest).await?;
        let next = format!(":{}", settings().next_operator_tag);
        let has_next_sidecar = async |member| {
            let pod = test.get("Pod", member).await?;
            anyhow::Ok(text(&pod["spec"]["initContainers"][0]["image"]).ends_with(&next))
        };

        let restarted = test.while_serving(&THREE, async || {
            let (before, operator) = (test.writes().await?.len(), test.operator());
            let tag = format!("--set-string=image.tag={}", settings().next_operator_tag);
            let release = settings().operator_release.as_str();
            operator
                .helm(&["upgrade", release, "charts/scylla-operator", "--reuse-values", &tag, "--wait"])
                .await?;
            eventually("only the new controller runs", async || {
                let controller = operator.running_controller(Controller::Cluster).await?;
                ensure!(text(&controller["spec"]["containers"][0]["image"]).ends_with(&next));
                Ok(())
            })
            .await?;
            test.stays_quiet("db", before).await?;

            // A Pod that dies comes back as it was, and a rack that is asked to roll takes the new sidecar.
            test.rolls_through(a_1, test.delete("Pod", a_1)).await?;
            test.rolls_through(b_0, test.kubectl(&["rollout", "restart", "statefulset/db-dc-b"])).await
        });
        assert_eq!(restarted.await?, [a_1, b_0]);
        assert_eq!([has_next_sidecar(a_1).await?, has_next_sidecar(b_0).await?], [false, true]);

        let lives = test.pod_lives().await?;
        test.while_serving(&THREE, async || {
            // The quota stops the controller between deleting a StatefulSet and making it again.
            test.kubectl(&["create", "quota", "none", "--hard=count/statefulsets.apps=0"]).await?;
            for index in 0..TWO_RACKS.len() {
                rack(&mut manifest, index)["storage"]["capacity"] = "2Gi".into();
            }
            test.apply(&manifest).await?;
            test.wait_until_gone("StatefulSet", "db-dc-a").await?;
            test.kill_controller(Controller::Cluster).await?;
            test.delete("ResourceQuota", "none").await?;
            test.has_grown("a", &THREE[..2], "2Gi").await?;
            test.has_grown("b", &THREE[2..], "2Gi").await
        })
        .await?;
        assert_eq!(test.pod_lives().await?, lives);
        Ok(())
    })
    .await;
}
