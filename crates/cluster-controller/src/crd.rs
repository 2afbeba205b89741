//! Puts our schema into a CRD that someone else made. Helm won't, so the chart runs this in a Job.

use std::path::Path;

use anyhow::{Context, ensure};
use operator_runtime::api::{KubeApi, Resource};
use serde_json::Value;

const KIND: &str = "CustomResourceDefinition";

pub async fn apply(file: &Path) -> anyhow::Result<()> {
    let shown = file.display();
    let bytes = std::fs::read(file).with_context(|| format!("Can't read {shown}"))?;
    let crd: Value = serde_json::from_slice(&bytes).with_context(|| format!("{shown} is not JSON"))?;
    let name = crd["metadata"]["name"].as_str().unwrap_or_default();
    ensure!(crd["kind"] == KIND && !name.is_empty(), "{shown} must hold one {KIND}");

    let api = KubeApi::connect("scylla-operator-crd").await?;
    let path = Resource::new("apiextensions.k8s.io/v1", KIND).at("", name);
    api.apply(&path, &crd).await.with_context(|| format!("Can't apply the CRD {name}"))?;
    println!("Applied the CRD {name}");
    Ok(())
}
