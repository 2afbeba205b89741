//! Writes ScyllaDB's config files, and passes on the settings that it takes as it runs.

use std::convert::Infallible;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reconcile_core::scylla::node::{ConfigFiles, is_same_value, merge_snitch_config};
use reconcile_core::scylla::{Hidden, Login};
use scylla_api::Flag;
use scylla_protocol::security::Security;
use scylla_protocol::{LiveConfig, files};
use serde_json::{Map, Value};
use tokio::time::sleep;

use crate::node::Node;
use crate::secrets;
use crate::setup::Pinned;

const IMAGE_DIR: &str = "/etc/scylla";
const POLL: Duration = Duration::from_secs(2);
/// ScyllaDB reads its file again in the background.
const CONFIRMATIONS: u32 = 20;
/// A setting that is removed from the file keeps its value, so its default is written instead.
const NO_LEADER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Config {
    pub files: ConfigFiles,
    /// The name and the password's hash of the role that ScyllaDB makes if it has none.
    superuser: Option<(String, Hidden)>,
    pub recovery_leader: Option<String>,
}

impl Config {
    pub fn read(flags: Vec<Flag>, security: Security) -> anyhow::Result<Self> {
        let path = Path::new(IMAGE_DIR).join(files::USER_CONFIG);
        let image = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("Can't read {}", path.display()))?,
        };
        let texts = [image, Pinned::ManagedConfig.read()?, Pinned::UserConfig.read()?];
        let files = ConfigFiles::read(texts.each_ref().map(String::as_str), flags, security);
        let mut config =
            Self { files: files.context("Can't merge scylla.yaml")?, superuser: None, recovery_leader: None };
        config.take_live_settings();
        Ok(config)
    }

    pub fn settings(&self) -> Map<String, Value> {
        let mut settings = self.files.settings(self.superuser.as_ref());
        settings.extend(self.recovery_leader.clone().map(|host| ("recovery_leader".to_owned(), host.into())));
        settings
    }

    /// Fills ScyllaDB's config folder. `address` is where `cqlsh` finds it.
    pub fn write_all(&mut self, address: &str) -> anyhow::Result<()> {
        let folder = Path::new(files::CONF_DIR);
        fs::create_dir_all(folder).with_context(|| format!("Can't write {}", folder.display()))?;
        // Some settings name a file beside scylla.yaml by default.
        for entry in fs::read_dir(IMAGE_DIR).into_iter().flatten().flatten() {
            _ = symlink(entry.path(), folder.join(entry.file_name()));
        }
        let login = secrets::superuser();
        if let Some(login) = &login {
            let mut salt = [0; 12];
            getrandom::fill(&mut salt).map_err(|error| anyhow::anyhow!("No random numbers: {error}"))?;
            self.superuser =
                Some((login.username.clone(), login.hash(salt).context("Can't hash the password")?));
        }
        let snitch = merge_snitch_config(&Pinned::ManagedSnitch.read()?, &Pinned::UserSnitch.read()?);
        replace(&folder.join(files::SNITCH_CONFIG), &snitch)?;
        write_for_cqlsh("cqlshrc", &format!("[connection]\nhostname = {address}\n{}", self.cqlsh_tls()))?;
        write_cqlsh_login(login.as_ref())?;
        self.write()
    }

    fn write(&self) -> anyhow::Result<()> {
        replace(
            &Path::new(files::CONF_DIR).join(files::USER_CONFIG),
            &scylla_api::yaml::write(&self.settings())?,
        )
    }

    /// The connection doesn't leave the Pod, and no certificate names its loopback address.
    fn cqlsh_tls(&self) -> String {
        if self.settings().contains_key("native_transport_port") {
            return String::new();
        }
        let (port, admin) = (scylla_protocol::CQL_TLS_PORT, files::ADMIN_DIR);
        format!(
            "port = {port}\nssl = true\n[ssl]\nvalidate = false\nusercert = {admin}/tls.crt\nuserkey = {admin}/tls.key\n"
        )
    }

    /// A mounted file with another meaning than this Pod's waits for the member's turn to restart.
    fn take_live_settings(&mut self) {
        // The kubelet swaps all of a volume's files at once, by this link.
        let Ok(folder) = fs::canonicalize(Path::new(files::USER_DIR).join("..data")) else { return };
        let Ok(text) = fs::read_to_string(folder.join(files::USER_CONFIG)) else { return };
        let meaning = fs::read_to_string(folder.join(files::CONFIG_MEANING)).unwrap_or_default();
        let is_ours = Pinned::UserMeaning.read().is_ok_and(|own| own == meaning) && folder.exists();
        if is_ours && let Err(error) = self.files.take_live_settings(&text) {
            tracing::warn!("Can't read the new scylla.yaml: {error}");
        }
    }

    /// Runs for ever.
    pub async fn follow(&mut self, node: &Node, scylla: Pid) -> Infallible {
        let report =
            |fingerprint, refused| node.live_config.send_replace(Some(LiveConfig { fingerprint, refused }));
        let (mut version, mut login, mut given) = (None, secrets::superuser(), self.files.live_fingerprint());
        report(given.clone(), Vec::new());
        loop {
            sleep(POLL).await;
            let rotated = secrets::superuser();
            if rotated != login && write_cqlsh_login(rotated.as_ref()).is_ok() {
                login = rotated;
            }
            // Until it has booted, SIGHUP would end ScyllaDB.
            let mounted = fs::read_link(Path::new(files::USER_DIR).join("..data")).ok();
            if node.has_served() && mounted != version {
                version = mounted;
                self.take_live_settings();
            }
            if *node.has_recovered.borrow()
                && self.recovery_leader.as_ref().is_some_and(|host| host != NO_LEADER)
            {
                (self.recovery_leader, given) = (Some(NO_LEADER.to_owned()), String::new());
            }
            if self.files.live_fingerprint() != given {
                if let Err(error) = self.write().and_then(|()| Ok(kill(scylla, Signal::SIGHUP)?)) {
                    tracing::warn!("Can't pass new settings on: {error:#}");
                    continue;
                }
                let refused = self.await_settings(node).await;
                tracing::info!(?refused, "ScyllaDB has read its settings again");
                given = self.files.live_fingerprint();
                report(given.clone(), refused);
            } else if node.live_config.borrow().as_ref().is_some_and(|shown| !shown.refused.is_empty()) {
                report(given.clone(), self.await_settings(node).await);
            }
        }
    }

    /// Gives the names of those that ScyllaDB goes on showing with another value.
    async fn await_settings(&self, node: &Node) -> Vec<String> {
        let mut pending = self.files.live_settings();
        for _ in 0..CONFIRMATIONS {
            for (name, given) in pending.clone() {
                if node.scylla.setting(&name).await.is_some_and(|shown| is_same_value(&given, &shown)) {
                    pending.remove(&name);
                }
            }
            if pending.is_empty() {
                break;
            }
            sleep(POLL / 4).await;
        }
        pending.into_iter().map(|(name, _)| name).collect()
    }
}

fn write_cqlsh_login(login: Option<&Login>) -> anyhow::Result<()> {
    let Some(Login { username, password }) = login else { return Ok(()) };
    let password = password.expose();
    let sections = ["plain_text_auth", "PlainTextAuthProvider"];
    let text = sections.map(|section| format!("[{section}]\nusername = {username}\npassword = {password}\n"));
    write_for_cqlsh("credentials", &text.concat())
}

fn write_for_cqlsh(name: &str, text: &str) -> anyhow::Result<()> {
    let folder = Path::new(files::RUN_DIR).join(".cassandra");
    fs::create_dir_all(&folder).with_context(|| format!("Can't write {}", folder.display()))?;
    replace(&folder.join(name), text)
}

/// At once, and for the owner alone. `cqlsh` ignores a login that others can read.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let partial = path.with_added_extension("partial");
    let file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&partial);
    let written =
        file.and_then(|mut file| file.write_all(text.as_bytes())).and_then(|()| fs::rename(&partial, path));
    written.with_context(|| format!("Can't write {}", path.display()))
}
