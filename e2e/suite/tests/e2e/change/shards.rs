//! A member with tablets can't boot with fewer shards.

use crate::harness::{self, cluster_manifest, rack};
use crate::ring::some_rows;

#[tokio::test]
async fn a_lower_cpu_limit_restarts_no_member() {
    harness::shared(async |test| {
        let (member, mut manifest) = ("db-dc-a-0", cluster_manifest("db", &[("a", 1)]));
        rack(&mut manifest, 0)["resources"]["limits"]["cpu"] = "1500m".into();
        test.roll_out(&manifest).await?;
        test.member(member).write_rows(&some_rows()).await?;
        let lives = test.pod_lives().await?;

        rack(&mut manifest, 0)["resources"]["limits"]["cpu"] = "1".into();
        test.apply(&manifest).await?;
        test.says("db", "Degraded", &["FewerShards", "has 2 shards"]).await?;
        assert_eq!(test.pod_lives().await?, lives);

        // Another limit with as many shards is a restart like any other.
        rack(&mut manifest, 0)["resources"]["limits"]["cpu"] = "1100m".into();
        test.renews(member, test.apply(&manifest)).await?;
        test.has_rows(member, &some_rows()).await
    })
    .await;
}
