//! What is special about a cluster that the Go operator built.
//!
//! After the takeover its racks keep the Go operator's template until their owner asks for a restart.
//! Such Pods have no sidecar of ours: they take no orders, and their ring is read through their agent.

use super::member::Member;
use super::racks::{Model, Rack};

impl Member<'_> {
    /// Whether it has a Pod that can take orders, and answer for itself.
    pub fn has_sidecar(&self) -> bool {
        self.pod.is_some_and(|pod| !pod.is_go)
    }

    /// Whether its Pod, and any Pod after it, keeps a record up to date.
    pub fn keeps_record(&self) -> bool {
        !self.set.is_some_and(|set| set.is_go) && !self.pod.is_some_and(|pod| pod.is_go)
    }

    /// Whether the Pod on a new volume would wait for its order, and not simply start.
    pub fn check_waits_on_new_volume(&self) -> Result<(), &'static str> {
        if self.set.is_some_and(|set| set.is_go) {
            Err("its rack must first have left the Go operator's template")
        } else if self.pod.is_some_and(|pod| pod.is_go && pod.node.is_none()) {
            // A Pod that isn't scheduled doesn't hold its claim, so it would outlive it.
            Err("its Pod must first have left the Go operator's template")
        } else {
            Ok(())
        }
    }
}

impl Rack<'_> {
    /// Whether its StatefulSet must be made again before it can take a template of ours.
    pub fn is_migrating(&self) -> bool {
        self.set.is_some_and(|set| set.is_go)
    }
}

impl Model<'_> {
    /// Whether the takeover has yet to happen.
    pub fn is_controlled_by_go(&self) -> bool {
        self.world.objects.values().any(|object| object.is_controlled_by_go())
    }

    /// How a person ends the migration.
    pub fn migration_advice(&self) -> String {
        let sets = self.racks.iter().filter(|rack| rack.is_migrating()).map(|rack| rack.set_name.as_str());
        match sets.collect::<Vec<_>>().join(" ") {
            sets if sets.is_empty() => "They are being restarted, one at a time.".to_owned(),
            sets => format!(
                "To restart them on this operator's, one at a time, change spec.forceRedeploymentReason, or run \
                 `kubectl rollout restart statefulset {sets}`."
            ),
        }
    }
}
