//! Adding a datacenter, retiring one, and losing one.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, cluster_manifest, condition, elements, eventually, rack};
use crate::ring::some_rows;

const EAST: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];
const WEST: [&str; 2] = ["db-west-a-0", "db-west-a-1"];

/// What `add-datacenter` prints: the cluster, and then its keyspaces.
async fn manifests(east: &Api, west: &Api) -> Result<Vec<Value>> {
    let file = west.kubeconfig.iter().map(|file| format!(" --to-kubeconfig {file}"));
    let line = format!("add-datacenter db west --to-namespace {}{}", west.namespace, String::from_iter(file));
    east.scylla(&line).await?;
    let said = east.scylla(&line).await?;
    ensure!(!said.contains("Copied"), "{said}");
    let printed = said.split_once("Check the racks").context("it gives no advice")?.0;
    printed.split("\n---\n").map(|text| Ok(serde_yaml::from_str(text)?)).collect()
}

async fn apply_until_ready(west: &Api, manifests: &[Value]) -> Result<()> {
    for manifest in manifests {
        west.apply(manifest).await?;
    }
    let admits_clients = async || {
        let slices = west.list("EndpointSlice", "kubernetes.io/service-name=db-client").await?;
        let has_port = |name: &str| {
            slices.iter().any(|slice| elements(&slice["ports"]).iter().any(|port| port["name"] == name))
        };
        ensure!(has_port("agent-api"), "no member is behind the client Service yet");
        Ok(has_port("cql"))
    };
    let was_open = eventually("the first member is there", async || admits_clients().await).await?;
    ensure!(!was_open, "clients are let in before the datacenter has its replicas");
    west.wait_for_condition("db", "Ready", "True").await?;
    eventually("clients are let in", async || admits_clients().await?.then_some(()).context("they are not"))
        .await
}

/// Each keyspace's options, as ScyllaDB has them.
async fn schema(api: &Api, member: &str) -> Result<Vec<String>> {
    api.member(member)
        .cql()
        .await?
        .texts("SELECT JSON keyspace_name, replication FROM system_schema.keyspaces")
        .await
}

#[tokio::test]
#[cfg_attr(not(feature = "local"), ignore = "needs two clusters of the local back end")]
async fn a_ring_moves_to_another_kubernetes_cluster_while_a_client_goes_on() {
    harness::exclusive(async |east| {
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        let by_pod = json!({"nodes": {"type": "PodIP"}, "clients": {"type": "PodIP"}});
        manifest["spec"]["exposeOptions"] =
            json!({"nodeService": {"type": "Headless"}, "broadcastOptions": by_pod});
        east.roll_out(&manifest).await?;
        east.member(EAST[0]).write_copies(&some_rows(), 2).await?;
        east.scylla_refuses("retire-datacenter db --yes", &["is the only datacenter"]).await?;
        east.with_second_cluster(async |west| {
            let manifests = manifests(east, west).await?;
            east.while_serving(&EAST, async || {
                apply_until_ready(west, &manifests).await?;
                for member in WEST {
                    let held = west.member(member).local_rows().await?;
                    ensure!(
                        held >= some_rows().len(),
                        "the cluster is Ready, and {member} holds {held} rows"
                    );
                }
                for keyspace in west.list("ScyllaKeyspace", "").await? {
                    ensure!(condition(&keyspace, "Ready")["status"] == "True", "{keyspace:#}");
                }
                Ok(())
            })
            .await?;
            let named = Vec::from_iter(
                schema(west, WEST[0]).await?.into_iter().filter(|own| own.contains("\"west\"")),
            );
            let own = ["system_distributed", "system_traces"].into_iter().filter(|_| cfg!(feature = "real"));
            for name in own.chain(["test", "spread"]) {
                ensure!(named.iter().any(|row| row.contains(&format!("\"{name}\""))), "{name}: {named:#?}");
            }

            west.while_serving(&WEST, async || {
                east.scylla("retire-datacenter db --yes --wait").await.map(drop)
            })
            .await?;
            west.one_ring(&WEST).await?;
            let left = schema(west, WEST[0]).await?;
            ensure!(left.iter().all(|row| !row.contains("\"dc\"")), "{left:#?}");
            east.delete("ScyllaCluster", "db").await?;
            let rows = west.member(WEST[1]).read_rows().await?;
            ensure!(some_rows().iter().all(|(key, value)| rows.get(key) == Some(value)));
            west.rolled_out("db").await.map(drop)
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn of_two_keyspaces_that_disagree_the_datacenters_own_wins() {
    harness::shared(async |east| {
        let west = east.second_namespace("west").await?;
        east.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        east.member(EAST[0]).write_copies(&some_rows(), 1).await?;
        let mut manifests = manifests(east, &west).await?;
        apply_until_ready(&west, &manifests).await?;
        let says = async |api: &Api, status: &str, words: &str| {
            eventually(words, async || {
                let keyspace = api.get("ScyllaKeyspace", "db-test").await?;
                let ready = condition(&keyspace, "Ready");
                let is_current = ready["observedGeneration"] == keyspace["metadata"]["generation"];
                ensure!(
                    is_current && ready["status"] == status && ready.to_string().contains(words),
                    "{ready}"
                );
                Ok(())
            })
            .await
        };

        manifests.retain(|own| own["spec"]["name"] == "test");
        let (mut wests, mut easts) = (manifests[0].clone(), manifests[0].clone());
        easts["metadata"]["namespace"] = east.namespace.as_str().into();
        easts["spec"]["replication"] = json!({"dc": 1, "west": 1});
        east.apply(&easts).await?;
        says(east, "True", "Ready").await?;
        wests["spec"]["replication"] = json!({"west": 0});
        west.apply(&wests).await?;
        says(&west, "True", "Ready").await?;

        // It would look again by itself only after five minutes.
        east.kubectl(&["annotate", "scyllakeyspace", "db-test", "look=again"]).await?;
        says(east, "False", "in west from 1 to 0").await?;
        let rows = schema(east, EAST[0]).await?;
        let row = rows.iter().find(|row| row.contains("\"test\"")).context("the keyspace is gone")?;
        ensure!(!row.contains("\"west\""), "{row}");

        easts["spec"]["replication"] = json!({"dc": 1});
        east.apply(&easts).await?;
        says(east, "True", "Ready").await
    })
    .await;
}

#[tokio::test]
async fn the_datacenter_that_is_left_recovers_from_the_loss_of_the_larger_one() {
    harness::shared(async |east| {
        let west = east.second_namespace("west").await?;
        east.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        east.member(EAST[0]).write_copies(&some_rows(), 1).await?;
        east.scylla_refuses(
            &format!("add-datacenter db west --to-namespace {}", east.namespace),
            &["another namespace"],
        )
        .await?;
        let mut manifests = manifests(east, &west).await?;
        rack(&mut manifests[0], 0)["members"] = 2.into();
        apply_until_ready(&west, &manifests).await?;

        // One after the other, they would pass their votes on.
        let stop = WEST.map(async |member| west.signal_scylla(member, "STOP").await);
        futures::future::try_join_all(stop).await?;
        west.delete("ScyllaCluster", "db").await?;
        west.kubectl(&["delete", "pods", "--all", "--grace-period=1"]).await?;
        east.delete("Namespace", &west.namespace).await?;
        east.says("db", "Degraded", &["DatacenterDown", "recover db`"]).await?;
        let said = eventually("it begins", async || east.scylla("recover db --yes").await).await?;
        ensure!(said.contains("in another datacenter") && said.contains("All data has a replica"), "{said}");

        east.says("db", "Degraded", &["could not remove host", "spread, test", "ScyllaKeyspace"]).await?;
        for mut keyspace in manifests.drain(1..) {
            keyspace["metadata"]["namespace"] = east.namespace.as_str().into();
            keyspace["spec"]["replication"] = json!({"west": 0});
            east.apply(&keyspace).await?;
        }
        east.one_ring(&EAST[..1]).await?;
        east.rolled_out("db").await?;
        let left = schema(east, EAST[0]).await?;
        ensure!(left.iter().all(|row| !row.contains("\"west\"")), "{left:#?}");
        east.has_rows(EAST[0], &some_rows()).await
    })
    .await;
}
