//! A ScyllaCluster, a ScyllaRole and a ScyllaKeyspace, as far as the schema planner reads them.

use std::ops::Deref;

use scylla_api::json::drop_nulls;
use scylla_api::v1alpha1::{ScyllaKeyspaceSpec, ScyllaRoleSpec};
use scylla_api::{FieldError, labels, names};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scylla::observed::text;
use crate::{FieldManager, Owner, Resource};

/// The field manager under which Secrets and statuses are applied.
pub const FIELD_MANAGER: FieldManager = FieldManager::new("schema-controller", labels::MANAGED_HASH);
/// The kind of a ScyllaRole.
pub const ROLE: Resource = Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaRole", "scyllaroles");
/// The kind of a ScyllaKeyspace.
pub const KEYSPACE: Resource =
    Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaKeyspace", "scyllakeyspaces");

/// A ScyllaCluster.
#[derive(Clone, Debug)]
pub struct SchemaCluster {
    owner: Owner,
    /// All else that a plan rests on. The status changes far more often than this.
    pub facts: ClusterFacts,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterFacts {
    pub(super) datacenter: String,
    pub(super) superuser_secret: String,
    pub(super) serving_certificate: Option<String>,
    pub(super) has_alternator: bool,
    pub(super) needs_manager_role: bool,
    /// Completes "ScyllaCluster x ...".
    pub(super) why_idle: Option<&'static str>,
    ready_members: i64,
}

impl Deref for SchemaCluster {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl SchemaCluster {
    /// Reads a ScyllaCluster as the API server returns it.
    pub fn read(object: &Value) -> Self {
        let (owner, spec) = (Owner::read(object, FIELD_MANAGER.name), &object["spec"]);
        let name = |field: &Value| Some(text(field)).filter(|name| !name.is_empty());
        let ready_members = object["status"]["readyMembers"].as_i64().unwrap_or_default();
        let reasons = [
            (spec["paused"] == true, "is paused"),
            (spec["stopped"] == true, "is stopped"),
            (ready_members == 0, "has no member that is ready"),
        ];
        let facts = ClusterFacts {
            datacenter: text(&spec["datacenter"]["name"]),
            superuser_secret: name(&spec["security"]["superuserSecret"])
                .unwrap_or_else(|| names::superuser(&owner.name)),
            serving_certificate: name(&spec["security"]["servingCertificateSecret"]),
            has_alternator: spec["alternator"].is_object(),
            needs_manager_role: name(&spec["managerCredentialsSecret"]).is_none()
                && object["metadata"]["annotations"][labels::MANAGER_OPT_OUT] != "true",
            why_idle: reasons.into_iter().find_map(|(holds, why)| holds.then_some(why)),
            ready_members,
        };
        Self { owner, facts }
    }
}

/// A ScyllaRole.
pub type Role = Declared<ScyllaRoleSpec>;
/// A ScyllaKeyspace.
pub type Keyspace = Declared<ScyllaKeyspaceSpec>;

/// An object that stands for something in a cluster's schema.
#[derive(Clone, Debug)]
pub struct Declared<Spec> {
    owner: Owner,
    /// The ScyllaCluster's name.
    pub cluster: String,
    pub(super) resource: Resource,
    /// Its name in ScyllaDB.
    pub(super) cql_name: String,
    pub(super) created: String,
    /// The default, if it can't be decoded.
    pub(super) spec: Spec,
    pub(super) mistake: Option<String>,
    /// Its status, but for the conditions.
    pub(super) shown: Value,
    pub(super) upkeep_due: Value,
}

impl<Spec> Deref for Declared<Spec> {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}

impl<Spec: DeserializeOwned + Default> Declared<Spec> {
    fn read_as(
        resource: Resource,
        object: &Value,
        validate: fn(&str, &Spec) -> Vec<FieldError>,
        cql_name: fn(&Spec, &str) -> String,
    ) -> Self {
        let (mut owner, mut spec) = (Owner::read(object, FIELD_MANAGER.name), object["spec"].clone());
        // The CRD's defaults have no true time.
        owner.conditions.retain(|condition| condition.last_transition_time != jiff::Timestamp::UNIX_EPOCH);
        drop_nulls(&mut spec);
        let (spec, mistake) = match serde_json::from_value::<Spec>(spec) {
            Ok(spec) => {
                let mistake = validate(&owner.name, &spec).first().map(ToString::to_string);
                (spec, mistake)
            }
            Err(error) => (Spec::default(), Some(format!("spec: {error}"))),
        };
        let mut shown = object["status"].as_object().cloned().unwrap_or_default();
        shown.remove("conditions");
        Self {
            cluster: text(&object["spec"]["cluster"]),
            resource,
            cql_name: cql_name(&spec, &owner.name),
            created: text(&object["metadata"]["creationTimestamp"]),
            spec,
            mistake,
            shown: shown.into(),
            upkeep_due: object["metadata"]["annotations"][labels::UPKEEP_DUE].clone(),
            owner,
        }
    }
}

impl Role {
    /// Reads a ScyllaRole as the API server returns it.
    pub fn read(object: &Value) -> Self {
        Self::read_as(ROLE, object, scylla_api::validate_role, |spec, own| {
            spec.name.clone().unwrap_or(own.to_owned())
        })
    }

    /// The Secret that is written for it, if it can log in.
    pub(super) fn secret_name(&self) -> Option<&str> {
        (self.spec.login != Some(false)).then(|| self.spec.secret_name.as_deref().unwrap_or(&self.name))
    }
}

impl Keyspace {
    /// Reads a ScyllaKeyspace as the API server returns it.
    pub fn read(object: &Value) -> Self {
        Self::read_as(KEYSPACE, object, scylla_api::validate_keyspace, ScyllaKeyspaceSpec::keyspace_name)
    }
}
