//! A ScyllaCluster, as far as the backup planner reads it.

use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};
use scylla_api::v1::{Bootstrap, ScyllaClusterSpec, VerificationStatus};
use scylla_api::{labels, names};
use serde::Deserialize;
use serde_json::Value;

use super::declared::{FIELD_MANAGER, Restore};
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::{items, text};
use crate::{Condition, Metadata, Note, Owner};

/// How long tasks wait for the last member of a cluster that serves again.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug)]
pub(super) struct Cluster {
    owner: Owner,
    pub json: Value,
    /// The default, if it can't be decoded.
    pub spec: ScyllaClusterSpec,
    pub is_decoded: bool,
    pub verifications: Vec<VerificationStatus>,
}

impl Deref for Cluster {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl Cluster {
    pub fn read(object: &Value) -> Self {
        let spec = scylla_api::decode_spec(&object["spec"]).ok();
        Self {
            owner: Owner::read(object, FIELD_MANAGER.name),
            json: object.clone(),
            is_decoded: spec.is_some(),
            spec: spec.unwrap_or_default(),
            verifications: Vec::deserialize(&object["status"]["verifications"]).unwrap_or_default(),
        }
    }

    pub fn manager_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn is_opted_out(&self) -> bool {
        self.json["metadata"]["annotations"][labels::MANAGER_OPT_OUT] == "true"
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|own| own.kind == kind)
    }

    pub fn new_condition(&self, kind: &str, holds: bool, notes: &[Note], now: Timestamp) -> Condition {
        Condition::new(kind, holds, notes, self.generation, now)
    }

    /// The first mistake in this field of its spec, or below it.
    pub fn mistake_in(&self, field: &str) -> Option<String> {
        let mistakes = scylla_api::validate(&self.name, &self.spec);
        mistakes.iter().find(|mistake| mistake.field.starts_with(field)).map(ToString::to_string)
    }

    fn has_all(&self, count: &str) -> bool {
        let (racks, shown) = (&self.spec.datacenter.racks, &self.json["status"]["racks"]);
        racks.iter().all(|rack| {
            shown[&rack.name][count].as_i64().unwrap_or_default() == i64::from(self.spec.members_of(rack))
        })
    }

    pub fn has_ready_member(&self, name: &str) -> bool {
        items(&self.json["status"]["memberStatuses"])
            .iter()
            .any(|own| own["name"] == name && own["state"] == "Ready")
    }

    /// Whether it is the restore of a `spec.bootstrap` that was edited or removed before that began.
    pub fn has_withdrawn(&self, restore: &Restore) -> bool {
        let is_asked_for =
            |own: &Bootstrap| (&own.from, &own.keyspaces) == (&restore.spec.from, &restore.spec.keyspaces);
        self.is_decoded
            && restore.name == names::bootstrap_restore(&self.name)
            && restore.metadata.is_controlled_by(&self.uid)
            && restore.stored.is_none()
            && !self.spec.bootstrap.as_ref().is_some_and(is_asked_for)
    }

    /// Whether every member is ready.
    pub fn is_whole(&self) -> bool {
        self.check_runs().is_ok() && self.has_all("readyMembers")
    }

    /// Whether they also run with the spec as it is now.
    pub fn is_rolled_out(&self) -> bool {
        self.is_whole()
            && self.json["status"]["observedGeneration"] == self.generation
            && self.has_all("updatedMembers")
    }

    /// Whether tasks may run again after a stop.
    pub fn is_back(&self, now: Timestamp) -> bool {
        let has_served =
            |own: &Condition| own.holds() && now.duration_since(own.last_transition_time) >= PATIENCE;
        self.is_whole() || (!self.spec.stopped && self.condition("Serving").is_some_and(has_served))
    }

    pub fn check_runs(&self) -> Result<(), Obstacle> {
        let status = &self.json["status"];
        self.check_none_of([
            (!self.is_decoded, "has a spec that can't be read"),
            (self.spec.stopped, "is stopped"),
            (status["readyMembers"].as_i64().unwrap_or_default() == 0, "has no member that is ready"),
            (
                items(&status["memberStatuses"]).iter().any(|member| member["state"] == "Joining"),
                "has a member that is joining",
            ),
        ])
    }

    /// Each reason completes "ScyllaCluster x ...".
    pub fn check_none_of<const N: usize>(&self, reasons: [(bool, &str); N]) -> Result<(), Obstacle> {
        let why = reasons.into_iter().find_map(|(holds, why)| holds.then_some(why));
        why.map_or(Ok(()), |why| {
            Err(Obstacle::wait("WaitingForCluster", format!("ScyllaCluster {} {why}.", self.name)))
        })
    }

    /// Where its backups go, the default first.
    pub fn locations(&self) -> impl Iterator<Item = Vec<String>> {
        let bucket = self.spec.backup_storage.as_ref().and_then(|storage| storage.location());
        let of_tasks = self.spec.backups.iter().map(|backup| backup.location.clone());
        bucket
            .map(|bucket| vec![bucket])
            .into_iter()
            .chain(of_tasks.filter(|locations| !locations.is_empty()))
    }

    pub fn created(&self) -> Timestamp {
        text(&self.json["metadata"]["creationTimestamp"]).parse().unwrap_or_default()
    }

    pub fn metadata(&self) -> Metadata {
        Metadata::read(&self.json, FIELD_MANAGER)
    }
}
