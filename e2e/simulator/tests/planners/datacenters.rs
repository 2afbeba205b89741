//! A cluster that is one datacenter of a ring, and members that join together.

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::schema::KEYSPACE;
use scylla_api::labels;
use serde_json::{Value, json};
use simulator::{Flaw, Model, spec};

use crate::leaving::{TOP, count};
use crate::roles::{after_any_crash, readiness};
use crate::rolling::{NONE, make_mistake, mend, restarted};

fn second_datacenter(members: i32) -> Value {
    let mut spec = spec(&[("a", members)]);
    spec["externalSeeds"] = json!(["192.0.2.1"]);
    spec
}

pub fn beside(foreign: usize, members: i32) -> Model {
    let mut model = Model::with(second_datacenter(members));
    (model.ring.foreign, model.ring.replication_factor) = (vec![true; foreign], 2);
    model.settle();
    model.check_converged();
    model
}

#[test]
fn a_cluster_with_external_seeds_never_founds_a_ring() {
    let mut model = Model::with(second_datacenter(2));
    model.ring.foreign = vec![false];
    model.wait(700);
    assert_eq!(model.ring.size(), 0);
    model.ring.foreign = vec![true];
    model.settle();
    model.check_converged();
    assert_eq!((count(&model, "found"), count(&model, "is done")), (0, 2));
}

#[test]
fn another_datacenters_hosts_are_no_strangers() {
    let mut model = beside(2, 2);
    model.store.set_spec(second_datacenter(3));
    crate::leaving::run_until(&mut model, "(db-dc-a-2): begun");
    model.ring.break_streaming();
    model.settle();
    model.wait(700);
    model.check_converged();
    assert_eq!(count(&model, "since its join failed"), 1);
}

#[test]
fn another_datacenters_dead_host_is_never_replaced_or_banned() {
    let mut model = beside(3, 3);
    model.ring.foreign[2] = false;
    model.wipe_disk(TOP);
    model.label(TOP, labels::REPLACE, true);
    model.wait(700);
    model.assert_says("Progressing", &["db-dc-a-2 is not replaced", "192.0.2.3) of another datacenter down"]);
    assert_eq!(count(&model, "Deleted"), 0);
}

#[test]
fn another_datacenters_hosts_count_for_the_majority() {
    let mut model = beside(1, 2);
    model.wipe_disk("db-dc-a-1");
    model.label("db-dc-a-1", labels::REPLACE, true);
    model.settle();
    model.check_converged();
}

#[test]
fn another_datacenters_trouble_holds_a_restart_only_if_that_would_cost_the_majority() {
    let mut model = beside(2, 3);
    model.ring.foreign = vec![false, false];
    model.set("forceRedeploymentReason", "now");
    model.settle();
    model.assert_says("Progressing", &["is not restarted yet", "of another datacenter down"]);
    assert_eq!(restarted(&model), NONE);

    model.ring.foreign = vec![true, false];
    model.settle();
    assert_eq!(restarted(&model), ["a-2", "a-1", "a-0"]);

    make_mistake(&mut model, Flaw::AgentNeverReady);
    model.settle();
    mend(&mut model);
    model.check_converged();
}

#[test]
fn a_restart_waits_for_a_join_in_another_datacenter() {
    let mut model = beside(2, 3);
    let host =
        |id: &str| json!({"hostId": id, "up": true, "foreign": id.starts_with('f'), "joining": id == "f2"});
    let view = json!({"ring": (["h0", "h1", "h2", "f0", "f1", "f2"].map(host))});
    model.view_overrides.insert("db-dc-a-0".into(), Ok(view));
    model.set("forceRedeploymentReason", "now");
    model.settle();
    model.assert_says("Progressing", &["is not restarted yet", "of another datacenter joining"]);
    assert_eq!(restarted(&model), NONE);
}

/// A controller takes a reconcile that goes on for many rounds for a fight over its objects.
#[test]
fn any_number_of_members_is_told_to_join_in_a_few_rounds() {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.set("version", "2026.2.0");
    model.set("enableParallelNodeOperations", true);
    model.settle();
    model.ring.is_stalled = true;
    model.amend("grows", |spec| spec["datacenter"]["racks"][0]["members"] = 33.into());
    model.settle();
    assert_eq!(count(&model, "to join"), 32);
}

#[test]
fn members_join_together_only_if_the_spec_allows_and_all_are_cleaned_up() {
    for is_parallel in [false, true] {
        let mut spec = spec(&[("a", 2), ("b", 2)]);
        (spec["version"], spec["enableParallelNodeOperations"]) = ("2026.2.0".into(), is_parallel.into());
        let model = Model::settled(spec);
        model.check_converged();
        assert_eq!(
            (model.reached.contains("join: beside another"), count(&model, "founds it")),
            (is_parallel, 1)
        );
    }
}

fn replication(model: &Model, keyspace: &str) -> Value {
    json!(model.schema.keyspaces[keyspace].0)
}

/// The other datacenter has a keyspace of each kind, and ScyllaDB's own as they are born.
fn joining() -> Model {
    let mut model = Model::with(second_datacenter(2));
    (model.ring.foreign, model.ring.replication_factor) = (vec![true; 4], 1);
    let others = || [("other".to_owned(), 3)].into();
    let born = [("replication_factor".to_owned(), 3)].into();
    for (name, replicas, has_tablets) in [
        ("shop", others(), true),
        ("events", others(), false),
        ("audit", others(), false),
        ("system_distributed", born, false),
    ] {
        model.schema.keyspaces.insert(name.into(), (replicas, has_tablets));
    }
    ["shop", "events"]
        .into_iter()
        .for_each(|name| model.declare(KEYSPACE, name, json!({"replication": {"dc": 2}})));
    model
}

#[test]
fn a_second_datacenter_is_not_ready_before_it_has_its_replicas_whatever_write_a_crash_follows() {
    let mut model = joining();
    model.schema.is_down = true;
    model.settle();
    assert!(
        model.holds("Available") && model.condition("Ready").starts_with("False WaitingForSchemaController")
    );

    (model.schema.is_down, model.schema.repairs_hang) = (false, true);
    model.settle();
    assert!(
        model.condition("Ready").starts_with("False Replicating: ScyllaKeyspace events"),
        "{}",
        model.condition("Ready")
    );
    model.wait(7000);
    assert!(!model.holds("Degraded"), "{}", model.condition("Degraded"));
    assert!(shuts_clients_out(&model));

    model.schema.restart();
    after_any_crash(&mut model, |own| {
        for name in ["shop", "events", "audit", "system_distributed"] {
            assert_eq!(replication(own, name), json!({"dc": 2, "other": 3}), "{name}");
            let last = own.schema.done.iter().rfind(|line| line.contains(name)).unwrap();
            assert_eq!(last.starts_with("repair"), name != "shop", "{:#?}", own.schema.done);
        }
    });
    model.settle();
    assert!(model.is_rolled_out() && model.holds("Replicated") && !shuts_clients_out(&model));

    model.schema.repairs_hang = true;
    model.declare(KEYSPACE, "events", json!({"replication": {"dc": 1}}));
    model.reconcile_schema(usize::MAX);
    model.settle();
    assert!(model.is_rolled_out(), "a later change is the keyspace's own matter");
}

#[test]
fn a_datacenter_retires_only_once_no_keyspace_names_it() {
    let mut model = joining();
    model.settle();
    model.edit(second_datacenter(0));
    model.wait(7000);
    model.assert_says("Progressing", &["WaitingForReplicas", "has replicas of events, shop."]);
    assert_eq!((count(&model, "to leave the ring"), model.holds("Degraded")), (0, false));

    ["shop", "events"]
        .into_iter()
        .for_each(|name| model.declare(KEYSPACE, name, json!({"replication": {"dc": 0}})));
    model.settle();
    model.assert_says("Degraded", &["DatacenterRetired", "claim data-db-dc-a-0"]);
    assert_eq!(model.ring.size(), 0);
    for name in ["shop", "events", "audit", "system_distributed"] {
        assert!(replication(&model, name)["dc"].as_u64().unwrap_or_default() == 0, "{name}");
        let mut steps = model.schema.done.iter().rev().filter(|line| line.contains(name));
        assert!(steps.nth(1).unwrap().starts_with("repair"), "{name}: {:#?}", model.schema.done);
    }
}

#[test]
fn the_last_replica_in_the_ring_stays_and_a_lost_datacenters_go_without_a_repair() {
    let mut model = joining();
    model.settle();
    model.schema.done.clear();
    model.ring.foreign.fill(false);
    model.declare(KEYSPACE, "events", json!({"replication": {"dc": 0, "other": 0}}));
    model.reconcile_schema(usize::MAX);
    assert!(model.schema.done.is_empty(), "hosts that are only down may be back with writes");

    model.ring.has_excluded_foreign = true;
    model.reconcile_schema(usize::MAX);
    assert!(model.schema.done.iter().all(|line| line.starts_with("ALTER")));
    assert_eq!(
        [replication(&model, "events"), replication(&model, "audit")],
        [json!({"dc": 2, "other": 0}), json!({"dc": 2})]
    );
    model.ring.foreign.clear();
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, KEYSPACE, "events").starts_with("False LastReplica"));
    assert_eq!(replication(&model, "events")["dc"], 1);
}

fn shuts_clients_out(model: &Model) -> bool {
    model.store.get(Kind::Service, "db-client").unwrap().to_string().contains("no-replicas-yet")
}

#[test]
fn a_datacenter_that_has_let_clients_in_never_shuts_them_out_again() {
    let mut model = beside(2, 2);
    model.schema.is_down = true;
    model.store.wipe_status();
    model.settle();
    assert!(!shuts_clients_out(&model));
    crate::deleting::make_again(&mut model, |_| {});
    model.settle();
    assert!(!shuts_clients_out(&model));
}
