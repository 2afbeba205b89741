//! Seeded schedules: a few of those that `make soak` runs, and some in which the cluster is made again.

use fastrand::Rng;
use reconcile_core::scylla::Kind;
use simulator::schedule::Starts;
use simulator::{Mishaps, Model, spec};

#[test]
fn schedules_keep_every_promise_and_reach_each_kind_of_change() {
    let starts = Starts::default();
    let mut reached = std::collections::BTreeSet::new();
    for seed in 0..120 {
        let run = starts.run(seed);
        assert_eq!(run.failure, None, "`make soak SEED={seed}` replays this:\n{}", run.trace.join("\n"));
        reached.extend(run.reached);
    }
    for change in ["join", "cleanup", "decommission", "replace", "removenode", "upgrade"] {
        assert!(reached.contains(format!("{change}: finished").as_str()), "no {change}");
    }
    for state in ["rollout: broken Pod renewed", "volumes: StatefulSet made again", "stop: rack stopped"] {
        assert!(reached.contains(state), "no {state}");
    }
}

#[test]
fn a_founder_lost_along_with_its_record_is_followed_by_a_new_ring() {
    let mut model = Model::settled(spec(&[("a", 1)]));
    let deleted = model.delete_cluster(false);
    model.remove_claim("db-dc-a-0");
    model.settle();
    model.apply_again(&deleted);
    model.settle();
    model.assert_one_ring_of(1);
    assert_eq!(model.ring.host_of("db-dc-a-0").as_deref(), Some("h1"));
}

/// Each takes several faults in an order that is hard to set up by hand.
#[test]
fn rare_schedules_keep_every_promise() {
    let starts = Starts::default();
    for (seed, what) in [
        (20204696, "a silent member whose only peer is cut off"),
        (20141676, "a forgotten host while no Pod is Ready"),
        (20182667, "a successor's disk is wiped, and the next try is refused"),
        (20184281, "a successor with a broken agent holds the other replica"),
        (20228160, "a Go Pod that has left by hand is below one that must leave"),
        (30006095, "a join that was tried again ends, and its disk is lost before it is on record"),
        (20222424, "an upgrade gets a bad image while its StatefulSet is made again"),
        (40016480, "the only member is lost, beside one that has left and keeps exiting"),
        (40108152, "a member is lost before it is on record, and takes the majority along"),
        (40203428, "an upgrade, a new rack, and a removed member below one that must leave"),
        (40207615, "a member starts to join while its only seed's new address is not listed"),
        (40347066, "a member with a claimed order gets a Pod that can't be scheduled, and the ring needs it"),
        (40435448, "two members have no record, and the one dead host is not the labelled one's"),
        (
            40442324,
            "a cluster is applied again without its only member, which returns after a change of version",
        ),
        (40446203, "a successor is wiped before it is on record, while tablets name the first host"),
        (40548894, "a cluster is applied again without a member that is below a retired one"),
        (40577926, "a host returns before its ban, and another is replaced"),
        (40642310, "a stop, while the member that began a removal loses its claim"),
        (40679681, "a bad spec has a member out, and its StatefulSet can't be made again"),
        (42006321, "a member that went back to root is between Pods, and no claim can be written"),
        (43001945, "the Pod that is to confirm a loss can't pull its image"),
        (43006485, "a cluster with no record of its hosts is applied again, with encryption between members"),
    ] {
        assert_eq!(starts.run(seed).failure, None, "{what}: `make soak SEED={seed}`");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let (first, second) = (Starts::default(), Starts::default());
    first.run(1);
    assert_eq!(first.run(2).trace, second.run(2).trace);
}

#[test]
fn a_cluster_that_is_deleted_and_applied_again_as_it_grows_keeps_one_ring() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let mut racks = vec![("a", 0), ("b", 1), ("c", rng.i32(0..2))];
        let (mut model, mut history) = (Model::with(spec(&racks)), Vec::new());
        for _ in 0..80 {
            history.push(model.cache());
            match rng.u8(..50) {
                0..16 => {
                    let stale = rng.choice(&history).filter(|_| rng.bool()).cloned();
                    model.reconcile(
                        stale,
                        Mishaps { ends_after: Some(rng.usize(1..12)), ..Mishaps::default() },
                    );
                }
                16..46 => model.step_world(),
                46 => model.delete_pod(&rng.choice(model.store.names(Kind::Pod)).unwrap_or_default()),
                47 => {
                    model.store.cluster = None;
                    model.store.set_spec(spec(&racks));
                }
                _ => {
                    rng.shuffle(&mut racks);
                    racks[0].1 = 2.min(racks[0].1 + 1);
                    model.store.set_spec(spec(&racks));
                }
            }
        }
        model.settle();
        model.wait(700);
        model.assert_one_ring_of(racks.iter().map(|(_, members)| *members as usize).sum());
    }
}
