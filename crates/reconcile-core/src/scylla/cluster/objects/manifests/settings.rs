//! All that a rack's Pods are made from.

use scylla_api::Quantity;
use scylla_api::v1::{BackupStorage, Meta, Placement, Rack};
use scylla_protocol::security::Security;
use serde::Serialize;
use serde_json::{Value, json};

use super::alternator::AlternatorSettings;
use super::desired::DesiredObjects;
use crate::Fingerprint;
use crate::scylla::Image;
use crate::scylla::cluster::model::user_id;
use crate::scylla::observed::ConfigMeanings;

pub(super) const DEFAULT_DNS_POLICY: &str = "ClusterFirstWithHostNet";

/// The template reads nothing else of the spec, and Pods restart exactly when these change.
///
/// Their fingerprint must outlast releases, or an operator upgrade would restart every database. So no
/// field is renamed, and a new one is empty until a user sets it.
#[derive(Serialize)]
pub(crate) struct PodSettings<'a> {
    pub(super) image: &'a Image,
    pub(super) agent_image: String,
    pub(super) flags: Vec<String>,
    pub(super) developer_mode: bool,
    pub(super) redeployment_reason: Option<&'a str>,
    pub(super) metadata: Option<&'a Meta>,
    pub(super) pull_secrets: Value,
    pub(super) dns_policy: Option<&'a str>,
    pub(super) host_network: bool,
    is_ipv6: bool,
    pub(super) sysctls: &'a [String],
    pub(super) readiness_gates: Value,
    pub(super) linger_seconds: i32,
    pub(super) alternator: Option<AlternatorSettings<'a>>,
    pub(super) placement: Option<&'a Placement>,
    pub(super) priority_class: Option<&'a str>,
    pub(super) resources: Value,
    pub(super) agent_resources: Value,
    pub(super) sidecar_resources: Value,
    pub(super) pod_security: Value,
    pub(super) security: Value,
    pub(super) agent_security: Value,
    pub(super) sidecar_security: Value,
    pub(super) volumes: Value,
    pub(super) mounts: Value,
    pub(super) agent_mounts: Value,
    config: Option<String>,
    agent_config: Option<String>,
    stage: Option<Security>,
    pub(super) serving_certificate: Option<&'a str>,
    /// Without its bucket, which the agent is told with each call.
    pub(super) storage: Option<BackupStorage>,
    #[serde(skip)]
    pub(super) user_id: i64,
}

impl PodSettings<'_> {
    pub(super) fn security(&self) -> Security {
        self.stage.unwrap_or_default()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let mut settings = json!(self);
        let empty = [json!(null), json!(false), json!(0), json!([])];
        if let Value::Object(fields) = &mut settings {
            fields.retain(|_, value| !empty.contains(value));
        }
        scylla_api::json::drop_nulls(&mut settings);
        Fingerprint::of(&settings)
    }
}

impl<'a> DesiredObjects<'a> {
    pub fn pod_settings(
        &self,
        rack: &'a Rack,
        image: &'a Image,
        configs: ConfigMeanings,
        security: Security,
    ) -> PodSettings<'a> {
        let spec = self.spec;
        let [config, agent_config] = configs.map(|meaning| meaning.map(|meaning| meaning.to_string()));
        PodSettings {
            image,
            agent_image: format!("{}:{}", spec.agent_repository, spec.agent_version),
            flags: self.parsed.flags.iter().map(ToString::to_string).collect(),
            developer_mode: spec.developer_mode,
            redeployment_reason: spec.force_redeployment_reason.as_deref(),
            metadata: spec.pod_metadata.as_ref().filter(|metadata| **metadata != Meta::default()),
            pull_secrets: json!(spec.image_pull_secrets),
            dns_policy: spec.network.dns_policy.as_deref().filter(|policy| *policy != DEFAULT_DNS_POLICY),
            host_network: spec.network.host_networking,
            is_ipv6: self.is_ipv6(),
            sysctls: &spec.sysctls,
            readiness_gates: json!(spec.readiness_gates),
            linger_seconds: self.parsed.linger_seconds(),
            alternator: self.alternator(),
            placement: rack.placement.as_ref().filter(|placement| **placement != Placement::default()),
            priority_class: rack.priority_class_name.as_deref(),
            resources: canonical_resources(json!(rack.resources)),
            agent_resources: canonical_resources(json!(rack.agent_resources)),
            sidecar_resources: canonical_resources(json!(rack.sidecar_resources)),
            pod_security: json!(rack.pod_security_context),
            security: json!(rack.security_context),
            agent_security: json!(rack.agent_security_context),
            sidecar_security: json!(rack.sidecar_security_context),
            volumes: json!(rack.volumes),
            mounts: json!(rack.volume_mounts),
            agent_mounts: json!(rack.agent_volume_mounts),
            config,
            agent_config,
            stage: Some(security).filter(|own| *own != Security::default()),
            serving_certificate: spec.security.serving_certificate_secret.as_deref(),
            storage: spec.backup_storage.clone().map(|mut storage| {
                storage.bucket.clear();
                storage
            }),
            user_id: user_id(rack),
        }
    }
}

fn canonical_resources(mut requirements: Value) -> Value {
    for part in ["requests", "limits"] {
        let amounts = requirements.get_mut(part).and_then(Value::as_object_mut);
        for amount in amounts.into_iter().flat_map(|map| map.values_mut()) {
            *amount = canonical_quantity(amount.as_str().unwrap_or_default()).into();
        }
    }
    requirements
}

/// One spelling for each amount, so that `1Gi` and `1024Mi` have one fingerprint.
pub(super) fn canonical_quantity(text: &str) -> String {
    text.parse::<Quantity>().map_or_else(|_| text.to_owned(), |quantity| quantity.to_string())
}
