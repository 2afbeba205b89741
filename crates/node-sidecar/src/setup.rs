//! The work of the Pod's init containers.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use scylla_api::{Flag, Sysctl};
use scylla_protocol::files;

use crate::disk::Volume;

/// A config file that a Pod keeps as it first found it. A mounted one would change in all Pods at once.
#[derive(Clone, Copy)]
pub enum Pinned {
    ManagedConfig,
    ManagedSnitch,
    UserConfig,
    UserSnitch,
    ManagedAgentConfig,
    UserAgentConfig,
    UserMeaning,
    UserAgentMeaning,
}

impl Pinned {
    const ALL: [Self; 8] = [
        Self::ManagedConfig,
        Self::ManagedSnitch,
        Self::UserConfig,
        Self::UserSnitch,
        Self::ManagedAgentConfig,
        Self::UserAgentConfig,
        Self::UserMeaning,
        Self::UserAgentMeaning,
    ];

    /// Where it is mounted, and the name of its copy.
    fn places(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::ManagedConfig => (files::MANAGED_DIR, files::MANAGED_CONFIG, "managed.yaml"),
            Self::ManagedSnitch => (files::MANAGED_DIR, files::SNITCH_CONFIG, "managed.properties"),
            Self::UserConfig => (files::USER_DIR, files::USER_CONFIG, "user.yaml"),
            Self::UserSnitch => (files::USER_DIR, files::SNITCH_CONFIG, "user.properties"),
            Self::ManagedAgentConfig => (files::AGENT_DIR, files::AGENT_MANAGED_CONFIG, "agent-managed.yaml"),
            Self::UserAgentConfig => (files::AGENT_DIR, files::AGENT_USER_CONFIG, "agent-user.yaml"),
            Self::UserMeaning => (files::USER_DIR, files::CONFIG_MEANING, "user.meaning"),
            Self::UserAgentMeaning => (files::AGENT_DIR, files::CONFIG_MEANING, "agent-user.meaning"),
        }
    }

    pub fn path(self) -> PathBuf {
        let folder =
            if matches!(self, Self::UserAgentConfig) { files::PINNED_DIR } else { files::SHARED_DIR };
        Path::new(folder).join(self.places().2)
    }

    /// Empty if there was no such file.
    pub fn read(self) -> anyhow::Result<String> {
        fs::read_to_string(self.path()).with_context(|| format!("Can't read {}", self.path().display()))
    }

    fn pin(self) -> anyhow::Result<()> {
        let source = Path::new(self.places().0).join(self.places().1);
        copy_once(&source, &self.path()).with_context(|| format!("Can't copy {}", source.display()))
    }
}

/// Init containers run again when their Node reboots. A missing source gives an empty copy.
fn copy_once(source: &Path, copy: &Path) -> io::Result<()> {
    if copy.try_exists()? {
        return Ok(());
    }
    let text = match fs::read_to_string(source) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let partial = copy.with_added_extension("partial");
    fs::write(&partial, text.trim_start_matches('\u{feff}'))?;
    fs::File::open(&partial)?.sync_all()?;
    fs::rename(partial, copy)
}

/// Gives the fingerprints of the user's configs that it has copied, for the Pod's status.
pub fn install(destination: &Path) -> anyhow::Result<String> {
    let own = std::env::current_exe().context("Can't find the sidecar's binary")?;
    fs::copy(own, destination).with_context(|| format!("Can't write {}", destination.display()))?;
    Pinned::ALL.into_iter().try_for_each(Pinned::pin)?;
    Ok(format!("{},{}", Pinned::UserMeaning.read()?, Pinned::UserAgentMeaning.read()?))
}

pub fn chown(user_id: u32, flags: &[Flag]) -> anyhow::Result<()> {
    let settings =
        scylla_api::yaml::read_map(&Pinned::UserConfig.read()?).context("Can't read scylla.yaml")?;
    let count = Volume::new(Path::new(files::DATA_DIR), &settings, flags).chown(user_id);
    tracing::info!(
        user_id,
        files = count.context("Can't change the files' owner")?,
        "Changed the files' owner"
    );
    Ok(())
}

pub fn apply_sysctls(settings: &[Sysctl]) -> anyhow::Result<()> {
    for setting in settings {
        let path = Path::new("/proc/sys").join(setting.path());
        fs::write(&path, setting.value())
            .with_context(|| format!("Can't set {}, as spec.sysctls asks", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_run_keeps_the_first_copy() {
        let folder = tempfile::tempdir().unwrap();
        let [source, early, late] = ["source", "early", "late"].map(|name| folder.path().join(name));
        copy_once(&source, &early).unwrap();
        fs::write(&source, "\u{feff}a: 1").unwrap();
        [&early, &late].iter().for_each(|copy| copy_once(&source, copy).unwrap());
        assert_eq!([early, late].map(|copy| fs::read_to_string(copy).unwrap()), ["", "a: 1"]);
    }
}
