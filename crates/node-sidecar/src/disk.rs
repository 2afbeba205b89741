//! What is on the data volume.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use scylla_protocol::Disk;
use serde_json::{Map, Value};

/// ScyllaDB writes its tables before it joins, so they alone don't make a member.
const JOINING_MARKER: &str = "operator-joining";

pub struct Volume {
    root: PathBuf,
    system_tables: PathBuf,
}

impl Volume {
    /// The merged `scylla.yaml` may move the data, and so may the user's flags.
    pub fn new(root: &Path, config: &Map<String, Value>, flags: &[String]) -> Self {
        let flag = |prefix: &str| flags.iter().find_map(|flag| flag.strip_prefix(prefix));
        let listed =
            flag("--data-file-directories=").or_else(|| config.get("data_file_directories")?[0].as_str());
        let listed = listed.map(PathBuf::from);
        let workdir = flag("--workdir=").or_else(|| config.get("workdir")?.as_str()).map_or(root, Path::new);
        Self {
            root: root.to_owned(),
            system_tables: listed.unwrap_or_else(|| workdir.join("data")).join("system"),
        }
    }

    /// A disk that can't be read is an error, never empty.
    pub fn read(&self) -> io::Result<Disk> {
        let has_tables = match fs::read_dir(&self.system_tables) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            entries => entries?.next().transpose()?.is_some(),
        };
        Ok(match (has_tables, self.root.join(JOINING_MARKER).try_exists()?) {
            (false, _) => Disk::Empty,
            (true, true) => Disk::Joining,
            (true, false) => Disk::Data,
        })
    }

    pub fn mark_joining(&self) -> io::Result<()> {
        File::create(self.root.join(JOINING_MARKER))?;
        File::open(&self.root)?.sync_all()
    }

    /// ScyllaDB stores the seeds of its first try to join, and then ignores the ones that it is given.
    pub fn forget_seeds(&self) -> io::Result<()> {
        for table in fs::read_dir(&self.system_tables)? {
            let table = table?;
            if table.file_name().to_string_lossy().starts_with("discovery-") {
                fs::remove_dir_all(table.path())?;
            }
        }
        Ok(())
    }

    pub fn mark_joined(&self) -> io::Result<()> {
        match fs::remove_file(self.root.join(JOINING_MARKER)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => File::open(&self.root)?.sync_all(),
        }
    }
}

/// Blocks that only root may use count as used, as they do for ScyllaDB.
pub fn used_percent(folder: &str) -> Option<u8> {
    let space = nix::sys::statvfs::statvfs(folder).ok()?;
    let used = u128::from(space.blocks().saturating_sub(space.blocks_available()));
    (used * 100).checked_div(space.blocks().into())?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_disk_holds_a_member_only_after_the_join() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("lost+found")).unwrap();
        let volume = Volume::new(root.path(), &Map::new(), &[]);
        volume.mark_joining().unwrap();
        assert_eq!(volume.read().unwrap(), Disk::Empty);
        fs::create_dir_all(root.path().join("data/system/local-1")).unwrap();
        assert_eq!(volume.read().unwrap(), Disk::Joining);
        volume.mark_joined().unwrap();
        assert_eq!(volume.read().unwrap(), Disk::Data);
    }

    #[test]
    fn only_the_table_of_seeds_is_forgotten() {
        let root = tempfile::tempdir().unwrap();
        let tables = ["discovery-1", "local-1"].map(|table| root.path().join("data/system").join(table));
        tables.iter().for_each(|table| fs::create_dir_all(table.join("upload")).unwrap());
        Volume::new(root.path(), &Map::new(), &[]).forget_seeds().unwrap();
        assert_eq!(tables.map(|table| table.exists()), [false, true]);
    }

    #[test]
    fn data_is_found_where_the_config_puts_it() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("other/data/system/local-1")).unwrap();
        let other = root.path().join("other");
        for config in [json!({"workdir": other}), json!({"data_file_directories": [other.join("data")]})] {
            assert_eq!(
                Volume::new(root.path(), config.as_object().unwrap(), &[]).read().unwrap(),
                Disk::Data
            );
        }
        let flag = format!("--workdir={}", other.display());
        assert_eq!(Volume::new(root.path(), &Map::new(), &[flag]).read().unwrap(), Disk::Data);
    }
}
