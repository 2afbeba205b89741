//! Recovery from a lost Raft majority.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use scylla_protocol::RecoveryRequest;
use serde_json::json;
use simulator::{Mishaps, Model};

use crate::datacenters::beside;
use crate::leaving::{assert_whole, count, ring_of, run_until};
use crate::replacing::lose_node;

const NEW_GROUP: &str = "founds a new Raft group";
const LOST: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];

/// The first members, which are the voters, die at once.
fn without_majority(members: i32, lost: i32, kill: fn(&mut Model, &str)) -> Model {
    let mut model = ring_of(members, members as usize);
    (0..lost).for_each(|ordinal| kill(&mut model, &format!("db-dc-a-{ordinal}")));
    model.settle();
    model
}

fn power_off(model: &mut Model, member: &str) {
    model.power_off(member).unwrap();
}

#[track_caller]
fn assert_over(model: &Model) {
    assert_whole(model);
    for name in model.store.names(Kind::Service) {
        let service = model.store.get(Kind::Service, &name).unwrap();
        assert!(service["metadata"]["annotations"][labels::RECOVERY].is_null(), "{service:#}");
    }
}

#[test]
fn it_is_never_automatic_and_the_status_names_the_command() {
    let mut model = without_majority(3, 2, lose_node);
    model.set("automaticOrphanedNodeCleanup", true);
    model.settle();
    model.wait(7000);
    model.assert_says("Degraded", &["MajorityLost", "`kubectl scylla -n ns recover db`"]);
    assert_eq!([count(&model, NEW_GROUP), count(&model, "Deleted PersistentVolumeClaim")], [0, 0]);
    model.recover().unwrap();
    model.settle();
    assert_over(&model);
}

#[test]
fn it_ends_whole_whatever_is_killed_along_the_way() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (members, lost) = rng.choice([(2, 1), (3, 2), (5, 3)]).unwrap();
        let mut model =
            without_majority(members, lost, rng.choice([lose_node as fn(&mut _, &_), power_off]).unwrap());
        model.ring.has_tablets = rng.bool();
        model.recover().unwrap();
        model.reconcile(None, Mishaps::default());
        let mut stale = None;
        for _ in 0..rng.usize(..120) {
            let member = format!("db-dc-a-{}", rng.i32(lost..members));
            match rng.u8(..16) {
                0 => _ = model.crash_container(&member),
                1 => model.delete_pod(&member),
                2 => stale = Some(model.cache()),
                3..9 => {
                    let (ends_after, is_overtaken) = (Some(rng.usize(1..3)), rng.bool());
                    let silent = if rng.u8(..5) == 0 { rng.u8(..) } else { 0 };
                    model.reconcile(
                        stale.take(),
                        Mishaps { ends_after, is_overtaken, silent, ..Mishaps::default() },
                    );
                }
                _ => model.step_world(),
            }
        }
        model.wait(700);
        model.restore_machines();
        (0..4).for_each(|_| model.wait(700));
        assert_over(&model);
        assert_eq!(count(&model, NEW_GROUP), 1, "seed {seed}");
    }
}

#[test]
fn the_member_with_the_most_of_the_log_founds_the_new_group() {
    for (behind, leader) in [(3, "h4 founds"), (4, "h3 founds")] {
        let mut model = ring_of(5, 5);
        let behind = format!("db-dc-a-{behind}");
        power_off(&mut model, &behind);
        model.step_world();
        model.commit_to_raft();
        (0..3).for_each(|ordinal| lose_node(&mut model, &format!("db-dc-a-{ordinal}")));
        model.restore_machines();
        model.settle();
        model.recover().unwrap();
        model.settle();
        assert_over(&model);
        assert_eq!(count(&model, leader), 1);
    }
}

#[test]
fn it_is_refused_while_there_is_a_quorum_and_a_request_does_not_lie_in_wait() {
    assert!(without_majority(3, 1, lose_node).recover().unwrap_err().contains("has a Raft quorum"));
    assert!(ring_of(3, 3).recover().unwrap_err().contains("has a Raft quorum"));

    let mut model = without_majority(3, 2, power_off);
    model.recover().unwrap();
    model.restore_machines();
    (0..9).for_each(|_| model.step_world());
    model.settle();
    assert_over(&model);
    assert_eq!(count(&model, "is refused: the ring has a Raft quorum"), 1);
    LOST.into_iter().for_each(|member| power_off(&mut model, member));
    model.wait(700);
    assert_eq!([count(&model, NEW_GROUP), count(&model, "Deleted")], [0, 0]);
}

#[test]
fn a_request_does_not_cover_a_host_that_the_person_was_not_told_of() {
    let mut model = without_majority(5, 3, power_off);
    model.recover().unwrap();
    power_off(&mut model, "db-dc-a-4");
    model.step_world();
    model.settle();
    assert_eq!([count(&model, "other hosts are lost than were named"), count(&model, NEW_GROUP)], [1, 0]);
}

#[test]
fn lost_members_that_come_back_stay_down_unless_it_is_called_off_in_time() {
    let mut model = without_majority(3, 2, power_off);
    model.recover().unwrap();
    run_until(&mut model, "to restart");
    let mut called_off = model.clone();

    model.restore_machines();
    model.settle();
    assert_over(&model);
    assert_eq!([count(&model, NEW_GROUP), count(&model, "Deleted PersistentVolumeClaim")], [1, 2]);

    called_off.reconcile(None, Mishaps::default());
    called_off.assert_says("Progressing", &["Nothing is given up yet", "recover db --cancel`"]);
    let mut too_late = called_off.clone();
    run_until(&mut too_late, "to found a new group");
    too_late.ask_about_recovery("db-dc-a-2", &RecoveryRequest::Cancel);
    too_late.restore_machines();
    too_late.settle();
    assert_over(&too_late);
    assert_eq!([count(&too_late, "too late to call it off"), count(&too_late, NEW_GROUP)], [1, 1]);

    called_off.ask_about_recovery("db-dc-a-2", &RecoveryRequest::Cancel);
    called_off.settle();
    called_off.restore_machines();
    called_off.settle();
    assert_over(&called_off);
    assert_eq!([count(&called_off, NEW_GROUP), count(&called_off, "Deleted")], [0, 0]);
}

#[test]
fn a_survivor_that_dies_half_way_is_given_up_too() {
    for (moment, victim) in [("to restart", 3), (NEW_GROUP, 3), (NEW_GROUP, 4)] {
        let mut model = without_majority(5, 3, lose_node);
        model.recover().unwrap();
        run_until(&mut model, moment);
        let victim = format!("db-dc-a-{victim}");
        lose_node(&mut model, &victim);
        model.wait(700);
        model.assert_says("Progressing", &[&format!("member {victim} must be up")]);
        if model.recover().is_ok() {
            model.settle();
            assert_eq!(count(&model, "may only be restarting for the recovery"), 1);
        }
        model.label(&victim, labels::REPLACE, true);
        model.settle();
        _ = model.recover();
        model.wait(700);
        assert_over(&model);
    }
}

#[test]
fn a_lost_datacenter_is_removed_and_one_that_lives_is_never_left_out() {
    let mut model = beside(5, 2);
    model.ring.foreign = vec![true, false, false, false, false];
    model.settle();
    assert!(model.recover().unwrap_err().contains("up in another datacenter"));
    model.ring.foreign.fill(false);
    model.settle();
    model.assert_says("Degraded", &["DatacenterDown", "recover db"]);
    model.recover().unwrap();
    model.settle();
    assert_over(&model);
    assert_eq!((model.ring.foreign.len(), count(&model, "Deleted")), (0, 0));
}

#[test]
fn a_sidecar_that_cannot_take_part_is_named_before_anything_begins() {
    let mut model = without_majority(3, 2, lose_node);
    let as_released = json!({"canRecover": null, "hasQuorum": null, "topology": null});
    model.view_overrides.insert("db-dc-a-2".into(), Ok(as_released));
    assert!(model.recover().unwrap_err().contains("the sidecar of member db-dc-a-2 is too old"));
}

#[test]
fn a_second_request_leaves_no_survivor_behind_whenever_it_comes() {
    for turns in 0..40 {
        let mut model = without_majority(5, 3, lose_node);
        model.recover().unwrap();
        for _ in 0..turns {
            model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
            model.step_world();
        }
        model.ask_about_recovery(
            "db-dc-a-3",
            &RecoveryRequest::Without(["h0", "h1", "h2"].map(Into::into).into()),
        );
        model.settle();
        assert_over(&model);
    }
}

#[test]
fn a_member_that_the_dead_founder_had_yet_to_let_in_is_replaced() {
    let mut model = ring_of(8, 8);
    (0..4).for_each(|ordinal| lose_node(&mut model, &format!("db-dc-a-{ordinal}")));
    model.settle();
    model.recover().unwrap();
    (0..2).for_each(|_| run_until(&mut model, "to join the new Raft group"));
    (0..9).for_each(|_| model.step_world());
    lose_node(&mut model, "db-dc-a-7");
    for member in ["db-dc-a-7", "db-dc-a-4"] {
        model.wait(700);
        model.assert_says("Progressing", &[&format!("label service {member} scylla/replace=")]);
        model.label(member, labels::REPLACE, true);
    }
    model.wait(700);
    assert_over(&model);
}

#[test]
fn a_second_try_cannot_be_called_off_while_the_members_are_in_two_groups() {
    let mut model = beside(5, 3);
    model.ring.foreign.fill(false);
    model.settle();
    model.recover().unwrap();
    run_until(&mut model, "to join the new Raft group");
    (0..9).for_each(|_| model.step_world());
    power_off(&mut model, "db-dc-a-2");
    model.label("db-dc-a-2", labels::REPLACE, true);
    model.wait(700);
    model.recover().unwrap();
    run_until(&mut model, "The request about a recovery is taken up");
    model.ask_about_recovery("db-dc-a-0", &RecoveryRequest::Cancel);
    model.restore_machines();
    (0..2).for_each(|_| model.wait(700));
    assert_eq!(count(&model, "too late to call it off"), 1);
    assert_over(&model);
}

#[test]
fn a_majority_that_is_lost_again_before_the_replacements_is_recovered_again() {
    let mut model = without_majority(4, 2, lose_node);
    model.recover().unwrap();
    run_until(&mut model, "to join the new Raft group");
    (0..9).for_each(|_| model.step_world());
    lose_node(&mut model, "db-dc-a-3");
    model.wait(700);
    model.recover().unwrap();
    model.wait(700);
    assert_eq!([count(&model, "is refused"), count(&model, NEW_GROUP)], [0, 2]);
    assert_over(&model);
}
