//! The monitoring planner over time.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use reconcile_core::scylla::OperatorConfig;
use reconcile_core::scylla::monitoring::{self, Monitoring, Question, World};
use reconcile_core::{Action, ObjectKey, decide_now};
use serde_json::{Value, json};

#[derive(Default)]
struct Namespace {
    objects: BTreeMap<ObjectKey, Value>,
    version: u32,
}

/// As `managedFields` has it, with each list as one field.
fn fields_of(value: &Value) -> Value {
    Value::Object(
        value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, own)| (format!("f:{name}"), fields_of(own)))
            .collect(),
    )
}

impl Namespace {
    /// Gives the objects that it wrote.
    fn reconcile(&mut self, day: i64, domain: &str) -> Vec<String> {
        let object = json!({"metadata": {"namespace": "shop", "name": "m", "uid": "u"}, "spec": {}});
        let now = "2027-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * day);
        let mut written = Vec::new();
        while written.len() < 50 {
            let mut world = World::new(
                Monitoring::from_json(&object).into(),
                OperatorConfig::read(&Value::Null, domain),
                now,
                [7; 32],
            );
            let answer = |world: &mut World, questions: Vec<Question>| {
                for question in questions {
                    match question {
                        Question::Object(key) => {
                            _ = world.objects.insert(key.clone(), self.objects.get(&key).cloned())
                        }
                        Question::GoDashboards(_) => world.go_dashboards = Some(Vec::new()),
                        Question::Certificate(name, request) => {
                            _ = world.issued.insert(name, Ok(certificates::issue(&request).unwrap()))
                        }
                    }
                }
            };
            let plan = decide_now(&mut world, |world| monitoring::plan(world), answer).unwrap();
            // As if the controller were killed after each write.
            let Some(step) = plan.steps.into_iter().next() else {
                assert_eq!(plan.problems, []);
                break;
            };
            let (Action::Create(manifest) | Action::Update { manifest, .. }) = step.action else {
                panic!("{step:?}")
            };
            let (mut body, manager) = (manifest.body, monitoring::FIELD_MANAGER.name);
            self.version += 1;
            body["metadata"]["managedFields"] =
                json!([{"manager": manager, "operation": "Apply", "fieldsV1": fields_of(&body)}]);
            body["metadata"]["resourceVersion"] = self.version.to_string().into();
            written.push(manifest.key.to_string());
            self.objects.insert(manifest.key, body);
        }
        written.sort();
        written
    }
}

#[test]
fn each_object_is_written_once_and_a_renewal_restarts_grafana_once() {
    let mut namespace = Namespace::default();
    assert_eq!(namespace.reconcile(0, "").len(), namespace.objects.len());
    assert_eq!(namespace.reconcile(19, ""), [""; 0]);
    let renewal =
        ["Deployment m-grafana", "Secret m-grafana-serving-certs", "Secret m-prometheus-serving-certs"];
    assert_eq!(namespace.reconcile(21, ""), renewal);
    assert_eq!(namespace.reconcile(22, "k8s.example"), renewal);

    let in_ten_years = namespace.reconcile(3645, "k8s.example");
    assert!(
        in_ten_years.len() == 7 && in_ten_years.contains(&"ConfigMap m-prometheus-serving-ca".to_owned()),
        "{in_ten_years:?}"
    );
}
