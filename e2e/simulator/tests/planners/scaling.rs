//! `membersPerRack`, and whether the data of a member that leaves has room.

use scylla_api::labels;
use serde_json::json;
use simulator::{Model, spec};

use crate::leaving::{assert_whole, count, ring_of, run_until};
use crate::moving::ring_changes;

const GI: u64 = 1 << 30;

/// The load and the room of a member, in Gi.
fn report_space(model: &mut Model, members: &[(&str, u64, u64)]) {
    for (member, load, room) in members {
        let space = json!({"space": {"load": load * GI, "room": room * GI}});
        model.view_overrides.insert(format!("db-dc-{member}"), Ok(space));
    }
}

#[test]
fn members_per_rack_sizes_each_rack_that_has_members() {
    let mut model = Model::settled(spec(&[("empty", 0), ("a", 1), ("b", 2)]));
    for (count, size) in [(3, 6), (1, 2)] {
        model.set("membersPerRack", count);
        model.settle();
        assert_whole(&model);
        let status = &model.store.cluster.as_ref().unwrap()["status"];
        assert_eq!((model.ring.size(), &status["membersPerRack"]), (size, &json!(count)));
        assert!(status["selector"].as_str().unwrap().contains("scylla/rack=a,"));
    }
    model.assert_says("SettingsIgnored", &["membersPerRack is 1", "these racks: b."]);
}

#[test]
fn a_surge_member_does_not_show_in_the_scale() {
    let mut model = ring_of(2, 1);
    model.ring.refusal = Some("not now");
    model.move_rack(0, "another class", |rack| rack["storage"]["storageClassName"] = "fast".into());
    model.settle();
    let status = &model.store.cluster.as_ref().unwrap()["status"];
    assert_eq!([&status["members"], &status["membersPerRack"]], [3, 2]);
}

#[test]
fn a_shrink_that_would_not_fit_as_a_whole_is_not_begun() {
    let mut model = Model::settled(spec(&[("a", 3), ("b", 1)]));
    model.log.clear();
    // The first to leave would fit, and another rack's room may be of no use.
    report_space(&mut model, &[("a-0", 20, 30), ("a-1", 20, 30), ("a-2", 20, 30), ("b-0", 1, 900)]);
    model.edit(spec(&[("a", 1), ("b", 1)]));
    model.assert_says("Degraded", &["DataWouldNotFit", "40Gi would be handed over", "room for 30Gi"]);
    assert_eq!(ring_changes(&model), "");

    let ways_out: [fn(&mut Model); 3] = [
        |model| report_space(model, &[("a-0", 20, 40)]),
        |model| model.annotate(labels::ALLOW_FILLING_DISKS, "true"),
        |model| model.store.set_spec(spec(&[("a", 0), ("b", 1)])),
    ];
    for way_out in ways_out {
        let mut model = model.clone();
        way_out(&mut model);
        model.settle();
        assert_whole(&model);
    }
}

#[test]
fn a_move_to_volumes_that_are_too_small_adds_no_member() {
    let mut large = spec(&[("a", 2)]);
    large["datacenter"]["racks"][0]["storage"]["capacity"] = "100Gi".into();
    let mut model = Model::settled(large);
    model.log.clear();
    report_space(&mut model, &[("a-0", 46, 44), ("a-1", 46, 44)]);
    model.move_rack(0, "smaller volumes", |rack| rack["storage"]["capacity"] = "50Gi".into());
    model.settle();
    model.assert_says("Degraded", &["DataWouldNotFit", "92Gi of data", "2 volumes of 50Gi hold 90Gi"]);
    assert_eq!(ring_changes(&model), "");
    model.set_capacity(0, "52Gi");
    model.settle();
    assert_whole(&model);
}

#[test]
fn the_next_to_leave_is_not_cleaned_up() {
    let mut model = Model::settled(spec(&[("a", 2), ("b", 1)]));
    model.trace.clear();
    model.store.set_spec(spec(&[("a", 1), ("b", 2)]));
    run_until(&mut model, "Told member db-dc-a-1 to leave");
    let cleanups =
        ["a-0", "a-1", "b-0"].map(|member| count(&model, &format!("Told member db-dc-{member} to drop")));
    assert_eq!(cleanups, [1, 0, 1]);
    model.settle();
    assert_whole(&model);
}
