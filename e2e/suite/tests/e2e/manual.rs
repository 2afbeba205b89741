//! The manual's commands and manifests, read from its pages.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{self, Api, cluster_manifest, settings};
use crate::plugin;

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// Gives the tutorial this run's images, and members that fit on one machine with other tests' members.
fn fitted(page: &str) -> Result<String> {
    let settings = settings();
    let (scylla, agent) = (&settings.scylla_repository, &settings.agent_repository);
    let spec =
        format!("repository: {scylla}\n  agentRepository: {agent}\n  scyllaArgs: {}", settings.scylla_args);
    let tiny = "requests: {cpu: 1m, memory: 8Mi}";
    let edits = [
        ("docker.io/scylladb/scylla:", format!("{scylla}:")),
        ("developerMode: true\n", format!("developerMode: true\n  {spec}\n")),
        (
            "        resources:\n",
            format!("        agentResources: {{{tiny}}}\n        resources:\n          {tiny}\n"),
        ),
        // Other tests use the installation that `hack/e2e` made with the same charts.
        ("helm upgrade --install", "helm template".to_owned()),
    ];
    edits.iter().try_fold(page.to_owned(), |page, (from, to)| {
        ensure!(page.contains(from), "the tutorial no longer has {from:?}");
        Ok(page.replace(from, to))
    })
}

impl Api {
    /// Runs commands as the tutorial's reader does, and gives what they printed.
    async fn in_shell(&self, commands: &str, kubeconfig: &Path) -> Result<String> {
        let plugin = plugin::binary()?;
        let mut shell = plugin::command("bash", plugin.parent().context("the plugin is in no folder")?)?;
        shell.args(["-euc", commands]).current_dir(&settings().root).env("KUBECONFIG", kubeconfig).envs([
            ("REGISTRY", "registry.example.com/scylla"),
            ("BUCKET", "private"),
            ("REGION", "test"),
            ("ENDPOINT", &format!("http://s3.{}.svc:9000", settings().manager_namespace)),
            ("AWS_ACCESS_KEY_ID", "test-key"),
            ("AWS_SECRET_ACCESS_KEY", "test-secret"),
        ]);
        let (succeeded, printed) = plugin::outcome(shell.spawn()?).await?;
        ensure!(succeeded, "these commands failed:\n{commands}\n{printed}");
        Ok(printed)
    }

    /// Has the API server check a whole manifest, or a `spec` as an edit to a ScyllaCluster.
    async fn accepts(&self, mut manifest: Value) -> Result<()> {
        if manifest.get("kind").is_none() {
            let edit = manifest.to_string();
            let merge =
                ["patch", "--local", "--filename=-", "--type=merge", "--output=json", "--patch", &edit];
            let cluster = cluster_manifest("db", &[("a", 3)]).to_string();
            manifest = serde_json::from_str(&self.kubectl_with_input(&merge, &cluster).await?)?;
        }
        manifest["metadata"]["namespace"] = json!(self.namespace);
        let create = ["create", "--dry-run=server", "--validate=strict", "--filename=-"];
        self.kubectl_with_input(&create, &manifest.to_string()).await.map(drop)
    }
}

#[tokio::test]
async fn the_tutorial_works_as_written() {
    harness::shared(async |test| {
        let page = fitted(&std::fs::read_to_string(settings().root.join("docs/tutorial.md"))?)?;
        let kubeconfig = tempfile::NamedTempFile::new()?;
        std::fs::copy(&settings().kubeconfig, &kubeconfig)?;
        let enter = format!("kubectl config set-context --current --namespace {}", test.namespace);
        let mut printed = test.in_shell(&enter, kubeconfig.path()).await?;
        // The harness puts keys there, which the reader doesn't have.
        test.kubectl(&["delete", "secret", "scylla-agent-config-secret", "--ignore-not-found"]).await?;

        for (language, text) in blocks(&page) {
            if language == "sh" {
                printed = test.in_shell(text, kubeconfig.path()).await?;
                ensure!(
                    !printed.contains("scylladb-local-xfs"),
                    "the reader has only a default StorageClass"
                );
                continue;
            }
            // Ages and the widths of columns vary, so the page shows the start of each line.
            let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
            for shown in text.lines().map(|line| words(line.trim_end_matches("..."))) {
                ensure!(
                    printed.lines().any(|line| words(line).starts_with(&shown)),
                    "no {shown:?} in:\n{printed}"
                );
            }
        }
        let left = test.kubectl(&["get", "pvc,secret,scyllacluster", "--output=name"]).await?;
        ensure!(left.is_empty(), "the last step leaves:\n{left}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn every_manifest_in_the_manual_is_accepted() {
    harness::shared(async |test| {
        let mut pages = vec![settings().root.join("README.md")];
        for entry in std::fs::read_dir(settings().root.join("docs"))? {
            pages.extend(Some(entry?.path()).filter(|path| path.is_file()));
        }
        let (mut checked, mut refusals) = (0, Vec::new());
        for path in pages {
            let page = std::fs::read_to_string(&path)?;
            let texts = blocks(&page).filter(|(language, _)| *language == "yaml");
            for document in texts.flat_map(|(_, text)| serde_yaml::Deserializer::from_str(text)) {
                let manifest = Value::deserialize(document).with_context(|| path.display().to_string())?;
                // KEDA's CRD is not installed, and a status is not applied.
                if manifest["kind"] == "ScaledObject" || manifest.get("status").is_some() {
                    continue;
                }
                checked += 1;
                refusals
                    .extend(test.accepts(manifest).await.err().map(|e| format!("{}: {e:#}", path.display())));
            }
        }
        ensure!(refusals.is_empty(), "{}", refusals.join("\n"));
        ensure!(checked >= 30, "only {checked} manifests were found");
        Ok(())
    })
    .await;
}
