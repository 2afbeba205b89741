//! ScyllaDBManagerTasks, and when a cluster's first tasks are scheduled.

use std::sync::Arc;

use reconcile_core::scylla::manager::{
    self, ManagedCluster, Registration, TaskObject, Token, World, WriteLog,
};
use serde_json::{Value, json};
use simulator::{Clock, spec};

fn object(name: &str, mut spec: Value) -> Value {
    spec["scyllaDBClusterRef"] = json!({"kind": "ScyllaDBDatacenter", "name": "db"});
    json!({"metadata": {"namespace": "ns", "name": name, "uid": name, "generation": 1}, "spec": spec})
}

/// The bodies of the writes to tasks, and each object's `Degraded` reason.
fn plan(more: Value, objects: &[Value]) -> (Vec<Value>, Vec<Value>) {
    let mut cluster =
        json!({"metadata": {"namespace": "ns", "name": "db", "uid": "uid"}, "spec": spec(&[("a", 3)])});
    scylla_api::json::merge(&mut cluster, &more);
    let (cluster, now) = (ManagedCluster::read(&cluster), Clock::default().time());
    let token = Token::read(&json!({"data": {"auth-token.yaml": "YXV0aF90b2tlbjogeA=="}}));
    let objects: Vec<_> = objects.iter().filter_map(TaskObject::read).map(Arc::new).collect();
    let mut world = World::new(&cluster, "here", now);
    (world.token, world.task_objects) = (token.as_ref(), &objects);
    let bodies = |decision: &manager::Decision| {
        Vec::from_iter(
            decision
                .plan
                .steps
                .iter()
                .flat_map(|step| &step.action.calls)
                .filter_map(|call| call.body.clone()),
        )
    };
    let registration = bodies(&manager::plan(&world, &WriteLog::default())).remove(0);
    world.manager = Ok(Some((Registration::read(&registration), Vec::new())));
    let decision = manager::plan(&world, &WriteLog::default());
    let statuses = manager::task_statuses(&objects, Some((&world, &decision)), now);
    (
        bodies(&decision),
        statuses.into_iter().map(|(_, mut status)| status["conditions"][1]["reason"].take()).collect(),
    )
}

#[test]
fn each_object_is_one_more_task_unless_it_is_wrong_or_the_spec_has_its_name() {
    let repair = json!({"type": "Repair", "repair": {"cron": "@weekly", "intensity": 2, "smallTableThreshold": "1Ki"}});
    let mut copy = object("copy", repair.clone());
    copy["metadata"]["ownerReferences"] = json!([{"kind": "ScyllaCluster", "controller": true}]);
    let wrong = object("wrong", json!({"type": "Backup", "backup": {"cron": "often"}}));
    let objects = [object("weekly", repair.clone()), object("taken", repair), wrong, copy];
    let (bodies, reasons) = plan(json!({"spec": {"repairs": [{"name": "taken"}]}}), &objects);
    assert_eq!(reasons, ["AsExpected", "NameCollision", "InvalidSpec"]);
    assert_eq!(Vec::from_iter(bodies.iter().map(|body| &body["name"])), ["taken", "weekly"]);
    assert_eq!(
        bodies[1]["properties"],
        json!({"intensity": 2, "parallel": 0, "small_table_threshold": 1024})
    );
}

#[test]
fn no_task_is_scheduled_before_the_cluster_is_first_whole() {
    for (state, tasks) in [("Pending", 0), ("Joining", 0), ("Ready", 1)] {
        let status = json!({"readyMembers": 2, "memberStatuses": [{"state": "Ready", "hostId": "a"}, {"state": state}]});
        let more = json!({"spec": {"backups": [{"name": "daily", "location": ["s3:b"]}]}, "status": status});
        assert_eq!(plan(more, &[]).0.len(), tasks, "{state}");
    }
}
