//! `exposeOptions`: members' Services, the addresses that they broadcast, and Ingresses.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, cluster_manifest, eventually, name_of, rack};
use crate::ring::{some_rows, text};

const TWO: [&str; 2] = ["db-dc-a-0", "db-dc-b-0"];

/// As unique as the Service's own address, and in a range that is set aside for tests.
fn balancer_address(service: &Value) -> String {
    text(&service["spec"]["clusterIP"]).replacen("10.96.", "198.18.", 1)
}

impl Api {
    /// Gives each Service an address, which kube-proxy then routes inside the cluster.
    async fn play_load_balancer(&self) -> Result<Infallible> {
        loop {
            for service in self.list("Service", "").await? {
                if service["spec"]["type"] == "LoadBalancer"
                    && service["status"]["loadBalancer"]["ingress"].is_null()
                {
                    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": balancer_address(&service)}]}}});
                    self.patch("Service", &format!("{}/status", name_of(&service)?), &status).await?;
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// What a member tells its peers, and what it tells clients.
    pub(super) async fn broadcasts(&self, member: &str) -> Result<[String; 2]> {
        let flags = self.member(member).log().await?.flags();
        Ok(["broadcast-address", "broadcast-rpc-address"].map(|flag| flags[flag].clone()))
    }
}

#[tokio::test]
async fn headless_members_broadcast_pod_addresses_and_find_each_other_when_those_change() {
    harness::shared(async |test| {
        let members @ [a_1, a_0, b_0] = ["db-dc-a-1", "db-dc-a-0", "db-dc-b-0"];
        let mut manifest = cluster_manifest("db", &[("a", 2), ("b", 1)]);
        manifest["spec"]["exposeOptions"] = json!({
            "nodeService": {"type": "Headless", "labels": {"tier": "db"}, "annotations": {"zone": "any", "team": "shop"}},
            "broadcastOptions": {"nodes": {"type": "PodIP"}, "clients": {"type": "PodIP"}},
        });
        rack(&mut manifest, 1)["exposeOptions"] = json!({"nodeService": {"annotations": {"zone": "b"}}});
        test.roll_out(&manifest).await?;
        let hosts = test.one_ring(&members).await?;
        for (member, zone) in [(a_0, "any"), (b_0, "b")] {
            let service = test.get("Service", member).await?;
            let (labels, annotations) = (&service["metadata"]["labels"], &service["metadata"]["annotations"]);
            assert_eq!(
                [&service["spec"]["clusterIP"], &labels["tier"], &annotations["team"], &annotations["zone"]],
                ["None", "db", "shop", zone]
            );
        }

        let before = test.broadcasts(a_1).await?;
        manifest["spec"]["forceRedeploymentReason"] = "new addresses".into();
        assert_eq!(test.while_serving(&members, async || test.roll_out(&manifest).await.map(drop)).await?, members);
        assert_ne!(test.broadcasts(a_1).await?, before);

        // Now no member knows where any other is.
        test.kubectl(&["delete", "pods", "--all"]).await?;
        assert_eq!(test.one_ring(&members).await?, hosts);
        test.rolled_out("db").await?;
        for member in members {
            let pod = test.get("Pod", member).await?;
            assert_eq!(test.broadcasts(member).await?, [text(&pod["status"]["podIP"]); 2]);
        }
        test.serves_as(b_0, &[&test.broadcasts(b_0).await?[1]]).await
    })
    .await;
}

#[tokio::test]
async fn members_wait_for_their_load_balancers_and_each_gets_an_ingress() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1), ("b", 1)]);
        let service = json!({
            "type": "LoadBalancer", "loadBalancerClass": "example.com/test", "allocateLoadBalancerNodePorts": false,
            "externalTrafficPolicy": "Local", "internalTrafficPolicy": "Cluster",
        });
        let balanced = json!({"type": "ServiceLoadBalancerIngress"});
        manifest["spec"]["dnsDomains"] = json!(["db.example.com"]);
        manifest["spec"]["exposeOptions"] = json!({
            "nodeService": service,
            "broadcastOptions": {"nodes": balanced, "clients": balanced},
            "cql": {"ingress": {"ingressClassName": "passthrough", "annotations": {"team": "shop"}}},
        });
        test.apply(&manifest).await?;
        test.says("db", "Progressing", &[TWO[0], "load balancer"]).await?;
        tokio::select! {
            outcome = test.rolled_out("db") => outcome?,
            Err(error) = test.play_load_balancer() => return Err(error),
        };
        let hosts = test.one_ring(&TWO).await?;
        test.member(TWO[0]).write_rows(&some_rows()).await?;
        test.has_rows(TWO[1], &some_rows()).await?;
        for member in TWO {
            let found = test.get("Service", member).await?;
            for (field, value) in service.as_object().into_iter().flatten() {
                assert_eq!(found["spec"][field], *value, "{field}");
            }
            assert_eq!(test.broadcasts(member).await?, [balancer_address(&found).as_str(); 2]);
        }

        let host = format!("{}.cql.db.example.com", hosts[1]);
        for (service, host, kind) in [("db-client", "cql.db.example.com", "AnyNode"), (TWO[1], &host, "Node")] {
            let ingress = test.get("Ingress", &format!("{service}-cql")).await?;
            let (metadata, rule) = (&ingress["metadata"], &ingress["spec"]["rules"][0]);
            assert_eq!([&ingress["spec"]["ingressClassName"], &rule["host"]], ["passthrough", host]);
            assert_eq!(rule["http"]["paths"][0]["backend"]["service"], json!({"name": service, "port": {"name": "cql-ssl"}}));
            let labelled = &metadata["labels"]["scylla-operator.scylladb.com/scylla-ingress-type"];
            assert_eq!([labelled, &metadata["annotations"]["team"]], [kind, "shop"]);
        }
        test.serves_as(TWO[1], &[&host, &test.broadcasts(TWO[1]).await?[1]]).await?;

        let lives = test.pod_lives().await?;
        test.patch("ScyllaCluster", "db", &json!({"spec": {"exposeOptions": {"cql": null}}})).await?;
        eventually("the Ingresses are gone", async || {
            ensure!(test.list("Ingress", "").await?.is_empty());
            Ok(())
        })
        .await?;
        test.rolled_out("db").await?;
        assert_eq!(test.pod_lives().await?, lives);
        Ok(())
    })
    .await;
}
