//! Whatever a user, Kubernetes or Manager sends, reading it and planning from it never panics.
//!
//! Each case starts from what the model holds and spoils a few values, so most of it still makes sense and
//! the planners get far.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::cluster::{self, Outcome, Question};
use reconcile_core::scylla::manager::{self, ManagedCluster, Registration, Task, Token, WriteLog};
use reconcile_core::scylla::observed::{Cluster, Object};
use scylla_api::{decode_spec, labels, validate};
use serde_json::{Value, json};
use simulator::{Model, spec};

use crate::tasks::{backup, registered, scheduled, with_tasks, writes};

fn awkward(random: &mut Rng) -> Value {
    let values = json!([
        null, true, 0, -1, 1.5, 1e300, i32::MAX, u32::MAX, i64::MAX, i64::MIN, u64::MAX, [], [null], {}, {"": []},
        "", "é", "0", "-1", "4294967295", "7Ei", "::", "2562047h", "{}", "null", "True",
        "0001-01-01T00:00:00Z", "9999-12-30T22:00:00Z", "-009999-01-02T01:59:59Z",
    ]);
    random.choice(values.as_array().unwrap()).unwrap().clone()
}

fn places(value: &Value, path: &str, all: &mut Vec<String>) {
    let below: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.replace('/', "~1"), field)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    all.push(path.to_owned());
    // It would take most of the picks.
    for (name, value) in below.into_iter().filter(|(name, _)| name != "fieldsV1") {
        places(value, &format!("{path}/{name}"), all);
    }
}

/// Replaces one value. Orders and Manager's cron lines are JSON inside a string, so it reaches into those.
fn garble(value: &mut Value, random: &mut Rng) {
    let mut all = Vec::new();
    places(value, "", &mut all);
    let place = value.pointer_mut(&random.choice(all).unwrap()).unwrap();
    *place = match place.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()) {
        Some(mut inner) if inner.is_object() => {
            garble(&mut inner, random);
            inner.to_string().into()
        }
        _ => awkward(random),
    };
}

fn full_spec() -> Value {
    let schedule =
        json!({"name": "daily", "cron": "0 3 * * *", "timezone": "Asia/Tokyo", "location": ["s3:bucket"]});
    let repair =
        json!({"name": "weekly", "interval": "7d", "startDate": "now+1h", "numRetries": 2, "parallel": 1});
    let mut full = with_tasks(json!([schedule]), json!([repair]));
    full["datacenter"] = spec(&[("a", 2), ("b", 1)])["datacenter"].take();
    full["alternator"] = json!({"port": 8000});
    full["podDisruptionBudget"] = json!({"maxUnavailable": 1});
    (full["scyllaArgs"], full["dnsDomains"]) = (json!("--smp 1"), json!(["db.example.com"]));
    (full["minTerminationGracePeriodSeconds"], full["orphanedNodeGracePeriodSeconds"]) = (json!(1), json!(1));
    full
}

#[test]
fn a_spec_is_refused_by_field_or_survives_a_round_trip() {
    let (mut random, mut accepted) = (Rng::with_seed(1), 0);
    let full = json!(decode_spec(&full_spec()).unwrap());
    for _ in 0..800 {
        let mut given = full.clone();
        garble(&mut given, &mut random);
        let errors = decode_spec(&given).map_or_else(
            |error| vec![error],
            |spec| {
                assert_eq!(decode_spec(&json!(spec)).as_ref(), Ok(&spec));
                validate("db", &spec)
            },
        );
        assert!(errors.iter().all(|error| error.field.starts_with("spec")), "{given}: {errors:?}");
        accepted += usize::from(errors.is_empty());
    }
    assert!((40..760).contains(&accepted), "{accepted} specs were accepted");
}

/// The reasons of the plan and of its report.
fn plan_garbled(model: &Model, random: &mut Rng) -> Vec<&'static str> {
    let mut stored = Value::clone(model.store.cluster.as_ref().unwrap());
    if random.u8(..4) == 0 {
        garble(&mut stored, random);
    }
    let mut objects = BTreeMap::new();
    for (key, entry) in &model.store.objects {
        let read = if random.u8(..4) == 0 {
            let mut object = Value::clone(&entry.json);
            let part = random.choice(["", "/metadata/annotations", "/status", "/spec"]).unwrap();
            object.pointer_mut(part).into_iter().for_each(|part| garble(part, random));
            Arc::new(Object::read(key.kind, &object))
        } else {
            Arc::clone(&entry.read)
        };
        objects.insert(key.clone(), read);
    }
    let stored = Arc::new(Cluster::read(&stored));
    let mut world =
        cluster::World::new(stored.clone(), objects.clone(), "sidecar:1", model.now.time(), [0; 32]);
    world.refresh(stored, objects);
    for _ in 0..100 {
        match world.plan() {
            Outcome::Ask(questions) => questions.into_iter().for_each(|question| deny(question, &mut world)),
            Outcome::Decided(plan) => {
                cluster::report(&world, &plan, Vec::new());
                let notes =
                    plan.steps.into_iter().map(|step| step.note).chain(plan.waits).chain(plan.problems);
                return notes.map(|note| note.reason).collect();
            }
        }
    }
    panic!("the planner never stops asking");
}

fn deny(question: Question, world: &mut cluster::World) {
    let why = || "no answer".to_owned();
    match question {
        Question::Object(key) => world.learn_object(key, None::<Object>),
        Question::UserConfig(key) => world.learn_user_config(key, None),
        Question::View { pod, .. } | Question::ViewByAgent { pod, .. } => world.learn_view(pod, Err(why())),
        Question::Schema { pod, .. } => world.learn_schema(pod, Err(why())),
        Question::LastReplicas { pod, hosts, .. } => world.learn_last_replicas(pod, hosts, Err(why())),
        Question::Quorums { hosts, .. } => world.learn_quorums(hosts, Err(why())),
        Question::Topology { .. } => world.learn_topology(Err(why())),
        Question::Certificate(request) => world.learn_certificate(*request, Err(why())),
        Question::StorageClass(name) => world.learn_storage_class(name, None),
        Question::Volume(name) => world.learn_volume(name, None),
        Question::AllVolumes => world.learn_all_volumes(Vec::new()),
        Question::Node(query) => world.learn_node(query, None),
        Question::Warning { uid } => world.learn_warning(uid, None),
        other => panic!("{other:?} has no answer here"),
    }
}

#[test]
fn the_cluster_planner_decides_on_any_objects() {
    let settled = Model::settled(full_spec());
    let mut troubled = settled.clone();
    let volume =
        &settled.store.get(Kind::PersistentVolumeClaim, "data-db-dc-a-1").unwrap()["metadata"]["uid"];
    let (order, now) = (json!({"task": "Decommission", "volume": volume, "host": "h"}), settled.now.time());
    let annotations = json!({
        labels::REFUSAL: json!({"order": order, "message": "no", "count": 1, "at": now}).to_string(),
        labels::LOST: json!({"volume": volume, "since": now}).to_string(),
        labels::ORDER: order.to_string(),
    });
    troubled
        .store
        .patch(&Kind::Service.named("db-dc-a-1"), &json!({"metadata": {"annotations": annotations}}));
    let mut smaller = full_spec();
    smaller["datacenter"]["racks"][0]["members"] = 1.into();
    troubled.store.set_spec(smaller);

    let mut reasons = BTreeSet::new();
    for seed in 0..300 {
        let model = if seed % 2 == 0 { &settled } else { &troubled };
        reasons.extend(plan_garbled(model, &mut Rng::with_seed(seed)));
    }
    assert!(reasons.len() >= 8, "the plans said only {reasons:?}");
}

#[test]
fn the_task_planner_decides_on_any_reply() {
    let mut model = scheduled(full_spec());
    model.wait(86_400);
    let stored = ManagedCluster::read(model.store.cluster.as_ref().unwrap());
    let token = model.store.get(Kind::Secret, "db-auth-token").and_then(Token::read);
    let history = json!([{"status": "ERROR", "cause": "no bucket"}]);
    let replies = json!([model.registrations()[0], model.manager_tasks(), history]);

    let (mut random, mut quiet) = (Rng::with_seed(1), 0);
    for _ in 0..800 {
        let mut replies = replies.clone();
        (0..3).for_each(|_| garble(&mut replies[random.usize(..3)], &mut random));
        let mut found: Vec<_> =
            replies[1].as_array().into_iter().flatten().cloned().map(Task::read).collect();
        found.iter_mut().for_each(|task| task.learn_history(&replies[2]));
        let mut world = manager::World::new(&stored, model.tasks.installation, model.now.time());
        (world.token, world.manager) = (token.as_ref(), Ok(Some((Registration::read(&replies[0]), found))));
        let decision = manager::plan(&world, &WriteLog::default());
        manager::report(&world, &decision);
        quiet += usize::from(decision.plan.steps.is_empty());
    }
    assert!((40..760).contains(&quiet), "{quiet} plans had no step");
}

/// The stand-in has parsers of its own, written from Manager's.
#[test]
fn manager_takes_any_schedule_that_passes_validation_and_reads_it_back_the_same() {
    let cron = "* ? */2 */0 +1 1-3 3-1 1, 0 7 JAN sun 1/9223372036854775807 1/9223372036854775808";
    let years = "2030 0001 0000 9999 1900 -000001 +002030";
    let times = "-01-01T00:00:00Z -12-30T20:00:00.123456789+00:00 -06-30t23:59:60z -01-01T02+09 0101T020000Z";
    let spans = "0 1.5h 36h 1d 2500ms 1ns .5m 2562047h";
    let (registered, mut random, mut accepted) = (registered(), Rng::with_seed(1), 0);
    for _ in 0..600 {
        let mut pick = |words: &'static str| random.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
        let (start, zone) =
            (format!("{}{}", pick(years), pick(times)), pick("UTC Asia/Tokyo America/Lima Local"));
        let line = format!("{} 3 {} * {}", pick(cron), pick(cron), pick(cron));
        let given = backup(match pick("cron every interval start") {
            "cron" => json!({"cron": line, "timezone": zone}),
            "every" => json!({"cron": format!("@every {}", pick(spans)), "retryWait": pick(spans)}),
            "interval" => json!({"interval": pick(spans), "startDate": start}),
            _ => json!({"cron": "@daily", "timezone": zone, "startDate": start}),
        });
        if validate("db", &decode_spec(&given).unwrap()).is_empty() {
            let mut model = registered.clone();
            model.store.set_spec(given.clone());
            for _ in 0..2 {
                model.reconcile_tasks(&model.store.clone(), |_| simulator::Delivery::Answered);
                model.restart_task_controller();
            }
            assert_eq!(writes(&mut model), ["POST daily"], "{}", given["backups"]);
            accepted += 1;
        }
    }
    assert!(accepted > 200, "only {accepted} schedules were accepted");
}
