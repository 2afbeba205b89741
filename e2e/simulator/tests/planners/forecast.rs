//! The dry run, held against what the planner then does in the model.

use reconcile_core::scylla::Kind;
use reconcile_core::scylla::forecast::{Forecast, Present, Verb, forecast};
use scylla_api::manifest::Manifests;
use serde_json::{Value, json};
use simulator::{Model, spec};

fn files(spec: &Value, others: &[Value]) -> Manifests {
    let cluster = json!({"apiVersion": "scylla.scylladb.com/v1", "kind": "ScyllaCluster", "metadata": {"name": "db"}, "spec": spec});
    let (mut manifests, all) = (Manifests::default(), json!([&[cluster], others].concat()));
    manifests.read("db.json", all.to_string().as_bytes()).unwrap();
    manifests
}

fn between(old: &Manifests, new: &Manifests) -> Forecast {
    let now = "2027-01-01T00:00:00Z".parse().unwrap();
    forecast(&new.clusters()[0], new, Present::settled(&old.clusters()[0], old, now).unwrap(), now).unwrap()
}

fn offline(old: &Value, new: &Value) -> Forecast {
    between(&files(old, &[]), &files(new, &[]))
}

fn live(model: &Model, new: &Value) -> Forecast {
    let objects = model.store.objects.iter().filter(|(_, entry)| entry.is_labelled);
    let objects = objects.map(|(key, entry)| (key.kind, Value::clone(&entry.json))).collect();
    let (present, new) = (Present::live(model.store.cluster.as_deref().cloned(), objects), files(new, &[]));
    forecast(&new.clusters()[0], &new, present, model.now.time()).unwrap()
}

fn with(mut spec: Value, changes: Value) -> Value {
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    spec
}

fn with_rack(mut spec: Value, index: usize, changes: Value) -> Value {
    let rack = &mut spec["datacenter"]["racks"][index];
    *rack = with(rack.take(), changes);
    spec
}

fn lines(forecast: &Forecast) -> Vec<String> {
    forecast
        .steps
        .iter()
        .map(|step| format!("{} {} < {}", step.action, step.subject, step.causes.join(", ")))
        .collect()
}

/// The words of the planner's steps on members and volumes, before and after the subject.
const WORDS: [(Verb, &str, &str); 10] = [
    (Verb::Found, "Told member ", " to found"),
    (Verb::Join, "Told member ", " to join"),
    (Verb::Replace, "Told member ", " to take the place"),
    (Verb::CleanUp, "Told member ", " to drop the data"),
    (Verb::Leave, "Told member ", " to leave"),
    (Verb::SnapshotSchema, "Told member ", " to take the snapshot so_system"),
    (Verb::SnapshotData, "Told member ", " to take the snapshot so_data"),
    (Verb::Restart, "Evicted Pod ", ", so that"),
    (Verb::DeleteVolume, "Deleted PersistentVolumeClaim ", ","),
    (Verb::GrowVolume, "Asked for claim ", " to grow"),
];

fn predicted(forecast: &Forecast) -> Vec<(Verb, String)> {
    let on_members = forecast.steps.iter().filter(|step| WORDS.iter().any(|(verb, ..)| *verb == step.action));
    on_members.map(|step| (step.action, step.subject.clone())).collect()
}

fn taken(model: &mut Model, new: Value) -> Vec<(Verb, String)> {
    model.log.clear();
    model.edit(new);
    let read = |line: &String| {
        WORDS.iter().find_map(|(verb, before, after)| {
            Some((*verb, line.strip_prefix(before)?.split_once(after)?.0.to_owned()))
        })
    };
    model.log.iter().filter_map(read).collect()
}

#[test]
fn the_predicted_steps_are_those_then_taken() {
    let base = || spec(&[("a", 3), ("b", 2)]);
    let bigger = json!({"resources": {"limits": {"cpu": "2", "memory": "1Gi"}}});
    for new in [
        spec(&[("a", 4), ("b", 3), ("c", 1)]),
        spec(&[("a", 2), ("b", 2)]),
        spec(&[("a", 4), ("b", 0)]),
        with_rack(base(), 1, bigger.clone()),
        with(with_rack(spec(&[("a", 2), ("b", 3)]), 0, bigger), json!({"scyllaArgs": "--tune=b"})),
        with(spec(&[("a", 3), ("b", 3)]), json!({"version": "2026.2.0"})),
        with(base(), json!({"membersPerRack": 3})),
        with_rack(
            base(),
            1,
            json!({"allowMove": true, "storage": {"capacity": "1Gi", "storageClassName": "fast"}}),
        ),
    ] {
        let mut model = Model::settled(base());
        let forecasts = [live(&model, &new), offline(&base(), &new)];
        let taken = taken(&mut model, new.clone());
        assert!(!taken.is_empty() && model.is_rolled_out(), "{new}");
        for forecast in forecasts {
            assert_eq!(predicted(&forecast), taken, "{forecast}");
            assert!(
                forecast.holds.is_empty() && forecast.steps.iter().all(|step| !step.causes.is_empty()),
                "{forecast}"
            );
        }
        assert!(!live(&model, &new).differs());
    }
}

#[test]
fn a_move_for_fewer_cpus_and_a_pause_are_predicted() {
    let cpus =
        |count: &str| json!({"allowMove": true, "resources": {"limits": {"cpu": count, "memory": "1Gi"}}});
    let base = || with_rack(spec(&[("a", 2)]), 0, cpus("2"));
    for (new, hold) in [
        (with_rack(base(), 0, cpus("1")), None),
        (
            with(base(), json!({"rollout": {"pauseAfter": 1}, "scyllaArgs": "--tune=b"})),
            Some("The rollout is paused"),
        ),
    ] {
        let mut model = Model::settled(base());
        let forecasts = [live(&model, &new), offline(&base(), &new)];
        let taken = taken(&mut model, new);
        for forecast in forecasts {
            assert!(!taken.is_empty() && predicted(&forecast) == taken, "{forecast}");
            assert!(
                forecast.holds.iter().all(|said| hold.is_some_and(|hold| said.contains(hold))),
                "{forecast}"
            );
            assert_eq!(forecast.holds.len(), usize::from(hold.is_some()), "{forecast}");
        }
    }
}

#[test]
fn long_runs_of_one_step_are_predicted_as_they_are_taken() {
    let (small, large) = (spec(&[("a", 1), ("b", 2)]), spec(&[("a", 4), ("b", 3), ("c", 3)]));
    let (mut model, mut old) = (Model::settled(small.clone()), small);
    let rolled = with(large.clone(), json!({"scyllaArgs": "--tune=b"}));
    let upgraded = with(rolled.clone(), json!({"version": "2026.2.0"}));
    let shrunk =
        with(upgraded.clone(), json!({"datacenter": spec(&[("a", 1), ("b", 0), ("c", 2)])["datacenter"]}));
    for new in [large, rolled, upgraded, shrunk] {
        let forecast = offline(&std::mem::replace(&mut old, new.clone()), &new);
        assert_eq!(predicted(&forecast), taken(&mut model, new), "{forecast}");
        assert!(
            forecast.holds.is_empty() && forecast.steps.iter().all(|step| !step.causes.is_empty()),
            "{forecast}"
        );
        assert!(forecast.steps.iter().all(|step| step.action != Verb::Start), "{forecast}");
    }
}

#[test]
fn a_new_cluster_and_a_replacement_are_predicted_too() {
    let new = spec(&[("a", 2), ("b", 1)]);
    let mut model = Model::with(new.clone());
    model.ring.replication_factor = 2;
    let store = std::mem::take(&mut model.store);
    let forecast = live(&model, &new);
    model.store = store;
    assert!(forecast.is_new);
    assert_eq!(predicted(&forecast), taken(&mut model, new.clone()));

    model.label("db-dc-a-1", scylla_api::labels::REPLACE, true);
    let forecast = live(&model, &new);
    let cause = "the label scylla/replace";
    assert_eq!(
        lines(&forecast),
        [format!("delete-volume data-db-dc-a-1 < {cause}"), format!("replace db-dc-a-1 < {cause}")]
    );
    assert_eq!(predicted(&forecast), taken(&mut model, new));
}

#[test]
fn each_step_names_only_the_fields_that_cause_it() {
    let old = spec(&[("a", 1), ("b", 1)]);
    let changes = json!({"podDisruptionBudget": {"maxUnavailable": 2}, "automaticOrphanedNodeCleanup": true});
    let new = with_rack(with(old.clone(), changes), 1, json!({"priorityClassName": "high"}));
    let new = with_rack(new, 0, json!({"storage": {"capacity": "2Gi"}}));
    assert_eq!(
        lines(&offline(&old, &new)),
        [
            "update PodDisruptionBudget db < spec.podDisruptionBudget",
            "update StatefulSet db-dc-b < spec.datacenter.racks[1].priorityClassName",
            "restart db-dc-b-0 < spec.datacenter.racks[1].priorityClassName",
            "grow-volume data-db-dc-a-0 < spec.datacenter.racks[0].storage",
            "recreate StatefulSet db-dc-a < spec.datacenter.racks[0].storage",
        ]
    );
}

#[test]
fn another_spelling_is_no_change() {
    let old = with(spec(&[("a", 1), ("b", 1)]), json!({"scyllaArgs": "--tune b"}));
    let new = with(
        spec(&[("b", 1), ("a", 1)]),
        json!({"scyllaArgs": "--tune=b", "paused": false, "agentVersion": "latest"}),
    );
    let new = with_rack(new, 0, json!({"resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}}));
    assert_eq!(offline(&old, &new).to_string(), "ScyllaCluster db\n\nNo changes.");
}

#[test]
fn destructive_steps_stand_out() {
    let backup = |name: &str, keep: u32| json!({"name": name, "location": ["s3:b"], "cron": "@daily", "retention": keep});
    let old = with(
        spec(&[("a", 2)]),
        json!({"backups": [backup("gone", 3), backup("same", 3), backup("edited", 3)]}),
    );
    let new = with(
        spec(&[("a", 1)]),
        json!({"backups": [backup("same", 3), backup("edited", 7), backup("new", 3)]}),
    );
    let expected = "\
ScyllaCluster db
  spec.backups changes
  spec.datacenter.racks[0].members: 2 -> 1

  1. update-task    backup edited      spec.backups[1]
  2. create-task    backup new         spec.backups[2]
! 3. DELETE-TASK    backup gone        spec.backups
! 4. LEAVE          db-dc-a-1          spec.datacenter.racks[0].members
! 5. DELETE-VOLUME  data-db-dc-a-1     spec.datacenter.racks[0].members
  6. delete         Service db-dc-a-1  spec.datacenter.racks[0].members

Assumed: Every keyspace has enough members left for its replicas.
Assumed: The members that stay have room for the data.
6 steps, 3 DESTRUCTIVE (marked !).";
    assert_eq!(offline(&old, &new).to_string(), expected);
}

#[test]
fn what_would_hold_an_edit_up_is_said() {
    let old = spec(&[("a", 1)]);
    for (changes, words) in [
        (json!({"version": "2025.1.0"}), "can't be downgraded"),
        (json!({"paused": true, "version": "2026.1.4"}), "paused"),
        (
            json!({"podDisruptionBudget": {"maxUnavailable": 0}, "scyllaArgs": "--tune"}),
            "allows no disruption",
        ),
        (spec(&[("a", 0)]), "last member"),
    ] {
        let forecast = offline(&old, &with(old.clone(), changes));
        assert!(forecast.holds.iter().any(|hold| hold.contains(words)), "{forecast}");
        assert!(
            !forecast.steps.iter().any(|step| matches!(step.action, Verb::Restart | Verb::DeleteVolume)),
            "{forecast}"
        );
    }
}

#[test]
fn stopping_and_starting_name_each_member() {
    let (running, stopped) = (spec(&[("a", 2)]), with(spec(&[("a", 2)]), json!({"stopped": true})));
    assert_eq!(
        lines(&offline(&running, &stopped)),
        ["stop db-dc-a-0 < spec.stopped", "stop db-dc-a-1 < spec.stopped"]
    );
    assert_eq!(
        lines(&offline(&stopped, &running)),
        ["start db-dc-a-0 < spec.stopped", "start db-dc-a-1 < spec.stopped"]
    );
}

#[test]
fn a_config_beside_the_cluster_counts_and_is_not_shown() {
    let given = |file: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "stringData": {"scylla-manager-agent.yaml": file}});
        files(&with_rack(spec(&[("a", 1), ("b", 1)]), 1, json!({"scyllaAgentConfig": "mine"})), &[secret])
    };
    let forecast = between(&given("s3: {key: old}"), &given("s3: {key: hunter2}"));
    assert_eq!(lines(&forecast).last().unwrap(), "restart db-dc-b-0 < Secret mine");
    assert_eq!(predicted(&forecast).len(), 1);
    assert!(!format!("{forecast}{}", json!(forecast)).contains("hunter2"));
    assert_eq!(predicted(&between(&given("s3: {key: old}"), &given("# note\r\ns3:\r\n  key: old\r\n"))), []);
}

#[test]
fn a_field_that_no_manifest_set_outlasts_the_apply() {
    let applied = with(spec(&[("a", 1)]), json!({"scyllaArgs": "--tune"}));
    let mut model = Model::settled(with(
        applied.clone(),
        json!({"forceRedeploymentReason": "by hand", "agentVersion": "3.9"}),
    ));
    let cluster = std::rc::Rc::make_mut(model.store.cluster.as_mut().unwrap());
    cluster["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        json!({"spec": applied}).to_string().into();
    let unchanged = live(&model, &applied);
    assert!(
        !unchanged.differs() && unchanged.assumptions[0].starts_with("spec.agentVersion stays"),
        "{unchanged}"
    );
    assert_eq!(
        lines(&live(&model, &spec(&[("a", 1)]))).last().unwrap(),
        "restart db-dc-a-0 < spec.scyllaArgs"
    );
}

#[test]
fn a_placement_is_held_against_the_volumes_or_assumed_to_suit_them() {
    let rule = json!({"key": "zone", "operator": "In", "values": ["new"]});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
    let placement = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    let old = files(&spec(&[("a", 1)]), &[]);
    let new = files(&with_rack(spec(&[("a", 1)]), 0, json!({"placement": placement})), &[]);
    let home = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]});
    let volumes = [
        json!({"metadata": {"name": "db-dc-a-0"}, "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [home]}}}}),
    ];
    let with_node = |name: &str| {
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        let mut present = Present::settled(&old.clusters()[0], &old, now).unwrap();
        present.add_machines(&volumes, &[json!({"metadata": {"name": name, "labels": {"zone": "old"}}})]);
        forecast(&new.clusters()[0], &new, present, now).unwrap().to_string()
    };
    let held = with_node("n");
    assert!(held.contains("bound to Node n, which") && !held.contains("suit the placement"), "{held}");
    for unknown in [with_node("another"), between(&old, &new).to_string()] {
        assert!(unknown.contains("Assumed: The volumes suit") && !unknown.contains("Held"), "{unknown}");
    }
}

#[test]
fn a_pause_hides_no_destructive_step() {
    let backups = json!({"backups": [{"name": "daily", "location": ["s3:b"], "cron": "@daily"}]});
    let (running, paused) = (spec(&[("a", 4)]), with(spec(&[("a", 3)]), json!({"paused": true})));
    let forecast = offline(&with(running.clone(), backups), &paused);
    assert!(
        forecast.holds.contains(&"Once the cluster runs again: delete-task backup daily.".to_owned()),
        "{forecast}"
    );

    let mut model = Model::settled(running);
    model.edit(paused);
    assert_eq!(lines(&live(&model, &spec(&[("a", 3)])))[0], "leave db-dc-a-3 < spec.paused");
}

#[test]
fn other_datacenters_count_towards_the_majority() {
    let mut model = Model::settled(spec(&[("a", 2)]));
    model.label("db-dc-a-1", scylla_api::labels::REPLACE, true);
    assert_eq!(predicted(&live(&model, &spec(&[("a", 2)]))), []);
    let joined = live(&model, &with(spec(&[("a", 2)]), json!({"externalSeeds": ["10.0.0.1"]})));
    assert_eq!(predicted(&joined)[0], (Verb::DeleteVolume, "data-db-dc-a-1".to_owned()));
}

#[test]
fn objects_without_our_labels_are_found_by_name() {
    let record = json!({scylla_api::labels::HOST_ID: "h"});
    let claim = json!({"metadata": {"name": "data-db-dc-a-0", "annotations": record}, "spec": {"volumeName": "v", "resources": {"requests": {"storage": "1Gi"}}}});
    let (service, new) = (json!({"metadata": {"name": "db-client"}}), files(&spec(&[("a", 1)]), &[]));
    let [restored, colliding] =
        [(Kind::PersistentVolumeClaim, claim), (Kind::Service, service)].map(|(kind, object)| {
            let mut present = Present::live(None, Vec::new());
            present.add_other(kind, object);
            forecast(&new.clusters()[0], &new, present, Model::default().now.time()).unwrap()
        });
    assert!(
        predicted(&restored).is_empty() && lines(&restored).contains(&"start db-dc-a-0 < spec".to_owned()),
        "{restored}"
    );
    assert!(colliding.steps.is_empty() && colliding.holds[0].contains("Service db-client"), "{colliding}");
}

#[test]
fn a_password_among_the_flags_is_not_shown() {
    let forecast = offline(
        &spec(&[("a", 1)]),
        &with(spec(&[("a", 1)]), json!({"scyllaArgs": "--ldap-bind-passwd a,b"})),
    );
    assert_eq!(forecast.changes[0].to, "--ldap-bind-passwd=<hidden>");
}

#[test]
fn only_a_weaker_value_lowers_security() {
    let lowered = |old: &str, new: &str, flags: &str| {
        let side = |file: &str, flags: &str| {
            let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "scylla-config"}, "data": {"scylla.yaml": file}});
            files(&with(spec(&[("a", 1)]), json!({"scyllaArgs": flags})), &[config])
        };
        let settings = between(&side(old, ""), &side(new, flags)).settings.into_iter();
        Vec::from_iter(settings.filter(|setting| setting.lowers_security).map(|setting| setting.name))
    };
    for (strong, weak, name) in [
        ("authenticator: PasswordAuthenticator", "", "authenticator"),
        (
            "authorizer: CassandraAuthorizer",
            "authorizer: com.scylladb.auth.TransitionalAuthorizer",
            "authorizer",
        ),
        (
            "server_encryption_options: {internode_encryption: all}",
            "server_encryption_options: {internode_encryption: dc}",
            "server_encryption_options.internode_encryption",
        ),
        ("", "client_encryption_options: {enabled: 'no'}", "client_encryption_options.enabled"),
        (
            "",
            "client_encryption_options: {certificate: own}",
            "client_encryption_options.require_client_auth",
        ),
        ("native_transport_port: 0", "", "native_transport_port"),
        ("", "audit_categories: AUTH, DCL", "audit_categories"),
        ("audit_keyspaces: shop", "", "audit_keyspaces"),
    ] {
        assert_eq!([lowered(strong, weak, ""), lowered(weak, strong, "")], [vec![name], vec![]]);
    }
    let file = "authenticator: PasswordAuthenticator";
    assert_eq!(lowered(file, file, "--authenticator=AllowAllAuthenticator"), ["authenticator"]);
}
