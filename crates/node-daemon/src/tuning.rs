//! Looks at the Node's CPUs, cards and disks, and runs `perftune.py`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use procfs::process::Process;
use reconcile_core::Plan;
use reconcile_core::scylla::node_config::host::Setup;
use reconcile_core::scylla::node_config::host::tuning::{self, Action, Machine};
use scylla_protocol::node_report::Part;

use crate::host::{self, attribute, names_in};
use crate::processes::{Processes, allowed_cpus};
use crate::program;
use crate::run::Work;

const PERFTUNE: &str = "/opt/scylladb/scripts/perftune.py";
/// Under `/run`, so that it goes with the rest of the tuning at a reboot.
const IRQBALANCE_SETTINGS: &str = "/run/systemd/system/irqbalance.service.d/scylla.conf";
const ETHERNET: &str = "1";

#[derive(Default)]
pub struct TuningWork(Machine);

/// `perftune.py` fails on a device that has no controller on the PCI bus, such as an array or a loop device.
fn physical_disks(link: &Path) -> Vec<String> {
    let Ok(folder) = std::fs::canonicalize(link) else { return Vec::new() };
    let (name, parts) = (folder.file_name().unwrap_or_default().to_string_lossy(), folder.join("slaves"));
    if folder.to_string_lossy().starts_with("/sys/devices/pci") || name.starts_with("nvme") {
        return vec![name.into_owned()];
    }
    names_in(&parts).iter().flat_map(|part| physical_disks(&parts.join(part))).collect()
}

impl Work for TuningWork {
    const PART: Part = Part::Tuning;
    type Action = Action;

    async fn observe(&mut self, _: &Setup, processes: &Processes) -> Result<()> {
        let (cpus, cards) = (Path::new("/sys/devices/system/cpu"), Path::new("/sys/class/net"));
        let is_online = |name: &String| attribute(cpus.join(name).join("online")).as_deref() != Some("0");
        // A Pod's virtual interface has no device.
        let is_card = |name: &String| {
            let read = |file: &str| attribute(cards.join(name).join(file)).unwrap_or_default();
            cards.join(name).join("device").exists()
                && read("type") == ETHERNET
                && read("operstate") != "down"
        };
        let disks =
            |number: &String| (number.clone(), physical_disks(&Path::new("/sys/dev/block").join(number)));
        let machine = &mut self.0;
        machine.cpus = names_in(cpus)
            .into_iter()
            .filter(is_online)
            .filter_map(|name| name.strip_prefix("cpu")?.parse().ok())
            .collect();
        machine.shared_cpus =
            allowed_cpus(&Process::myself()?).context("the daemon's own CPUs can't be read")?;
        machine.cards = names_in(cards).into_iter().filter(is_card).collect();
        machine.disks = processes.members.iter().map(|member| disks(&member.volume.device)).collect();
        machine.balances_interrupts = processes.has_irqbalance;
        machine.members.clone_from(&processes.members);
        Ok(())
    }

    async fn plan(&mut self, _: &Setup) -> Result<Plan<Action>> {
        Ok(tuning::plan(&self.0))
    }

    async fn execute(action: &Action) -> Result<()> {
        match action {
            Action::Perftune(flags) => {
                program::run(PERFTUNE, flags)
                    .await?
                    .lines()
                    .for_each(|line| tracing::info!("perftune.py: {line}"));
                Ok(())
            }
            Action::BanCpus(mask) => {
                let text = format!("[Service]\nEnvironment=IRQBALANCE_BANNED_CPUS={mask}\n");
                host::with_files(move || {
                    host::write_whole(Path::new(IRQBALANCE_SETTINGS), |file| file.write_all(text.as_bytes()))
                })
                .await?;
                host::systemctl(&["daemon-reload"]).await?;
                host::systemctl(&["try-restart", "irqbalance.service"]).await
            }
        }
    }

    fn note(&mut self, group: &str, action: &Action) {
        self.0.taken.insert(group.to_owned(), action.clone());
    }

    fn remarks(&self) -> Vec<String> {
        self.0.remarks()
    }
}
