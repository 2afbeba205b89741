//! A cluster in the Go operator's shape is handed over, outlives that operator, and migrates.

mod go_cluster;
mod go_operator;
mod round_trip;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::go_cluster::MEMBERS;
use crate::harness::{self, Api, Writer, condition, elements, eventually};
use crate::ring::{HOST_ID, some_rows, text};

const CHILDREN: &str =
    "statefulsets,services,secrets,configmaps,serviceaccounts,rolebindings,poddisruptionbudgets";

impl Api {
    async fn go_children(&self) -> Result<Vec<Value>> {
        let list = self.kubectl(&["get", CHILDREN, "--selector=scylla/cluster=db", "--output=json"]).await?;
        Ok(elements(&serde_json::from_str::<Value>(&list)?["items"]).to_vec())
    }

    /// All that must be the same from the first moment to the last.
    async fn identities(&self) -> Result<Value> {
        let mut found = json!({"hosts": self.one_ring(&MEMBERS).await?});
        for name in MEMBERS.into_iter().chain(["db-client"]) {
            let Value::Object(service) = self.get("Service", name).await? else { unreachable!() };
            let metadata = &service["metadata"];
            found[name] =
                json!([metadata["uid"], service["spec"]["clusterIP"], metadata["annotations"][HOST_ID]]);
        }
        for claim in self.list("PersistentVolumeClaim", "").await? {
            found[text(&claim["metadata"]["name"])] =
                json!([claim["metadata"]["uid"], claim["spec"]["volumeName"]]);
        }
        for name in ["db-auth-token", "db-local-client-ca", "db-local-serving-ca"] {
            found[name] = self.get("Secret", name).await?["data"].take();
        }
        found["account"] = self.get("ServiceAccount", "db-member").await?["metadata"]["uid"].take();
        let manager = self.manager("db");
        let (entry, task) = (manager.entry().await?, manager.task("daily").await?);
        found["manager"] = json!([entry["id"], entry["auth_token"], task["id"], task["runs"]]);
        Ok(found)
    }

    async fn has_go_pod(&self, member: &str) -> Result<bool> {
        let pod = self.get("Pod", member).await?;
        Ok(elements(&pod["spec"]["containers"])
            .iter()
            .any(|container| container["name"] == "scylladb-ignition"))
    }
}

async fn nothing_changes_while_go_controls(test: &Api, children: &[Value]) -> Result<()> {
    test.says("db", "Degraded", &["ControlledByGoOperator", "kubectl scylla takeover"]).await?;
    test.scylla_refuses("restart db --yes", &["takeover db"]).await?;
    test.scylla_refuses("replace db-dc-a-1 --yes", &["Take it over"]).await?;

    let signs = ["Deployment", "--replicas=0", "Pod ", "holds the Lease"];
    test.scylla_refuses("takeover db --yes", &signs).await?;
    go_operator::stop(test).await?;
    test.scylla_refuses("takeover db --yes", &["holds the Lease"]).await?;
    go_operator::release_lease(test).await?;
    test.scylla_refuses("takeover db", &["--yes"]).await?;
    test.scylla_refuses("remove-go-operator --yes", &["still needs it"]).await?;
    let plan = test.scylla("takeover db --dry-run").await?;
    ensure!(
        plan.contains("move StatefulSet db-dc-a") && plan.contains("delete ScyllaDBDatacenter db"),
        "{plan}"
    );

    assert_eq!(test.go_children().await?, children);
    let writes = test.writes().await?;
    let ours =
        writes.iter().filter(|write| write.by == Writer::Operator).map(|write| write.resource.as_str());
    assert_eq!(ours.filter(|it| *it != "events").collect::<BTreeSet<_>>(), ["scyllaclusters/status"].into());
    assert_eq!(
        test.manager("db").writes().await?,
        ["POST /clusters", "POST /cluster/*/tasks daily", "PUT /cluster/*/task/*/*/start daily"]
    );

    test.kubectl(&["label", "service", MEMBERS[1], "scylla/decommissioned=false"]).await?;
    test.scylla_refuses("takeover db --yes", &["db-dc-a-1 is being decommissioned"]).await?;
    test.kubectl(&["label", "service", MEMBERS[1], "scylla/decommissioned-"]).await.map(drop)
}

#[tokio::test]
async fn a_go_built_cluster_is_handed_over_and_migrates_with_all_that_it_had() {
    harness::exclusive(async |test| {
        go_operator::install(test).await?;
        go_cluster::build(test).await?;
        test.member(MEMBERS[0]).write_rows(&some_rows()).await?;
        let (identities, lives) = (test.identities().await?, test.pod_lives().await?);
        let children = test.go_children().await?;
        go_cluster::declare(test).await?;
        go_operator::guard_with_webhook(test).await?;
        nothing_changes_while_go_controls(test, &children).await?;

        // Someone who may not delete the Go operator's tasks gets most of the way.
        let user = go_operator::user_without_the_last_rights(test).await?;
        test.scylla_refuses(&format!("takeover db --yes --as {user}"), &["forbidden", "again"]).await?;
        assert!(test.scylla("takeover db --yes").await?.contains("is handed over"));
        assert!(test.scylla("takeover db").await?.contains("Nothing to do"));
        test.says("db", "MigrationPending", &[]).await?;
        let cluster = eventually("Manager's entries are adopted", async || {
            let cluster = test.rolled_out("db").await?;
            ensure!(cluster["status"]["backups"][0]["lastSuccess"].is_string(), "{:#}", cluster["status"]);
            Ok(cluster)
        })
        .await?;
        assert_eq!(cluster["status"]["managerId"], identities["manager"][0]);
        assert_eq!(*condition(&cluster, "CertControllerDegraded"), Value::Null);
        for child in test.go_children().await? {
            let is_authority = text(&child["metadata"]["name"]).ends_with("-ca");
            let owner = if is_authority { &Value::Null } else { &cluster["metadata"]["uid"] };
            assert_eq!(child["metadata"]["ownerReferences"][0]["uid"], *owner, "{child}");
        }

        // Else a port or an annotation could never be taken out of the spec.
        let service = test.get("Service", MEMBERS[0]).await?;
        let owners = elements(&service["metadata"]["managedFields"])
            .iter()
            .filter(|entry| !entry["fieldsV1"]["f:spec"].is_null());
        assert_eq!(Vec::from_iter(owners.map(|entry| text(&entry["manager"]))), ["cluster-controller"]);

        assert!(test.scylla("remove-go-operator --yes").await?.contains("is removed"));
        assert!(test.find("Deployment", "scylla-operator").await?.is_none());
        assert!(test.find("ClusterRole", go_operator::MEMBER_ROLE).await?.is_none());
        go_operator::uninstall(test).await?;
        assert_eq!(test.pod_lives().await?, lives);
        // It starts only if it may still read its Service, and finds the annotation there.
        test.kubectl(&["delete", "pod", MEMBERS[1]]).await?;
        assert_eq!(test.identities().await?, identities);
        assert!(test.has_go_pod(MEMBERS[1]).await?);
        test.rolled_out("db").await?;
        test.has_rows(MEMBERS[1], &some_rows()).await?;

        let migration = async || {
            test.scylla("restart db --rack b --yes --wait").await?;
            test.rolled_out("db").await?;
            ensure!(
                test.has_go_pod(MEMBERS[0]).await? && test.has_go_pod(MEMBERS[1]).await?,
                "rack a moved too"
            );
            test.scylla("restart db --rack a --yes --wait").await.map(drop)
        };
        assert_eq!(test.while_serving(&MEMBERS, migration).await?, ["db-dc-b-0", "db-dc-a-1", "db-dc-a-0"]);
        test.wait_until_gone("Role", "db-go-member").await?;
        assert_ne!(condition(&test.rolled_out("db").await?, "MigrationPending")["status"], "True");
        assert_eq!(test.identities().await?, identities);
        for member in MEMBERS {
            let rows = test.member(member).read_rows().await?;
            assert!(
                some_rows().iter().all(|(key, value)| rows.get(key) == Some(value)),
                "{member} reads {rows:?}"
            );
            assert!(!test.has_go_pod(member).await?, "{member}");
        }
        assert!(test.scylla("takeover db").await?.contains("Nothing to do"));
        Ok(())
    })
    .await;
}
