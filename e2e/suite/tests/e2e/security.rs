//! `spec.security`, and what a member's token may do.

mod release;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::harness::{self, Api, Login, cluster_manifest, condition, open_security};
use crate::ring::{some_rows, text};
use crate::schema::declared;

const THREE: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];
const MEMBER: &str = THREE[0];
const ANY_QUERY: &str = "SELECT cluster_name FROM system.local";

fn built_in() -> Login {
    ["cassandra"; 2].map(String::from)
}

impl Api {
    async fn listens(&self, member: &str, port: u16) -> Result<bool> {
        let sockets = self.exec(member, &["cat", "/proc/net/tcp"]).await?;
        Ok(sockets.contains(&format!(":{port:04X} 00000000:0000 0A")))
    }

    async fn assert_secure(&self, member: &str) -> Result<()> {
        self.answers(&built_in(), ANY_QUERY, Some("incorrect")).await?;
        assert_eq!([self.listens(member, 7000).await?, self.listens(member, 7001).await?], [false, true]);
        let script = "id -u; find /var/lib/scylla/data ! -user 999; touch /etc/scylla/x 2>/dev/null && echo writable; true";
        assert_eq!(self.exec(member, &["sh", "-c", script]).await?, "999\n");
        self.wait_for_condition("db", "Secure", "True").await.map(drop)
    }
}

#[tokio::test]
async fn a_new_cluster_is_secure_its_superuser_rotates_and_a_member_writes_only_its_own_record() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        test.assert_secure(MEMBER).await?;
        let relay = test.relay(MEMBER, 7001).await?;
        let mut stranger = tokio::net::TcpStream::connect(relay.address).await?;
        tokio::io::AsyncWriteExt::write_all(&mut stranger, b"plain text, and long enough for a header\n")
            .await?;
        assert!(
            stranger.read_to_end(&mut Vec::new()).await.unwrap_or_default() < 10,
            "it talks in plain text"
        );

        let (lives, first) = (test.pod_lives().await?, test.login_in("db-superuser").await?);
        test.patch("Secret", "db-superuser", &json!({"stringData": {"password": "100% it's new"}})).await?;
        test.answers(&test.login_in("db-superuser").await?, ANY_QUERY, None).await?;
        test.answers(&first, ANY_QUERY, Some("incorrect")).await?;
        let cqlsh = async || test.exec(MEMBER, &["cqlsh", "-e", ANY_QUERY]).await.map(drop);
        test.once_mounted(MEMBER, "cqlsh has the new login", cqlsh).await?;
        assert_eq!(test.pod_lives().await?, lives);

        let token =
            test.exec(MEMBER, &["cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"]).await?;
        let config =
            test.kubectl(&["config", "view", "--raw", "--flatten", "--minify", "--output=json"]).await?;
        let (mut config, file): (serde_json::Value, _) =
            (serde_json::from_str(&config)?, tempfile::NamedTempFile::new()?);
        config["users"][0]["user"] = json!({"token": token});
        std::fs::write(&file, config.to_string())?;
        let as_member = format!("--kubeconfig={}", file.path().display());
        let record = "internal.scylla-operator.scylladb.com/note=1";
        for (words, refusal) in [
            (["annotate", "service", THREE[1], record], "only to its own Service"),
            (["label", "service", THREE[1], "scylla/replace="], "only to its own Service"),
            (["label", "service", MEMBER, "scylla/replace="], "only its own record"),
            (["label", "service", MEMBER, "scylla/cluster-"], "only its own record"),
        ] {
            let answer = test.kubectl(&[&words[..], &[&as_member]].concat()).await;
            assert!(answer.as_ref().is_err_and(|error| error.to_string().contains(refusal)), "{answer:?}");
        }
        test.kubectl(&["annotate", "service", MEMBER, record, &as_member]).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn passwords_and_closed_ports_wait_for_their_clients_and_are_taken_back() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        // For the only member's clients to come back in.
        (manifest["spec"]["security"], manifest["spec"]["minReadySeconds"]) = (open_security(), 20.into());
        test.roll_out(&manifest).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        test.apply(&declared(
            "ScyllaRole",
            "app",
            json!({"grants": [{"keyspace": "*", "permissions": ["Select"]}]}),
        ))
        .await?;
        test.comes_to("ScyllaRole", "app", "NoPasswords").await?;

        manifest["spec"]["security"]["authentication"] = "Password".into();
        test.renews(MEMBER, test.apply(&manifest)).await?;
        let anonymous = test.member(MEMBER).cql_as(&built_in()).await?;
        test.says("db", "Progressing", &["WaitingForClients", "127.0.0.1", "are anonymous"]).await?;
        assert_eq!(anonymous.read().await?, some_rows());
        test.comes_to("ScyllaRole", "app", "AsExpected").await?;
        manifest["spec"]["minReadySeconds"] = 0.into();
        drop(anonymous);
        test.roll_out(&manifest).await?;
        test.answers(&built_in(), ANY_QUERY, Some("incorrect")).await?;

        let plain = test.member(MEMBER).cql_as(&test.login_in("app").await?).await?;
        manifest["spec"]["security"]["clientEncryption"] = "Required".into();
        test.apply(&manifest).await?;
        test.says("db", "Progressing", &["WaitingForClients", "without TLS"]).await?;
        assert_eq!(plain.read().await?, some_rows());
        drop(plain);
        test.rolled_out("db").await?;
        for (port, is_open) in [(9042, false), (19042, false), (9142, true)] {
            assert_eq!(test.listens(MEMBER, port).await?, is_open, "{port}");
        }
        if cfg!(feature = "real") {
            test.exec(MEMBER, &["cqlsh", "-e", ANY_QUERY]).await?;
        }
        test.declare("ScyllaRole", "later", json!({})).await?;

        manifest["spec"]["security"] =
            json!({"authentication": "None", "clientEncryption": "Optional", "runAsNonRoot": false});
        test.roll_out(&manifest).await?;
        assert_eq!(test.member(MEMBER).cql_as(&built_in()).await?.read().await?, some_rows());
        assert_eq!(test.exec(MEMBER, &["id", "-u"]).await?, "0\n");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_users_own_superuser_serving_certificate_and_user_id_are_taken_and_alternator_has_keys() {
    harness::shared(async |test| {
        let own = crate::compat::Identity::self_signed(&rcgen::CertificateParams::new([
            "cql.example.com".to_owned()
        ])?)?;
        test.apply(&own.secret("own")).await?;
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["security"] = json!({"superuserSecret": "root", "servingCertificateSecret": "own"});
        manifest["spec"]["alternator"] = json!({});
        harness::rack(&mut manifest, 0)["podSecurityContext"] =
            json!({"runAsUser": 1_000_680_000, "runAsGroup": 0});
        test.apply(&manifest).await?;
        test.says("db", "Degraded", &["SuperuserUnusable", "Secret root"]).await?;
        test.kubectl(&[
            "create",
            "secret",
            "generic",
            "root",
            "--from-literal=username=Root",
            "--from-literal=password=given",
        ])
        .await?;
        test.rolled_out("db").await?;
        test.member(MEMBER).cql_as(&test.login_in("root").await?).await?.create_keyspaces(1).await?;
        test.greet(
            MEMBER,
            "cql.example.com",
            &crate::compat::Credentials { roots: own.certificate, identity: None },
        )
        .await?;
        assert_eq!(test.exec(MEMBER, &["id", "-u"]).await?, "1000680000\n");

        test.declare("ScyllaRole", "app", json!({})).await?;
        let [id, key] = [
            test.secret_text("app", "alternatorAccessKeyId").await?,
            test.secret_text("app", "alternatorSecretAccessKey").await?,
        ];
        let relay = test.relay(MEMBER, 8043).await?;
        let list_tables = async |key: &str| {
            let (user, url) = (format!("{id}:{key}"), format!("https://{}/", relay.address));
            let target = "X-Amz-Target: DynamoDB_20120810.ListTables";
            let signing = ["--aws-sigv4", "aws:amz:here:dynamodb", "--user", &user, "--header", target];
            harness::run(
                "curl",
                &[&signing[..], &["--silent", "--insecure", "--noproxy", "*", "--data", "{}", &url]].concat(),
                "",
            )
            .await
        };
        let answer = list_tables(&key).await?;
        ensure!(answer.contains("TableNames"), "{answer}");
        // The stand-in checks no signature.
        ensure!(!cfg!(feature = "real") || !list_tables("wrong").await?.contains("TableNames"));
        Ok(())
    })
    .await;
}
