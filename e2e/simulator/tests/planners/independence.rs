//! A refused write, an invalid field or an unreadable annotation holds up only what depends on it.

use reconcile_core::scylla::{Action, Kind};
use scylla_api::labels;
use serde_json::json;
use simulator::{Flaw, Model};

use crate::leaving::{TOP, assert_whole, count, ring_of, run_until};
use crate::rolling::{make_mistake, mend, restarted};
use crate::tasks::{registered, with_tasks, writes};

/// What makes the operator write, what refuses that write, and what the condition then says is held up.
type Obstacle = (fn(&mut Model), fn(&Action) -> bool, &'static str);

const OBSTACLES: [Obstacle; 4] = [
    (
        |model| model.set_config(Some("reads: 1")),
        |action| matches!(action, Action::Create(new) if new.key.kind == Kind::ConfigMap),
        "the new config of rack a",
    ),
    (
        |model| model.set("podDisruptionBudget", json!({"maxUnavailable": "34%"})),
        |action| action.key().kind == Kind::PodDisruptionBudget,
        "changes to the disruption budget",
    ),
    (
        |model| model.set("exposeOptions", json!({"nodeService": {"annotations": {"a": "b"}}})),
        |action| matches!(action, Action::Update { manifest, .. } if manifest.key.kind == Kind::Service),
        "changes to the members' Services",
    ),
    (
        |model| model.store.remove(Kind::Service, "db-client"),
        |action| action.key().name == "db-client",
        "changes to the client Service",
    ),
];

fn replace_dead_member(model: &mut Model) {
    model.destroy_machine(TOP);
    model.settle();
    model.label(TOP, labels::REPLACE, true);
    model.settle();
    model.restore_machines();
    model.settle();
    assert_eq!((model.ring.host_of(TOP).unwrap(), model.ring.size()), ("h3".into(), 3), "{:#?}", model.trace);
}

fn ready_members(model: &Model) -> Option<u64> {
    model.store.cluster.as_ref()?["status"]["readyMembers"].as_u64()
}

#[test]
fn a_member_is_replaced_past_a_refused_write() {
    for (provoke, refuses, held) in OBSTACLES {
        let mut model = ring_of(3, 2);
        model.refuses = Some(refuses);
        provoke(&mut model);
        replace_dead_member(&mut model);
        model.assert_says("Degraded", &["RequestFailed", "a policy denies it", held]);

        model.refuses = None;
        model.settle();
        assert_whole(&model);
    }
}

#[test]
fn a_bad_rollout_heals_past_a_refused_write() {
    for (provoke, refuses, held) in OBSTACLES {
        let mut model = ring_of(3, 3);
        make_mistake(&mut model, Flaw::Unpullable);
        model.wait(700);
        assert_eq!(ready_members(&model), Some(2));
        model.refuses = Some(refuses);
        provoke(&mut model);
        mend(&mut model);
        assert_eq!((ready_members(&model), restarted(&model)), (Some(3), vec!["a-2", "a-2"]), "{held}");
        model.assert_says("Degraded", &["RequestFailed", held]);
    }
}

#[test]
fn a_member_is_replaced_past_an_invalid_field() {
    for (field, value) in [
        ("backups", json!([{"name": "daily", "location": ["s3:bucket"], "cron": "0 25 * * *"}])),
        ("podDisruptionBudget", json!({"maxUnavailable": "some"})),
        ("scyllaArgs", json!("--smp 'unclosed")),
    ] {
        let mut model = ring_of(3, 2);
        model.set(field, value);
        replace_dead_member(&mut model);
        model.assert_says("Degraded", &["InvalidSpec", field]);
    }
}

#[test]
fn an_invalid_pod_setting_reaches_no_pod() {
    let mut model = ring_of(3, 2);
    model.set("scyllaArgs", "--smp 'unclosed");
    model.set("forceRedeploymentReason", "now");
    model.settle();
    assert_eq!(model.log, [""; 0]);
}

#[test]
fn an_invalid_task_stays_as_it_is_while_the_others_are_made() {
    let task = |name, cron| json!({"name": name, "location": ["s3:bucket"], "cron": cron});
    let mut model = registered();
    model.edit(with_tasks(json!([task("daily", "0 2 * * *")]), json!([])));
    writes(&mut model);
    model.edit(with_tasks(json!([task("daily", "0 25 * * *"), task("weekly", "0 2 * * 0")]), json!([])));
    assert_eq!(writes(&mut model), ["POST weekly"]);
    model.assert_says("Degraded", &["InvalidSpec", "spec.backups[0].cron"]);
}

#[test]
fn an_unreadable_replacement_is_reported_and_not_begun_again() {
    for key in [labels::REBUILD, labels::ORDER] {
        let (mut model, service) = (ring_of(3, 2), Kind::Service.named(TOP));
        let stored =
            |model: &Model| model.store.objects[&service].json["metadata"]["annotations"][key].clone();
        model.label(TOP, labels::REPLACE, true);
        while stored(&model).is_null() {
            run_until(&mut model, "operator:");
        }
        let whole = stored(&model);
        model.store.patch(&service, &json!({"metadata": {"annotations": {key: "{\"cut"}}}));
        model.settle();
        model.assert_says("Degraded", &["UnreadableAnnotation", key, TOP]);
        assert_eq!(stored(&model), "{\"cut");

        model.store.patch(&service, &json!({"metadata": {"annotations": {key: whole}}}));
        model.settle();
        assert_whole(&model);
        assert_eq!((model.ring.host_of(TOP).unwrap(), count(&model, "Evicted")), ("h3".into(), 1));
    }
}
