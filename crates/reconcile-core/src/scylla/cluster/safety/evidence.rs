//! Which objects must be read past the cache before a plan's steps are taken.
//!
//! To list a cluster's objects, the API server goes through the whole namespace. So the steps that every member's
//! restart takes name the objects that they depend on.

use std::collections::{BTreeMap, BTreeSet};

use crate::Plan;
use crate::scylla::cluster::model::{Member, Model, Stage};
use crate::scylla::{Action, Kind, ObjectKey};

/// For each object whose write only copies what some Pods say, those Pods.
pub type SourcePods = BTreeMap<ObjectKey, Vec<ObjectKey>>;

/// `None` if a step depends on all of the cluster's objects.
pub fn evidence(model: &Model, plan: &Plan<Action>, source_pods: &SourcePods) -> Option<BTreeSet<ObjectKey>> {
    let mut keys = BTreeSet::new();
    for step in &plan.steps {
        match &step.action {
            Action::Update { .. } | Action::Patch { .. } => {
                keys.extend(source_pods.get(step.action.key())?.iter().chain([step.action.key()]).cloned());
            }
            Action::Evict { key, .. } if keeps_its_image(model) => keys.extend(of_eviction(model, &key.name)),
            _ => return None,
        }
    }
    Some(keys)
}

/// Any member may have gone down or got an order, and any template may have changed. A claim that is deleted would go
/// with its Pod, and tells how far a replacement is.
fn of_eviction<'m>(model: &'m Model, pod: &'m str) -> impl Iterator<Item = ObjectKey> + 'm {
    let sets = model.racks.iter().map(|rack| Kind::StatefulSet.named(&rack.set_name));
    let members =
        model.members().flat_map(|member| [Kind::Pod, Kind::Service].map(|kind| kind.named(&member.name)));
    let at_stake = model.members().filter(move |member| member.name == pod || member.replacement().is_some());
    let budget = Kind::PodDisruptionBudget.named(&model.world.cluster.name);
    sets.chain(members).chain(at_stake.map(Member::claim_key)).chain([budget])
}

/// An upgrade's state is in a ConfigMap, and a migration reads the ring with a token from a Secret.
fn keeps_its_image(model: &Model) -> bool {
    matches!(model.version.stage, Stage::Direct)
        && !model.is_migrating
        && model.members().filter_map(|member| member.pod).all(|pod| pod.image == model.version.image)
}
