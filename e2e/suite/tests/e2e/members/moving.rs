//! Members move to new volumes, and a keyspace of one replica keeps its rows.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::harness::{self, Api, cluster_manifest, rack};
use crate::ring::text;

const TWO: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];

async fn node_of(test: &Api, member: &str) -> Result<String> {
    Ok(text(&test.get("Pod", member).await?["spec"]["nodeName"]).to_owned())
}

#[tokio::test]
async fn a_rack_moves_to_another_class_and_smaller_volumes_while_a_client_goes_on() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2), ("b", 1)]);
        let members = [TWO[0], TWO[1], "db-dc-b-0"];
        let old = test.with_rows(&manifest, &members, 3).await?;
        rack(&mut manifest, 1)["storage"] = json!({"capacity": "900Mi", "storageClassName": "expandable"});
        ensure!(test.apply(&manifest).await.is_err_and(|error| format!("{error:#}").contains("allowMove")));
        rack(&mut manifest, 1)["allowMove"] = true.into();
        test.while_serving(&TWO, async || {
            test.apply(&manifest).await?;
            test.says("db", "Progressing", &["still to move to a new volume: 1"]).await?;
            test.replaced(members[2], &old[2]).await?;
            test.rolled_out("db").await.map(drop)
        })
        .await?;
        ensure!(test.one_ring(&members).await?[..2] == old[..2]);
        let claim = test.get("PersistentVolumeClaim", "data-db-dc-b-0").await?;
        ensure!(claim["spec"]["storageClassName"] == "expandable", "{claim:#}");
        ensure!(claim["spec"]["resources"]["requests"]["storage"] == "900Mi", "{claim:#}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_lone_member_follows_its_placement_to_another_node_as_foretold() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        let old = test.with_rows(&manifest, &TWO[..1], 1).await?;
        let node = node_of(test, TWO[0]).await?;
        let rule = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [node]});
        let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
        rack(&mut manifest, 0)["placement"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        rack(&mut manifest, 0)["allowMove"] = true.into();
        let foretold = test.plan(&manifest).await?;
        ensure!(foretold.contains("data-db-dc-a-0") && foretold.contains("data-db-dc-a-1"), "{foretold}");

        test.apply(&manifest).await?;
        test.replaced(TWO[0], &old[0]).await?;
        test.whole_with_rows(&TWO[..1]).await?;
        ensure!(node_of(test, TWO[0]).await? != node);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_plugin_removes_a_member_that_is_not_the_top_one() {
    harness::shared(async |test| {
        let old = test.with_rows(&cluster_manifest("db", &[("a", 2)]), &TWO, 1).await?;
        let on_node = format!("move --yes --node {}", node_of(test, TWO[0]).await?);
        test.scylla_refuses(&on_node, &["kubectl cordon"]).await?;
        test.scylla("pause db").await?;
        test.scylla("remove db-dc-a-0 --yes").await?;
        test.scylla_refuses("remove db-dc-a-0 --yes", &["marked to leave already"]).await?;
        test.scylla("resume db").await?;
        test.replaced(TWO[0], &old[0]).await?;
        test.whole_with_rows(&TWO[..1]).await?;
        test.says("db", "SettingsIgnored", &[&old[0]]).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn a_chosen_member_leaves_while_a_client_goes_on() {
    harness::shared(async |test| {
        let members = [TWO[0], TWO[1], "db-dc-b-0", "db-dc-b-1"];
        let old = test.with_rows(&cluster_manifest("db", &[("a", 2), ("b", 2)]), &members, 3).await?;
        test.while_serving(&TWO, async || {
            test.scylla("remove db-dc-b-0 --yes").await?;
            test.replaced(members[2], &old[2]).await?;
            test.rolled_out("db").await.map(drop)
        })
        .await?;
        let hosts = test.one_ring(&members[..3]).await?;
        ensure!(hosts[..2] == old[..2] && !hosts.contains(&old[2]), "{old:?}, then {hosts:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_plugin_empties_a_cordoned_node() {
    harness::exclusive(async |test| {
        let old = test.with_rows(&cluster_manifest("db", &[("a", 1)]), &TWO[..1], 1).await?;
        let node = node_of(test, TWO[0]).await?;
        let (elsewhere, command) = (test.in_namespace("default"), format!("move --yes --node {node}"));
        let set_stopped = async |is_stopped: bool| {
            test.patch("ScyllaCluster", "db", &json!({"spec": {"stopped": is_stopped}})).await
        };

        set_stopped(true).await?;
        test.wait_for_condition("db", "Stopped", "True").await?;
        let words = ["data-db-dc-a-0", "its member does not run"];
        while_cordoned(test, &node, elsewhere.scylla_refuses(&command, &words)).await?;
        set_stopped(false).await?;
        test.rolled_out("db").await?;

        while_cordoned(test, &node, async {
            elsewhere.scylla(&command).await?;
            test.replaced(TWO[0], &old[0]).await?;
            test.whole_with_rows(&TWO[..1]).await?;
            let again = elsewhere.scylla(&command).await?;
            ensure!(again.contains("No member has its Pod or its volume"), "{again}");
            Ok(())
        })
        .await?;
        ensure!(node_of(test, TWO[0]).await? != node);
        Ok(())
    })
    .await;
}

async fn while_cordoned(test: &Api, node: &str, act: impl Future<Output = Result<()>>) -> Result<()> {
    test.kubectl(&["cordon", node]).await?;
    let outcome = act.await;
    test.kubectl(&["uncordon", node]).await?;
    outcome
}
