//! A NodeConfig's status, its tuning, and a member's wait for both.

use std::sync::Arc;
use std::time::Duration;

use reconcile_core::Action;
use reconcile_core::scylla::OperatorConfig;
use reconcile_core::scylla::node_config::host::tuning::{self, Machine};
use reconcile_core::scylla::node_config::host::{Member, Volume};
use reconcile_core::scylla::node_config::{self, DaemonPod, DaemonSet, NodeConfig, NodeWait, World};
use scylla_protocol::node_report::Part;
use serde_json::{Value, json};

fn world(spec: Value, status: Value) -> World {
    let config =
        json!({"metadata": {"name": "pool", "uid": "u", "generation": 1}, "spec": spec, "status": status});
    World {
        config: NodeConfig::from_json(&config).into(),
        daemon_set: None,
        pods: Vec::new(),
        operator_config: OperatorConfig::read(&Value::Null, ""),
        daemon_image: "daemon".into(),
        now: "2027-01-01T00:00:00Z".parse().unwrap(),
    }
}

/// A Pod of the world's DaemonSet that runs, and has this report for each part.
fn pod(world: &World, node: &str, report: &Value) -> DaemonPod {
    let Action::Create(manifest) = node_config::plan(world).steps.remove(0).action else {
        panic!("it exists")
    };
    let mut pod = manifest.body["spec"]["template"].clone();
    for part in Part::ALL {
        pod["metadata"]["annotations"]
            .get_mut(part.annotation())
            .into_iter()
            .for_each(|own| *own = report.to_string().into());
    }
    (pod["spec"]["nodeName"], pod["status"]) =
        (node.into(), json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    DaemonPod::read(&pod)
}

fn status_of_pool(spec: Value, report: impl Fn(usize) -> Value) -> Value {
    let mut world = world(spec, Value::Null);
    let name = |index| format!("ip-10-0-{index}-1.eu-central-1.compute.internal");
    world.pods = (0..500).map(|index| Arc::new(pod(&world, &name(index), &report(index)))).collect();
    world.daemon_set = Some(DaemonSet::read(&json!({"status": {"desiredNumberScheduled": 500}})).into());
    node_config::report(&world, &Default::default(), Vec::new()).status.unwrap()
}

#[test]
fn the_status_of_500_nodes_is_small_and_no_members_restart_changes_it() {
    let well = |member: &'static str| {
        status_of_pool(json!({}), move |_| json!({"bootId": "b", "members": [member]}))
    };
    assert_eq!(well("before"), well("after"));
    assert!(well("")["readyNodes"] == 500 && well("").to_string().len() < 4_000, "{:#}", well(""));

    let failing = status_of_pool(
        json!({}),
        |index| json!({"bootId": "b", "problems": [format!("Disk {} is broken.", index % 50)]}),
    );
    let text = failing.to_string();
    assert!(
        failing["readyNodes"] == 0 && text.contains("and 7 more: Disk 0 is broken.") && text.len() < 12_000,
        "{failing:#}"
    );
}

#[test]
fn a_node_config_that_picks_no_node_is_not_ready() {
    let mut world = world(json!({}), Value::Null);
    world.daemon_set = Some(DaemonSet::read(&json!({"status": {"desiredNumberScheduled": 0}})).into());
    let status = node_config::report(&world, &Default::default(), Vec::new()).status.unwrap();
    let ready = status["conditions"].as_array().unwrap().iter().find(|own| own["type"] == "Ready").unwrap();
    assert_eq!((&ready["status"], &ready["reason"]), (&json!("False"), &json!("NoNodes")));
}

#[test]
fn a_dry_run_shows_the_node_that_differs_first() {
    let status = status_of_pool(
        json!({"dryRun": true}),
        |index| json!({"bootId": "b", "steps": [if index == 77 { "odd" } else { "usual" }]}),
    );
    assert_eq!(
        (&status["dryRun"][0]["steps"][0], &status["dryRun"][1]["count"]),
        (&json!("odd"), &json!(499))
    );
    assert!(status["readyNodes"] == 0 && status.to_string().len() < 6_000, "{status:#}");
}

#[test]
fn nothing_is_made_and_no_member_of_the_go_operators_is_held_up_while_that_one_manages_it() {
    let condition = json!({"type": "DaemonSetControllerProgressing", "status": "False", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let world = world(json!({}), json!({"conditions": [condition]}));
    let plan = node_config::plan(&world);
    assert!(plan.steps.is_empty() && plan.problems[0].reason == "ControlledByGoOperator");
    assert!(node_config::report(&world, &plan, Vec::new()).status.unwrap()["nodeStatuses"].is_null());
}

#[test]
fn a_member_waits_for_a_report_on_this_boot_and_this_container() {
    let waits = |spec: Value, report: Value| {
        let daemons = [pod(&world(spec, Value::Null), "n", &report)];
        NodeWait::default().awaited(&daemons, "now", "me", Duration::ZERO)
    };
    assert_eq!(waits(json!({}), json!({"bootId": "now", "members": ["me"]})), None);
    assert_eq!(waits(json!({"dryRun": true}), json!({})), None);
    for report in [
        json!({}),
        json!({"bootId": "earlier", "members": ["me"], "problems": ["That is past."]}),
        json!({"bootId": "now", "members": ["my predecessor"]}),
        json!({"bootId": "now", "members": ["me"], "doing": "Format it."}),
    ] {
        let words = "it waits for its Node's disks, by NodeConfig pool";
        assert_eq!(waits(json!({}), report), Some(node_config::Unprepared::Pending(words.into())));
    }
    let failed = waits(json!({}), json!({"bootId": "now", "members": ["me"], "problems": ["It is broken."]}));
    let words = "the set-up of its Node has failed, by NodeConfig pool: It is broken";
    assert_eq!(failed, Some(node_config::Unprepared::Failed(words.into())));
}

#[test]
fn a_member_goes_on_waiting_while_its_daemon_is_replaced() {
    let daemon = |report: Value| [pod(&world(json!({}), Value::Null), "n", &report)];
    let mut wait = NodeWait::default();
    let mut waits = |daemons: &[DaemonPod], seconds| {
        wait.awaited(daemons, "now", "me", Duration::from_secs(seconds)).is_some()
    };
    assert!(!waits(&[], 0));
    assert!(waits(&daemon(json!({"bootId": "now", "problems": ["It is broken."]})), 500));
    assert!(waits(&[], 501));
    assert!(!waits(&daemon(json!({"bootId": "now", "members": ["me"]})), 502));
    assert!(!waits(&[], 700), "the NodeConfig is deleted");
}

#[test]
fn interrupts_go_to_the_cpus_that_no_pinned_member_has() {
    let member = |cpus: std::ops::Range<u32>, cpu_count, is_guaranteed| Member {
        is_guaranteed,
        cpu_count,
        cpus: cpus.collect(),
        volume: Volume { device: "9:127".into(), ..Volume::default() },
        ..Member::default()
    };
    let mut machine = Machine {
        cpus: (0..40).collect(),
        shared_cpus: (0..39).collect(),
        cards: ["eth0".into()].into(),
        disks: [("9:127".into(), vec!["nvme0n1".into(), "nvme1n1".into()])].into(),
        members: vec![member(0..40, 40, true), member(0..40, 4, true), member(0..2, 2, false)],
        ..Machine::default()
    };
    assert_eq!((tuning::plan(&machine).steps.len(), machine.remarks().len()), (1, 1));

    machine.members = vec![member(2..30, 28, true), member(30..38, 8, true)];
    let steps = tuning::plan(&machine).steps;
    let flags =
        "--irq-cpu-mask=0x00000040,0x00000003 --tune=net --nic=eth0 --tune=disks --dev=nvme0n1 --dev=nvme1n1";
    assert_eq!(steps[1].action, tuning::Action::Perftune(flags.split(' ').map(String::from).collect()));
    machine.taken.extend(steps.into_iter().map(|step| (step.group.into(), step.action)));
    assert!(tuning::plan(&machine).is_at_rest());
}
