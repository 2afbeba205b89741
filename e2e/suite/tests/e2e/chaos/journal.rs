//! The timeline of a run, and its counts.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;

const FAULTS: &str = "Faults";

pub struct Journal {
    file: File,
    began: Instant,
    counts: RefCell<BTreeMap<&'static str, BTreeMap<String, usize>>>,
}

impl Journal {
    pub fn begin(path: &Path) -> Result<Self> {
        fs::create_dir_all(path.parent().context("the timeline has no folder")?)?;
        Ok(Self { file: File::create(path)?, began: Instant::now(), counts: RefCell::default() })
    }

    /// The time of day is for finding the moment in logs.
    pub fn note(&self, words: &str) {
        let (seconds, clock) = (self.began.elapsed().as_secs(), Timestamp::now().strftime("%T"));
        self.print(&format!("{clock} +{:02}:{:02}  {words}", seconds / 60, seconds % 60));
    }

    pub fn edit(&self, kind: &str, details: &str) {
        self.note(&format!("edit   {kind}: {details}"));
        self.add("Edits", kind, 1);
    }

    pub fn fault(&self, kind: &str, target: &str, under_way: &BTreeSet<String>) {
        self.note(&format!("FAULT  {kind}: {target}, during {under_way:?}"));
        self.add(FAULTS, kind, 1);
        under_way.iter().for_each(|operation| self.add("Faults during", operation, 1));
        self.add("Faults during", "any of these", usize::from(!under_way.is_empty()));
    }

    pub fn miss(&self, kind: &str, error: &anyhow::Error) {
        let why: String = format!("{error:#}").replace('\n', " ").chars().take(200).collect();
        self.note(&format!("missed {kind}: {why}"));
        self.add("Missed", kind, 1);
    }

    pub fn add(&self, heading: &'static str, what: &str, count: usize) {
        *self.counts.borrow_mut().entry(heading).or_default().entry(what.to_owned()).or_default() += count;
    }

    pub fn faults(&self) -> usize {
        self.counts.borrow().get(FAULTS).map_or(0, |faults| faults.values().sum())
    }

    pub fn print_counts(&self) {
        for (heading, counts) in &*self.counts.borrow() {
            self.print(heading);
            counts.iter().for_each(|(what, count)| self.print(&format!("{count:>8}  {what}")));
        }
    }

    fn print(&self, line: &str) {
        println!("{line}");
        writeln!(&self.file, "{line}").expect("the timeline can be written");
    }
}
