//! Removing the objects of racks that have left the spec.

use std::collections::BTreeSet;

use scylla_api::names;

use crate::scylla::Kind;
use crate::scylla::cluster::planner::{Disposable, Planner};
use crate::scylla::cluster::safety;

const WHY: &str = "whose rack has left the spec";

pub fn plan(planner: &mut Planner) {
    for rack in planner.model.racks.iter().filter(|rack| rack.spec.is_none()) {
        planner.wait("RackRemoving", format!("Rack {} is being removed.", rack.name));
        let answer = safety::remove_set(planner, rack);
        // The StatefulSet goes last, since it is how the rack is found.
        if answer.is_ok() {
            let snitch = names::snitch_config(&planner.world.cluster.name, rack.name);
            let copy = names::user_config_copy(&rack.set_name);
            for (kind, name) in [
                (Disposable::ConfigMap, &snitch),
                (Disposable::ConfigMap, &copy),
                (Disposable::Secret, &copy),
            ] {
                planner.delete(kind, name, "RackRemoved", WHY);
            }
        }
        planner.take_or_hold(answer, format_args!("Rack {} is not removed yet", rack.name));
    }
    if !planner.has_steps() {
        remove_unstarted(planner);
    }
}

/// A rack may leave the spec after its first objects were made, and before its StatefulSet was.
fn remove_unstarted(planner: &mut Planner) {
    let (world, Some(spec)) = (planner.world, planner.model.spec) else { return };
    let known: BTreeSet<_> = planner.model.racks.iter().map(|rack| rack.name).collect();
    let labelled =
        world.objects.iter().filter_map(|(key, object)| Some((key, object, object.rack.as_deref()?)));
    let left: Vec<_> = labelled.filter(|(.., rack)| !known.contains(rack)).collect();
    let of_members = left.iter().filter(|(_, object, _)| {
        object.pod().is_some()
            || object.service().is_some_and(|own| own.record.is_some() || own.replacement.is_some())
    });
    let started: BTreeSet<_> = of_members.map(|(.., rack)| *rack).collect();
    for (key, _, rack) in
        left.into_iter().filter(|(key, _, rack)| world.controls(key) && !started.contains(rack))
    {
        // Anyone may have set the label, so the name must agree.
        let set = names::stateful_set(&world.cluster.name, &spec.datacenter.name, rack);
        let is_config = [names::user_config_copy(&set), names::snitch_config(&world.cluster.name, rack)]
            .contains(&key.name);
        let kind = match key.kind {
            Kind::Service if key.name.rsplit_once('-').is_some_and(|(own, _)| own == set) => {
                Disposable::Service
            }
            Kind::ConfigMap if is_config => Disposable::ConfigMap,
            Kind::Secret if is_config => Disposable::Secret,
            _ => continue,
        };
        planner.delete(kind, &key.name, "RackRemoved", WHY);
    }
}
