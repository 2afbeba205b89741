//! The dry run, held against the events of the real run.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, cluster_manifest, elements, eventually, rack};
use crate::ring::text;

/// Each step on a member or a volume, with the words of its event before and after the subject.
const EVENTS: [(&str, &str, &str); 8] = [
    ("found", "Told member ", " to found"),
    ("join", "Told member ", " to join"),
    ("clean-up", "Told member ", " to drop the data"),
    ("leave", "Told member ", " to leave"),
    ("restart", "Evicted Pod ", ", so that"),
    ("delete-volume", "Deleted PersistentVolumeClaim ", ","),
    ("grow-volume", "Asked for claim ", " to grow"),
    ("recreate", "Deleted ", " and kept its Pods"),
];

/// The exit status, and all that was printed.
async fn plan(test: &Api, manifest: &Value, format: &str) -> Result<(i32, String)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, serde_yaml::to_string(manifest)?)?;
    let mut command = tokio::process::Command::new(std::env::var("PLUGIN_BINARY")?);
    command.args(["plan", "-n", &test.namespace, "--as", "reader", "-o", format, "-f"]).arg(file.path());
    let output = command.output().await?;
    Ok((
        output.status.code().context("it was killed")?,
        String::from_utf8([output.stdout, output.stderr].concat())?,
    ))
}

async fn taken(test: &Api) -> Result<Vec<String>> {
    let mut events = test.list("Event", "").await?;
    events.retain(|event| event["involvedObject"]["kind"] == "ScyllaCluster");
    events.sort_by_key(|event| text(&event["metadata"]["resourceVersion"]).parse::<u64>().ok());
    let step = |sentence: &str| {
        EVENTS.iter().find_map(|(verb, before, after)| {
            Some(format!("{verb} {}", sentence.strip_prefix(before)?.split_once(after)?.0))
        })
    };
    Ok(events.iter().flat_map(|event| text(&event["message"]).split(". ")).filter_map(step).collect())
}

async fn goes_as_planned(test: &Api, manifest: &Value) -> Result<Vec<String>> {
    let (earlier, (status, output)) = (taken(test).await?.len(), plan(test, manifest, "json").await?);
    ensure!(status == 1, "{status}: {output}");
    let forecast: Value = serde_json::from_str(&output)?;
    let steps = elements(&forecast["clusters"][0]["steps"]).iter();
    let predicted: Vec<_> = steps
        .filter(|step| EVENTS.iter().any(|(verb, ..)| step["action"] == *verb))
        .map(|step| format!("{} {}", text(&step["action"]), text(&step["subject"])))
        .collect();
    println!("{}", plan(test, manifest, "text").await?.1);

    test.roll_out(manifest).await?;
    eventually("the events are the predicted steps", async || {
        let taken = taken(test).await?;
        ensure!(taken[earlier..] == predicted, "took {:?}, after {predicted:?}", &taken[earlier..]);
        Ok(())
    })
    .await?;
    let (status, output) = plan(test, manifest, "text").await?;
    ensure!(status == 0 && output.trim().ends_with("No changes."), "{status}: {output}");
    Ok(predicted)
}

#[tokio::test]
async fn the_predicted_steps_are_those_then_taken() {
    harness::shared(async |test| {
        // It runs as someone who can't write.
        let kinds =
            "scyllaclusters,statefulsets,pods,pvc,services,ingresses,pdb,sa,roles,rolebindings,cm,secrets";
        test.kubectl(&["create", "role", "reader", "--verb", "get,list", "--resource", kinds]).await?;
        test.kubectl(&["create", "rolebinding", "reader", "--role", "reader", "--user", "reader"]).await?;

        let mut manifest = cluster_manifest("db", &[("a", 1), ("b", 1)]);
        rack(&mut manifest, 0)["storage"]["storageClassName"] = "expandable".into();
        ensure!(
            goes_as_planned(test, &manifest).await?
                == ["found db-dc-a-0", "join db-dc-b-0", "clean-up db-dc-a-0"]
        );

        rack(&mut manifest, 0)["members"] = 2.into();
        rack(&mut manifest, 1)["members"] = 0.into();
        ensure!(
            goes_as_planned(test, &manifest).await?
                == [
                    "join db-dc-a-1",
                    "clean-up db-dc-a-0",
                    "leave db-dc-b-0",
                    "delete-volume data-db-dc-b-0"
                ]
        );

        rack(&mut manifest, 0)["storage"]["capacity"] = "2Gi".into();
        ensure!(goes_as_planned(test, &manifest).await?.len() == 3);

        manifest["spec"]["scyllaArgs"] = "--idle-poll-time-us=0".into();
        ensure!(goes_as_planned(test, &manifest).await? == ["restart db-dc-a-1", "restart db-dc-a-0"]);

        rack(&mut manifest, 0)["storage"] = json!({"capacity": "1Gi", "storageClassName": "expandable"});
        let (status, output) = plan(test, &manifest, "text").await?;
        ensure!(
            status == 2 && output.contains("rack a: storage.capacity can't go below"),
            "{status}: {output}"
        );
        Ok(())
    })
    .await;
}
