//! Seeded interleavings of edits, crashes and stale reads while a cluster is created and grows.

use fastrand::Rng;
use reconcile_core::scylla::Kind;

use simulator::{Model, Store, spec};

/// Each kind lags by its own amount.
fn lagging_cache(history: &[Store], rng: &mut Rng) -> Store {
    let mut some_time_ago =
        || &history[history.len() - 1 - if rng.bool() { 0 } else { rng.usize(..history.len().min(30)) }];
    let mut cache = Store { cluster: some_time_ago().cluster.clone(), ..Store::default() };
    for &kind in Kind::ALL {
        let objects = some_time_ago().objects.iter().filter(|(key, _)| key.kind == kind);
        cache.objects.extend(objects.map(|(key, object)| (key.clone(), object.clone())));
    }
    cache
}

fn run(seed: u64) -> Model {
    let mut rng = Rng::with_seed(seed);
    let mut racks = vec![("a", 0), ("b", 1), ("c", rng.i32(0..2))];
    let mut model = Model::with(spec(&racks));
    let (mut history, mut lost_a_volume) = (Vec::new(), false);
    for _ in 0..150 {
        history.push(model.store.clone());
        let pod = rng.choice(model.store.names(Kind::Pod)).unwrap_or_default();
        let claim = format!("data-{pod}");
        match rng.u8(..100) {
            0..30 => {
                _ = model.reconcile(
                    &lagging_cache(&history, &mut rng),
                    if rng.u8(..4) == 0 { rng.usize(..4) } else { usize::MAX },
                )
            }
            30..45 => model.store.run_controllers(),
            45..92 => _ = model.nodes.step(&mut model.store, &pod),
            92..94 => model.store.remove(Kind::Pod, &pod),
            94..98 => {
                rng.shuffle(&mut racks);
                racks[0].1 = 2.min(racks[0].1 + 1);
                model.store.set_spec(spec(&racks));
            }
            98 => {
                model.store.cluster = None;
                model.store.set_spec(spec(&racks));
            }
            _ if model.nodes.a_member_survives(&model.store, &claim) => {
                model.store.remove(Kind::Pod, &pod);
                model.store.remove(Kind::PersistentVolumeClaim, &claim);
                lost_a_volume = true;
            }
            _ => {}
        }
        let trace = || format!("seed {seed}:\n{}", model.log.join("\n"));
        assert!(model.nodes.ring_sizes().len() <= 1, "a second ring, {}", trace());
        assert!(model.nodes.joining(&model.store) <= 1, "two joins at once, {}", trace());
    }

    model.settle();
    if model.is_rolled_out() {
        model.assert_one_ring_of(racks.iter().map(|(_, members)| *members as usize).sum());
    } else {
        let said = model.condition("Progressing") + &model.condition("Degraded");
        assert!(
            lost_a_volume && said.contains("removenode"),
            "seed {seed} is stuck: {said}\n{}",
            model.log.join("\n")
        );
    }
    let before = model.writes;
    model.settle();
    assert_eq!(model.writes, before, "seed {seed} is not quiet");
    model
}

#[test]
fn every_schedule_ends_in_one_ring_or_an_explanation() {
    let count = std::env::var("SCHEDULES").map_or(30, |count| count.parse().unwrap());
    let rolled_out = (0..count).filter(|seed| run(*seed).is_rolled_out()).count();
    assert!(rolled_out as u64 > count / 2, "only {rolled_out} schedules converged");
}
