//! A ScyllaCluster that is deleted, and applied again.

use std::rc::Rc;

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};

use crate::Model;
use crate::kubelet::Keys;

pub(crate) const APPLIED_AGAIN: &str = "deletion: applied again";

impl Model {
    /// Gives the manifest, to apply again.
    pub fn delete_cluster(&mut self, keeps_objects: bool) -> Rc<Value> {
        let cluster = self.store.cluster.take().unwrap();
        self.store.next_version();
        self.consent.spec_acted_on = None;
        self.consent.has_lost_services |= !keeps_objects;
        if keeps_objects {
            let owned =
                self.store.objects.iter().filter(|(key, own)| key.kind != Kind::Pod && own.owner.is_some());
            for key in owned.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
                self.store.patch(&key, &json!({"metadata": {"ownerReferences": null}}));
            }
        }
        self.note(format!(
            "PERSON deletes the cluster{}",
            if keeps_objects { ", with --cascade=orphan" } else { "" }
        ));
        cluster
    }

    pub fn apply_again(&mut self, deleted: &Value) {
        self.store.set_spec(deleted["spec"].clone());
        self.note("PERSON applies the cluster again");
        self.reached.insert(APPLIED_AGAIN);
    }

    /// Members whose claim has outlived the cluster, and which the new one's spec lacks.
    pub(crate) fn stray_members(&self) -> impl Iterator<Item = &str> {
        let claims =
            self.store.of_kind(Kind::PersistentVolumeClaim).filter(|_| self.consent.has_lost_services);
        claims.filter_map(|(key, _)| key.name.strip_prefix("data-")).filter(|member| {
            let has_rack = self.store.get(Kind::StatefulSet, Keys::of(member).set()).is_some();
            !self.is_wanted(member) && (!has_rack || self.store.get(Kind::Service, member).is_none())
        })
    }

    pub(crate) fn has_volume(&self, member: &str) -> bool {
        self.volume_named(member).is_some()
    }

    /// A claim that has outlived the cluster, and holds no host of the ring.
    pub(crate) fn spent_claim(&self) -> Option<&str> {
        self.stray_members().find(|member| self.ring.host_of(member).is_none() || !self.has_volume(member))
    }
}
