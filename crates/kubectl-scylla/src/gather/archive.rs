//! A `.tar.gz` that is written as its files come.

use std::fs::{File, OpenOptions};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

pub struct Archive {
    tar: tar::Builder<GzEncoder<File>>,
    files: usize,
}

impl Archive {
    /// Never writes over a file.
    pub fn create(path: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(path);
        let file = file.with_context(|| format!("--output: can't create {}", path.display()))?;
        Ok(Self { tar: tar::Builder::new(GzEncoder::new(file, Compression::fast())), files: 0 })
    }

    pub fn add(&mut self, name: &str, content: &str) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        self.files += 1;
        let added = self.tar.append_data(&mut header, format!("must-gather/{name}"), content.as_bytes());
        added.with_context(|| format!("can't add {name} to the archive"))
    }

    /// Gives the number of files.
    pub fn finish(self) -> Result<usize> {
        self.tar.into_inner().and_then(GzEncoder::finish).context("can't finish the archive")?;
        Ok(self.files)
    }
}
