//! Volumes grow under running members.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{THREE, TWO_RACKS};
use crate::harness::{self, Api, cluster_manifest, eventually, rack};

impl Api {
    /// Waits until these members of one rack have volumes of `size`, and a StatefulSet that asks for it.
    pub(super) async fn has_grown(&self, rack: &str, members: &[&str], size: &str) -> Result<()> {
        eventually(&format!("rack {rack} has {size}"), async || {
            let set = self.get("StatefulSet", &format!("db-dc-{rack}")).await?;
            let template = &set["spec"]["volumeClaimTemplates"][0]["spec"];
            ensure!(template["resources"]["requests"]["storage"] == size, "{template}");
            ensure!(set["spec"]["replicas"] == members.len(), "{} replicas", set["spec"]["replicas"]);
            for member in members {
                let claim = self.get("PersistentVolumeClaim", &format!("data-{member}")).await?;
                ensure!(claim["status"]["capacity"]["storage"] == size, "{:#}", claim["status"]);
                let owner = self.get("Pod", member).await?["metadata"]["ownerReferences"][0]["uid"].clone();
                ensure!(owner == set["metadata"]["uid"], "{member} belongs to {owner}");
            }
            Ok(())
        })
        .await?;
        self.status_where("the status has the size", |cluster| {
            cluster["status"]["racks"][rack]["capacity"] == size
        })
        .await?;
        self.rolled_out("db").await.map(drop)
    }
}

#[tokio::test]
async fn volumes_grow_where_their_class_allows_and_never_shrink() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &TWO_RACKS);
        rack(&mut manifest, 0)["storage"]["storageClassName"] = "expandable".into();
        test.roll_out(&manifest).await?;
        let lives = test.pod_lives().await?;

        test.while_serving(&THREE, async || {
            rack(&mut manifest, 0)["storage"]["capacity"] = "2Gi".into();
            test.apply(&manifest).await?;
            test.has_grown("a", &THREE[..2], "2Gi").await?;

            let mut hopeless = manifest.clone();
            rack(&mut hopeless, 1)["storage"]["capacity"] = "3Gi".into();
            test.apply(&hopeless).await?;
            test.says("db", "Degraded", &["VolumeCannotGrow", "rack b", "StorageClass local"]).await?;
            test.apply(&manifest).await?;
            test.has_grown("b", &THREE[2..], "1Gi").await
        })
        .await?;
        assert_eq!(test.pod_lives().await?, lives);

        for (storage, words) in [
            (json!({"capacity": "1Gi", "storageClassName": "expandable"}), "can't go below"),
            (json!({"capacity": "2Gi", "storageClassName": "local"}), "storageClassName can't change"),
        ] {
            rack(&mut manifest, 0)["storage"] = storage;
            let answer = test.apply(&manifest).await.map(drop);
            assert!(answer.as_ref().is_err_and(|error| error.to_string().contains(words)), "{answer:?}");
        }
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}
