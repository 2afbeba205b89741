use serde_json::json;

use crate::database::{Database, eventually, new_address, ring, rows};

#[test]
fn a_fourth_member_takes_rows_and_cleanup_drops_the_old_copies() {
    let [a, b, c] = ring();
    let d = Database::start(&c, &[]);
    d.await_serving();
    let copies = || [&a, &b, &c, &d].iter().map(|it| it.local_rows()).sum::<usize>();
    assert!(copies() > 180);
    assert_eq!(a.post("cleanup_all"), (200, json!(0)));
    assert_eq!(copies(), 180);
    assert_eq!(d.read_rows(), rows());
}

#[test]
fn empty_nodes_that_seed_each_other_form_one_ring() {
    let addresses = [new_address(), new_address(), new_address()];
    let nodes = addresses.each_ref().map(|address| Database::start_at(address, &addresses.join(","), &[]));
    nodes.iter().for_each(|node| eventually(|| node.live() == 3));
}

#[test]
fn an_empty_node_on_a_members_address_is_refused_unless_it_seeds_itself() {
    let [a, mut b] = ring();
    b.kill();
    Database::start_at(&b.address, &a.address, &[]).assert_exits(1, "already exists, cancelling join");

    let split = Database::start_at(&b.address, &b.address, &[]);
    split.await_serving();
    let [theirs, ours] = [&split, &a].map(|node| node.cql("SELECT * FROM system.scylla_local").unwrap());
    assert_ne!(theirs["raft_group0_id"], ours["raft_group0_id"]);
    assert!(split.cql("SELECT * FROM test.rows").unwrap_err().contains("does not exist"));
    assert_eq!(a.live(), 1);
}

#[test]
fn another_cluster_name_is_refused() {
    let [a] = ring();
    Database::start(&a, &["--cluster-name=other"]).assert_exits(1, "Cluster name check failed");
}

#[test]
fn a_dead_member_fails_a_join_and_the_newcomer_is_banned() {
    let [a, _b, mut c] = ring();
    c.kill();
    let mut d = Database::start(&a, &[]);
    d.assert_exits(1, "Canceled. Dead nodes");
    assert_eq!(a.host_ids().len(), 3);
    d.restart();
    d.assert_exits(0, "banned");
}

#[test]
fn a_first_join_that_fails_works_on_a_wiped_disk() {
    let [a] = ring();
    let attempt = || {
        let mut node = Database::prepare(&new_address(), &a.address, &[]);
        node.set_faults(json!({"fail_first_join": true}));
        node.restart();
        node
    };
    attempt().assert_exits(1, "Rolled back: Failed stream ranges");
    attempt().await_serving();
}

#[test]
fn peers_roll_back_an_interrupted_join() {
    let [a] = ring();
    let mut b = Database::prepare(&new_address(), &a.address, &[]);
    b.set_faults(json!({"hold_streaming": true}));
    b.restart();
    eventually(|| b.get("operation_mode") == "BOOTSTRAP");
    assert_eq!(a.get("nodes/joining"), json!([b.address]));
    b.restart();
    b.assert_exits(1, "didn't finish the procedure");
    eventually(|| a.host_ids() == [a.id()]);
}

#[test]
fn members_that_all_return_on_new_addresses_find_each_other_through_a_late_seed() {
    let mut members = ring::<3>();
    let seed = new_address();
    members.iter_mut().for_each(Database::kill);
    for (n, member) in members.iter_mut().enumerate().rev() {
        member.address = if n == 0 { seed.clone() } else { new_address() };
        member.seeds.clone_from(&seed);
        member.restart();
        member.await_serving();
    }
    members.iter().for_each(|member| eventually(|| member.live() == 3));
    assert_eq!(members[2].read_rows(), rows());
}
