//! A program outside the workspace, for hack/check-install. It prints the steps that create a file's clusters.

use std::error::Error;

use reconcile_core::jiff::Timestamp;
use reconcile_core::scylla::forecast::{Present, forecast};
use scylla_api::kube::CustomResourceExt;
use scylla_api::manifest::Manifests;
use scylla_api::v1::ScyllaCluster;

fn main() -> Result<(), Box<dyn Error>> {
    let (file, mut manifests) = (std::env::args().nth(1).ok_or("name a file")?, Manifests::default());
    manifests.read(&file, std::fs::File::open(&file)?)?;
    println!("{}", ScyllaCluster::crd_name());
    for manifest in manifests.clusters() {
        for step in forecast(manifest, &manifests, Present::default(), Timestamp::now())?.steps {
            println!("{} {}", step.action, step.subject);
        }
    }
    Ok(())
}
