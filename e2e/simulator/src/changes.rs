//! A schedule's edits to a running cluster, beside those to its size.

use fastrand::Rng;
use reconcile_core::scylla::Kind;
use serde_json::json;

use crate::starts::Twist;
use crate::surroundings::put;
use crate::{Flaw, Model};

#[derive(Default)]
pub(crate) struct Changes {
    versions: &'static [&'static str],
    /// The value of the one setting in the user's config, which has none at 0.
    setting: u32,
    has_touched_config: bool,
    /// The version before the last edit to it.
    earlier_version: Option<serde_json::Value>,
}

impl Changes {
    /// With `keeps_series`, versions are patch releases and opaque tags, which hold the same series.
    pub fn new(twist: Twist, keeps_series: bool) -> Self {
        let versions: &[_] = match (twist, keeps_series) {
            (Twist::OldRelease, false) => &["2025.1.4", "2025.2.0", "2025.3.0", "2025.3.0"],
            (Twist::OldRelease, true) => &["2025.1.3", "2025.1.4", "latest"],
            (Twist::ParallelJoins, false) => &["2026.2.0", "2026.2.0", "2026.2.3", "2026.3.0"],
            (Twist::ParallelJoins, true) => &["2026.2.0", "2026.2.3"],
            (_, false) => &["2026.1.3", "2026.1.4", "2026.2.0", "2026.2.0", "2026.2.3", "2026.3.0"],
            (_, true) => &["2026.1.3", "2026.1.4", "latest", "nightly"],
        };
        Self { versions, ..Self::default() }
    }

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
        match rng.u8(..14) {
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
            7 | 8 => {
                let is_earlier = self.setting > 0 && rng.bool();
                self.setting = if is_earlier { self.setting - 1 } else { self.setting + 1 };
                self.write_config(model, "");
                model.reached.extend(is_earlier.then_some("rollout: an earlier config came back"));
            }
            9 => {
                let alternator = model.spec()["alternator"].is_null().then(|| json!({}));
                model.amend("switches Alternator", |spec| put(spec, "alternator", alternator));
                model.reached.insert("exposure: Alternator switched");
            }
            _ => self.change_version(model, rng),
        }
    }

    /// Until a member has served, there is no data that a version could harm.
    fn change_version(&mut self, model: &mut Model, rng: &mut Rng) {
        if model.ring.hosts.iter().any(|host| host.is_recorded) {
            self.earlier_version = Some(model.spec()["version"].clone());
            let version = *rng.choice(self.versions).unwrap();
            model.set("version", version);
            model.reached.extend((!version.contains('.')).then_some("rollout: an opaque tag"));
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
