//! What a node keeps on its data volume.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::placement::Rows;
use super::ring::{HostId, Ring};
use crate::host;

const IDENTITY: &str = "data/system/local-7ad54392bcdd35a684174e047860b377/host-id.json";
const RING: &str = "data/system/topology-5be1feb739293f8fa4fd38b4f66c0b30/ring.json";
const SEEDS: &str = "data/system/discovery-1ef3d7924f263706a049fc39024f49c5/seeds.json";
const BOOTED: &str = "data/system/local-7ad54392bcdd35a684174e047860b377/bootstrapped.json";
const FORGOTTEN: &str = "data/system/local-7ad54392bcdd35a684174e047860b377/has-no-group.json";
const ROWS: &str = "data/test/rows/rows.json";
const SNAPSHOTS: &str = "data/system/snapshots/tags.json";

/// The keyspaces in each snapshot, by tag.
pub type Snapshots = BTreeMap<String, BTreeSet<String>>;

pub struct Stored {
    pub host_id: Option<HostId>,
    pub ring: Ring,
    pub rows: Rows,
    pub snapshots: Snapshots,
}

pub struct Disk {
    workdir: PathBuf,
}

impl Disk {
    pub fn new(workdir: PathBuf) -> Self {
        Self { workdir }
    }

    /// Any user but root must own the files.
    pub fn check_owner(&self) -> Result<()> {
        let folder = self.workdir.join("data");
        fs::create_dir_all(&folder).with_context(|| format!("creating {}", folder.display()))?;
        let user = fs::metadata("/proc/self").map_or(0, |own| own.uid());
        for path in [folder, self.workdir.join(IDENTITY), self.workdir.join(RING)] {
            let is_others = fs::metadata(&path).is_ok_and(|file| file.uid() != user);
            ensure!(user == 0 || !is_others, "Owner mismatch on {}", path.display());
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Stored> {
        Ok(Stored {
            host_id: host::read_json(&self.workdir.join(IDENTITY))?,
            ring: host::read_json(&self.workdir.join(RING))?,
            rows: host::read_json(&self.workdir.join(ROWS))?,
            snapshots: host::read_json(&self.workdir.join(SNAPSHOTS))?,
        })
    }

    pub fn save_host_id(&self, host_id: &HostId) {
        self.save(IDENTITY, host_id);
    }

    /// Those of the first try to join. Later ones are ignored.
    pub fn first_seeds(&self, given: &[String]) -> Vec<String> {
        let stored: Option<Vec<String>> = host::read_json(&self.workdir.join(SEEDS)).unwrap_or_default();
        let seeds = stored.unwrap_or_else(|| given.to_vec());
        self.save(SEEDS, &seeds);
        seeds
    }

    /// Whether a first boot has come to its end.
    pub fn has_booted(&self) -> bool {
        self.workdir.join(BOOTED).exists()
    }

    pub fn mark_booted(&self) {
        self.save(BOOTED, &true);
    }

    pub fn has_forgotten_group(&self) -> bool {
        host::read_json(&self.workdir.join(FORGOTTEN)).unwrap_or_default()
    }

    pub fn set_forgotten_group(&self, is_forgotten: bool) {
        self.save(FORGOTTEN, &is_forgotten);
    }

    pub fn save_ring(&self, ring: &Ring) {
        self.save(RING, ring);
    }

    pub fn save_rows(&self, rows: &Rows) {
        self.save(ROWS, rows);
    }

    pub fn save_snapshots(&self, snapshots: &Snapshots) {
        self.save(SNAPSHOTS, snapshots);
    }

    /// A database that can't write stops, rather than promise what it hasn't stored.
    fn save(&self, file: &str, content: &impl Serialize) {
        let path = self.workdir.join(file);
        let folder = path.parent().unwrap_or(&self.workdir);
        let created = fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()));
        if let Err(error) = created.and_then(|()| host::write_json(&path, content)) {
            eprintln!("ERROR storage - Shutting down after an I/O error: {error:#}");
            std::process::exit(1);
        }
    }
}
