//! A ScyllaCluster, a ScyllaRole and a ScyllaKeyspace, as far as the schema planner reads them.

use std::ops::Deref;

use scylla_api::v1alpha1::{ScyllaKeyspaceSpec, ScyllaRoleSpec};
use scylla_api::{FieldError, labels, names};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scylla::Declared;
use crate::scylla::observed::{is_bootstrapping, items, text};
use crate::{FieldManager, Owner, Resource};

/// The field manager under which Secrets and statuses are applied.
pub const FIELD_MANAGER: FieldManager = FieldManager::new("schema-controller", labels::MANAGED_HASH);
/// The kind of a ScyllaRole.
pub const ROLE: Resource = Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaRole", "scyllaroles");
/// The kind of a ScyllaKeyspace.
pub const KEYSPACE: Resource =
    Resource::new("scylla.scylladb.com/v1alpha1", "ScyllaKeyspace", "scyllakeyspaces");

/// The condition that says whether a cluster with external seeds has got its replicas.
pub(crate) const REPLICATED: &str = "Replicated";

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
    pub(super) is_bootstrapping: bool,
    pub(super) ready_members: i64,
    /// How many its spec has.
    pub(super) members: i64,
    pub(super) has_external_seeds: bool,
    pub(super) course: Course,
    pub(super) first_member: Option<String>,
}

/// Where the cluster stands among the ring's datacenters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Course {
    /// It has external seeds, and has never had all of its replicas. Without its status, they are looked at again.
    Joining,
    Staying,
    /// Its spec has no members.
    Retiring,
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
        let of_rack = |rack: &Value| match rack["members"].as_i64().unwrap_or_default() {
            0 => 0,
            own => spec["membersPerRack"].as_i64().unwrap_or(own),
        };
        let members = items(&spec["datacenter"]["racks"]).iter().map(of_rack).fold(0, i64::saturating_add);
        let holds = |kind: &str| owner.holding(kind).is_some();
        let has_external_seeds = !items(&spec["externalSeeds"]).is_empty();
        // One that an earlier release has made, or that has got its seeds later, was Ready without the condition.
        let has_joined = holds(REPLICATED) || (holds("Ready") && ready_members > 0);
        let course = match members {
            0 => Course::Retiring,
            _ if has_external_seeds && !has_joined => Course::Joining,
            _ => Course::Staying,
        };
        let first_rack = items(&spec["datacenter"]["racks"]).iter().find(|rack| of_rack(rack) > 0);
        let set_of = |rack: &Value| {
            names::stateful_set(&owner.name, &text(&spec["datacenter"]["name"]), &text(&rack["name"]))
        };
        let facts = ClusterFacts {
            first_member: first_rack.map(|rack| names::member(&set_of(rack), 0)),
            members,
            has_external_seeds,
            course,
            datacenter: text(&spec["datacenter"]["name"]),
            superuser_secret: name(&spec["security"]["superuserSecret"])
                .unwrap_or_else(|| names::superuser(&owner.name)),
            serving_certificate: name(&spec["security"]["servingCertificateSecret"]),
            has_alternator: spec["alternator"].is_object(),
            needs_manager_role: name(&spec["managerCredentialsSecret"]).is_none()
                && object["metadata"]["annotations"][labels::MANAGER_OPT_OUT] != "true",
            why_idle: reasons.into_iter().find_map(|(holds, why)| holds.then_some(why)),
            is_bootstrapping: is_bootstrapping(object),
            ready_members,
        };
        Self { owner, facts }
    }
}

/// A ScyllaRole.
pub type Role = Named<ScyllaRoleSpec>;
/// A ScyllaKeyspace.
pub type Keyspace = Named<ScyllaKeyspaceSpec>;

/// An object that stands for something in a cluster's schema.
#[derive(Clone, Debug)]
pub struct Named<Spec> {
    declared: Declared<Spec>,
    /// Its name in ScyllaDB.
    pub(super) cql_name: String,
    pub(super) upkeep_due: Value,
    pub(super) nearest_replication: Value,
}

impl<Spec> Deref for Named<Spec> {
    type Target = Declared<Spec>;

    fn deref(&self) -> &Declared<Spec> {
        &self.declared
    }
}

impl<Spec: DeserializeOwned + Default> Named<Spec> {
    fn read_as(
        resource: Resource,
        object: &Value,
        validate: fn(&str, &Spec) -> Vec<FieldError>,
        cql_name: fn(&Spec, &str) -> String,
    ) -> Self {
        let declared = Declared::read(resource, object, FIELD_MANAGER.name, validate);
        Self {
            cql_name: cql_name(&declared.spec, &declared.name),
            upkeep_due: object["metadata"]["annotations"][labels::UPKEEP_DUE].clone(),
            nearest_replication: object["metadata"]["annotations"][labels::NEAREST_REPLICATION].clone(),
            declared,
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
