//! `add-datacenter` and `retire-datacenter`. Each datacenter declares its own replicas, so neither needs the other's
//! Kubernetes cluster afterwards.

pub mod add;
pub mod retire;

use anyhow::{Context, Result};
use reconcile_core::scylla::node::is_system_keyspace;
use reconcile_core::scylla::recovery::survives;
use scylla_protocol::RingView;
use scylla_protocol::ring_view::{REPLICATION_PATH, Replication};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::object::Object;
use crate::{kind, sidecars};

/// One member's view of the ring, and the replication of the users' keyspaces.
async fn read_ring(kube: &Connection, cluster: &Object) -> Result<(RingView, Replication)> {
    let views = sidecars::views(kube, cluster).await?.into_iter();
    let mut answers = Vec::from_iter(views.filter(|(_, view)| view.as_ref().map_or(true, survives)));
    answers.sort_by_key(|(_, view)| view.is_ok());
    let (member, view) = answers.pop().with_context(|| format!("no member of {cluster} is up"))?;
    let view = view?;
    let mut replication: Replication = sidecars::get(kube, &member, REPLICATION_PATH).await.context(
        "can't list the keyspaces. Members that have not restarted since the operator's upgrade need \
         `kubectl scylla restart`",
    )?;
    replication.keyspaces.retain(|name, _| !is_system_keyspace(name));
    Ok((view, replication))
}

/// A ScyllaKeyspace that speaks only of one datacenter.
fn keyspace_object(
    cluster: &str,
    namespace: &str,
    keyspace: &str,
    (datacenter, replicas): (&str, u32),
) -> Value {
    // Keyspaces' names may differ only in their case, and start or end with what an object's can't.
    let plain = keyspace.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = match plain.trim_matches('-') {
        name if name.replace('-', "_") == keyspace => name.to_owned(),
        name => {
            let hash = reconcile_core::Fingerprint::of(&keyspace.into()).to_string();
            format!("k-{name}-{hash:.6}")
        }
    };
    json!({
        "apiVersion": kind::KEYSPACE.api_version,
        "kind": kind::KEYSPACE.kind,
        "metadata": {"name": format!("{cluster}-{name}"), "namespace": namespace},
        "spec": {"cluster": cluster, "name": keyspace, "replication": {datacenter: replicas}},
    })
}

/// Whether a ScyllaKeyspace can stand for it. None can for Alternator's, whose names may have `-` and `.`.
fn can_be_declared(keyspace: &str) -> bool {
    let mut spec = scylla_api::v1alpha1::ScyllaKeyspaceSpec::default();
    (spec.name, spec.replication) = (Some(keyspace.to_owned()), [(String::new(), 1)].into());
    scylla_api::validate_keyspace("", &spec).is_empty()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::flags::object_name;
    use crate::object::text;

    #[test]
    fn every_keyspace_gets_an_object_of_its_own() {
        let keyspaces = ["my_shop", "My_Shop", "_my_shop", "my_shop_", "_"];
        let names = keyspaces
            .map(|own| text(&keyspace_object("db", "ns", own, ("dc", 1))["metadata"]["name"]).to_owned());
        assert_eq!(names[0], "db-my-shop");
        assert_eq!(BTreeSet::from_iter(&names).len(), keyspaces.len());
        assert!(names.iter().all(|name| object_name(name).is_ok() && !name.ends_with('-')), "{names:?}");
        assert!(can_be_declared("My_Shop") && !can_be_declared("alternator_my.table"));
    }
}
