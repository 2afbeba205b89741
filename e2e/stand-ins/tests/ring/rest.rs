use serde_json::json;

use crate::database::{Database, eventually, new_address, ring};

#[test]
fn routes_register_during_boot() {
    let address = new_address();
    let mut node = Database::prepare(&address, &address, &[]);
    node.set_faults(json!({"hold_boot": true}));
    node.restart();
    eventually(|| node.get("operation_mode") == "STARTING");
    assert_eq!(node.id().len(), 36);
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
    b.restart();
    eventually(|| a.live() == 2);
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
    assert_eq!(a.get("keyspaces?type=user"), json!(["audit", "test"]));
}

#[test]
fn snapshots_outlast_a_restart() {
    let [mut a] = ring();
    a.post("snapshots?tag=kept&kn=system,test");
    a.restart();
    a.await_serving();
    let kept = a.get("snapshots")[0].take();
    assert_eq!([&kept["key"], &kept["value"][0]["ks"], &kept["value"][1]["ks"]], ["kept", "system", "test"]);
}

#[test]
fn a_member_whose_schema_lags_shows_to_its_peers_until_it_is_down() {
    let [a, mut b] = ring();
    let versions = || a.rest("GET", "/storage_proxy/schema_versions").1.as_array().unwrap().len();
    assert_eq!(versions(), 1);
    b.set_faults(json!({"schema_lags": true}));
    assert_eq!(versions(), 2);
    b.kill();
    eventually(|| versions() == 1);
}

#[test]
fn each_datacenter_has_its_own_replicas() {
    let seed = new_address();
    let [east, _second, west] =
        [(&seed, "east"), (&new_address(), "east"), (&new_address(), "west")].map(|(address, dc)| {
            let mut node =
                Database::prepare(address, &seed, &["--endpoint-snitch=GossipingPropertyFileSnitch"]);
            node.put("cassandra-rackdc.properties", &format!("dc={dc}\nrack=a"));
            node.restart();
            node.await_serving();
            node
        });
    east.create_keyspace("test", 1, false);
    for range in east.get("describe_ring/test").as_array().unwrap() {
        let endpoints = range["endpoints"].as_array().unwrap();
        assert!(endpoints.len() == 2 && endpoints.contains(&json!(west.address)), "{range}");
    }
    let datacenter = |host: &str| east.rest("GET", &format!("/snitch/datacenter?host={host}")).1;
    assert_eq!([datacenter(&west.address), datacenter("127.0.0.1")], ["west", "UNKNOWN_DC"]);
}
