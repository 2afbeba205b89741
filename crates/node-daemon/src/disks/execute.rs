//! Changes the Node's disks. No tool is given a flag that would force it over a signature.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcile_core::scylla::node_config::host::disks::{Action, Content, GO_UNIT_LIST, Unit, go_unit_list};

use super::observe::{ENABLED_UNITS, UNITS, content, read_go_units};
use crate::host::{self, systemctl, with_files, write_whole};
use crate::program::run;

const LOCK_TIME: Duration = Duration::from_secs(30);

pub async fn execute(action: Action) -> Result<()> {
    match action {
        Action::CreateImage { path, bytes } => {
            // It will hold the database's files.
            let fill = move |file: &mut fs::File| {
                file.set_permissions(Permissions::from_mode(0o600)).and_then(|()| file.set_len(bytes))
            };
            with_files(move || write_whole(Path::new(&path), fill)).await
        }
        Action::Attach { image } => {
            run("losetup", &["--find", "--nooverlap", &host::from_container(&image)]).await.map(drop)
        }
        Action::Link { link, device } => {
            with_files(move || relink(Path::new(&link), Some(Path::new(&device)))).await
        }
        Action::CreateArray { name, disks } => create_array(&name, disks).await,
        Action::Assemble { name, disks } => {
            let _locks = lock(&disks).await?;
            run("mdadm", &[vec!["--assemble".to_owned(), format!("/dev/md/{name}")], disks].concat())
                .await
                .map(drop)
        }
        Action::Format { device, flags } => {
            run("mkfs.xfs", &[flags, vec!["-K".to_owned(), device]].concat()).await.map(drop)
        }
        Action::WriteUnit { name, unit } => set_unit(name, Some(unit)).await,
        Action::RemoveUnit { name } => set_unit(name, None).await,
        Action::Mount { unit, .. } => {
            systemctl(&["daemon-reload"]).await?;
            systemctl(&["start", "--", &unit]).await
        }
    }
}

/// udev leaves a locked disk alone. Otherwise the Node's own mdadm could take one from a half-made array.
async fn lock(disks: &[String]) -> Result<Vec<fs::File>> {
    let mut locked = Vec::new();
    for disk in disks {
        let file = fs::File::open(disk)?;
        let free = async {
            while file.try_lock().is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(LOCK_TIME, free)
            .await
            .with_context(|| format!("another program has locked {disk}"))?;
        locked.push(file);
    }
    Ok(locked)
}

async fn create_array(name: &str, disks: Vec<String>) -> Result<()> {
    let _locks = lock(&disks).await?;
    for disk in &disks {
        // blkdiscard stops for no signature, and the disks before this one may have taken minutes.
        ensure!(content(disk).await == Content::Blank, "{disk} is no longer blank");
        // It only spares the disk wear, and many can't do it.
        if let Err(error) = run("blkdiscard", &[disk]).await {
            tracing::info!("{disk} is not discarded: {error:#}");
        }
    }
    let flags =
        ["--create", "--level=0", "--chunk=1024", "--metadata=1.2", "--homehost=<none>"].map(String::from);
    let own =
        [format!("--name={name}"), format!("--raid-devices={}", disks.len()), format!("/dev/md/{name}")];
    // mdadm takes an array of one disk for a mistake. It still asks about signatures, and gets no yes.
    let lone = Vec::from_iter((disks.len() == 1).then(|| "--force".to_owned()));
    run("mdadm", &[&flags[..], &lone, &own, &disks].concat()).await.map(drop)
}

async fn set_unit(name: String, unit: Option<Unit>) -> Result<()> {
    with_files(move || {
        let (file, link) = (Path::new(UNITS).join(&name), Path::new(ENABLED_UNITS).join(&name));
        // After a handback, the Go operator takes only the units in its list.
        let mut listed = read_go_units();
        let has_changed = if unit.is_some() { listed.insert(name.clone()) } else { listed.remove(&name) };
        if has_changed {
            write_whole(&Path::new(UNITS).join(GO_UNIT_LIST), |file| {
                file.write_all(go_unit_list(&listed).as_bytes())
            })?;
        }
        if let Some(unit) = &unit {
            write_whole(&file, |file| file.write_all(unit.text.as_bytes()))?;
        }
        relink(&link, unit.as_ref().is_some_and(|unit| unit.is_enabled).then_some(&file))?;
        if unit.is_none() {
            fs::remove_file(&file)?;
        }
        Ok(())
    })
    .await?;
    systemctl(&["daemon-reload"]).await
}

/// With no target, it only removes the link.
fn relink(link: &Path, target: Option<&Path>) -> Result<()> {
    if fs::read_link(link).ok().as_deref() == target {
        return Ok(());
    }
    fs::remove_file(link)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    if let Some(target) = target {
        fs::create_dir_all(link.parent().unwrap_or(link))?;
        symlink(target, link)?;
    }
    Ok(())
}
