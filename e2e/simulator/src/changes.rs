//! A schedule's edits to a running cluster, beside those to its size.

use fastrand::Rng;
use reconcile_core::scylla::Kind;

use crate::{Flaw, Model};

/// The first two are out of reach for a cluster whose members join together.
const VERSIONS: [&str; 6] = ["2026.1.3", "2026.1.4", "2026.2.0", "2026.2.0", "2026.2.3", "2026.3.0"];

#[derive(Default)]
pub(crate) struct Changes {
    /// The value of the one setting in the user's config, which has none at 0.
    setting: u32,
    has_touched_config: bool,
    /// The version before the last edit to it.
    earlier_version: Option<serde_json::Value>,
}

impl Changes {
    /// Gives the operator work.
    pub fn provoke(&mut self, model: &mut Model, rng: &mut Rng) {
        let rack = rng.usize(..model.wanted_racks().count());
        match rng.u8(..24) {
            0..12 => {
                model.consent.forbids_restarts = false;
                self.change_pods(model, rng);
            }
            12..16 => {
                model.consent.forbids_restarts = false;
                self.change_version(model, rng);
            }
            16..19 => {
                let size = model.wanted_size(rack).unwrap() + 1;
                model.set_capacity(rack, &format!("{size}Gi"));
            }
            19 | 20 => self.respell_config(model, rng),
            21 => model.upgrade_operator(rng.bool()),
            _ => model.set("stopped", true),
        }
    }

    /// Gets in the way of that work, or takes it back.
    pub fn disturb(&mut self, model: &mut Model, rng: &mut Rng) {
        match rng.u8(..16) {
            0..3 => model.amend("takes the mistakes out", Flaw::take_all_out),
            3..6 => self.earlier_version.take().into_iter().for_each(|version| model.set("version", version)),
            6 | 7 => model.set("paused", model.spec()["paused"] != true),
            8 | 9 => model.set("stopped", model.spec()["stopped"] != true),
            10 => {
                model.ring.has_two_schemas ^= true;
                model.note(format!("FAULT two schemas: {}", model.ring.has_two_schemas));
            }
            11 => {
                model.ring.snapshot_refusal =
                    model.ring.snapshot_refusal.xor(Some("No space left on device"));
                model.note(format!("FAULT snapshots are refused: {:?}", model.ring.snapshot_refusal));
            }
            _ => self.provoke(model, rng),
        }
    }

    fn change_pods(&mut self, model: &mut Model, rng: &mut Rng) {
        match rng.u8(..12) {
            0..5 => {
                let flaw = rng.choice(Flaw::ALL).unwrap();
                model.amend(&format!("makes a mistake: {flaw:?}"), |spec| flaw.put_into(spec));
                model.reached.insert("rollout: bad spec applied");
            }
            5 => model.set("forceRedeploymentReason", format!("reason {}", model.store.version)),
            6 => rng
                .choice(model.store.names(Kind::StatefulSet))
                .iter()
                .for_each(|set| model.rollout_restart(set)),
            7 => {
                self.setting += 1;
                self.write_config(model, "");
            }
            _ => self.change_version(model, rng),
        }
    }

    /// Until a ring is on record, the operator can't know what wrote a disk.
    fn change_version(&mut self, model: &mut Model, rng: &mut Rng) {
        let lowest = if model.spec()["enableParallelNodeOperations"] == true { 2 } else { 0 };
        if model.ring.hosts.iter().any(|host| host.is_recorded) {
            self.earlier_version = Some(model.spec()["version"].clone());
            model.set("version", *rng.choice(&VERSIONS[lowest..]).unwrap());
        }
    }

    /// None of these is a reason to restart.
    fn respell_config(&mut self, model: &mut Model, rng: &mut Rng) {
        match rng.u8(..4) {
            0 => model.set_config(None),
            1 => model.set_config(Some("a: 1\n  b: 2\n")),
            _ => self.write_config(model, rng.choice(["# tuned\r\n", "\u{feff}", "---\n"]).unwrap()),
        }
        self.has_touched_config = true;
    }

    fn write_config(&mut self, model: &mut Model, start: &str) {
        let setting = (self.setting > 0).then(|| format!("concurrent_reads: {}\n", self.setting));
        model.set_config(Some(&format!("{start}{}", setting.unwrap_or_default())));
        self.has_touched_config = true;
    }

    pub fn mend_config(&mut self, model: &mut Model) {
        if self.has_touched_config {
            self.write_config(model, "");
        }
    }
}
