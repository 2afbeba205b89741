//! `perftune.py` for the Node, and for the members that have CPUs of their own.

use std::collections::{BTreeMap, BTreeSet};

use super::member::Member;
use crate::{Note, Plan};

/// What is observed.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Its online CPUs.
    pub cpus: BTreeSet<u32>,
    /// The Ethernet cards that are up.
    pub cards: BTreeSet<String>,
    /// Those that no container has to itself. `perftune.py` takes no others.
    pub shared_cpus: BTreeSet<u32>,
    /// The names of the physical disks under each member's volume, by its device number.
    pub disks: BTreeMap<String, Vec<String>>,
    /// Whether irqbalance runs.
    pub balances_interrupts: bool,
    /// Its members.
    pub members: Vec<Member>,
    /// The last action of each group that this daemon has taken. A reboot undoes them, and ends the daemon too.
    pub taken: BTreeMap<String, Action>,
}

/// A change to the tuning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Run `perftune.py` with these flags.
    Perftune(Vec<String>),
    /// Keep irqbalance from moving interrupts to the CPUs of this mask.
    BanCpus(String),
}

impl Machine {
    /// Only the kubelet's static CPU policy gives a container just as many CPUs as its limit.
    fn is_pinned(&self, member: &Member) -> bool {
        member.is_guaranteed && member.cpus.len() == member.cpu_count && member.cpus != self.cpus
    }

    /// What is left out, and why.
    pub fn remarks(&self) -> Vec<String> {
        let shares_cpus = self.members.iter().any(|member| member.is_guaranteed && !self.is_pinned(member));
        let remark = "A Guaranteed member has no CPUs of its own, so interrupts are not kept from it. Give the kubelet \
                      cpuManagerPolicy: static, and the member a whole number of CPUs.";
        Vec::from_iter(shares_cpus.then(|| remark.to_owned()))
    }
}

/// A member's tuning is for all pinned members together, since they share the interrupts.
pub fn plan(machine: &Machine) -> Plan<Action> {
    let mut plan = Plan::default();
    let mut take = |group: &'static str, action: Action, message: String| {
        if machine.taken.get(group) != Some(&action) {
            plan.act_in(group, action, Note::new("Tuned", message));
        }
    };
    let clock = ["--tune=system", "--tune-clock"].map(String::from);
    take(
        "the clock",
        Action::Perftune(clock.into()),
        "Pick the fastest clock source, with perftune.py.".to_owned(),
    );

    let pinned = Vec::from_iter(machine.members.iter().filter(|member| machine.is_pinned(member)));
    let members_cpus: BTreeSet<u32> = pinned.iter().flat_map(|member| &member.cpus).copied().collect();
    let other_cpus = &machine.shared_cpus - &members_cpus;
    let disks: BTreeSet<_> =
        pinned.iter().filter_map(|member| machine.disks.get(&member.volume.device)).flatten().collect();
    if pinned.is_empty() || other_cpus.is_empty() || (disks.is_empty() && machine.cards.is_empty()) {
        return plan;
    }
    if machine.balances_interrupts {
        take(
            "irqbalance",
            Action::BanCpus(mask(&members_cpus, "")),
            "Keep irqbalance off the members' CPUs.".to_owned(),
        );
    }
    let mut flags = vec![format!("--irq-cpu-mask={}", mask(&other_cpus, "0x"))];
    flags.extend((!machine.cards.is_empty()).then(|| "--tune=net".to_owned()));
    flags.extend(machine.cards.iter().map(|card| format!("--nic={card}")));
    flags.extend((!disks.is_empty()).then(|| "--tune=disks".to_owned()));
    flags.extend(disks.iter().map(|disk| format!("--dev={disk}")));
    let message = format!("Move interrupts off the members' CPUs, with perftune.py {}.", flags.join(" "));
    take("interrupts", Action::Perftune(flags), message);
    plan
}

/// In words of 32 bits, the highest first.
fn mask(cpus: &BTreeSet<u32>, prefix: &str) -> String {
    let word = |index: u32| {
        cpus.iter().filter(|cpu| *cpu / 32 == index).fold(0_u32, |word, cpu| word | 1 << (cpu % 32))
    };
    let indexes = (0..=cpus.last().map_or(0, |cpu| cpu / 32)).rev();
    Vec::from_iter(indexes.map(|index| format!("{prefix}{:08x}", word(index)))).join(",")
}
