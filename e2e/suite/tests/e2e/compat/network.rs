//! `network` and `externalSeeds`.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::harness::{self, Api, cluster_manifest, elements, eventually, rack};
use crate::ring::{some_rows, text};

const TWO: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];

impl Api {
    /// Checks from the first member that the second has CQL at `address`, and no REST API.
    async fn keeps_its_api_to_itself(&self, address: &str) -> Result<()> {
        let knock = async |port| {
            self.exec(TWO[0], &["bash", "-c", &format!("exec 3<>/dev/tcp/{address}/{port}")]).await
        };
        knock("9042").await?;
        let answer = knock("10000").await;
        ensure!(answer.as_ref().is_err_and(|error| error.to_string().contains("refused")), "{answer:?}");
        Ok(())
    }
}

#[tokio::test]
async fn members_on_the_hosts_network_keep_the_rest_api_on_loopback() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        manifest["spec"]["network"] = json!({"hostNetworking": true});
        manifest["spec"]["exposeOptions"] = json!({"broadcastOptions": {"clients": {"type": "PodIP"}}});
        test.roll_out(&manifest).await?;
        test.one_ring(&TWO).await?;

        let (pod, service) = (test.get("Pod", TWO[1]).await?, test.get("Service", TWO[1]).await?);
        let node = text(&pod["status"]["hostIP"]);
        assert_eq!(pod["spec"]["dnsPolicy"], "ClusterFirstWithHostNet");
        assert_eq!(test.broadcasts(TWO[1]).await?, [text(&service["spec"]["clusterIP"]), node]);
        test.keeps_its_api_to_itself(node).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "ipv6"), ignore = "needs IPv6")]
async fn members_speak_ipv6_through_dual_stack_services_and_manager_reaches_them() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        manifest["metadata"] = json!({"name": "db"});
        manifest["spec"]["network"] =
            json!({"ipFamilies": ["IPv6", "IPv4"], "ipFamilyPolicy": "RequireDualStack", "dnsPolicy": "ClusterFirst"});
        manifest["spec"]["exposeOptions"] = json!({"broadcastOptions": {"clients": {"type": "PodIP"}}});
        test.roll_out(&manifest).await?;
        test.one_ring(&TWO).await?;
        eventually("the cluster is registered", async || test.manager("db").entry().await).await?;

        let (pod, service) = (test.get("Pod", TWO[1]).await?, test.get("Service", TWO[1]).await?);
        let addresses = elements(&pod["status"]["podIPs"]).iter().map(|address| text(&address["ip"]));
        let own: Vec<_> = addresses.filter(|address| address.contains(':')).collect();
        assert_eq!(pod["spec"]["dnsPolicy"], "ClusterFirst");
        assert_eq!(service["spec"]["ipFamilies"], json!(["IPv6", "IPv4"]));
        assert_eq!(test.broadcasts(TWO[1]).await?[..], [&[text(&service["spec"]["clusterIP"])], &own[..]].concat());
        test.keeps_its_api_to_itself(own[0]).await?;
        test.serves_as(TWO[1], &own).await?;

        test.member(TWO[0]).write_copies(&some_rows(), 1).await?;
        rack(&mut manifest, 0)["members"] = 1.into();
        test.roll_out(&manifest).await?;
        test.one_ring(&TWO[..1]).await?;
        test.has_rows(TWO[0], &some_rows()).await
    })
    .await;
}

#[tokio::test]
async fn two_clusters_form_one_ring_and_each_minds_only_its_own_datacenter() {
    harness::shared(async |east| {
        // The ring's name is the ScyllaCluster's, so the second needs a namespace of its own.
        let west = east.second_namespace("west").await?;
        let ring_has = async |datacenters: &[&str]| {
            eventually(&format!("the ring has {datacenters:?}"), async || {
                let member = east.member(TWO[0]);
                let (members, up) = (member.state().await?.members, member.locations("datacenter").await?);
                ensure!(up == datacenters && members.len() == up.len(), "{members:#?}");
                Ok(())
            })
            .await
        };

        east.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        east.member(TWO[0]).write_copies(&some_rows(), 1).await?;
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        manifest["spec"]["datacenter"]["name"] = "west".into();
        manifest["spec"]["security"] = json!({"authentication": "Password", "internodeEncryption": "All"});
        for name in ["db-internode-ca", "db-superuser"] {
            let mut secret = east.get("Secret", name).await?;
            secret["metadata"] = json!({"name": name});
            west.apply(&secret).await?;
        }
        // A seed that leads nowhere founds no ring, and its correction gets through.
        manifest["spec"]["externalSeeds"] = json!([format!("db-client.{}.svc", west.namespace)]);
        west.apply(&manifest).await?;
        eventually("it is looking for the wrong seed", async || {
            let member = west.member("db-west-a-0");
            let (log, serves) =
                (member.log().await?, member.get::<bool>("/storage_service/native_transport").await);
            ensure!(log.0.contains(" raft_group0 - ") && !serves.unwrap_or_default(), "{}", log.0);
            Ok(())
        })
        .await?;
        manifest["spec"]["externalSeeds"] = json!([format!("{}.{}.svc", TWO[0], east.namespace)]);
        west.roll_out(&manifest).await?;
        ring_has(&["dc", "west", "west"]).await?;
        west.has_rows("db-west-a-1", &some_rows()).await?;

        // A row has two replicas, but only one of them here.
        rack(&mut manifest, 0)["members"] = 1.into();
        west.roll_out(&manifest).await?;
        ring_has(&["dc", "west"]).await?;

        // The other datacenter's outage is neither a loss to repair nor a fault of this one.
        manifest["spec"]["stopped"] = true.into();
        west.apply(&manifest).await?;
        west.wait_for_condition("db", "Stopped", "True").await?;
        east.restart_pod(TWO[0]).await?;
        // It may have taken the Raft majority along, which Degraded then tells.
        let status = east.wait_for_condition("db", "Ready", "True").await?["status"].take();
        assert_eq!((&status["members"], elements(&status["memberStatuses"]).len()), (&json!(1), 1));
        manifest["spec"]["stopped"] = false.into();
        west.roll_out(&manifest).await?;
        ring_has(&["dc", "west"]).await?;

        east.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        ring_has(&["dc", "dc", "west"]).await?;
        east.has_rows(TWO[1], &some_rows()).await?;
        east.delete("Namespace", &west.namespace).await
    })
    .await;
}
