//! Puts our schema into a CRD that someone else made. Helm won't, so the chart runs this in a Job.

use std::path::Path;

use anyhow::{Context, ensure};
use operator_runtime::api::KubeApi;
use operator_runtime::resource;
use reconcile_core::Resource;
use scylla_api::k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

const CRD: Resource = resource::<CustomResourceDefinition>();

pub async fn apply(file: &Path) -> anyhow::Result<()> {
    let shown = file.display();
    let bytes = std::fs::read(file).with_context(|| format!("Can't read {shown}"))?;
    let crd: Value = serde_json::from_slice(&bytes).with_context(|| format!("{shown} is not JSON"))?;
    let name = crd["metadata"]["name"].as_str().unwrap_or_default();
    ensure!(crd["kind"] == CRD.kind && !name.is_empty(), "{shown} must hold one {CRD}");

    let api = KubeApi::connect("scylla-operator-crd").await?;
    api.objects(CRD, "")
        .apply(name, crd.clone(), None)
        .await
        .with_context(|| format!("Can't apply the CRD {name}"))?;
    println!("Applied the CRD {name}");
    Ok(())
}
