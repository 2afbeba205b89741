//! CQL's certificates, judged by handshakes with a member.

use anyhow::{Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::handshake::{Credentials, Identity, certificates, decode};
use crate::harness::{self, Api, cluster_manifest, eventually, rack};
use crate::ring::text;

const MEMBER: &str = "db-dc-a-0";
const AUTHORITIES: [&str; 2] = ["db-local-serving-ca", "db-local-client-ca"];
const MOUNTED_ADMIN: &str = "/var/run/secrets/scylla-operator.scylladb.com/scylladb/user-admin";

impl Api {
    /// Stores a CA as an earlier operator would have left it.
    async fn inherit_ca(&self, name: &str, ca: &Identity) -> Result<()> {
        let mut secret = ca.secret(name);
        secret["metadata"]["labels"] = json!({
            "app": "scylla", "app.kubernetes.io/name": "scylla", "app.kubernetes.io/managed-by": "scylla-operator",
            "scylla/cluster": "db",
        });
        secret["metadata"]["annotations"] =
            json!({"scylla-operator.scylladb.com/managed-hash": "of the Go operator"});
        self.apply(&secret).await.map(drop)
    }

    fn client_service(&self) -> String {
        format!("db-client.{}.svc", self.namespace)
    }

    async fn refuses(&self, name: &str, credentials: &Credentials, words: &str) -> Result<()> {
        let answer = self.greet(MEMBER, name, credentials).await.map_err(|error| format!("{error:#}"));
        ensure!(answer.as_ref().is_err_and(|error| error.contains(words)), "expected {words}: {answer:?}");
        Ok(())
    }
}

#[tokio::test]
async fn clients_must_authenticate_and_certificates_follow_addresses_with_no_restart() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["security"] = json!({"requireClientCertificates": true});
        test.roll_out(&manifest).await?;
        let (name, admin, lives) = (test.client_service(), test.admin().await?, test.pod_lives().await?);

        let mounted = Identity {
            certificate: test.exec(MEMBER, &["cat", &format!("{MOUNTED_ADMIN}/tls.crt")]).await?,
            key: test.exec(MEMBER, &["cat", &format!("{MOUNTED_ADMIN}/tls.key")]).await?,
        };
        let stranger = Identity::self_signed(&CertificateParams::new(["admin".to_owned()])?)?;
        let acting_as = |identity| Credentials { identity, ..admin.clone() };
        test.greet(MEMBER, &name, &acting_as(Some(mounted))).await?;
        test.refuses(&name, &acting_as(None), "CertificateRequired").await?;
        // ScyllaDB checks a certificate after the handshake, and so hangs up with no alert.
        let rebuff = if cfg!(feature = "real") { "peer closed connection" } else { "UnknownCA" };
        test.refuses(&name, &acting_as(Some(stranger)), rebuff).await?;
        test.refuses("cql.db.example.com", &admin, "not valid for name").await?;
        for secret in AUTHORITIES.into_iter().chain(["db-local-serving-certs", "db-local-user-admin"]) {
            let key = pem::parse(test.identity_in(secret).await?.key)?;
            let algorithm = rcgen::KeyPair::try_from(key.contents())?.algorithm();
            assert!(
                [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384].contains(&algorithm),
                "{secret}"
            );
        }

        rack(&mut manifest, 0)["members"] = 2.into();
        manifest["spec"]["dnsDomains"] = json!(["db.example.com"]);
        test.roll_out(&manifest).await?;
        let (service, pod) = (test.get("Service", "db-dc-a-1").await?, test.get("Pod", "db-dc-a-1").await?);
        let host = format!("{}.cql.db.example.com", test.one_ring(&[MEMBER, "db-dc-a-1"]).await?[1]);
        let service_name = format!("db-dc-a-1.{}.svc", test.namespace);
        let full_name = format!("{service_name}.cluster.local");
        let addresses = [text(&service["spec"]["clusterIP"]), text(&pod["status"]["podIP"])];
        let names = [&addresses[..], &[&service_name, &full_name, "db-client", &host]].concat();
        test.serves_as("db-dc-a-1", &names).await?;
        test.serves_as(MEMBER, &["cql.db.example.com"]).await?;

        let configs = test.get("Secret", "db-local-cql-connection-configs-admin").await?;
        let config: Value = serde_yaml::from_str(&decode(&configs["data"]["db.example.com"])?)?;
        let context = &config["contexts"][text(&config["currentContext"])];
        let datacenter = &config["datacenters"][text(&context["datacenterName"])];
        let user = &config["authInfos"][text(&context["authInfoName"])];
        let identity = Identity {
            certificate: decode(&user["clientCertificateData"])?,
            key: decode(&user["clientKeyData"])?,
        };
        let driver =
            Credentials { roots: decode(&datacenter["certificateAuthorityData"])?, identity: Some(identity) };
        test.greet(MEMBER, text(&datacenter["nodeDomain"]), &driver).await?;

        test.greet(MEMBER, &name, &admin).await?;
        assert_eq!(
            (&test.pod_lives().await?[..1], test.member(MEMBER).log().await?.starts()),
            (&lives[..], 1)
        );
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}

#[tokio::test]
async fn existing_rsa_authorities_keep_signing() {
    harness::shared(async |test| {
        let mut inherited = Vec::new();
        for name in AUTHORITIES {
            // PKCS#1, as the Go operator writes it.
            let key = harness::run("openssl", &["genrsa", "-traditional", "2048"], "").await?;
            let subject = format!("/CN={name}");
            let request = ["req", "-x509", "-days", "3650", "-key", "/dev/stdin", "-subj", &subject];
            let ca = Identity { certificate: harness::run("openssl", &request, &key).await?, key };
            test.inherit_ca(name, &ca).await?;
            inherited.push(ca);
        }
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;

        for (name, ca) in AUTHORITIES.into_iter().zip(&inherited) {
            assert!(test.identity_in(name).await? == *ca, "{name} has changed");
            assert_eq!(certificates(&test.bundle_in(name).await?)?, certificates(&ca.certificate)?);
        }
        test.greet(MEMBER, &test.client_service(), &test.admin().await?).await
    })
    .await;
}

#[tokio::test]
async fn authorities_near_their_end_roll_over_with_overlap_and_no_restart() {
    harness::shared(async |test| {
        let mut old = Vec::new();
        for name in AUTHORITIES {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.not_before = OffsetDateTime::now_utc() - Duration::hours(1);
            params.not_after = OffsetDateTime::now_utc() + Duration::minutes(3);
            let ca = Identity::self_signed(&params)?;
            test.inherit_ca(name, &ca).await?;
            old.push(ca);
        }
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["security"] = json!({"requireClientCertificates": true});
        test.apply(&manifest).await?;
        let early = eventually("clients can learn of the successors", async || {
            for name in AUTHORITIES {
                ensure!(certificates(&test.bundle_in(name).await?)?.len() == 2, "{name} has no successor");
            }
            test.admin().await
        })
        .await?;
        for (name, ca) in AUTHORITIES.into_iter().zip(&old) {
            assert!(test.identity_in(name).await? == *ca, "the successor of {name} took over at once");
        }
        test.rolled_out("db").await?;
        let (name, lives) = (test.client_service(), test.pod_lives().await?);
        test.greet(MEMBER, &name, &early).await?;

        let late = eventually("the successors have taken over", async || {
            let (serving, admin) = (test.identity_in(AUTHORITIES[0]).await?, test.admin().await?);
            ensure!(serving != old[0] && admin.identity != early.identity, "the old ones still sign");
            Ok(Credentials { roots: serving.certificate, ..admin })
        })
        .await?;
        // The member may still serve its old certificate, and must already know the new admin's.
        test.greet(MEMBER, &name, &test.admin().await?).await?;
        let greet = async || test.greet(MEMBER, &name, &late).await;
        test.once_mounted(MEMBER, "the member serves the successor's certificate", greet).await?;
        test.greet(MEMBER, &name, &early).await?;
        assert_eq!((test.pod_lives().await?, test.member(MEMBER).log().await?.starts()), (lives, 1));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_users_own_ca_signs_and_stays_theirs_and_one_tls_option_changes_alone() {
    harness::shared(async |test| {
        let mut params = CertificateParams::new([])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Our own");
        let ca = Identity::self_signed(&params)?;
        let secret = test.apply(&ca.secret(AUTHORITIES[0])).await?;
        test.kubectl(&["create", "serviceaccount", "db-member"]).await?;
        test.set_scylla_config("client_encryption_options: {require_client_auth: false}\n").await?;
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        let anonymous = Credentials { roots: ca.certificate.clone(), identity: None };
        test.greet(MEMBER, &test.client_service(), &anonymous).await?;

        test.kubectl(&["delete", "scyllacluster", "db", "--cascade=foreground"]).await?;
        assert_eq!(test.get("Secret", AUTHORITIES[0]).await?, secret);
        test.get("ServiceAccount", "db-member").await.map(drop)
    })
    .await;
}
