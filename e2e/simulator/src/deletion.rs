//! A ScyllaCluster that is deleted, and applied again.

use std::rc::Rc;

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};

use crate::Model;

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
        claims
            .filter_map(|(key, _)| key.name.strip_prefix("data-"))
            .filter(|member| !self.is_wanted(member) && self.store.get(Kind::Service, member).is_none())
    }

    pub(crate) fn has_volume(&self, member: &str) -> bool {
        self.volume_named(member).is_some()
    }

    /// The operator reads no ring at rest, and so can't know of a dead host that has left no trace.
    pub(crate) fn remove_traceless_host(&mut self) -> Option<()> {
        let host =
            self.forgotten_host().filter(|_| self.consent.has_lost_services && self.is_rolled_out())?;
        self.reached.insert("deletion: a dead host left no trace");
        self.remove_by_hand(host)
    }

    /// Claims that outlive a cluster are their owner's to delete. This one holds no host of the ring.
    pub(crate) fn delete_spent_claim(&mut self) -> Option<()> {
        let member = self
            .stray_members()
            .find(|member| self.ring.host_of(member).is_none() || !self.has_volume(member))?
            .to_owned();
        self.remove_claim(&member);
        Some(())
    }
}
