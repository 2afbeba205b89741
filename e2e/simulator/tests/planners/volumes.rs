//! Which Released volumes are deleted.

use simulator::{Model, Storage, spec};

use crate::leaving::{TOP, assert_whole, ring_of};
use crate::replacing::{GRACE, lose_node, with_policy};

#[test]
fn five_replacements_leave_one_volume_for_each_member() {
    for keeps_name in [false, true] {
        let mut model = ring_of(3, 2);
        model.edit(with_policy(3));
        for _ in 0..5 {
            if keeps_name {
                model.recreate_machine(TOP).unwrap()
            } else {
                lose_node(&mut model, TOP)
            }
            model.settle();
            model.wait(GRACE);
            // The same disk may be back, so a provisioner gets time to reclaim the volume.
            assert_eq!(model.machines.released().len(), usize::from(keeps_name));
            model.wait(GRACE);
        }
        assert_whole(&model);
        assert_eq!((model.machines.volume_count(), model.ring.host_of(TOP).unwrap().as_str()), (3, "h7"));
    }
}

#[test]
fn older_leftovers_go_but_retained_and_other_peoples_volumes_stay() {
    let mut model = ring_of(1, 1);
    model.leave_dead_volume("ns", "data-db-dc-a-7", false, true);
    model.leave_dead_volume("ns", "data-db-dc-a-8", true, true);
    model.leave_dead_volume("other", "data-db-dc-a-0", false, false);
    model.leave_dead_volume("ns", "data-db-dc-a-b-0", false, false);
    model.leave_dead_volume("ns", "logs-db-dc-a-0", false, false);
    model.settle();
    assert_eq!(
        model.machines.released(),
        ["data-db-dc-a-8", "data-db-dc-a-0", "data-db-dc-a-b-0", "logs-db-dc-a-0"]
    );
}

#[test]
fn a_replaced_members_retained_volume_stays() {
    let mut model = Model::with(with_policy(3));
    (model.machines.storage, model.ring.replication_factor) = (Storage::LocalRetained, 2);
    model.settle();
    lose_node(&mut model, TOP);
    model.settle();
    model.wait(GRACE);
    model.wait(GRACE);
    model.check_converged();
    assert_eq!(model.machines.released(), ["data-db-dc-a-2"]);
}

#[test]
fn a_volume_stays_while_its_node_is_only_down_and_holds_its_racks_removal() {
    let mut model = Model::with(spec(&[("a", 2), ("b", 1)]));
    model.ring.replication_factor = 2;
    model.settle();
    model.destroy_machine("db-dc-b-0");
    model.label("db-dc-b-0", scylla_api::labels::REPLACE, true);
    model.edit(spec(&[("a", 2), ("b", 0)]));
    model.edit(spec(&[("a", 2)]));
    model.wait(GRACE * 10);
    assert_eq!(model.machines.released(), ["data-db-dc-b-0"]);
    model.assert_says("Progressing", &["Rack b has a released volume"]);
    model.restore_machines();
    model.settle();
    model.check_converged();
}
