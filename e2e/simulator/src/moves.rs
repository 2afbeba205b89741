//! Members that a person has asked to move to new volumes: the truth about them, and a schedule's edits.

use fastrand::Rng;
use reconcile_core::scylla::Kind;
use serde_json::{Value, json};

use crate::Model;
use crate::ending::gibibytes;
use crate::surroundings::put;
use crate::template::racks_of;
use crate::workloads::ordinal_in;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl Model {
    /// Edits a rack, and consents to the move that this takes.
    pub fn move_rack(&mut self, rack: usize, what: &str, change: impl FnOnce(&mut Value)) {
        self.amend(&format!("moves rack {rack} to {what}"), |spec| {
            let rack = racks_of(spec).nth(rack).unwrap();
            rack["allowMove"] = true.into();
            change(rack);
        });
    }

    /// A placement that rules out every machine there is now.
    pub fn placement_on_new_machines(&self) -> Value {
        let names = Vec::from_iter(self.machines.all.iter().map(|machine| &machine.name));
        let rule = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": names});
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}})
    }

    pub(crate) fn is_to_move(&self, member: &str) -> bool {
        let listed = self.spec()["decommissionHosts"].as_array().into_iter().flatten();
        let mut hosts =
            listed.filter_map(|id| self.ring.find(id.as_str()?)).map(|host| &self.ring.hosts[host]);
        hosts.any(|host| host.member == member && host.is_listed())
            || self.has_unfit_volume(member) == Some(true)
    }

    /// The one above the spec's members, in each rack that has a member to move.
    pub(crate) fn surge_members(&self) -> Vec<String> {
        let moves = |(set, size): &(String, u64)| {
            (0..*size).any(|ordinal| self.is_to_move(&format!("{set}-{ordinal}")))
        };
        self.wanted_racks().filter(moves).map(|(set, size)| format!("{set}-{size}")).collect()
    }

    fn has_unfit_volume(&self, member: &str) -> Option<bool> {
        let index = self.wanted_racks().position(|(set, _)| ordinal_in(&set, member).is_some())?;
        let rack =
            Some(&self.spec()["datacenter"]["racks"][index]).filter(|rack| rack["allowMove"] == true)?;
        let claim = self.store.objects.get(&Kind::PersistentVolumeClaim.named(format!("data-{member}")))?;
        let class = &rack["storage"]["storageClassName"];
        let (has, wanted) =
            (gibibytes(&claim.json["status"]["capacity"]["storage"])?, self.wanted_size(index)?);
        let cpus = |resources: &Value| resources["limits"]["cpu"].as_str()?.parse::<u32>().ok();
        let running = self
            .store
            .get(Kind::Pod, member)
            .and_then(|pod| cpus(&pod["spec"]["containers"][0]["resources"]));
        let home = self.machines.volumes[self.machines.volume_of(claim.uid)?].machine;
        let rule =
            &rack["placement"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0]["matchExpressions"][0];
        let mut ruled_out = rule["values"].as_array().into_iter().flatten();
        Some(
            (!class.is_null() && *class != claim.json["spec"]["storageClassName"])
                || has > wanted
                || (has < wanted && !self.machines.can_expand)
                || running > cpus(&rack["resources"])
                || home.is_some_and(|home| ruled_out.any(|name| *name == self.machines.all[home].name)),
        )
    }

    /// For an order to leave, given to a member that the spec has.
    pub(crate) fn judge_move(&self, member: &str) -> Result<(), String> {
        if !self.is_to_move(member) {
            return Err(format!("Data stays: {member} is told to leave, but the spec has it"));
        }
        let (set, size) = self.wanted_racks().find(|(set, _)| ordinal_in(set, member).is_some()).unwrap();
        let staying =
            self.ring.members().filter(|(_, host)| host.rack() == set && host.member != member).count();
        if (staying as u64) + u64::from(self.spec()["rollout"]["maxSurge"] == 0) < size {
            return Err(format!(
                "Data stays: {member} is told to move, and its rack would be short of members"
            ));
        }
        Ok(())
    }
}

/// Begins a move, or takes one back.
pub(crate) fn change(model: &mut Model, rng: &mut Rng) {
    let rack = rng.usize(..model.wanted_racks().count());
    match rng.u8(..10) {
        0..4 => {
            let class = rng.choice(["standard", "fast", "fast"]).unwrap();
            model.move_rack(rack, class, |rack| rack["storage"]["storageClassName"] = class.into());
        }
        4 | 5 => {
            // Taking the placement back restarts those that have moved.
            model.consent.forbids_restarts = false;
            let mut placement = model.placement_on_new_machines();
            // Some members may stay where they are.
            let rule =
                &mut placement["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0]["matchExpressions"][0];
            rule["values"].as_array_mut().unwrap().retain(|_| rng.u8(..4) > 0);
            model.move_rack(rack, "new machines", |rack| rack["placement"] = placement);
        }
        6..9 => {
            let hosts = Vec::from_iter(model.ring.members().map(|(_, host)| host.id.clone()));
            model.set("decommissionHosts", Vec::from_iter(rng.choice(hosts)));
        }
        _ => model.amend("lists no host", |spec| put(spec, "decommissionHosts", None)),
    }
}
