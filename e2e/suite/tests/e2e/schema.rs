//! ScyllaRoles and ScyllaKeyspaces.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::charts::enforce_restricted;
use crate::harness::{self, Api, Controller, Login, cluster_manifest, condition, eventually, settings};
use crate::ring::{some_rows, text};

const MEMBER: &str = "db-dc-a-0";
const ROLE: &str = "ScyllaRole";
const KEYSPACE: &str = "ScyllaKeyspace";

/// It tries until its role and keyspace are there, as an application that restarts would.
const APPLICATION: &str = r#"
cd /binding
cql() { SSL_CERTFILE=ca.crt cqlsh --ssl -u "$(<username)" -p "$(<password)" --request-timeout 60 "$(<host)" "$(<port)" -e "$1"; }
until cql 'CREATE TABLE IF NOT EXISTS shop.rows (key text PRIMARY KEY, value text)' &&
  cql "INSERT INTO shop.rows (key, value) VALUES ('a', 'our own row')" && cql 'SELECT value FROM shop.rows'
do sleep 1; done
until cql 'SELECT value FROM other.rows' 2>&1 | grep 'no SELECT permission'; do sleep 1; done
"#;

pub fn declared(kind: &str, name: &str, mut spec: Value) -> Value {
    spec["cluster"] = "db".into();
    json!({"apiVersion": "scylla.scylladb.com/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

impl Api {
    /// Waits for this reason in its condition `Ready`.
    pub async fn comes_to(&self, kind: &str, name: &str, reason: &str) -> Result<Value> {
        eventually(&format!("{kind} {name} is {reason}"), async || {
            let object = self.get(kind, name).await?;
            let ready = condition(&object, "Ready");
            let is_current = ready["observedGeneration"] == object["metadata"]["generation"];
            ensure!(is_current && ready["reason"] == reason, "{:#}", object["status"]);
            Ok(object)
        })
        .await
    }

    pub async fn declare(&self, kind: &str, name: &str, spec: Value) -> Result<Value> {
        self.apply(&declared(kind, name, spec)).await?;
        self.comes_to(kind, name, "AsExpected").await
    }

    /// Waits until the statement works, or else is refused in these words. ScyllaDB keeps permissions for a while.
    pub async fn answers(&self, login: &Login, statement: &str, refusal: Option<&str>) -> Result<()> {
        eventually(&format!("{statement} gives {refusal:?}"), async || {
            let answer = async { self.member(MEMBER).cql_as(login).await?.run(statement).await }.await;
            match (answer, refusal) {
                (Err(error), Some(words)) if format!("{error:#}").contains(words) => Ok(()),
                (answer, _) => answer.and_then(|_| refusal.map_or(Ok(()), |_| anyhow::bail!("it works"))),
            }
        })
        .await
    }
}

#[tokio::test]
async fn one_apply_in_a_restricted_namespace_gives_an_application_its_own_rows_over_tls() {
    harness::shared(async |test| {
        enforce_restricted(test).await?;
        let example = std::fs::read_to_string(settings().root.join("config/samples/application.yaml"))?;
        let mut items: Vec<Value> =
            serde_yaml::Deserializer::from_str(&example).map(Value::deserialize).collect::<Result<_, _>>()?;
        for item in &mut items {
            if item["kind"] == "ScyllaCluster" {
                *item = cluster_manifest("db", &[("a", 3)]);
            } else if let Some(container) = item.pointer_mut("/spec/containers/0") {
                container["image"] =
                    format!("{}:{}", settings().scylla_repository, settings().scylla_version).into();
                container["command"] = json!(["bash", "-c", APPLICATION.replace('$', "$$")]);
            }
        }
        items.push(declared(KEYSPACE, "other", json!({"replication": {"dc": 1}, "tablets": false})));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        test.kubectl_with_input(&["apply", "-f", "-"], &list.to_string()).await?;
        test.rolled_out("db").await?;
        test.comes_to(KEYSPACE, "other", "AsExpected").await?;
        let table = "CREATE TABLE IF NOT EXISTS other.rows (key text PRIMARY KEY, value text)";
        test.member(MEMBER).cql().await?.run(table).await?;

        eventually("the application has read its row, and been refused the other's", async || {
            let (pod, log) = (test.get("Pod", "shop").await?, test.pod_log("shop", "shop", false).await?);
            ensure!(pod["status"]["phase"] == "Succeeded" && log.contains("our own row"), "{log}");
            Ok(())
        })
        .await?;
        assert_eq!(test.secret_text("shop", "port").await?, "9142");
        assert_eq!(test.secret_text("shop", "local-datacenter").await?, "dc");
        test.wait_for_condition("db", "Secure", "True").await?;
        test.comes_to(ROLE, "shop", "AsExpected").await?;
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}

#[tokio::test]
async fn a_role_follows_its_spec_whatever_its_text_and_no_password_is_told() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        let admin = test.member(MEMBER).cql().await?;
        admin.run("CREATE ROLE theirs WITH LOGIN = true AND PASSWORD = 'their own'").await?;
        test.apply(&declared(ROLE, "theirs", json!({}))).await?;
        test.comes_to(ROLE, "theirs", "RoleExists").await?;
        test.kubectl(&["delete", ROLE, "theirs"]).await?;
        test.member(MEMBER).cql_as(&["theirs", "their own"].map(String::from)).await?;

        let login = ["App's \"name\"; --", "it's $é; -- '"].map(String::from);
        test.kubectl(&[
            "create",
            "secret",
            "generic",
            "given",
            &format!("--from-literal=password={}\n", login[1]),
        ])
        .await?;
        let (read, write) =
            ("SELECT key FROM test.rows", "INSERT INTO test.rows (key, value) VALUES ('a', 'b')");
        let reading = json!([{"keyspace": "test", "table": "rows", "permissions": ["Select"]}]);
        test.declare(ROLE, "readers", json!({"login": false, "grants": reading})).await?;
        let mut spec = json!({
            "name": login[0], "passwordSecret": "given", "memberOf": ["readers"],
            "grants": [{"keyspace": "*", "permissions": ["Modify"]}],
            "serviceLevel": {"timeout": "90s", "workloadType": "Batch", "shares": 200},
        });
        test.declare(ROLE, "app", spec.clone()).await?;
        assert_eq!(test.login_in("app").await?, login);
        for statement in [read, write] {
            test.answers(&login, statement, None).await?;
        }
        let levels = async || {
            admin.texts("SELECT JSON * FROM system.service_levels_v2").await.map(|rows| rows.concat())
        };
        assert!(levels().await?.contains("batch"));
        test.stays_quiet("db", test.writes().await?.len()).await?;

        spec = json!({"name": login[0], "memberOf": ["readers"], "passwordRotation": "1"});
        test.declare(ROLE, "app", spec).await?;
        let rotated = test.login_in("app").await?;
        test.answers(&login, read, Some("incorrect")).await?;
        test.answers(&rotated, write, Some("no MODIFY permission")).await?;
        test.answers(&rotated, read, None).await?;
        assert!(!levels().await?.contains("scylla-operator"));

        let folder = tempfile::tempdir()?;
        let archive = folder.path().join("all.tar.gz").to_string_lossy().into_owned();
        test.scylla(&format!("must-gather --output {archive}")).await?;
        let mut told = harness::run("tar", &["-xzOf", &archive], "").await?;
        assert!(told.contains("kind: ScyllaRole") && told.contains("PasswordChanged"));
        told += &test.controller_log(Controller::Schema).await?;
        told += &test.member(MEMBER).log().await?.0;
        told += &test.kubectl(&["get", "events,scylladb", "--output=yaml"]).await?;
        // ScyllaDB logs the prefix of its hashes by itself.
        told = told.replace("hashing scheme: $6$\n", "\n");
        for secret in ["$é; --", &rotated[1], &test.superuser_of("db").await?[1], "$6$"] {
            assert_eq!(told.lines().find(|line| line.contains(secret)), None);
        }

        test.kubectl(&["delete", ROLE, "app", "readers"]).await?;
        test.answers(&rotated, read, Some("incorrect")).await?;
        assert_eq!(admin.texts("SELECT JSON role FROM system.roles").await?.len(), 2);
        test.wait_until_gone("Secret", "app").await
    })
    .await;
}

#[tokio::test]
async fn keyspaces_gain_and_lose_replicas_with_their_rows_and_go_only_by_their_policy() {
    harness::shared(async |test| {
        let members = [MEMBER, "db-dc-a-1", "db-dc-a-2"];
        test.roll_out(&cluster_manifest("db", &[("a", 3)])).await?;
        let set_replicas = async |count: u32| {
            for (name, tablets, policy) in [("test", false, "Retain"), ("spread", true, "Delete")] {
                let spec =
                    json!({"replication": {"dc": count}, "tablets": tablets, "deletionPolicy": policy});
                let status = test.declare(KEYSPACE, name, spec).await?["status"].take();
                ensure!(
                    status["replication"] == json!({"dc": count}) && status["tablets"] == tablets,
                    "{status}"
                );
            }
            Ok(())
        };
        let copies = async || {
            let mut count = 0;
            for member in members {
                count += test.member(member).local_rows().await?;
            }
            anyhow::Ok(count)
        };
        set_replicas(1).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        for count in [3, 2] {
            set_replicas(count).await?;
            assert_eq!(copies().await?, some_rows().len() * count as usize);
            test.has_rows(MEMBER, &some_rows()).await?;
        }

        test.kubectl(&["delete", KEYSPACE, "test", "spread"]).await?;
        let left = test
            .member(MEMBER)
            .cql()
            .await?
            .texts("SELECT keyspace_name FROM system_schema.keyspaces")
            .await?;
        assert_eq!(["test", "spread"].map(|name| left.contains(&name.to_owned())), [true, false]);

        let spec = json!({"replication": {"dc": 1}, "deletionPolicy": "Delete"});
        test.apply(&declared(KEYSPACE, "system-traces", spec)).await?;
        test.comes_to(KEYSPACE, "system-traces", "InvalidSpec").await?;
        test.apply(&declared(KEYSPACE, "large", json!({"replication": {"dc": 4}}))).await?;
        let held = test.comes_to(KEYSPACE, "large", "WaitingForMembers").await?;
        assert!(text(&condition(&held, "Ready")["message"]).contains("has 3 members"));
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "real"), ignore = "needs lists of racks")]
async fn a_keyspace_with_an_index_changes_its_replicas_rack_by_rack() {
    harness::shared(async |test| {
        let member = "db-dc-a-0";
        test.roll_out(&cluster_manifest("db", &[("a", 1), ("b", 1), ("c", 1)])).await?;
        test.member(member).write_copies(&some_rows(), 3).await?;
        test.member(member).cql().await?.run("CREATE INDEX by_value ON spread.rows (value)").await?;
        for replicas in [1, 3] {
            let spec = json!({"cluster": "db", "replication": {"dc": replicas}});
            let (version, metadata) = ("scylla.scylladb.com/v1alpha1", json!({"name": "spread"}));
            test.apply(
                &json!({"apiVersion": version, "kind": "ScyllaKeyspace", "metadata": metadata, "spec": spec}),
            )
            .await?;
            eventually(&format!("it has {replicas} replicas"), async || {
                let keyspace = test.get("ScyllaKeyspace", "spread").await?;
                let is_ready = condition(&keyspace, "Ready")["status"] == "True";
                ensure!(
                    is_ready && keyspace["status"]["replication"]["dc"] == replicas,
                    "{:#}",
                    keyspace["status"]
                );
                Ok(())
            })
            .await?;
            test.has_rows(member, &some_rows()).await?;
        }
        Ok(())
    })
    .await;
}
