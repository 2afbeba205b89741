//! Our clusters are handed back, to nobody or to the real Go operator, and return.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{
    self, Api, Exclusive, cluster_manifest, elements, eventually, name_of, open_security, settings,
};
use crate::ring::{is_up, some_rows, text};

const MEMBER: &str = "db-dc-a-0";
/// Manager's store, which goes along like any other cluster.
const STORE: [&str; 2] = ["scylla-manager", "scylla-manager-manager-dc-manager-rack-0"];
const KEY_TYPE: &str = "--crypto-key-type=ECDSA";
const GO_SIDECAR: &str = "scylladb-ignition";

/// Applies the manifest of its release, less the webhook, which needs cert-manager, and less our CRDs.
async fn install_go_operator(test: &Api) -> Result<()> {
    let path = std::env::var("GO_OPERATOR_MANIFEST").context("GO_OPERATOR_MANIFEST is not set")?;
    let mut items = Vec::new();
    for document in serde_yaml::Deserializer::from_str(&std::fs::read_to_string(path)?) {
        let mut object = Value::deserialize(document)?;
        if let Some(Value::Array(flags)) = object.pointer_mut("/spec/template/spec/containers/0/args") {
            flags.push(KEY_TYPE.into());
        }
        let name = text(&object["metadata"]["name"]);
        let is_left_out = ["Certificate", "Issuer", "ValidatingWebhookConfiguration", "Namespace", ""]
            .contains(&text(&object["kind"]))
            || name.contains("webhook")
            || ["scyllaclusters.", "scylladbmanagertasks."].iter().any(|ours| name.starts_with(ours));
        items.extend((!is_left_out).then_some(object));
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
    test.operator().kubectl_with_input(&apply, &list).await.map(drop)
}

async fn runs_under(home: &Api, [cluster, member]: [&str; 2], is_go: bool) -> Result<()> {
    eventually(&format!("{member} has the other operator's Pod"), async || {
        let pod = home.get("Pod", member).await?;
        let has_go_pod = elements(&pod["spec"]["containers"]).iter().any(|it| it["name"] == GO_SIDECAR);
        ensure!(
            has_go_pod == is_go && is_up(&pod),
            "{:#}",
            home.get("ScyllaCluster", cluster).await?["status"]
        );
        Ok(())
    })
    .await?;
    home.rolled_out(cluster).await.map(drop)
}

/// What neither operator may change.
async fn identities(test: &Api) -> Result<Value> {
    let mut found = json!({"hosts": test.one_ring(&[MEMBER]).await?});
    for name in ["db-local-client-ca", "db-local-serving-ca"] {
        found[name] = test.get("Secret", name).await?["data"]["tls.crt"].take();
    }
    found["token"] = test.agent_token(MEMBER).await?.into();
    let task = eventually("Manager has the backup", async || test.manager("db").task("daily").await).await?;
    found["manager"] = json!([task["cluster_id"], task["id"]]);
    test.has_rows(MEMBER, &some_rows()).await?;
    Ok(found)
}

/// The Go operator would drop its security, so no cluster is handed back before it is open.
async fn with_open_store(test: &Exclusive, body: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    let home = test.managers_home();
    let set = async |security: Value| {
        home.patch("ScyllaCluster", STORE[0], &json!({"spec": {"security": security}})).await?;
        home.rolled_out(STORE[0]).await.map(drop)
    };
    test.scylla_refuses("handback --yes", &[STORE[0], "authentication: None"]).await?;
    set(open_security()).await?;
    let outcome = body().await;
    test.restore_operator().await?;
    set(json!({"authentication": "Password"})).await.and(outcome)
}

async fn go_and_return(test: &Exclusive) -> Result<()> {
    let clusters = [(Api::clone(test), ["db", MEMBER]), (test.managers_home(), STORE)];
    let said = eventually("every cluster is at rest", async || test.scylla("handback --yes").await).await?;
    assert!(said.contains(KEY_TYPE), "{said}");
    assert!(test.scylla("handback").await?.contains("Nothing to do"));
    install_go_operator(test).await?;
    for (home, names) in &clusters {
        runs_under(home, *names, true).await?;
    }
    let under_go = identities(test).await?;

    test.scylla_refuses("takeover db --yes", &["--replicas=0"]).await?;
    test.operator().kubectl(&["scale", "deployment", "scylla-operator", "--replicas=0"]).await?;
    test.restore_operator().await?;
    let lives = test.pod_lives().await?;
    eventually("the Go operator has stopped", async || test.scylla("takeover db --yes").await).await?;
    test.scylla_refuses("remove-go-operator --yes", &[STORE[0], "still needs it"]).await?;
    test.managers_home().scylla(&format!("takeover {} --yes", STORE[0])).await?;
    assert_eq!(test.pod_lives().await?, lives);
    for (home, names) in &clusters {
        home.scylla(&format!("restart {} --yes", names[0])).await?;
        runs_under(home, *names, false).await?;
    }
    assert_eq!(identities(test).await?, under_go);
    Ok(())
}

#[tokio::test]
async fn a_handback_restarts_nothing_and_this_operator_can_take_the_cluster_again() {
    harness::exclusive(async |test| {
        with_open_store(test, async || {
            let mut manifest = cluster_manifest("db", &[("a", 1)]);
            manifest["spec"]["security"] = open_security();
            manifest["spec"]["paused"] = false.into();
            test.roll_out(&manifest).await?;
            let (lives, token, client) =
                (test.pod_lives().await?, test.agent_token(MEMBER).await?, test.admin().await?);
            test.patch("ScyllaCluster", "db", &json!({"spec": {"paused": true}})).await?;
            test.scylla_refuses("handback --yes", &["db is paused"]).await?;
            test.roll_out(&manifest).await?;

            let other_type = eventually("it is at rest", async || {
                test.scylla("handback --dry-run --go-key-type rsa").await
            });
            assert!(other_type.await?.contains("db-local-serving-ca has the other type of key"));
            assert!(test.scylla("handback --dry-run").await?.contains("StatefulSet db-dc-a"));
            eventually("every cluster is at rest", async || test.scylla("handback --yes").await).await?;
            assert!(test.operator().list("Pod", "").await?.is_empty());
            test.wait_until_gone("StatefulSet", "db-dc-a").await?;
            let template = r#"--template={{index .data "tls.key" | base64decode}}"#;
            let key = test.kubectl(&["get", "secret", "db-local-client-ca", template]).await?;
            assert!(key.starts_with("-----BEGIN EC PRIVATE KEY"), "the Go operator can't read the CA's key");
            for (kind, name) in [("Secret", "db-auth-token"), ("Service", MEMBER), ("Pod", MEMBER)] {
                assert!(
                    elements(&test.get(kind, name).await?["metadata"]["ownerReferences"]).is_empty(),
                    "{kind}"
                );
            }

            test.restore_operator().await?;
            eventually("the rack is back", async || test.get("StatefulSet", "db-dc-a").await).await?;
            test.rolled_out("db").await?;
            assert_eq!((test.pod_lives().await?, test.agent_token(MEMBER).await?), (lives, token));
            test.greet(MEMBER, &format!("db-client.{}.svc", test.namespace), &client).await
        })
        .await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(feature = "go-operator"), ignore = "needs real images and GO_OPERATOR_MANIFEST")]
async fn clusters_are_handed_back_and_taken_over_again_and_the_go_operator_is_removed() {
    harness::exclusive(async |test| with_open_store(test, async || {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
 manifest["spec"]["security"] = open_security();
        manifest["metadata"] = json!({"name": "db"});
        manifest["spec"]["backups"] =
            json!([{"name": "daily", "cron": "@daily", "startDate": "2099-01-01T00:00:00Z", "location": ["s3:backups"]}]);
        test.roll_out(&manifest).await?;
        test.member(MEMBER).write_rows(&some_rows()).await?;
        let before = identities(test).await?;
        let old_client = test.admin().await?;

        go_and_return(test).await?;
        test.scylla("remove-go-operator --yes").await?;
        for deployment in test.operator().list("Deployment", "").await? {
            assert!(name_of(&deployment)?.starts_with(&format!("{}-", settings().operator_release)), "{deployment}");
        }
        test.wait_until_gone("CustomResourceDefinition", "scylladbdatacenters.scylla.scylladb.com").await?;
        // These stay for those who are bound to them, and would be in another test's way.
        test.kubectl(&["delete", "clusterrole", "scyllacluster-edit", "scyllacluster-view"]).await?;
        test.restart_pod(MEMBER).await?;
        let after = identities(test).await?;
        // The Go operator wants its CAs in a form of its own, so the certificates differ and the keys don't.
        for part in ["hosts", "token", "manager"] {
            assert_eq!(after[part], before[part], "{part}");
        }
        test.greet(MEMBER, &format!("db-client.{}.svc", test.namespace), &old_client).await
    }).await)
    .await;
}
