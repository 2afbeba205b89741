//! An API server in memory, with a cluster as the Go operator leaves it.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail};
use http::StatusCode;
use jiff::Timestamp;
use operator_runtime::CallError;
use reconcile_core::Resource;
use scylla_api::json::merge;
use scylla_api::labels;
use serde_json::{Value, json};

use crate::kind;
use crate::migration::go;
use crate::migration::step::{Store, Write};
use crate::migration::world::{World, is_ours};
use crate::object::Object;

pub const NOW: &str = "2026-01-01T12:00:00Z";
pub const MEMBERS: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Refused,
    /// The write takes effect.
    ReplyLost,
    /// Someone else has just written to the object.
    Raced,
}

#[derive(Default)]
pub struct Model {
    pub objects: RefCell<Vec<Object>>,
    pub writes: Cell<usize>,
    /// Hits the write of this number.
    pub fault: Cell<Option<(usize, Fault)>>,
    /// All objects, after each write.
    pub history: RefCell<Vec<Vec<Object>>>,
}

fn bump(object: &mut Object) {
    let next = object.version().parse::<u64>().unwrap_or_default() + 1;
    object.json["metadata"]["resourceVersion"] = next.to_string().into();
}

fn refusal(status: StatusCode) -> anyhow::Error {
    CallError::Refused { status, message: String::new() }.into()
}

fn owned_by(kind: Resource, name: &str) -> Value {
    json!([{"kind": kind.kind, "name": name, "uid": format!("{}/{name}", kind.kind), "controller": true}])
}

pub fn go_webhook() -> Value {
    json!({"name": "webhook.scylla.scylladb.com", "rules": [{"apiGroups": ["scylla.scylladb.com"]}]})
}

impl Model {
    /// Adds the object if it is missing, and lays `patch` over it.
    pub fn set(&self, kind: Resource, name: &str, patch: Value) {
        let mut objects = self.objects.borrow_mut();
        let at = objects.iter().position(|it| it.kind == kind && it.name() == name).unwrap_or_else(|| {
            let metadata = json!({"name": name, "namespace": "ns", "uid": format!("{}/{name}", kind.kind)});
            objects.push(Object { kind, json: json!({"metadata": metadata}) });
            objects.len() - 1
        });
        merge(&mut objects[at].json, &patch);
        bump(&mut objects[at]);
    }

    pub fn add_child(&self, kind: Resource, name: &str, patch: Value) {
        let owners = owned_by(kind::GO_DATACENTER, "db");
        self.set(
            kind,
            name,
            json!({"metadata": {"labels": {labels::CLUSTER: "db"}, "ownerReferences": owners}}),
        );
        self.set(kind, name, patch);
    }

    pub fn find(&self, kind: Resource, name: &str) -> Option<Object> {
        self.objects.borrow().iter().find(|it| it.kind == kind && it.name() == name).cloned()
    }

    /// Removes objects, and then whatever has lost its last owner, as the garbage collector does.
    pub fn remove(&self, which: impl Fn(&Object) -> bool) {
        let mut objects = self.objects.borrow_mut();
        objects.retain(|object| !which(object));
        loop {
            let uids: Vec<_> = objects.iter().map(|object| json!(object.uid())).collect();
            objects.retain(|it| {
                it.owners().is_empty() || it.owners().iter().any(|owner| uids.contains(&owner["uid"]))
            });
            if objects.len() == uids.len() {
                return;
            }
        }
    }

    pub fn go_built() -> Self {
        let model = Self::default();
        let limits = json!({"limits": {"cpu": "1", "memory": "1Gi"}});
        let rack = json!({"name": "a", "members": 2, "storage": {"capacity": "1Gi"}, "resources": limits});
        let conditions = ["Available", "CertControllerDegraded", "ManagerControllerDegraded"];
        let cluster = json!({
            "spec": {"version": "2026.1.3", "agentVersion": "3.10.1", "datacenter": {"name": "dc", "racks": [rack]}},
            "status": {"conditions": conditions.map(|kind| json!({"type": kind}))},
        });
        model.set(kind::CLUSTER, "db", cluster);
        let of_cluster = json!({"metadata": {"ownerReferences": owned_by(kind::CLUSTER, "db")}});
        model.set(kind::GO_DATACENTER, "db", of_cluster.clone());

        let pod = json!({"containers": [{"name": "scylla", "image": "scylla:2026.1.3"}, {"name": "scylladb-ignition"}]});
        let set = json!({"spec": {"replicas": 2, "template": {"spec": pod}}, "status": {"replicas": 2, "updatedReplicas": 2}});
        model.add_child(kind::SECRET, "db-auth-token", json!({"data": {"auth-token.yaml": "dG9rZW4="}}));
        model.add_child(kind::STATEFUL_SET, "db-dc-a", set);
        for member in MEMBERS {
            let annotations =
                json!({labels::HOST_ID: member, go::RING_HASH: "r", go::CLEANED_RING_HASH: "r"});
            let metadata = json!({"labels": {labels::SERVICE_TYPE: "member"}, "annotations": annotations});
            model.add_child(kind::SERVICE, member, json!({"metadata": metadata}));
            let metadata = json!({"ownerReferences": owned_by(kind::STATEFUL_SET, "db-dc-a")});
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            model.add_child(kind::POD, member, json!({"metadata": metadata, "spec": pod, "status": status}));
            model.add_child(
                kind::CLAIM,
                &format!("data-{member}"),
                json!({"metadata": {"ownerReferences": []}}),
            );
        }
        for (kind, name) in [
            (kind::SERVICE, "db-client"),
            (kind::INGRESS, "db-client-cql"),
            (kind::DISRUPTION_BUDGET, "db"),
            (kind::SERVICE_ACCOUNT, "db-member"),
            (kind::CONFIG_MAP, "db-managed-config"),
            (kind::GO_STATUS_REPORT, "db-report"),
        ] {
            model.add_child(kind, name, json!({}));
        }
        let done = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
        model.add_child(kind::JOB, "cleanup-db-dc-a-0", done);
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": go::MEMBER_ROLE}, "subjects": [{"name": "db-member"}]});
        model.add_child(kind::ROLE_BINDING, "db-member", binding);
        model.set(
            kind::CLUSTER_ROLE,
            go::MEMBER_ROLE,
            json!({"rules": [{"resources": ["pods"], "verbs": ["get"]}]}),
        );

        for (kind, name, datacenter) in [
            (kind::GO_TASK, "db-backup", "db"),
            (kind::GO_TASK, "by-hand", "db"),
            (kind::GO_TASK, "neighbour-backup", "neighbour"),
            (kind::GO_REGISTRATION, "db-registration", "db"),
            (kind::GO_REGISTRATION, "neighbour-registration", "neighbour"),
        ] {
            let spec = json!({"scyllaDBClusterRef": {"kind": "ScyllaDBDatacenter", "name": datacenter}});
            let finalizers = [format!("{}deletion", go::FINALIZER_PREFIX)];
            model.set(kind, name, json!({"metadata": {"finalizers": finalizers}, "spec": spec}));
        }
        model.set(kind::GO_TASK, "db-backup", of_cluster);

        let policy = json!({"name": "policy.example.com", "rules": [{"apiGroups": ["scylla.scylladb.com"]}]});
        model.set(kind::VALIDATING_WEBHOOKS, "scylla-operator", json!({"webhooks": [go_webhook()]}));
        model.set(kind::MUTATING_WEBHOOKS, "mixed", json!({"webhooks": [go_webhook(), policy]}));
        model
    }

    fn apply(&self, object: &Object, write: &Write) -> Result<Option<String>> {
        let live = self.find(object.kind, object.name());
        let has_webhook =
            |it: &Object| it.json["webhooks"].as_array().is_some_and(|all| all.contains(&go_webhook()));
        let is_guarded = matches!(write, Write::Patch(_)) && kind::GO.contains(&object.kind);
        if is_guarded && self.objects.borrow().iter().any(has_webhook) {
            bail!("failed calling webhook");
        }
        match (write, live) {
            (Write::Create, None) => self.set(object.kind, object.name(), object.json.clone()),
            (Write::Delete { .. }, None) => {}
            (_, None) => return Err(refusal(StatusCode::NOT_FOUND)),
            (_, Some(live)) if live.version() != object.version() => {
                return Err(refusal(StatusCode::CONFLICT));
            }
            (Write::Create, Some(_)) => return Err(refusal(StatusCode::CONFLICT)),
            (Write::Patch(patch) | Write::PatchStatus(patch), Some(_)) => {
                self.set(object.kind, object.name(), patch.clone());
                return Ok(self.find(object.kind, object.name()).map(|it| it.version().to_owned()));
            }
            (Write::Delete { orphan }, Some(live)) => {
                assert_eq!(live.finalizers().count(), 0, "a Go operator would remove {live} from Manager");
                for child in
                    self.objects.borrow_mut().iter_mut().filter(|it| *orphan && it.is_controlled_by(&live))
                {
                    child.json["metadata"]["ownerReferences"] = json!([]);
                }
                self.remove(|it| *it == live);
            }
        }
        Ok(None)
    }
}

impl Model {
    fn world_of(&self, name: &str) -> World {
        let objects = self.objects.borrow();
        let is_local = |it: &&Object| {
            it.label(labels::CLUSTER) == Some(name)
                || kind::GO.contains(&it.kind)
                || it.name() == go::scc_access(name)
        };
        let is_global = |it: &&Object| match it.kind {
            kind::POD | kind::DEPLOYMENT => go::is_operator(it),
            kind::STATEFUL_SET => is_ours(it),
            kind::LEASE | kind::CLUSTER_ROLE | kind::MUTATING_WEBHOOKS | kind::VALIDATING_WEBHOOKS => true,
            _ => false,
        };
        World {
            now: NOW.parse::<Timestamp>().unwrap(),
            cluster: self.find(kind::CLUSTER, name).unwrap(),
            local: objects.iter().filter(is_local).cloned().collect(),
            global: objects.iter().filter(is_global).cloned().collect(),
            others: Vec::new(),
        }
    }
}

impl Store for Model {
    async fn observe(&self, name: &str) -> Result<World> {
        let (mut world, objects) = (self.world_of(name), self.objects.borrow());
        if !world.is_any_cluster_ours() {
            let others = objects.iter().filter(|it| it.kind == kind::CLUSTER && it.name() != name);
            world.others = others.map(|other| self.world_of(other.name())).collect();
        }
        Ok(world)
    }

    async fn write(&self, object: &Object, write: &Write) -> Result<Option<String>> {
        let number = self.writes.replace(self.writes.get() + 1);
        let fault = self.fault.get().filter(|(at, _)| *at == number).map(|(_, fault)| fault);
        match fault {
            Some(Fault::Refused) => return Err(refusal(StatusCode::INTERNAL_SERVER_ERROR)),
            Some(Fault::Raced) if !matches!(write, Write::Create) => {
                self.set(object.kind, object.name(), json!({}))
            }
            _ => {}
        }
        let outcome = self.apply(object, write);
        self.history.borrow_mut().push(self.objects.borrow().clone());
        if matches!(fault, Some(Fault::ReplyLost)) { bail!("no answer") } else { outcome }
    }
}
