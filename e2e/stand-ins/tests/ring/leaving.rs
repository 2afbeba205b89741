use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use serde_json::json;

use crate::database::{Database, eventually, new_address, ring, rows};

fn replacing(id: &str) -> String {
    format!("--replace-node-first-boot={id}")
}

fn kill(member: &mut Database, witness: &Database) -> String {
    let (id, live) = (member.id(), witness.live());
    member.kill();
    eventually(|| witness.live() < live);
    id
}

#[test]
fn decommission_hands_over_single_copies_and_is_final() {
    let [a, mut b] = ring();
    a.keep_one_replica();
    assert_eq!(b.post("decommission").0, 200);
    assert_eq!(b.get("operation_mode"), "DECOMMISSIONED");
    assert_eq!((a.host_ids(), a.read_rows()), (vec![a.id()], rows()));
    b.assert_refuses("decommission", "Node in DECOMMISSIONED state; wait for status");
    a.assert_refuses("decommission", "Cannot decommission last node");
    b.restart();
    b.assert_exits(1, "This node was decommissioned");
}

#[test]
fn decommission_outlives_its_client_holds_the_lock_and_keeps_late_writes() {
    let [a, b] = ring();
    a.keep_one_replica();
    b.set_faults(json!({"hold_streaming": true}));
    let mut client = TcpStream::connect((&*b.address, 10000)).unwrap();
    client.write_all(b"POST /storage_service/decommission HTTP/1.1\r\nHost: b\r\n\r\n").unwrap();
    eventually(|| a.get("nodes/leaving") == json!([b.address]));
    drop(client);
    b.assert_refuses("drain", "Operation decommission is in progress, try again");
    a.write_rows(&json!({"late": "write"}));
    b.set_faults(json!({}));
    eventually(|| b.get("operation_mode") == "DECOMMISSIONED");
    assert_eq!(a.read_rows().as_object().unwrap().len(), 61);
}

#[test]
fn requests_that_are_under_way_when_a_member_leaves_succeed() {
    // Not every round has a request at the very moment.
    for _ in 0..5 {
        let [a, b] = ring();
        a.keep_one_replica();
        std::thread::scope(|scope| {
            let leaving = Arc::new(scope.spawn(|| assert_eq!(b.post("decommission").0, 200)));
            for client in 0..8 {
                let (a, leaving) = (&a, leaving.clone());
                scope.spawn(move || {
                    while !leaving.is_finished() {
                        match client % 2 {
                            0 => assert_eq!(a.read_rows(), rows()),
                            _ => a.write_rows(&rows()),
                        }
                    }
                });
            }
        });
    }
}

#[test]
fn failed_streaming_leaves_the_mode_stuck_until_a_restart() {
    let [a, mut b] = ring();
    b.set_faults(json!({"fail_next_stream": true}));
    b.assert_refuses("decommission", "Rolled back: Failed stream ranges");
    assert_eq!(a.get("nodes/leaving"), json!([]));
    b.assert_refuses("decommission", "Node in LEAVING state");
    b.restart();
    b.await_serving();
    assert_eq!(b.post("decommission").0, 200);
}

#[test]
fn a_decommission_whose_node_dies_is_rolled_back() {
    let [a, _b, mut c] = ring();
    c.set_faults(json!({"hold_streaming": true}));
    let mut client = TcpStream::connect((&*c.address, 10000)).unwrap();
    client.write_all(b"POST /storage_service/decommission HTTP/1.1\r\nHost: c\r\n\r\n").unwrap();
    eventually(|| a.get("nodes/leaving") == json!([c.address]));
    c.kill();
    eventually(|| a.get("nodes/leaving") == json!([]));
    c.restart();
    eventually(|| a.live() == 3);
}

#[test]
fn tablets_or_a_peer_seen_as_down_refuse_a_decommission() {
    let [a, b, c] = ring();
    a.create_keyspace("spread", 3, true);
    c.assert_refuses("decommission", "Unable to find new replica for tablet");
    a.set_faults(json!({"see_down": [b.id()]}));
    c.assert_refuses("decommission", "Decommission failed. See earlier errors (Canceled. Dead nodes:");
    assert_eq!(c.get("operation_mode"), "NORMAL");
}

#[test]
fn a_replacement_gets_a_new_id_with_the_old_tokens_and_rows() {
    let [a, _b, mut c] = ring();
    Database::start(&a, &[&replacing(&c.id())]).assert_exits(1, "tried to replace alive node");
    let tokens = a.get("tokens");
    let old = kill(&mut c, &a);

    let new = Database::start_at(&c.address, &a.address, &[&replacing(&old)]);
    new.await_serving();
    assert!(a.host_ids().contains(&new.id()) && !a.host_ids().contains(&old));
    assert_eq!((a.get("tokens"), new.local_rows()), (tokens, 60));

    Database::start(&a, &[&replacing(&old)]).assert_exits(1, "not found");
    c.address = new_address();
    c.restart();
    c.assert_exits(0, "banned");
}

#[test]
fn a_second_dead_member_must_be_ignored_and_is_then_banned() {
    let [a, _b, _c, mut d, mut e] = ring();
    let (first, second) = (kill(&mut d, &a), kill(&mut e, &a));
    Database::start(&a, &[&replacing(&first)]).assert_exits(1, "Canceled. Dead nodes");
    let new =
        Database::start(&a, &[&replacing(&first), &format!("--ignore-dead-nodes-for-replace={second}")]);
    new.await_serving();
    assert_eq!(a.get("nodes/excluded"), json!([second]));
    e.restart();
    e.assert_exits(0, "banned");
    assert_eq!(a.post(&format!("remove_node?host_id={second}")).0, 200);
    assert_eq!((a.host_ids().len(), a.read_rows()), (4, rows()));
}

#[test]
fn removenode_needs_a_dead_node_and_loses_rows_that_only_it_had() {
    let [a, _b, mut c] = ring();
    a.keep_one_replica();
    let route = format!("remove_node?host_id={}", c.id());
    a.assert_refuses(&route, "the node being removed is alive");
    kill(&mut c, &a);
    assert!(a.cql("SELECT * FROM test.rows").unwrap_err().contains("Cannot achieve consistency level"));
    assert_eq!(a.post(&route).0, 200);
    assert!((10..60).contains(&a.read_rows().as_object().unwrap().len()));
}

#[test]
fn one_of_two_is_no_majority() {
    let [a, mut b] = ring();
    let id = kill(&mut b, &a);
    a.set_faults(json!({"quorum_timeout_ms": 100}));
    a.assert_refuses(&format!("remove_node?host_id={id}"), "there is no raft quorum");
    b.restart();
    eventually(|| a.live() == 2);
}
