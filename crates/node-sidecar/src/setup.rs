//! The work of the Pod's init containers.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use reconcile_core::scylla::node::files;
use scylla_api::Sysctl;

/// A config file that a Pod keeps as it first found it. A mounted one would change in all Pods at once.
#[derive(Clone, Copy)]
pub enum Pinned {
    ManagedConfig,
    ManagedSnitch,
    UserConfig,
    UserSnitch,
    ManagedAgentConfig,
    UserAgentConfig,
}

impl Pinned {
    const ALL: [Self; 6] = [
        Self::ManagedConfig,
        Self::ManagedSnitch,
        Self::UserConfig,
        Self::UserSnitch,
        Self::ManagedAgentConfig,
        Self::UserAgentConfig,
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
        }
    }

    pub fn path(self) -> PathBuf {
        Path::new(files::PINNED_DIR).join(self.places().2)
    }

    /// Empty if there was no such file.
    pub fn read(self) -> anyhow::Result<String> {
        fs::read_to_string(self.path()).with_context(|| format!("Can't read {}", self.path().display()))
    }

    fn pin(self) -> anyhow::Result<()> {
        let source = Path::new(self.places().0).join(self.places().1);
        let text = match fs::read_to_string(&source) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("Can't read {}", source.display()))?,
        };
        fs::write(self.path(), text.trim_start_matches('\u{feff}'))
            .with_context(|| format!("Can't write {}", self.path().display()))
    }
}

pub fn install(destination: &Path) -> anyhow::Result<()> {
    let own = std::env::current_exe().context("Can't find the sidecar's binary")?;
    fs::copy(own, destination).with_context(|| format!("Can't write {}", destination.display()))?;
    Pinned::ALL.into_iter().try_for_each(Pinned::pin)
}

pub fn apply_sysctls(settings: &[Sysctl]) -> anyhow::Result<()> {
    for setting in settings {
        let path = Path::new("/proc/sys").join(setting.path());
        fs::write(&path, setting.value())
            .with_context(|| format!("Can't set {}, as spec.sysctls asks", path.display()))?;
    }
    Ok(())
}
