//! The clusters, edits and faults that a search combines.

use scylla_api::labels;

use crate::starts::{GRACE_SECONDS, Racks, Start, Twist};
use crate::template::racks_of;
use crate::{Model, Storage};

type Event = fn(&mut Model);

pub struct Scenario {
    pub name: &'static str,
    pub(super) start: Start,
    /// They come in this order, each at any moment.
    pub(super) edits: &'static [Event],
    /// The controller's crash is one more.
    pub(super) faults: &'static [Event],
}

const MEMBERS: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-a-2"];

const fn cluster(racks: Racks, twist: Twist) -> Start {
    Start { racks, storage: Storage::Local, replicas: 1, replaces_lost_members: true, twist }
}

fn scale<const COUNT: u32>(model: &mut Model) {
    model.amend(&format!("scales to {COUNT}"), |spec| {
        racks_of(spec).for_each(|rack| rack["members"] = COUNT.into())
    });
}

fn kill<const ORDINAL: usize>(model: &mut Model) {
    model.crash_container(MEMBERS[ORDINAL]);
}

fn delete_pod<const ORDINAL: usize>(model: &mut Model) {
    model.delete_pod(MEMBERS[ORDINAL]);
}

fn power_off<const ORDINAL: usize>(model: &mut Model) {
    model.power_off(MEMBERS[ORDINAL]);
}

pub const SCENARIOS: [Scenario; 6] = [
    Scenario {
        name: "found",
        start: cluster(&[("a", 1)], Twist::New),
        edits: &[scale::<2>],
        faults: &[kill::<0>, kill::<1>, delete_pod::<0>],
    },
    Scenario {
        name: "shrink-and-regrow",
        start: cluster(&[("a", 3)], Twist::None),
        edits: &[scale::<2>, scale::<3>],
        faults: &[kill::<0>, kill::<2>, delete_pod::<2>, power_off::<2>],
    },
    Scenario {
        name: "replace-live",
        start: cluster(&[("a", 3)], Twist::None),
        edits: &[|model| _ = model.label(MEMBERS[2], labels::REPLACE, true)],
        faults: &[kill::<0>, kill::<2>, delete_pod::<2>, power_off::<2>],
    },
    Scenario {
        name: "replace-lost",
        start: cluster(&[("a", 3)], Twist::None),
        edits: &[
            |model| _ = model.destroy_machine(MEMBERS[2]).and_then(|()| model.delete_node(MEMBERS[2])),
            |model| model.pass_time(GRACE_SECONDS + 1),
        ],
        faults: &[kill::<0>, kill::<2>, delete_pod::<2>],
    },
    Scenario {
        name: "restart",
        start: cluster(&[("a", 3)], Twist::None),
        edits: &[|model| model.set("forceRedeploymentReason", "now")],
        faults: &[kill::<0>, kill::<2>, delete_pod::<1>],
    },
    Scenario {
        name: "upgrade-and-revert",
        start: cluster(&[("a", 2)], Twist::None),
        edits: &[|model| model.set("version", "2026.2.0"), |model| model.set("version", "2026.1.3")],
        faults: &[kill::<1>, delete_pod::<0>],
    },
];
