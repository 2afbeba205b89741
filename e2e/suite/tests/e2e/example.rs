//! The example `aliases`: another operator on the same runtime and library.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::harness::{self, condition, eventually, run, settings};
use crate::ring::text;

#[tokio::test]
async fn an_operator_for_another_kind_owns_objects_reports_and_finalizes() {
    harness::shared(async |test| {
        let program = settings().example_binary.to_string_lossy();
        test.kubectl_with_input(&["apply", "-f", "-"], &run(&program, &["--crd"], "").await?).await?;
        test.kubectl(&["wait", "--for=condition=Established", "crd/aliassets.example.com"]).await?;
        let _operator = tokio::process::Command::new(&*program)
            .args(["--watch-namespaces", &test.namespace, "--metrics-address", "127.0.0.1:0"])
            .stderr(std::process::Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let apply = async |spec: Value| {
            let set = json!({"apiVersion": "example.com/v1", "kind": "AliasSet", "metadata": {"name": "set"}, "spec": spec});
            test.kubectl_with_input(&["apply", "-f", "-"], &set.to_string()).await
        };
        let read = async || anyhow::Ok(serde_json::from_str::<Value>(&test.kubectl(&["get", "aliasset/set", "-ojson"]).await?)?);
        let has = async |expected: &[&str], ready: &str| {
            eventually(&format!("the Services are {expected:?}"), async || {
                let services = test.list("Service", "").await?;
                let show = |it: &Value| format!("{}={}", text(&it["metadata"]["name"]), text(&it["spec"]["externalName"]));
                let (found, set): (Vec<_>, _) = (services.iter().map(show).collect(), read().await?);
                ensure!(found == expected && condition(&set, "Ready")["status"] == ready, "{found:?} {set:#}");
                Ok(set)
            })
            .await
        };

        apply(json!({"aliases": {"a": "a.example", "b": "b.example"}})).await?;
        has(&["a=a.example", "b=b.example"], "True").await?;
        test.patch("Service", "a", &json!({"spec": {"externalName": "edited.example"}})).await?;
        test.delete("Service", "b").await?;
        has(&["a=a.example", "b=b.example"], "True").await?;

        // Neither a name that is taken nor a host that the API server refuses holds up the rest.
        test.kubectl(&["create", "service", "externalname", "taken", "--external-name=theirs.example"]).await?;
        apply(json!({"protected": true, "aliases": {"a": "no host", "c": "c.example", "taken": "ours.example"}})).await?;
        let set = has(&["a=a.example", "c=c.example", "taken=theirs.example"], "False").await?;
        let said = text(&condition(&set, "Ready")["message"]);
        ensure!(said.contains("no host") && said.contains("taken"), "{said}");
        ensure!(test.kubectl(&["events", "--for=aliasset/set"]).await?.contains("Service c"));

        test.kubectl(&["delete", "aliasset/set", "--wait=false"]).await?;
        assert_eq!(read().await?["metadata"]["finalizers"], json!(["example.com/protection"]));
        test.kubectl(&["patch", "aliasset/set", "--type=merge", "-p", r#"{"spec": {"protected": false}}"#]).await?;
        for owned in ["a", "c"] {
            test.wait_until_gone("Service", owned).await?;
        }
        test.get("Service", "taken").await.map(drop)
    })
    .await;
}
