use serde_json::json;

use crate::database::{Database, eventually, new_address, ring};

#[test]
fn routes_register_during_boot() {
    let address = new_address();
    let mut node = Database::prepare(&address, &address, &[]);
    node.set_faults(json!({"hold_boot": true}));
    node.restart();
    eventually(|| node.get("operation_mode") == "STARTING");
    assert_eq!(node.get("hostid/local"), node.id());
    assert_eq!(node.get("host_id")["code"], 500);
    assert_eq!(node.get("native_transport")["code"], 404);
    node.set_faults(json!({}));
    eventually(|| node.get("native_transport") == true);
}

#[test]
fn a_drained_member_is_down_until_it_restarts() {
    let [a, mut b] = ring();
    assert_eq!((b.post("drain").0, b.post("drain").0), (200, 200));
    assert_eq!((b.get("native_transport"), &b.get("host_id")["code"]), (json!(false), &json!(500)));
    eventually(|| a.live() == 1);
    b.assert_refuses("decommission", "Node in DRAINED state; wait for status");
    for drained in [true, false] {
        b.restart();
        b.await_serving();
        assert_eq!(b.state()["previous_stop_drained"], drained);
    }
    assert_eq!(b.control("GET", "/calls", &json!(null)).1["POST /storage_service/drain"], 2);
}

#[test]
fn a_snapshot_tag_is_used_once_and_an_empty_one_deletes_all() {
    let [a] = ring();
    assert_eq!((a.post("snapshots?tag=one&kn=test").0, a.post("snapshots?tag=two").0), (200, 200));
    a.assert_refuses("snapshots?tag=one&kn=test", "already exists");
    assert_eq!(a.post("snapshots?tag=three&kn=absent").0, 400);
    a.rest("DELETE", "/storage_service/snapshots?tag=two");
    assert_eq!(a.get("snapshots").as_array().unwrap().len(), 1);
    a.rest("DELETE", "/storage_service/snapshots?tag=");
    assert_eq!(a.get("snapshots"), json!([]));
}

#[test]
fn faults_break_only_the_routes_that_they_name() {
    let [a] = ring();
    a.set_faults(json!({"rest_errors": ["operation_mode"], "rest_empty": ["host_id"]}));
    assert_eq!((&a.get("operation_mode")["code"], a.get("host_id")), (&json!(500), json!([])));
    assert_eq!(a.get("keyspaces?type=user"), json!(["test"]));
}
