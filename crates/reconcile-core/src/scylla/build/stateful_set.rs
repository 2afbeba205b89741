//! A rack's StatefulSet.

use scylla_api::v1::Rack;
use scylla_api::{Quantity, labels, names};
use serde_json::{Value, json};

use super::{Blueprint, drop_nulls, with};
use crate::Fingerprint;
use crate::scylla::observed::{ClaimTemplate, StatefulSet, Strings};
use crate::scylla::{Kind, Manifest};

/// What the planner has decided about a rack, beyond its spec.
pub(crate) struct RackShape<'a> {
    pub ordinal: u32,
    pub replicas: u32,
    pub live: Option<&'a StatefulSet>,
    /// The image of this release. A rack takes it when its template changes for another reason.
    pub sidecar_image: &'a str,
}

impl Blueprint<'_> {
    pub fn stateful_set(&self, rack: &Rack, shape: &RackShape) -> Manifest {
        let labels = self.pod_labels(rack, shape.ordinal);
        let mut template = self.pod_template(rack, &labels);
        drop_nulls(&mut template);
        let template_hash = Fingerprint::of(&template);
        let unchanged = shape.live.filter(|live| live.template_hash == Some(template_hash));
        let sidecar_image = unchanged.and_then(|live| live.sidecar_image.as_deref());
        template["spec"]["initContainers"][0]["image"] = sidecar_image.unwrap_or(shape.sidecar_image).into();

        let claim = shape.live.map_or_else(|| self.claim_template(rack), |live| live.claim_template.clone());
        let spec = json!({
            "replicas": shape.replicas,
            "selector": {"matchLabels": self.rack_labels(&rack.name)},
            "serviceName": names::client_service(self.name()),
            // The planner starts and restarts Pods itself, so a Pod that is down blocks no other.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
            "minReadySeconds": Some(self.min_ready_seconds()).filter(|seconds| *seconds > 0),
            "template": template,
            "volumeClaimTemplates": [claim_json(&claim)],
        });
        let annotations = with(Strings::new(), [(labels::TEMPLATE_HASH, template_hash.to_string().as_str())]);
        let name = self.stateful_set_name(rack);
        self.object_with(Kind::StatefulSet, name, labels, annotations, json!({"spec": spec}))
    }

    pub fn min_ready_seconds(&self) -> i32 {
        self.spec.min_ready_seconds.unwrap_or(5)
    }

    fn claim_template(&self, rack: &Rack) -> ClaimTemplate {
        let mut metadata = rack.storage.metadata.clone().unwrap_or_default();
        metadata.labels.extend(self.rack_labels(&rack.name));
        ClaimTemplate {
            labels: metadata.labels,
            annotations: metadata.annotations,
            storage_class: rack.storage.storage_class_name.clone(),
            capacity: rack.storage.capacity.clone(),
        }
    }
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

/// One spelling for each amount, so that `1Gi` and `1024Mi` have one fingerprint.
pub(super) fn canonical_quantity(text: &str) -> String {
    text.parse::<Quantity>().map_or_else(|_| text.to_owned(), |quantity| quantity.to_string())
}
