//! The Node's own files and its systemd. All other programs come from our image.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, setns, unshare};

use crate::program;

/// Runs `work` in a thread that sees the Node's files, so that links lead where they do for the Node.
pub async fn with_files<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let enter = || {
        unshare(CloneFlags::CLONE_FS)?;
        anyhow::Ok(setns(File::open("/proc/1/ns/mnt")?, CloneFlags::CLONE_NEWNS)?)
    };
    std::thread::Builder::new().spawn(move || {
        sender.send(enter().context("the Node's files can't be reached").and_then(|()| work())).ok()
    })?;
    receiver.await?
}

/// Where a program of ours finds a file of the Node's. `real` must have no links in it.
pub fn from_container(real: &str) -> String {
    format!("/proc/1/root{real}")
}

pub async fn systemctl(arguments: &[&str]) -> Result<()> {
    let arguments = Vec::from_iter(arguments.iter().map(ToString::to_string));
    let runtime = tokio::runtime::Handle::current();
    with_files(move || runtime.block_on(program::run("systemctl", &arguments)).map(drop)).await
}

/// A power cut leaves the old file or the new one.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
    let (folder, partial) = (path.parent().unwrap_or(path), path.with_added_extension("partial"));
    let write = || {
        fs::create_dir_all(folder)?;
        let mut file = File::create(&partial)?;
        fill(&mut file)?;
        file.sync_all()?;
        fs::rename(&partial, path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("{} can't be written", path.display()))
}

/// One value under `/sys` or `/proc/sys`.
pub fn attribute(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

/// The names in a folder. One that is missing has none.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}
