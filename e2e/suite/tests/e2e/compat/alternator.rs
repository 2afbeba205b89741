//! The DynamoDB API.

use anyhow::ensure;
use rcgen::CertificateParams;
use serde_json::json;

use super::handshake::{Credentials, Identity};
use crate::harness::{self, cluster_manifest, elements};

const MEMBER: &str = "db-dc-a-0";
const NAME: &str = "dynamo.example.com";

#[tokio::test]
async fn alternator_serves_with_our_certificate_or_the_users() {
    harness::shared(async |test| {
        let serves_as = async |name: &str, roots: &str| {
            let credentials = Credentials { roots: roots.to_owned(), identity: None };
            let reply =
                test.ask_securely((MEMBER, 8043), name, &credentials, b"GET / HTTP/1.0\r\n\r\n").await?;
            ensure!(reply.starts_with(b"HTTP/1.0 200"), "{}", String::from_utf8_lossy(&reply));
            Ok(())
        };
        let unsigned_request = async |port| {
            let relay = test.relay(MEMBER, port).await?;
            let (target, url) =
                ("X-Amz-Target: DynamoDB_20120810.ListTables", format!("http://{}/", relay.address));
            harness::run(
                "curl",
                &["--silent", "--noproxy", "*", "--header", target, "--data", "{}", &url],
                "",
            )
            .await
        };
        let service_ports = async || {
            let service = test.get("Service", "db-client").await?;
            let port = |name| elements(&service["spec"]["ports"]).iter().find(|port| port["name"] == name);
            anyhow::Ok(
                ["alternator", "alternator-tls"]
                    .map(|name| port(name).and_then(|port| port["port"].as_u64())),
            )
        };

        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        let extra = json!({"additionalDNSNames": [NAME], "additionalIPAddresses": ["192.0.2.1"]});
        manifest["spec"]["alternator"] = json!({
            "insecureEnableHTTP": true,
            "servingCertificate": {"type": "OperatorManaged", "operatorManagedOptions": extra},
        });
        manifest["spec"]["dnsDomains"] = json!(["db.example.com"]);
        test.roll_out(&manifest).await?;
        let ours = test.bundle_in("db-alternator-local-serving-ca").await?;
        for name in [NAME, "192.0.2.1", &format!("db-client.{}.svc", test.namespace)] {
            serves_as(name, &ours).await?;
        }
        assert!(unsigned_request(8000).await?.contains("MissingAuthenticationToken"));
        assert_eq!(service_ports().await?, [Some(8000), Some(8043)]);
        assert_eq!(test.member(MEMBER).setting("alternator_write_isolation").await?, "always_use_lwt");

        // The old `port` also turns authorization off.
        let issue = async || {
            let identity = Identity::self_signed(&CertificateParams::new([NAME.to_owned()])?)?;
            test.apply(&identity.secret("own")).await.map(|_| identity.certificate)
        };
        let first = issue().await?;
        manifest["spec"]["alternator"] = json!({
            "port": 8001,
            "writeIsolation": "forbid_rmw",
            "servingCertificate": {"type": "UserManaged", "userManagedOptions": {"secretName": "own"}},
        });
        test.roll_out(&manifest).await?;
        serves_as(NAME, &first).await?;
        assert!(unsigned_request(8001).await?.contains("TableNames"));
        assert_eq!(service_ports().await?, [Some(8001), Some(8043)]);
        assert_eq!(test.member(MEMBER).setting("alternator_write_isolation").await?, "forbid_rmw");

        let (lives, renewed) = (test.pod_lives().await?, issue().await?);
        test.once_mounted(MEMBER, "the renewed certificate is served", async || {
            serves_as(NAME, &renewed).await
        })
        .await?;
        assert_eq!(test.pod_lives().await?, lives);
        Ok(())
    })
    .await;
}
