//! The CRD's rules, as a real API server applies them.

mod cases;
mod fixture;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::cases::Refusal;
use self::fixture::{Crd, edited, rack, shipped_crd, valid_cluster, with_crd};
use crate::harness::{self, elements, eventually};

/// Says what is wrong with the API server's answer to a case, if anything is.
fn judge(edits: &Value, answer: Result<Value>, expected: Option<Refusal>) -> Option<String> {
    // The API server also reports a rule that crashed, and quotes its message.
    let as_expected = |said: &str, (field, words): Refusal| {
        said.contains(&format!("{field}: ")) && said.contains(words) && !said.contains("evaluating rule")
    };
    match (answer.map_err(|error| format!("{error:#}")), expected) {
        (Ok(_), None) => None,
        (Err(said), Some(refusal)) if as_expected(&said, refusal) => None,
        (Ok(_), Some(refusal)) => Some(format!("{edits}\n  was accepted; expected {refusal:?}")),
        (Err(said), _) => Some(format!("{edits}\n  gave {said}\n  expected {expected:?}")),
    }
}

fn none_of(faults: &[String]) -> Result<()> {
    ensure!(faults.is_empty(), "{} cases failed:\n{}", faults.len(), faults.join("\n"));
    Ok(())
}

#[tokio::test]
async fn the_crd_installs_by_client_side_apply() {
    harness::shared(async |test| {
        with_crd(test, shipped_crd()?, async |crd| {
            let annotations =
                &test.get("CustomResourceDefinition", &crd.name).await?["metadata"]["annotations"];
            let copy = annotations["kubectl.kubernetes.io/last-applied-configuration"].as_str();
            ensure!(copy.context("kubectl kept no copy")?.contains("x-kubernetes-validations"));

            let stored =
                crd.create(&edited(valid_cluster(), &json!({"spec.repairs": [{"name": "r"}]}))).await?;
            ensure!(
                stored["spec"]["agentVersion"] == "latest" && stored["spec"]["repairs"][0]["numRetries"] == 3
            );
            let table = test.kubectl(&["get", &crd.name]).await?;
            let columns = ["NAME", "READY", "VERSION", "STATE", "LAST", "BACKUP", "AGE"];
            ensure!(table.split_whitespace().take(columns.len()).eq(columns), "{table}");
            Ok(())
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn a_new_cluster_is_accepted_or_refused_with_the_fix() {
    harness::shared(async |test| {
        with_crd(test, shipped_crd()?, async |crd| {
            let accepted = cases::accepted().into_iter().map(|edits| (edits, None));
            let refused =
                cases::refused().into_iter().map(|(edits, field, words)| (edits, Some((field, words))));
            let mut faults = Vec::new();
            for (edits, expected) in accepted.chain(refused) {
                faults.extend(judge(
                    &edits,
                    crd.try_create(&edited(valid_cluster(), &edits)).await,
                    expected,
                ));
            }
            none_of(&faults)
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn an_edit_is_accepted_or_refused_with_the_fix() {
    harness::shared(async |test| {
        with_crd(test, shipped_crd()?, async |crd| {
            let mut faults = Vec::new();
            for (index, (before, edits, expected)) in cases::updates().into_iter().enumerate() {
                let before =
                    edited(edited(valid_cluster(), &before), &json!({"metadata.name": format!("c{index}")}));
                let mut stored = crd.create(&before).await?;
                if let Some(status) = before.get("status") {
                    stored = crd.replace(&edited(stored, &json!({"status": status})), "/status").await?;
                }
                faults.extend(judge(&edits, crd.replace(&edited(stored, &edits), "").await, expected));
            }
            none_of(&faults)
        })
        .await
    })
    .await;
}

/// The dry run has no API server to run the rules, so it repeats them.
#[test]
fn the_dry_run_refuses_what_the_rules_refuse() -> Result<()> {
    let check = |before: Option<Value>, after: Value| -> Result<()> {
        let after = edited(after, &json!({"apiVersion": "scylla.scylladb.com/v1", "kind": "ScyllaCluster"}));
        let mut manifests = scylla_api::manifest::Manifests::default();
        manifests.read("case", after.to_string().as_bytes())?;
        let manifest = manifests.clusters().first().context("no cluster was read")?;
        Ok(before.map_or(Ok(()), |before| manifest.check_edit(&before, manifest.object()))?)
    };
    let new = |edits: &Value| check(None, edited(valid_cluster(), edits));
    let mut faults = Vec::new();
    faults
        .extend(cases::accepted().iter().filter_map(|edits| Some(format!("{edits}: {}", new(edits).err()?))));
    faults.extend(
        cases::refused().iter().filter(|(edits, ..)| new(edits).is_ok()).map(|(edits, ..)| edits.to_string()),
    );
    // A stale status passes by itself, and is no mistake in the file.
    let lasting = cases::updates()
        .into_iter()
        .filter(|(.., refusal)| refusal.is_none_or(|(_, words)| !words.contains("stale")));
    for (before, edits, refusal) in lasting {
        let before = edited(edited(valid_cluster(), &before), &json!({"metadata.name": "c0"}));
        let answer = check(Some(before.clone()), edited(before, &edits));
        faults.extend((answer.is_ok() != refusal.is_none()).then(|| format!("{edits}: {answer:?}")));
    }
    none_of(&faults)
}

#[test]
fn every_rule_has_a_case_that_breaks_it() -> Result<()> {
    fn messages(node: &Value) -> Vec<&str> {
        let own =
            elements(&node["x-kubernetes-validations"]).iter().filter_map(|rule| rule["message"].as_str());
        own.chain(node.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(messages))
            .collect()
    }
    let on_create = cases::refused().into_iter().map(|(_, _, words)| words);
    let on_update = cases::updates().into_iter().filter_map(|(_, _, refusal)| Some(refusal?.1));
    let expected: Vec<_> = on_create.chain(on_update).collect();

    let crd = shipped_crd()?;
    let mut untested = messages(&crd["spec"]["versions"][0]["schema"]);
    ensure!(!untested.is_empty(), "the CRD has no rules");
    untested.retain(|message| !expected.iter().any(|words| message.contains(words)));
    ensure!(untested.is_empty(), "no case expects {untested:#?}");
    Ok(())
}

/// Stores `clusters` under a CRD that checks nothing, then upgrades it to ours and runs `body`.
async fn after_crd_upgrade(clusters: &[Value], body: impl AsyncFnOnce(&Crd, Vec<Value>) -> Result<()>) {
    harness::shared(async |test| {
        let mut lax = shipped_crd()?;
        lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        with_crd(test, lax, async |crd| {
            let mut stored = Vec::new();
            for cluster in clusters {
                stored.push(crd.create(cluster).await?);
            }
            crd.install(shipped_crd()?).await?;
            let invalid = edited(valid_cluster(), &json!({"metadata.name": "probe", "rack.members": -1}));
            eventually("the rules are in force", async || {
                let refusal =
                    crd.try_create(&invalid).await.err().context("an invalid cluster was accepted")?;
                ensure!(refusal.to_string().contains("0 to 1000"), refusal);
                Ok(())
            })
            .await?;
            body(crd, stored).await
        })
        .await
    })
    .await;
}

/// The cluster that `edits` make, under a name of its own unless they set one.
fn numbered((index, edits): (usize, &Value)) -> Value {
    edited(edited(valid_cluster(), &json!({"metadata.name": format!("c{index}")})), edits)
}

#[tokio::test]
async fn a_cluster_that_breaks_any_rule_still_takes_status_metadata_and_deletion() {
    let cases: Vec<_> = cases::refused().into_iter().map(|(edits, ..)| edits).collect();
    let clusters: Vec<_> = cases.iter().enumerate().map(numbered).collect();
    after_crd_upgrade(&clusters, async |crd, stored| {
        let mut faults = Vec::new();
        for (edits, cluster) in cases.iter().zip(stored) {
            faults.extend(judge(edits, use_and_delete(crd, cluster).await, None));
        }
        none_of(&faults)?;
        let left = crd.names().await?;
        ensure!(left.is_empty(), "not deleted: {left}");
        Ok(())
    })
    .await;
}

async fn use_and_delete(crd: &Crd<'_>, cluster: Value) -> Result<Value> {
    let cluster = crd.apply_status(&cluster, "controller", json!({"members": 7})).await?;
    ensure!(cluster["status"]["members"] == 7, "the status was not written");
    let marks = json!({"metadata.labels.team": "a", "metadata.finalizers": ["example.com/hold"]});
    let cluster = crd.replace(&edited(cluster, &marks), "").await?;
    let cluster = crd.delete(&cluster).await?;
    crd.replace(&edited(cluster, &json!({"metadata.finalizers": []})), "").await
}

#[tokio::test]
async fn a_stored_value_that_never_worked_can_be_corrected() {
    let cases = [
        (json!({"rack.storage.capacity": "20GB"}), json!({"rack.storage.capacity": "20G"})),
        (json!({"rack.storage.capacity": ""}), json!({"rack.storage.capacity": "1Gi"})),
        (json!({"rack.storage": null}), json!({"rack.storage.capacity": "1Gi"})),
        (json!({"rack.storage.storageClassName": "Fast"}), json!({"rack.storage.storageClassName": "fast"})),
        (json!({"rack.members": -1}), json!({"rack.members": 1})),
        (json!({"rack.name": "Rack_A"}), json!({"rack.name": "rack-a"})),
        (json!({"rack.name": "r".repeat(60)}), json!({"rack.name": "r"})),
        (json!({"spec.datacenter.name": "DC_1"}), json!({"spec.datacenter.name": "dc-1"})),
        (json!({"spec.exposeOptions.nodeService.type": "NodePort"}), json!({"spec.exposeOptions": null})),
        (json!({"racks": [rack("a", 1), rack("a", 2)]}), json!({"racks": [rack("a", 1)]})),
        (json!({"spec": null}), json!({"spec": valid_cluster()["spec"]})),
    ];
    let clusters: Vec<_> = cases.iter().map(|(broken, _)| broken).enumerate().map(numbered).collect();
    after_crd_upgrade(&clusters, async |crd, stored| {
        let mut faults = Vec::new();
        for ((broken, fix), cluster) in cases.iter().zip(stored) {
            faults.extend(judge(broken, crd.replace(&edited(cluster, fix), "").await, None));
        }
        none_of(&faults)
    })
    .await;
}

#[tokio::test]
async fn two_controllers_keep_each_others_status() {
    let status = |kind: &str, rack: &str| {
        let time = "2030-01-01T00:00:00Z";
        let condition =
            json!({"type": kind, "status": "True", "reason": "R", "message": "", "lastTransitionTime": time});
        json!({"conditions": [condition], "racks": {rack: {"members": 1}}})
    };
    harness::shared(async |test| {
        with_crd(test, shipped_crd()?, async |crd| {
            let cluster = crd.create(&valid_cluster()).await?;
            crd.apply_status(&cluster, "first", status("Available", "a")).await?;
            let merged =
                crd.apply_status(&cluster, "second", status("TasksSynced", "b")).await?["status"].take();
            let kinds = elements(&merged["conditions"]).iter().map(|condition| &condition["type"]);
            ensure!(kinds.eq(["Ready", "Reconciling", "Stalled", "Available", "TasksSynced"]), "{merged}");
            ensure!(merged["racks"] == json!({"a": {"members": 1}, "b": {"members": 1}}), "{merged}");
            Ok(())
        })
        .await
    })
    .await;
}
