//! What is on the data volume.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use scylla_api::Flag;
use scylla_protocol::Disk;
use serde_json::{Map, Value};
use walkdir::WalkDir;

/// ScyllaDB writes its tables before it joins, so they alone don't make a member.
const JOINING_MARKER: &str = "operator-joining";

/// The settings that may put some of ScyllaDB's files elsewhere.
const OTHER_FOLDERS: [&str; 4] =
    ["commitlog_directory", "hints_directory", "schema_commitlog_directory", "view_hints_directory"];

pub struct Volume {
    root: PathBuf,
    /// The first has the system tables.
    data: Vec<PathBuf>,
    /// Those that the config names beside them.
    others: Vec<PathBuf>,
    system_tables: PathBuf,
}

impl Volume {
    /// The merged `scylla.yaml` may move the data, and so may the user's flags.
    pub fn new(root: &Path, config: &Map<String, Value>, flags: &[Flag]) -> Self {
        let folders = |setting: &str| -> Vec<PathBuf> {
            let flags = flags.iter().filter(|flag| flag.name[2..].replace('-', "_") == setting);
            let given: Vec<_> = flags.filter_map(|flag| flag.value.as_deref()).map(PathBuf::from).collect();
            let value = config.get(setting).unwrap_or(&Value::Null);
            let in_file = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            if given.is_empty() {
                in_file.filter_map(Value::as_str).map(PathBuf::from).collect()
            } else {
                given
            }
        };
        let (workdir, mut data) = (folders("workdir").pop(), folders("data_file_directories"));
        let usual = workdir.as_deref().unwrap_or(root).join("data");
        let system_tables = data.first().unwrap_or(&usual).join("system");
        data.extend(data.is_empty().then_some(usual));
        let others = OTHER_FOLDERS.into_iter().flat_map(folders).chain(workdir).collect();
        Self { root: root.to_owned(), data, others, system_tables }
    }

    /// The folders whose disks ScyllaDB needs measurements of.
    pub fn to_measure(&self) -> Vec<&Path> {
        let elsewhere = self.others.iter().filter(|folder| !folder.starts_with(&self.root));
        self.data.iter().chain(elsewhere).map(PathBuf::as_path).collect()
    }

    /// Gives all of ScyllaDB's files to this user, and says how many had another. It follows no link.
    pub fn chown(&self, user_id: u32) -> io::Result<u64> {
        let elsewhere =
            self.data.iter().chain(&self.others).filter(|own| !own.starts_with(&self.root) && own.exists());
        let mut count = 0;
        for entry in [&self.root].into_iter().chain(elsewhere).flat_map(WalkDir::new) {
            let entry = entry?;
            if entry.metadata()?.uid() != user_id {
                let named = |error: io::Error| {
                    io::Error::new(error.kind(), format!("{}: {error}", entry.path().display()))
                };
                lchown(entry.path(), Some(user_id), None).map_err(named)?;
                count += 1;
            }
        }
        Ok(count)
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

/// How many more bytes it takes until it is `percent` full, counted in the same way.
pub fn room_until(percent: u8, folder: &str) -> Option<u64> {
    let space = nix::sys::statvfs::statvfs(folder).ok()?;
    let kept_free = space.blocks() / 100 * u64::from(100 - percent);
    Some(space.blocks_available().saturating_sub(kept_free).saturating_mul(space.fragment_size()))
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
        let flag = Flag { name: "--workdir".into(), value: Some(other.display().to_string()) };
        assert_eq!(Volume::new(root.path(), &Map::new(), &[flag]).read().unwrap(), Disk::Data);
    }
}
