//! No edit gives a member fewer shards than its data has.

use scylla_api::labels;
use simulator::{Flaw, Model};

use crate::leaving::{assert_whole, ring_of, run_until};
use crate::rolling::{make_mistake, mend, pod_uids, restarted};

fn set_cpus(model: &mut Model, cpus: &str) {
    model.amend("sets the CPUs", |spec| {
        spec["datacenter"]["racks"][0]["resources"]["limits"]["cpu"] = cpus.into()
    });
}

#[test]
fn a_lower_limit_or_smp_is_held_until_a_person_allows_it() {
    let edits: [fn(&mut Model); 2] =
        [|model| set_cpus(model, "2"), |model| model.set("scyllaArgs", "--smp 2")];
    for edit in edits {
        let mut model = ring_of(2, 2);
        set_cpus(&mut model, "2100m");
        model.settle();
        let pods = pod_uids(&model);
        edit(&mut model);
        model.wait(700);
        model.assert_says("Degraded", &["FewerShards", "has 3 shards", "boot with 2"]);
        assert_eq!(pod_uids(&model), pods);

        model.annotate(labels::ALLOW_FEWER_SHARDS, "true");
        model.settle();
        assert_whole(&model);
        assert!(pod_uids(&model).iter().all(|pod| !pods.contains(pod)));
    }
}

#[test]
fn a_raise_is_taken_back_only_if_no_member_has_run_with_it() {
    let mut model = ring_of(3, 3);
    set_cpus(&mut model, "2");
    let mut unproven = model.clone();
    run_until(&mut model, "starts ScyllaDB");
    (0..5).for_each(|_| model.step_world());
    set_cpus(&mut model, "1");
    model.wait(700);
    model.assert_says("Degraded", &["FewerShards", "db-dc-a-2"]);
    assert_eq!(restarted(&model), ["a-2"]);

    for flaw in [Flaw::Unpullable, Flaw::BadFlag] {
        set_cpus(&mut unproven, "2");
        make_mistake(&mut unproven, flaw);
        unproven.wait(700);
        set_cpus(&mut unproven, "1");
        mend(&mut unproven);
        assert_whole(&unproven);
    }
}
