//! Reading Kubernetes objects as JSON. What is absent, or of another type, reads as empty.

use std::fmt;

use jiff::Timestamp;
use reconcile_core::Resource;
use serde_json::Value;

use crate::kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Resource,
    pub json: Value,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

impl Object {
    fn meta(&self, field: &str) -> &Value {
        &self.json["metadata"][field]
    }

    pub fn name(&self) -> &str {
        text(self.meta("name"))
    }

    pub fn namespace(&self) -> &str {
        text(self.meta("namespace"))
    }

    pub fn uid(&self) -> &str {
        text(self.meta("uid"))
    }

    pub fn version(&self) -> &str {
        text(self.meta("resourceVersion"))
    }

    pub fn spec(&self) -> &Value {
        &self.json["spec"]
    }

    pub fn status(&self) -> &Value {
        &self.json["status"]
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta("labels")[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta("annotations")[key].as_str()
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        items(self.meta("finalizers")).iter().map(text)
    }

    pub fn is_deleting(&self) -> bool {
        !self.meta("deletionTimestamp").is_null()
    }

    pub fn owners(&self) -> &[Value] {
        items(self.meta("ownerReferences"))
    }

    pub fn controller(&self) -> Option<&Value> {
        self.owners().iter().find(|owner| owner["controller"] == true)
    }

    pub fn is_controlled_by(&self, owner: &Self) -> bool {
        self.controller().is_some_and(|controller| controller["uid"] == owner.uid())
    }

    /// Whether the status tells of the current spec.
    pub fn is_observed(&self) -> bool {
        count(&self.status()["observedGeneration"]) >= count(self.meta("generation"))
    }

    /// The condition of this type, or null.
    pub fn condition(&self, kind: &str) -> &Value {
        let conditions = items(&self.status()["conditions"]);
        conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    pub fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    /// For a Pod.
    pub fn is_ready(&self) -> bool {
        self.is("Ready") && !self.is_deleting()
    }

    /// The Pod itself, or a workload's template for one.
    pub fn pod(&self) -> &Value {
        if self.kind == kind::POD { &self.json } else { &self.spec()["template"] }
    }

    pub fn containers(&self) -> &[Value] {
        items(&self.pod()["spec"]["containers"])
    }

    /// For a ScyllaCluster.
    pub fn racks(&self) -> &[Value] {
        items(&self.spec()["datacenter"]["racks"])
    }

    /// How many members the spec gives one of those.
    pub fn members_of(&self, rack: &Value) -> u64 {
        let own = count(&rack["members"]);
        self.spec()["membersPerRack"].as_u64().filter(|_| own > 0).unwrap_or(own)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name())
    }
}
