//! What the last release has made comes through an upgrade to this one.

use anyhow::ensure;
use serde_json::json;

use super::{UPDATE_REGISTRATION, idle_backup, managed};
use crate::harness::{self, Controller, eventually, rack, settings};
use crate::ring::{some_rows, text};

const FOUR: [&str; 4] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2", "db-dc-a-3"];

#[tokio::test]
async fn an_upgrade_from_the_last_release_restarts_nothing_and_keeps_every_id() {
    harness::exclusive(async |test| {
        let (three, release) = (&FOUR[..3], format!(":{}", settings().last_release));
        let runs_last_release = async |expected: bool| {
            eventually("the controllers have changed", async || {
                for which in [Controller::Cluster, Controller::Manager] {
                    let pod = test.operator().running_controller(which).await?;
                    ensure!(text(&pod["spec"]["containers"][0]["image"]).ends_with(&release) == expected);
                }
                Ok(())
            })
            .await
        };
        test.install_last_release().await?;
        runs_last_release(true).await?;
        let repair = json!({"name": "weekly", "cron": "@weekly", "startDate": "2099-01-01T00:00:00Z"});
        let mut manifest = managed("db", &[idle_backup("daily")], &[repair]);
        rack(&mut manifest, 0)["members"] = 3.into();
        test.roll_out(&manifest).await?;
        test.member(FOUR[0]).write_rows(&some_rows()).await?;
        let observe = async || {
            let mut uids = Vec::new();
            for kind in ["StatefulSet", "Service", "PersistentVolumeClaim", "Secret", "ConfigMap"] {
                uids.extend(
                    test.list(kind, "").await?.into_iter().map(|mut it| it["metadata"]["uid"].take()),
                );
            }
            anyhow::Ok((
                test.scheduled("db").await?,
                test.one_ring(three).await?,
                test.pod_lives().await?,
                uids,
            ))
        };
        let (before, manager) = (observe().await?, test.manager("db"));
        let manager_writes = manager.writes().await?.len();

        test.restore_operator().await?;
        runs_last_release(false).await?;
        // That release's entries lack the label with the cluster's UID.
        manager.settles_on(manager_writes, &[UPDATE_REGISTRATION]).await?;
        test.stays_quiet("db", test.writes().await?.len()).await?;
        assert_eq!(observe().await?, before);

        // The old sidecars take the new controller's orders, and a new member joins them and leaves again.
        for members in [4, 3] {
            rack(&mut manifest, 0)["members"] = members.into();
            test.roll_out(&manifest).await?;
            assert_eq!(test.one_ring(&FOUR[..members]).await?[..3], before.1);
        }
        assert_eq!(test.pod_lives().await?, before.2);

        // They can't say where the last replicas are, so their agents are asked.
        test.scylla(&format!("replace {} --yes --wait", FOUR[2])).await?;
        test.has_rows(FOUR[2], &some_rows()).await
    })
    .await;
}
