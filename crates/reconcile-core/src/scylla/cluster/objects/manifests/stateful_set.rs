//! A rack's StatefulSet.

use scylla_api::json::drop_nulls;
use scylla_api::v1::Rack;
use scylla_api::{labels, names};
use scylla_protocol::security::{Security, User};
use serde_json::{Value, json};

use super::desired::{DesiredObjects, Form, moving_in, with};
use super::pod::{MEMBER_POD, RackNames};
use super::settings::{PodSettings, canonical_quantity};
use crate::Fingerprint;
use crate::scylla::observed::{ClaimTemplate, ConfigMeanings, StatefulSet, Strings, asked_storage};
use crate::scylla::{Image, Kind};

/// What the planner has decided about a rack, beyond its spec.
#[derive(Clone, Copy, Hash)]
pub(crate) struct RackShape<'a> {
    pub ordinal: u32,
    pub replicas: u32,
    /// Whether it keeps the Go operator's template for now.
    pub is_migrating: bool,
    /// Whether it keeps the template that it has, until an upgrade gets to its restarts.
    pub holds_edits: bool,
    /// The spec's, unless an upgrade has yet to get there.
    pub image: &'a Image,
    pub configs: ConfigMeanings,
    pub security: Security,
    /// The image of this release. A rack takes it when its Pods restart for another reason.
    pub sidecar_image: &'a str,
}

/// What a rack's owner has asked for. Until this changes, the rack keeps the template that it has.
pub(crate) fn template_basis(settings: &PodSettings, live: Option<&StatefulSet>) -> Fingerprint {
    let restarted_at = live.and_then(|live| live.restarted_at.as_ref());
    Fingerprint::of(&json!([settings.fingerprint().to_string(), restarted_at]))
}

impl<'a> DesiredObjects<'a> {
    pub fn stateful_set(&self, rack: &'a Rack, shape: &RackShape<'a>, live: Option<&StatefulSet>) -> Form {
        let settings = self.pod_settings(rack, shape.image, shape.configs, shape.security);
        let basis = template_basis(&settings, live);
        if let Some(live) = live.filter(|_| shape.is_migrating) {
            return keep_go_template(live, shape.replicas, basis);
        }
        let (name, labels) = (self.stateful_set_name(rack), self.pod_labels(rack, shape));
        let mut template =
            settings.template(&RackNames { cluster: self.name(), rack: &rack.name, set: &name }, &labels);
        drop_nulls(&mut template);
        let template_hash = Fingerprint::of(&template);
        let unchanged = live.filter(|live| live.basis == Some(basis));
        // Another release may have made this template, and its sidecar may not run in ours.
        let of_other_release = unchanged.filter(|live| live.template_hash != Some(template_hash));
        let held =
            live.filter(|live| shape.holds_edits && live.image == *shape.image && live.basis != Some(basis));
        if let Some(live) = of_other_release.or(held) {
            return Form::Part(
                (live.replicas != shape.replicas).then(|| json!({"spec": {"replicas": shape.replicas}})),
            );
        }
        let sidecar_image =
            unchanged.and_then(|live| live.sidecar_image.as_deref()).unwrap_or(shape.sidecar_image);
        for container in template["spec"]["initContainers"].as_array_mut().into_iter().flatten() {
            container["image"] = sidecar_image.into();
        }

        let claim = live.map_or_else(|| self.claim_template(rack, shape), |live| live.claim_template.clone());
        let when_deleted = if self.cluster.is_scratch { "Delete" } else { "Retain" };
        let spec = json!({
            "replicas": shape.replicas,
            "selector": {"matchLabels": self.rack_labels(&rack.name)},
            "serviceName": names::client_service(self.name()),
            // The planner starts and restarts Pods itself, so a Pod that is down blocks no other.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted, "whenScaled": "Retain"},
            "minReadySeconds": Some(self.parsed.min_ready_seconds()).filter(|seconds| *seconds > 0),
            "volumeClaimTemplates": [claim_json(&claim)],
        });
        let body = Value::from_iter([("spec", moving_in(spec, [("template", template)]))]);
        let annotations = [(labels::TEMPLATE_HASH, template_hash), (labels::TEMPLATE_BASIS, basis)];
        let annotations = annotations.map(|(key, value)| (key.to_owned(), value.to_string())).into();
        self.object_with(Kind::StatefulSet, name, labels, annotations, body).into()
    }

    fn pod_labels(&self, rack: &Rack, shape: &RackShape) -> Strings {
        let (ordinal, version) = (shape.ordinal.to_string(), version_label(shape.image.version()));
        with(
            self.rack_labels(&rack.name),
            [MEMBER_POD, (labels::RACK_ORDINAL, &ordinal), (labels::SCYLLA_VERSION, &version)],
        )
    }

    fn claim_template(&self, rack: &Rack, shape: &RackShape) -> ClaimTemplate {
        let mut metadata = rack.storage.metadata.clone().unwrap_or_default();
        metadata.labels.extend(self.rack_labels(&rack.name));
        if shape.security.user > User::Root {
            metadata.annotations.insert(labels::MADE_EMPTY.to_owned(), "true".to_owned());
        }
        if rack.allow_move {
            metadata.annotations.insert(labels::ASKED_STORAGE.to_owned(), asked_storage(&rack.storage));
        }
        ClaimTemplate {
            labels: metadata.labels,
            annotations: metadata.annotations,
            storage_class: rack.storage.storage_class_name.clone(),
            capacity: rack.storage.capacity.clone(),
        }
    }
}

/// Notes what was asked for at the takeover, and keeps Kubernetes from restarting Pods by itself.
fn keep_go_template(live: &StatefulSet, replicas: u32, basis: Fingerprint) -> Form {
    let patch = json!({
        "metadata": {"annotations": {labels::TEMPLATE_BASIS: live.basis.unwrap_or(basis).to_string()}},
        "spec": {"replicas": replicas, "updateStrategy": {"type": "OnDelete", "rollingUpdate": null}},
    });
    Form::Part((live.basis.is_none() || live.rolls_by_itself || live.replicas != replicas).then_some(patch))
}

fn claim_json(claim: &ClaimTemplate) -> Value {
    json!({
        "metadata": {"name": "data", "labels": claim.labels, "annotations": claim.annotations},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": claim.storage_class,
            "resources": {"requests": {"storage": canonical_quantity(&claim.capacity)}},
        },
    })
}

/// An image tag may have a digest, be longer than a label's value, or end in punctuation.
fn version_label(version: &str) -> String {
    let tag: String =
        version.chars().take_while(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).take(63).collect();
    tag.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}
